//! A scenario in the making, and the rounds that it is made of.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Space;
use super::dice::Dice;
use super::disturbance::Disturbance;
use super::load::Load;
use super::setup;
use crate::names::{MessageId, Name};
use crate::scenario::nature::Role;
use crate::scenario::{
    Capability, Member, Produce, Scenario, Setting, Settings, Span, Step, Until,
};

/// The longest that a case waits for something that a fault may have prevented.
const PATIENCE: Span = Span::seconds(20);

pub struct Draft<'a> {
    pub space: &'a Space,
    pub dice: &'a mut Dice,
    pub scenario: Scenario,
    /// What the client makes of the scenario's settings.
    pub settings: Settings,
    pub loads: Vec<Load>,
    pub disturbances: Vec<Disturbance>,
    pub members: Vec<Member>,
    pub running: BTreeSet<Name>,
    pub produced: MessageId,
    /// Whether a fault is in force, so that a consumer that starts may never get to pull.
    pub impaired: bool,
}

/// What a load or a disturbance that has begun leaves to do.
#[derive(Default)]
pub struct Sequel {
    /// How long it needs to take effect.
    pub lasts: Span,
    pub ending: Vec<Step>,
}

impl Sequel {
    pub fn after(lasts: Span, ending: impl IntoIterator<Item = Step>) -> Self {
        Self { lasts, ending: ending.into_iter().collect() }
    }
}

impl<'a> Draft<'a> {
    /// `given` is a disturbance that it has beside those that it draws.
    pub fn new(space: &'a Space, dice: &'a mut Dice, given: Option<Disturbance>) -> Self {
        let mut draft = Self {
            space,
            dice,
            scenario: setup::blank(),
            settings: Settings::default(),
            loads: Vec::new(),
            disturbances: Vec::from_iter(given),
            members: Vec::new(),
            running: BTreeSet::new(),
            produced: 0,
            impaired: false,
        };
        draft.set_up();
        draft
    }

    pub fn play(mut self) -> Scenario {
        for _ in 0..self.dice.weighted(&[(5, 1), (4, 2), (1, 3)]) {
            self.round();
        }
        if self.dice.chance(60) {
            // Recovery shows only if something is left to consume.
            let count = self.dice.number(1..=8);
            self.produce_plainly(count);
        }
        self.forget_idle_consumers();
        self.scenario
    }

    fn round(&mut self) {
        let mut disturbances = self.disturbances.clone();
        disturbances.retain(|_| self.dice.chance(75));
        self.dice.shuffle(&mut disturbances);
        let (early, late): (Vec<_>, Vec<_>) =
            disturbances.into_iter().partition(|it| self.dice.chance(it.chance_to_come_first()));
        if self.dice.chance(50) {
            self.start_some();
        }
        let mut sequels: Vec<_> = early.into_iter().map(|it| self.cause(it)).collect();
        let load = self.dice.pick(&self.loads);
        sequels.push(self.apply(load));
        for disturbance in late {
            self.sometimes_wait(40);
            sequels.push(self.cause(disturbance));
        }
        self.wait(sequels.iter().map(|it| it.lasts).max().unwrap_or_default());
        self.dice.shuffle(&mut sequels);
        for sequel in sequels.into_iter().filter(|it| !it.ending.is_empty()) {
            sequel.ending.into_iter().for_each(|step| self.step(step));
            self.sometimes_wait(60);
        }
        self.impaired = false;
        self.start_some();
    }

    /// Leaves out the consumers that never start, and the section if it says nothing.
    fn forget_idle_consumers(&mut self) {
        if self.space.template.is_some() {
            return;
        }
        let declared = std::mem::take(&mut self.scenario.consumers);
        let started: Vec<_> = self.scenario.members().into_iter().map(|it| it.name).collect();
        let kept = declared.into_iter().filter(|(name, _)| started.contains(name));
        self.scenario.consumers = kept.collect();
        self.scenario.drop_empty_consumers();
    }

    pub fn can(&self, capability: Capability) -> bool {
        self.space.declaration.can(capability)
    }

    /// The value that the client runs with, or the default if that is unknown.
    pub fn number(&self, setting: Setting) -> Option<u32> {
        let value = self.settings.get(setting).unwrap_or(setting.definition().default);
        value.number().map(|number| number.try_into().unwrap_or(u32::MAX))
    }

    pub fn step(&mut self, step: Step) {
        match step.nature().role {
            Role::Starts(name) => drop(self.running.insert(name.clone())),
            Role::Stops(name) => drop(self.running.remove(name)),
            Role::Kills(name) => {
                let process = self.members.iter().find(|it| it.name == *name).map(|it| &it.process);
                for member in self.members.iter().filter(|it| Some(&it.process) == process) {
                    self.running.remove(&member.name);
                }
            }
            Role::Undoes if step == Step::Heal && self.scenario.steps.last() == Some(&step) => {
                return;
            }
            Role::Restarts(_) | Role::RestartsInProcess(_) | Role::Waits => {}
            Role::Undoes | Role::Produces(_) | Role::Disturbs | Role::Ordinary => {}
        }
        self.scenario.steps.push(step);
    }

    pub fn wait(&mut self, time: Span) {
        if time > Span::default() {
            self.step(Step::Wait(time.into()));
        }
    }

    pub fn sometimes_wait(&mut self, percent: u32) {
        let time = self.dice.maybe(percent, &[300, 1000, 2000, 3000, 6000, 12_000]);
        self.wait(Span::millis(time.unwrap_or(0)));
    }

    pub fn until(&mut self, until: Until) {
        self.step(Step::Until(Until { within: Some(PATIENCE.into()), ..until }));
    }

    /// Adds the step, and returns the ids of its messages.
    pub fn produce(&mut self, count: u32, step: Produce) -> Range<MessageId> {
        let ids = self.produced..self.produced + count;
        self.produced = ids.end;
        self.step(Step::Produce(Produce { count: count.into(), ..step }));
        ids
    }

    pub fn produce_plainly(&mut self, count: u32) -> Range<MessageId> {
        let step = self.wanted_messages();
        self.produce(count, step)
    }

    /// A step for messages that the first consumer subscribes to.
    pub fn wanted_messages(&mut self) -> Produce {
        let subscribed = self.members.iter().take(1).flat_map(|it| it.subscriptions.clone());
        let Some((topic, expression)) = self.dice.any(&subscribed.collect::<Vec<_>>()) else {
            return Produce { topic: self.some_topic(), ..Produce::default() };
        };
        let tags = expression.split("||").map(str::trim).filter(|tag| !matches!(*tag, "" | "*"));
        let tag = self.dice.any(&tags.map(Name::from).collect::<Vec<_>>());
        Produce { topic: self.named(topic), tag, ..Produce::default() }
    }

    pub fn topic(&mut self) -> Name {
        self.dice.pick(&self.scenario.topics.keys().cloned().collect::<Vec<_>>())
    }

    /// Any topic, as a step names it.
    pub fn some_topic(&mut self) -> Option<Name> {
        let topic = self.topic();
        self.named(topic)
    }

    pub fn named(&self, topic: Name) -> Option<Name> {
        (self.scenario.topics.len() > 1).then_some(topic)
    }
}
