//! The client and the broker that a saved failure was found with, so that `replay` can use them.

use serde::{Deserialize, Serialize};

use super::Failure;
use super::options::{Options, key_and_value};
use crate::history::Header;
use crate::results::{Conditions, Results};

/// Begins the comment that a saved scenario has for its origin.
const MARK: &str = "# Found with ";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    client: String,
    /// Each of them, if `client` names several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    clients: Vec<String>,
    broker: String,
    /// Only the vendor's. A saved scenario holds the other settings itself.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    set: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    build_flags: Vec<String>,
}

impl Origin {
    pub fn of_run(results: &Results) -> Self {
        let Conditions { mut settings, build_flags, .. } =
            results.conditions.clone().unwrap_or_default();
        settings.retain(|it| it.starts_with("vendor."));
        let (client, broker) = (results.client.clone(), results.broker.clone());
        Self { client, clients: results.clients.clone(), broker, set: settings, build_flags }
    }

    pub fn of_history(header: &Header) -> Self {
        let clients = header.participants.iter().map(|it| it.client.clone()).collect();
        let (client, broker) = (header.client.clone(), header.broker.clone());
        Self { client, clients, broker, ..Self::default() }
    }

    pub fn of_file(text: &str) -> Option<Self> {
        serde_json::from_str(text.lines().find_map(|line| line.strip_prefix(MARK))?).ok()
    }

    /// The line that [`Self::of_file`] reads.
    pub fn comment(&self) -> String {
        format!("{MARK}{}\n", serde_json::to_string(self).unwrap_or_default())
    }

    /// `options` with this origin, unless they name a client. `target` is as the user gave it.
    pub fn complete(self, options: &Options, target: &str) -> Result<Options, Failure> {
        if !options.client.is_empty() {
            return Ok(options.clone());
        }
        // A file from elsewhere must not choose a program to run, or a server or a secret to use.
        let is_plain = |name: &str, kinds: &[&str]| {
            let (kind, rest) = name.split_once(':').unwrap_or((name, ""));
            !kinds.contains(&kind) && !rest.contains(':')
        };
        let clients = if self.clients.is_empty() { vec![self.client] } else { self.clients };
        let is_harmless = clients.iter().all(|client| is_plain(client, &["exec"]))
            && (options.broker.is_some() || is_plain(&self.broker, &["external", "container"]))
            && self.set.is_empty()
            && self.build_flags.is_empty();
        let set = self.set.iter().filter_map(|it| key_and_value(it).ok());
        let completed = Options {
            client: clients,
            broker: options.broker.clone().or(Some(self.broker)),
            set: set.chain(options.set.clone()).collect(),
            build_flag: [self.build_flags, options.build_flag.clone()].concat(),
            ..options.clone()
        };
        if is_harmless {
            return Ok(completed);
        }
        Err(Failure::usage(format!(
            "{target} was found with flags that hotfire takes only from you. If you trust them, run\n{}",
            completed.command(&["replay", target])
        )))
    }
}
