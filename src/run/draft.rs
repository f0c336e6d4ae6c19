//! The known failures that would make a finished run pass: each covers what the run showed, and no more.

use super::expectations::{FORMAT, is_generated, open_grounds};
use super::rewrite::{Entry, rewrite};
use crate::input::{InputError, Source, printable};
use crate::judge::{BugId, Level};
use crate::names::Name;
use crate::results::{
    Bug, BugStatus, Excuse, Expectations, Ground, KnownFailure, Results, ScenarioResult, Verdict,
};

/// An expectations file after a run.
pub struct Update {
    pub text: String,
    /// One line for each entry that was added, changed or removed.
    pub changes: Vec<String>,
}

impl Expectations {
    /// A file with no entry yet.
    pub fn blank(name: &str, client: &str) -> Source {
        let advice = "Replace each reason with the cause, or a link to the bug.";
        let head = format!("# Known failures of {}. {advice}", printable(client));
        Source::new(name, &format!("{head}\nformat: {FORMAT}\nfailures: []\n"))
    }

    /// The file `source`, without what `results` refute and with what they add.
    pub fn update(source: &Source, results: &Results) -> Result<Update, InputError> {
        let (old, lines) = Self::read_with_lines(source)?;
        let refutations = old.refutations(&old.held_against(results));
        let before = Entry::all(&old);
        let mut entries: Vec<_> = before.iter().cloned().map(Some).collect();
        for (slot, refutations) in entries.iter_mut().zip(refutations) {
            for refuted in refutations {
                slot.take_if(|entry| {
                    entry.scenarios_mut().retain(|name| !refuted.scenarios.contains(name));
                    entry.scenarios_mut().is_empty()
                });
            }
        }
        let so_far = |entries: &[Option<Entry>]| {
            Entry::gather(entries.iter().flatten()).held_against(results)
        };
        for bug in so_far(&entries).bugs() {
            note(&bug, &mut entries);
        }
        let rest = so_far(&entries).scenarios;
        entries.extend(rest.iter().filter_map(excuse).map(|it| Some(Entry::Excuse(it))));
        let changes = entries.iter().enumerate().filter_map(|(index, after)| {
            Some(match (before.get(index), after) {
                (Some(before), None) => format!("removed {before}"),
                (None, Some(after)) => format!("added {after}"),
                (Some(before), Some(after)) if before != after => format!("changed {after}"),
                _ => return None,
            })
        });
        let changes = changes.collect();
        Ok(Update { text: rewrite(source, &before, &lines, &entries)?, changes })
    }

    /// The results as these entries leave them, whichever the run itself was given.
    fn held_against(&self, results: &Results) -> Results {
        let mut results = results.clone();
        for result in &mut results.scenarios {
            result.forget_known_failures();
            self.apply(result);
        }
        results
    }
}

/// Widens the entry of a bug to the breaches that are not known yet, or adds one.
fn note(bug: &Bug, entries: &mut Vec<Option<Entry>>) {
    let unknown = Vec::from_iter(bug.sightings.iter().filter(|it| it.status() != BugStatus::Known));
    if unknown.is_empty() {
        return;
    }
    let failing = unknown.iter().filter(|it| it.status() == BugStatus::Fail);
    let (mut cases, mut scenarios): (Vec<Name>, Vec<_>) =
        failing.map(|it| it.scenario.name.clone()).partition(|name| is_generated(name));
    let level = (bug.level == Level::Should).then_some(Level::Should);
    let own = entries.iter_mut().flatten().find_map(|entry| {
        let Entry::Failure(known) = entry else { return None };
        let id = BugId::of(known.bug.as_ref()?);
        unknown.iter().all(|it| id.covers(it.violation)).then_some(known)
    });
    if let Some(known) = own {
        known.level = known.level.filter(|&it| Some(it) == level);
        if !known.scenarios.is_empty() {
            known.scenarios = sorted([std::mem::take(&mut known.scenarios), scenarios].concat());
        }
        return;
    }
    // One case is enough to tell later that the bug is mended.
    if scenarios.is_empty() {
        cases.truncate(1);
        scenarios = cases;
    }
    entries.push(Some(Entry::Failure(KnownFailure {
        bug: Some(bug.id.clone()),
        clause: None,
        level,
        // A warning fails no run, so its absence should not either.
        flaky: scenarios.is_empty(),
        scenarios: sorted(scenarios),
        crash: None,
        reason: format!("It {}.", bug.title),
    })));
}

fn sorted(mut names: Vec<Name>) -> Vec<Name> {
    names.sort();
    names.dedup();
    names
}

/// An entry for what the known failures leave of a scenario.
fn excuse(rest: &ScenarioResult) -> Option<Excuse> {
    let grounds = open_grounds(rest);
    let is_excused = rest.verdict == Verdict::Skipped && !rest.has_ground(Ground::MaxWall);
    (!grounds.is_empty() && !is_excused && !rest.has_ground(Ground::Unfinished)).then(|| Excuse {
        scenarios: vec![rest.name.clone()],
        flaky: grounds.iter().any(|it| it == <&str>::from(Ground::Lag)),
        covers: Some(grounds),
        reason: format!("{}: {}", rest.verdict, rest.headline()),
    })
}
