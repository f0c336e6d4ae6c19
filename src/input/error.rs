//! A mistake in a file, with the place where it stands.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::{is_invisible, printable};

/// How much of the faulty line is kept after the start of the mistake.
const MOST_CHARS_AFTER: usize = 80;
/// A cause that is longer quotes a huge value, and is shown by its two ends.
const MOST_CAUSE_CHARS: usize = 600;

/// A file that cannot be used, and why. It prints like a compiler's errors, after a first `error: `.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputError {
    file: String,
    /// In the order of the file. There is at least one.
    mistakes: Vec<Mistake>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Mistake {
    cause: String,
    excerpt: Option<Excerpt>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Excerpt {
    line: usize,
    text: String,
    /// In bytes of `text`.
    marked: Range<usize>,
}

impl InputError {
    pub fn new(file: impl fmt::Display, cause: impl fmt::Display) -> Self {
        let mistake = Mistake { cause: shortened(cause.to_string()), excerpt: None };
        Self { file: file.to_string(), mistakes: vec![mistake] }
    }

    /// Points at `columns` of `text`, which is line number `line`. Both count from 1.
    pub(super) fn at(mut self, line: usize, columns: Range<usize>, text: &str) -> Self {
        // One character for each, so that columns stay true.
        let shown = |c| if is_invisible(c) && c != '\t' { char::REPLACEMENT_CHARACTER } else { c };
        let text: String = text.chars().take(columns.start + MOST_CHARS_AFTER).map(shown).collect();
        let byte = |column: usize| {
            text.char_indices().nth(column.saturating_sub(1)).map_or(text.len(), |(at, _)| at)
        };
        let marked = byte(columns.start)..byte(columns.end);
        self.mistakes[0].excerpt = Some(Excerpt { line, text, marked });
        self
    }

    /// The errors of one file as one, if there are any.
    pub(super) fn all(errors: Vec<Self>) -> Option<Self> {
        let file = errors.first()?.file.clone();
        let mut mistakes: Vec<_> = errors.into_iter().flat_map(|error| error.mistakes).collect();
        mistakes.sort_by_key(|it| it.excerpt.as_ref().map(|it| (it.line, it.marked.start)));
        mistakes.dedup();
        Some(Self { file, mistakes })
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

fn revealed(text: &str) -> String {
    let shown = |c: char| if is_invisible(c) { c.escape_default().to_string() } else { c.into() };
    printable(&text.chars().map(shown).collect::<String>())
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = printable(&self.file);
        for (index, Mistake { cause, excerpt }) in self.mistakes.iter().enumerate() {
            writeln!(f, "{}{}", if index == 0 { "" } else { "\n\nerror: " }, revealed(cause))?;
            let Some(Excerpt { line, text, marked }) = excerpt else {
                write!(f, "  --> {file}")?;
                continue;
            };
            let mark = AnnotationKind::Primary.span(marked.clone());
            let snippet = Snippet::source(text).path(&file).line_start(*line).annotation(mark);
            let group = Group::with_level(Level::ERROR).element(snippet);
            f.write_str(&Renderer::plain().render(&[group]))?;
        }
        Ok(())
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
        Invalid { path: self.clone(), cause: cause.into(), rests_on: Vec::new() }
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
    pub(super) rests_on: Vec<String>,
}

impl Invalid {
    /// Names the keys and values elsewhere that could make this value right. If a part with one of
    /// these words could not be read, nobody can tell whether this is a mistake.
    pub fn resting_on(mut self, words: &[&str]) -> Self {
        self.rests_on.extend(words.iter().map(|word| word.to_string()));
        self
    }
}
