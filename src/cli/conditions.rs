//! What a run records of the way in which it was made.

use std::time::SystemTime;

use super::options::Options;
use crate::client::Driver;
use crate::names::joint_name;
use crate::results::{Conditions, LiveClock};
use crate::world::Testbed;

impl Options {
    #[expect(clippy::disallowed_methods, reason = "it dates a run from outside")]
    pub fn conditions(&self, testbed: &Testbed) -> Conditions {
        Conditions {
            date: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            machine: format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH),
            digest: testbed.driver().map(|_| joint_name(testbed.drivers().map(Driver::digest))),
            clock: live_clock(testbed),
            client_clock: client_clock(testbed).map(String::from),
            settings: self.shown_settings().collect(),
            build_flags: self.shown_build_flags().collect(),
            strict: self.judging.strict,
            seed: self.seed,
            expect: self.judging.expect.as_ref().map(|file| file.display().to_string()),
        }
    }
}

fn live_clock(testbed: &Testbed) -> Option<LiveClock> {
    testbed.speed().map(|speed| match (testbed.is_paced(), speed) {
        (false, _) => LiveClock::Virtual,
        (true, 1) => LiveClock::Wall,
        (true, _) => LiveClock::Faster,
    })
}

fn client_clock(testbed: &Testbed) -> Option<&'static str> {
    testbed.driver()?;
    Some(match (testbed.drivers().any(Driver::has_patched_runtime), live_clock(testbed)?) {
        (true, _) => "hotfire's, through a patch to the Go runtime that the client was built with",
        (false, LiveClock::Wall) => "the machine's own",
        (false, _) => {
            "hotfire's, through its driver or a library that was preloaded into its process"
        }
    })
}
