//! A release of Apache RocketMQ as JVMs on this machine.

mod release;
#[cfg(target_os = "linux")]
mod sockets;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use release::Release;

use super::admin::wall_clock;
use super::fleet::{Fleet, Machines, Outcome, Plan, Signal};
use super::server::{Role, Server};
use crate::host::clock::Timebase;
use crate::host::{Child, Context, EnvError, TempFolder, jvm, write_file};
use crate::names::Name;
use crate::net::Pace;
use crate::scenario::Generation;

const LOGBACK: &str = include_str!("../assets/logback.xml");
const STOP_LIMIT: Duration = Duration::from_secs(120);
/// How late a server's timers may be on a fast clock: in scenario time, and on the wall.
const TIMER_SLACK: Duration = Duration::from_millis(100);
const TIMER_SLACK_ON_THE_WALL: Duration = Duration::from_millis(5);

/// The processes of one cluster, each with a home folder that outlasts its restarts.
pub struct Jvms {
    // First, so that the processes end before their folder is removed.
    children: Mutex<BTreeMap<Name, Arc<Child>>>,
    folder: TempFolder,
    release: Release,
    pace: Pace,
    /// More options for every JVM. A later option wins over an earlier one.
    pub options: Vec<OsString>,
    /// More properties for every server.
    pub properties: String,
}

impl Jvms {
    pub fn new(release: &Release, speed: u32) -> Result<Self, EnvError> {
        Ok(Self {
            children: Mutex::default(),
            folder: TempFolder::new("broker")?,
            release: release.clone(),
            pace: Pace::starting_now(speed),
            options: Vec::new(),
            properties: String::new(),
        })
    }

    pub async fn boot(self, plan: Plan) -> Result<Fleet, EnvError> {
        let pace = self.pace;
        Fleet::boot(plan, Box::new(self), pace).await
    }

    /// A server's `user.home` and `ROCKETMQ_HOME`.
    pub fn home(&self, server: &str) -> PathBuf {
        self.folder.path().join(server)
    }

    /// A broker saves changes to its configuration in this file, so a restart only appends to it.
    fn configure(&self, server: &Server, properties: &str) -> Result<PathBuf, EnvError> {
        let (home, extra) = (self.home(&server.name), &self.properties);
        let file = home.join("server.properties");
        if !file.exists() {
            write_file(&file, format!("{properties}bindAddress={}\n{extra}", server.address.ip()))?;
            let package = match self.release.generation {
                Generation::Four => "ch.qos.logback",
                Generation::Five => "org.apache.rocketmq.logging.ch.qos.logback",
            };
            write_file(&logback_file(&home, server), LOGBACK.replace("PACKAGE", package))?;
        }
        if server.role == Role::Proxy {
            return write_file(&file, properties).map(|()| file);
        }
        let appended = File::options().append(true).open(&file);
        let appended = appended.and_then(|mut it| write!(it, "\n{}", server.port_properties()));
        appended.context(format!("cannot write {}", file.display())).map(|()| file)
    }

    fn command(&self, server: &Server, properties_file: &Path) -> Result<Command, EnvError> {
        let home = self.home(&server.name);
        let (kind, heap_mib, classes) = match server.role {
            Role::NameServer => ("name-server", 128, self.release.options()),
            Role::Broker { .. } => ("broker", 512, self.release.options()),
            Role::Proxy => ("proxy", 512, self.release.proxy_options()?),
        };
        let mut java = jvm::command(&home, heap_mib)?;
        Timebase::Paced(self.pace).impose(&mut java)?;
        java.args(["--add-opens=java.base/java.net=ALL-UNNAMED", "-XX:+ExitOnOutOfMemoryError"]);
        java.arg("-Dtls.server.mode=disabled").arg(jvm::property("rocketmq.home.dir", &home));
        java.arg(jvm::property("rmq.logback.configurationFile", &logback_file(&home, server)));
        if self.pace.speed > 1 {
            let slack = (TIMER_SLACK / self.pace.speed).min(TIMER_SLACK_ON_THE_WALL);
            java.arg(format!("-Dhotfire.timerSlackNanos={}", slack.as_nanos()));
        }
        java.args(classes).args(&self.options);
        java.args(["Launcher", kind]).arg(properties_file);
        Ok(java)
    }

    fn child(&self, server: &str) -> Option<Arc<Child>> {
        self.children().get(server).cloned()
    }

    fn children(&self) -> MutexGuard<'_, BTreeMap<Name, Arc<Child>>> {
        self.children.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Where 4.x insists on finding it.
fn logback_file(home: &Path, server: &Server) -> PathBuf {
    home.join(if server.is_name_server() {
        "conf/logback_namesrv.xml"
    } else {
        "conf/logback_broker.xml"
    })
}

impl Machines for Jvms {
    fn start<'a>(&'a self, server: &'a Server, properties: &'a str) -> Outcome<'a> {
        Box::pin(async move {
            let mut java = self.command(server, &self.configure(server, properties)?)?;
            let child = Child::spawn(&mut java, &self.home(&server.name).join("output.log"))?;
            self.children().insert(server.name.clone(), Arc::new(child));
            Ok(())
        })
    }

    fn signal<'a>(&'a self, server: &'a str, signal: Signal) -> Outcome<'a> {
        Box::pin(async move {
            let Some(child) = self.child(server) else { return Ok(()) };
            match signal {
                Signal::Kill => child.kill(),
                Signal::Stop => child.terminate(),
                Signal::Pause => child.pause(),
                Signal::Unpause => child.resume(),
            }
            let ends = matches!(signal, Signal::Kill | Signal::Stop);
            if ends && wall_clock().timeout(STOP_LIMIT, child.exited()).await.is_none() {
                return Err(
                    EnvError::new(format!("{server} does not stop")).quoting(child.last_lines())
                );
            }
            Ok(())
        })
    }

    fn ending(&self, server: &str) -> Option<String> {
        self.child(server)?.status().map(|status| status.to_string())
    }

    fn last_lines(&self, server: &str) -> String {
        self.child(server).map(|child| child.last_lines()).unwrap_or_default()
    }

    #[cfg(target_os = "linux")]
    fn verify_confined(&self, server: &Server) -> Result<(), EnvError> {
        let process = self.child(&server.name).map_or(0, |child| child.id());
        sockets::verify_loopback(process, server.address.port())
            .map_err(|error| error.within(&server.name))
    }

    /// Without `/proc`, the launcher's own check has to do.
    #[cfg(not(target_os = "linux"))]
    fn verify_confined(&self, _: &Server) -> Result<(), EnvError> {
        Ok(())
    }
}
