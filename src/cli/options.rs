//! The flags that several commands share.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use clap::Args;

use super::Failure;
use super::reporting::Reporting;
use crate::host;
use crate::input::secrets;
use crate::names::joint_name;
use crate::report::write_new;
use crate::results::{Expectations, Results};
use crate::run::{DEFAULT_MAX_WALL, Shard};
use crate::scenario::{Overrides, Span};

/// Before the name of the environment variable that holds a vendor setting's value.
const FROM_ENVIRONMENT: &str = "env:";

/// How results are judged, and where they go.
#[derive(Args, Clone)]
#[command(next_help_heading = "Results")]
pub struct Judging {
    /// The folder for results.json, junit.xml, report.html and the histories. An earlier run in it
    /// moves to earlier/ there.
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

    /// Notes the entries that `results` refute, and writes the file that `--write-expect` names.
    pub fn settle(&self, expectations: &Expectations, mut results: Results) -> Results {
        results.stale_expectations = expectations.stale(&results);
        match &self.write_expect {
            Some(path) if results.is_finished() => {
                let blank = Expectations::blank(&path.display().to_string(), &results.client);
                let draft = Expectations::update(&blank, &results).map_err(Failure::from);
                let written = draft.and_then(|it| Ok(write_new(path, &it.text)?));
                if written.is_ok() {
                    host::notice(&format!(
                        "wrote {}; pass it to --expect from now on",
                        path.display()
                    ));
                }
                results.abort = written.err().map(|failure| failure.objection());
            }
            Some(_) => {
                host::notice("the run did not reach its end, so --write-expect wrote nothing")
            }
            None => {}
        }
        results
    }

    /// For a command that reads `inputs`.
    pub fn reporting(&self, inputs: impl IntoIterator<Item = PathBuf>) -> Reporting<'_> {
        let files = self.expect.iter().chain(&self.write_expect).cloned();
        let (named, blank) = (files.chain(inputs).collect(), Results::new("", "", None));
        Reporting { folder: &self.out, named, reports: &[], blank }
    }
}

/// What runs, and how.
#[derive(Args, Clone)]
#[command(next_help_heading = "Client and broker")]
pub struct Options {
    /// reference (default), mutant:NAME, java:VERSION, go:VERSION, python:VERSION, rust:VERSION or
    /// exec:COMMAND; or a gRPC SDK: java-grpc:, go-grpc:, python-grpc: or node-grpc:VERSION. VERSION
    /// can be a path, or for a fork of a Java client GROUP:ARTIFACT:VERSION. Given several times, a
    /// scenario's consumers take the clients in turn.
    #[arg(long)]
    pub client: Vec<String>,
    /// sim (default for reference and mutants), model (the same on real TCP; default for other
    /// clients), apache:VERSION, container:IMAGE or external:HOST:PORT.
    #[arg(long)]
    pub broker: Option<String>,
    /// Override a consumer or broker setting. vendor.KEY=VALUE goes to the client's driver as it is,
    /// and vendor.KEY=env:NAME takes the value from the environment.
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub set: Vec<(String, String)>,
    /// A flag for the tool that builds a bundled driver, such as -race for Go.
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    pub build_flag: Vec<String>,
    /// Run a live world this much faster than the wall [default: the virtual clock, which skips idle
    /// time, where it works; else 10, or 1].
    #[arg(long, value_name = "N")]
    pub speed: Option<NonZeroU32>,
    /// Skip a live scenario that would take longer, which makes the run inconclusive.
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
    /// Set by `certify --coverage`.
    #[arg(skip)]
    pub measures_code: bool,
    #[command(flatten)]
    pub judging: Judging,
}

pub fn key_and_value(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, such as threads=4")?;
    let (key, value) = (key.trim(), value.trim());
    if !value.starts_with(FROM_ENVIRONMENT) {
        secrets::learn_from_setting(key, value);
    }
    Ok((key.into(), value.into()))
}

/// What the `KEY=VALUE` of some `--set` flags do to a scenario.
pub fn overrides_of(settings: &[String]) -> Result<Overrides, Failure> {
    let mut overrides = Overrides::default();
    let settings = settings.iter().filter_map(|it| it.split_once('='));
    for (key, value) in settings.filter(|(key, _)| !key.starts_with("vendor.")) {
        (overrides.set(key, value))
            .map_err(|cause| Failure::usage(format!("--set {key}={value}: {cause}")))?;
    }
    Ok(overrides)
}

impl Options {
    pub fn overrides(&self) -> Result<Overrides, Failure> {
        overrides_of(&Vec::from_iter(self.set.iter().map(|(key, value)| format!("{key}={value}"))))
    }

    /// For a command that reads `inputs`.
    pub fn reporting(&self, inputs: impl IntoIterator<Item = PathBuf>) -> Reporting<'_> {
        let client = if self.client.is_empty() {
            "reference".into()
        } else {
            joint_name(self.shown_clients())
        };
        let blank =
            Results::new(&client, self.broker.as_deref().unwrap_or("its usual broker"), None);
        Reporting { blank, ..self.judging.reporting(inputs) }
    }

    /// Refuses a command that was pasted from a report, with masks in place of its secrets.
    pub fn refuse_masks(&self) -> Result<(), Failure> {
        let settings = self.set.iter().map(|(key, value)| format!("{key}={value}"));
        let mut words = settings.chain(self.client.iter().chain(&self.build_flag).cloned());
        words.find(|word| secrets::holds_mask(word)).map_or(Ok(()), |word| {
            Err(Failure::usage(format!(
                "in `{word}`, {} stands for a secret that a report left out; put it back, or pass \
                 it by the environment, as in `--set vendor.KEY={FROM_ENVIRONMENT}NAME`",
                secrets::MASK
            )))
        })
    }

    pub fn vendor_settings(&self) -> Result<BTreeMap<String, String>, Failure> {
        let mut settings = BTreeMap::new();
        for (key, value) in &self.set {
            let Some(vendors_key) = key.strip_prefix("vendor.") else { continue };
            let value = match value.strip_prefix(FROM_ENVIRONMENT) {
                Some(name) => std::env::var(name)
                    .inspect(|secret| secrets::learn(secret))
                    .map_err(|cause| Failure::usage(format!("--set {key}={value}: {cause}")))?,
                None => value.clone(),
            };
            settings.insert(vendors_key.into(), value);
        }
        Ok(settings)
    }

    /// Each `KEY=VALUE` of `--set` as reports may show it.
    pub fn shown_settings(&self) -> impl Iterator<Item = String> {
        self.set.iter().map(|(key, value)| match value.starts_with(FROM_ENVIRONMENT) {
            true => format!("{key}={value}"),
            false => format!("{key}={}", secrets::mask_setting(key, value)),
        })
    }

    fn shown_clients(&self) -> impl Iterator<Item = String> {
        self.client.iter().map(|client| secrets::mask_command(client))
    }

    /// For a command whose answer is about one client.
    pub fn refuse_several_clients(&self, command: &str) -> Result<(), Failure> {
        let cause =
            format!("`{command}` takes one --client; `run mixed` tries several as one group");
        if self.client.len() > 1 { Err(Failure::usage(cause)) } else { Ok(()) }
    }

    pub fn shown_build_flags(&self) -> impl Iterator<Item = String> {
        self.build_flag.iter().map(|flag| secrets::mask_command(flag))
    }

    /// The flags in which the shards of one run must agree.
    pub fn terms(&self) -> BTreeMap<String, String> {
        let keys = self.set.iter().map(|(key, _)| key);
        let settings: BTreeMap<_, _> = keys.zip(self.shown_settings()).collect();
        let terms = [
            ("--set", Vec::from_iter(settings.into_values()).join(" ")),
            ("--build-flag", Vec::from_iter(self.shown_build_flags()).join(" ")),
            ("--strict", self.judging.strict.to_string()),
            ("--seed", self.seed.map(|seed| seed.to_string()).unwrap_or_default()),
        ];
        terms.into_iter().map(|(flag, value)| (flag.into(), value)).collect()
    }

    /// A command line of `words` and those of these flags that bear on a verdict, but for the seed.
    pub fn command(&self, words: &[&str]) -> String {
        let clients = self.shown_clients().map(|client| ("--client", Some(client)));
        let flags = [
            ("--broker", self.broker.clone()),
            ("--speed", self.speed.map(|speed| speed.to_string())),
            ("--max-wall", (self.max_wall != DEFAULT_MAX_WALL).then(|| self.max_wall.to_string())),
        ];
        let settings = self.shown_settings().map(|setting| ("--set", Some(setting)));
        let build = self.shown_build_flags().map(|flag| ("--build-flag", Some(flag)));
        let mut line = vec!["hotfire".to_string()];
        line.extend(words.iter().map(|word| shell_word(word)));
        for (flag, value) in clients.chain(flags).chain(settings).chain(build) {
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
