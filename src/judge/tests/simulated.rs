//! Histories of the reference consumer and its mutants, where a script would be longer than a scenario.

use super::prelude::Judged;
use crate::history::History;
use crate::scenario::{Scenario, parse};
use crate::world::{Attempt, Testbed, TestbedOptions, execute};

pub const REFERENCE: &str = "reference";

pub fn play(scenario: &Scenario, client: &str) -> History {
    let options = TestbedOptions { clients: vec![client.into()], ..TestbedOptions::default() };
    execute(scenario, &Testbed::prepare(options).unwrap(), Attempt::default()).unwrap()
}

/// A scenario without its first two lines.
pub fn simulate(client: &str, yaml: &str) -> Judged {
    Judged::new(play(&parse(&format!("format: 1\nname: x\n{yaml}")).unwrap(), client))
}
