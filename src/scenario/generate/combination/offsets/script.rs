//! The listener and the steps of a combination.
//!
//! Two waves of messages go mostly to one busy queue, and each holds its limit several times over.
//! The first passes in peace. The fault strikes in the middle of the second. A few plain messages
//! then show whether the consumer has recovered, or has leaked its room away.

use super::cast::{COLLIDING_TAG, NEWCOMER, TOPIC, VICTIM, WANTED_TAG, cast};
use super::factors::{Batch, Limit, Outcome, Records, Start, Values};
use super::trouble::{Strike, strike};
use crate::names::{MessageId, Name};
use crate::scenario::generate::dice::Dice;
use crate::scenario::{
    Action, Compression, Mutation, Numbers, Produce, Release, Rule, Scenario, Size, Span, Step,
    Until,
};

/// A limit of 1 MiB stops pulls at 2 MiB, which is 21 of these.
const LARGE_BODY: Size = Size(100 << 10);
const WAVE: u32 = 48;
/// For each queue but the busy one.
const RIPPLE: u32 = 2;
const PATIENCE: Span = Span::seconds(150);

pub fn write(combination: Values, dice: &mut Dice) -> Scenario {
    let scenario = cast(combination);
    let strike = strike(combination, &scenario, dice);
    let mut script = Script { combination, scenario, dice, produced: 0 };
    script.calm_wave();
    script.troubled_wave(strike);
    script.recovery();
    script.scenario
}

struct Script<'a> {
    combination: Values,
    scenario: Scenario,
    dice: &'a mut Dice,
    produced: MessageId,
}

impl Script<'_> {
    fn calm_wave(&mut self) {
        // A backlog comes in full replies, but a consumer that starts at the end would skip it.
        let wave = if self.combination.start == Start::Last {
            self.ripple();
            self.start_all();
            self.wait(Span::seconds(25));
            self.wave()
        } else {
            let wave = self.wave();
            self.start_all();
            wave
        };
        self.wait(self.hang_time());
        self.end_wave(&wave, Action::Succeed);
    }

    fn troubled_wave(&mut self, Strike { before, during, lasts, after }: Strike) {
        self.scenario.steps.extend(before);
        if self.combination.fault.strikes_send_backs() {
            // Whatever the outcome, the wave's first message is handed back.
            let attempts = if self.combination.mode.is_orderly() { 1000 } else { 1 };
            self.rule(&[self.produced], first_calls(attempts, Action::Fail));
        }
        let wave = self.wave();
        self.until_delivered(&wave[..1]);
        self.wait(Span::seconds(3));
        self.scenario.steps.extend(during);
        // Whatever the outcome, a call is under way and then fails while the fault lasts.
        let trickle = self.produce(6, Produce { every: Some(Span::seconds(2)), ..self.wanted() });
        let takes = Some(Span::seconds(3).into());
        self.rule(&trickle[..2], Rule { takes, ..first_calls(1, Action::Fail) });
        self.wait(lasts.max(self.hang_time()));
        self.scenario.steps.extend(after);
        self.end_wave(&wave, Action::Fail);
    }

    fn recovery(&mut self) {
        let rest = self.dice.seconds(&[10, 35]);
        self.wait(rest);
        if self.combination.mode.is_broadcast() {
            // Local offsets show only in where the next start reads on.
            self.scenario.steps.push(Step::Stop(VICTIM.into()));
            self.ripple();
            self.scenario.steps.push(Step::Start(VICTIM.into()));
        }
        self.ripple();
    }

    fn start_all(&mut self) {
        let names = self.scenario.consumers.keys().filter(|&name| name != NEWCOMER);
        self.scenario.steps.extend(names.cloned().map(Step::Start));
    }

    /// Produces a wave with the rules for it, and returns those of its messages on the busy queue.
    fn wave(&mut self) -> Vec<MessageId> {
        let mut step = self.busy();
        if self.combination.limit.is_of_size() {
            step.size = Some(LARGE_BODY);
        }
        let mut wave = Vec::new();
        if self.combination.records == Records::Tagged {
            for _ in 0..2 {
                wave.extend(self.produce(WAVE / 2, step.clone()));
                self.produce(3, Produce { tag: Some(COLLIDING_TAG.into()), ..step.clone() });
                self.produce(9, Produce { tag: None, ..self.busy() });
            }
        } else {
            wave = self.produce(WAVE, step);
        }
        let ripple = self.ripple();
        self.outcome(&wave, &ripple);
        let mutate = self.mutation();
        self.rule(&wave, Rule { takes: Some(self.pace().into()), mutate, ..Rule::default() });
        wave
    }

    /// A few messages for every queue of every topic.
    fn ripple(&mut self) -> Vec<MessageId> {
        let brokers = u32::from(self.scenario.broker.brokers);
        let mut ids = Vec::new();
        for (name, topic) in self.scenario.topics.clone() {
            let step = Produce { topic: self.named(&name), ..self.wanted() };
            ids.extend(self.produce(RIPPLE * topic.queues * brokers, step));
        }
        ids
    }

    fn outcome(&mut self, wave: &[MessageId], ripple: &[MessageId]) {
        // Runs of five, so that batches hold some, all or none of them, and more than a limit in all.
        let runs = wave[1..].chunks(12).flat_map(|run| &run[..5]);
        let many: Vec<_> = runs.chain(ripple.iter().rev().take(2)).copied().collect();
        let (orderly, takes) = (self.combination.mode.is_orderly(), Some(self.pace().into()));
        let failing = |attempts, then| Rule { takes: takes.clone(), ..first_calls(attempts, then) };
        let slow = |seconds| Rule { takes: Some(Span::seconds(seconds).into()), ..Rule::default() };
        let hanging = first_calls(1, Action::Hang);
        match self.combination.outcome {
            Outcome::Fails => self.rule(&many, failing(2, Action::Fail)),
            Outcome::Throws => self.rule(&many, failing(1, Action::Throw)),
            Outcome::Null => self.rule(&many, failing(1, Action::ReturnNull)),
            Outcome::Exhausts => {
                self.rule(&many, Rule { attempt: None, ..failing(1, Action::Fail) })
            }
            Outcome::Slow => {
                self.rule(&wave[..1], slow(12));
                self.rule(&many, slow(if orderly { 3 } else { 5 }));
            }
            Outcome::Partial => {
                let is_single = self.combination.batch == Batch::Batch1;
                let ack = if is_single { 0 } else { self.dice.number(1..=2) };
                self.rule(&many, Rule { ack: Some(ack), ..failing(1, Action::Succeed) });
            }
            Outcome::Asks if orderly => {
                let asking = |pause| Rule { suspend: Some(pause), ..failing(1, Action::Fail) };
                self.rule(&many[..1], asking(Span::seconds(40)));
                let pause = self.dice.pick(&[1, 900]);
                self.rule(&many, asking(Span::millis(pause)));
            }
            Outcome::Asks => {
                let asking = |level| Rule { delay_level: Some(level), ..failing(1, Action::Fail) };
                self.rule(&many[..1], asking(-1));
                self.rule(&many, asking(2));
            }
            Outcome::Mutates => {
                let mutate = self.mutation();
                self.rule(&many, Rule { mutate, ..failing(1, Action::Fail) });
            }
            Outcome::Stuck => self.rule(&wave[1..2], hanging),
            Outcome::Expires if self.combination.limit == Limit::OneThread => {
                self.rule(&wave[1..3], hanging);
            }
            // More than two sweeps take, and twice what any limit holds.
            Outcome::Expires => self.rule(&wave[1..44], hanging),
        }
    }

    fn mutation(&mut self) -> Option<Mutation> {
        let Values { outcome, limit, .. } = self.combination;
        let kinds = [Mutation::Body, Mutation::Topic, Mutation::Properties];
        let kinds = if limit.is_of_size() { &kinds[..1] } else { &kinds };
        (outcome == Outcome::Mutates).then(|| self.dice.pick(kinds))
    }

    /// How long a call takes, so that messages come faster than they go.
    fn pace(&self) -> Span {
        let Values { mode, limit, batch, .. } = self.combination;
        Span::millis(match (mode.is_orderly(), batch) {
            _ if limit == Limit::OneThread => 500,
            (true, Batch::Batch1) => 500,
            (true, Batch::Batch3) | (false, Batch::Batch1) => 1500,
            (true, Batch::Batch40) | (false, Batch::Batch3 | Batch::Batch40) => 4000,
        })
    }

    /// Longer than a long poll for a stuck call, and than two sweeps for calls that expire.
    fn hang_time(&self) -> Span {
        match self.combination.outcome {
            Outcome::Stuck => Span::seconds(50),
            Outcome::Expires => Span::seconds(190),
            _ => Span::default(),
        }
    }

    fn end_wave(&mut self, wave: &[MessageId], then: Action) {
        if self.hang_time() > Span::default() {
            // A call that a limit has kept back begins to hang only after the others have ended.
            for _ in 0..if self.combination.outcome == Outcome::Expires { 4 } else { 1 } {
                self.scenario.steps.push(Step::Release(Release { then, ..Release::default() }));
                self.wait(Span::seconds(3));
            }
        }
        self.until_delivered(&wave[wave.len() - 1..]);
        self.wait(Span::seconds(12));
    }

    /// A step for messages that the consumers subscribe to.
    fn wanted(&self) -> Produce {
        let mut step = Produce { topic: self.named(TOPIC), ..Produce::default() };
        match self.combination.records {
            Records::Tagged => step.tag = Some(WANTED_TAG.into()),
            Records::Compressed => {
                (step.size, step.compress) = (Some(Size(5 << 10)), Some(Compression::Zlib));
            }
            Records::Plain | Records::Ipv6 | Records::Transactional => {}
        }
        step.keys = vec!["order-1".into(), "cart-7".into()];
        step.properties.insert("region".into(), "east".into());
        step
    }

    fn busy(&self) -> Produce {
        let brokers = self.scenario.broker.broker_names();
        let broker = brokers.first().filter(|_| brokers.len() > 1).cloned();
        Produce { queue: Some(0), broker, ..self.wanted() }
    }

    fn named(&self, topic: &str) -> Option<Name> {
        (self.scenario.topics.len() > 1).then(|| topic.into())
    }

    fn produce(&mut self, count: u32, step: Produce) -> Vec<MessageId> {
        self.scenario.steps.push(Step::Produce(Produce { count: count.into(), ..step }));
        self.produced += count;
        (self.produced - count..self.produced).collect()
    }

    fn rule(&mut self, ids: &[MessageId], rule: Rule) {
        self.scenario.listener.push(Rule { messages: Some(numbers(ids)), ..rule });
    }

    fn wait(&mut self, time: Span) {
        self.scenario.steps.extend((time > Span::default()).then(|| Step::Wait(time.into())));
    }

    fn until_delivered(&mut self, ids: &[MessageId]) {
        let (delivered, within) = (Some(numbers(ids)), Some(PATIENCE.into()));
        self.scenario.steps.push(Step::Until(Until { delivered, within, ..Until::default() }));
    }
}

fn first_calls(count: u32, then: Action) -> Rule {
    Rule { attempt: Some((1..count + 1).into()), then, ..Rule::default() }
}

fn numbers(ids: &[MessageId]) -> Numbers {
    let mut ids = ids.to_vec();
    ids.sort_unstable();
    ids.into_iter().collect()
}
