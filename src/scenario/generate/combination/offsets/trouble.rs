//! The steps of each fault of a combination.

use super::cast::{NEWCOMER, TOPIC, VICTIM};
use super::factors::{Topology, Trouble, Values, Wiring};
use crate::names::Name;
use crate::scenario::generate::dice::Dice;
use crate::scenario::{
    Effect, End, Fault, RequestKind, ResetOffset, Resize, Scenario, Span, Step, Subscribe, Times,
    Trim, Unsubscribe,
};

const BROKER: &str = "broker-a";
const REFUSAL: Effect = Effect::Answer(1);

/// A fault's steps, by when they come in the wave that it strikes.
#[derive(Default)]
pub struct Strike {
    pub before: Vec<Step>,
    pub during: Vec<Step>,
    pub lasts: Span,
    pub after: Vec<Step>,
}

impl Strike {
    fn of(during: impl Into<Vec<Step>>, seconds: u64, after: impl Into<Vec<Step>>) -> Self {
        let lasts = Span::seconds(seconds);
        Self { before: Vec::new(), during: during.into(), lasts, after: after.into() }
    }
}

/// Each outage is just longer than the timeout, lease or period that makes it matter.
pub fn strike(it: Values, scenario: &Scenario, dice: &mut Dice) -> Strike {
    use RequestKind::{Commit, Heartbeat, Lock, Members, Pull, QueryOffset, Route};
    use Step::{
        Heal, Hold, Kill, KillServer, Launch, MoveServer, Partition, PartitionInbound,
        PartitionOutbound, Pause, PauseServer, ReadOnly, Resume, StartServer, Stop, Suspend,
        Unpause, UnpauseServer, Writable,
    };
    let (victim, broker) = (|| Name::from(VICTIM), || Name::from(BROKER));
    let topic = (scenario.topics.len() > 1).then(|| TOPIC.into());
    let joins = scenario.consumers.contains_key(NEWCOMER).then(|| Launch(NEWCOMER.into()));
    let with_newcomer = |step: Step| Vec::from_iter([step].into_iter().chain(joins.clone()));
    let failure = dice.pick(&[REFUSAL, Effect::Answer(2), Effect::DropRequest]);
    let loss = |dice: &mut Dice, timeout: u64| {
        let late = Effect::DelayReply(Span::seconds(timeout + 2));
        dice.pick(&[Effect::DropRequest, Effect::DropReply, Effect::Cut, late])
    };
    match it.fault {
        Trouble::Calm => Strike::of([], 12, []),
        Trouble::SendBackRefused => hand_back(it, Times::Always, REFUSAL, false),
        Trouble::SendBackLost => hand_back(it, Times::Count(3), loss(dice, 5), false),
        Trouble::FallbackRefused => hand_back(it, Times::Always, REFUSAL, true),
        Trouble::PullRefused => {
            // Busy, no such topic, no subscription, a stale subscription, and flow control.
            let refusal = Effect::Answer(dice.pick(&[2, 17, 24, 25, 215]));
            Strike::of([fault(Pull, Times::Count(6), refusal)], 20, [Heal])
        }
        Trouble::PullLost => Strike::of([fault(Pull, Times::Count(3), loss(dice, 30))], 40, [Heal]),
        Trouble::CommitLost => {
            let effect = dice.pick(&[Effect::DropRequest, Effect::Delay(Span::seconds(8))]);
            Strike::of([always(Commit, effect)], 25, [Heal])
        }
        Trouble::QueryFails => {
            Strike::of([always(QueryOffset, failure), Stop(victim()), Launch(victim())], 30, [Heal])
        }
        Trouble::LockFails => {
            let fault = Fault { consumer: Some(victim()), ..request(Lock, Times::Always, failure) };
            Strike {
                before: vec![Step::Fault(fault)],
                ..Strike::of(Vec::from_iter(joins), 70, [Heal])
            }
        }
        Trouble::MembersFail => Strike::of(with_newcomer(always(Members, failure)), 30, [Heal]),
        Trouble::HeartbeatFails => Strike::of([always(Heartbeat, failure)], 140, [Heal]),
        Trouble::RouteFails => Strike::of([always(Route, failure)], 65, [Heal]),
        Trouble::Partition => {
            let cut = dice.pick(&[Partition, PartitionInbound, PartitionOutbound, Hold]);
            Strike::of([cut(victim())], dice.pick(&[7, 35, 70]), [Heal])
        }
        Trouble::BrokerDies => {
            // Long enough for a slave to be owed its readers.
            let seconds = if it.topology == Topology::Slave { 240 } else { dice.pick(&[7, 65]) };
            Strike::of([KillServer(broker())], seconds, [StartServer(broker())])
        }
        Trouble::BrokerFreezes => {
            Strike::of([PauseServer(broker())], dice.pick(&[7, 35]), [UnpauseServer(broker())])
        }
        Trouble::BrokerMoves => Strike::of([MoveServer(broker())], 40, []),
        Trouble::ReadOnly => Strike::of([ReadOnly(broker())], 40, [Writable(broker())]),
        Trouble::Join => {
            Strike::of(Vec::from_iter(joins), dice.pick(&[4, 25, 45]), [Stop(NEWCOMER.into())])
        }
        Trouble::Restart if it.wiring == Wiring::Producer => {
            Strike::of([Step::RestartInProcess(victim())], 12, [])
        }
        Trouble::Restart => Strike::of([Stop(victim())], dice.pick(&[2, 12]), [Launch(victim())]),
        Trouble::Kill => {
            let killed = scenario.members().into_iter().filter(|it| it.process == VICTIM);
            Strike::of([Kill(victim())], 12, Vec::from_iter(killed.map(|it| Launch(it.name))))
        }
        Trouble::Freeze => {
            Strike::of(with_newcomer(Pause(victim())), dice.pick(&[70, 140]), [Unpause(victim())])
        }
        Trouble::Suspend => {
            Strike::of([Suspend(victim())], dice.pick(&[35, 140]), [Resume(victim())])
        }
        Trouble::Resubscribe => resubscribe(scenario),
        Trouble::Retention => {
            // Into the wave, of which some is being consumed and some may not have been pulled.
            let below = scenario.broker.first_offset + 100;
            Strike::of([Step::Trim(Trim { topic, queue: Some(0), below })], 40, [])
        }
        Trouble::Reset => {
            let to = dice.pick(&[End::First, End::First, End::Last]);
            Strike::of([Step::ResetOffset(ResetOffset { topic, group: None, to })], 45, [])
        }
        Trouble::Resize => resize(scenario, topic, dice),
    }
}

/// An orderly listener's only hand-back is a plain send in some clients, and a send-back in others.
fn hand_back(it: Values, times: Times, effect: Effect, of_fallback: bool) -> Strike {
    let mut before = vec![fault(RequestKind::SendBack, times, effect)];
    if of_fallback || it.mode.is_orderly() {
        before.push(fault(RequestKind::Send, times, effect));
    }
    Strike { before, ..Strike::of([], 25, [Step::Heal]) }
}

/// Every member drops the topic and takes it again, since members that differ lose messages.
fn resubscribe(scenario: &Scenario) -> Strike {
    let steps = scenario.members().into_iter().map(|member| {
        let (consumer, topic) = (member.name, Name::from(TOPIC));
        let tags = member.subscriptions.get(TOPIC).filter(|&tags| tags != "*").cloned();
        let again = Subscribe { consumer: consumer.clone(), topic: topic.clone(), tags };
        (Step::Unsubscribe(Unsubscribe { consumer, topic }), Step::Subscribe(again))
    });
    let (during, after): (Vec<_>, Vec<_>) = steps.unzip();
    Strike::of(during, 25, after)
}

fn resize(scenario: &Scenario, topic: Option<Name>, dice: &mut Dice) -> Strike {
    let queues = scenario.topics.get(TOPIC).map_or(1, |it| it.queues);
    let to = |queues| Step::Resize(Resize { topic: topic.clone(), queues, read_queues: None });
    match queues > 1 && dice.chance(50) {
        true => Strike::of([to(1)], 55, [to(queues)]),
        false => Strike::of([to(queues + 2)], 55, []),
    }
}

fn always(kind: RequestKind, effect: Effect) -> Step {
    fault(kind, Times::Always, effect)
}

fn fault(kind: RequestKind, times: Times, effect: Effect) -> Step {
    Step::Fault(request(kind, times, effect))
}

fn request(request: RequestKind, times: Times, effect: Effect) -> Fault {
    Fault { request, consumer: None, topic: None, queue: None, nth: None, times, effect }
}
