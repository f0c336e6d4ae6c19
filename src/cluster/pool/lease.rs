//! One scenario's use of a real cluster.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use super::shelf::{Shelf, Slot};
use crate::cluster::external::Tenancy;
use crate::cluster::fleet::Fleet;
use crate::cluster::{Cluster, Control, Losses};
use crate::host::EnvError;
use crate::names::{Credentials, Name};
use crate::net::{LocalFuture, Pace};
use crate::scenario::{BrokerSettings, Generation};

/// Dropping it gives the cluster back, so end the scenario's clients first.
pub struct Lease {
    pub(super) site: Site,
    pub(super) pace: Pace,
    pub(super) generation: Generation,
    pub(super) prefix: String,
    pub(super) settings: BrokerSettings,
}

pub(super) enum Site {
    Own { fleet: Arc<Fleet>, slot: Slot<Arc<Fleet>>, shelf: Shelf<Arc<Fleet>> },
    External(Arc<Tenancy>),
}

impl Lease {
    /// The servers' clock, which the scenario and its clients have to join.
    pub fn pace(&self) -> Pace {
        self.pace
    }

    pub fn generation(&self) -> Generation {
        self.generation
    }

    /// What goes before the name of each topic and group on the wire.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The brokers' real settings. An external broker may differ where the scenario has a default.
    pub fn settings(&self) -> &BrokerSettings {
        &self.settings
    }

    /// The broker names that topics go on.
    pub fn broker_names(&self) -> Vec<Name> {
        match &self.site {
            Site::Own { .. } => self.settings.broker_names(),
            Site::External(tenancy) => vec![tenancy.cluster.broker.clone()],
        }
    }

    pub fn consumer_credentials(&self) -> Option<Credentials> {
        self.tenancy()?.cluster.options.consumer.clone()
    }

    /// Whether the user has made the topics and groups, so that the operator must not.
    pub fn made_beforehand(&self) -> bool {
        self.tenancy().is_some_and(|tenancy| tenancy.cluster.options.names_exist)
    }

    /// Fails if a server is gone though no step ended it. It may block: ask when the scenario is over.
    pub fn health(&self) -> Result<(), EnvError> {
        match &self.site {
            Site::Own { fleet, .. } => fleet.health(),
            Site::External(tenancy) => tenancy.cluster.health(),
        }
    }

    fn tenancy(&self) -> Option<&Tenancy> {
        match &self.site {
            Site::Own { .. } => None,
            Site::External(tenancy) => Some(tenancy),
        }
    }

    fn cluster(&self) -> &dyn Cluster {
        match &self.site {
            Site::Own { fleet, .. } => &**fleet,
            Site::External(tenancy) => &*tenancy.cluster,
        }
    }
}

impl Cluster for Lease {
    fn name_servers(&self) -> Vec<(Name, SocketAddr)> {
        self.cluster().name_servers()
    }

    fn proxy(&self) -> Option<SocketAddr> {
        self.cluster().proxy()
    }

    fn reach(&self, advertised: &str) -> Option<SocketAddr> {
        self.cluster().reach(advertised)
    }

    fn directory(&self) -> Vec<(Name, SocketAddr)> {
        self.cluster().directory()
    }

    fn promote<'a>(&'a self, server: &'a str) -> LocalFuture<'a, io::Result<Option<Losses>>> {
        self.cluster().promote(server)
    }

    fn operator_credentials(&self) -> Option<Credentials> {
        self.cluster().operator_credentials()
    }

    fn control<'a>(&'a self, server: &'a str, action: Control) -> LocalFuture<'a, io::Result<()>> {
        self.cluster().control(server, action)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Site::Own { slot, shelf, .. } = &self.site {
            shelf.give_back(slot);
        }
    }
}
