//! The scenarios of `certify --quick`.

use super::Case;

/// `benches/quick.py` chooses them: few that have a hit on every clause and level, and that catch
/// the mutants.
const CHOSEN: &str = include_str!("../../suites/quick.txt");

/// Keeps the chosen cases, and the whole of any suite from which none was chosen.
pub fn keep_quick(cases: &mut Vec<Case>) {
    let is_chosen = |case: &Case| CHOSEN.lines().any(|name| name == case.scenario.name);
    let suites: Vec<_> = cases.iter().filter(|it| is_chosen(it)).map(|it| it.suite).collect();
    cases.retain(|case| is_chosen(case) || !suites.contains(&case.suite));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_chosen_scenario_is_built_in() {
        let all = crate::run::built_in();
        let unknown = CHOSEN.lines().filter(|&name| all.iter().all(|it| it.name != name));
        assert_eq!(Vec::from_iter(unknown), [""; 0]);
    }
}
