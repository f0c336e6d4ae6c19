//! Settings from the command line, which replace a scenario's own.

use serde_json::{Map, Value as Json};
use strum::IntoEnumIterator;

use super::broker::with_implied_unit;
use super::{BrokerSettings, Scenario, Setting, Settings, unknown};
use crate::input::{read_entry, with_look_alike};

/// What `--set` has said.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overrides {
    pub consumer: Settings,
    /// Values by the broker setting's own name, each known to be valid.
    broker: Map<String, Json>,
}

impl Overrides {
    /// Takes a consumer or broker setting, under our name or Java's. `consumer.` or `broker.` may
    /// stand before it.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let (key, value) = (key.trim(), value.trim());
        let set = match key.split_once('.') {
            _ if value.is_empty() => Err("a value is missing after `=`".into()),
            Some(("consumer", name)) => self.consumer.set(name, value),
            Some(("broker", name)) => self.set_broker(name, value),
            _ if key.parse::<Setting>().is_ok() => self.consumer.set(key, value),
            _ => self.set_broker(key, value),
        };
        set.map_err(|cause| with_look_alike(cause, &format!("{key}{value}")))
    }

    fn set_broker(&mut self, name: &str, text: &str) -> Result<(), String> {
        let spelled = with_implied_unit(name, text).unwrap_or_else(|| text.into());
        let alone = read_entry(name, &spelled).map_err(|cause| match cause {
            _ if cause.starts_with("unknown key") => unknown_setting(name),
            _ => format!("`{text}` does not suit `{name}`: {cause}"),
        })?;
        // Java's name and ours are one field, which serde will not take twice.
        let clashes = |ours: &String, value: &Json| {
            let both =
                Map::from_iter([(ours.clone(), value.clone()), (name.into(), value.clone())]);
            let read = serde_json::from_value::<BrokerSettings>(Json::Object(both));
            ours == name
                || read.is_err_and(|error| error.to_string().starts_with("duplicate field"))
        };
        self.broker.extend(fields(&alone).into_iter().filter(|(ours, it)| clashes(ours, it)));
        Ok(())
    }

    /// Puts these values in place of the scenario's and of each of its consumers'.
    pub fn apply(&self, scenario: &mut Scenario) {
        scenario.consumer = scenario.consumer.with(&self.consumer);
        for consumer in scenario.consumers.values_mut() {
            consumer.settings.0.retain(|setting, _| !self.consumer.0.contains_key(setting));
        }
        if self.broker.is_empty() {
            return;
        }
        let mut broker = fields(&scenario.broker);
        broker.extend(self.broker.clone());
        if let Ok(settings) = serde_json::from_value(Json::Object(broker)) {
            scenario.broker = settings;
        }
    }
}

fn fields(settings: &BrokerSettings) -> Map<String, Json> {
    match serde_json::to_value(settings) {
        Ok(Json::Object(fields)) => fields,
        _ => Map::new(),
    }
}

fn unknown_setting(name: &str) -> String {
    let broker = fields(&BrokerSettings::default());
    let java = Setting::iter().filter_map(|setting| setting.definition().java_name);
    let consumer = Setting::iter().map(<&str>::from).chain(java);
    unknown("setting", name, broker.keys().map(String::as_str).chain(consumer.map(|it| it as &str)))
}
