//! One test for each scenario. The same executable is the driver when hotfire starts it.

mod driver;
mod properties;

use std::env;
use std::error::Error;

use hotfire::{Harness, Scenario};
use libtest_mimic::{Arguments, Failed, Trial};

/// This crate's own scenarios, and built-in ones. A whole suite, such as `core`, can stand here.
const TARGETS: [&str; 3] =
    ["scenarios", "offset-waits-for-stuck-message", "retries-then-dead-letters"];

fn main() -> Result<(), Box<dyn Error>> {
    if let Ok(address) = env::var("HOTFIRE_DRIVER_ADDR") {
        return Ok(driver::run(&address)?);
    }
    let mut trials = Vec::new();
    for target in TARGETS {
        for scenario in Scenario::find(target)? {
            let name = scenario.name().to_owned();
            trials.push(Trial::test(name, move || Ok(harness("")?.test(&scenario)?)));
        }
    }
    trials.push(Trial::test("any-failures-are-survived", || properties::check(&harness("")?)));
    trials.push(Trial::test("a-broken-consumer-is-caught", a_broken_consumer_is_caught));
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn harness(flags: &str) -> Result<Harness, Failed> {
    Ok(Harness::new().client(format!("exec:{:?} {flags}", env::current_exe()?)))
}

fn a_broken_consumer_is_caught() -> Result<(), Failed> {
    let scenario = Scenario::find("scenarios/send-back-is-refused-twice.yaml")?.remove(0);
    let failure = harness("--ignore-refusals")?.test(&scenario).unwrap_err().to_string();
    assert!(failure.contains("error[offset-no-pass]: a committed past message 1"), "{failure}");
    Ok(())
}
