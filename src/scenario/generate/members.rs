//! Disturbances of consumers: they come, go, restart, freeze and change their minds.

use super::disturbance::Disturbance;
use super::draft::{Draft, Sequel};
use crate::names::Name;
use crate::scenario::{Capability, Damage, DamageOffsets, Step, Subscribe, Unsubscribe};

impl Draft<'_> {
    /// Makes sure that a consumer runs.
    pub fn start_some(&mut self) {
        if !self.running.is_empty() {
            return;
        }
        // Somebody has to be left to join.
        let others = if self.disturbances.contains(&Disturbance::Join) { 15 } else { 85 };
        for (index, name) in self.idle().into_iter().enumerate() {
            if index == 0 || self.dice.chance(others) {
                self.start(name);
            }
        }
    }

    fn start(&mut self, name: Name) {
        let step = self.starting(name);
        self.step(step);
    }

    fn starting(&mut self, name: Name) -> Step {
        if self.impaired || self.dice.chance(25) { Step::Launch(name) } else { Step::Start(name) }
    }

    fn idle(&self) -> Vec<Name> {
        let names = self.members.iter().map(|member| &member.name);
        names.filter(|name| !self.running.contains(*name)).cloned().collect()
    }

    /// A consumer that runs, if need be from now on.
    pub fn victim(&mut self) -> Name {
        self.start_some();
        self.dice.pick(&self.running.iter().cloned().collect::<Vec<_>>())
    }

    fn departure(&mut self, name: Name) -> Step {
        if self.dice.chance(60) { Step::Stop(name) } else { Step::Kill(name) }
    }

    pub fn join(&mut self) -> Sequel {
        self.start_some();
        let idle = self.idle();
        let Some(name) = self.dice.any(&idle) else { return self.leave() };
        // An orderly newcomer cannot pull while a call holds its queues.
        let waits = !self.settings.orderly();
        let step = if waits { self.starting(name.clone()) } else { Step::Launch(name.clone()) };
        self.step(step);
        let lasts = self.dice.seconds(&[3, 10, 30, 50]);
        if self.dice.chance(20) {
            // Its queues return to their owner, whose calls may still run.
            let stay = self.dice.seconds(&[1, 4, 25]);
            self.wait(stay);
            self.step(Step::Stop(name));
        }
        Sequel::after(lasts, [])
    }

    pub fn leave(&mut self) -> Sequel {
        let name = self.victim();
        let step = self.departure(name.clone());
        self.step(step);
        let returns = self.dice.chance(40).then_some(Step::Launch(name));
        Sequel::after(self.dice.seconds(&[3, 10, 30]), returns)
    }

    pub fn restart(&mut self) -> Sequel {
        let name = self.victim();
        // Offsets are first persisted after 10 s, and a backup needs a second time.
        let usual = if self.settings.broadcasting() { 22 } else { 0 };
        let lead = self.dice.seconds(&[0, 3, 12, 22, usual, usual]);
        self.wait(lead);
        let plain = !self.impaired && !self.settings.orderly();
        match self.dice.number(1..=10) {
            1 if plain => self.step(Step::Restart(name)),
            2 if plain && self.can(Capability::RestartInProcess) => {
                self.step(Step::RestartInProcess(name));
            }
            _ => {
                let step = self.departure(name.clone());
                self.step(step);
                self.while_away(&name);
                self.start(name);
            }
        }
        Sequel::after(self.dice.seconds(&[2, 8, 25]), [])
    }

    fn while_away(&mut self, name: &Name) {
        if self.dice.chance(70) {
            let count = self.dice.number(1..=16);
            self.produce_plainly(count);
        }
        if self.dice.chance(15) {
            self.trim();
        }
        let damages = [Damage::Torn, Damage::Empty, Damage::Missing, Damage::Wiped];
        if let Some(how) = self.dice.maybe(50, &damages).filter(|_| self.settings.broadcasting()) {
            self.step(Step::DamageOffsets(DamageOffsets { consumer: name.clone(), how }));
        }
        if self.dice.chance(6) && self.can(Capability::InstanceName) {
            self.step(Step::NewIdentity(name.clone()));
        }
        self.sometimes_wait(30);
    }

    pub fn freeze(&mut self) -> Sequel {
        let name = self.victim();
        self.step(Step::Pause(name.clone()));
        Sequel::after(self.outage(), [Step::Unpause(name)])
    }

    pub fn suspend(&mut self) -> Sequel {
        let name = self.victim();
        self.step(Step::Suspend(name.clone()));
        Sequel::after(self.outage(), [Step::Resume(name)])
    }

    /// Every running member drops a topic and takes it again, or just subscribes anew.
    pub fn resubscribe(&mut self) -> Sequel {
        self.start_some();
        let topic = self.topic();
        let drops = self.can(Capability::Unsubscribe) && self.dice.chance(75);
        let other_tags = self.dice.maybe(25, &["*", "paid"]).map(Name::from);
        let other_tags = other_tags.filter(|_| self.space.template.is_none());
        let mut ending = Vec::new();
        for member in self.members.clone() {
            let (consumer, topic) = (member.name, topic.clone());
            let Some(tags) = member.subscriptions.get(&topic) else { continue };
            if !self.running.contains(&consumer) {
                continue;
            }
            if drops {
                let (consumer, topic) = (consumer.clone(), topic.clone());
                self.step(Step::Unsubscribe(Unsubscribe { consumer, topic }));
            }
            let tags = Some(other_tags.clone().unwrap_or(tags.clone())).filter(|tags| tags != "*");
            ending.push(Step::Subscribe(Subscribe { consumer, topic, tags }));
        }
        let count = self.dice.number(1..=6);
        self.produce_plainly(count);
        Sequel::after(self.dice.seconds(&[2, 25, 40]), ending)
    }
}
