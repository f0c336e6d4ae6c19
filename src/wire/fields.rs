//! A header's `extFields`: read leniently, written as text.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::WireError;
use crate::names::Name;

/// Named values in their order on the wire. Of two with one name, the last counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fields(Vec<(Name, Name)>);

impl Fields {
    pub fn with_capacity(count: usize) -> Self {
        Self(Vec::with_capacity(count))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.find(name).map(Name::as_str)
    }

    pub fn read<T: FieldValue>(&self, name: &'static str) -> Result<T, WireError> {
        match self.find(name).filter(|text| !text.is_empty()) {
            None => T::absent().ok_or(WireError::MissingField(name)),
            Some(text) => {
                T::parse(text).ok_or_else(|| WireError::BadField { name, value: text.to_string() })
            }
        }
    }

    /// Adds a value, unless it is `None`, without looking for an earlier one.
    pub fn add(&mut self, name: &'static str, value: &impl FieldValue) {
        if let Some(text) = value.text() {
            self.push(Name::new_static(name), text);
        }
    }

    /// Replaces a value; `None` removes it.
    pub fn set(&mut self, name: &'static str, value: &impl FieldValue) {
        self.0.retain(|(key, _)| key != name);
        self.add(name, value);
    }

    pub fn push(&mut self, name: Name, value: Name) {
        self.0.push((name, value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn find(&self, name: &str) -> Option<&Name> {
        self.0.iter().rev().find(|(key, _)| key == name).map(|(_, value)| value)
    }
}

/// A type that a field can have.
pub trait FieldValue: Sized {
    fn parse(text: &Name) -> Option<Self>;

    fn text(&self) -> Option<Name>;

    /// What a missing or empty field means, if it may be so.
    fn absent() -> Option<Self> {
        None
    }
}

impl FieldValue for Name {
    fn parse(text: &Name) -> Option<Self> {
        Some(text.clone())
    }

    fn text(&self) -> Option<Name> {
        Some(self.clone())
    }
}

impl FieldValue for bool {
    fn parse(text: &Name) -> Option<Self> {
        Some(text.eq_ignore_ascii_case("true"))
    }

    fn text(&self) -> Option<Name> {
        Some(Name::new_static(if *self { "true" } else { "false" }))
    }
}

impl<T: FieldValue> FieldValue for Option<T> {
    fn parse(text: &Name) -> Option<Self> {
        T::parse(text).map(Some)
    }

    fn text(&self) -> Option<Name> {
        self.as_ref()?.text()
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

macro_rules! integer_fields {
    ($($integer:ty),*) => {$(
        impl FieldValue for $integer {
            fn parse(text: &Name) -> Option<Self> {
                text.parse().ok()
            }

            fn text(&self) -> Option<Name> {
                Some(smol_str::format_smolstr!("{self}"))
            }
        }
    )*};
}

integer_fields!(i32, u32, i64);

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FieldsVisitor)
    }
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of header fields")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields, A::Error> {
        let mut fields = Fields::default();
        while let Some((name, value)) = map.next_entry()? {
            match value {
                Value::Null => {}
                Value::String(text) => fields.push(name, text.into()),
                // The C++ client sends bare numbers.
                other => fields.push(name, other.to_string().into()),
            }
        }
        Ok(fields)
    }
}
