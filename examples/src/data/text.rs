//! Free text as a sparse bag of words, pairs of words and parts of words.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// A term in fewer training rows than this teaches nothing that carries over.
const LEAST_ROWS: u32 = 2;
const PART_LENGTHS: [usize; 3] = [3, 4, 5];

/// Runs of letters and digits, and each other visible character by itself.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let first = rest.chars().next()?;
        let end = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
        let word;
        (word, rest) = rest.split_at(end.max(first.len_utf8()));
        Some(word)
    })
}

/// Terms are kept as FNV-1a hashes, which at 64 bits do not collide in practice.
fn hash(kind: u8, parts: &[&str]) -> u64 {
    let bytes = parts.iter().flat_map(|part| part.bytes().chain([0xff]));
    bytes.chain([kind]).fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// The distinct terms of `text`: its words and their pairs, and then the parts of its words.
fn terms(text: &str) -> [Vec<u64>; 2] {
    let text = text.to_lowercase().replace(['“', '”'], "\"").replace(['‘', '’'], "'");
    let words: Vec<_> = words(&text).collect();
    let whole = words.windows(1).chain(words.windows(2)).map(|words| hash(0, words)).collect();
    let mut parts = Vec::new();
    for word in words.iter().map(|word| format!("<{word}>")) {
        let edges: Vec<_> = word.char_indices().map(|(at, _)| at).chain([word.len()]).collect();
        let spans = PART_LENGTHS.iter().flat_map(|&length| edges.windows(length + 1));
        parts.extend(spans.map(|span| hash(1, &[&word[span[0]..span[span.len() - 1]]])));
    }
    [whole, parts].map(|mut terms: Vec<u64>| {
        terms.sort_unstable();
        terms.dedup();
        terms
    })
}

/// The terms of the training rows, sorted, each with its inverse document frequency.
#[derive(Clone, Serialize, Deserialize)]
pub struct Vocabulary(Vec<(u64, f32)>);

impl Vocabulary {
    /// Keeps the `most` terms that are in the most rows.
    pub fn learn<T: AsRef<str>>(texts: impl Iterator<Item = T>, most: usize) -> Self {
        let (mut counts, mut rows) = (HashMap::new(), 0.0);
        for text in texts {
            rows += 1.0;
            terms(text.as_ref())
                .into_iter()
                .flatten()
                .for_each(|term| *counts.entry(term).or_insert(0) += 1);
        }
        let mut counts: Vec<_> =
            counts.into_iter().filter(|&(_, count)| count >= LEAST_ROWS).collect();
        counts.sort_unstable_by_key(|&(term, count)| (u32::MAX - count, term));
        counts.truncate(most);
        counts.sort_unstable();
        let rarity = |count| 1.0 + f32::ln((1.0 + rows) / (1.0 + count as f32));
        Self(counts.into_iter().map(|(term, count)| (term, rarity(count))).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The known terms of `text` with their TF-IDF weights. Either kind of term has norm `√½`.
    pub fn weigh(&self, text: &str) -> impl Iterator<Item = (u32, f32)> {
        terms(text).into_iter().flat_map(|terms| {
            let places = terms
                .iter()
                .filter_map(|term| self.0.binary_search_by_key(term, |entry| entry.0).ok());
            let known: Vec<_> = places.map(|at| (at as u32, self.0[at].1)).collect();
            let norm = (2.0 * known.iter().map(|(_, weight)| weight * weight).sum::<f32>()).sqrt();
            known.into_iter().map(move |(at, weight)| (at, weight / norm))
        })
    }
}
