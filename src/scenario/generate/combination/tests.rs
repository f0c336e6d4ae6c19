//! That no pair is missing, for any client, and that a name stands for one scenario.

use std::collections::BTreeSet;

use strum::IntoEnumIterator;

use super::*;
use crate::scenario::{Capability, Declaration, Setting, parse};

/// Every choice of values for `factors` that some scenario which the client can run has, but no row.
fn missing(declaration: &Declaration, all: &[Combination], factors: &[usize]) -> Vec<Name> {
    let design = all[0].design;
    let mut choices = vec![Row::default()];
    for &factor in factors {
        let with = |row: Row| {
            design.values_of(factor).map(move |value| {
                std::array::from_fn(|it| if it == factor { value } else { row[it] })
            })
        };
        choices = choices.into_iter().flat_map(with).collect();
    }
    let is_held =
        |choice: &Row| all.iter().any(|one| factors.iter().all(|&it| one.row[it] == choice[it]));
    let can_run = |choice: &Row| {
        let modes = design.values_of(0).filter(|&it| !factors.contains(&0) || it == choice[0]);
        let mut rows =
            modes.map(|mode| std::array::from_fn(|it| if it == 0 { mode } else { choice[it] }));
        rows.any(|row| {
            (design.contradiction)(row).is_none()
                && declaration.unmet(&Combination { design, row }.scenario()).is_empty()
        })
    };
    choices.retain(|it| !is_held(it) && can_run(it));
    choices.into_iter().map(|row| Combination { design, row }.name()).collect()
}

fn covering(declaration: &Declaration) -> Vec<Combination> {
    Combination::covering(|scenario| declaration.unmet(scenario).is_empty())
}

fn lacking(capabilities: &[Capability], settings: &[Setting]) -> Declaration {
    let mut declaration = Declaration::complete();
    declaration.capabilities.retain(|it| !capabilities.contains(it));
    declaration.settable.retain(|it| !settings.contains(it));
    declaration
}

#[test]
fn no_pair_and_no_chosen_triple_is_missing_whatever_a_client_lacks() {
    let (capabilities, settings) =
        (Vec::from_iter(Capability::iter()), Vec::from_iter(Setting::iter()));
    let clients = [
        Declaration::complete(),
        lacking(&[Capability::ReturnNull, Capability::AskSuspend], &[Setting::TopicMaxSize]),
        lacking(&[Capability::OrderlyListener, Capability::Expiry], &[Setting::MaxRetries]),
        lacking(&capabilities, &settings),
    ];
    for declaration in clients {
        let combinations = covering(&declaration);
        for combination in &combinations {
            assert_eq!(declaration.unmet(&combination.scenario()), [], "{}", combination.name());
        }
        for all in combinations.chunk_by(|one, next| one.design == next.design) {
            for factors in all[0].design.covered() {
                assert_eq!(missing(&declaration, all, &factors), [""; 0]);
            }
        }
    }
}

#[test]
fn a_pair_that_is_left_out_is_missed() {
    let declaration = Declaration::complete();
    let (mut all, outcome_and_fault) = (covering(&declaration), [3, 5]);
    all.retain(|one| {
        one.design == DESIGNS[0] && outcome_and_fault.iter().any(|&it| one.row[it] != 1)
    });
    assert_eq!(missing(&declaration, &all, &outcome_and_fault), ["combo-slow-send_back_refused"]);
}

#[test]
fn a_client_keeps_every_standard_combination_that_it_can_run() {
    let declaration = lacking(&[Capability::ReturnNull], &[]);
    let own = covering(&declaration);
    let mut standard = covering(&Declaration::complete());
    standard.retain(|it| declaration.unmet(&it.scenario()).is_empty());
    assert!(standard.len() > 200 && standard.iter().all(|it| own.contains(it)));
}

#[test]
fn each_is_a_valid_scenario_that_its_name_brings_back() {
    for words in DESIGNS.map(|it| it.words.concat()) {
        assert_eq!(BTreeSet::from_iter(&words).len(), words.len());
    }
    for (index, combination) in covering(&Declaration::complete()).into_iter().enumerate() {
        let scenario = combination.scenario();
        assert_eq!(scenario.validate().map_err(|it| it.cause), Ok(()), "{}", scenario.name);
        assert_eq!(Combination::named(&scenario.name), Some(Ok(combination)));
        if index % 16 == 0 {
            assert_eq!(parse(&scenario.to_yaml()).unwrap(), scenario);
        }
    }
}

#[test]
fn a_name_that_makes_no_sense_is_told_why() {
    let error = |name| Combination::named(name).unwrap().unwrap_err();
    assert!(error("combo-ordrly").contains("did you mean `orderly`"));
    assert_eq!(error("combo-size-count"), "`size` and `count` exclude each other");
    assert!(error("combo-orderly-expires").contains("do not expire"));
    assert!(error("combo-grpc-simple-null").contains("has no listener"));
    assert_eq!(Combination::named("combos-orderly"), None);
    assert_eq!(Combination::named("combo-size-orderly"), Combination::named("combo-orderly-size"));
}
