//! Changing a running broker's configuration, as `mqadmin updateBrokerConfig` does.

use std::time::Duration;

use super::service::{Answer, Refusal};
use super::state::Broker;
use crate::wire::codes::permission;
use crate::wire::{Frame, response};

impl Broker {
    /// A real broker takes any key. The model refuses one that would not have its effect here.
    pub fn update_config(&mut self, request: &Frame) -> Answer {
        let text = String::from_utf8_lossy(&request.body);
        for (key, value) in text.lines().filter_map(|line| line.split_once('=')) {
            self.configure(key.trim(), value.trim()).ok_or_else(|| {
                let what =
                    if key == "enablePropertyFilter" { "SQL92 filters" } else { "that setting" };
                Refusal::new(
                    response::NOT_SUPPORTED,
                    format!("{key}={value}: the model does not support {what}"),
                )
            })?;
        }
        self.register();
        Ok(request.success())
    }

    fn configure(&mut self, key: &str, value: &str) -> Option<()> {
        let millis = || value.parse().ok().map(|millis: u32| Duration::from_millis(millis.into()));
        let is_so_already = |flag: bool| (value.parse() == Ok(flag)).then_some(());
        match key {
            "brokerPermission" => {
                self.disk.read_only = match value.parse().ok()? {
                    permission::READ => true,
                    permission::READ_WRITE => false,
                    _ => return None,
                };
            }
            "transactionCheckInterval" => self.disk.transaction_check_interval = millis()?,
            "transactionTimeOut" => self.disk.transaction_timeout = millis()?,
            "autoCreateTopicEnable" => is_so_already(self.site.options.create_topics_on_demand)?,
            "autoCreateSubscriptionGroup" => is_so_already(true)?,
            "enablePropertyFilter" => is_so_already(false)?,
            "brokerIP1" => {
                (value == "localhost" || value.parse() == Ok(self.address.ip())).then_some(())?
            }
            _ => return None,
        }
        Some(())
    }
}
