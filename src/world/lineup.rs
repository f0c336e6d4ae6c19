//! The clients of a run: one, or several that a scenario's processes take in turn.

use std::mem::discriminant;
use std::rc::Rc;
use std::sync::Arc;

use super::{TestbedError, TestbedOptions};
use crate::client::{ClientSpec, Driver, Meter, Vendor};
use crate::consumer::{Policy, Reference, mutants};
use crate::history::Participant;
use crate::names::joint_name;
use crate::scenario::{Declaration, Scenario, Setting, unknown};

const MOST_CLIENTS: usize = 8;
/// Java's and Go's own settings that change the names of topics or groups on the wire.
const RENAMING: [&str; 3] = ["namespace", "consumerGroup", "groupName"];

pub(super) enum Client {
    /// The reference consumer or a mutant, which runs on the scenario's thread.
    Embedded(fn() -> Rc<dyn Policy>),
    Vendor(Arc<Driver>),
}

pub(super) struct Lineup {
    /// At least one.
    pub clients: Vec<Client>,
    /// One for each client.
    pub participants: Vec<Participant>,
    pub name: String,
    /// What all of them can do.
    pub declaration: Declaration,
}

impl Lineup {
    /// What `--client` says, if those clients can share the other options.
    pub fn specs(options: &TestbedOptions) -> Result<Vec<ClientSpec>, String> {
        let specs = options.clients.iter().map(|it| it.parse()).collect::<Result<Vec<_>, _>>()?;
        if specs.len() > MOST_CLIENTS {
            return Err(format!("a run takes at most {MOST_CLIENTS} clients, not {}", specs.len()));
        }
        let vendors = Vec::from_iter(specs.iter().filter_map(|spec| match spec {
            ClientSpec::Vendor(vendor) => Some(vendor),
            ClientSpec::Reference | ClientSpec::Mutant(_) => None,
        }));
        let unlike = vendors.windows(2).find(|it| discriminant(it[0]) != discriminant(it[1]));
        if let Some([one, other]) = unlike
            && !(options.vendor.is_empty() && options.build_flags.is_empty())
        {
            return Err(format!(
                "vendor settings and build flags go to every driver, and {one} and {other} do not take the same"
            ));
        }
        let renames = |key: &&String| RENAMING.iter().any(|it| it.eq_ignore_ascii_case(key));
        if let Some(key) = options.vendor.keys().find(renames)
            && vendors.iter().any(|it| matches!(it, Vendor::Java(_) | Vendor::Go(_)))
        {
            return Err(format!(
                "with vendor.{key} the client would use other names than the scenario's; use \
                 `--set namespace=NAME` for a namespace, and a consumer's `group` for its group"
            ));
        }
        Ok(if specs.is_empty() { vec![ClientSpec::Reference] } else { specs })
    }

    pub fn prepare(specs: &[ClientSpec], options: &TestbedOptions) -> Result<Self, TestbedError> {
        let clients = specs.iter().map(|spec| Client::prepare(spec, options));
        let clients = clients.collect::<Result<Vec<_>, _>>()?;
        let participant = |(spec, client): (&ClientSpec, &Client)| Participant {
            client: spec.to_string(),
            declaration: client.declaration(),
        };
        let participants = Vec::from_iter(specs.iter().zip(&clients).map(participant));
        let speaking = |is_grpc| {
            let declared =
                |it: &&Participant| !it.declaration.settable.contains(&Setting::Protocol);
            participants
                .iter()
                .filter(declared)
                .find(|it| it.declaration.fixed.is_grpc() == is_grpc)
        };
        if let Some((grpc, remoting)) = speaking(true).zip(speaking(false)) {
            return Err(TestbedError::Usage(format!(
                "{} speaks gRPC and {} does not, but a scenario's consumers have one protocol",
                grpc.client, remoting.client
            )));
        }
        let name = joint_name(participants.iter().map(|it| &it.client));
        let declarations = Vec::from_iter(participants.iter().map(|it| &it.declaration));
        Ok(Self { declaration: Declaration::common(&declarations), name, clients, participants })
    }

    pub fn client_of(&self, scenario: &Scenario, process: &str) -> &Client {
        &self.clients[scenario.turn_of(process) % self.clients.len()]
    }

    pub fn drivers(&self) -> impl Iterator<Item = &Driver> {
        self.clients.iter().filter_map(|client| match client {
            Client::Embedded(_) => None,
            Client::Vendor(driver) => Some(&**driver),
        })
    }

    pub fn usable_speed(&self, wanted: u32) -> u32 {
        self.drivers().map(|driver| driver.usable_speed(wanted)).min().unwrap_or(wanted)
    }

    /// What one of the clients lacks for `scenario`.
    pub fn obstacle(&self, scenario: &Scenario) -> Option<String> {
        self.participants.iter().find_map(|Participant { client, declaration }| {
            if let Some((style, protocol)) = declaration.lacking_kind(scenario) {
                return Some(format!(
                    "{client} has no consumer of `style: {style}` and `protocol: {protocol}`"
                ));
            }
            let unmet = Vec::from_iter(declaration.unmet(scenario).iter().map(ToString::to_string));
            (!unmet.is_empty()).then(|| format!("{client} does not support {}", unmet.join(", ")))
        })
    }
}

impl Client {
    fn prepare(spec: &ClientSpec, options: &TestbedOptions) -> Result<Self, TestbedError> {
        let build_flags = &options.build_flags;
        Ok(match spec {
            ClientSpec::Vendor(vendor) if options.coverage && Meter::can_measure(vendor) => {
                Self::Vendor(Driver::prepare_measured(vendor, build_flags)?.into())
            }
            _ if options.coverage => {
                let cause =
                    format!("--coverage measures `java:` and `go:` clients, and not {spec}");
                return Err(TestbedError::Usage(cause));
            }
            ClientSpec::Reference => Self::Embedded(|| Rc::new(Reference)),
            ClientSpec::Mutant(name) => {
                let known = mutants::all().map(|mutant| mutant.name);
                let missing = || TestbedError::Usage(unknown("mutant", name, known));
                Self::Embedded(mutants::find(name).ok_or_else(missing)?.policy)
            }
            ClientSpec::Vendor(vendor) => {
                Self::Vendor(Driver::prepare(vendor, build_flags)?.into())
            }
        })
    }

    fn declaration(&self) -> Declaration {
        match self {
            Self::Embedded(_) => Declaration::complete(),
            Self::Vendor(driver) => driver.declaration(),
        }
    }
}
