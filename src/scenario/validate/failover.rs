//! Validation of the steps that change a master, lose a tail or impair one link.

use super::{Checked, Context, one_of, server, within};
use crate::input::Place;
use crate::names::{Name, broker_of};
use crate::scenario::{Link, LinkFault, LoseTail, MOST_MESSAGES, PROXY};

impl Context<'_> {
    pub(super) fn promote(&self, at: &Place, name: &Name) -> Checked {
        let settings = &self.scenario.broker;
        server(at, "broker", name, &settings.replica_names())?;
        let cause = format_args!("`{name}` has no slave to change places with; set `slaves: 1`");
        at.require(settings.slaves_of(broker_of(name)) > 0, cause)
            .map_err(|it| it.resting_on(&["broker"]))?;
        self.commits_offsets(at)
    }

    pub(super) fn lose_tail(&self, at: &Place, step: &LoseTail) -> Checked {
        let brokers = self.scenario.broker.broker_names();
        match &step.broker {
            Some(name) => server(&at.join("broker"), "broker name", name, &brokers)?,
            None => {
                at.require(brokers.len() == 1, "say which `broker`, since there are several")?
            }
        }
        within(&at.join("records"), "`records`", step.records.into(), 1..=MOST_MESSAGES)?;
        self.commits_offsets(at)
    }

    fn commits_offsets(&self, at: &Place) -> Checked {
        let cause = "this step is for consumers that commit offsets: the model does not copy leases \
                     to a slave, or lose them with a tail";
        at.require(!self.scenario.holds_leases(), cause)
            .map_err(|it| it.resting_on(&["consumer", "settings"]))
    }

    pub(super) fn link(&self, at: &Place, link: &Link) -> Checked {
        let (ends, servers) = (at.join("between"), self.scenario.server_names());
        let [one, other] = &link.between[..] else {
            return Err(ends.invalid("a link has two ends, as in `between: [a, broker-a]`"));
        };
        let known = servers.iter().chain(self.members.iter().map(|it| &it.name));
        for (index, end) in link.between.iter().enumerate() {
            one_of(&ends.join(index), "consumer or server", end, known.clone())
                .map_err(|it| it.resting_on(&["broker"]))?;
        }
        let none = format_args!("there is no link between `{one}` and `{other}`");
        if let Some((_, server)) = link.consumer_and_server(&servers) {
            let is_reached = (server == PROXY) == self.scenario.is_grpc();
            return ends.require(servers.contains(server) && is_reached, none);
        }
        let brokers = self.scenario.broker.replica_names();
        match [one, other].map(|end| brokers.contains(end)) {
            [true, true] => ends.require(one != other && broker_of(one) == broker_of(other), none),
            [false, false] => Err(ends.invalid(none.to_string())),
            _ => {
                ends.require(one != PROXY && other != PROXY, none)?;
                let cause = "the link between a broker and a name server takes `cut` or `hold`";
                at.join("do").require(!matches!(link.fault, LinkFault::Delay(_)), cause)
            }
        }
    }
}
