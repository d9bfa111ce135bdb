//! The trainers as users run them, on small generated files.

#[allow(dead_code)]
#[path = "../../classifier.rs"]
mod classifier;
#[allow(dead_code)]
#[path = "../../next_word.rs"]
mod next_word;
#[allow(dead_code)]
#[path = "../../rating.rs"]
mod rating;
#[allow(dead_code)]
#[path = "../../regularizers.rs"]
mod regularizers;
#[allow(dead_code)]
#[path = "../../tagger.rs"]
mod tagger;

mod damage;
mod reading;
mod refusals;
mod saving;
mod training;
mod workshop;
