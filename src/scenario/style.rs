//! How a consumer gets its messages.

use super::{Capability, Declaration, Scenario, Setting, Settings, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// It shares out queues, pulls them, and commits offsets.
    Push,
    /// A push consumer in POP mode: the broker leases it messages, and it acks each.
    Pop,
}

impl Style {
    /// What a client must be able to do to have this style.
    pub fn need(self) -> Option<Capability> {
        match self {
            Self::Push => None,
            Self::Pop => Some(Capability::Pop),
        }
    }
}

impl Settings {
    pub fn style(&self) -> Style {
        match self.get(Setting::Style) {
            Some(Value::Choice("pop")) => Style::Pop,
            _ => Style::Push,
        }
    }

    /// Whether the consumer acks single messages, in place of committing offsets.
    pub fn holds_leases(&self) -> bool {
        match self.style() {
            Style::Push => false,
            Style::Pop => true,
        }
    }
}

impl Scenario {
    /// Whether its consumers hold leases. In a valid scenario all do, or none.
    pub fn holds_leases(&self) -> bool {
        self.first_settings().holds_leases()
    }

    /// The settings of its first consumer.
    pub fn first_settings(&self) -> Settings {
        let own = self.consumers.values().next().map(|it| &it.settings);
        own.map_or_else(|| self.consumer.clone(), |own| self.consumer.with(own))
    }
}

impl Declaration {
    /// Whether the client has the style of every consumer. If not, the scenario is not about it.
    pub fn speaks(&self, scenario: &Scenario) -> bool {
        let has = |settings: &Settings| settings.style().need().is_none_or(|it| self.can(it));
        scenario.members().iter().all(|member| has(&member.settings))
    }
}
