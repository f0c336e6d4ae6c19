//! `hotfire certify`.

use std::time::Duration;

use clap::Args;
use clap::builder::PossibleValuesParser;

use super::options::Options;
use super::reporting::Reporting;
use super::run::NOT_ABOUT_THE_CLIENT;
use super::session::Session;
use super::{Failure, console};
use crate::client::{Driver, Meter};
use crate::explore;
use crate::judge::profile;
use crate::report::{Out, certificate};
use crate::results::{Certification, Exit, Results, contract_version, rounded};
use crate::run::{CERTIFIED_SEEDS, Case, Rules, combinations, cores, keep_quick, select};
use crate::scenario::{Scenario, Space};
use crate::world::Testbed;

const EXAMPLES: &str = "\
Examples:
  hotfire certify --client java:5.5.0
  hotfire certify --client go:./my-client --write-expect known.yaml
  hotfire certify --client go:./my-client --expect known.yaml --quick";

/// About how much processor time a consumer's process takes in a live scenario.
const PROCESS_COST: Duration = Duration::from_secs(2);

/// Judge one client by the whole contract, and write its certificate.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Certify {
    /// Run only the few scenarios that still exercise every clause and level, as for a pull request.
    #[arg(long)]
    quick: bool,
    /// Run only the scenarios of these profiles [default: all that the client has].
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(profile::OF_OFFSETS.iter().chain(profile::OTHER_STYLES).copied()))]
    profile: Vec<String>,
    /// Also measure how much of a Java or Go client's consumer code runs, and list what never does.
    #[arg(long, conflicts_with = "shard")]
    coverage: bool,
    #[command(flatten)]
    options: Options,
}

impl Certify {
    pub fn execute(mut self) -> Result<Exit, Failure> {
        self.options.measures_code = self.coverage;
        let reports = &[certificate::JSON_FILE, certificate::MARKDOWN_FILE];
        Reporting { reports, ..self.options.reporting([]) }.run(|out| self.work(out))
    }

    fn words(&self) -> Vec<&str> {
        let flags = [self.quick.then_some("--quick"), self.coverage.then_some("--coverage")];
        let profiles = self.profile.iter().flat_map(|it| ["--profile", it]);
        ["certify"].into_iter().chain(flags.into_iter().flatten()).chain(profiles).collect()
    }

    fn work(&self, out: &Out) -> Result<Results, Failure> {
        self.options.refuse_several_clients("certify")?;
        let overrides = self.options.overrides()?;
        let mut cases = select(&[], &overrides)?;
        cases.retain(|case| case.suite.is_none_or(|suite| !NOT_ABOUT_THE_CLIENT.contains(&suite)));
        let space = Space::new(None, overrides).map_err(Failure::usage)?;
        let session =
            Session::open(&self.options, out, Rules { client_only: true, ..Rules::default() })?;
        let testbed = &session.runner.testbed;
        if self.quick {
            keep_quick(&mut cases);
        } else {
            cases.extend(generated(space, testbed)?);
        }
        session.leave_out_other_styles(&mut cases);
        let is_wanted = |case: &Case| {
            self.profile.iter().any(|it| it == session.runner.profile(&case.scenario))
        };
        cases.retain(|case| self.profile.is_empty() || is_wanted(case));
        if cases.is_empty() {
            return Err(Failure::usage(format!(
                "{} has no scenario in that profile",
                testbed.client()
            )));
        }
        // A loss that `--set` causes says nothing of the client.
        cases.iter_mut().for_each(|case| case.scenario.expect.absent.clear());
        let mut results = session.results_of("certify", cases.iter().map(|case| &case.scenario));
        let cases = session.share(cases);
        if let Some(estimate) = estimate(&session, &cases) {
            console::say(&format!("{:>12} about {}", "estimate", rounded(estimate)));
        }
        let driver = testbed.driver();
        results.certification = Some(Certification {
            client_name: driver.map(|driver| driver.client().to_string()),
            digest: driver.map(|driver| driver.digest().into()),
            contract: contract_version(),
            command: session.options.seeded_command(&self.words()),
            quick: self.quick,
            coverage: None,
        });
        let mut results = session.run(results, &cases)?;
        for (result, case) in results.scenarios.iter_mut().zip(&cases) {
            result.profile = Some(session.runner.profile(&case.scenario).into());
        }
        if let Some(meter) = driver.and_then(Driver::meter).filter(|_| results.is_finished()) {
            add_coverage(meter, &mut results);
        }
        Ok(session.settle(results))
    }
}

/// The verdicts are kept even if the counters cannot be read.
fn add_coverage(meter: &Meter, results: &mut Results) {
    match (meter.read(), &mut results.certification) {
        (Ok(coverage), Some(certification)) => certification.coverage = Some(coverage),
        (read, _) => results.abort = read.err().map(|error| Failure::from(error).objection()),
    }
}

/// The combinations and the seeds' cases, as far as the client and the broker can do what they hold.
fn generated(space: Space, testbed: &Testbed) -> Result<Vec<Case>, Failure> {
    // What is only too long stays in, so that it is reported.
    let can_run =
        |it: &Scenario| testbed.obstacle(it).is_none_or(|why| Some(why) == testbed.too_long(it));
    let mut cases = combinations(can_run, space.overrides())?;
    let space = space.for_client(testbed.declaration());
    cases.extend(CERTIFIED_SEEDS.map(|seed| explore::case(&space, testbed, seed)));
    Ok(cases)
}

/// The milliseconds that a run takes if waits cost wall time: its longest scenario, or its share of the processors.
fn estimate(session: &Session, cases: &[Case]) -> Option<u64> {
    let runner = &session.runner;
    let speed = runner.testbed.speed().filter(|_| runner.testbed.is_paced())?;
    let running = cases.iter().map(|case| &case.scenario).filter(|it| runner.skip(it).is_none());
    let lengths = running.clone().map(|scenario| runner.testbed.length(scenario) / speed);
    let processes: usize = running.map(|scenario| scenario.members().len()).sum();
    let busy = PROCESS_COST.mul_f64(processes as f64 / cores() as f64);
    let waiting = session
        .options
        .jobs
        .map(|jobs| lengths.clone().sum::<Duration>().div_f64(jobs.get() as f64));
    let longest = lengths.chain([busy]).chain(waiting).max()?;
    Some(longest.as_secs().next_multiple_of(30) * 1000)
}
