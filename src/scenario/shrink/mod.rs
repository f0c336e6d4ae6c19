//! Making a scenario smaller while it still shows what it showed.

mod edit;
mod passes;
mod tree;
mod walk;

#[cfg(test)]
mod tests;

use super::Scenario;
use edit::Edit;
pub use tree::ScenarioTree;
use walk::Walk;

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
    let mut search = Search { oracle, walk: Walk::from(scenario), proof: None };
    search.exhaust();
    (search.walk.best().clone(), search.proof)
}

/// A walk whose proposals run side by side.
struct Search<'a, O: Oracle> {
    oracle: &'a mut O,
    walk: Walk,
    proof: Option<O::Proof>,
}

impl<O: Oracle> Search<'_, O> {
    fn exhaust(&mut self) -> Option<()> {
        while self.walk.begin_pass() {
            self.pass()?;
        }
        Some(())
    }

    fn pass(&mut self) -> Option<()> {
        loop {
            let proposed = std::iter::from_fn(|| self.walk.propose(&|it| self.oracle.admits(it)));
            let (singles, edits): (Vec<_>, Vec<_>) = proposed.take(self.oracle.width()).unzip();
            if singles.is_empty() {
                return Some(());
            }
            let mut good = self.try_all(singles)?.into_iter().zip(edits);
            let Some(shown) = good.find_map(|(shown, _)| shown) else { continue };
            self.accept(shown);
            self.combine(good.filter_map(|(shown, edit)| shown.map(|_| edit)).collect())?;
        }
    }

    /// Takes as many of `edits`, each good alone, as are good together. A few runs at a time try
    /// the first one, all of them, and lengths between.
    fn combine(&mut self, mut edits: Vec<Edit>) -> Option<()> {
        loop {
            let mut chain: Vec<Scenario> = Vec::new();
            edits.retain(|edit| {
                let base = chain.last().unwrap_or(self.walk.best());
                let next = self.walk.edited(base, edit, &|it| self.oracle.admits(it));
                next.map(|it| chain.push(it)).is_some()
            });
            let Some(last) = chain.len().checked_sub(1) else { return Some(()) };
            let mut ends: Vec<_> = (0..=CHAIN_PARTS).map(|it| last * it / CHAIN_PARTS).collect();
            ends.dedup();
            let shown = self.try_all(ends.iter().map(|&end| chain[end].clone()).collect())?;
            let longest = shown.into_iter().zip(ends).rev().find_map(|(it, end)| Some((it?, end)));
            if let Some((shown, end)) = longest {
                self.accept(shown);
                edits.drain(..=end);
            }
        }
    }

    fn accept(&mut self, (scenario, proof): (Scenario, O::Proof)) {
        self.walk.accept(scenario);
        self.proof = Some(proof);
    }

    fn try_all(&mut self, scenarios: Vec<Scenario>) -> Option<Vec<Shown<O::Proof>>> {
        let proofs = self.oracle.run(&scenarios)?;
        let sort = |(scenario, proof)| match proof {
            Some(proof) => Some((scenario, proof)),
            None => {
                self.walk.refute(scenario);
                None
            }
        };
        Some(scenarios.into_iter().zip(proofs).map(sort).collect())
    }
}
