//! The scenario of a combination over gRPC.
//!
//! A fault hits three calls of one kind, while a wave of messages meets the listener's outcome in
//! one phase of the consumer's life. A last few messages then show whether it has recovered.

use super::factors::{
    Call, Kind, Limit, Outcome, Phase, Policy, Records, Topology, Trouble, Values,
};
use crate::names::{MESSAGE_GROUP_PROPERTY, MessageId, Name};
use crate::scenario::backoff::Exponential;
use crate::scenario::generate::dice::Dice;
use crate::scenario::generate::setup::blank;
use crate::scenario::{
    Action, Backoff, Compression, Consumer, Effect, Fault, Need, PROXY, Produce, RequestKind, Rule,
    Scenario, Setting, Size, Span, Step, Subscribe, Times, Topic, Until,
};

const TOPIC: &str = "orders";
const LATE_TOPIC: &str = "invoices";
const VICTIM: &str = "a";
const WANTED_TAG: &str = "Aa";
/// It has the hash of the wanted tag.
const OTHER_TAG: &str = "BB";

pub fn write(it: Values, dice: &mut Dice) -> Scenario {
    let mut script = Script { it, scenario: blank(), produced: 0 };
    script.settings();
    script.cast();
    script.play(fault(it, dice));
    script.scenario
}

fn fault(it: Values, dice: &mut Dice) -> Option<Fault> {
    let (request, deadline) = match it.call {
        Call::Receive => (RequestKind::Receive, 40),
        Call::Ack => (RequestKind::Ack, 3),
        Call::Nack if it.kind == Kind::Fifo => (RequestKind::Forward, 3),
        Call::Nack => (RequestKind::Change, 3),
        Call::Route => (RequestKind::Route, 3),
        Call::Heartbeat => (RequestKind::Heartbeat, 3),
        Call::Assignment => (RequestKind::Assignment, 3),
        Call::Settings => (RequestKind::Settings, 3),
        Call::Unregister => (RequestKind::Unregister, 3),
    };
    let effect = match it.fault {
        Trouble::Calm => return None,
        // Internal, a timeout in the proxy, throttled and forbidden.
        Trouble::Refused => Effect::Answer(dice.pick(&[50_001, 50_001, 50_400, 42_900, 40_300])),
        Trouble::Unavailable => Effect::Answer(dice.pick(&[14, 14, 4, 13])),
        Trouble::Dropped => Effect::DropRequest,
        Trouble::Cut => Effect::Cut,
        Trouble::Unanswered => Effect::DropReply,
        Trouble::Broken => Effect::FailReply(14),
        Trouble::Slow => Effect::DelayReply(Span::millis(1500)),
        Trouble::Late => Effect::DelayReply(Span::seconds(deadline + 4)),
    };
    Some(on_victim(request, 3, effect))
}

fn on_victim(request: RequestKind, times: u32, effect: Effect) -> Fault {
    let (consumer, times) = (Some(VICTIM.into()), Times::Count(times));
    Fault { request, consumer, topic: None, queue: None, nth: None, times, effect }
}

struct Script {
    it: Values,
    scenario: Scenario,
    produced: MessageId,
}

impl Script {
    fn settings(&mut self) {
        let Self { it, scenario, .. } = self;
        let limit = match it.limit {
            Limit::Unlimited => None,
            Limit::Count => Some((Setting::TopicMaxMessages, "4")),
            Limit::Size => Some((Setting::TopicMaxSize, "1MiB")),
            Limit::OneThread => Some((Setting::Threads, "1")),
        };
        let (of_kind, clause): (&[_], _) = match it.kind {
            Kind::Push => (&[], "nack-delay"),
            Kind::Fifo => (&[(Setting::Orderly, "true")], "fifo-attempts"),
            Kind::Simple => (
                &[
                    (Setting::Style, "simple"),
                    (Setting::InvisibleTime, "20s"),
                    (Setting::PullBatchSize, "4"),
                ],
                "simple-faithful",
            ),
        };
        let usual = [(Setting::Protocol, "grpc"), (Setting::MaxRetries, "3")];
        for &(setting, value) in usual.iter().chain(of_kind).chain(&limit) {
            let outcome = scenario.consumer.set(setting.into(), value);
            debug_assert_eq!(outcome, Ok(()));
        }
        scenario.needs.extend(limit.map(|(setting, _)| Need::Setting(setting)));
        let of_limit = matches!(it.limit, Limit::Count | Limit::Size).then_some("flow-cache");
        let clauses =
            ["delivery-at-least-once", "lease-one-call", clause].into_iter().chain(of_limit);
        scenario.proves = clauses.map(Into::into).collect();
        let (initial, max) = (Span::seconds(2), Span::seconds(10));
        scenario.broker.backoff = Some(match it.policy {
            Policy::Customized => Backoff::Customized([2, 7, 4].map(Span::seconds).into()),
            Policy::Exponential => {
                Backoff::Exponential(Exponential { initial, max, multiplier: 3 })
            }
            Policy::Brief => Backoff::Customized([400, 2600].map(Span::millis).into()),
        });
    }

    fn cast(&mut self) {
        let tags = self.tags();
        let Self { it, scenario, .. } = self;
        let queues = if it.topology == Topology::Queues { 5 } else { 1 };
        scenario.broker.brokers += u8::from(it.topology == Topology::Brokers);
        scenario.topics = [(TOPIC.into(), Topic { queues, ..Topic::default() })].into();
        if it.topology == Topology::Topics {
            scenario.topics.insert("refunds".into(), Topic::default());
        }
        let subscribe = scenario.topics.keys().map(|it| (it.clone(), tags.clone())).collect();
        let usual = Consumer { subscribe: Some(subscribe), ..Consumer::default() };
        let (group, process) = (Some("auditors".into()), Some(VICTIM.into()));
        let peer = match it.topology {
            Topology::Members => Some(usual.clone()),
            Topology::Groups => Some(Consumer { group, process, ..usual.clone() }),
            _ => None,
        };
        scenario.consumers.insert(VICTIM.into(), usual);
        scenario.consumers.extend(peer.map(|it| ("b".into(), it)));
        if it.phase == Phase::AtChange {
            scenario.topics.insert(LATE_TOPIC.into(), Topic::default());
        }
    }

    fn tags(&self) -> Name {
        if self.it.records == Records::Tagged { "paid || Aa" } else { "*" }.into()
    }

    fn play(&mut self, fault: Option<Fault>) {
        let names = Vec::from_iter(self.scenario.consumers.keys().cloned());
        let (has_fault, fault) = (fault.is_some(), fault.map(Step::Fault));
        if self.it.phase != Phase::AtStart {
            self.steps(names.iter().cloned().map(Step::Start));
            self.ripple();
            self.wait(8);
        }
        let last = match self.it.phase {
            Phase::Steady => {
                self.steps(fault);
                self.wave()
            }
            Phase::AtStart => {
                self.steps(fault);
                let last = self.wave();
                self.steps(names.iter().cloned().map(Step::Launch));
                last
            }
            Phase::AtChange => {
                let tags = Some(self.tags());
                let subscribe = |consumer: &Name| {
                    let (consumer, topic) = (consumer.clone(), LATE_TOPIC.into());
                    Step::Subscribe(Subscribe { consumer, topic, tags: tags.clone() })
                };
                self.steps(fault.into_iter().chain(names.iter().map(subscribe)));
                self.wave()
            }
            Phase::AtStop => {
                let first = self.produced;
                let last = self.wave();
                self.until(
                    Until { delivered: Some((first..first + 1).into()), ..Until::default() },
                    60,
                );
                self.steps(
                    fault
                        .into_iter()
                        .chain([Step::Stop(VICTIM.into()), Step::Launch(VICTIM.into())]),
                );
                last
            }
            Phase::AtRestart => {
                self.steps([Step::KillServer(PROXY.into())]);
                self.wait(5);
                self.steps(fault.into_iter().chain([Step::StartServer(PROXY.into())]));
                let last = self.wave();
                // A client that never sends its settings again shows that in the rows about them.
                // In the others it would only be refused, in a hot loop, for minutes.
                if self.it.call != Call::Settings {
                    self.wait(20);
                    self.steps(names.iter().cloned().map(Step::Restart));
                }
                last
            }
        };
        self.until(Until { delivered: Some((last..last + 1).into()), ..Until::default() }, 120);
        if self.it.call == Call::Unregister && self.it.phase != Phase::AtStop {
            self.steps([Step::Stop(VICTIM.into())]);
        }
        if has_fault && self.it.records != Records::Corrupt {
            // A client that is at ease sends its settings every five minutes.
            let patience = if self.it.call == Call::Settings { 320 } else { 40 };
            self.until(Until { fired: Some(1), ..Until::default() }, patience);
        }
        self.wait(if self.it.outcome == Outcome::Stuck { 80 } else { 35 });
        // A client may have refused to start under the fault.
        self.steps([Step::Heal].into_iter().chain(names.into_iter().map(Step::Start)));
        self.ripple();
    }

    /// Messages for one queue that hold a limit more than twice, with their rules. Returns the last.
    fn wave(&mut self) -> MessageId {
        let Values { records, limit, .. } = self.it;
        let broker = (self.it.topology == Topology::Brokers).then(|| "broker-a".into());
        let mut usual = Produce { queue: Some(0), broker, ..self.wanted(TOPIC) };
        usual.size = (limit == Limit::Size).then_some(Size(200 << 10));
        let mut special = usual.clone();
        match records {
            Records::Plain => {}
            Records::Tagged => special.tag = Some(OTHER_TAG.into()),
            Records::Odd => {
                (special.size, special.tag) = (None, Some("已付".into()));
                special.body = Some("订单 \0 ✓".into());
                special.keys = vec!["键".into(), "k=1".into()];
                special.properties.insert("地区".into(), "华东 1; a=b".into());
            }
            Records::Large => special.size = Some(Size(4 << 20)),
            Records::Compressed => {
                (special.size, special.compress) = (Some(Size(5 << 10)), Some(Compression::Zlib));
            }
            Records::Corrupt => {
                self.steps([Step::Fault(on_victim(RequestKind::Receive, 1, Effect::Corrupt))]);
            }
        }
        let first = self.produced;
        self.produce(4, usual.clone());
        self.produce(1, special);
        self.produce(if limit == Limit::Unlimited { 3 } else { 11 }, usual);
        self.rules(first);
        self.produced - 1
    }

    fn rules(&mut self, first: MessageId) {
        let Values { kind, outcome, call, .. } = self.it;
        let takes = Some(Span::seconds(2).into());
        let calls = |count: u32, then| Rule {
            attempt: Some((1..count + 1).into()),
            then,
            takes: takes.clone(),
            ..Rule::default()
        };
        let extending = Rule { suspend: Some(Span::seconds(25)), ..calls(1, Action::Succeed) };
        let nacked = match kind {
            Kind::Push => calls(1, Action::Fail),
            Kind::Fifo => calls(100, Action::Fail),
            Kind::Simple => extending.clone(),
        };
        let of_outcome = match outcome {
            Outcome::Fails => calls(3, Action::Fail),
            Outcome::Exhausts => calls(100, Action::Fail),
            Outcome::Throws => calls(2, Action::Throw),
            Outcome::Null => calls(2, Action::ReturnNull),
            Outcome::Stuck => {
                Rule { takes: Some(Span::seconds(70).into()), ..calls(1, Action::Succeed) }
            }
            Outcome::Extends => extending,
        };
        let rules = [
            (call == Call::Nack).then_some((first..first + 1, nacked)),
            // The last attempt has code of its own, so one message fails in that way to the end.
            matches!(outcome, Outcome::Throws | Outcome::Null)
                .then(|| (first + 2..first + 3, calls(100, of_outcome.then))),
            Some((first + 1..first + 2, of_outcome)),
            Some((first..self.produced, calls(1, Action::Succeed))),
        ];
        let rules = rules.into_iter().flatten();
        self.scenario
            .listener
            .extend(rules.map(|(ids, it)| Rule { messages: Some(ids.into()), ..it }));
    }

    /// A message for every queue of every topic.
    fn ripple(&mut self) {
        let brokers = u32::from(self.scenario.broker.brokers);
        for (name, topic) in self.scenario.topics.clone() {
            self.produce(topic.queues * brokers, self.wanted(&name));
        }
    }

    fn wanted(&self, topic: &str) -> Produce {
        let mut step = Produce { topic: Some(topic.into()), ..Produce::default() };
        step.tag = (self.it.records == Records::Tagged).then(|| WANTED_TAG.into());
        let group =
            (self.it.kind == Kind::Fifo).then(|| (MESSAGE_GROUP_PROPERTY.into(), "g1".into()));
        step.properties.extend(group);
        step
    }

    fn produce(&mut self, count: u32, step: Produce) {
        self.steps([Step::Produce(Produce { count: count.into(), ..step })]);
        self.produced += count;
    }

    fn until(&mut self, condition: Until, seconds: u64) {
        self.steps([Step::Until(Until {
            within: Some(Span::seconds(seconds).into()),
            ..condition
        })]);
    }

    fn wait(&mut self, seconds: u64) {
        self.steps([Step::Wait(Span::seconds(seconds).into())]);
    }

    fn steps(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.scenario.steps.extend(steps);
    }
}
