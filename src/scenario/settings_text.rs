//! Settings as they are written: with units for people, and as plain numbers for drivers.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::IntoEnumIterator;

use super::settings::{Domain, Setting, Settings, Value};
use super::units::{ScalarVisitor, Size, Span};
use super::unknown;
use crate::input::flag;

/// A setting under one of its names.
#[derive(Clone, Copy)]
struct Key {
    setting: Setting,
    /// Whether it is Java's name, under which bare numbers have Java's unit.
    java: bool,
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names = || {
            Setting::iter().flat_map(|setting| {
                let java =
                    setting.definition().java_name.map(|name| (name, Self { setting, java: true }));
                [(setting.into(), Self { setting, java: false })].into_iter().chain(java)
            })
        };
        let found = names().find(|(name, _)| *name == text).map(|(_, key)| key);
        found.ok_or_else(|| unknown("setting", text, names().map(|(name, _)| name)))
    }
}

impl FromStr for Setting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(|key: Key| key.setting)
    }
}

impl Key {
    fn value(self, text: &str) -> Result<Value, String> {
        self.unchecked_value(text).and_then(|value| in_range(self.setting, value))
    }

    fn unchecked_value(self, text: &str) -> Result<Value, String> {
        let (setting, definition) = (self.setting, self.setting.definition());
        if definition.default == Value::Unset && matches!(text, "unset" | "-1") {
            return Ok(Value::Unset);
        }
        let bare = text.parse::<u64>().ok();
        let scaled = bare.filter(|_| self.java).map(|n| n.saturating_mul(definition.java_unit));
        match definition.domain {
            Domain::Count(_) => {
                bare.map(Value::Count).ok_or(format!("`{setting}` is a whole number, not `{text}`"))
            }
            Domain::Duration(_) => {
                scaled.map_or(text.parse(), |n| Ok(Span::millis(n))).map(Value::Duration)
            }
            Domain::Size(_) => scaled.map_or(text.parse(), |n| Ok(Size(n))).map(Value::Size),
            Domain::Flag => flag(text)
                .map(Value::Flag)
                .ok_or_else(|| format!("`{setting}` is true or false, not `{text}`")),
            Domain::Word(most) => {
                let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
                let fits = (1..=most).contains(&text.len()) && text.chars().all(is_plain);
                fits.then(|| Value::Choice(interned(text))).ok_or_else(|| {
                    format!("`{setting}` is 1 to {most} ASCII letters, digits, `_` and `-`, not `{text}`")
                })
            }
            Domain::Choice(choices) => {
                let found = choices.iter().find(|(ours, java)| text == *ours || text == *java);
                let names = choices.iter().map(|(ours, _)| *ours);
                found
                    .map(|(ours, _)| Value::Choice(ours))
                    .ok_or_else(|| unknown(setting.into(), text, names))
            }
        }
    }
}

/// Each word is kept once and for good, so that a [`Value`] stays a few bytes to copy.
fn interned(word: &str) -> &'static str {
    static WORDS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut words = WORDS.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = words.get(word).copied().unwrap_or_else(|| String::from(word).leak());
    words.insert(kept);
    kept
}

fn in_range(setting: Setting, value: Value) -> Result<Value, String> {
    let (range, show): (_, fn(u64) -> Value) = match setting.definition().domain {
        Domain::Count(range) => (range, Value::Count),
        Domain::Duration(range) => (range, |n| Value::Duration(Span::millis(n))),
        Domain::Size(range) => (range, |n| Value::Size(Size(n))),
        Domain::Flag | Domain::Choice(_) | Domain::Word(_) => return Ok(value),
    };
    match value {
        Value::Size(size) if range.contains(&size.0) && size.0 % (1 << 20) != 0 => {
            Err(format!("`{setting}` is a whole number of MiB, not {value}"))
        }
        _ if value.number().is_none_or(|number| range.contains(&number)) => Ok(value),
        _ => Err(format!(
            "`{setting}` runs from {} to {}, not {value}",
            show(*range.start()),
            show(*range.end())
        )),
    }
}

impl Settings {
    /// Sets one setting from the words of a command line.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let key: Key = name.parse()?;
        self.0.insert(key.setting, key.value(value)?);
        Ok(())
    }
}

struct Text(String);

impl FromStr for Text {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(text.into()))
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_str(ScalarVisitor("the name of a setting", Default::default()))
    }
}

impl<'de> DeserializeSeed<'de> for Key {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        let Text(text) =
            from.deserialize_any(ScalarVisitor("a setting's value", Default::default()))?;
        self.value(&text).map_err(de::Error::custom)
    }
}

struct SettingsVisitor;

impl<'de> Visitor<'de> for SettingsVisitor {
    type Value = Settings;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("settings such as `{threads: 4}`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Settings, A::Error> {
        let mut settings = Settings::default();
        while let Some(key) = map.next_key::<Key>()? {
            if settings.0.insert(key.setting, map.next_value_seed(key)?).is_some() {
                return Err(de::Error::custom(format!("`{}` is set twice", key.setting)));
            }
        }
        Ok(settings)
    }
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(SettingsVisitor)
    }
}

impl Serialize for Settings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.0.len()))?;
        for (setting, value) in &self.0 {
            match value {
                Value::Count(count) => map.serialize_entry(setting, count)?,
                Value::Flag(flag) => map.serialize_entry(setting, flag)?,
                _ => map.serialize_entry(setting, &value.to_string())?,
            }
        }
        map.end()
    }
}

impl schemars::JsonSchema for Settings {
    fn schema_name() -> Cow<'static, str> {
        "Settings".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let mut properties = serde_json::Map::new();
        for setting in Setting::iter() {
            let definition = setting.definition();
            let description = format!("Default: {}", definition.default);
            let schema = serde_json::json!({"type": ["string", "integer", "boolean"], "description": description});
            properties.extend(definition.java_name.map(|name| (name.into(), schema.clone())));
            properties.insert(setting.to_string(), schema);
        }
        schemars::json_schema!({"type": "object", "properties": properties, "additionalProperties": false})
    }
}

/// The form for drivers: milliseconds, bytes, and null for unset. For `#[serde(with)]`.
pub mod plain {
    use std::collections::BTreeMap;

    use serde_json::Value as Json;

    use super::*;

    pub type Shape = BTreeMap<Setting, Json>;

    pub fn serialize<S: Serializer>(settings: &Settings, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(settings.0.iter().map(|(setting, value)| {
            let json = match *value {
                Value::Flag(flag) => Json::from(flag),
                Value::Choice(choice) => Json::from(choice),
                _ => Json::from(value.number()),
            };
            (setting, json)
        }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Settings, D::Error> {
        let entry = |(setting, json): (Setting, Json)| {
            let text = match (json, setting.definition().domain) {
                (Json::Null, _) => "unset".into(),
                (Json::String(text), _) => text,
                (Json::Number(millis), Domain::Duration(_)) => format!("{millis}ms"),
                (other, _) => other.to_string(),
            };
            Ok((setting, Key { setting, java: false }.value(&text).map_err(de::Error::custom)?))
        };
        Shape::deserialize(from)?.into_iter().map(entry).collect::<Result<_, _>>().map(Settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(json: &str) -> Result<Settings, String> {
        serde_json::from_str(json).map_err(|error| error.to_string())
    }

    #[test]
    fn javas_names_take_javas_units() {
        let java = r#"{"consumeTimeout": 2, "pullThresholdSizeForQueue": 3, "messageModel": "BROADCASTING"}"#;
        let ours = r#"{"consume_timeout": "2m", "queue_max_size": "3MiB", "mode": "broadcasting"}"#;
        assert_eq!(parse(java).unwrap(), parse(ours).unwrap());
    }

    #[test]
    fn mistakes_are_named() {
        assert!(parse(r#"{"consume_timeout": 2}"#).unwrap_err().contains("has no unit"));
        assert!(parse(r#"{"threads": 0}"#).unwrap_err().contains("from 1 to 1000"));
        assert!(parse(r#"{"treads": 1}"#).unwrap_err().contains("`threads`"));
        assert!(parse(r#"{"threads": 1, "consumeThreadMin": 2}"#).unwrap_err().contains("twice"));
        for word in ["", "dev%eu", "开发", &"n".repeat(33)] {
            let error = parse(&format!(r#"{{"namespace": "{word}"}}"#)).unwrap_err();
            assert!(error.contains("1 to 32 ASCII letters"), "{error}");
        }
    }

    #[test]
    fn every_default_survives_both_forms() {
        let defaults = Settings::default().or_defaults();
        assert_eq!(parse(&serde_json::to_string(&defaults).unwrap()).unwrap(), defaults);
        let json = plain::serialize(&defaults, serde_json::value::Serializer).unwrap();
        assert_eq!(json["consume_timeout"], 900_000);
        assert_eq!(plain::deserialize(json).unwrap(), defaults);
    }
}
