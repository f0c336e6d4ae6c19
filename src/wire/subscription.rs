//! Tag expressions, and the hash by which brokers filter.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize};

use super::json::{Loose, loose_number, or_default};
use crate::names::Name;

const EVERYTHING: &str = "*";
const BY_TAG: &str = "TAG";

/// One topic of a heartbeat.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Subscription {
    pub topic: Name,
    #[serde(rename = "subString", deserialize_with = "or_default")]
    pub expression: Name,
    /// Sorted.
    #[serde(rename = "tagsSet", deserialize_with = "sorted")]
    pub tags: Vec<Name>,
    #[serde(rename = "codeSet", deserialize_with = "hashes")]
    pub hashes: Vec<i32>,
    #[serde(rename = "subVersion", deserialize_with = "loose_number")]
    pub version: i64,
    /// Empty means by tag.
    #[serde(rename = "expressionType", deserialize_with = "or_default")]
    pub expression_type: Name,
}

impl Subscription {
    /// Reads an expression such as `*` or `paid || shipped`.
    pub fn new(topic: Name, expression: &str, version: i64) -> Self {
        let expression = if expression.is_empty() { EVERYTHING } else { expression };
        let mut tags = Vec::new();
        if expression != EVERYTHING {
            let words = expression.split("||").map(|word| word.trim_matches(|c| c <= ' '));
            tags.extend(words.filter(|word| !word.is_empty()).map(Name::from));
            tags.sort();
            tags.dedup();
        }
        let hashes = tags.iter().map(|tag| java_hash(tag)).collect();
        let (expression, expression_type) = (expression.into(), BY_TAG.into());
        Self { topic, expression, tags, hashes, version, expression_type }
    }

    pub fn is_by_tag(&self) -> bool {
        self.expression_type.is_empty() || self.expression_type == BY_TAG
    }

    /// The tags of its expression that the broker's filter will not let through.
    pub fn unhashed_tags(&self) -> Vec<Name> {
        let hashes = BTreeSet::from_iter(&self.hashes);
        let mut tags = Self::new(Name::default(), &self.expression, 0).tags;
        tags.retain(|tag| self.is_by_tag() && !hashes.contains(&java_hash(tag)));
        tags
    }

    /// The client's filter.
    pub fn matches_tag(&self, tag: Option<&str>) -> bool {
        self.tags.is_empty() || tag.is_some_and(|tag| self.tags.binary_search(&tag.into()).is_ok())
    }
}

/// Java's `String.hashCode`.
pub fn java_hash(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

fn sorted<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Name>, D::Error> {
    let mut tags: Vec<Name> = or_default(deserializer)?;
    tags.sort();
    Ok(tags)
}

fn hashes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<i32>, D::Error> {
    let hashes: Vec<Loose<i64>> = or_default(deserializer)?;
    hashes.into_iter().map(|hash| hash.number().map(|hash| hash as i32)).collect()
}
