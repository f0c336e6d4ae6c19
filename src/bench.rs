//! What the benchmarks need of the inside. It is no part of the library's API.

use crate::explore::case;
use crate::harness;
use crate::history::History;
use crate::judge::judge;
use crate::scenario::{Overrides, Scenario, Space};
use crate::world::{Attempt, Testbed, TestbedOptions, execute};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A history of the reference consumer in simulation.
pub struct Recording(History);

impl Recording {
    /// Runs a written scenario.
    pub fn of(scenario: &harness::Scenario) -> Result<Self> {
        Self::run(&scenario.0, &Testbed::prepare(TestbedOptions::default())?)
    }

    /// Generates a case and runs it.
    pub fn generated(seed: u64) -> Result<Self> {
        let testbed = Testbed::prepare(TestbedOptions::default())?;
        let space = Space::new(None, Overrides::default()).map_err(|invalid| invalid.cause)?;
        Self::run(&case(&space, &testbed, seed).scenario, &testbed)
    }

    fn run(scenario: &Scenario, testbed: &Testbed) -> Result<Self> {
        Ok(Self(execute(scenario, testbed, Attempt::default())?))
    }

    /// The length of its history.
    pub fn events(&self) -> usize {
        self.0.events.len()
    }

    /// Applies every check, and returns the number of breaches.
    pub fn judge(&self) -> u64 {
        judge(&self.0).findings.iter().map(|finding| finding.breaches).sum()
    }
}
