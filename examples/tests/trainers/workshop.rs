//! A folder to run the trainers in.

use std::path::PathBuf;

use burn_losses_examples::{Options, Result};
use clap::Parser;
use serde_json::Value;

pub type Trainer = fn(&Options) -> Result<String>;

pub struct Workshop {
    folder: tempfile::TempDir,
    backend: String,
}

impl Workshop {
    /// On the default CPU back end, for what no back end has a part in.
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), backend: "flex".into() }
    }

    /// On the back end that `TEST_BACKEND` names, or else the one that the features choose.
    pub fn on_backend_under_test() -> Self {
        let backend = std::env::var("TEST_BACKEND").unwrap_or(burn_formula::backend_name().into());
        Self { backend, ..Self::new() }
    }

    pub fn backend(&self) -> &str {
        &self.backend
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    /// What the trainer prints, or its error. A word that starts with `@` is a file in the folder.
    pub fn run(&self, trainer: Trainer, arguments: &str) -> Result<String, String> {
        let word = |word: &str| word.strip_prefix('@').map_or(word.into(), |name| self.path(name));
        let words =
            ["trainer", "--backend", &self.backend].into_iter().chain(arguments.split_whitespace());
        trainer(&Options::parse_from(words.map(word))).map_err(|error| format!("{error:#}"))
    }

    #[track_caller]
    pub fn report(&self, trainer: Trainer, arguments: &str) -> Value {
        serde_json::from_str(&self.run(trainer, &format!("{arguments} --json")).unwrap()).unwrap()
    }

    #[track_caller]
    pub fn assert_refused(&self, trainer: Trainer, arguments: &str, causes: &[&str]) {
        let error = self.run(trainer, arguments).expect_err("a refusal");
        assert!(
            causes.iter().all(|cause| error.contains(cause)),
            "{error:?} lacks one of {causes:?}"
        );
    }
}

/// One head for one epoch.
pub const BRIEFLY: &str = "--only regression --epochs 1 --corrupt 0";

/// Dishes whose stars rise with their size, and by one for soup.
pub fn dishes(rows: usize) -> String {
    let row = |row: usize| {
        let (size, is_soup) = (row * 7 % 16, row.is_multiple_of(3));
        let dish = if is_soup { "soup" } else { "pâté" };
        format!("{}.{},{dish},{}\n", size / 4, size % 4 * 25, 1 + size / 4 + usize::from(is_soup))
    };
    "Size,Dish,Stars\n".to_string() + &(0..rows).map(row).collect::<String>()
}

/// Reviews in fastText's format, whose words give their tags away.
pub fn reviews(rows: usize) -> String {
    let row = |row: usize| {
        let ([mood, word], [topic, noun]) = (
            [["glad", "lovely"], ["sad", "awful"]][row % 2],
            [["food", "soup"], ["film", "plot"], ["book", "page"]][row % 3],
        );
        format!("__label__{mood} __label__{topic} the \"{noun} is {word} {row}\n")
    };
    (0..rows).map(row).collect()
}

/// IDX images of two by two pixels, and their labels, which say which pixel is bright.
pub fn images(count: u8) -> [Vec<u8>; 2] {
    let pixels = (0..count)
        .flat_map(|image| (0..4).map(move |at| if at == image % 4 { 200 } else { image }));
    [
        [0, 0, 8, 3, 0, 0, 0, count, 0, 0, 0, 2, 0, 0, 0, 2].into_iter().chain(pixels).collect(),
        [0, 0, 8, 1, 0, 0, 0, count].into_iter().chain((0..count).map(|image| image % 4)).collect(),
    ]
}

pub fn gzipped(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packer, bytes.as_ref()).unwrap();
    packer.finish().unwrap()
}

/// A figure of the result called `name`.
#[track_caller]
pub fn test_figure(report: &Value, name: &str, metric: &str) -> f64 {
    let result = report["results"].as_array().unwrap().iter().find(|result| result["name"] == name);
    result.unwrap()["test"][metric].as_f64().unwrap()
}
