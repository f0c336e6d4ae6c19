//! Durations and sizes as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

/// A duration with a unit: `90s`, `1m30s` or `1 min`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

const LONGEST_SPAN: Duration = Duration::from_secs(30 * 24 * 3600);

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub const fn millis(millis: u64) -> Self {
        Self(Duration::from_millis(millis))
    }

    pub const fn as_millis(self) -> u64 {
        self.0.as_millis() as u64
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text == "0" {
            return Ok(Self::default());
        }
        if text.parse::<f64>().is_ok_and(f64::is_finite) {
            return Err(format!("`{text}` has no unit; write `{text}s`, `{text}ms` or `{text}m`"));
        }
        if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
            let minutes = text.replace('M', "m");
            return Err(format!(
                "in `{text}`, `M` stands for months; for minutes write `{minutes}`"
            ));
        }
        match humantime::parse_duration(text) {
            Ok(duration) if duration <= LONGEST_SPAN => Ok(Self(duration)),
            Ok(_) => Err(format!("`{text}` is longer than the limit of 30 days")),
            Err(_) => Err(format!("`{text}` is not a duration such as `500ms`, `90s` or `1m30s`")),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.as_millis();
        if rest == 0 {
            return f.write_str("0s");
        }
        for (unit, millis) in [("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)] {
            if rest >= millis {
                write!(f, "{}{unit}", rest / millis)?;
                rest %= millis;
            }
        }
        Ok(())
    }
}

/// A number of bytes: `512`, `64KiB` or `100 MiB`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

const SIZE_UNITS: [(&str, u64); 4] =
    [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10), ("B", 1)];

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let unit = if unit.is_empty() { "B" } else { unit.trim_start() };
        let scale = SIZE_UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit));
        let bytes =
            digits.parse::<u64>().ok().zip(scale).and_then(|(n, unit)| n.checked_mul(unit.1));
        bytes.map(Self).ok_or(format!("`{text}` is not a size such as `512B`, `64KiB` or `100MiB`"))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fits = |(_, scale): &(&str, u64)| self.0 >= *scale && self.0.is_multiple_of(*scale);
        let (unit, scale) = SIZE_UNITS.into_iter().find(fits).unwrap_or(("B", 1));
        write!(f, "{}{unit}", self.0 / scale)
    }
}

/// Reads any scalar as text and parses it, so that a wrong type gets the parser's own advice.
pub struct ScalarVisitor<T>(pub &'static str, pub std::marker::PhantomData<T>);

impl<T: FromStr<Err = String>> serde::de::Visitor<'_> for ScalarVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: serde::de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: serde::de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_bool<E: serde::de::Error>(self, flag: bool) -> Result<T, E> {
        self.visit_str(&flag.to_string())
    }
}

/// Stores a type as a scalar, through its `FromStr` and `Display`. A whole number stays a number.
macro_rules! scalar {
    ($type:ty, $expecting:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let text = self.to_string();
                match text.parse::<i64>() {
                    Ok(number) => serializer.serialize_i64(number),
                    Err(_) => serializer.serialize_str(&text),
                }
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                from.deserialize_any($crate::scenario::units::ScalarVisitor($expecting, Default::default()))
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": ["string", "integer"], "description": $expecting})
            }
        }
    };
}

pub(super) use scalar;

scalar!(Span, "a duration such as `500ms`, `90s` or `1m30s`");
scalar!(Size, "a size such as `512B`, `64KiB` or `100MiB`");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_can_be_written_in_several_ways() {
        for text in ["90s", "1m30s", "1 min 30 s", "90000ms"] {
            assert_eq!(text.parse::<Span>().unwrap().to_string(), "1m30s");
        }
    }

    #[test]
    fn a_bare_number_is_no_duration() {
        assert!("90".parse::<Span>().unwrap_err().contains("`90s`"));
    }

    #[test]
    fn sizes_take_binary_units_only() {
        assert_eq!("100 MiB".parse(), Ok(Size(100 << 20)));
        assert_eq!(Size(1025).to_string(), "1025B");
        assert!("1MB".parse::<Size>().is_err());
        assert!("99999999999999GiB".parse::<Size>().is_err());
    }
}
