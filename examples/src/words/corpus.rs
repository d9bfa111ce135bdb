//! Text as a run of word numbers.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::Options;
use crate::data::file::read_text;
use crate::data::{shuffled, words};

/// Word 0 stands for all that training has seen fewer times than this.
const LEAST_COUNT: u64 = 3;
const MOST_WORDS: usize = 1_000_000;
/// Text is split in runs, so that a test word keeps the words before it.
const RUN: usize = 100;

#[derive(Serialize, Deserialize)]
pub struct Vocabulary {
    pub words: Vec<String>,
    pub counts: Vec<u64>,
}

impl Vocabulary {
    fn learn(training: &[&str]) -> Self {
        let mut counts = HashMap::new();
        training.iter().for_each(|&word| *counts.entry(word).or_insert(0) += 1);
        let mut known: Vec<_> =
            counts.into_iter().filter(|&(_, count)| count >= LEAST_COUNT).collect();
        known.sort_unstable_by_key(|&(word, count)| (u64::MAX - count, word));
        known.truncate(MOST_WORDS - 1);
        let rare = training.len() as u64 - known.iter().map(|(_, count)| count).sum::<u64>();
        let (words, counts) = [("<rare>", rare)]
            .into_iter()
            .chain(known)
            .map(|(word, count)| (word.to_string(), count))
            .unzip();
        Self { words, counts }
    }

    pub fn indices(&self) -> HashMap<&str, u32> {
        self.words.iter().map(String::as_str).zip(0..).collect()
    }

    pub fn encode(indices: &HashMap<&str, u32>, text: &str) -> Vec<u32> {
        words(&text.to_lowercase()).map(|word| indices.get(word).copied().unwrap_or(0)).collect()
    }
}

pub struct Corpus {
    pub name: String,
    pub vocabulary: Vocabulary,
    /// Training, validation and test.
    pub parts: [Arc<[u32]>; 3],
}

impl Corpus {
    pub fn load(options: &Options) -> Result<Self> {
        let read = |path: &Option<std::path::PathBuf>| {
            path.as_deref().map(|path| Ok(read_text(path)?.to_lowercase())).transpose()
        };
        let (data, valid, test): (Result<_>, Result<_>, Result<_>) =
            (read(&options.data), read(&options.valid), read(&options.test));
        let (data, others) = (data?.unwrap_or_else(generated), [valid?, test?]);
        let name = options
            .data
            .as_ref()
            .map_or("generated text".into(), |path| path.display().to_string());

        let all: Vec<_> = words(&data).collect();
        ensure!(
            all.len() >= 10 * RUN,
            "{name}: {} words are too few; it takes {}",
            all.len(),
            10 * RUN
        );
        let runs: Vec<_> = all.chunks(RUN).collect();
        let mut order = shuffled(runs.len(), options.seed);
        let joined = |mut chosen: Vec<usize>| {
            chosen.sort_unstable();
            chosen.into_iter().flat_map(|run| runs[run]).copied().collect::<Vec<_>>()
        };
        let [valid, test] = others.each_ref().map(|own| match own {
            Some(text) => words(text).collect(),
            None => joined(order.split_off(order.len() - runs.len().div_ceil(20))),
        });
        for (part, path) in [(&valid, &options.valid), (&test, &options.test)] {
            ensure!(
                !part.is_empty(),
                "{}: has no words",
                path.clone().unwrap_or_default().display()
            );
        }
        let train = joined(order);

        let vocabulary = Vocabulary::learn(&train);
        let indices = vocabulary.indices();
        let parts = [train, valid, test]
            .map(|part| part.iter().map(|word| indices.get(word).copied().unwrap_or(0)).collect());
        Ok(Self { name, vocabulary, parts })
    }
}

/// Words of very unequal frequency, each of which mostly leads to one of a few others.
fn generated() -> String {
    const WORDS: f64 = 1000.0;
    let mut rng = StdRng::seed_from_u64(0);
    let by_rank = |rng: &mut StdRng| WORDS.powf(rng.random()) as usize;
    let followers: Vec<[usize; 4]> =
        (0..=WORDS as usize).map(|_| std::array::from_fn(|_| by_rank(&mut rng))).collect();
    let next = |&word: &usize| {
        Some(if rng.random_bool(0.7) {
            followers[word][rng.random_range(0..4)]
        } else {
            by_rank(&mut rng)
        })
    };
    std::iter::successors(Some(1), next).take(60_000).map(|word| format!("w{word} ")).collect()
}
