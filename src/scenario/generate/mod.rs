//! Scenarios from seeds.
//!
//! A case switches on a few loads and disturbances, takes the settings that bring their limits
//! within reach, and plays a few rounds. In each round some disturbances strike while one load is
//! under way.

mod dice;
mod disturbance;
mod draft;
mod leases;
mod load;
mod members;
mod requests;
mod setup;

#[cfg(test)]
mod tests;

use smol_str::format_smolstr;

use super::{Declaration, Overrides, Scenario};
use crate::input::Invalid;
use dice::Dice;
use draft::Draft;

const NAME_PREFIX: &str = "case-";

/// The scenarios that can be generated for one client.
#[derive(Clone, Debug)]
pub struct Space {
    declaration: Declaration,
    /// A scenario whose topics, consumers and settings every case has.
    template: Option<Scenario>,
    overrides: Overrides,
}

impl Space {
    /// For a client that can do everything. Fails if the overrides contradict each other or the
    /// template.
    pub fn new(template: Option<Scenario>, overrides: Overrides) -> Result<Self, Invalid> {
        let space = Self { declaration: Declaration::complete(), template, overrides };
        space.pinned().validate().map(|()| space)
    }

    /// A scenario of nothing but what every case has.
    pub fn pinned(&self) -> Scenario {
        let mut least = self.template.clone().unwrap_or_else(setup::blank);
        if least.members().is_empty() {
            least.consumers.entry("a".into()).or_default();
        }
        for member in least.members() {
            least.consumers.entry(member.name).or_default();
        }
        (least.listener, least.steps) = (Vec::new(), Vec::new());
        self.overrides.apply(&mut least);
        least
    }

    pub fn for_client(self, declaration: &Declaration) -> Self {
        Self { declaration: declaration.clone(), ..self }
    }

    pub fn overrides(&self) -> &Overrides {
        &self.overrides
    }

    /// The endless run of scenarios that `seed` stands for. A testbed takes the first that suits it.
    pub fn draws(&self, seed: u64) -> Draws<'_> {
        Draws { space: self, seed, dice: Dice::new(seed) }
    }
}

pub struct Draws<'a> {
    space: &'a Space,
    seed: u64,
    dice: Dice,
}

impl Draws<'_> {
    pub fn draw(&mut self) -> Scenario {
        let name = format_smolstr!("{NAME_PREFIX}{}", self.seed);
        let mut scenario = Scenario { name, ..Draft::new(self.space, &mut self.dice).play() };
        leases::adapt(&mut scenario, &self.space.declaration, &mut self.dice);
        scenario
    }
}

impl Scenario {
    /// The seed that it was generated from, if its name still tells.
    pub fn seed(&self) -> Option<u64> {
        self.name.strip_prefix(NAME_PREFIX)?.parse().ok()
    }
}
