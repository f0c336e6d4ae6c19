//! A clause as users read it.

use crate::judge::verdict::Level;
use crate::scenario::Capability;

pub struct Clause {
    pub id: &'static str,
    pub family: &'static str,
    /// The part of a certificate that it belongs to.
    pub profile: &'static str,
    pub title: &'static str,
    pub must: Option<&'static str>,
    pub should: Option<&'static str>,
    /// What looks like a breach and is none.
    pub legal: &'static [&'static str],
    /// Without this, a client is not judged by it.
    pub needs: Option<Capability>,
}

pub mod profile {
    pub const CORE: &str = "core";
    pub const ORDERLY: &str = "orderly";
    pub const BROADCASTING: &str = "broadcasting";
    pub const FLOW_CONTROL: &str = "flow-control";
    pub const FAULTS: &str = "faults";
    pub const PULL: &str = "pull";
    /// Of the clauses that count in each profile whose consumers hold leases.
    pub const LEASES: &str = "leases";
    /// The profiles of consumers that commit offsets.
    pub const OF_OFFSETS: [&str; 5] = [CORE, ORDERLY, BROADCASTING, FLOW_CONTROL, FAULTS];
    pub const POP: &str = "pop";
    pub const GRPC: &str = "grpc";
    /// The profiles of other consumers than those. Each counts every clause, in its own scenarios.
    pub const OTHER_STYLES: &[&str] = &[PULL, POP, GRPC];
}

impl Clause {
    /// Whether only consumers of a style other than `push` are judged by it.
    pub fn is_of_other_style(&self) -> bool {
        self.profile == profile::LEASES || profile::OTHER_STYLES.contains(&self.profile)
    }

    /// The clause's rule at one level, if it has one there.
    pub fn rule(&self, level: Level) -> Option<&'static str> {
        match level {
            Level::Must => self.must,
            Level::Should => self.should,
        }
    }
}
