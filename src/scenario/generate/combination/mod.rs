//! Scenarios that join one value of each factor: mode, batch size, limit, outcome, fault and so on.
//!
//! A name says all that there is to know of one. `combo-orderly-size-throws-broker_dies` has an
//! orderly listener that throws, under a size limit, while its broker dies. The factors that a name
//! leaves out have their plain values.

mod cast;
mod cover;
mod factors;
mod script;
mod trouble;

#[cfg(test)]
mod tests;

use super::dice::Dice;
use crate::input::unknown;
use crate::names::Name;
use crate::scenario::Scenario;
pub use factors::Combination;
use factors::{Row, WORDS};

const NAME_PREFIX: &str = "combo";

impl Combination {
    /// Nothing if `name` is no combination's, and an error if it only looks like one's.
    pub fn named(name: &str) -> Option<Result<Self, String>> {
        let mut words = name.split('-');
        (words.next() == Some(NAME_PREFIX)).then(|| Self::read(words))
    }

    fn read<'a>(words: impl Iterator<Item = &'a str>) -> Result<Self, String> {
        let mut chosen = [None; WORDS.len()];
        for word in words {
            let place = |(factor, values): (usize, &&[&str])| {
                Some((factor, values.iter().position(|&it| it == word)?))
            };
            let (factor, value) = (WORDS.iter().enumerate().find_map(place))
                .ok_or_else(|| unknown("word of a combination", word, WORDS.concat()))?;
            if let Some(other) = chosen[factor].replace(value) {
                return Err(format!("`{}` and `{word}` exclude each other", WORDS[factor][other]));
            }
        }
        let combination = Self::of(chosen.map(Option::unwrap_or_default));
        combination.contradiction().map_or(Ok(combination), |cause| Err(cause.into()))
    }

    pub fn name(self) -> Name {
        let words = self.row().into_iter().zip(WORDS).filter(|&(value, _)| value > 0);
        let words = words.map(|(value, words)| words[value]);
        Vec::from_iter([NAME_PREFIX].into_iter().chain(words)).join("-").into()
    }

    /// The same for a name in every run. The name seeds the details, such as which error code comes.
    pub fn scenario(self) -> Scenario {
        script::write(self, &mut Dice::new(crc32fast::hash(self.name().as_bytes()).into()))
    }

    /// Any combination, with any details. A factor stays plain where `can_run` refuses its value.
    pub(super) fn draw(dice: &mut Dice, can_run: impl Fn(&Scenario) -> bool) -> Scenario {
        let mut row = Row::default();
        for (factor, words) in WORDS.iter().enumerate() {
            row[factor] = dice.number(0..=words.len() as u32 - 1) as usize;
            if Self::of(row).contradiction().is_some() || !can_run(&Self::of(row).scenario()) {
                row[factor] = 0;
            }
        }
        script::write(Self::of(row), dice)
    }

    /// Combinations that hold every pair of values, and the triples that matter, as far as `can_run`
    /// allows them. Most are the same whatever it allows, so that clients can be compared.
    pub fn covering(can_run: impl Fn(&Scenario) -> bool) -> Vec<Self> {
        cover::rows(|it| can_run(&it.scenario())).into_iter().map(Self::of).collect()
    }
}

impl Scenario {
    /// Whether it was generated as a combination, if its name still tells.
    pub fn is_combination(&self) -> bool {
        Combination::named(&self.name).is_some_and(|it| it.is_ok())
    }
}
