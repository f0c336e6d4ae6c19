//! Reading YAML. No other module names the parser.

use std::fmt;

use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{Error, Location, MessageFormatter, Spanned, UserMessageFormatter};

use super::source::Versioned;
use super::{InputError, Invalid, Place, Source, check_format, unknown};

const MOST_DEPTH: usize = 32;
const MOST_ALIASES: usize = 1000;
const MOST_VALUES: usize = 200_000;
const MOST_TEXT_MIB: usize = 64;
const LOOK_ALIKES: [(char, &str); 4] = [
    ('\u{a0}', "a no-break space"),
    ('\u{3000}', "a full-width space"),
    ('：', "a full-width colon"),
    ('，', "a full-width comma"),
];

impl Source {
    /// Reads the text as one YAML document with a `format` of at most `newest`.
    pub fn yaml<T: DeserializeOwned>(&self, newest: u32) -> Result<T, InputError> {
        if let Ok(Versioned { format }) = read(&self.text) {
            check_format(format, newest)
                .map_err(|cause| self.locate(Place::of("format").invalid(cause)))?;
        }
        if self.text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
            return Err(InputError::new(&self.name, "the file is empty"));
        }
        read(&self.text).map_err(|error| match error.location() {
            Some(at) => self.error_near(at, self.explain(&error, at)),
            None => InputError::new(&self.name, cause(&error)),
        })
    }

    /// Points at the value that is invalid or, if that was left out, at what should hold it.
    pub fn locate(&self, invalid: Invalid) -> InputError {
        let Ok(root) = read::<Spanned<Outline>>(&self.text) else {
            return InputError::new(&self.name, invalid);
        };
        let (mut at, mut outline) = (root.referenced, &root.value);
        for key in &invalid.path.0 {
            let Some(child) = outline.0.iter().find(|child| child.key == *key) else { break };
            (at, outline) = (child.at, &child.outline);
        }
        self.error_near(at, invalid.cause)
    }

    fn error_near(&self, at: Location, cause: String) -> InputError {
        self.error_at(at.line() as usize, at.column() as usize, cause)
    }

    /// Looks at the faulty line, for the mistakes that editors and pasting make and eyes miss.
    fn explain(&self, error: &Error, at: Location) -> String {
        let line =
            self.text.lines().nth((at.line() as usize).saturating_sub(1)).unwrap_or_default();
        let quoted = line.chars().nth((at.column() as usize).saturating_sub(1));
        let (cause, code) = (cause(error), line.split('#').next().unwrap_or_default());
        if line.chars().take_while(|c| c.is_whitespace()).any(|c| c == '\t') {
            "this line is indented with a tab; YAML allows only spaces".into()
        } else if line.starts_with("```") {
            "this is a Markdown fence; keep only what stands between the fences".into()
        } else if let Some((_, name)) = LOOK_ALIKES.iter().find(|(c, _)| code.contains(*c)) {
            format!("{cause} (this line has {name}, which YAML takes for a letter)")
        } else if matches!(quoted, Some('"' | '\'')) && cause.contains("whole number") {
            format!("{cause}, without quotes")
        } else {
            cause
        }
    }
}

fn read<T: DeserializeOwned>(text: &str) -> Result<T, Box<Error>> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MOST_DEPTH,
            max_aliases: MOST_ALIASES,
            max_nodes: MOST_VALUES,
            max_total_scalar_bytes: MOST_TEXT_MIB << 20,
            enforce_alias_anchor_ratio: false,
        },
        // Otherwise a consumer called `y` or a tag `no` would be a boolean.
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(Box::new)
}

/// The parser's complaint, in the words of someone who writes YAML and not Rust.
fn cause(error: &Error) -> String {
    match error.original_error() {
        Error::SerdeUnknownField { field, expected, .. } => {
            unknown("key", field, expected.iter().copied())
        }
        Error::SerdeUnknownVariant { variant, expected, .. } => {
            unknown("word", variant, expected.iter().copied())
        }
        Error::SerdeMissingField { field, .. } => format!("the key `{field}` is missing"),
        Error::DuplicateMappingKey { key: Some(key), .. } => {
            format!("the key `{key}` stands twice")
        }
        Error::NullIntoString { .. } => "a value is missing here".into(),
        Error::InvalidScalar { ty, .. } => format!("expected {}", describe_type(ty)),
        Error::Unexpected { expected, .. } => format!("expected {}", describe_type(expected)),
        Error::ExpectedMappingEndAfterEnumVariantValue { .. } => {
            "only one key belongs here; begin each step with its own `- `".into()
        }
        Error::SerdeInvalidType { unexpected, .. } if unexpected == "unit variant" => {
            "this word needs a colon and a value after it, such as `stop: a` or `release: {}`"
                .into()
        }
        Error::UnexpectedValueForUnitEnumVariant { .. } => {
            "this word stands alone, without a colon or a value".into()
        }
        Error::ExternallyTaggedEnumExpectedScalarOrMapping { .. } => {
            "expected a word, or one key with its value; not a list".into()
        }
        Error::MultipleDocuments { .. } => "a file holds one document, and this is a second".into(),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => format!(
            "the document is past a limit: {MOST_DEPTH} levels of nesting, {MOST_ALIASES} aliases, \
             or with aliases expanded {MOST_VALUES} values or {MOST_TEXT_MIB} MiB of text"
        ),
        other => UserMessageFormatter.format_message(other).into_owned(),
    }
}

fn describe_type(name: &str) -> &str {
    match name {
        "u8" => "a whole number from 0 to 255",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" => "a whole number, not negative",
        "i32" | "i64" => "a whole number",
        "mapping start" => "keys with values, such as `{key: value}`",
        "sequence start" => "a list, such as `[a, b]`",
        "string scalar" | "scalar" => "a single value, not a list or keys with values",
        other => other,
    }
}

/// Where each part of a value stands.
#[derive(Default)]
struct Outline(Vec<Part>);

struct Part {
    key: String,
    at: Location,
    outline: Outline,
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self::default())
    }
}

macro_rules! no_parts {
    ($($visit:ident($($type:ty)?)),*) => {
        $(fn $visit<E: de::Error>(self $(, _: $type)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    no_parts!(visit_unit(), visit_none(), visit_bool(bool), visit_str(&str));
    no_parts!(visit_u64(u64), visit_i64(i64), visit_f64(f64));

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            let key = self.0.len().to_string();
            self.0.push(Part { key, at: item.referenced, outline: item.value });
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, outline)) = map.next_entry::<Spanned<String>, Self>()? {
            self.0.push(Part { key: key.value, at: key.referenced, outline });
        }
        Ok(self)
    }
}
