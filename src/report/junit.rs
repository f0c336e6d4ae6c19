//! Results as JUnit XML, with one test case for each scenario.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{Exit, Results, ScenarioResult, Verdict, terminal};
use crate::input::printable;

pub fn report(results: &Results) -> Report {
    let mut suite = TestSuite::new(printable(&format!("{} on {}", results.client, results.broker)));
    suite.add_test_cases(results.scenarios.iter().map(case));
    for stale in &results.stale_expectations {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(printable(stale));
        suite.add_test_case(TestCase::new("expectations", status));
    }
    if results.explored.is_some() && results.exit() == Exit::Passed {
        suite.add_test_case(TestCase::new("explore", TestCaseStatus::success()));
    }
    let mut report = Report::new("hotfire");
    report.add_test_suite(suite).set_time(Duration::from_millis(results.wall_ms));
    report
}

fn case(result: &ScenarioResult) -> TestCase {
    let mut status = match result.verdict {
        Verdict::Pass => TestCaseStatus::success(),
        Verdict::Skipped => TestCaseStatus::skipped(),
        Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Inconclusive | Verdict::Error => {
            TestCaseStatus::non_success(NonSuccessKind::Error)
        }
    };
    let details = terminal::plain(&terminal::details(result));
    status.set_type(result.verdict.to_string()).set_message(printable(&result.headline()));
    status.set_description(details.as_str());
    let mut case = TestCase::new(printable(&result.name), status);
    case.set_classname(printable(result.client.as_deref().unwrap_or("hotfire")))
        .set_time(Duration::from_millis(result.wall_ms));
    if result.verdict == Verdict::Pass && !details.is_empty() {
        case.set_system_out(details);
    }
    case
}
