//! From a tree to Rust's types. A form whose meaning is plain for its type is read, and no other.
//!
//! | The type is | Also read | Refused |
//! |---|---|---|
//! | A number or a boolean | `"2"`, `2.0`, `yes` | Nothing at all |
//! | A list | Nothing at all, as `[]`; one item | An empty item |
//! | A map | Nothing at all, as `{}`; a list of its keys | |
//! | Optional | `null`, as if left out | Nothing at all, since the value was forgotten |
//!
//! A *narrowing* key, such as `messages`, means "all" when it is left out. Its `null` could as well
//! mean "none", or be text, so it is never empty.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};
use serde_json::Value as Json;

use super::misfit::{Fitted, Misfit};
use super::tree::{Node, Scalar, Value};

/// The boolean that a word plainly stands for.
pub fn flag(word: &str) -> Option<bool> {
    match word.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// Reads `key=text` of a command line as a file's `{key: text}`.
pub fn read_entry<T: DeserializeOwned>(key: &str, text: &str) -> Result<T, String> {
    let value = match serde_json::from_str(text) {
        Ok(Json::Null) => Value::Null,
        Ok(Json::String(unquoted)) => Value::text(unquoted),
        _ if text.is_empty() => Value::Blank,
        _ => Value::text(text),
    };
    let entry = (Node::new(0..0, Value::text(key)), Node::new(0..0, value));
    read(&Node::new(0..0, Value::Map(vec![entry])), &[]).map_err(|misfit| misfit.cause)
}

pub fn read<T: DeserializeOwned>(root: &Node, narrowing: &[&str]) -> Fitted<T> {
    Reader { node: Some(root), key: None, blamed: root, narrowing }.read(std::marker::PhantomData)
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    /// Absent for a name that stands alone.
    node: Option<&'a Node>,
    key: Option<&'a Node>,
    /// Where an error about this value points.
    blamed: &'a Node,
    narrowing: &'a [&'a str],
}

impl<'a> Reader<'a> {
    fn item(self, node: &'a Node) -> Self {
        Self { node: Some(node), key: None, blamed: node, ..self }
    }

    fn entry(self, key: &'a Node, node: Option<&'a Node>) -> Self {
        let blamed = node.filter(|it| matches!(it.value, Value::Scalar(_) | Value::Null));
        Self { node, key: Some(key), blamed: blamed.unwrap_or(key), ..self }
    }

    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Fitted<S::Value> {
        seed.deserialize(self).map_err(|misfit| self.blame(misfit))
    }

    fn blame(self, mut misfit: Misfit) -> Misfit {
        if misfit.culprit.is_none() {
            let dropped = self.node.map_or(&[][..], |node| &node.dropped);
            misfit.is_sequel |= dropped.iter().any(|key| misfit.missing == Some(key));
            misfit.culprit = Some((self.blamed.id, self.blamed.span.clone()));
        }
        misfit
    }

    fn value(self) -> &'a Value {
        self.node.map_or(&Value::Blank, |node| &node.value)
    }

    fn key_text(self) -> Option<&'a str> {
        self.key.and_then(Node::text)
    }

    /// Programs write JSON, in which keys are quoted and `null` is plainly "left out".
    fn narrows(self) -> bool {
        let is_json = self.key.and_then(Node::scalar).is_some_and(|key| key.quoted)
            && matches!(self.value(), Value::Null);
        !is_json && self.key_text().is_some_and(|key| self.narrowing.contains(&key))
    }

    fn expected(self, what: impl fmt::Display) -> Misfit {
        Misfit::new(match (self.value(), self.key_text()) {
            (Value::Blank, Some(key)) => format!("a value is missing after `{key}`: {what}"),
            (Value::Blank, None) => format!("a value is missing here: {what}"),
            (Value::Null, _) => {
                format!("YAML takes this for no value; write {what}, or put it in quotes as text")
            }
            _ => format!("expected {what}"),
        })
    }

    fn unclear(self) -> Misfit {
        let key = self.key_text().unwrap_or_default();
        Misfit::new(match self.value() {
            Value::Null => format!(
                "YAML takes this for no value, and what `{key}` then means is not plain; leave \
                 the key out, or put the word in quotes if it is text"
            ),
            _ => format!("a value is missing after `{key}`; give one, or leave the key out"),
        })
    }

    fn scalar(self, what: impl fmt::Display) -> Fitted<&'a Scalar> {
        self.node.and_then(Node::scalar).ok_or_else(|| self.expected(what))
    }

    fn whole<N: TryFrom<i128>>(self, what: &str) -> Fitted<N> {
        let Scalar { text, resolved, .. } = self.scalar(what)?;
        let digits = text.trim().strip_suffix(".0").unwrap_or(text.trim());
        let number = digits.parse().ok().or(resolved.as_i64().map(i128::from));
        number.and_then(|it| N::try_from(it).ok()).ok_or_else(|| self.expected(what))
    }

    fn visit_entries<'de, V: Visitor<'de>>(self, visitor: V) -> Fitted<V::Value> {
        let entries = self.node.map(Node::entries).unwrap_or_default().into_iter();
        visitor.visit_map(Entries { of: self, entries, value: None, seen: BTreeSet::new() })
    }
}

const KEYS_WITH_VALUES: &str = "keys with values, such as `{key: value}`";

macro_rules! whole_numbers {
    ($($method:ident, $visit:ident, $what:literal;)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Fitted<V::Value> {
            visitor.$visit(self.whole($what)?)
        })*
    };
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Fitted<V::Value> {
        match self.value() {
            Value::Blank | Value::Null => Err(self.expected(&visitor as &dyn de::Expected)),
            Value::Scalar(Scalar { text, resolved: Json::Null, .. }) => visitor.visit_str(text),
            Value::Scalar(scalar) => {
                (scalar.resolved.clone().deserialize_any(visitor)).map_err(de::Error::custom)
            }
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.visit_entries(visitor),
        }
    }

    whole_numbers! {
        deserialize_u8, visit_u8, "a whole number from 0 to 255";
        deserialize_u16, visit_u16, "a whole number from 0 to 65535";
        deserialize_u32, visit_u32, "a whole number from 0 to 4294967295";
        deserialize_u64, visit_u64, "a whole number, not negative";
        deserialize_i32, visit_i32, "a whole number";
        deserialize_i64, visit_i64, "a whole number";
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Fitted<V::Value> {
        let what = "`true` or `false`";
        visitor.visit_bool(flag(&self.scalar(what)?.text).ok_or_else(|| self.expected(what))?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Fitted<V::Value> {
        visitor.visit_str(&self.scalar("a single value, such as a name")?.text)
    }

    /// A `String` is prose, which unlike a name can be empty.
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Fitted<V::Value> {
        match self.value() {
            Value::Blank => visitor.visit_str(""),
            _ => visitor.visit_str(&self.scalar("a single value, such as a line of text")?.text),
        }
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Fitted<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Fitted<V::Value> {
        match self.value() {
            Value::Null if !self.narrows() => visitor.visit_none(),
            Value::Blank | Value::Null => Err(self.unclear()),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Fitted<V::Value> {
        let items: Vec<_> = match self.value() {
            Value::Blank | Value::Null if self.narrows() => return Err(self.unclear()),
            Value::Blank | Value::Null => Vec::new(),
            Value::List(items) => items.iter().map(|item| self.item(item)).collect(),
            Value::Scalar(_) | Value::Map(_) => vec![self],
        };
        visitor.visit_seq(Items(items.into_iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Fitted<V::Value> {
        match self.value() {
            Value::Scalar(_) => Err(self.expected(KEYS_WITH_VALUES)),
            _ => self.visit_entries(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Fitted<V::Value> {
        match self.value() {
            Value::List(_) => Err(self.expected(KEYS_WITH_VALUES)),
            _ => self.deserialize_map(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        words: &'static [&'static str],
        visitor: V,
    ) -> Fitted<V::Value> {
        let one_of = || format!("one of `{}`", words.join("`, `"));
        let (word, content) = match self.value() {
            Value::Scalar(_) => (self.node.unwrap_or(self.blamed), None),
            Value::Map(entries) => match entries.as_slice() {
                [(word, content)] => (word, Some(content)),
                [] => {
                    let is_sequel = self.node.is_some_and(Node::is_damaged);
                    return Err(Misfit { is_sequel, ..self.expected(one_of()) });
                }
                [_, (second, _), ..] => {
                    let cause = "only one key belongs here; begin each step with its own `- `, \
                                 and indent its keys further";
                    return Err(self.item(second).blame(Misfit::new(cause)));
                }
            },
            Value::List(_) => return Err(self.expected("a word, or one key; not a list")),
            Value::Blank | Value::Null => return Err(self.expected(one_of())),
        };
        visitor.visit_enum(Variant { word, content: self.entry(word, content) })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Fitted<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Fitted<V::Value> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        i8 i16 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct
    }
}

struct Items<'a>(std::vec::IntoIter<Reader<'a>>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Misfit;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Fitted<Option<S::Value>> {
        let read = |item: Reader| match item.value() {
            Value::Blank => Err(item.blame(Misfit::new("this item is empty; fill or remove it"))),
            Value::Null => Err(item.blame(item.expected("an item"))),
            _ => item.read(seed),
        };
        self.0.next().map(read).transpose()
    }
}

struct Entries<'a> {
    of: Reader<'a>,
    entries: std::vec::IntoIter<(&'a Node, Option<&'a Node>)>,
    /// The value of the latest key.
    value: Option<Reader<'a>>,
    seen: BTreeSet<&'a str>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Misfit;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Fitted<Option<S::Value>> {
        let Some((key, value)) = self.entries.next() else { return Ok(None) };
        if let Some(twice) = key.text().filter(|text| !self.seen.insert(text)) {
            let misfit = Misfit::new(format!("the key `{twice}` stands twice"));
            return Err(self.of.item(key).blame(misfit));
        }
        self.value = Some(self.of.entry(key, value));
        self.of.item(key).read(seed).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Fitted<S::Value> {
        self.value.take().ok_or_else(|| Misfit::new("a key is missing"))?.read(seed)
    }
}

/// A word such as `heal`, or one key with its content such as `stop: a`.
struct Variant<'a> {
    word: &'a Node,
    content: Reader<'a>,
}

impl<'de, 'a> de::EnumAccess<'de> for Variant<'a> {
    type Error = Misfit;
    type Variant = Reader<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Fitted<(S::Value, Reader<'a>)> {
        let word = seed.deserialize(StrDeserializer::new(self.word.text().unwrap_or_default()));
        Ok((word.map_err(|misfit| self.content.item(self.word).blame(misfit))?, self.content))
    }
}

impl<'de> de::VariantAccess<'de> for Reader<'_> {
    type Error = Misfit;

    fn unit_variant(self) -> Fitted<()> {
        match self.value() {
            Value::Blank | Value::Null => Ok(()),
            Value::Map(entries) if entries.is_empty() => Ok(()),
            _ => Err(self.blame(Misfit::new("this word stands alone, without a value"))),
        }
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Fitted<S::Value> {
        self.read(seed).map_err(|misfit| match self.node {
            Some(_) => misfit,
            None => {
                Misfit { cause: "this word needs a colon and a value after it".into(), ..misfit }
            }
        })
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Fitted<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Fitted<V::Value> {
        self.deserialize_struct("", keys, visitor)
    }
}
