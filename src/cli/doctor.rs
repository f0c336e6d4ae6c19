//! `hotfire doctor`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::console::{self, Progress};
use super::{Failure, options::shell_word};
use crate::cluster::{Admin, ExternalOptions, key_variables, wall_clock};
use crate::doctor::{self, DoctorError, Question, Report};
use crate::host::{self, Context};
use crate::names::Name;
use crate::operator::OperatorError;
use crate::results::{Exit, counted};
use crate::scenario::Span;
use crate::wire::response;

const EXAMPLES: &str = "\
Examples:
  hotfire doctor --nameserver 127.0.0.1:9876                   every group, worst first
  hotfire doctor --nameserver 127.0.0.1:9876 --topic orders --message ID1,ID2
  hotfire doctor --nameserver 127.0.0.1:9876 --group billing
  hotfire doctor --nameserver 127.0.0.1:9876 --group billing --emit-scenario billing.yaml

ACL keys come from HOTFIRE_OPERATOR_ACCESS_KEY and HOTFIRE_OPERATOR_SECRET_KEY.
Exit codes: 0 healthy, 1 a finding, 2 bad usage or an unknown group or topic, 3 inconclusive, since
something could not be seen, 4 the cluster could not be asked or the scenario not be written.";

const MOST_MESSAGES: usize = 1000;

/// Find what is wrong with consumer groups on a running cluster. It only reads.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Doctor {
    /// The cluster's name server, or several with `;` between them.
    #[arg(long, value_name = "HOST:PORT", required = true, value_parser = addresses)]
    nameserver: Vec<Addresses>,
    /// The consumer group [default: every group of --topic, or of the cluster].
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    group: Option<String>,
    /// Look at this topic's queues alone [default: those of every topic of the group].
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    topic: Option<String>,
    /// Also trace these messages, each by its id, its offset id or one of its keys.
    #[arg(long, value_name = "ID,...", num_args = 1.., value_parser = NonEmptyStringValueParser::new())]
    message: Vec<String>,
    /// How long a queue must stay unowned, stuck, still or held back to be a finding.
    #[arg(long, value_name = "DURATION", default_value_t = Span::seconds(60))]
    watch: Span,
    /// Print the report as JSON.
    #[arg(long)]
    json: bool,
    /// Write the group's topology and settings to a new file, for `explore --from`.
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "group.yaml", requires = "group")]
    emit_scenario: Option<PathBuf>,
}

/// One value of `--nameserver`.
#[derive(Clone)]
struct Addresses(Vec<Name>);

fn addresses(text: &str) -> Result<Addresses, &'static str> {
    let all: Vec<_> = text.split(';').map(str::trim).filter(|it| !it.is_empty()).collect();
    let is_address = |text: &&str| {
        text.rsplit_once(':').is_some_and(|(host, port)| {
            !host.is_empty() && !host.contains([',', ' ']) && port.parse::<u16>().is_ok()
        })
    };
    match !all.is_empty() && all.iter().all(is_address) {
        true => Ok(Addresses(all.into_iter().map(Name::from).collect())),
        false => Err("write HOST:PORT, such as 127.0.0.1:9876, or several with `;` between them"),
    }
}

impl Doctor {
    pub fn execute(self) -> Result<Exit, Failure> {
        if let Some(path) =
            self.emit_scenario.as_ref().filter(|path| path.symlink_metadata().is_ok())
        {
            let path = path.display();
            return Err(Failure::usage(format!(
                "{path} exists, and --emit-scenario replaces nothing"
            )));
        }
        let ids = self
            .question()
            .messages
            .iter()
            .flat_map(|it| it.split(','))
            .filter(|it| !it.is_empty())
            .count();
        if !self.message.is_empty() && !(1..=MOST_MESSAGES).contains(&ids) {
            return Err(Failure::usage(format!(
                "--message takes 1 to {MOST_MESSAGES} ids, not {ids}"
            )));
        }
        let keys = ExternalOptions::from_environment().map_err(Failure::usage)?.operator;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let session = Admin::session(keys.as_ref(), async |admin| {
            let doctor_for = |question| {
                let name_servers = self.nameserver.iter().flat_map(|it| it.0.clone()).collect();
                doctor::Doctor::new(admin.operator([]), name_servers, wall_clock(), question)
            };
            if self.group.is_none() {
                return self.survey(doctor_for).await;
            }
            let doctor = doctor_for(self.question());
            let mut report = self.examine(&doctor).await?;
            if let Some(path) = &self.emit_scenario
                && let Err(cause) = emit(&doctor, &mut report, path).await
            {
                report.fail(format!("{} was not written: {cause}", path.display()));
            }
            console::answer(&if self.json { console::json(&report)? } else { report.text() })?;
            Ok(report.exit())
        });
        runtime.context("cannot start a runtime")?.block_on(session)
    }

    fn question(&self) -> Question {
        Question {
            group: self.group.as_deref().unwrap_or_default().into(),
            topic: self.topic.as_deref().map(Into::into),
            // A space parts a message's keys, so no key has one.
            messages: self
                .message
                .iter()
                .flat_map(|it| it.split_whitespace())
                .map(Name::from)
                .collect(),
            watch: self.watch.0,
        }
    }

    async fn survey(
        &self,
        doctor_for: impl Fn(Question) -> doctor::Doctor,
    ) -> Result<Exit, Failure> {
        let progress = Progress::spinning("looking for groups".into());
        let examined = |done, all| {
            progress.0.set_message(format!("examined {done} of {}", counted(all, "group")))
        };
        let overview = doctor::survey(&self.question(), doctor_for, examined).await;
        drop(progress);
        let overview = overview.map_err(failure)?;
        console::answer(&if self.json { console::json(&overview)? } else { overview.text() })?;
        Ok(overview.exit())
    }

    async fn examine(&self, doctor: &doctor::Doctor) -> Result<Report, Failure> {
        let progress = Progress::spinning("asking the brokers and the members".into());
        let waiting = |signs| {
            let what = if signs == 0 { "the offsets".into() } else { counted(signs, "sign") };
            let text = format!("watching {what} for up to {}", self.watch);
            progress.0.set_message(text);
        };
        doctor.examine(waiting).await.map_err(failure)
    }
}

fn failure(error: DoctorError) -> Failure {
    match error {
        DoctorError::NoGroup(_) | DoctorError::NoTopic(_) => Failure::usage(error),
        DoctorError::Cluster(OperatorError::Keys { .. }) => {
            let variables = key_variables("operator").join(" and ");
            Failure::environment(format!("{error}\nhelp: set or check {variables}"))
        }
        DoctorError::NoNameServer(ref causes) if causes.iter().any(is_unsupported) => {
            Failure::environment(format!(
                "{error}\nhelp: give the address of a name server, not that of a broker or a proxy"
            ))
        }
        _ => Failure::environment(error),
    }
}

fn is_unsupported(error: &OperatorError) -> bool {
    matches!(error, OperatorError::Refused { code: response::NOT_SUPPORTED, .. })
}

async fn emit(doctor: &doctor::Doctor, report: &mut Report, path: &Path) -> Result<(), String> {
    let unfit = |cause| format!("the group does not fit a scenario: {cause}");
    let yaml = doctor.scenario(report).await.map_err(unfit)?.to_yaml();
    write_new(path, &yaml).map_err(|error| error.to_string())?;
    let file = shell_word(&path.display().to_string());
    host::notice(&format!("wrote the scenario; try `hotfire explore --from {file}`"));
    Ok(())
}

/// Replaces no file, even one that appeared during the watch, and leaves no half of one.
fn write_new(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    File::create_new(path)?
        .write_all(text.as_bytes())
        .inspect_err(|_| _ = std::fs::remove_file(path))
}
