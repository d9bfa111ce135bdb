//! A file's bytes and text, within limits.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytes;
use flate2::bufread::MultiGzDecoder;

const MOST_BYTES: u64 = 2 << 30;
const LONGEST_LINE: u64 = 64 << 20;

/// The file's contents, unpacked if they are gzipped. One byte past the limit shows that it is.
pub fn open(path: &Path) -> Result<impl Read + use<>> {
    let context = || format!("cannot read {}", path.display());
    let mut file = BufReader::new(File::open(path).with_context(context)?);
    let is_gzip = file.fill_buf().with_context(context)?.starts_with(&[0x1f, 0x8b]);
    if !is_gzip {
        check_size(path, file.get_ref().metadata()?.len())?;
    }
    let contents: Box<dyn Read> =
        if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    Ok(contents.take(MOST_BYTES + 1))
}

pub fn check_size(path: &Path, bytes: u64) -> Result<()> {
    ensure!(bytes <= MOST_BYTES, "{}: holds more than the limit of 2 GiB", path.display());
    Ok(())
}

/// The file's text, with `\n` for every kind of line end. It is UTF-8, or UTF-16 with its mark.
pub fn read_text(path: &Path) -> Result<String> {
    let name = path.display();
    let mut reader = BufReader::new(DecodeReaderBytes::new(open(path)?));
    let mut bytes = Vec::new();
    for row in 1.. {
        let length = (&mut reader).take(LONGEST_LINE + 1).read_until(b'\n', &mut bytes);
        let length = length.with_context(|| format!("cannot read {name}"))?;
        if length == 0 {
            break;
        }
        ensure!(
            length as u64 <= LONGEST_LINE,
            "{name}, row {row}: longer than the limit of 64 MiB"
        );
        check_size(path, bytes.len() as u64)?;
        let line = &bytes[bytes.len() - length..];
        ensure!(
            str::from_utf8(line).is_ok() && !line.contains(&0),
            "{name}, row {row}: not UTF-8 text; save the file as UTF-8, or check --format"
        );
    }
    let text = String::from_utf8(bytes)?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}
