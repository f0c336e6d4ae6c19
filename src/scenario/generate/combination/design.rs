//! A family of combinations: its factors, and how one value of each becomes a scenario.

use super::super::dice::Dice;
use crate::scenario::Scenario;

pub const MOST_FACTORS: usize = 10;

/// A combination as the position of each factor's value. The first value is the plain one.
pub type Row = [usize; MOST_FACTORS];

/// The first factor is the mode of consuming. No other rules a value out.
#[derive(Debug)]
pub struct Design {
    /// What its names begin with.
    pub prefix: &'static str,
    /// The words for each factor's values.
    pub words: &'static [&'static [&'static str]],
    /// Factors whose values are covered three at a time.
    pub triples: &'static [[usize; 3]],
    pub contradiction: fn(Row) -> Option<&'static str>,
    pub write: fn(Row, &mut Dice) -> Scenario,
}

impl Design {
    /// Each pair of factors, and each of its triples.
    pub fn covered(&self) -> impl Iterator<Item = Vec<usize>> {
        let pairs =
            (0..self.words.len()).flat_map(|high| (0..high).map(move |low| vec![low, high]));
        pairs.chain(self.triples.iter().map(|it| it.to_vec()))
    }

    pub fn values_of(&self, factor: usize) -> std::ops::Range<usize> {
        0..self.words[factor].len()
    }
}

impl PartialEq for Design {
    fn eq(&self, other: &Self) -> bool {
        self.prefix == other.prefix
    }
}

/// Declares each factor as an enum, and `Values` as one value of each.
macro_rules! factors {
    ($($field:ident: $factor:ident { $($(#[$note:meta])* $value:ident,)* })*) => {
        $(
            #[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray, strum::VariantNames)]
            #[strum(serialize_all = "snake_case")]
            pub enum $factor { $($(#[$note])* $value,)* }
        )*

        #[derive(Clone, Copy)]
        pub struct Values { $(pub $field: $factor,)* }

        /// The position of each factor in a row.
        #[derive(Clone, Copy)]
        pub enum Factor { $($factor,)* }

        pub const WORDS: &[&[&str]] = &[$(<$factor as strum::VariantNames>::VARIANTS,)*];

        impl Values {
            pub fn of(row: $crate::scenario::generate::combination::design::Row) -> Self {
                Self { $($field: <$factor as strum::VariantArray>::VARIANTS[row[Factor::$factor as usize]],)* }
            }
        }
    };
}
pub(super) use factors;
