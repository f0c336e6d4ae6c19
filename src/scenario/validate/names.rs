//! Names and texts that RocketMQ, or a file system, would refuse.

use super::Checked;
use crate::input::Place;
use crate::names::ID_PROPERTY;

/// RocketMQ allows 127 for a topic, which must leave room for `%RETRY%` and a run's prefix.
const MOST_NAME_BYTES: usize = 80;
const MOST_LABEL_BYTES: usize = 160;

const SYSTEM_TOPICS: [&str; 7] = [
    "TBW102",
    "SCHEDULE_TOPIC_XXXX",
    "BenchmarkTest",
    "SELF_TEST_TOPIC",
    "OFFSET_MOVED_EVENT",
    "TRANS_CHECK_MAX_TIME_TOPIC",
    "DefaultCluster",
];

const SYSTEM_PROPERTIES: [&str; 17] = [
    "TAGS",
    "KEYS",
    "WAIT",
    "DELAY",
    "RETRY_TOPIC",
    "REAL_TOPIC",
    "REAL_QID",
    "TRAN_MSG",
    "PGROUP",
    "MIN_OFFSET",
    "MAX_OFFSET",
    "ORIGIN_MESSAGE_ID",
    "RECONSUME_TIME",
    "MAX_RECONSUME_TIMES",
    "CONSUME_START_TIME",
    "UNIQ_KEY",
    ID_PROPERTY,
];

/// A name that only people and file systems see. It can be in any script.
pub fn label(at: &Place, kind: &str, name: &str) -> Checked {
    let fits = (1..=MOST_LABEL_BYTES).contains(&name.len());
    at.require(fits, format_args!("a {kind}'s name is 1 to {MOST_LABEL_BYTES} bytes long"))?;
    let unsafe_in_path = name.starts_with('.') || name.contains(['/', '\\']);
    at.require(
        !unsafe_in_path && !name.contains(char::is_control),
        format_args!(
            "`{name}` cannot name a {kind}: it has a slash, a control character or a leading dot"
        ),
    )
}

pub fn topic(at: &Place, name: &str) -> Checked {
    wire_name(at, "topic", name)?;
    let reserved = SYSTEM_TOPICS.contains(&name) || name.to_lowercase().starts_with("rmq_sys_");
    at.require(!reserved, format_args!("`{name}` is one of RocketMQ's own topics"))
}

pub fn group(at: &Place, name: &str) -> Checked {
    wire_name(at, "group", name)?;
    let reserved = name == "DEFAULT_CONSUMER" || name.starts_with("CID_RMQ_SYS_");
    at.require(!reserved, format_args!("`{name}` is one of RocketMQ's own groups"))
}

fn wire_name(at: &Place, kind: &str, name: &str) -> Checked {
    let fits = (1..=MOST_NAME_BYTES).contains(&name.len());
    at.require(fits, format_args!("a {kind}'s name is 1 to {MOST_NAME_BYTES} characters long"))?;
    let allowed = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-|%".contains(c));
    // A `%` ends a namespace, but one at the front marks a retry or dead-letter topic.
    let allowed = allowed && !name.starts_with('%');
    at.require(
        allowed,
        format_args!("`{name}` cannot name a {kind}: use ASCII letters, digits, `_`, `-` and `|`"),
    )
}

pub fn tag(at: &Place, tag: &str) -> Checked {
    property_text(at, "a tag", tag)?;
    let subscribable = tag.trim() == tag && !tag.contains("||");
    at.require(subscribable, "no subscription can name a tag with `||`, or with a space at an end")
}

pub fn tag_expression(at: &Place, tags: &str) -> Checked {
    let names_one = tags.is_empty() || tags.split("||").any(|tag| !tag.trim().is_empty());
    at.require(names_one, format_args!("`{tags}` names no tag; write `*` or `paid || shipped`"))
}

pub fn key(at: &Place, key: &str) -> Checked {
    property_text(at, "a key", key)?;
    at.require(!key.contains(' '), "a key has no space in it, since spaces separate keys")
}

pub fn property(at: &Place, name: &str, value: &str) -> Checked {
    let reserved = SYSTEM_PROPERTIES.contains(&name);
    at.require(!reserved, format_args!("the property `{name}` is reserved"))?;
    property_text(at, "a property's name", name)?;
    property_text(at, "a property's value", value)
}

fn property_text(at: &Place, what: &str, text: &str) -> Checked {
    at.require(!text.trim().is_empty(), format_args!("{what} cannot be blank"))?;
    let separators = text.contains(['\u{1}', '\u{2}']);
    at.require(!separators, format_args!("{what} cannot hold U+0001 or U+0002"))
}
