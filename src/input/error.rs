//! A mistake in a file, with the place where it stands.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::printable;

/// How many characters of the faulty line are shown on each side of the mistake.
const CONTEXT_CHARS: usize = 70;
/// A cause that is longer quotes a huge value, and is shown by its two ends.
const MOST_CAUSE_CHARS: usize = 600;

/// A file that cannot be used, and why. It prints like a compiler's error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputError {
    pub file: String,
    pub cause: String,
    position: Option<Box<Position>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Position {
    line: usize,
    column: usize,
    before: String,
    after: String,
}

impl InputError {
    pub fn new(file: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { file: file.to_string(), cause: shortened(cause.to_string()), position: None }
    }

    /// Points at `column` of `text`, which is line number `line`. Both count from 1.
    pub fn at(self, line: usize, column: usize, text: &str) -> Self {
        let preceding = column.saturating_sub(1);
        let skipped = preceding.saturating_sub(CONTEXT_CHARS);
        let mut rest = text.trim_end().chars().skip(skipped);
        let before: String = rest.by_ref().take(preceding - skipped).collect();
        let after: String = rest.take(CONTEXT_CHARS).collect();
        let position =
            Position { line, column, before: printable(&before), after: printable(&after) };
        Self { position: Some(Box::new(position)), ..self }
    }
}

fn shortened(cause: String) -> String {
    let (head, tail) = (cause.char_indices(), cause.char_indices().rev());
    match head.zip(tail).nth(MOST_CAUSE_CHARS / 2) {
        Some(((end, _), (start, _))) if end < start => {
            format!("{}...{}", &cause[..end], &cause[start..])
        }
        _ => cause,
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  --> {}", printable(&self.cause), printable(&self.file))?;
        let Some(Position { line, column, before, after }) = self.position.as_deref() else {
            return Ok(());
        };
        let indent = before.width();
        write!(f, ":{line}:{column}\n{line:>5} | {before}{after}\n      | {:indent$}^", "")
    }
}

impl std::error::Error for InputError {}

/// The keys and indices that lead to a value in a document.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(pub(super) Vec<String>);

impl Path {
    pub fn of(key: impl fmt::Display) -> Self {
        Self(vec![key.to_string()])
    }

    pub fn join(&self, key: impl fmt::Display) -> Self {
        Self(self.0.iter().cloned().chain([key.to_string()]).collect())
    }

    pub fn invalid(&self, cause: impl Into<String>) -> Invalid {
        Invalid { path: self.clone(), cause: cause.into() }
    }

    /// Fails with `cause` unless the value here `holds`.
    pub fn require(&self, holds: bool, cause: impl fmt::Display) -> Result<(), Invalid> {
        if holds { Ok(()) } else { Err(self.invalid(cause.to_string())) }
    }
}

/// A value of the right type that makes no sense where it stands.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {cause}", path.0.join("."))]
pub struct Invalid {
    pub path: Path,
    pub cause: String,
}
