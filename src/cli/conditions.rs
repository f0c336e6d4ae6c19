//! What a run records of the way in which it was made.

use std::time::SystemTime;

use super::options::Options;
use crate::results::Conditions;
use crate::world::Testbed;

impl Options {
    #[expect(clippy::disallowed_methods, reason = "it dates a run from outside")]
    pub fn conditions(&self, testbed: &Testbed) -> Conditions {
        Conditions {
            date: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            machine: format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH),
            digest: testbed.driver().map(|driver| driver.digest().into()),
            client_clock: client_clock(testbed).map(String::from),
            settings: self.shown_settings().collect(),
            build_flags: self.shown_build_flags().collect(),
            strict: self.judging.strict,
            seed: self.seed,
            expect: self.judging.expect.as_ref().map(|file| file.display().to_string()),
        }
    }
}

fn client_clock(testbed: &Testbed) -> Option<&'static str> {
    testbed.driver()?;
    Some(match testbed.speed() {
        _ if testbed.client().starts_with("go") => {
            "hotfire's, through a patch to the Go runtime that the client was built with"
        }
        Some(1) => "the machine's own",
        _ => "hotfire's, through its driver or a library that was preloaded into its process",
    })
}
