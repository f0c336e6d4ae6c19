//! Reading a scenario from its file.

use serde_json::json;

use super::{FORMAT, Scenario, Step, broker, spelling, unknown};
use crate::input::{Document, InputError, Invalid, Place, Source};
use crate::names::Name;

/// The keys whose `null` could be text, or could mean "none" as well as "all".
const NARROWING: [&str; 13] = [
    "attempt",
    "body",
    "broker",
    "brokers",
    "consumer",
    "group",
    "instance",
    "messages",
    "process",
    "subscribe",
    "tag",
    "tags",
    "topic",
];

/// The ids that a scenario may name, which the contract defines.
#[derive(Clone, Debug)]
pub struct KnownIds {
    pub clauses: Vec<&'static str>,
    pub diagnoses: Vec<&'static str>,
}

/// Reads and validates a scenario, whatever clauses and diagnoses it names.
#[cfg(test)]
pub fn parse(text: &str) -> Result<Scenario, InputError> {
    read(&Source::new("scenario", text), |_| Vec::new())
}

/// Reads and validates a scenario. The error has every mistake that can be told.
pub fn load(source: &Source, known: &KnownIds) -> Result<Scenario, InputError> {
    read(source, |scenario| known.mistakes(scenario))
}

/// Points into `source` for what became invalid after its scenario was loaded.
pub fn locate(source: &Source, invalid: Invalid) -> InputError {
    document(source).map_or_else(|error| error, |document| document.locate(invalid))
}

fn read(source: &Source, more: impl Fn(&Scenario) -> Vec<Invalid>) -> Result<Scenario, InputError> {
    document(source)?.read(&NARROWING, |scenario: &Scenario, document| {
        let mut mistakes = scenario.mistakes();
        // Past a limit, there could be too much to look at.
        if scenario.sizes().is_ok() {
            mistakes.extend(spelling::mistakes(scenario, document));
        }
        [mistakes, more(scenario)].concat()
    })
}

fn document(source: &Source) -> Result<Document<'_>, InputError> {
    let mut document = source.document(FORMAT)?;
    let takes_a_name = |step: &str| serde_json::from_value::<Step>(json!({step: "a"})).is_ok();
    document.spread("steps", takes_a_name);
    document.respell("broker", broker::with_implied_unit);
    Ok(document)
}

impl KnownIds {
    fn mistakes(&self, scenario: &Scenario) -> Vec<Invalid> {
        let (expect, at) = (&scenario.expect, Place::of("expect"));
        [
            unknown_ids(&Place::of("proves"), "clause", &scenario.proves, &self.clauses),
            unknown_ids(&at.join("breaches"), "clause", &expect.breaches, &self.clauses),
            unknown_ids(&at.join("diagnoses"), "diagnosis", &expect.diagnoses, &self.diagnoses),
            unknown_ids(&at.join("absent"), "diagnosis", &expect.absent, &self.diagnoses),
        ]
        .concat()
    }
}

fn unknown_ids(at: &Place, kind: &str, ids: &[Name], known: &[&str]) -> Vec<Invalid> {
    let wrong = ids.iter().enumerate().filter(|(_, id)| !known.contains(&id.as_str()));
    let wrong = wrong.take(super::validate::MOST_MISTAKES);
    wrong
        .map(|(index, id)| at.join(index).invalid(unknown(kind, id, known.iter().copied())))
        .collect()
}
