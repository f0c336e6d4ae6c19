//! Counts and waits that may follow a setting, such as `consume_timeout * 2 + 10s`.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use super::settings::{Domain, Setting, Settings};
use super::units::{Span, scalar};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Sum {
    multiples: Vec<(Setting, u32)>,
    constant: i64,
}

impl Sum {
    fn parse(
        text: &str,
        constant: fn(&str) -> Result<i64, String>,
        fits: fn(&Domain) -> bool,
    ) -> Result<Self, String> {
        let mut sum = Self::default();
        for term in text.replace('-', "+-").split('+').map(str::trim) {
            if let Some(subtracted) = term.strip_prefix('-') {
                sum.constant = sum.constant.saturating_sub(constant(subtracted.trim())?);
            } else if term.starts_with(char::is_alphabetic) {
                let (name, factor) = term.split_once('*').unwrap_or((term, "1"));
                let setting: Setting = name.trim().parse()?;
                if !fits(&setting.definition().domain) {
                    return Err(format!("`{setting}` is not the kind of amount that belongs here"));
                }
                let factor = factor
                    .trim()
                    .parse()
                    .map_err(|_| format!("`{term}` is not like `{setting} * 2`"))?;
                sum.multiples.push((setting, factor));
            } else {
                sum.constant = sum.constant.saturating_add(constant(term)?);
            }
        }
        if sum.multiples.is_empty() && sum.constant < 0 {
            return Err(format!("`{text}` is below zero; `-` subtracts, and makes no range"));
        }
        Ok(sum)
    }

    /// A setting that is unknown counts with its default.
    fn resolve(&self, settings: &Settings) -> u64 {
        let multiple = |&(setting, factor): &(Setting, u32)| {
            let value = settings.get(setting).unwrap_or(setting.definition().default);
            value.number().unwrap_or(0).saturating_mul(factor.into())
        };
        self.multiples
            .iter()
            .map(multiple)
            .fold(0, u64::saturating_add)
            .saturating_add_signed(self.constant)
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, constant: impl fmt::Display) -> fmt::Result {
        for (index, (setting, factor)) in self.multiples.iter().enumerate() {
            write!(f, "{}{setting}", if index == 0 { "" } else { " + " })?;
            if *factor != 1 {
                write!(f, " * {factor}")?;
            }
        }
        match self.constant {
            _ if self.multiples.is_empty() => constant.fmt(f),
            0 => Ok(()),
            sign => write!(f, " {} {constant}", if sign < 0 { '-' } else { '+' }),
        }
    }
}

/// A number of things: `40`, or `queue_max_messages + 1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Count(Sum);

impl Count {
    pub fn resolve(&self, settings: &Settings) -> u32 {
        self.0.resolve(settings).try_into().unwrap_or(u32::MAX)
    }
}

impl Default for Count {
    fn default() -> Self {
        1.into()
    }
}

impl From<u32> for Count {
    fn from(count: u32) -> Self {
        Self(Sum { multiples: Vec::new(), constant: count.into() })
    }
}

impl FromStr for Count {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |term: &str| match term.parse::<u32>() {
            Ok(number) => Ok(number.into()),
            Err(_) => Err(format!("numbers are whole, from 0 to {}", u32::MAX)),
        };
        let sum = Sum::parse(text, number, |domain| matches!(domain, Domain::Count(_)));
        let advice = "a count such as `40` or `queue_max_messages + 1`";
        sum.map(Self).map_err(|cause| format!("`{text}` is not {advice}: {cause}"))
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.write(f, self.0.constant.unsigned_abs())
    }
}

/// A length of time: `90s`, or `consume_timeout * 2 + 10s`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait(Sum);

impl Wait {
    pub fn resolve(&self, settings: &Settings) -> Duration {
        Duration::from_millis(self.0.resolve(settings))
    }
}

impl From<Span> for Wait {
    fn from(span: Span) -> Self {
        Self(Sum { multiples: Vec::new(), constant: span.as_millis() as i64 })
    }
}

impl FromStr for Wait {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let millis = |term: &str| term.parse::<Span>().map(|span| span.as_millis() as i64);
        Sum::parse(text, millis, |domain| matches!(domain, Domain::Duration(_))).map(Self)
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.write(f, Span::millis(self.0.constant.unsigned_abs()))
    }
}

/// A length of time, or all from one to another: `3s`, `200ms..2s`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stretch {
    from: Wait,
    to: Option<Wait>,
}

impl Stretch {
    /// A single length is an empty range.
    pub fn resolve(&self, settings: &Settings) -> Range<Duration> {
        self.from.resolve(settings)..self.to.as_ref().unwrap_or(&self.from).resolve(settings)
    }
}

impl From<Span> for Stretch {
    fn from(span: Span) -> Self {
        Self { from: span.into(), to: None }
    }
}

impl FromStr for Stretch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once("..") {
            None => Ok(Self { from: text.parse()?, to: None }),
            Some((from, to)) if from.trim().is_empty() || to.trim().is_empty() => {
                Err(format!("`{text}` lacks one of its ends; write it like `10s..2m`"))
            }
            Some((from, to)) => Ok(Self { from: from.parse()?, to: Some(to.parse()?) }),
        }
    }
}

impl fmt::Display for Stretch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.from.fmt(f)?;
        self.to.iter().try_for_each(|to| write!(f, "..{to}"))
    }
}

scalar!(
    Stretch,
    "a duration such as `90s` or `consume_timeout + 10s`, or a range such as `200ms..2s`"
);
scalar!(Count, "a count such as `40` or `queue_max_messages + 1`");
scalar!(Wait, "a duration such as `90s` or `consume_timeout * 2 + 10s`");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_follows_its_setting() {
        let mut settings = Settings::default();
        settings.set("consume_timeout", "1m").unwrap();
        let wait: Wait = "consume_timeout*2 - 10s".parse().unwrap();
        assert_eq!(wait.resolve(&settings), Duration::from_secs(110));
        assert_eq!(wait.to_string(), "consume_timeout * 2 - 10s");
    }

    #[test]
    fn a_count_cannot_follow_a_duration_or_be_negative() {
        assert!("consume_timeout + 1".parse::<Count>().is_err());
        assert!("-1".parse::<Count>().is_err());
        assert_eq!("max_span + 1".parse::<Count>().unwrap().resolve(&Settings::default()), 2001);
    }
}
