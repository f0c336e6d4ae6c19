//! The flags that several commands share.

use std::collections::BTreeMap;
use std::io::Write;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use clap::Args;

use super::Failure;
use crate::report::{Results, write_whole};
use crate::run::{DEFAULT_MAX_WALL, Expectations, Shard};
use crate::scenario::{Overrides, Span};

/// How results are judged, and where they go.
#[derive(Args, Clone)]
#[command(next_help_heading = "Results")]
pub struct Judging {
    /// The folder for results.json, junit.xml, report.html and the histories.
    #[arg(long, value_name = "DIR", default_value = "hotfire-out")]
    pub out: PathBuf,
    /// Fail on a SHOULD breach too.
    #[arg(long)]
    pub strict: bool,
    /// A file of known failures, which then do not fail the run.
    #[arg(long, value_name = "FILE")]
    pub expect: Option<PathBuf>,
    /// Write this run's failures to a new file for --expect.
    #[arg(long, value_name = "FILE", conflicts_with = "expect")]
    pub write_expect: Option<PathBuf>,
}

impl Judging {
    /// Reads the known failures. Call it before anything runs, so that a mistake costs no time.
    pub fn expectations(&self) -> Result<Expectations, Failure> {
        if let Some(path) = self.write_expect.as_ref().filter(|path| path.exists()) {
            let path = path.display();
            return Err(Failure::usage(format!(
                "{path} exists, and --write-expect replaces nothing"
            )));
        }
        Ok(self.expect.as_deref().map(Expectations::open).transpose()?.unwrap_or_default())
    }

    /// Writes the file that `--write-expect` names, if it names one.
    pub fn write_expectations(&self, results: &Results) -> Result<(), Failure> {
        let Some(path) = &self.write_expect else { return Ok(()) };
        Ok(write_whole(path, |file| file.write_all(Expectations::draft(results).as_bytes()))?)
    }
}

/// What runs, and how.
#[derive(Args, Clone)]
#[command(next_help_heading = "Client and broker")]
pub struct Options {
    /// reference (default), mutant:NAME, java:VERSION, go:VERSION, python:VERSION, rust:VERSION or
    /// exec:COMMAND. VERSION can be a path, or for a fork of the Java client GROUP:ARTIFACT:VERSION.
    #[arg(long)]
    pub client: Option<String>,
    /// sim (default for reference and mutants), model (the same on real TCP; default for other
    /// clients), apache:VERSION, container:IMAGE or external:HOST:PORT.
    #[arg(long)]
    pub broker: Option<String>,
    /// Override a consumer or broker setting. vendor.KEY=VALUE goes to the client's driver as it is.
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub set: Vec<(String, String)>,
    /// A flag for the tool that builds a bundled driver, such as -race for Go.
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    pub build_flag: Vec<String>,
    /// How much faster than the wall a live world's clock runs [default: chosen and reported].
    #[arg(long, value_name = "N")]
    pub speed: Option<NonZeroU32>,
    /// Skip a live scenario that would take longer.
    #[arg(long, value_name = "DURATION", default_value_t = DEFAULT_MAX_WALL)]
    pub max_wall: Span,
    /// How many scenarios run at once [default: one per core; live, as many as the machine allows].
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// The seed of everything that is random.
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Run only part I of N, counted from 1. `hotfire merge` joins the parts.
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub judging: Judging,
}

pub fn key_and_value(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, such as threads=4")?;
    Ok((key.trim().into(), value.trim().into()))
}

impl Options {
    pub fn overrides(&self) -> Result<Overrides, Failure> {
        let mut overrides = Overrides::default();
        for (key, value) in self.set.iter().filter(|(key, _)| !key.starts_with("vendor.")) {
            (overrides.set(key, value))
                .map_err(|cause| Failure::usage(format!("--set {key}={value}: {cause}")))?;
        }
        Ok(overrides)
    }

    pub fn vendor_settings(&self) -> BTreeMap<String, String> {
        let vendors = |(key, value): &(String, String)| {
            Some((key.strip_prefix("vendor.")?.to_string(), value.clone()))
        };
        self.set.iter().filter_map(vendors).collect()
    }

    /// A command line of `words` and those of these flags that bear on a verdict, but for the seed.
    pub fn command(&self, words: &[&str]) -> String {
        let flags = [
            ("--client", self.client.clone()),
            ("--broker", self.broker.clone()),
            ("--speed", self.speed.map(|speed| speed.to_string())),
            ("--max-wall", (self.max_wall != DEFAULT_MAX_WALL).then(|| self.max_wall.to_string())),
        ];
        let settings =
            self.set.iter().map(|(key, value)| ("--set", Some(format!("{key}={value}"))));
        let build = self.build_flag.iter().map(|flag| ("--build-flag", Some(flag.clone())));
        let mut line = vec!["hotfire".to_string()];
        line.extend(words.iter().map(|word| shell_word(word)));
        for (flag, value) in flags.into_iter().chain(settings).chain(build) {
            line.extend(value.map(|value| format!("{flag} {}", shell_word(&value))));
        }
        line.extend(self.judging.strict.then(|| "--strict".into()));
        line.join(" ")
    }

    pub fn seeded_command(&self, words: &[&str]) -> String {
        self.command(words) + &self.seed.map(|seed| format!(" --seed {seed}")).unwrap_or_default()
    }
}

/// `word` as a POSIX shell must be given it.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-+.,:/=@%".contains(c)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
