//! Writing a scenario as short YAML: no defaults, and one line for each step.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;

use super::Scenario;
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
        line("expect", Node::least(&self.expect));
        line("tick", Node::of(&self.tick));
        line("topics", Node::least_of_each(&self.topics));
        line("broker", Node::least(&self.broker));
        line("consumer", Node::of(&self.consumer));
        line("consumers", Node::least_of_each(&self.consumers));
        if !self.listener.is_empty() {
            text.push_str("listener:\n");
        }
        for rule in &self.listener {
            let _ = writeln!(text, "  - {}", Node::least(rule));
        }
        text.push_str(if self.steps.is_empty() { "steps: []\n" } else { "steps:\n" });
        for step in &self.steps {
            let _ = writeln!(text, "  - {}", step.to_yaml());
        }
        text
    }
}

impl super::Step {
    /// The step as it stands in a file, such as `start: a`.
    pub fn to_yaml(&self) -> String {
        match Node::least(self) {
            Node::Map(entries) => entries.iter().map(|(key, it)| format!("{key}: {it}")).collect(),
            word => word.to_string(),
        }
    }
}

/// A value whose keys keep the order of their declaration.
#[derive(Clone)]
enum Node {
    Scalar(Json),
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

    fn json(&self) -> Json {
        match self {
            Self::Scalar(value) => value.clone(),
            Self::List(items) => items.iter().map(Self::json).collect(),
            Self::Map(entries) => entries.iter().map(|(key, it)| (key, it.json())).collect(),
        }
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::Scalar(value) => value.is_null() || value == "",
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
    let harmless = |c: char| c.is_alphanumeric() || "_-.+*/ ".contains(c);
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
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", c as u32)
        }
        _ if c.is_control() => format!("\\x{:02x}", c as u32),
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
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
