//! JSON as fastjson writes it, where a key can be a bare number or a whole object.

use std::str::FromStr;

use bytes::Bytes;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};

use super::WireError;
use crate::names::{Name, Queue};

/// The JSON body of a frame.
pub trait Body: Serialize + DeserializeOwned {
    /// What to call it in errors.
    const WHAT: &'static str;
    /// Whether keys that are numbers or objects are written without quotes.
    const BARE_KEYS: bool = false;

    fn decode(bytes: &[u8]) -> Result<Self, WireError> {
        if Self::BARE_KEYS {
            parse(&quote_keys(bytes), Self::WHAT)
        } else {
            parse(bytes, Self::WHAT)
        }
    }

    fn encode(&self) -> Bytes {
        let strict = self.encode_strict();
        if Self::BARE_KEYS { unquote_keys(&strict).into() } else { strict }
    }

    fn encode_strict(&self) -> Bytes {
        serde_json::to_vec(self).expect("bodies have only text keys").into()
    }
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8], what: &'static str) -> Result<T, WireError> {
    serde_json::from_slice(bytes).map_err(|error| WireError::malformed(what, error))
}

/// The first token of `json`: a string, a run of digits or of white space, or one byte.
pub fn token(json: &[u8]) -> &[u8] {
    let length = match json.first() {
        Some(b'"') => {
            let mut escaped = true;
            let close = json.iter().position(|&byte| {
                let closes = byte == b'"' && !escaped;
                escaped = byte == b'\\' && !escaped;
                closes
            });
            close.map_or(json.len(), |close| close + 1)
        }
        Some(b'-' | b'0'..=b'9') => 1 + json[1..].iter().take_while(|b| b.is_ascii_digit()).count(),
        Some(b' ' | b'\t' | b'\n' | b'\r') => json.len() - json.trim_ascii_start().len(),
        Some(_) => 1,
        None => 0,
    };
    &json[..length]
}

/// The object that opens `json`, if it holds no other.
pub fn flat_object(json: &[u8]) -> Option<&[u8]> {
    let mut length = json.starts_with(b"{").then_some(1)?;
    loop {
        match token(&json[length..]) {
            b"" | b"{" => return None,
            b"}" => return Some(&json[..=length]),
            other => length += other.len(),
        }
    }
}

/// Copies `json`, letting `write_key` write each key.
fn map_keys(mut json: &[u8], write_key: impl Fn(&[u8], &mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::with_capacity(json.len() + 16);
    while !json.is_empty() {
        let is_key = |piece: &&[u8]| json[piece.len()..].trim_ascii_start().starts_with(b":");
        let piece = flat_object(json).filter(is_key).unwrap_or_else(|| token(json));
        if is_key(&piece) && !piece[0].is_ascii_whitespace() {
            write_key(piece, &mut out);
        } else {
            out.extend_from_slice(piece);
        }
        json = &json[piece.len()..];
    }
    out
}

pub fn quote_keys(json: &[u8]) -> Vec<u8> {
    map_keys(json, |key, out| match key {
        [b'"', ..] => out.extend_from_slice(key),
        _ => serde_json::to_writer(out, &String::from_utf8_lossy(key)).expect("text serializes"),
    })
}

fn unquote_keys(json: &[u8]) -> Vec<u8> {
    map_keys(json, |key, out| match key {
        [b'"', digits @ .., b'"']
            if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) =>
        {
            out.extend_from_slice(digits);
        }
        [b'"', b'{', ..] => {
            let text = parse::<String>(key, "a key").unwrap_or_default().into_bytes();
            // A topic's name can begin with a brace too.
            out.extend_from_slice(flat_object(&text).filter(|it| *it == text).unwrap_or(key));
        }
        _ => out.extend_from_slice(key),
    })
}

/// A number that may come in quotes, as Go's tag hashes and C++'s versions do.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Loose<T> {
    Number(T),
    Text(String),
}

impl<T: FromStr> Loose<T> {
    pub fn number<E: Error>(self) -> Result<T, E> {
        match self {
            Self::Number(number) => Ok(number),
            Self::Text(text) => {
                text.parse().map_err(|_| E::custom(format!("`{text}` is no number")))
            }
        }
    }
}

/// C++ writes some as unsigned, so that its -1 is 18446744073709551615.
pub fn loose_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
    match Loose::deserialize(deserializer)? {
        Loose::Text(text) if !text.starts_with('-') => {
            Loose::Text(text).number().map(u64::cast_signed)
        }
        signed => signed.number(),
    }
}

/// Go writes an empty list as `null`.
pub fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A queue under its names on the wire.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireQueue {
    broker_name: Name,
    queue_id: u32,
    topic: Name,
}

impl From<&Queue> for WireQueue {
    fn from(queue: &Queue) -> Self {
        Self { broker_name: queue.broker.clone(), queue_id: queue.id, topic: queue.topic.clone() }
    }
}

impl From<WireQueue> for Queue {
    fn from(queue: WireQueue) -> Self {
        Self { topic: queue.topic, broker: queue.broker_name, id: queue.queue_id }
    }
}

/// For `#[serde(with)]`: a list of queues.
pub mod queue_list {
    use serde::{Deserializer, Serializer};

    use super::WireQueue;
    use crate::names::Queue;

    pub fn serialize<S: Serializer>(queues: &[Queue], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(queues.iter().map(WireQueue::from))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Queue>, D::Error> {
        let queues: Vec<WireQueue> = super::or_default(deserializer)?;
        Ok(queues.into_iter().map(Queue::from).collect())
    }
}

/// For `#[serde(with)]`: a map whose keys are queues.
pub mod queue_map {
    use std::collections::BTreeMap;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::WireQueue;
    use crate::names::Queue;

    pub fn serialize<S: Serializer, T: Serialize>(
        map: &BTreeMap<Queue, T>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let key = |queue| serde_json::to_string(&WireQueue::from(queue)).unwrap_or_default();
        serializer.collect_map(map.iter().map(|(queue, value)| (key(queue), value)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
        deserializer: D,
    ) -> Result<BTreeMap<Queue, T>, D::Error> {
        let map: BTreeMap<String, T> = super::or_default(deserializer)?;
        let queue = |key: &str| serde_json::from_str::<WireQueue>(key).map_err(D::Error::custom);
        map.into_iter().map(|(key, value)| Ok((queue(&key)?.into(), value))).collect()
    }
}
