//! Draws from proptest's strategies, one after another, so that each can depend on the last.

use std::ops::RangeInclusive;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::scenario::Span;

/// Only `u32` is ever drawn, so a seed means the same on every word size.
pub struct Dice(TestRunner);

impl Dice {
    pub fn new(seed: u64) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &key);
        Self(TestRunner::new_with_rng(Config::default(), rng))
    }

    pub fn number(&mut self, range: RangeInclusive<u32>) -> u32 {
        range.new_tree(&mut self.0).map_or(*range.start(), |tree| tree.current())
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.number(1..=100) <= percent
    }

    /// One of `choices`, of which there must be some.
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.number(0..=choices.len() as u32 - 1) as usize].clone()
    }

    pub fn any<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        (!choices.is_empty()).then(|| self.pick(choices))
    }

    pub fn maybe<T: Clone>(&mut self, percent: u32, choices: &[T]) -> Option<T> {
        if self.chance(percent) { self.any(choices) } else { None }
    }

    /// One of `choices`, each as likely as its weight says. Some weight must be above zero.
    pub fn weighted<T: Clone>(&mut self, choices: &[(u32, T)]) -> T {
        let mut ticket = self.number(1..=choices.iter().map(|it| it.0).sum());
        let wins = |(weight, _): &(u32, T)| {
            ticket = ticket.saturating_sub(*weight);
            ticket == 0
        };
        choices[choices.iter().position(wins).unwrap_or(0)].1.clone()
    }

    pub fn seconds(&mut self, choices: &[u64]) -> Span {
        Span::seconds(self.pick(choices))
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in 1..items.len() {
            items.swap(last, self.number(0..=last as u32) as usize);
        }
    }
}
