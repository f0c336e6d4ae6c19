//! What a scenario's steps ask of the servers themselves.

use std::collections::{BTreeMap, BTreeSet};

use crate::names::broker_of;
use crate::scenario::{Reach, Scenario, Step};

#[derive(Clone, Copy, Debug, Default)]
pub struct Demands {
    /// It kills, stops, pauses, moves or promotes a server, or makes one read-only.
    pub control: bool,
    pub moves: bool,
    pub retention: bool,
    pub loses_tail: bool,
    /// It impairs a link between two servers.
    pub server_links: bool,
    pub dead_address: bool,
}

impl Demands {
    pub fn of(scenario: &Scenario) -> Self {
        let servers = scenario.server_names();
        let any = |test: &dyn Fn(&Step) -> bool| scenario.steps.iter().any(test);
        Self {
            control: any(&|step| step.nature().reach == Reach::Server),
            moves: any(&|step| matches!(step, Step::MoveServer(_))),
            retention: any(&|step| matches!(step, Step::Trim(_))),
            loses_tail: any(&|step| matches!(step, Step::LoseTail(_))),
            server_links: any(
                &|step| matches!(step, Step::Link(it) if it.consumer_and_server(&servers).is_none()),
            ),
            dead_address: any(&|step| matches!(step, Step::DeadAddress(_))),
        }
    }
}

/// Why a real controller cannot play a scenario's changes of master, if it cannot.
pub fn controller_obstacle(scenario: &Scenario) -> Option<&'static str> {
    const UNASKED: &str =
        "a real controller elects a master as soon as one dies, so `promote` must follow at once";
    let settings = &scenario.broker;
    let may_return = !scenario.listener.is_empty()
        || scenario.steps.iter().filter_map(Step::produces).any(|it| it.delay_level.is_some());
    let (mut masters, mut down) = (BTreeMap::new(), BTreeSet::new());
    let mut masterless = None;
    for step in &scenario.steps {
        match step {
            Step::StartServer(server) if masterless.is_none_or(|it| it == broker_of(server)) => {
                down.remove(server);
            }
            Step::Promote(server) if down.contains(server) => {}
            Step::Promote(server) if masterless.is_none_or(|it| it == broker_of(server)) => {
                masters.insert(broker_of(server), server.as_str());
                masterless = None;
            }
            _ if masterless.is_some() => return Some(UNASKED),
            Step::PauseServer(_) | Step::MoveServer(_) => {
                return Some("under a real controller, hotfire neither pauses nor moves a server");
            }
            Step::KillServer(server) | Step::StopServer(server) => {
                let broker = broker_of(server);
                down.insert(server);
                if settings.name_server_names().first() == Some(server) {
                    return Some("it ends the name server in which the real controller runs");
                } else if masters.get(broker).unwrap_or(&broker) == server {
                    masterless = (settings.slaves_of(broker) > 0).then_some(broker);
                } else if may_return {
                    return Some("it may lose retries with a tail, and only the model tells which");
                }
            }
            _ => {}
        }
    }
    masterless.map(|_| UNASKED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_real_controller_plays_only_the_elections_that_a_scenario_asks_for() {
        let obstacle = |steps: &str| {
            let head = "format: 1\nname: x\ntopics: [t]\nbroker: {slaves: 1}";
            controller_obstacle(
                &crate::scenario::parse(&format!("{head}\nsteps: [{steps}]")).unwrap(),
            )
        };
        let failover = "kill_server: broker-a, promote: broker-a-slave, start_server: broker-a";
        assert_eq!(obstacle(failover), None);
        assert_eq!(obstacle(&format!("{failover}, kill_server: broker-a, wait: 1s")), None);
        assert!(obstacle(&format!("{failover}, kill_server: broker-a-slave")).is_some());
        assert!(obstacle("kill_server: broker-a, wait: 1s, promote: broker-a-slave").is_some());
        assert!(obstacle("stop_server: name-server-1, promote: broker-a-slave").is_some());
    }
}
