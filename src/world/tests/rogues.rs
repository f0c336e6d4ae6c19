//! Processes that do what the reference consumer never does.

use std::rc::Rc;

use tokio::io::AsyncWriteExt;

use super::*;
use crate::cluster::Model;
use crate::driver_protocol::{self, Command, DriverEnd, Report};
use crate::history::ProcessChange::{Crashed, Exited, Hung, Launched, Misbehaved};
use crate::history::{Recorder, Returned};
use crate::host::EnvError;
use crate::net::{Clock, LocalFuture, MemoryNetwork, Network, Spawner, Tasks};
use crate::scenario::{Damage, Generation};
use crate::tap::RelayedLink;
use crate::world::embedded;
use crate::world::interpreter::Interpreter;
use crate::world::machine::{self, Launcher, Machine, RunSettings, World};

/// What a rogue does with each command.
type Conduct = fn(&Command) -> Vec<Deed>;

enum Deed {
    Say(Report),
    /// To the first name server that it was told of.
    Send(&'static [u8]),
    Exit,
}

struct Rogue {
    conduct: Conduct,
    network: Rc<MemoryNetwork>,
    spawner: Spawner,
}

impl Launcher for Rogue {
    fn launch(&self) -> LocalFuture<'_, Result<machine::Launched, EnvError>> {
        let (harness, driver) = driver_protocol::link();
        let process =
            embedded::spawn(&self.spawner, act(self.conduct, self.network.clone(), driver));
        Box::pin(async { Ok((process, harness)) })
    }

    fn damage_offsets(&self, _: Damage) -> Result<(), EnvError> {
        unreachable!()
    }
}

async fn act(conduct: Conduct, network: Rc<MemoryNetwork>, mut driver: DriverEnd) {
    while let Some(command) = driver.commands.recv().await {
        for deed in conduct(&command) {
            match (deed, &command) {
                (Deed::Say(report), _) => driver.reports.send(report).unwrap(),
                (Deed::Send(bytes), Command::Start(start)) => {
                    let address = start.name_servers[0].parse().unwrap();
                    network.connect(address).await.unwrap().write_all(bytes).await.unwrap();
                }
                _ => return,
            }
        }
    }
}

async fn play(sections: &str, conduct: Conduct) -> Result<History, EnvError> {
    let (scenario, testbed) =
        (scenario(sections), Testbed::prepare(TestbedOptions::default()).unwrap());
    let recorder = Recorder::new(testbed.header(&scenario, Attempt::default()));
    let (tasks, clock) = (Tasks::default(), Clock::paused());
    let (network, spawner) = (Rc::new(MemoryNetwork::default()), tasks.spawner());
    let machine = Machine {
        spawner: spawner.clone(),
        loopback: network.clone(),
        link: Rc::new(RelayedLink::new(network.clone(), clock.clone(), spawner.clone())),
        launcher: Box::new(Rogue { conduct, network: network.clone(), spawner: spawner.clone() }),
    };
    let machines = [("a".into(), machine)].into();
    let model = Model::start(network.clone(), clock.clone(), &spawner, &scenario, Generation::Five);
    let cluster = Rc::new(model.await?);
    let world =
        World { clock, spawner, network, cluster, machines, run_settings: RunSettings::default() };
    let interpreter = Interpreter::new(&scenario, world, &recorder)?;
    let run = async {
        interpreter.set_up().await?;
        interpreter.run().await
    };
    tasks.run_until(run).await?;
    Ok(recorder.take())
}

fn done() -> Deed {
    Deed::Say(Report::Done { consumer: "a".into() })
}

#[tokio::test(start_paused = true)]
async fn a_stop_that_does_not_complete_is_hung_a_minute_after_the_shutdown_wait() {
    let sections = "\nconsumer: {shutdown_wait: 30s}\nsteps: [{launch: a}, {stop: a}]";
    let history = play(sections, |command| match command {
        Command::Start(_) => vec![done()],
        _ => vec![],
    });
    let changes = pick!(history.await.unwrap(), at Kind::Process { change, .. } => change.clone());
    assert!(matches!(changes[..], [(0, Launched), (90_000, Hung(_))]), "{changes:?}");
}

#[tokio::test(start_paused = true)]
async fn a_crash_ends_the_wait_for_a_pull_and_a_later_start_launches_anew() {
    let history = play("\nsteps: [{start: a}, {start: a}]", |_| vec![done(), Deed::Exit]);
    let history = history.await.unwrap();
    assert!(matches!(process_changes(&history)[..], [Launched, Crashed(_), Launched, Crashed(_)]));
    assert_eq!((waits(&history), drain_time(&history)), (vec![false; 2], 0));
}

#[tokio::test(start_paused = true)]
async fn a_refused_start_is_recorded_and_its_process_exits() {
    let refuse = |_: &Command| {
        vec![Deed::Say(Report::Refused { consumer: "a".into(), reason: "no route".into() })]
    };
    let history = play("\nsteps: [{start: a}, {stop: a}]", refuse).await.unwrap();
    let refusals = pick!(history, Kind::Completed { refused, .. } => refused.as_deref());
    assert_eq!(
        (refusals, process_changes(&history)),
        (vec![Some("no route")], vec![Launched, Exited])
    );
}

#[tokio::test(start_paused = true)]
async fn garbage_on_the_wire_ends_the_process_and_not_the_run() {
    let history = play("\nsteps: [{start: a}]", |_| vec![done(), Deed::Send(b"GET / HTTP/1.1")]);
    let history = history.await.unwrap();
    assert!(matches!(process_changes(&history)[..], [Launched, Misbehaved(_)]));
    assert_eq!(history.events.last().unwrap().kind, Kind::Finished { drained: true });
}

#[tokio::test(start_paused = true)]
async fn a_drivers_own_fault_is_an_error() {
    let conducts: [(Conduct, _); 2] = [
        (|_| vec![Deed::Say(Report::Broken { reason: "no heap".into() })], "no heap"),
        (|_| vec![done(), done()], "no command to answer"),
    ];
    for (conduct, cause) in conducts {
        let error = play("\nsteps: [{start: a}]", conduct).await.unwrap_err().to_string();
        assert!(error.contains("the driver of process a") && error.contains(cause), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_call_ends_as_its_rule_says() {
    let interrupt = |command: &Command| {
        let Command::Start(_) = command else { return vec![] };
        let message = r#"{"topic": "orders", "queue_id": 0, "queue_offset": 0, "reconsume_times": 0,
            "properties": {"HOTFIRE_ID": "0"}, "body_length": 0, "body_crc32": 0}"#;
        let messages = vec![serde_json::from_str(message).unwrap()];
        let delivery = Report::Delivery { consumer: "a".into(), call: 7, messages };
        let interruption = Report::Interrupted { consumer: "a".into(), call: 7 };
        vec![done(), Deed::Say(delivery), Deed::Say(interruption)]
    };
    for (rule, end) in [
        ("{takes: 5s, when_interrupted: throw}", (200, Returned::Throw)),
        ("{takes: 5s}", (5000, Returned::Success)),
    ] {
        let sections = format!("\nlistener: [{rule}]\nsteps: [{{launch: a}}, {{wait: 9s}}]");
        let history = play(&sections, interrupt).await.unwrap();
        assert_eq!(pick!(history, Kind::Interrupted { call } => *call), [0]);
        assert_eq!(pick!(history, at Kind::Outcome { outcome, .. } => outcome.result), [end]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_subscription_is_tried_again_in_the_drain_unless_it_was_withdrawn() {
    let refuse = |command: &Command| match command {
        Command::Subscribe { .. } => {
            vec![Deed::Say(Report::Refused { consumer: "a".into(), reason: "no route".into() })]
        }
        _ => vec![done()],
    };
    for (last_step, tries) in [("heal", 2), ("{unsubscribe: {consumer: a, topic: orders}}", 1)] {
        let steps = format!(
            "\nsteps: [{{launch: a}}, {{subscribe: {{consumer: a, topic: orders}}}}, {last_step}]"
        );
        let history = play(&steps, refuse).await.unwrap();
        assert_eq!(pick!(history, Kind::Completed { refused: Some(_), .. } => ()).len(), tries);
    }
}
