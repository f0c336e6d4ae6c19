//! Disturbances of a cluster as people run it: changes of master, lost tails, and single links.

use super::draft::{Draft, Sequel};
use crate::names::{Name, broker_of};
use crate::scenario::{Link, LinkFault, LoseTail, Span, Step};

impl Draft<'_> {
    pub fn fail_over(&mut self) -> Sequel {
        self.impaired = true;
        let broker = self.dice.pick(&self.scenario.broker.broker_names());
        let master = self.master_of(&broker);
        let mut slaves = self.scenario.broker.replicas_of(&broker);
        slaves.retain(|it| *it != master);
        match (self.dice.number(1..=12), self.dice.any(&slaves)) {
            (1..=6, Some(slave)) => self.change_master(master, slave),
            (1..=8, _) => self.lose_tail(broker, master),
            (9, _) => self.kill_address(master),
            (10, _) => self.cut_off_from_name_server(master),
            _ => self.impair_one_link(),
        }
    }

    /// As the steps so far leave it, if each has found its slave running.
    fn master_of(&self, broker: &Name) -> Name {
        let promoted = self.scenario.steps.iter().rev().find_map(|step| match step {
            Step::Promote(server) if broker_of(server) == broker => Some(server),
            _ => None,
        });
        promoted.unwrap_or(broker).clone()
    }

    fn change_master(&mut self, master: Name, slave: Name) -> Sequel {
        let mut ending = Vec::new();
        if self.dice.chance(50) {
            let lag = LinkFault::Delay(self.dice.seconds(&[2, 10]));
            let fault = self.dice.pick(&[lag, lag, LinkFault::Cut]);
            self.step(Step::Link(Link { between: vec![master.clone(), slave.clone()], fault }));
            self.produce_a_few();
            self.sometimes_wait(80);
            ending.push(Step::Heal);
        }
        let own = || master.clone();
        let (harm, cure) = match self.dice.number(1..=6) {
            1..=4 => (Step::KillServer(own()), Step::StartServer(own())),
            5 => (Step::StopServer(own()), Step::StartServer(own())),
            _ => (Step::PauseServer(own()), Step::UnpauseServer(own())),
        };
        if self.dice.chance(80) {
            self.step(harm);
            self.sometimes_wait(40);
            ending.push(cure);
        }
        self.step(Step::Promote(slave));
        self.sometimes_wait(50);
        self.produce_a_few();
        if self.dice.chance(25) {
            ending.push(Step::Promote(master));
        }
        Sequel::after(self.outage(), ending)
    }

    fn lose_tail(&mut self, broker: Name, master: Name) -> Sequel {
        let broker = (self.scenario.broker.brokers > 1).then_some(broker);
        let records = self.dice.pick(&[1, 2, 5, 20]);
        self.step(Step::LoseTail(LoseTail { broker, records }));
        self.sometimes_wait(50);
        self.step(Step::StartServer(master));
        self.sometimes_wait(50);
        self.produce_a_few();
        Sequel::after(self.outage(), [])
    }

    fn kill_address(&mut self, master: Name) -> Sequel {
        self.step(Step::DeadAddress(master.clone()));
        if self.dice.chance(60) {
            self.step(Step::MoveServer(master));
        }
        Sequel::after(self.outage(), [Step::Heal])
    }

    fn cut_off_from_name_server(&mut self, master: Name) -> Sequel {
        let between = vec![master, self.dice.pick(&self.scenario.broker.name_server_names())];
        let fault = self.dice.pick(&[LinkFault::Cut, LinkFault::Hold]);
        self.step(Step::Link(Link { between, fault }));
        // A name server drops a broker only after two minutes of silence.
        Sequel::after(self.dice.seconds(&[35, 170]), [Step::Heal])
    }

    fn impair_one_link(&mut self) -> Sequel {
        let between = vec![self.victim(), self.dice.pick(&self.scenario.broker.server_names())];
        let delay = LinkFault::Delay(Span::millis(self.dice.pick(&[300, 2000])));
        let fault = self.dice.pick(&[LinkFault::Cut, LinkFault::Cut, LinkFault::Hold, delay]);
        self.step(Step::Link(Link { between, fault }));
        Sequel::after(self.outage(), [Step::Heal])
    }

    fn produce_a_few(&mut self) {
        let count = self.dice.number(1..=12);
        self.produce_plainly(count);
    }
}
