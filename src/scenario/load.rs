//! Reading a scenario from its file.

use super::{FORMAT, Scenario, unknown};
use crate::input::{InputError, Invalid, Place, Source};
use crate::names::Name;

/// The ids that a scenario may name, which the contract defines.
#[derive(Clone, Debug)]
pub struct KnownIds {
    pub clauses: Vec<&'static str>,
    pub diagnoses: Vec<&'static str>,
}

/// Reads and validates a scenario, whatever clauses and diagnoses it names.
#[cfg(test)]
pub fn parse(text: &str) -> Result<Scenario, InputError> {
    read(&Source::new("scenario", text))
}

/// Reads and validates a scenario.
pub fn load(source: &Source, known: &KnownIds) -> Result<Scenario, InputError> {
    let scenario = read(source)?;
    known.check(&scenario).map_err(|invalid| source.locate(invalid))?;
    Ok(scenario)
}

fn read(source: &Source) -> Result<Scenario, InputError> {
    let scenario: Scenario = source.yaml(FORMAT)?;
    scenario.validate().map_err(|invalid| source.locate(invalid))?;
    Ok(scenario)
}

impl KnownIds {
    fn check(&self, scenario: &Scenario) -> Result<(), Invalid> {
        let (expect, at) = (&scenario.expect, Place::of("expect"));
        all_known(&Place::of("proves"), "clause", &scenario.proves, &self.clauses)?;
        all_known(&at.join("breaches"), "clause", &expect.breaches, &self.clauses)?;
        all_known(&at.join("diagnoses"), "diagnosis", &expect.diagnoses, &self.diagnoses)
    }
}

fn all_known(at: &Place, kind: &str, ids: &[Name], known: &[&str]) -> Result<(), Invalid> {
    match ids.iter().enumerate().find(|(_, id)| !known.contains(&id.as_str())) {
        Some((index, id)) => Err(at.join(index).invalid(unknown(kind, id, known.iter().copied()))),
        None => Ok(()),
    }
}
