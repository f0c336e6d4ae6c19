//! A covering array: few rows that together hold every pair of values, and some triples.
//!
//! Each row begins as one tuple that no row holds yet. Every other factor then takes the value that
//! completes the most such tuples.

use std::collections::BTreeSet;

use super::super::dice::Dice;
use super::design::{Design, MOST_FACTORS, Row};

const MODE: usize = 0;

/// A row in which some factors have no value yet.
type Tuple = [Option<usize>; MOST_FACTORS];

pub fn rows(design: &'static Design, can_run: impl Fn(Row) -> bool) -> Vec<Row> {
    let standard = Array::new(Fit::of(design, |_| true)).completed();
    let fit = Fit::of(design, can_run);
    if !fit.allows(&Tuple::default()) {
        // Each will be skipped, with the reason.
        return standard;
    }
    let mut array = Array::new(fit);
    for row in standard {
        let mut kept = Tuple::default();
        for (factor, value) in row.into_iter().enumerate().take(design.words.len()) {
            let more = with(kept, factor, value);
            kept = if array.fit.allows(&more) { more } else { kept };
        }
        array.add(kept);
    }
    array.completed()
}

/// The modes, factors and values that can go together. Nothing but a mode rules a value out.
struct Fit {
    design: &'static Design,
    allowed: BTreeSet<(usize, usize, usize)>,
}

impl Fit {
    fn of(design: &'static Design, can_run: impl Fn(Row) -> bool) -> Self {
        let values = || {
            (0..design.words.len())
                .flat_map(|it| design.values_of(it).map(move |value| (it, value)))
        };
        let all =
            design.values_of(MODE).flat_map(|mode| values().map(move |it| (mode, it.0, it.1)));
        let fits = |&(mode, factor, value): &(usize, usize, usize)| {
            let mut row = Row::default();
            (row[MODE], row[factor]) = (mode, value);
            row[MODE] == mode && (design.contradiction)(row).is_none() && can_run(row)
        };
        Self { design, allowed: all.filter(fits).collect() }
    }

    fn allows(&self, tuple: &Tuple) -> bool {
        self.design.values_of(MODE).any(|mode| {
            let fits = |(factor, value): (usize, &Option<usize>)| {
                value.is_none_or(|value| self.allowed.contains(&(mode, factor, value)))
            };
            self.allowed.contains(&(mode, MODE, mode)) && tuple.iter().enumerate().all(fits)
        })
    }
}

struct Array {
    fit: Fit,
    /// Each set of factors, with the tuples of it that no row holds. The largest sets come first.
    missing: Vec<(Vec<usize>, BTreeSet<Tuple>)>,
    rows: Vec<Row>,
    dice: Dice,
}

impl Array {
    fn new(fit: Fit) -> Self {
        let design = fit.design;
        let tuples = |factors: Vec<usize>| {
            let mut all = vec![Tuple::default()];
            for &factor in &factors {
                let extended =
                    |it| design.values_of(factor).map(move |value| with(it, factor, value));
                all = all.into_iter().flat_map(extended).filter(|it| fit.allows(it)).collect();
            }
            (factors, BTreeSet::from_iter(all))
        };
        let mut missing: Vec<_> = design.covered().map(tuples).collect();
        missing.sort_by_key(|(_, tuples)| std::cmp::Reverse(tuples.len()));
        Self { fit, missing, rows: Vec::new(), dice: Dice::new(0) }
    }

    fn completed(mut self) -> Vec<Row> {
        while let Some(&tuple) = self.missing.iter().find_map(|(_, tuples)| tuples.first()) {
            self.add(tuple);
        }
        self.rows
    }

    fn add(&mut self, mut tuple: Tuple) {
        for factor in 0..self.fit.design.words.len() {
            if tuple[factor].is_none() {
                let options =
                    self.fit.design.values_of(factor).map(|value| with(tuple, factor, value));
                let mut options: Vec<_> = options.filter(|it| self.fit.allows(it)).collect();
                // Ties fall at random, which covers many more triples than are asked for.
                self.dice.shuffle(&mut options);
                tuple = options.into_iter().max_by_key(|it| self.gain(it, factor)).unwrap_or(tuple);
            }
        }
        for (factors, tuples) in &mut self.missing {
            tuples.remove(&part(&tuple, factors));
        }
        let row = tuple.map(Option::unwrap_or_default);
        if !self.rows.contains(&row) {
            self.rows.push(row);
        }
    }

    /// How much is gained by the value that `tuple` gives `factor`. A tuple counts for as many as its
    /// set still lacks, since the fullest set decides how many rows are to come.
    fn gain(&self, tuple: &Tuple, factor: usize) -> usize {
        let sets = self.missing.iter().filter(|(factors, _)| factors.contains(&factor));
        let gaining = sets.filter(|(factors, tuples)| tuples.contains(&part(tuple, factors)));
        gaining.map(|(_, tuples)| tuples.len()).sum()
    }
}

fn with(mut tuple: Tuple, factor: usize, value: usize) -> Tuple {
    tuple[factor] = Some(value);
    tuple
}

fn part(tuple: &Tuple, factors: &[usize]) -> Tuple {
    std::array::from_fn(|factor| tuple[factor].filter(|_| factors.contains(&factor)))
}
