//! One change that makes a scenario smaller, with whatever else has to change with it.

use std::ops::Range;

use serde_json::Value as Json;

use crate::names::{MessageId, Name};
use crate::scenario::nature::instant_step;
use crate::scenario::{Numbers, Scenario, Span, Step, Times};

#[derive(Clone, Debug)]
pub enum Edit {
    RemoveSteps(Range<usize>),
    RemoveRule(usize),
    RemoveConsumer(Name),
    RemoveTopic(Name),
    /// Adds a wait to the one before it.
    JoinWaits(usize),
    /// Leaves a key to its default: a JSON pointer to its map, and the key.
    Unset(String, String),
    /// Takes a share of the messages out of a `produce` step.
    Thin {
        step: usize,
        share: Share,
        from_front: bool,
    },
    /// Takes a share off a wait, or off the number of requests that a fault hits.
    Shorten(usize, Share),
    /// Takes a share off the messages of a rule, or off its attempts.
    Narrow {
        rule: usize,
        share: Share,
        attempts: bool,
    },
    FewerQueues(Name, Share),
}

/// How much to take off a number. At least 1 always stays.
#[derive(Clone, Copy, Debug)]
pub enum Share {
    AllButOne,
    /// One in so many, and at least one.
    OneIn(u32),
}

impl Share {
    fn of(self, whole: u32) -> u32 {
        let most = whole.saturating_sub(1);
        match self {
            Self::AllButOne => most,
            Self::OneIn(parts) => (whole / parts).max(1).min(most),
        }
    }

    fn lower(self, number: &mut u32) {
        *number -= self.of(*number);
    }
}

impl Edit {
    /// The result may be invalid. There is none if the edit no longer fits.
    pub fn apply(&self, scenario: &Scenario) -> Option<Scenario> {
        let mut it = scenario.clone();
        match self {
            Self::RemoveSteps(range) => {
                range.clone().rev().for_each(|index| it.remove_step(index));
            }
            Self::RemoveRule(index) => {
                it.listener.get(*index)?;
                it.listener.remove(*index);
            }
            Self::RemoveConsumer(name) => {
                it.consumers.remove(name);
                it.listener.retain(|rule| rule.consumer.as_ref() != Some(name));
                it.remove_steps_that_name(name);
            }
            Self::RemoveTopic(name) => it.remove_topic(name),
            Self::JoinWaits(second) => it.join_waits(*second)?,
            Self::Unset(map, key) => {
                let mut json = serde_json::to_value(scenario).ok()?;
                json.pointer_mut(map)?.as_object_mut()?.remove(key)?;
                it = serde_json::from_value(json).ok()?;
                it.drop_empty_consumers();
            }
            Self::Thin { step, share, from_front } => it.thin(*step, *share, *from_front)?,
            Self::Shorten(step, share) => it.shorten(*step, *share)?,
            Self::Narrow { rule, share, attempts } => {
                let rule = it.listener.get_mut(*rule)?;
                let numbers = if *attempts { &mut rule.attempt } else { &mut rule.messages };
                let last = numbers.as_mut()?.0.last_mut()?;
                last.end -= share.of(last.end - last.start);
            }
            Self::FewerQueues(name, share) => share.lower(&mut it.topics.get_mut(name)?.queues),
        }
        Some(it)
    }
}

impl Scenario {
    /// Leaves out the `consumers` section if it says nothing that the steps do not.
    pub(in crate::scenario) fn drop_empty_consumers(&mut self) {
        if self.consumers.values().all(|it| *it == Default::default()) {
            self.consumers.clear();
        }
    }

    /// The ids of the messages that a step produces.
    fn ids(&self, index: usize) -> Range<MessageId> {
        let settings = self.consumer.or_defaults();
        let count = |step: &Step| step.produces().map_or(0, |it| it.count.resolve(&settings));
        let first = self.steps.iter().take(index).map(count).sum();
        first..first + self.steps.get(index).map_or(0, count)
    }

    fn remove_step(&mut self, index: usize) {
        if index < self.steps.len() {
            let ids = self.ids(index);
            self.steps.remove(index);
            self.forget(ids);
        }
    }

    fn remove_steps_that_name(&mut self, name: &str) {
        for index in (0..self.steps.len()).rev() {
            let json = self.steps.get(index).and_then(|step| serde_json::to_value(step).ok());
            if json.is_some_and(|json| mentions(&json, name)) {
                self.remove_step(index);
            }
        }
    }

    fn remove_topic(&mut self, name: &Name) {
        self.topics.remove(name);
        for topics in self.consumers.values_mut().filter_map(|it| it.subscribe.as_mut()) {
            topics.remove(name);
        }
        self.remove_steps_that_name(name);
    }

    fn join_waits(&mut self, second: usize) -> Option<()> {
        let settings = self.consumer.or_defaults();
        let [Step::Wait(one), Step::Wait(other)] = self.steps.get_mut(second - 1..=second)? else {
            return None;
        };
        *one = Span(one.resolve(&settings) + other.resolve(&settings)).into();
        self.steps.remove(second);
        Some(())
    }

    fn thin(&mut self, index: usize, share: Share, from_front: bool) -> Option<()> {
        let Range { start, end } = self.ids(index);
        let Step::Produce(produce) = self.steps.get_mut(index)? else { return None };
        let fewer = share.of(end - start);
        produce.count = (end - start - fewer).into();
        self.forget(if from_front { start..start + fewer } else { end - fewer..end });
        Some(())
    }

    fn shorten(&mut self, index: usize, share: Share) -> Option<()> {
        match self.steps.get_mut(index)? {
            Step::Wait(wait) => {
                let time = wait.resolve(&self.consumer.or_defaults());
                let mut seconds = time.as_secs().try_into().ok().filter(|&it| it > 1)?;
                share.lower(&mut seconds);
                *wait = Span::seconds(seconds.into()).into();
            }
            Step::Fault(fault) => match &mut fault.times {
                Times::Count(count) => share.lower(count),
                Times::Always => return None,
            },
            Step::Produce(_) | Step::Until(_) | Step::Release(_) | instant_step!() => return None,
        }
        Some(())
    }

    /// Renumbers the later messages once those of `gone` are no longer produced. What was only
    /// about these goes with them.
    fn forget(&mut self, gone: Range<MessageId>) {
        let stays = |numbers: &mut Option<Numbers>| {
            let Some(Numbers(ranges)) = numbers else { return true };
            let shift = |id: u32| match id {
                u32::MAX => id,
                _ => id - (id.clamp(gone.start, gone.end) - gone.start),
            };
            ranges.iter_mut().for_each(|it| *it = shift(it.start)..shift(it.end));
            ranges.retain(|range| !range.is_empty());
            !ranges.is_empty()
        };
        self.listener.retain_mut(|rule| stays(&mut rule.messages));
        self.steps.retain_mut(|step| step.message_ids().into_iter().all(stays));
    }
}

fn mentions(json: &Json, name: &str) -> bool {
    match json {
        Json::Object(map) => map.values().any(|value| mentions(value, name)),
        value => value == name,
    }
}
