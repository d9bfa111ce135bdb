//! What an output layer can know about the words before it is trained.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const SKETCH_LENGTH: usize = u128::BITS as usize;

/// How the training text uses each word.
#[derive(Clone, Copy)]
pub struct Usage<'a> {
    /// How often each word occurs.
    pub counts: &'a [u64],
    /// Empty for a layer that is about to be loaded.
    pub(super) text: &'a [u32],
}

impl Usage<'_> {
    /// A vector for each word, close to those of the words that follow the same words.
    ///
    /// It is a random projection of the square roots of the earlier word's probabilities.
    pub fn contexts(&self) -> Vec<f32> {
        let mut rng = StdRng::seed_from_u64(0);
        let signs: Vec<u128> = self.counts.iter().map(|_| rng.random()).collect();
        let mut pairs: Vec<_> = self.text.windows(2).map(|pair| (pair[1], pair[0])).collect();
        pairs.sort_unstable();
        let mut vectors = vec![[0.0; SKETCH_LENGTH]; self.counts.len()];
        for same in pairs.chunk_by(PartialEq::eq) {
            let (word, earlier) = (same[0].0 as usize, same[0].1 as usize);
            let root = (same.len() as f32 / self.counts[word] as f32).sqrt();
            for (bit, value) in vectors[word].iter_mut().enumerate() {
                *value += if signs[earlier] >> bit & 1 == 1 { root } else { -root };
            }
        }
        vectors.into_flattened()
    }
}
