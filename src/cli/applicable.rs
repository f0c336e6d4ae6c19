//! Flags that the chosen client cannot follow.

use super::Failure;
use super::options::Options;
use crate::history::Participant;
use crate::host::notice;
use crate::run::unapplied;
use crate::world::Testbed;

impl Options {
    /// Refuses a `--set` that would change nothing, since the run would seem to have tested it.
    pub fn require_applicable(&self, testbed: &Testbed) -> Result<(), Failure> {
        for Participant { client, declaration } in testbed.participants() {
            let settings = unapplied(declaration, &self.overrides()?.consumer).join(" and ");
            if !settings.is_empty() {
                return Err(Failure::usage(format!("--set: {client} cannot set {settings}")));
            }
        }
        // These are for drivers, and one command line may serve a driver and the reference in turn.
        let has_vendors = self.set.iter().any(|(key, _)| key.starts_with("vendor."));
        if testbed.driver().is_none() && (has_vendors || !self.build_flag.is_empty()) {
            let client = testbed.client();
            notice(&format!(
                "{client} has no driver, so it takes no vendor settings or build flags"
            ));
        }
        Ok(())
    }
}
