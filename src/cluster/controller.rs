//! RocketMQ's controller, which runs inside the first name server and gives brokers their roles.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::admin::Admin;
use super::server::{Role, Server};
use crate::names::Name;
use crate::wire::{Body, Frame, request};

/// No election follows from a slow machine or a fast clock. One follows a broker's death at once.
const BROKER_PROPERTIES: &str = "enableControllerMode=true\nallAckInSyncStateSet=true\n\
    brokerId=-1\nbrokerRole=SLAVE\n\
    controllerHeartBeatTimeoutMills=3600000\nhaMaxTimeSlaveNotCatchup=120000\n\
    haHousekeepingInterval=120000\nsyncBrokerMetadataPeriod=2000\ncheckSyncStateSetPeriod=2000\n";

#[derive(Clone, Copy)]
pub struct Controller {
    address: SocketAddr,
}

#[derive(Serialize, Deserialize)]
struct BrokerNames(Vec<Name>);

#[derive(Serialize, Deserialize)]
struct ReplicaTable {
    #[serde(rename = "replicasInfoTable")]
    by_broker: BTreeMap<Name, Replicas>,
}

#[derive(Serialize, Deserialize)]
struct Replicas {
    #[serde(rename = "inSyncReplicas", default)]
    in_sync: Vec<Replica>,
    #[serde(rename = "notInSyncReplicas", default)]
    behind: Vec<Replica>,
}

#[derive(Serialize, Deserialize)]
struct Replica {
    /// A broker whose first request for one times out gets another, so it cannot be foreseen.
    #[serde(rename = "brokerId")]
    id: i64,
    #[serde(rename = "brokerAddress")]
    address: Name,
}

impl Body for BrokerNames {
    const WHAT: &'static str = "a list of broker names";
}

impl Body for ReplicaTable {
    const WHAT: &'static str = "a table of replicas";
}

impl Controller {
    /// It takes the port after its name server's, which is reserved with that one.
    pub fn inside(name_server: &Server) -> Self {
        Self { address: SocketAddr::new(name_server.address.ip(), name_server.address.port() + 1) }
    }

    /// What a server's properties need for it.
    pub fn properties(self, server: &Server) -> String {
        let address = self.address;
        match server.role {
            Role::Broker { .. } => format!("{BROKER_PROPERTIES}controllerAddr={address}\n"),
            Role::NameServer if Self::inside(server).address == address => format!(
                "enableControllerInNamesrv=true\nenableElectUncleanMaster=true\n\
                 controllerDLegerGroup=hotfire\ncontrollerDLegerSelfId=n0\n\
                 controllerDLegerPeers=n0-{address}\nmappedFileSize=1048576\n"
            ),
            Role::NameServer | Role::Proxy => String::new(),
        }
    }

    /// Asks for the server at `address` to be made master. Only the routes show whether it was.
    pub async fn elect(self, admin: &Admin, broker: &Name, address: SocketAddr) {
        let Some(replicas) = self.replicas(admin, broker).await else { return };
        let Some(id) = id_of(replicas.in_sync.iter().chain(&replicas.behind), address) else {
            return;
        };
        let election = Frame::request(request::ELECT_MASTER)
            // It goes by the broker name alone, but insists on the field.
            .with_field("clusterName", Name::from("DefaultCluster"))
            .with_field("brokerName", broker.clone())
            .with_field("brokerId", id)
            .with_field("designateElect", true);
        let _ = admin.call(&self.address.to_string(), election).await;
    }

    /// Whether every record that the master confirms has reached the server at `address`.
    pub async fn is_in_sync(self, admin: &Admin, broker: &Name, address: SocketAddr) -> bool {
        let replicas = self.replicas(admin, broker).await;
        replicas.is_some_and(|it| id_of(it.in_sync.iter(), address).is_some())
    }

    async fn replicas(self, admin: &Admin, broker: &Name) -> Option<Replicas> {
        let question =
            Frame::request(request::REPLICAS).with_json(&BrokerNames(vec![broker.clone()]));
        let reply = admin.demand(&self.address.to_string(), question).await.ok()?;
        reply.json::<ReplicaTable>().ok()?.by_broker.remove(broker)
    }
}

/// The last that the address was given.
fn id_of<'a>(replicas: impl Iterator<Item = &'a Replica>, address: SocketAddr) -> Option<i64> {
    replicas.filter(|it| it.address.parse() == Ok(address)).map(|it| it.id).max()
}
