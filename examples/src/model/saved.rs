//! The saved model: one file, so that it is replaced whole or not at all.
//!
//! | Bytes | Content |
//! | --- | --- |
//! | 16 | `burn-losses-save` |
//! | 4 | The format version |
//! | 32 | SHA-256 of all that follows |
//! | 8 | The length of the description |
//! | | The description, as JSON, and then Burn's record of the weights |

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use burn::module::Module;
use burn::store::ModuleRecord;
use burn::tensor::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

const FILE: &str = "model.bin";
const MAGIC: &[u8; 16] = b"burn-losses-save";
const VERSION: u32 = 1;

/// Writes `bytes` beside the file, and moves them into its place once they are on the disk.
pub fn replace_file(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let mut file =
            tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(folder.join(name))?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", folder.join(name).display()))
}

/// Finds out before training whether its results can be kept.
pub fn prepare_folder(folder: &Path) -> Result<()> {
    let prepare = || std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    prepare().map(drop).with_context(|| format!("cannot write to {}", folder.display()))
}

pub fn save(folder: &Path, description: &impl Serialize, model: &impl Module) -> Result<()> {
    let description = serde_json::to_vec(description)?;
    let weights = model.valid().into_record().into_bytes()?;
    let body = [&(description.len() as u64).to_le_bytes()[..], &description, &weights].concat();
    replace_file(
        folder,
        FILE,
        &[&MAGIC[..], &VERSION.to_le_bytes(), &Sha256::digest(&body), &body].concat(),
    )
}

/// The description, and the model that `build` makes from it with the saved weights.
pub fn load<T: DeserializeOwned, M: Module>(
    folder: &Path,
    build: impl FnOnce(&T) -> Result<M>,
) -> Result<(T, M)> {
    let path = folder.join(FILE);
    let load = || {
        let bytes = std::fs::read(&path)?;
        let rest = bytes.strip_prefix(MAGIC).context("it is not a saved model")?;
        let (version, rest) = rest.split_first_chunk().context("it is damaged")?;
        let version = u32::from_le_bytes(*version);
        ensure!(
            version == VERSION,
            "it has format version {version}, and this program reads {VERSION}"
        );
        let (digest, body) = rest.split_first_chunk::<32>().context("it is damaged")?;
        ensure!(Sha256::digest(body)[..] == digest[..], "it is damaged");
        let (length, body) = body.split_first_chunk().context("it is damaged")?;
        let (description, weights) =
            body.split_at_checked(u64::from_le_bytes(*length) as usize).context("it is damaged")?;
        let description =
            serde_json::from_slice(description).context("another trainer saved it")?;
        let record = ModuleRecord::from_bytes(Bytes::from_bytes_vec(weights.to_vec()))?;
        let model = build(&description)?.try_load_record(record)?;
        Ok((description, model))
    };
    load().with_context(|| format!("cannot load {}", path.display()))
}
