//! The container engine: reaching it, and removing what hotfire has started in it.

use std::fmt::Display;
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::{Pid, test_kill_process};
use testcontainers::bollard::Docker;
use testcontainers::bollard::models::ContainerSummary;
use testcontainers::bollard::query_parameters::{ListContainersOptions, RemoveContainerOptions};
use testcontainers::core::client::docker_client_instance;
use tokio::runtime::Runtime;

use crate::world::cluster::admin::{block_on, wall_clock};
use crate::world::host::{Context, EnvError, digest, host_name};

/// The labels of every container: where its owner runs, its owner's process id, and its cluster.
pub const MACHINE: &str = "hotfire.machine";
pub const OWNER: &str = "hotfire.owner";
pub const CLUSTER: &str = "hotfire.cluster";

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

    /// Removes this machine's containers whose `label` passes `test`.
    pub fn remove(&self, label: &str, test: impl Fn(&str) -> bool + Sync) -> Result<(), EnvError> {
        let filters = [("label".into(), vec![format!("{MACHINE}={}", this_machine())])];
        let ours = ListContainersOptions {
            all: true,
            filters: Some(filters.into()),
            ..Default::default()
        };
        let passes = |it: &ContainerSummary| {
            it.labels.as_ref().and_then(|all| all.get(label)).is_some_and(|it| test(it))
        };
        block_on(async || {
            let all = self.run(async |docker| docker.list_containers(Some(ours)).await).await?;
            let ids = all.into_iter().filter(passes).filter_map(|container| container.id);
            // Another run may be removing the same ones; what stays is left to the next run.
            join_all(ids.map(|id| self.remove_one(id))).await;
            Ok(())
        })
    }

    async fn remove_one(&self, id: String) -> Result<(), EnvError> {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        self.run(async move |docker| docker.remove_container(&id, Some(options)).await).await
    }

    /// Removes the containers of runs that were killed.
    pub fn remove_orphans(&self) -> Result<(), EnvError> {
        let is_dead = |owner: Pid| test_kill_process(owner) == Err(rustix::io::Errno::SRCH);
        let id = |text: &str| Pid::from_raw(text.parse().ok().filter(|id| *id > 0)?);
        self.remove(OWNER, |owner| id(owner).is_some_and(is_dead))
    }
}
