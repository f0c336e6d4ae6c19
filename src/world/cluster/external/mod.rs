//! A cluster that somebody else runs. Its configuration is read, and never changed.

mod leftovers;
mod options;
mod tenancy;

#[cfg(test)]
mod tests;

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

pub use options::{Options, key_variables};
pub use tenancy::Tenancy;

use super::admin::{self, Admin};
use super::{Cluster, Control, config};
use crate::names::{Credentials, Name};
use crate::net::LocalFuture;
use crate::operator::{Operator, generation_of};
use crate::scenario::{BrokerSettings, Generation, Scenario, Step};
use crate::wire::{ClusterInfo, Frame, Heartbeat, request, response};
use crate::world::host::{EnvError, notice};

/// Short enough for Ctrl-C to end the run in time when the cluster is gone.
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Debug)]
pub struct External {
    name_server: SocketAddr,
    /// The one broker name that scenarios use, and its master's address.
    pub broker: Name,
    master: Name,
    pub generation: Generation,
    /// The master's properties; empty if it does not tell.
    configuration: String,
    pub options: Options,
    leftovers: leftovers::Leftovers,
}

impl External {
    /// Finds a broker through the name server, and tries both pairs of keys on it.
    pub async fn connect(address: &str, options: Options) -> Result<Self, EnvError> {
        let unknown = || {
            EnvError::new(format!("{address} has no IPv4 address")).advise("check the host's name")
        };
        let name_server = admin::resolve(address).ok_or_else(unknown)?;
        let operator = options.operator.as_ref();
        let listed =
            Admin::session(operator, async |admin| admin.brokers(&name_server.to_string()).await)
                .await;
        let (info, _) = listed.map_err(|error| {
            error.advise("check that this is the address of a name server, not of a broker")
        })?;
        let (broker, master) = choose_master(&info, options.broker.as_deref())?;
        let generation = greet(&master, "operator", operator).await?;
        greet(&master, "consumer", options.consumer.as_ref()).await?;
        let configuration =
            Admin::session(operator, async |admin| admin.configuration(&master).await).await;
        let configuration = configuration.unwrap_or_else(|_| {
            notice(&format!(
                "{broker} does not show its configuration; assuming RocketMQ's defaults"
            ));
            String::new()
        });
        let leftovers = Default::default();
        let cluster =
            Self { name_server, broker, master, generation, configuration, options, leftovers };
        cluster.settings(&BrokerSettings::default())?;
        Ok(cluster)
    }

    /// What a scenario that asks for `wanted` gets here.
    pub fn settings(&self, wanted: &BrokerSettings) -> Result<BrokerSettings, EnvError> {
        let assumed = config::lines(&BrokerSettings::default());
        config::overlay(wanted, &(assumed + &self.configuration))
            .map_err(|cause| EnvError::new(cause).within(&self.broker))
    }

    /// Why `scenario` cannot run without control of this cluster.
    pub fn obstacle(&self, scenario: &Scenario) -> Option<String> {
        let wanted = &scenario.broker;
        if wanted.server_names() != BrokerSettings::default().server_names() {
            return Some("it needs several brokers or name servers, and an external cluster lends one of each".into());
        }
        let changes_topics = |step: &Step| matches!(step, Step::Resize(_) | Step::CreateTopic(_));
        let lacks_topics =
            !wanted.create_retry_topics || scenario.topics.values().any(|topic| !topic.exists);
        if self.options.names_exist && (lacks_topics || scenario.steps.iter().any(changes_topics)) {
            return Some(format!(
                "it makes or changes topics as it runs, and {} is set",
                options::NAMES_EXIST
            ));
        }
        let usual = config::properties(&BrokerSettings::default());
        let actual = config::properties(&self.settings(wanted).ok()?);
        let lacking = |(key, value): &(&str, String)| {
            [&usual, &actual].iter().all(|it| it.get(key) != Some(value))
        };
        let (key, value) = config::properties(wanted).into_iter().find(lacking)?;
        Some(format!("it needs a broker with {key}={value}"))
    }

    async fn operate<T>(&self, work: impl AsyncFnOnce(&Operator) -> T) -> T {
        let session = async |admin: &Admin| {
            work(&admin.operator([self.name_server]).with_patience(PATIENCE)).await
        };
        Admin::session(self.options.operator.as_ref(), session).await
    }

    /// Fails if the broker no longer answers.
    pub fn health(&self) -> Result<(), EnvError> {
        admin::block_on(async || {
            greet(&self.master, "operator", self.options.operator.as_ref()).await
        })
        .map(drop)
    }
}

fn choose_master(info: &ClusterInfo, wanted: Option<&str>) -> Result<(Name, Name), EnvError> {
    let mut masters =
        info.brokers.iter().filter_map(|(name, it)| Some((name.clone(), it.master()?.clone())));
    masters.find(|(name, _)| wanted.is_none_or(|wanted| name == wanted)).ok_or_else(|| {
        let named = wanted.map(|name| format!(" of {name:?}")).unwrap_or_default();
        EnvError::new(format!("the name server knows no master{named}"))
            .advise("check that the broker runs, and that its namesrvAddr lists this name server")
    })
}

/// Sends a heartbeat that names no group. It changes nothing, and needs only keys that are valid.
async fn greet(
    master: &str,
    who: &str,
    keys: Option<&Credentials>,
) -> Result<Generation, EnvError> {
    let heartbeat = Heartbeat { client_id: "hotfire".into(), consumers: Vec::new() };
    let heartbeat = Frame::request(request::HEARTBEAT).with_json(&heartbeat);
    let reply = Admin::session(keys, async |admin| admin.call(master, heartbeat).await).await?;
    if reply.code == response::SUCCESS {
        return Ok(generation_of(&reply));
    }
    let variables = options::key_variables(who).join(" and ");
    let (problem, advice) = match keys {
        Some(_) => (format!("refuses the {who}'s keys"), format!("check {variables}")),
        None => (
            format!("refuses the {who}, who has no keys"),
            format!("if its ACL is on, set {variables}"),
        ),
    };
    let error = EnvError::new(format!("the broker at {master} {problem} (code {})", reply.code));
    Err(error.quoting(admin::printable(&reply.remark, keys)).advise(advice))
}

impl Cluster for External {
    fn name_servers(&self) -> Vec<(Name, SocketAddr)> {
        BrokerSettings::default()
            .name_server_names()
            .into_iter()
            .map(|it| (it, self.name_server))
            .collect()
    }

    fn reach(&self, advertised: &str) -> Option<SocketAddr> {
        admin::resolve(advertised)
    }

    fn operator_credentials(&self) -> Option<Credentials> {
        self.options.operator.clone()
    }

    fn control<'a>(&'a self, server: &'a str, _: Control) -> LocalFuture<'a, io::Result<()>> {
        let refusal = format!("{server} belongs to an external cluster");
        Box::pin(async { Err(io::Error::new(io::ErrorKind::Unsupported, refusal)) })
    }
}
