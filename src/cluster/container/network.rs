//! The network of one run's containers, which no other container can reach.

use std::sync::atomic::{AtomicU32, Ordering};

use testcontainers::bollard::models::NetworkCreateRequest;

use super::engine::{Engine, MACHINE, NETWORK, OWNER, this_machine};
use crate::host::EnvError;

/// A cluster's servers meet on its own loopback, so they need neither each other nor the outside.
const BRIDGE_OPTIONS: [(&str, &str); 2] = [
    ("com.docker.network.bridge.enable_icc", "false"),
    ("com.docker.network.bridge.enable_ip_masquerade", "false"),
];

/// One serves all of a run's clusters, since an engine has addresses for only about thirty.
/// Dropping it removes it.
pub struct Network {
    engine: Engine,
    pub name: String,
}

impl Network {
    pub async fn create(engine: &Engine) -> Result<Self, EnvError> {
        static CREATED: AtomicU32 = AtomicU32::new(0);
        let (machine, owner) = (this_machine(), std::process::id().to_string());
        let name = format!("hotfire-{machine}-{owner}-{}", CREATED.fetch_add(1, Ordering::Relaxed));
        let labels = [(MACHINE, machine), (OWNER, owner), (NETWORK, name.clone())];
        let request = NetworkCreateRequest {
            name: name.clone(),
            driver: Some("bridge".into()),
            options: Some(BRIDGE_OPTIONS.map(|(key, value)| (key.into(), value.into())).into()),
            labels: Some(labels.map(|(key, value)| (key.into(), value)).into()),
            ..Default::default()
        };
        let created = engine.run(async move |docker| docker.create_network(request).await).await;
        created.map_err(|error| error.within("cannot make a network for the brokers"))?;
        Ok(Self { engine: engine.clone(), name })
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        // If the engine is gone, the next run removes it.
        let _ = self.engine.remove(NETWORK, |name| name == self.name);
    }
}
