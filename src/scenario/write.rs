//! Writing a scenario as short YAML: no defaults, and one line for each step.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;

use super::Scenario;
use super::spelling::{escape, expression_doubt, is_padding, sent_tags, subscribed_tag_doubt};
use crate::input::{is_invisible, resembles};
use crate::names::Name;

impl Scenario {
    /// The text of a file that reads back as this scenario.
    pub fn to_yaml(&self) -> String {
        let mut text = String::new();
        let mut line = |key: &str, node: Node| {
            if !node.is_empty() {
                let _ = writeln!(text, "{key}: {node}");
            }
        };
        line("format", Node::of(&self.format));
        line("name", Node::of(&self.name));
        line("about", Node::of(&self.about));
        line("proves", Node::of(&self.proves));
        line("needs", Node::of(&self.needs));
        line("despite", Node::of(&self.despite));
        line("expect", Node::least(&self.expect));
        line("tick", Node::of(&self.tick));
        line("jitter", Node::of(&self.jitter));
        line("stop_grace", Node::of(&self.stop_grace));
        line("topics", Node::least_of_each(&self.topics));
        line("broker", Node::least(&self.broker));
        line("consumer", Node::of(&self.consumer));
        let (mut consumers, sent) = (Node::least_of_each(&self.consumers), sent_tags(self));
        consumers.escape_expressions(&["*", "subscribe", "*"], &sent);
        line("consumers", consumers);
        if !self.listener.is_empty() {
            text.push_str("listener:\n");
        }
        for rule in &self.listener {
            let _ = writeln!(text, "  - {}", Node::least(rule));
        }
        text.push_str(if self.steps.is_empty() { "steps: []\n" } else { "steps:\n" });
        for step in &self.steps {
            let mut step = Node::least(step);
            step.escape_expressions(&["subscribe", "tags"], &sent);
            let _ = writeln!(text, "  - {}", step.without_braces());
        }
        text
    }
}

impl super::Step {
    /// The step as it stands in a file, such as `start: a`.
    pub fn to_yaml(&self) -> String {
        Node::least(self).without_braces()
    }
}

/// A value whose keys keep the order of their declaration.
#[derive(Clone)]
enum Node {
    Scalar(Json),
    /// A text, with its quotes and escapes.
    Spelled(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    fn of(value: &impl Serialize) -> Self {
        let node = serde_json::to_string(value).and_then(|json| serde_json::from_str(&json));
        node.unwrap_or(Self::Scalar(Json::Null))
    }

    /// `value` without the keys that it reads back equal without, so that no default is known here.
    fn least<T: Serialize + DeserializeOwned + PartialEq>(value: &T) -> Self {
        let same = |node: &Self| T::deserialize(node.json()).is_ok_and(|read| read == *value);
        Self::of(value).pruned(&same)
    }

    fn least_of_each<T: Serialize + DeserializeOwned + PartialEq>(all: &BTreeMap<Name, T>) -> Self {
        Self::Map(all.iter().map(|(name, it)| (name.to_string(), Self::least(it))).collect())
    }

    fn pruned(self, same: &dyn Fn(&Self) -> bool) -> Self {
        let Self::Map(mut entries) = self else { return self };
        for index in (0..entries.len()).rev() {
            let (key, value) = entries.remove(index);
            if !same(&Self::Map(entries.clone())) {
                let same_within = |inner: &Self| {
                    let mut entries = entries.clone();
                    entries.push((key.clone(), inner.clone()));
                    same(&Self::Map(entries))
                };
                let value = value.pruned(&same_within);
                entries.insert(index, (key, value));
            }
        }
        Self::Map(entries)
    }

    /// Escapes what looks like syntax in the tag expressions at `path`, where `*` is any key.
    fn escape_expressions(&mut self, path: &[&str], sent: &BTreeSet<&str>) {
        match (&mut *self, path) {
            (Self::Map(entries), [first, rest @ ..]) => {
                let on_path = entries.iter_mut().filter(|(key, _)| *first == "*" || key == first);
                on_path.for_each(|(_, value)| value.escape_expressions(rest, sent));
            }
            (Self::Scalar(Json::String(text)), []) if needs_escapes(text, sent) => {
                *self = Self::Spelled(escaped_expression(text, sent));
            }
            _ => {}
        }
    }

    fn without_braces(&self) -> String {
        match self {
            Self::Map(entries) => entries.iter().map(|(key, it)| format!("{key}: {it}")).collect(),
            word => word.to_string(),
        }
    }

    fn json(&self) -> Json {
        match self {
            Self::Spelled(text) => text.as_str().into(),
            Self::Scalar(value) => value.clone(),
            Self::List(items) => items.iter().map(Self::json).collect(),
            Self::Map(entries) => entries.iter().map(|(key, it)| (key, it.json())).collect(),
        }
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::Scalar(value) => value.is_null() || value == "",
            Self::Spelled(_) => false,
            Self::List(items) => items.is_empty(),
            Self::Map(entries) => entries.is_empty(),
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(Json::String(text)) => f.write_str(&yaml_text(text)),
            Self::Scalar(other) => other.fmt(f),
            Self::Spelled(text) => f.write_str(text),
            Self::List(items) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Map(entries) => {
                let entry = |(key, value): &(String, Self)| format!("{}: {value}", yaml_text(key));
                write!(f, "{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// `text` as a YAML scalar, in quotes unless every parser reads it as text without them.
pub fn yaml_text(text: &str) -> String {
    const OTHER_TYPES: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let harmless = |c: char| {
        c.is_alphanumeric() && !is_invisible(c) && resembles(c) == c || "_-.+*/ ".contains(c)
    };
    let amount = text.contains("..") || text.ends_with(['s', 'm', 'h']) || text.ends_with("iB");
    let begins_well = text.starts_with(|c: char| c.is_alphabetic() || c.is_ascii_digit() && amount);
    if begins_well
        && text.chars().all(harmless)
        && !text.ends_with(' ')
        && !OTHER_TYPES.iter().any(|word| word.eq_ignore_ascii_case(text))
        && text.parse::<f64>().is_err()
    {
        return text.into();
    }
    format!("\"{}\"", text.chars().map(within_quotes).collect::<String>())
}

fn within_quotes(c: char) -> String {
    match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        _ if is_invisible(c) || matches!(c, '\u{fffe}' | '\u{ffff}') => escape(c),
        _ => c.into(),
    }
}

/// A tag with an escape in it is no longer spelled like the tag that is sent, so it is judged alone.
fn needs_escapes(expression: &str, sent: &BTreeSet<&str>) -> bool {
    expression_doubt(expression, sent).is_some()
        || expression.chars().any(|c| within_quotes(c).starts_with('\\'))
}

/// `expression` in quotes, with all but letters and digits escaped in each tag that looks odd.
fn escaped_expression(expression: &str, sent: &BTreeSet<&str>) -> String {
    let spelled = |padded: &str| -> String {
        let tag = padded.trim_matches(is_padding);
        let is_odd = subscribed_tag_doubt(tag, sent).is_some() || padded.trim_matches(' ') != tag;
        let start = padded.len() - padded.trim_start_matches(' ').len();
        let inside = start..padded.trim_end_matches(' ').len();
        let spell = |(at, c): (usize, char)| {
            let is_letter = c.is_alphanumeric() && resembles(c) == c;
            if is_odd && inside.contains(&at) && !is_letter { escape(c) } else { within_quotes(c) }
        };
        padded.char_indices().map(spell).collect()
    };
    format!("\"{}\"", expression.split("||").map(spelled).collect::<Vec<_>>().join("||"))
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! scalars {
    ($($visit:ident($type:ty)),*) => {
        $(fn $visit<E: de::Error>(self, value: $type) -> Result<Node, E> {
            Ok(Node::Scalar(value.into()))
        })*
    };
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_bool(bool), visit_u64(u64), visit_i64(i64), visit_str(&str));

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Json::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
