//! The container engine: reaching it, and removing what hotfire has started in it.

use std::fmt::Display;
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::{Pid, test_kill_process};
use testcontainers::bollard::Docker;
use testcontainers::bollard::query_parameters::{
    ListContainersOptions, ListNetworksOptions, RemoveContainerOptions,
};
use testcontainers::core::client::docker_client_instance;
use tokio::runtime::Runtime;

use crate::cluster::admin::{block_on, wall_clock};
use crate::host::{Context, EnvError, digest, host_name};

/// The labels of every container and network: where its owner runs, and its owner's process id.
pub const MACHINE: &str = "hotfire.machine";
pub const OWNER: &str = "hotfire.owner";
/// The label of a container that names its cluster, and that of a network which names the network.
pub const CLUSTER: &str = "hotfire.cluster";
pub const NETWORK: &str = "hotfire.network";

const GREETING_LIMIT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Engine {
    pub docker: Docker,
    runtime: &'static Runtime,
}

/// testcontainers shares one client, whose connections belong to the runtime that opened them. So
/// all its work runs on one runtime, which outlives every scenario's.
fn runtime() -> Result<&'static Runtime, EnvError> {
    static RUNTIME: OnceLock<Result<Runtime, EnvError>> = OnceLock::new();
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let build = || builder.worker_threads(1).enable_all().build().context("cannot start a runtime");
    RUNTIME.get_or_init(build).as_ref().map_err(EnvError::clone)
}

pub fn failed(cause: impl Display) -> EnvError {
    EnvError::new(format!("the container engine failed: {cause}"))
}

/// The same for all processes that can see each other's ids.
pub fn this_machine() -> String {
    let namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    digest([host_name(), &namespace.to_string_lossy()])
}

impl Engine {
    pub async fn connect() -> Result<Self, EnvError> {
        let runtime = runtime()?;
        let greeting = runtime.spawn(async {
            let docker = docker_client_instance().await.map_err(|error| error.to_string())?;
            docker.ping().await.map(|_| docker).map_err(|error| error.to_string())
        });
        let cause = match wall_clock().timeout(GREETING_LIMIT, greeting).await {
            Some(Ok(Ok(docker))) => return Ok(Self { docker, runtime }),
            Some(Ok(Err(cause))) => cause,
            Some(Err(cause)) => cause.to_string(),
            None => "it does not answer".into(),
        };
        Err(EnvError::new(format!("cannot reach a container engine: {cause}"))
            .advise("start Docker or set DOCKER_HOST; --broker apache:VERSION needs no engine"))
    }

    /// Does `work` on the engine's runtime.
    pub async fn run<T, E, F>(&self, work: impl FnOnce(Docker) -> F) -> Result<T, EnvError>
    where
        T: Send + 'static,
        E: Display + Send + 'static,
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        self.runtime.spawn(work(self.docker.clone())).await.map_err(failed)?.map_err(failed)
    }

    /// Removes this machine's containers, and then its networks, whose `label` passes `test`.
    pub fn remove(&self, label: &str, test: impl Fn(&str) -> bool + Sync) -> Result<(), EnvError> {
        let ours =
            || Some([("label".into(), vec![format!("{MACHINE}={}", this_machine())])].into());
        let containers = ListContainersOptions { all: true, filters: ours(), ..Default::default() };
        let networks = ListNetworksOptions { filters: ours() };
        let passes = |value: Option<&String>| value.is_some_and(|it| test(it));
        // Another run may be removing the same ones; what stays is left to the next run.
        block_on(async || {
            let all = self.run(async |it| it.list_containers(Some(containers)).await).await?;
            let ids = all.into_iter().filter_map(|it| {
                it.id.filter(|_| passes(it.labels.unwrap_or_default().get(label)))
            });
            join_all(ids.map(|id| self.remove_container(id))).await;
            let all = self.run(async |it| it.list_networks(Some(networks)).await).await?;
            let ids = all.into_iter().filter_map(|it| {
                it.id.filter(|_| passes(it.labels.unwrap_or_default().get(label)))
            });
            join_all(ids.map(|id| self.run(async move |it| it.remove_network(&id).await))).await;
            Ok(())
        })
    }

    async fn remove_container(&self, id: String) -> Result<(), EnvError> {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        self.run(async move |docker| docker.remove_container(&id, Some(options)).await).await
    }

    /// Removes the containers and networks of runs that were killed.
    pub fn remove_orphans(&self) -> Result<(), EnvError> {
        let is_dead = |owner: Pid| test_kill_process(owner) == Err(rustix::io::Errno::SRCH);
        let id = |text: &str| Pid::from_raw(text.parse().ok().filter(|id| *id > 0)?);
        self.remove(OWNER, |owner| id(owner).is_some_and(is_dead))
    }
}
