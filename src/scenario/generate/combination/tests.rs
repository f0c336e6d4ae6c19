//! That no pair is missing, for any client, and that a name stands for one scenario.

use std::collections::BTreeSet;

use strum::IntoEnumIterator;

use super::cover::TRIPLES;
use super::factors::Factor;
use super::*;
use crate::scenario::{Capability, Declaration, Setting, parse};

/// Every choice of values for `factors` that some scenario which the client can run has, but no row.
fn missing(declaration: &Declaration, rows: &[Row], factors: &[usize]) -> Vec<Name> {
    let mut choices = vec![Row::default()];
    for &factor in factors {
        let with = |row: Row| {
            (0..WORDS[factor].len()).map(move |value| {
                std::array::from_fn(|it| if it == factor { value } else { row[it] })
            })
        };
        choices = choices.into_iter().flat_map(with).collect();
    }
    let is_held =
        |choice: &Row| rows.iter().any(|row| factors.iter().all(|&it| row[it] == choice[it]));
    let can_run = |choice: &Row| {
        let mode = Factor::Mode as usize;
        let modes =
            (0..WORDS[mode].len()).filter(|&it| !factors.contains(&mode) || it == choice[mode]);
        let mut candidates = modes.map(|value| {
            Combination::of(std::array::from_fn(|it| if it == mode { value } else { choice[it] }))
        });
        candidates
            .any(|it| it.contradiction().is_none() && declaration.unmet(&it.scenario()).is_empty())
    };
    choices.retain(|it| !is_held(it) && can_run(it));
    choices.into_iter().map(|it| Combination::of(it).name()).collect()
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
    let pairs = (0..WORDS.len()).flat_map(|high| (0..high).map(move |low| vec![low, high]));
    let sets: Vec<_> = pairs.chain(TRIPLES.map(|it| it.map(|it| it as usize).to_vec())).collect();
    for declaration in clients {
        let combinations = covering(&declaration);
        for combination in &combinations {
            assert_eq!(declaration.unmet(&combination.scenario()), [], "{}", combination.name());
        }
        let rows: Vec<_> = combinations.iter().map(|it| it.row()).collect();
        for factors in &sets {
            assert_eq!(missing(&declaration, &rows, factors), [""; 0]);
        }
    }
}

#[test]
fn a_pair_that_is_left_out_is_missed() {
    let declaration = Declaration::complete();
    let mut rows: Vec<_> = covering(&declaration).iter().map(|it| it.row()).collect();
    let factors = [Factor::Outcome as usize, Factor::Trouble as usize];
    rows.retain(|row| factors.iter().any(|&it| row[it] != 1));
    assert_eq!(missing(&declaration, &rows, &factors), ["combo-slow-send_back_refused"]);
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
    assert_eq!(BTreeSet::from_iter(WORDS.concat()).len(), WORDS.concat().len());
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
    assert_eq!(Combination::named("combos-orderly"), None);
    assert_eq!(Combination::named("combo-size-orderly"), Combination::named("combo-orderly-size"));
}
