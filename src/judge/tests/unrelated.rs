//! A mutant stays caught when something unrelated happens minutes after its mistake, or minutes before.
//!
//! Each mutant meets a few of the events, drawn from a seed. `HOTFIRE_EVERY_EVENT=1` plays them all.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::prelude::{Judged, Kind};
use super::simulated::{REFERENCE, play};
use crate::consumer::mutants::{self, Mutant};
use crate::history::{Command, History};
use crate::judge::{CLAUSES, Level};
use crate::run::select;
use crate::scenario::{Member, Overrides, Scenario, Step};

const SEED: usize = 7;
const EVENTS_PER_MUTANT: usize = 2;

fn events(member: &Member, scenario: &Scenario) -> Vec<Value> {
    let (name, group) = (&member.name, &member.group);
    let Some(topic) = member.subscriptions.keys().next() else { return Vec::new() };
    let queues = scenario.topics[topic].queues;
    let other = scenario.consumers.keys().find(|&it| it != name).map_or("late", |it| it.as_str());
    let tags = |tags| json!({"subscribe": {"consumer": name, "topic": topic, "tags": tags}});
    let wait = json!({"wait": "40s"});
    vec![
        json!([{"stop": name}]),
        json!([{"restart": name}]),
        json!([{"pause": name}, wait, {"unpause": name}]),
        json!([{"partition": name}, wait, "heal"]),
        json!([{"kill_server": "broker-a"}, wait, {"start_server": "broker-a"}]),
        json!([{"reset_offset": {"group": group, "topic": topic, "to": "last"}}]),
        json!([{"reset_offset": {"group": group, "topic": topic, "to": "first"}}]),
        json!([{"trim": {"topic": topic, "queue": 0, "below": 1}}]),
        json!([{"resize": {"topic": topic, "queues": queues + 1}}, wait, {"resize": {"topic": topic, "queues": queues}}]),
        json!([tags("other"), wait, tags(&member.subscriptions[topic])]),
        json!([{"launch": other}, wait, {"stop": other}]),
    ]
}

fn steps(list: Value) -> Vec<Step> {
    serde_json::from_value(list).unwrap()
}

fn with_steps(scenario: &Scenario, parts: &[&[Step]]) -> Option<Scenario> {
    Some(Scenario { steps: parts.concat(), ..scenario.clone() }).filter(|it| it.validate().is_ok())
}

fn breached(history: History) -> BTreeSet<(crate::names::Name, Level)> {
    let findings = Judged::new(history).judgement.findings;
    findings.iter().filter(|it| it.breaches > 0).map(|it| (it.id.clone(), it.level)).collect()
}

fn is_caught(mutant: &Mutant, scenario: &Scenario) -> bool {
    let breaches = breached(play(scenario, &format!("mutant:{}", mutant.name)));
    // A rewind delivers what was lost, which has then only come minutes late.
    let is_rewound = matches!(scenario.steps.last(), Some(Step::ResetOffset(_)))
        && mutant.breaks == "delivery-at-least-once";
    breaches.iter().any(|(id, _)| id == mutant.breaks || (is_rewound && id == "delivery-stall"))
}

fn proving(clause: &str) -> Vec<Scenario> {
    let all = select(&[], &Overrides::default()).unwrap().into_iter().map(|case| case.scenario);
    all.filter(|it| it.proves.iter().any(|id| id == clause)).collect()
}

/// The scenario with each unrelated event. One that comes first has a control: the same start without it.
fn disturbed(scenario: &Scenario) -> Vec<(Scenario, Option<Scenario>)> {
    let history = play(scenario, REFERENCE);
    let members = history.events.iter().filter_map(|event| match &event.kind {
        Kind::Commanded { command: Command::Start(member), .. } => Some(member),
        _ => None,
    });
    let (first, last) = (members.clone().next().unwrap(), members.clone().next_back().unwrap());
    let minutes = steps(json!([{"wait": "6m"}]));
    let drained = steps(json!(["heal", {"release": {}}, {"wait": "8m"}]));
    let after = events(last, scenario).into_iter().filter_map(|event| {
        Some((with_steps(scenario, &[&scenario.steps, &drained, &steps(event)])?, None))
    });
    let (start, stop) =
        (json!([{"launch": first.name}, {"wait": "30s"}]), json!([{"stop": first.name}]));
    let (start, stop) = (steps(start), steps(stop));
    let before = events(first, scenario).into_iter().filter_map(|event| {
        let with = |event: &[Step]| {
            with_steps(scenario, &[&start, event, &minutes, &stop, &scenario.steps])
        };
        Some((with(&steps(event))?, Some(with(&[])?)))
    });
    after.chain(before).collect()
}

fn stay_caught(part: usize) {
    let mut played = 0;
    let mut hidden = Vec::new();
    for (number, mutant) in mutants::all().enumerate().filter(|(number, _)| number % 4 == part) {
        let scenario = proving(mutant.breaks).into_iter().find(|it| is_caught(mutant, it)).unwrap();
        let mut all = disturbed(&scenario);
        if std::env::var_os("HOTFIRE_EVERY_EVENT").is_none() {
            let drawn = |nth: usize| {
                all[(SEED * number + nth * all.len() / EVENTS_PER_MUTANT) % all.len()].clone()
            };
            all = (0..EVENTS_PER_MUTANT).map(drawn).collect();
        }
        for (disturbed, control) in all {
            // An earlier start can keep a mutant from making its mistake at all.
            if !is_caught(mutant, &disturbed) && control.is_none_or(|it| is_caught(mutant, &it)) {
                hidden.push(format!("{} is not caught:\n{}", mutant.name, disturbed.to_yaml()));
            }
            let alarms = Judged::new(play(&disturbed, REFERENCE)).alarms();
            if !alarms.is_empty() && scenario.expect.breaches.is_empty() {
                hidden.push(format!("a false alarm: {alarms}\n{}", disturbed.to_yaml()));
            }
            played += 1;
        }
    }
    println!("{played} disturbed scenarios");
    assert!(
        played > 0 && hidden.is_empty(),
        "{} of {played}:\n{}",
        hidden.len(),
        hidden.join("\n")
    );
}

#[test]
fn the_first_quarter_of_the_mutants_stays_caught() {
    stay_caught(0);
}

#[test]
fn the_second_quarter_of_the_mutants_stays_caught() {
    stay_caught(1);
}

#[test]
fn the_third_quarter_of_the_mutants_stays_caught() {
    stay_caught(2);
}

#[test]
fn the_last_quarter_of_the_mutants_stays_caught() {
    stay_caught(3);
}

#[test]
fn each_level_of_each_clause_catches_a_mutant_of_that_clause() {
    for clause in CLAUSES.iter().filter(|it| it.must.is_some() && it.should.is_some()) {
        let (scenarios, mut missing) = (proving(clause.id), vec![Level::Must, Level::Should]);
        for mutant in mutants::all().filter(|it| it.breaks == clause.id) {
            for scenario in &scenarios {
                if !missing.is_empty() {
                    let breaches = breached(play(scenario, &format!("mutant:{}", mutant.name)));
                    missing.retain(|&level| !breaches.contains(&(clause.id.into(), level)));
                }
            }
        }
        assert_eq!(missing, [], "{}", clause.id);
    }
}
