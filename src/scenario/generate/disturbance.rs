//! Disturbances: the list of them, and those of the network, the servers and the operator.

use super::draft::{Draft, Sequel};
use crate::scenario::{
    Capability, DEFAULT_GROUP, End, Latency, ResetOffset, Resize, Span, Step, Trim,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disturbance {
    /// A fault on any kind of request, and whatever makes the client send one.
    Request,
    /// Faults on the ways by which a failed message goes back to the broker.
    SendBack,
    Network,
    Server,
    /// A change of master, a lost tail, a dead address, or a fault on one link. It is not drawn by
    /// weight, but comes with a case's seed.
    Failover,
    Join,
    Leave,
    Restart,
    Freeze,
    Suspend,
    Resubscribe,
    Retention,
    Reset,
    /// Queues or a topic come or go.
    Topology,
    /// Nothing happens for longer than a broker remembers a silent member.
    Idleness,
}

impl Disturbance {
    /// In percent: the chance that it comes before its round's load, and not during it.
    pub fn chance_to_come_first(self) -> u32 {
        match self {
            Self::SendBack => 85,
            Self::Request => 50,
            Self::Topology | Self::Suspend => 35,
            _ => 12,
        }
    }

    pub fn needs_company(self) -> bool {
        matches!(self, Self::Join | Self::Leave)
    }
}

impl Draft<'_> {
    pub fn disturbance_weights(&self) -> Vec<(u32, Disturbance)> {
        let given = |weight, capability| if self.can(capability) { weight } else { 0 };
        let (orderly, broadcasting) = (self.settings.orderly(), self.settings.broadcasting());
        vec![
            (24, Disturbance::Request),
            (if broadcasting { 1 } else { 20 }, Disturbance::SendBack),
            (10, Disturbance::Network),
            (12, Disturbance::Server),
            (if orderly { 28 } else { 16 }, Disturbance::Join),
            (6, Disturbance::Leave),
            (if broadcasting { 45 } else { 15 }, Disturbance::Restart),
            (4, Disturbance::Freeze),
            (given(3, Capability::Suspend), Disturbance::Suspend),
            (given(3, Capability::Subscribe), Disturbance::Resubscribe),
            (2, Disturbance::Retention),
            (if broadcasting { 0 } else { 5 }, Disturbance::Reset),
            (5, Disturbance::Topology),
            (1, Disturbance::Idleness),
        ]
    }

    pub fn cause(&mut self, disturbance: Disturbance) -> Sequel {
        match disturbance {
            Disturbance::Request => self.fail_requests(),
            Disturbance::SendBack => self.fail_send_backs(),
            Disturbance::Network => self.impair_network(),
            Disturbance::Server => self.harm_server(),
            Disturbance::Failover => self.fail_over(),
            Disturbance::Join => self.join(),
            Disturbance::Leave => self.leave(),
            Disturbance::Restart => self.restart(),
            Disturbance::Freeze => self.freeze(),
            Disturbance::Suspend => self.suspend(),
            Disturbance::Resubscribe => self.resubscribe(),
            Disturbance::Retention => self.trim(),
            Disturbance::Reset => self.reset(),
            Disturbance::Topology => self.change_topology(),
            Disturbance::Idleness => Sequel::after(Span::seconds(140), []),
        }
    }

    /// A length for an outage, just past one of the timeouts: of a request, a long poll or a
    /// client's lease, a broker's lock, or membership.
    pub fn outage(&mut self) -> Span {
        Span::seconds(self.dice.weighted(&[(3, 2), (5, 7), (5, 35), (2, 70), (1, 135)]))
    }

    fn impair_network(&mut self) -> Sequel {
        let consumer = self.victim();
        let step = match self.dice.number(1..=7) {
            1 | 2 => Step::Partition(consumer),
            3 => Step::PartitionInbound(consumer),
            4 => Step::PartitionOutbound(consumer),
            5 => Step::Hold(consumer),
            _ => {
                let delay = Span::millis(self.dice.pick(&[300, 1000, 2000]));
                Step::Latency(Latency { consumer, delay })
            }
        };
        self.step(step);
        self.impaired = true;
        Sequel::after(self.outage(), [Step::Heal])
    }

    fn harm_server(&mut self) -> Sequel {
        let settings = &self.scenario.broker;
        let broker = self.dice.pick(&settings.broker_names());
        let server = self.dice.maybe(30, &settings.server_names()).unwrap_or(broker.clone());
        let (harm, cure) = match self.dice.number(1..=10) {
            1..=3 => (Step::KillServer(server.clone()), Some(Step::StartServer(server))),
            4 => (Step::StopServer(server.clone()), Some(Step::StartServer(server))),
            5 | 6 => (Step::PauseServer(server.clone()), Some(Step::UnpauseServer(server))),
            7 => (Step::MoveServer(broker), None),
            _ => (Step::ReadOnly(broker.clone()), Some(Step::Writable(broker))),
        };
        self.step(harm);
        self.impaired = true;
        Sequel::after(self.outage(), cure)
    }

    pub fn trim(&mut self) -> Sequel {
        let below = self.dice.number(1..=self.produced.clamp(1, 12)).into();
        let trim = Trim { topic: self.some_topic(), queue: self.dice.maybe(20, &[0]), below };
        self.step(Step::Trim(trim));
        Sequel::default()
    }

    fn reset(&mut self) -> Sequel {
        let victim = self.victim();
        let group = self.members.iter().find(|it| it.name == victim).map(|it| it.group.clone());
        // A 4.x broker refuses a reset until every queue has a stored offset.
        let lead = self.dice.seconds(&[0, 12, 25]);
        self.wait(lead);
        let (topic, to) = (self.some_topic(), self.dice.pick(&[End::First, End::First, End::Last]));
        let group = group.filter(|group| group != DEFAULT_GROUP);
        self.step(Step::ResetOffset(ResetOffset { topic, group, to }));
        Sequel::after(self.dice.seconds(&[5, 45]), [])
    }

    fn change_topology(&mut self) -> Sequel {
        let mut ending = Vec::new();
        if self.dice.chance(20) {
            let server = self.dice.pick(&self.scenario.broker.name_server_names());
            self.step(Step::StaleRoutes(server));
            ending.push(Step::Heal);
        }
        let name = self.topic();
        let topic = self.scenario.topics.get(&name).cloned().unwrap_or_default();
        let resize = |queues, read_queues| {
            Step::Resize(Resize { topic: self.named(name.clone()), queues, read_queues })
        };
        let (most, fewer) = (topic.queues, topic.queues.div_ceil(2));
        let (restore, grow) = (resize(most, topic.read_queues), resize((most + 2).min(1024), None));
        let shrinks = [resize(fewer, Some(most)), resize(most, Some(fewer)), resize(fewer, None)];
        if !topic.exists {
            self.step(Step::CreateTopic(name));
        } else if most == 1 || self.dice.chance(60) {
            self.step(grow);
        } else {
            let shrink = self.dice.pick(&shrinks);
            self.step(shrink);
            ending.push(restore);
        }
        let count = self.dice.number(3..=10);
        self.produce_plainly(count);
        Sequel::after(self.dice.seconds(&[5, 40, 60]), ending)
    }
}
