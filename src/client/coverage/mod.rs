//! Measures how much of a client's consumer code runs, over all of its processes.
//!
//! A process can be killed at any moment, so each writes its counters every few seconds.

mod go;
mod java;

use std::ffi::OsString;
use std::path::PathBuf;

use super::Vendor;
use crate::host::{Cache, EnvError, TempFolder};
use crate::results::CodeCoverage;

#[derive(Debug)]
pub struct Meter {
    counters: TempFolder,
    language: Language,
}

#[derive(Debug)]
enum Language {
    /// With the folder of its agents.
    Java(PathBuf),
    Go,
}

impl Meter {
    pub fn can_measure(vendor: &Vendor) -> bool {
        matches!(vendor, Vendor::Java(_) | Vendor::Go(_))
    }

    /// For a vendor that it [can measure](Self::can_measure).
    pub fn new(vendor: &Vendor) -> Result<Self, EnvError> {
        let language = match vendor {
            Vendor::Java(_) => Language::Java(java::build(&Cache::of_user()?)?),
            _ => Language::Go,
        };
        Ok(Self { counters: TempFolder::new("coverage")?, language })
    }

    pub fn build_flags(&self) -> Vec<String> {
        match &self.language {
            Language::Java(agents) => java::flags(agents),
            Language::Go => go::flags(),
        }
    }

    /// Tells a process where its counters go.
    pub fn variable(&self) -> (&'static str, OsString) {
        ("HOTFIRE_COVERAGE_DIR", self.counters.path().into())
    }

    pub fn read(&self) -> Result<CodeCoverage, EnvError> {
        let coverage = match &self.language {
            Language::Java(agents) => java::read(agents, self.counters.path()),
            Language::Go => go::read(self.counters.path()),
        };
        match coverage.map_err(|error| error.within("cannot measure the client's code"))? {
            coverage if coverage.covered > 0 => Ok(coverage),
            _ => Err(EnvError::new("none of RocketMQ's consumer code was seen to run")
                .advise("a fork is measured only if it keeps Apache's names for that code")),
        }
    }
}
