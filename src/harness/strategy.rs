//! Generated scenarios as a proptest `Strategy`.

use std::fmt;

use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::{TestCaseError, TestCaseResult, TestRunner};

use super::{Error, Harness, Scenario};
use crate::explore::{self, LEEWAY, SEED_BITS};
use crate::results::Verdict;
use crate::run::Rules;
use crate::scenario::{self, Overrides, ScenarioTree, Space, Step};

impl Scenario {
    /// Each step as it stands in a file, such as `start: a`, for a `prop_filter`.
    pub fn steps(&self) -> impl Iterator<Item = String> {
        self.0.steps.iter().map(Step::to_yaml)
    }
}

impl Harness {
    /// The cases that `hotfire explore` generates for this client and broker, for `proptest!`.
    /// A failing one shrinks by the edits that `explore` makes.
    ///
    /// ```
    /// use proptest::prelude::*;
    ///
    /// let harness = hotfire::Harness::new();
    /// proptest!(ProptestConfig::with_cases(4), |(scenario in harness.scenarios()?)| {
    ///     harness.check(&scenario)?;
    /// });
    /// # Ok::<(), hotfire::Error>(())
    /// ```
    pub fn scenarios(&self) -> Result<impl Strategy<Value = Scenario> + Clone + use<>, Error> {
        Scenarios::new(self, None)
    }

    /// As [`Self::scenarios`], but each case begins with the topics, consumers and settings of
    /// `template`, as with `hotfire explore --from`.
    pub fn scenarios_from(
        &self,
        template: &Scenario,
    ) -> Result<impl Strategy<Value = Scenario> + Clone + use<>, Error> {
        Scenarios::new(self, Some(template.0.clone()))
    }

    /// Runs `scenario` as one case of a property. As in `hotfire explore`, a SHOULD breach fails it.
    /// A case that proves nothing is rejected, so that it neither counts as a success nor draws
    /// shrinking away from a failure.
    pub fn check(&self, scenario: &Scenario) -> TestCaseResult {
        let outcome = self.run_by(scenario, Rules { every_breach: true, ..self.rules })?;
        match outcome.verdict() {
            Verdict::Pass => Ok(()),
            Verdict::Inconclusive | Verdict::Skipped => {
                Err(TestCaseError::reject(outcome.0.headline()))
            }
            Verdict::Fail | Verdict::Error => Err(TestCaseError::fail(outcome.to_string())),
        }
    }
}

#[derive(Clone)]
struct Scenarios {
    harness: Harness,
    space: Space,
}

impl Scenarios {
    fn new(harness: &Harness, template: Option<scenario::Scenario>) -> Result<Self, Error> {
        let space = Space::new(template, Overrides::default()).map_err(Error::new)?;
        let space = space.for_client(harness.runner()?.testbed.declaration());
        Ok(Self { harness: harness.clone(), space })
    }
}

impl fmt::Debug for Scenarios {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.space.fmt(f)
    }
}

impl Strategy for Scenarios {
    type Tree = Generated;
    type Value = Scenario;

    /// Only the seed comes from proptest, so `hotfire replay SEED` runs the same case.
    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let seed = (0..1_u64 << SEED_BITS).new_tree(runner)?.current();
        let testbed = &self.harness.runner().map_err(|error| error.to_string())?.testbed;
        let case = explore::case(&self.space, testbed, seed).scenario;
        let (harness, longest) = (self.harness.clone(), testbed.length(&case) + LEEWAY);
        let admits = move |smaller: &scenario::Scenario| {
            // Without a consumer a scenario is inconclusive, which `Harness::test` counts as failing.
            let has_consumer = smaller.steps.iter().any(|step| step.starts().is_some());
            has_consumer
                && harness.runner().is_ok_and(|runner| {
                    runner.testbed.length(smaller) <= longest
                        && runner.testbed.obstacle(smaller).is_none()
                })
        };
        Ok(Generated(ScenarioTree::new(case, admits)))
    }
}

struct Generated(ScenarioTree);

impl ValueTree for Generated {
    type Value = Scenario;

    fn current(&self) -> Scenario {
        Scenario(self.0.current(), super::Origin::Generated)
    }

    fn simplify(&mut self) -> bool {
        self.0.simplify()
    }

    fn complicate(&mut self) -> bool {
        self.0.complicate()
    }
}

#[cfg(test)]
mod tests {
    use proptest::test_runner::{Config, RngAlgorithm, TestError, TestRng};

    use super::*;

    fn runner(cases: u32) -> TestRunner {
        let config = Config { cases, failure_persistence: None, ..Config::default() };
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
    }

    #[test]
    fn the_reference_passes_what_is_generated() {
        let harness = Harness::new();
        runner(60).run(&harness.scenarios().unwrap(), |it| harness.check(&it)).unwrap();
    }

    #[test]
    fn a_mutants_failure_shrinks_to_a_short_file_that_fails_too() {
        let harness = Harness::new().client("mutant:commits-highest-finished");
        let (scenarios, test) = (harness.scenarios().unwrap(), |it| Ok(harness.test(&it)?));
        for result in [
            runner(200).run(&scenarios, |it| harness.check(&it)),
            runner(200).run(&scenarios, test),
        ] {
            let Err(TestError::Fail(_, least)) = result else { panic!("{result:?}") };
            assert!(least.0.steps.len() <= 4, "{least}");
            let saved: Scenario = format!("{least:?}").parse().unwrap();
            assert_eq!(harness.run(&saved).unwrap().verdict(), Verdict::Fail, "{least}");
        }
    }

    #[test]
    fn a_should_breach_fails_a_case() {
        let harness = Harness::new().client("mutant:pulls-carry-no-commit");
        let result = runner(12).run(&harness.scenarios().unwrap(), |it| harness.check(&it));
        let Err(TestError::Fail(why, least)) = result else { panic!("{result:?}") };
        assert!(why.message().contains("error[offset-channels]"), "{why}");
        assert_eq!(harness.run(&least).unwrap().verdict(), Verdict::Pass);
    }

    #[test]
    fn a_case_that_tests_nothing_is_rejected() {
        let idle = "{format: 1, name: x, topics: [pay], steps: []}".parse().unwrap();
        assert!(matches!(Harness::new().check(&idle), Err(TestCaseError::Reject(_))));
    }

    #[test]
    fn a_case_is_that_of_its_seed_and_has_its_templates_topics() {
        let (harness, template) =
            (Harness::new(), "{format: 1, name: x, topics: [pay], steps: []}");
        let template: Scenario = template.parse().unwrap();
        let tree = harness.scenarios_from(&template).unwrap().new_tree(&mut runner(1)).unwrap();
        let case = tree.current().0;
        assert_eq!(case.topics, template.0.topics);
        let space = Space::new(Some(template.0), Overrides::default()).unwrap();
        let testbed = &harness.runner().unwrap().testbed;
        assert_eq!(explore::case(&space, testbed, case.seed().unwrap()).scenario, case);
    }
}
