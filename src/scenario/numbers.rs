//! Sets of message ids or attempt numbers.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const EXPECTING: &str =
    "a number, a range such as `0..40` (without 40) or `3..`, or a list of those";

/// `3`, `0..40` (without 40), `3..`, or a list of those.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Numbers(pub Vec<Range<u32>>);

impl Numbers {
    pub fn contains(&self, number: u32) -> bool {
        self.0.iter().any(|range| range.contains(&number))
    }

    /// The members below `end`.
    pub fn below(&self, end: u32) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().flat_map(move |range| range.start..range.end.min(end))
    }
}

impl From<Range<u32>> for Numbers {
    fn from(range: Range<u32>) -> Self {
        Self(vec![range])
    }
}

impl FromIterator<u32> for Numbers {
    /// Joins neighbours into ranges.
    fn from_iter<I: IntoIterator<Item = u32>>(numbers: I) -> Self {
        let mut ranges: Vec<Range<u32>> = Vec::new();
        for number in numbers {
            match ranges.last_mut() {
                Some(last) if last.end == number => last.end = number.saturating_add(1),
                _ => ranges.push(number..number.saturating_add(1)),
            }
        }
        Self(ranges)
    }
}

fn parse_range(text: &str) -> Option<Range<u32>> {
    let number = |text: &str| text.trim().parse::<u32>().ok();
    let range = match text.trim().split_once("..") {
        Some((start, "")) => number(start)?..u32::MAX,
        Some((start, end)) => number(start)?..number(end)?,
        None => number(text)?..number(text)?.checked_add(1)?,
    };
    (!range.is_empty()).then_some(range)
}

impl FromStr for Numbers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text
            .split(',')
            .skip(1)
            .any(|it| it.starts_with('0') && it.parse::<u32>().is_ok() && it.len() == 3)
        {
            return Err(format!("a comma separates numbers, so write `{}`", text.replace(',', "")));
        }
        let ranges = text.split(',').map(parse_range).collect::<Option<_>>();
        ranges.map(Self).ok_or(format!("`{text}` is not {EXPECTING}"))
    }
}

impl fmt::Display for Numbers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, range) in self.0.iter().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { ", " }, range.start)?;
            match range.end {
                u32::MAX => f.write_str("..")?,
                end if end > range.start + 1 => write!(f, "..{end}")?,
                _ => {}
            }
        }
        Ok(())
    }
}

impl Serialize for Numbers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_slice() {
            [only] if only.len() == 1 => serializer.serialize_u32(only.start),
            [_] => serializer.collect_str(self),
            ranges => serializer.collect_seq(ranges.iter().cloned().map(Self::from)),
        }
    }
}

struct NumbersVisitor;

impl<'de> Visitor<'de> for NumbersVisitor {
    type Value = Numbers;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(EXPECTING)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Numbers, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Numbers, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Numbers, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Numbers, A::Error> {
        let mut ranges = Vec::new();
        while let Some(Numbers(more)) = items.next_element()? {
            ranges.extend(more);
        }
        Ok(Numbers(ranges))
    }
}

impl<'de> Deserialize<'de> for Numbers {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(NumbersVisitor)
    }
}

impl schemars::JsonSchema for Numbers {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Numbers".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["integer", "string", "array"], "description": EXPECTING})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_leaves_out_its_end() {
        let numbers: Numbers = serde_json::from_str(r#"[1, "3..5", "9.."]"#).unwrap();
        assert_eq!(numbers.below(11).collect::<Vec<_>>(), [1, 3, 4, 9, 10]);
        assert_eq!(serde_json::to_string(&numbers).unwrap(), r#"[1,"3..5","9.."]"#);
    }

    #[test]
    fn an_empty_range_is_a_mistake() {
        assert!("5..5".parse::<Numbers>().is_err());
    }
}
