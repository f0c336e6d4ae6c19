//! A YAML document as it was typed: each value with its place and its spelling.

use std::ops::Range;

use serde_json::Value as Json;

#[derive(Clone, Debug)]
pub struct Node {
    /// Unique in its document, which a span is not where an alias repeats a value.
    pub id: usize,
    /// In bytes of the source.
    pub span: Range<usize>,
    pub value: Value,
    /// The keys of the parts that were taken out of it as mistakes.
    pub dropped: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// Nothing stands here.
    Blank,
    /// `null` or `~`.
    Null,
    Scalar(Scalar),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

#[derive(Clone, Debug)]
pub struct Scalar {
    pub text: String,
    /// The number or boolean that YAML makes of the text, or else null.
    pub resolved: Json,
    pub quoted: bool,
}

impl Value {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Scalar(Scalar { text: text.into(), resolved: Json::Null, quoted: false })
    }
}

impl Node {
    pub fn new(span: Range<usize>, value: Value) -> Self {
        Self { id: 0, span, value, dropped: Vec::new() }
    }

    pub fn scalar(&self) -> Option<&Scalar> {
        if let Value::Scalar(scalar) = &self.value { Some(scalar) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        self.scalar().map(|scalar| scalar.text.as_str())
    }

    /// The items of a list, or the keys and values of a map.
    pub fn children(&self) -> Vec<&Self> {
        match &self.value {
            Value::List(items) => items.iter().collect(),
            Value::Map(entries) => entries.iter().flat_map(|(key, value)| [key, value]).collect(),
            Value::Blank | Value::Null | Value::Scalar(_) => Vec::new(),
        }
    }

    fn children_mut(&mut self) -> Vec<&mut Self> {
        match &mut self.value {
            Value::List(items) => items.iter_mut().collect(),
            Value::Map(entries) => entries.iter_mut().flat_map(|(key, it)| [key, it]).collect(),
            Value::Blank | Value::Null | Value::Scalar(_) => Vec::new(),
        }
    }

    /// The keys and values of a map, or of a list that stands for one, as `[a, {b: 1}]` does.
    /// A name that stands alone has no value.
    pub fn entries(&self) -> Vec<(&Self, Option<&Self>)> {
        match &self.value {
            Value::Map(entries) => entries.iter().map(|(key, it)| (key, Some(it))).collect(),
            Value::List(items) => (items.iter())
                .flat_map(|item| match item.value {
                    Value::Map(_) => item.entries(),
                    _ => vec![(item, None)],
                })
                .collect(),
            Value::Blank | Value::Null | Value::Scalar(_) => Vec::new(),
        }
    }

    /// The key and the value that one part of a path leads to. An item is its own key.
    pub fn child(&self, part: &str) -> Option<(&Self, &Self)> {
        if let Value::List(items) = &self.value
            && let Some(item) = part.parse().ok().and_then(|index: usize| items.get(index))
        {
            return Some((item, item));
        }
        let entry = self.entries().into_iter().find(|(key, _)| key.text() == Some(part));
        // One value can stand for a list of one.
        let itself = (part == "0").then_some((self, self));
        entry.map(|(key, value)| (key, value.unwrap_or(key))).or(itself)
    }

    /// The value of a map's `key`.
    pub fn value_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Value::Map(entries) = &mut self.value else { return None };
        entries.iter_mut().find(|(it, _)| it.text() == Some(key)).map(|(_, value)| value)
    }

    /// Gives this node and all within it their ids, from `next` on.
    pub fn number(&mut self, next: &mut usize) {
        self.id = *next;
        *next += 1;
        self.children_mut().into_iter().for_each(|child| child.number(next));
    }

    /// The list or map that directly holds the node `id`. `keys` gains the keys on the way there.
    pub fn parent_of(&mut self, id: usize, keys: &mut Vec<String>) -> Option<&mut Self> {
        // Ids rise through the document, so the node is in the last child that begins before it.
        let index = self.children().iter().rposition(|child| child.id <= id)?;
        if self.children()[index].id == id {
            return Some(self);
        }
        if let Value::Map(entries) = &self.value {
            keys.extend(entries[index / 2].0.text().map(String::from));
        }
        self.children_mut().swap_remove(index).parent_of(id, keys)
    }

    /// Takes out the item, or the key with its value, that is the node `id`.
    pub fn take_out(&mut self, id: usize) -> Vec<Self> {
        let taken: Vec<_> = match &mut self.value {
            Value::List(items) => items.extract_if(.., |item| item.id == id).collect(),
            Value::Map(entries) => (entries
                .extract_if(.., |(key, it)| key.id == id || it.id == id))
            .flat_map(|(key, value)| [key, value])
            .collect(),
            Value::Blank | Value::Null | Value::Scalar(_) => Vec::new(),
        };
        self.dropped.extend(taken.first().map(|key| key.text().unwrap_or_default().into()));
        taken
    }

    /// Respells the key `id` of a map, unless the map has a key of that spelling.
    pub fn rename(&mut self, id: usize, name: &str) -> bool {
        let is_free = self.child(name).is_none();
        let Value::Map(entries) = &mut self.value else { return false };
        let key = entries.iter_mut().map(|(key, _)| key).find(|key| is_free && key.id == id);
        key.map(|key| key.value = Value::text(name)).is_some()
    }

    /// Every key and scalar within it.
    pub fn words(&self) -> Vec<&str> {
        self.text().into_iter().chain(self.children().into_iter().flat_map(Self::words)).collect()
    }

    /// Whether anything was taken out of it, at any depth.
    pub fn is_damaged(&self) -> bool {
        !self.dropped.is_empty() || self.children().into_iter().any(Self::is_damaged)
    }
}
