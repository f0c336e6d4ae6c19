//! Reading JSON: results, and the lines of a history.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{InputError, Source, check_format, unknown};

/// The part of a document that is read first, since a newer format may have unknown fields.
#[derive(Deserialize)]
pub(super) struct Versioned {
    pub format: u64,
}

impl Source {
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
            let index = error.line().saturating_sub(1);
            let line = text.lines().nth(index).unwrap_or_default();
            // The parser counts bytes.
            let column = line.char_indices().take_while(|(at, _)| *at < error.column()).count();
            self.error_at(first + index, column.max(1), cause(&error))
        })
    }
}

/// The parser's complaint, in the words that a mistake in YAML gets.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.split(" `").next(), quoted.next()) {
        _ if error.is_eof() => "the JSON is cut off here".into(),
        (Some("unknown variant"), Some(word)) => unknown("word", word, quoted),
        (Some("unknown field"), Some(key)) => unknown("key", key, quoted),
        (Some("missing field"), Some(key)) => format!("the key `{key}` is missing"),
        (Some("duplicate field"), Some(key)) => format!("the key `{key}` stands twice"),
        _ => message.into(),
    }
}
