//! What a scenario needs of a client, and what a client declares.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoEnumIterator, IntoStaticStr};

use super::listener::{Action, Rule};
use super::nature::codec_need;
use super::settings::{Setting, Settings};
use super::units::scalar;
use super::unknown;
use super::{Member, Scenario};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumIter,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Capability {
    Broadcasting,
    OrderlyListener,
    /// It sends back messages whose listener outruns the consume timeout.
    Expiry,
    /// It accepts a consume timeout that is no whole number of minutes.
    FineTimeout,
    /// A listener can acknowledge part of a batch.
    AckIndex,
    /// A listener can ask for a delay level.
    DelayLevel,
    /// An orderly listener can ask for a pause.
    AskSuspend,
    ReturnNull,
    Throw,
    /// An orderly listener can return the concurrent failure value.
    RetryLater,
    /// A listener can change the messages that it was given.
    Mutate,
    /// It can subscribe while running.
    Subscribe,
    Unsubscribe,
    Suspend,
    /// One process can hold consumers of several groups.
    SharedProcess,
    RestartInProcess,
    InstanceName,
    Lz4,
    Zstd,
    /// It can sign requests with ACL keys.
    Acl,
    /// It has the style `pull`.
    Pull,
    /// It has the style `pop`.
    Pop,
    /// It has the style `simple`.
    Simple,
}

/// A capability, or a setting that must have the scenario's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Capability(Capability),
    Setting(Setting),
}

impl FromStr for Need {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let capability = Capability::iter().find(|&it| text == <&str>::from(it));
        let names = Capability::iter().map(<&str>::from).chain(Setting::iter().map(<&str>::from));
        (capability.map(Self::Capability).or(text.parse().ok().map(Self::Setting)))
            .ok_or_else(|| unknown("setting or capability", text, names))
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Capability(capability) => capability.fmt(f),
            Self::Setting(setting) => setting.fmt(f),
        }
    }
}

scalar!(Need, "the name of a setting or a capability");

/// Settings that only a remoting consumer has, and without which a scenario would be another.
const OF_REMOTING: [Setting; 2] = [Setting::Namespace, Setting::Producer];

/// What a driver says of its client.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Declaration {
    pub capabilities: BTreeSet<Capability>,
    pub settable: BTreeSet<Setting>,
    /// The values that it is stuck with. A setting in neither list is unknown.
    pub fixed: Settings,
}

impl Declaration {
    /// The declaration of a client that can do and set everything.
    pub fn complete() -> Self {
        let (capabilities, settable) = (Capability::iter().collect(), Setting::iter().collect());
        Self { capabilities, settable, fixed: Settings::default() }
    }

    /// What several clients can all do. A value that one is stuck with counts if the rest can have it too.
    pub fn common(all: &[&Self]) -> Self {
        let mut common = Self::complete();
        common.capabilities.retain(|&it| all.iter().all(|one| one.can(it)));
        common.settable.retain(|it| all.iter().all(|one| one.settable.contains(it)));
        for (setting, &value) in all.iter().flat_map(|one| &one.fixed.0) {
            let has_it = |one: &&Self| {
                one.settable.contains(setting) || one.fixed.get(*setting) == Some(value)
            };
            // The others need not say that they have a client's only style.
            if all.iter().all(has_it) || *setting == Setting::Style {
                common.fixed.0.insert(*setting, value);
            }
        }
        common
    }

    pub fn can(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    /// The values that the client runs with when it is asked for `requested`.
    pub fn effective(&self, requested: &Settings) -> Settings {
        let mut settings = requested.or_defaults();
        let follows_capability = |setting| match setting {
            Setting::Mode | Setting::Orderly => true,
            // A driver with only the usual style need not know that there are others.
            Setting::Style => requested.style().need().is_some(),
            // Over gRPC it is a setting of the group, which the operator makes.
            Setting::MaxRetries => requested.is_grpc(),
            _ => false,
        };
        settings
            .0
            .retain(|&setting, _| self.settable.contains(&setting) || follows_capability(setting));
        if requested.is_grpc() {
            settings.0.retain(|setting, _| !OF_REMOTING.contains(setting));
        }
        if let Some(super::Value::Duration(timeout)) = settings.0.get_mut(&Setting::ConsumeTimeout)
            && !self.can(Capability::FineTimeout)
        {
            *timeout = super::Span::seconds(timeout.as_millis().div_ceil(60_000) * 60);
        }
        self.fixed.with(&settings)
    }

    /// The needs of `scenario` that the client does not meet.
    pub fn unmet(&self, scenario: &Scenario) -> Vec<Need> {
        let members = scenario.members();
        let has_value = |setting, member: &Member| {
            // The style is a need of its own.
            setting == Setting::Style
                || OF_REMOTING.contains(&setting) && member.settings.get(setting).is_none()
                || self.effective(&member.settings).get(setting)
                    == member.settings.or_defaults().get(setting)
        };
        let met = |need: &Need| match *need {
            Need::Capability(capability) => self.can(capability),
            Need::Setting(setting) => members.iter().all(|member| has_value(setting, member)),
        };
        scenario.all_needs().into_iter().filter(|need| !met(need)).collect()
    }
}

impl Scenario {
    /// The needs that it lists, and the capabilities that its consumers, rules and steps use.
    pub fn all_needs(&self) -> BTreeSet<Need> {
        let members = self.members();
        let shares = |one: &Member| {
            members.iter().any(|it| it.name != one.name && it.process == one.process)
        };
        let of_members = members.iter().flat_map(|member| {
            [
                member.settings.broadcasting().then_some(Capability::Broadcasting),
                member.settings.orderly().then_some(Capability::OrderlyListener),
                shares(member).then_some(Capability::SharedProcess),
                member.settings.style().need(),
            ]
        });
        let named = self.consumers.values().filter_map(|consumer| consumer.instance.as_ref());
        let of_names = named
            .map(|name| (name != super::CLIENTS_OWN_INSTANCE).then_some(Capability::InstanceName));
        let of_rules = self.listener.iter().flat_map(rule_needs);
        let used = of_members
            .chain(of_names)
            .chain(of_rules)
            .chain(self.steps.iter().map(|step| step.nature().need));
        let is_waived =
            |it: &Capability| self.despite.iter().any(|&codec| codec_need(codec) == Some(*it));
        let is_set = |&setting: &Setting| {
            let mut values = members.iter().filter_map(|it| it.settings.get(setting));
            values.any(|value| value != setting.definition().default)
        };
        used.flatten()
            .filter(|it| !is_waived(it))
            .map(Need::Capability)
            .chain(OF_REMOTING.into_iter().filter(is_set).map(Need::Setting))
            .chain(self.needs.iter().copied())
            .collect()
    }
}

pub(super) fn action_need(action: Action) -> Option<Capability> {
    match action {
        Action::ReturnNull => Some(Capability::ReturnNull),
        Action::Throw => Some(Capability::Throw),
        Action::RetryLater => Some(Capability::RetryLater),
        Action::Succeed | Action::Fail | Action::Hang => None,
    }
}

fn rule_needs(rule: &Rule) -> [Option<Capability>; 6] {
    [
        action_need(rule.then),
        rule.when_interrupted.and_then(action_need),
        rule.ack.map(|_| Capability::AckIndex),
        rule.delay_level.map(|_| Capability::DelayLevel),
        rule.suspend.map(|_| Capability::AskSuspend),
        rule.mutate.map(|_| Capability::Mutate),
    ]
}
