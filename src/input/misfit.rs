//! The error of reading a tree as a type, in the words of someone who writes YAML and not Rust.

use std::fmt;
use std::ops::Range;

use serde::de;

use super::suggest::{mistyped, unknown};

/// A part of a document that does not fit its type.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Misfit {
    pub cause: String,
    /// The id and the span of the innermost node that is at fault.
    pub culprit: Option<(usize, Range<usize>)>,
    /// The key or word that was mistyped.
    pub meant: Option<&'static str>,
    /// The key that is missing.
    pub missing: Option<&'static str>,
    /// Whether it only follows from a part that was taken out.
    pub is_sequel: bool,
}

impl Misfit {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), culprit: None, meant: None, missing: None, is_sequel: false }
    }

    fn unknown(kind: &str, name: &str, known: &[&'static str]) -> Self {
        if name.split_once(':').is_some_and(|(key, _)| known.contains(&key)) {
            return Self::new(format!("`{name}` is one word to YAML; put a space after the colon"));
        }
        if let Some((key, rest)) = name.split_once(' ').filter(|(key, _)| known.contains(key)) {
            return Self::new(format!("a colon is missing; write `{key}: {rest}`"));
        }
        Self {
            meant: mistyped(name, known),
            ..Self::new(unknown(kind, name, known.iter().copied()))
        }
    }
}

impl de::Error for Misfit {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::new(cause.to_string())
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("key", key, known)
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("word", word, known)
    }

    fn missing_field(key: &'static str) -> Self {
        Self { missing: Some(key), ..Self::new(format!("the key `{key}` is missing")) }
    }

    fn duplicate_field(key: &'static str) -> Self {
        Self::new(format!("the key `{key}` stands twice"))
    }

    fn invalid_type(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::new(format!("expected {expected}"))
    }
}

pub type Fitted<T> = Result<T, Misfit>;
