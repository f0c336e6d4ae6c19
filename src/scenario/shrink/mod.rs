//! Making a scenario smaller while it still shows what it showed.

mod edit;
mod passes;

#[cfg(test)]
mod tests;

use super::Scenario;
use edit::Edit;

/// A scenario with its proof, if it still fails.
type Shown<Proof> = Option<(Scenario, Proof)>;

const CHAIN_PARTS: usize = 5;

/// Runs the scenarios that shrinking proposes.
pub trait Oracle {
    /// What a run that still shows it leaves behind.
    type Proof;

    /// How many scenarios it is worth proposing at once.
    fn width(&self) -> usize;

    /// Fits a proposal to what is pinned, and says whether it may run.
    fn admits(&self, scenario: &mut Scenario) -> bool;

    /// Runs each scenario. `None` once the budget is spent.
    fn run(&mut self, scenarios: &[Scenario]) -> Option<Vec<Option<Self::Proof>>>;
}

/// The smallest valid scenario that was found, with its proof unless it is `scenario` itself.
/// Its name and its tick stay as they are.
pub fn shrink<O: Oracle>(scenario: Scenario, oracle: &mut O) -> (Scenario, Option<O::Proof>) {
    let mut search = Search { oracle, best: scenario, proof: None, refuted: Vec::new() };
    search.exhaust();
    (search.best, search.proof)
}

struct Search<'a, O: Oracle> {
    oracle: &'a mut O,
    best: Scenario,
    proof: Option<O::Proof>,
    /// Proposals that have run, and did not show it.
    refuted: Vec<Scenario>,
}

impl<O: Oracle> Search<'_, O> {
    fn exhaust(&mut self) -> Option<()> {
        loop {
            let before = self.best.clone();
            for pass in passes::ALL {
                self.pass(pass(&self.best))?;
            }
            if self.best == before {
                return Some(());
            }
        }
    }

    fn pass(&mut self, edits: Vec<Edit>) -> Option<()> {
        let mut edits = edits.into_iter().peekable();
        while edits.peek().is_some() {
            let proposed =
                edits.by_ref().filter_map(|it| Some((self.edited(&self.best, &it)?, it)));
            let (singles, edits): (Vec<_>, Vec<_>) = proposed.take(self.oracle.width()).unzip();
            let mut good = self.try_all(singles)?.into_iter().zip(edits);
            let Some((scenario, proof)) = good.find_map(|(shown, _)| shown) else { continue };
            (self.best, self.proof) = (scenario, Some(proof));
            self.combine(good.filter_map(|(shown, edit)| shown.map(|_| edit)).collect())?;
        }
        Some(())
    }

    /// Takes as many of `edits`, each good alone, as are good together. A few runs at a time try
    /// the first one, all of them, and lengths between.
    fn combine(&mut self, mut edits: Vec<Edit>) -> Option<()> {
        loop {
            let mut chain: Vec<Scenario> = Vec::new();
            edits.retain(|edit| {
                let next = self.edited(chain.last().unwrap_or(&self.best), edit);
                next.map(|it| chain.push(it)).is_some()
            });
            let Some(last) = chain.len().checked_sub(1) else { return Some(()) };
            let mut ends: Vec<_> = (0..=CHAIN_PARTS).map(|it| last * it / CHAIN_PARTS).collect();
            ends.dedup();
            let shown = self.try_all(ends.iter().map(|&end| chain[end].clone()).collect())?;
            let longest = shown.into_iter().zip(ends).rev().find_map(|(it, end)| Some((it?, end)));
            if let Some(((scenario, proof), end)) = longest {
                (self.best, self.proof) = (scenario, Some(proof));
                edits.drain(..=end);
            }
        }
    }

    fn edited(&self, base: &Scenario, edit: &Edit) -> Option<Scenario> {
        let mut scenario = edit.apply(base)?;
        let admitted = self.oracle.admits(&mut scenario) && scenario.validate().is_ok();
        (admitted && scenario != *base && !self.refuted.contains(&scenario)).then_some(scenario)
    }

    fn try_all(&mut self, scenarios: Vec<Scenario>) -> Option<Vec<Shown<O::Proof>>> {
        let proofs = self.oracle.run(&scenarios)?;
        let sort = |(scenario, proof)| match proof {
            Some(proof) => Some((scenario, proof)),
            None => {
                self.refuted.push(scenario);
                None
            }
        };
        Some(scenarios.into_iter().zip(proofs).map(sort).collect())
    }
}
