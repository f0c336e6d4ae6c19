//! The text of a file: UTF-8, or the UTF-16 that its byte-order mark names.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use super::InputError;

const MOST_YAML_BYTES: u64 = 2 << 20;
const TOP_BYTES: u64 = 4096;

/// A decoded file, with the name that errors call it by.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, text: &str) -> Self {
        Self::owning(name.into(), text.into())
    }

    fn owning(name: String, mut text: String) -> Self {
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        Self { name, text }
    }

    pub fn open_yaml(path: &Path) -> Result<Self, InputError> {
        Self::open(path, MOST_YAML_BYTES, |_| true)?.undamaged()
    }

    /// A file whose top holds no `{` is read no further, since that is enough to refuse it.
    pub fn open_json(path: &Path, most_bytes: u64) -> Result<Self, InputError> {
        let mut decoded = Self::open(path, most_bytes, |top| top.contains(&b'{'))?;
        // A writer that was killed can leave half a character, in a line that is cut off anyway.
        let text = &mut decoded.source.text;
        text.truncate(text.trim_end_matches(char::REPLACEMENT_CHARACTER).len());
        decoded.undamaged()
    }

    fn open(
        path: &Path,
        most_bytes: u64,
        read_on: fn(&[u8]) -> bool,
    ) -> Result<Decoded, InputError> {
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
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        Ok(Decoded { source: Self::owning(name, text.into_owned()), malformed })
    }

    /// An error at a line and a column, both from 1.
    pub fn error_at(&self, line: usize, column: usize, cause: impl Into<String>) -> InputError {
        self.error_in_line(line, column..column + 1, cause.into())
    }

    /// An error about some bytes of the text, as far as they are in one line.
    pub(super) fn error_over(&self, span: Range<usize>, cause: impl Into<String>) -> InputError {
        let before = self.text.get(..span.start).unwrap_or_default();
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        let length = self.text.get(span).map_or(0, |marked| marked.chars().count());
        self.error_in_line(before.matches('\n').count() + 1, column..column + length, cause.into())
    }

    fn error_in_line(&self, line: usize, columns: Range<usize>, cause: String) -> InputError {
        let text = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        InputError::new(&self.name, cause).at(line, columns, text)
    }
}

struct Decoded {
    source: Source,
    /// Whether replacement characters stand for bytes that are no text.
    malformed: bool,
}

impl Decoded {
    fn undamaged(self) -> Result<Source, InputError> {
        let text = &self.source.text;
        let replaced = self.malformed.then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten();
        let cause =
            "the file is neither UTF-8, nor UTF-16 with a byte-order mark; save it as UTF-8";
        match text.find('\0').or(replaced) {
            Some(at) => Err(self.source.error_over(at..at, cause)),
            None => Ok(self.source),
        }
    }
}
