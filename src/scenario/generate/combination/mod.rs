//! Scenarios that join one value of each factor: mode, batch size, limit, outcome, fault and so on.
//!
//! A name says all that there is to know of one. `combo-orderly-size-throws-broker_dies` has an
//! orderly listener that throws, under a size limit, while its broker dies. The factors that a name
//! leaves out have their plain values. The gRPC consumers have factors of their own, under `combo-grpc`.

mod cover;
mod design;
mod grpc;
mod offsets;

#[cfg(test)]
mod tests;

use super::dice::Dice;
use crate::input::unknown;
use crate::names::Name;
use crate::scenario::Scenario;
use design::{Design, MOST_FACTORS, Row};

static DESIGNS: [&Design; 2] = [&offsets::DESIGN, &grpc::DESIGN];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Combination {
    design: &'static Design,
    row: Row,
}

impl Combination {
    /// Nothing if `name` is no combination's, and an error if it only looks like one's.
    pub fn named(name: &str) -> Option<Result<Self, String>> {
        DESIGNS.into_iter().rev().find_map(|design| {
            let mut words = name.strip_prefix(design.prefix)?.split('-');
            (words.next() == Some("")).then(|| Self::read(design, words))
        })
    }

    fn read<'a>(
        design: &'static Design,
        words: impl Iterator<Item = &'a str>,
    ) -> Result<Self, String> {
        let mut chosen = [None; MOST_FACTORS];
        for word in words {
            let place = |(factor, values): (usize, &&[&str])| {
                Some((factor, values.iter().position(|&it| it == word)?))
            };
            let (factor, value) = (design.words.iter().enumerate().find_map(place))
                .ok_or_else(|| unknown("word of a combination", word, design.words.concat()))?;
            if let Some(other) = chosen[factor].replace(value) {
                return Err(format!(
                    "`{}` and `{word}` exclude each other",
                    design.words[factor][other]
                ));
            }
        }
        let row = chosen.map(Option::unwrap_or_default);
        (design.contradiction)(row).map_or(Ok(Self { design, row }), |cause| Err(cause.into()))
    }

    pub fn name(self) -> Name {
        let words = self.row.into_iter().zip(self.design.words).filter(|&(value, _)| value > 0);
        let words = words.map(|(value, words)| words[value]);
        Vec::from_iter([self.design.prefix].into_iter().chain(words)).join("-").into()
    }

    /// The same for a name in every run. The name seeds the details, such as which error code comes.
    pub fn scenario(self) -> Scenario {
        self.write(&mut Dice::new(crc32fast::hash(self.name().as_bytes()).into()))
    }

    fn write(self, dice: &mut Dice) -> Scenario {
        let about = "A generated combination, whose name lists what it joins.".into();
        Scenario { name: self.name(), about, ..(self.design.write)(self.row, dice) }
    }

    /// Any combination, with any details. A factor stays plain where `can_run` refuses its value.
    pub(super) fn draw(
        is_grpc: bool,
        dice: &mut Dice,
        can_run: impl Fn(&Scenario) -> bool,
    ) -> Scenario {
        let design = if is_grpc { &grpc::DESIGN } else { &offsets::DESIGN };
        let mut it = Self { design, row: Row::default() };
        for (factor, words) in design.words.iter().enumerate() {
            it.row[factor] = dice.number(0..=words.len() as u32 - 1) as usize;
            if (design.contradiction)(it.row).is_some() || !can_run(&it.scenario()) {
                it.row[factor] = 0;
            }
        }
        it.write(dice)
    }

    /// Combinations that hold every pair of values, and the triples that matter, as far as `can_run`
    /// allows them. Most are the same whatever it allows, so that clients can be compared.
    pub fn covering(can_run: impl Fn(&Scenario) -> bool) -> Vec<Self> {
        let of_design = |design| {
            let rows = cover::rows(design, |row| can_run(&Self { design, row }.scenario()));
            rows.into_iter().map(move |row| Self { design, row })
        };
        DESIGNS.into_iter().flat_map(of_design).collect()
    }
}

impl Scenario {
    /// Whether it was generated as a combination, if its name still tells.
    pub fn is_combination(&self) -> bool {
        Combination::named(&self.name).is_some_and(|it| it.is_ok())
    }
}
