//! Which breaches are one bug. It reads their structure and what led to them, and never their words.
//!
//! ```text
//! offset-no-pass          passed-refused  message 3    the root, with the trigger send-back-refused
//! retry-send-back-fails   passed-refused  message 3    the same events, so the same root
//! delivery-at-least-once  dropped         message 3    an outcome that the root explains
//! ```
//!
//! All three are of the bug `offset-no-pass.passed-refused.send-back-refused`: a root is named
//! `CLAUSE.VARIANT`, and a bug by its root and its first trigger. One history decides this, so a bug
//! has the same id in every scenario and for every client.

mod kinds;
mod roots;
mod triggers;

use std::collections::{BTreeMap, BTreeSet};

use super::check::{Breach, Clause};
use super::facts::Facts;
use super::verdict::{Finding, Violation};
use super::wording::evidence;
use crate::history::History;
use crate::names::Name;
use kinds::Kind;
use triggers::{Circumstances, Trigger};

/// Beyond this many breaches of a clause, only the first of each further bug is listed.
const VIOLATIONS_KEPT: usize = 5;

/// Lists `breaches`, each with its clause's id, as the violations of their findings.
pub fn list_violations(
    history: &History,
    facts: &Facts,
    breaches: &[(&'static str, Breach)],
    findings: &mut [Finding],
) {
    if breaches.is_empty() {
        return;
    }
    let kinds: Vec<_> = breaches.iter().map(|(id, it)| Kind::of(id, it.variant.id)).collect();
    let circumstances = Circumstances::of(facts);
    let (mut names, mut listed) = (BTreeMap::new(), BTreeSet::new());
    let roots = roots::of(breaches, &kinds, &|id| facts.messages.get(id).map(|it| it.queue));
    for ((clause, breach), root) in breaches.iter().zip(roots) {
        let name = names.entry(root).or_insert_with(|| {
            let ((clause, breach), kind) = (&breaches[root], kinds[root]);
            let triggers = circumstances.triggers(breach, kind.told_by);
            (kind.root(clause, breach.variant.id), triggers, suspect_clients(facts, breach))
        });
        let level = breach.variant.level;
        let is_news = listed.insert((clause, level, breach.variant.harm, name.clone()));
        let finding = findings.iter_mut().find(|it| it.id == *clause && it.level == level);
        if let Some(it) = finding.filter(|it| is_news || it.violations.len() < VIOLATIONS_KEPT) {
            let (root, triggers, clients) = name.clone();
            it.violations.push(Violation {
                root,
                triggers,
                clients,
                ..violation(history, facts, breach)
            });
        }
    }
}

/// Nothing if the run has one client, or if the breach is the group's and no one member's.
fn suspect_clients(facts: &Facts, breach: &Breach) -> Vec<Name> {
    let clients = BTreeSet::from_iter(breach.suspects().filter_map(|name| facts.client_of(name)));
    clients.into_iter().map(Name::from).collect()
}

fn violation(history: &History, facts: &Facts, breach: &Breach) -> Violation {
    // What became of a request shows only with the faults that hit it.
    let exchanges = breach.evidence.iter().filter_map(|&it| facts.exchanges.at(it));
    let faults = exchanges.flat_map(|it| &it.faults).map(|it| it.0);
    let events: Vec<_> = faults.chain(breach.evidence.iter().copied()).collect();
    Violation {
        summary: breach.sentence(|name| facts.client_of(name)),
        evidence: evidence(history, &events),
        timed: breach.window.is_some(),
        variant: breach.variant.id.into(),
        harm: breach.variant.harm,
        consumer: breach.subject.consumer.clone(),
        other: breach.other.clone(),
        queue: breach.subject.queue.clone(),
        messages: breach.subject.messages.clone(),
        ..Violation::default()
    }
}

/// The parts of a bug's id.
#[derive(Clone, Copy)]
pub struct BugId<'a> {
    pub clause: &'a str,
    variant: &'a str,
    trigger: Option<&'a str>,
}

impl<'a> BugId<'a> {
    pub fn of(id: &'a str) -> Self {
        let mut parts = id.splitn(3, '.');
        let mut next = || parts.next();
        Self { clause: next().unwrap_or(id), variant: next().unwrap_or_default(), trigger: next() }
    }

    /// Whether it has a variant, and no trigger that hotfire lacks.
    pub fn is_well_formed(self) -> bool {
        !self.variant.is_empty() && self.trigger.is_none_or(|it| Trigger::named(it).is_some())
    }

    /// Whether a breach is of this bug. A bug that needs no trigger also shows where there is one.
    pub fn covers(self, violation: &Violation) -> bool {
        violation.root.split_once('.').unwrap_or((&violation.root, ""))
            == (self.clause, self.variant)
            && self.trigger.is_none_or(|trigger| violation.triggers.iter().any(|it| it == trigger))
    }

    /// What the client does, such as `loses a message when the broker refuses its send-back`.
    pub fn title(self, mut clauses: impl Iterator<Item = &'static Clause>) -> String {
        let declared = Kind::of(self.clause, self.variant).title;
        let mut title = declared.map(String::from).unwrap_or_else(|| {
            let rule = clauses.find(|it| it.id == self.clause);
            let how = self.variant.replace('-', " ");
            let how = if how.is_empty() { how } else { format!(" ({how})") };
            format!("breaks the rule \"{}\"{how}", rule.map_or(self.clause, |it| it.title))
        });
        if let Some(trigger) = self.trigger.and_then(Trigger::named) {
            title.truncate(title.find(" {").unwrap_or(title.len()));
            title = format!("{title} {}", trigger.phrase());
        }
        title.replace(['{', '}'], "")
    }

    /// What a user of the client can do about it, if that is known.
    pub fn avoidance(self) -> Option<&'static str> {
        let of_trigger = self.trigger.and_then(Trigger::named).and_then(Trigger::avoidance);
        of_trigger.or(Kind::of(self.clause, self.variant).avoidance)
    }
}

impl Violation {
    /// The id of the narrowest bug that it can be of.
    pub fn bug(&self) -> Name {
        match self.triggers.first() {
            Some(trigger) => smol_str::format_smolstr!("{}.{trigger}", self.root),
            None => self.root.clone(),
        }
    }
}
