//! The text of a file, whatever editor saved it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{InputError, check_format};

const MOST_YAML_BYTES: u64 = 2 << 20;
const MOST_JSON_BYTES: u64 = 256 << 20;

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
        Self { name: name.into(), text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n") }
    }

    pub fn open_yaml(path: &Path) -> Result<Self, InputError> {
        Self::open(path, MOST_YAML_BYTES)
    }

    pub fn open_json(path: &Path) -> Result<Self, InputError> {
        Self::open(path, MOST_JSON_BYTES)
    }

    pub fn open(path: &Path, most_bytes: u64) -> Result<Self, InputError> {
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
        let mut bytes = Vec::new();
        file.take(most_bytes + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() as u64 > most_bytes {
            return Err(too_large());
        }
        let text = decode(bytes).map_err(|read| {
            let cause = "the file is neither UTF-8 nor UTF-16; save it as UTF-8";
            let last = read.rsplit('\n').next().unwrap_or_default();
            let (line, column) = (read.matches('\n').count() + 1, last.chars().count() + 1);
            InputError::new(&name, cause).at(line, column, last)
        })?;
        Ok(Self::new(name, &text))
    }

    /// An error at a line and a column, both from 1.
    pub fn error_at(&self, line: usize, column: usize, cause: impl Into<String>) -> InputError {
        let text = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        InputError::new(&self.name, cause.into()).at(line, column, text)
    }

    /// Reads the whole text as JSON with a `format` of at most `newest`.
    pub fn json<T: DeserializeOwned>(&self, newest: u32) -> Result<T, InputError> {
        self.versioned_json(&self.text, newest)
    }

    /// Reads `text`, with which this source begins, as JSON with a `format` of at most `newest`.
    pub fn versioned_json<T: DeserializeOwned>(
        &self,
        text: &str,
        newest: u32,
    ) -> Result<T, InputError> {
        let Versioned { format } = self.json_at(text, 1)?;
        check_format(format, newest).map_err(|cause| {
            let line = text.lines().position(|line| line.contains("\"format\""));
            self.error_at(line.unwrap_or(0) + 1, 1, cause)
        })?;
        self.json_at(text, 1)
    }

    /// Reads `text`, which begins at line `first` of this source, as JSON.
    pub fn json_at<T: DeserializeOwned>(&self, text: &str, first: usize) -> Result<T, InputError> {
        serde_json::from_str(text).map_err(|error| {
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            self.error_at(first + error.line().saturating_sub(1), error.column().max(1), cause)
        })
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
