//! One real server: its place in the cluster, and the properties that put it there.

use std::net::SocketAddr;

use super::config;
use crate::names::Name;
use crate::scenario::BrokerSettings;
use crate::wire::MASTER_ID;

const COMMON_PROPERTIES: &str = include_str!("assets/broker.properties");

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    NameServer,
    /// `name` is the broker name, which a slave shares with its master. `id` is the one that it
    /// has without a controller.
    Broker {
        name: Name,
        id: i64,
    },
    Proxy,
}

#[derive(Clone, Debug)]
pub struct Server {
    pub name: Name,
    pub role: Role,
    pub address: SocketAddr,
}

/// Each server's name and role, in an order in which they can start.
pub fn roles(settings: &BrokerSettings) -> Vec<(Name, Role)> {
    let name_servers =
        settings.name_server_names().into_iter().map(|name| (name, Role::NameServer));
    let mut brokers = Vec::new();
    for name in settings.broker_names() {
        let replicas = settings.replicas_of(&name).into_iter().zip(MASTER_ID..);
        brokers.extend(replicas.map(|(server, id)| (id, server, name.clone())));
    }
    brokers.sort();
    let broker = |(id, server, name)| (server, Role::Broker { name, id });
    name_servers.chain(brokers.into_iter().map(broker)).collect()
}

impl Server {
    pub fn is_name_server(&self) -> bool {
        self.role == Role::NameServer
    }

    /// Its properties, but for [`Self::port_properties`]. Its store goes under `user.home`.
    pub fn properties(&self, settings: &BrokerSettings, cluster: &[Server]) -> String {
        let name_servers = cluster.iter().filter(|server| server.is_name_server());
        let name_servers: Vec<_> = name_servers.map(|server| server.address.to_string()).collect();
        let (name, id) = match &self.role {
            Role::NameServer => return "scanAvailableNameSrv=false\n".into(),
            Role::Proxy => return self.proxy_configuration(&name_servers.join(";")),
            Role::Broker { name, id } => (name, id),
        };
        let role = if *id == MASTER_ID { "ASYNC_MASTER" } else { "SLAVE" };
        format!(
            "{COMMON_PROPERTIES}\n{}brokerName={name}\nbrokerId={id}\nbrokerRole={role}\n\
             brokerIP1={ip}\nbrokerIP2={ip}\nnamesrvAddr={}\nslaveReadEnable={}\n",
            config::lines(settings),
            name_servers.join(";"),
            settings.slaves_of(name) > 0,
            ip = self.address.ip(),
        )
    }

    /// A proxy reads JSON. In its local mode it loses acks, which no client should be charged with.
    fn proxy_configuration(&self, name_servers: &str) -> String {
        let configuration = serde_json::json!({
            "proxyMode": "CLUSTER",
            "rocketMQClusterName": "DefaultCluster",
            "namesrvAddr": name_servers,
            "grpcServerPort": self.address.port(),
            "useEndpointPortFromRequest": true,
            "localServeAddr": self.address.ip(),
            "remotingAccessAddr": self.address.ip(),
            "enablePrintJstack": false,
        });
        configuration.to_string()
    }

    /// The lines that change when it moves. Later lines of a file win over earlier ones.
    pub fn port_properties(&self) -> String {
        let port = self.address.port();
        format!("listenPort={port}\nhaListenPort={}\n", port + 1)
    }
}
