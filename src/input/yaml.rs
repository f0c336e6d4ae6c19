//! Parsing YAML into a tree. No other module names the parser.

use std::fmt;
use std::ops::Range;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;
use serde_saphyr::{
    DuplicateKeyPolicy, Error, Location, MessageFormatter, NonFiniteFloatPolicy, Spanned,
    UserMessageFormatter,
};

use super::tree::{Node, Scalar, Value};
use super::{InputError, Source, describe, is_invisible, with_look_alike};

const MOST_DEPTH: usize = 32;
const MOST_ALIASES: usize = 1000;
const MOST_VALUES: usize = 200_000;
const MOST_TEXT_MIB: usize = 64;
/// What YAML takes for its own syntax at the start of a value.
const INDICATORS: &str = "*&!%@`|>";

impl Source {
    /// The tree of the file's one document. A mistake that leaves it readable joins `mistakes`.
    pub(super) fn tree(&self, mistakes: &mut Vec<InputError>) -> Result<Node, InputError> {
        let documents = parse(&self.text, DuplicateKeyPolicy::Error).or_else(|error| {
            if !matches!(error.original_error(), Error::DuplicateMappingKey { .. }) {
                return Err(error);
            }
            mistakes.push(self.explain(&error));
            parse(&self.text, DuplicateKeyPolicy::FirstWins)
        });
        let documents = documents.map_err(|error| self.explain(&error))?;
        let mut roots = documents.into_iter().map(|document| self.node(document));
        let root = roots.next().ok_or_else(|| InputError::new(&self.name, "the file is empty"))?;
        if let Some(second) = roots.next() {
            let cause = "a file holds one document, and this is a second";
            mistakes.push(self.error_over(second.span, cause));
        }
        Ok(root)
    }

    /// The error for a file that was pasted with the Markdown around it, which explains all others.
    pub(super) fn fence(&self) -> Option<InputError> {
        let is_fence = |line: &str| line.starts_with("```") || line.starts_with("~~~");
        let cause = "this is a Markdown fence; keep only what stands between the fences";
        self.text.lines().position(is_fence).map(|index| self.error_at(index + 1, 1, cause))
    }

    fn node(&self, parsed: Spanned<Parsed>) -> Node {
        let span = bytes(parsed.defined);
        let typed = self.text.get(span.clone()).unwrap_or_default();
        let quoted = typed.starts_with(['"', '\'']);
        let value = match parsed.value {
            Parsed::Nothing if matches!(typed, "~" | "null" | "Null" | "NULL") => Value::Null,
            Parsed::Nothing => Value::Blank,
            Parsed::Text(text) => Value::Scalar(Scalar { text, resolved: Json::Null, quoted }),
            // As a tag, `007` is not `7`.
            Parsed::Resolved(resolved) => {
                let text = typed.trim_matches(['"', '\'']).into();
                Value::Scalar(Scalar { text, resolved, quoted })
            }
            Parsed::List(items) => Value::List(items.into_iter().map(|it| self.node(it)).collect()),
            Parsed::Map(entries) => {
                let entry = |(key, value)| (self.node(key), self.node(value));
                Value::Map(entries.into_iter().map(entry).collect())
            }
        };
        Node::new(span, value)
    }

    /// Looks at the faulty line, for the mistakes that editors and pasting make and eyes miss.
    fn explain(&self, error: &Error) -> InputError {
        let Some(at) = error.location() else { return InputError::new(&self.name, cause(error)) };
        let (number, column) = (at.line() as usize, at.column() as usize);
        let line = self.text.lines().nth(number.saturating_sub(1)).unwrap_or_default();
        if let Some(error) = self.unfinished_key_before(number).filter(|_| !is_past_limit(error)) {
            return error;
        }
        let code = line.split(" #").next().unwrap_or_default();
        let cause = if line.chars().take_while(|c| c.is_whitespace()).any(|c| c == '\t') {
            "this line is indented with a tab; YAML allows only spaces".into()
        } else if let Some(value) = bare_indicator(code, column).filter(|_| !is_past_limit(error)) {
            format!("YAML takes the start of `{value}` for its own syntax; write `\"{value}\"`")
        } else {
            with_look_alike(cause(error), code)
        };
        self.error_at(number, column, cause)
    }

    /// A key whose colon or space is a look-alike runs on, so the parser stops only at line `number`.
    fn unfinished_key_before(&self, number: usize) -> Option<InputError> {
        let is_code =
            |(_, line): &(usize, &str)| !matches!(line.trim().chars().next(), None | Some('#'));
        let earlier = (1..number).zip(self.text.lines());
        let (number, line) = earlier.filter(is_code).last()?;
        let is_key = |c: char| c.is_ascii_alphanumeric() || " _-".contains(c);
        let after_key = line.trim_start_matches(is_key);
        let odd = after_key.strip_prefix(':').unwrap_or(after_key);
        let c = odd.chars().next().filter(|&c| c != '\t' && is_invisible(c) || c == '：')?;
        let cause = format!("a key ends in a plain colon and space, and this has {}", describe(c));
        Some(self.error_at(number, line.len() - odd.len() + 1, cause))
    }
}

/// The value at `column` of `line`, if it would need quotes for its first character.
fn bare_indicator(line: &str, column: usize) -> Option<&str> {
    let at = line.char_indices().nth(column.saturating_sub(1)).map_or(line.len(), |(at, _)| at);
    let start = line[..at].rfind([':', '[', ',']).map(|colon| colon + 1)?;
    let value = line[start..].split([',', '}', ']']).next()?.trim();
    value.starts_with(|c| INDICATORS.contains(c)).then_some(value)
}

fn bytes(at: Location) -> Range<usize> {
    let start = at.span().byte_offset().unwrap_or(0) as usize;
    start..start + at.span().byte_len().unwrap_or(0) as usize
}

/// The documents that are not empty.
fn parse(text: &str, duplicates: DuplicateKeyPolicy) -> Result<Vec<Spanned<Parsed>>, Box<Error>> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MOST_DEPTH,
            max_aliases: MOST_ALIASES,
            max_nodes: MOST_VALUES,
            max_total_scalar_bytes: MOST_TEXT_MIB << 20,
            enforce_alias_anchor_ratio: false,
        },
        duplicate_keys: duplicates,
        // Otherwise a consumer called `y` or a tag `no` would be a boolean.
        strict_booleans: true,
        // serde_yaml writes `start: a` as `!start a`.
        local_tags_as_maps: true,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        with_snippet: false,
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(Box::new)
}

fn is_past_limit(error: &Error) -> bool {
    matches!(error.original_error(), Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. })
}

/// The parser's complaint, in the words of someone who writes YAML and not Rust.
fn cause(error: &Error) -> String {
    match error.original_error() {
        Error::DuplicateMappingKey { key: Some(key), .. } => {
            format!("the key `{key}` stands twice")
        }
        _ if is_past_limit(error) => format!(
            "the document is past a limit: {MOST_DEPTH} levels of nesting, {MOST_ALIASES} aliases, \
             or with aliases expanded {MOST_VALUES} values or {MOST_TEXT_MIB} MiB of text"
        ),
        other => with_likely_cause(UserMessageFormatter.format_message(other).into_owned()),
    }
}

/// The parser notices some mistakes only after them, and names what it then expected.
fn with_likely_cause(complaint: String) -> String {
    let likely = if complaint.contains("mapping values are not allowed") {
        "text with `: ` in it needs quotes, and keys that belong together are indented alike"
    } else if complaint.contains("while parsing a flow") {
        "a comma or a closing bracket is missing, here or in the line before"
    } else {
        return complaint;
    };
    format!("{complaint}; {likely}")
}

/// Any value, as the parser gives it.
enum Parsed {
    Nothing,
    Text(String),
    Resolved(Json),
    List(Vec<Spanned<Parsed>>),
    Map(Vec<(Spanned<Parsed>, Spanned<Parsed>)>),
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! resolved {
    ($($visit:ident($type:ty)),*) => {
        $(fn $visit<E: de::Error>(self, value: $type) -> Result<Parsed, E> {
            Ok(Parsed::Resolved(serde_json::to_value(value).unwrap_or_default()))
        })*
    };
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Parsed;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    resolved!(visit_bool(bool), visit_u64(u64), visit_i64(i64), visit_f64(f64));
    resolved!(visit_u128(u128), visit_i128(i128));

    fn visit_unit<E: de::Error>(self) -> Result<Parsed, E> {
        Ok(Parsed::Nothing)
    }

    fn visit_none<E: de::Error>(self) -> Result<Parsed, E> {
        Ok(Parsed::Nothing)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Parsed, E> {
        Ok(Parsed::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Parsed, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Parsed::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Parsed, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Parsed::Map)
    }
}
