//! `hotfire doctor`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::console::{self, Progress};
use super::{Failure, options::shell_word};
use crate::doctor::{self, DoctorError, Question, Report};
use crate::operator::OperatorError;
use crate::report::{Exit, counted};
use crate::scenario::Span;
use crate::world::cluster::{Admin, ExternalOptions, key_variables, resolve, wall_clock};
use crate::world::host::{self, Context, write_file};

const EXAMPLES: &str = "\
Examples:
  hotfire doctor --nameserver 127.0.0.1:9876 --group billing
  hotfire doctor --nameserver 127.0.0.1:9876 --group billing --topic orders --message ID
  hotfire doctor --nameserver 127.0.0.1:9876 --group billing --emit-scenario billing.yaml

ACL keys come from HOTFIRE_OPERATOR_ACCESS_KEY and HOTFIRE_OPERATOR_SECRET_KEY.
Exit codes: 0 no finding, 1 a finding, 2 bad usage or an unknown group or topic, 3 no finding but
not all is known, 4 the cluster could not be asked.";

/// Find what is wrong with a consumer group on a running cluster. It only reads.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Doctor {
    /// The cluster's name server, or several with `;` between them.
    #[arg(long, value_name = "HOST:PORT", required = true, value_delimiter = ';', value_parser = host_and_port)]
    nameserver: Vec<String>,
    /// The consumer group.
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    group: String,
    /// Look at this topic's queues alone [default: those of every topic of the group].
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    topic: Option<String>,
    /// Also trace this message, by its id, its offset id or one of its keys.
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    message: Option<String>,
    /// How long a queue must stay unowned, stuck or held back to be a finding.
    #[arg(long, value_name = "DURATION", default_value_t = Span::seconds(60))]
    watch: Span,
    /// Print the report as JSON.
    #[arg(long)]
    json: bool,
    /// Write the group's topology and settings to a new file, for `explore --from`.
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "group.yaml")]
    emit_scenario: Option<PathBuf>,
}

fn host_and_port(text: &str) -> Result<String, &'static str> {
    match text.trim().rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => {
            Ok(text.trim().into())
        }
        _ => Err("write HOST:PORT, such as 127.0.0.1:9876"),
    }
}

impl Doctor {
    pub fn execute(self) -> Result<Exit, Failure> {
        if let Some(path) = self.emit_scenario.as_ref().filter(|path| path.exists()) {
            let path = path.display();
            return Err(Failure::usage(format!(
                "{path} exists, and --emit-scenario replaces nothing"
            )));
        }
        let keys = ExternalOptions::from_environment().map_err(Failure::usage)?.operator;
        let name_servers = self.name_servers()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let session = Admin::session(keys.as_ref(), async |admin| {
            let doctor =
                doctor::Doctor::new(admin.operator(name_servers), wall_clock(), self.question());
            let report = self.examine(&doctor).await?;
            console::answer(&if self.json { console::json(&report)? } else { report.text() })?;
            if let Some(path) = &self.emit_scenario {
                emit(&doctor, &report, path).await?;
            }
            Ok(report.exit())
        });
        runtime.context("cannot start a runtime")?.block_on(session)
    }

    fn name_servers(&self) -> Result<Vec<SocketAddr>, Failure> {
        let unknown =
            |name| Failure::environment(format!("cannot find an IPv4 address for {name}"));
        self.nameserver.iter().map(|name| resolve(name).ok_or_else(|| unknown(name))).collect()
    }

    fn question(&self) -> Question {
        Question {
            group: self.group.as_str().into(),
            topic: self.topic.as_deref().map(Into::into),
            message: self.message.as_deref().map(|id| id.trim().into()),
            watch: self.watch.0,
        }
    }

    async fn examine(&self, doctor: &doctor::Doctor) -> Result<Report, Failure> {
        let progress = Progress::spinning("asking the brokers and the members".into());
        let waiting = |signs| {
            let text = format!("watching {} for up to {}", counted(signs, "queue"), self.watch);
            progress.0.set_message(text);
        };
        doctor.examine(waiting).await.map_err(|error| match error {
            DoctorError::NoGroup(_) | DoctorError::NoTopic(_) => Failure::usage(error),
            DoctorError::Cluster(OperatorError::Keys { .. }) => {
                let variables = key_variables("operator").join(" and ");
                Failure::environment(format!("{error}\nhelp: set or check {variables}"))
            }
            _ => Failure::environment(error),
        })
    }
}

async fn emit(doctor: &doctor::Doctor, report: &Report, path: &Path) -> Result<(), Failure> {
    let unfit = |cause| Failure::environment(format!("the group does not fit a scenario: {cause}"));
    write_file(path, doctor.scenario(report).await.map_err(unfit)?.to_yaml())?;
    let file = shell_word(&path.display().to_string());
    host::notice(&format!("wrote the scenario; try `hotfire explore --from {file}`"));
    Ok(())
}
