//! What a world gives the interpreter: a cluster, and a machine for each consumer process.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::cluster::Cluster;
use crate::driver_protocol::HarnessEnd;
use crate::host::EnvError;
use crate::names::{Credentials, Name};
use crate::net::{Clock, LocalFuture, Network, Spawner};
use crate::scenario::{Damage, Scenario};
use crate::tap::{Link, WireNames};

pub struct World {
    pub clock: Clock,
    /// For the interpreter's and the operator's tasks.
    pub spawner: Spawner,
    /// The operator's way to the cluster, which no fault touches.
    pub network: Rc<dyn Network>,
    pub cluster: Rc<dyn Cluster>,
    /// By the name of its process.
    pub machines: BTreeMap<Name, Machine>,
    pub run_settings: RunSettings,
}

/// How a scenario uses its cluster and its client.
#[derive(Default)]
pub struct RunSettings {
    pub names: WireNames,
    /// Whether the cluster's owner has made the topics and groups.
    pub made_beforehand: bool,
    pub consumer_credentials: Option<Credentials>,
    pub vendor_settings: BTreeMap<String, String>,
}

/// Where the incarnations of one process run, one after another, with their tap and their files.
pub struct Machine {
    pub spawner: Spawner,
    /// Between the process and its tap.
    pub loopback: Rc<dyn Network>,
    /// Between the tap and the cluster.
    pub link: Rc<dyn Link>,
    pub launcher: Box<dyn Launcher>,
}

pub type Launched = (Box<dyn Process>, HarnessEnd);

pub trait Launcher {
    fn launch(&self) -> LocalFuture<'_, Result<Launched, EnvError>>;

    fn damage_offsets(&self, how: Damage) -> Result<(), EnvError>;
}

/// One incarnation. It does not outlive its scenario.
pub trait Process {
    fn kill(&self);

    fn set_paused(&self, paused: bool);

    fn exited(&self) -> LocalFuture<'_, ()>;

    /// How it went down, once its reports have ended.
    fn last_words(&self) -> LocalFuture<'_, String>;
}

pub fn process_names(scenario: &Scenario) -> BTreeSet<Name> {
    scenario.members().into_iter().map(|member| member.process).collect()
}
