//! A message's properties, kept as the text in which they travel.

use bytes::Bytes;

use crate::names::Name;

/// The properties that RocketMQ itself reads.
pub mod property {
    pub const TAGS: &str = "TAGS";
    /// Keys, with a space between them.
    pub const KEYS: &str = "KEYS";
    pub const UNIQUE_KEY: &str = "UNIQ_KEY";
    pub const WAIT: &str = "WAIT";
    pub const DELAY: &str = "DELAY";
    pub const CLUSTER: &str = "CLUSTER";
    pub const RETRY_TOPIC: &str = "RETRY_TOPIC";
    pub const REAL_TOPIC: &str = "REAL_TOPIC";
    pub const REAL_QUEUE_ID: &str = "REAL_QID";
    pub const IN_TRANSACTION: &str = "TRAN_MSG";
    pub const ORIGIN_ID: &str = "ORIGIN_MESSAGE_ID";
    pub const POP_RECEIPT: &str = "POP_CK";
}

const AFTER_KEY: u8 = 1;
const AFTER_VALUE: u8 = 2;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Properties(pub(super) Bytes);

impl Properties {
    /// The most that a record can hold.
    pub const MAX_BYTES: usize = i16::MAX as usize;

    pub fn get(&self, key: &str) -> Option<&str> {
        let value = self.entries().rev().find_map(|entry| {
            entry.strip_prefix(key.as_bytes())?.strip_prefix(&[AFTER_KEY]).filter(|v| !v.is_empty())
        });
        str::from_utf8(value?).ok()
    }

    /// Each property but those that Java drops: one with an empty key or value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries()
            .filter_map(|entry| str::from_utf8(entry).ok()?.split_once(char::from(AFTER_KEY)))
            .filter(|(key, value)| !key.is_empty() && !value.is_empty())
    }

    /// Replaces a value; an empty one removes it.
    pub fn set(&mut self, key: &str, value: &str) {
        self.set_all(&[(key, value)]);
    }

    pub fn set_all(&mut self, changes: &[(&str, &str)]) {
        let kept = self.iter().filter(|(key, _)| changes.iter().all(|change| change.0 != *key));
        *self = kept.chain(changes.iter().copied()).collect();
    }

    pub fn tag(&self) -> Option<&str> {
        self.get(property::TAGS)
    }

    /// Whether `key` is the unique key, or one of the user's.
    pub fn has_key(&self, key: &str) -> bool {
        let keys = self.get(property::KEYS).into_iter().flat_map(|keys| keys.split(' '));
        keys.chain(self.get(property::UNIQUE_KEY)).any(|own| own == key)
    }

    /// The form that a send's header takes.
    pub fn text(&self) -> Name {
        super::reader::text(&self.0)
    }

    /// Leaves out the last separator, as 4.9 does.
    pub fn drop_last_separator(&mut self) {
        self.0.truncate(self.0.len() - usize::from(self.0.ends_with(&[AFTER_VALUE])));
    }

    pub fn byte_length(&self) -> usize {
        self.0.len()
    }

    fn entries(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|&byte| byte == AFTER_VALUE)
    }
}

impl From<&str> for Properties {
    fn from(text: &str) -> Self {
        Self(Bytes::copy_from_slice(text.as_bytes()))
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Properties {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut text = Vec::with_capacity(256);
        for (key, value) in entries.into_iter().filter(|(_, value)| !value.as_ref().is_empty()) {
            text.extend_from_slice(key.as_ref().as_bytes());
            text.push(AFTER_KEY);
            text.extend_from_slice(value.as_ref().as_bytes());
            text.push(AFTER_VALUE);
        }
        Self(text.into())
    }
}
