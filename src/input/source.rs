//! The text of a file, whatever editor saved it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;

use super::InputError;

const MOST_YAML_BYTES: u64 = 2 << 20;
const TOP_BYTES: u64 = 4096;

/// A decoded file, with the name that errors call it by.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

/// The part of a document that is read first, since a newer format may have unknown fields.
#[derive(Deserialize)]
pub(super) struct Versioned {
    pub format: u64,
}

impl Source {
    pub fn new(name: impl Into<String>, text: &str) -> Self {
        Self::owning(name.into(), text.into())
    }

    /// A history can be too large to hold twice, so the text is copied only if it must change.
    fn owning(name: String, mut text: String) -> Self {
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        Self { name, text }
    }

    pub fn open_yaml(path: &Path) -> Result<Self, InputError> {
        Self::open(path, MOST_YAML_BYTES, |_| true)
    }

    /// A file whose top holds no `{` is read no further, since that is enough to refuse it.
    pub fn open_json(path: &Path, most_bytes: u64) -> Result<Self, InputError> {
        Self::open(path, most_bytes, |top| top.contains(&b'{'))
    }

    fn open(path: &Path, most_bytes: u64, read_on: fn(&[u8]) -> bool) -> Result<Self, InputError> {
        let name = path.display().to_string();
        let too_large = || {
            let cause = format!("the file is larger than the limit of {} MiB", most_bytes >> 20);
            InputError::new(&name, cause)
        };
        let unreadable = |cause| InputError::new(&name, format!("cannot read the file: {cause}"));
        let file = File::open(path).map_err(unreadable)?;
        if file.metadata().map_err(unreadable)?.len() > most_bytes {
            return Err(too_large());
        }
        // A pipe has no length.
        let (mut file, mut bytes) = (file.take(most_bytes + 1), Vec::new());
        file.by_ref().take(TOP_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
        if read_on(&bytes) {
            file.read_to_end(&mut bytes).map_err(unreadable)?;
        }
        if bytes.len() as u64 > most_bytes {
            return Err(too_large());
        }
        let text = decode(bytes).map_err(|read| {
            let cause = "the file is neither UTF-8 nor UTF-16; save it as UTF-8";
            let last = read.rsplit('\n').next().unwrap_or_default();
            let (line, column) = (read.matches('\n').count() + 1, last.chars().count() + 1);
            InputError::new(&name, cause).at(line, column, last)
        })?;
        Ok(Self::owning(name, text))
    }

    /// An error at a line and a column, both from 1.
    pub fn error_at(&self, line: usize, column: usize, cause: impl Into<String>) -> InputError {
        let text = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        InputError::new(&self.name, cause.into()).at(line, column, text)
    }
}

/// Decodes UTF-8 or UTF-16. The error is the text before the first byte that is neither.
fn decode(bytes: Vec<u8>) -> Result<String, String> {
    let unit: fn([u8; 2]) -> u16 = match bytes.as_slice() {
        [0xff, 0xfe, ..] | [1..=127, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=127, ..] => u16::from_be_bytes,
        _ => return decode_utf8(bytes),
    };
    let mut text = String::new();
    for decoded in char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit)) {
        match decoded {
            Ok(c) => text.push(c),
            Err(_) => return Err(text),
        }
    }
    Ok(text)
}

fn decode_utf8(bytes: Vec<u8>) -> Result<String, String> {
    String::from_utf8(bytes).or_else(|error| {
        let (fault, bytes) = (error.utf8_error(), error.as_bytes());
        match fault.error_len() {
            // A file that was cut off in the middle of a character.
            None => Ok(String::from_utf8_lossy(bytes).into_owned()),
            Some(_) => Err(String::from_utf8_lossy(&bytes[..fault.valid_up_to()]).into_owned()),
        }
    })
}
