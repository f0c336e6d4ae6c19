//! What the driver protocol promises, and the reference's choices that no clause demands.
//! The suites hold it to the contract.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use super::config::Config;
use super::offsets::OffsetsFile;
use super::*;
use crate::broker::{ModelCluster, ModelOptions};
use crate::driver_protocol::{Command, HarnessEnd, Report, Start, link};
use crate::history::Outcome;
use crate::names::{Name, Queue};
use crate::net::{MemoryNetwork, Tasks};
use crate::operator::{Message, Operator, QueueCounts};
use crate::scenario::{BrokerSettings, Damage, Settings};

const GROUP: &str = "workers";

fn queue(id: u32) -> Queue {
    Queue { topic: "orders".into(), broker: "broker-a".into(), id }
}

fn start(name_servers: Vec<String>, settings: &[(&str, &str)]) -> Start {
    let mut all = Settings::default();
    settings.iter().for_each(|(name, value)| all.set(name, value).unwrap());
    Start {
        consumer: "a".into(),
        name_servers,
        group: GROUP.into(),
        instance: Some("a".into()),
        subscriptions: [("orders".into(), "*".into())].into(),
        settings: all,
        report_properties: Vec::new(),
        vendor: Default::default(),
        credentials: None,
    }
}

/// One process, and a broker whose one queue holds three messages.
struct Bench {
    harness: HarnessEnd,
    operator: Operator,
    host: Host,
    cluster: ModelCluster,
}

impl Bench {
    async fn run(test: impl AsyncFnOnce(Self)) {
        let tasks = Tasks::default();
        let spawner = tasks.spawner();
        let (network, clock) = (Rc::new(MemoryNetwork::default()), Clock::paused());
        let whole = async {
            let (settings, options) = (BrokerSettings::default(), ModelOptions::default());
            let cluster =
                ModelCluster::start(network.clone(), clock.clone(), &spawner, &settings, options);
            let cluster = cluster.await.unwrap();
            let addresses = cluster.name_servers().into_iter().map(|(_, address)| address);
            let operator = Operator::new(
                network.clone(),
                clock.clone(),
                spawner.clone(),
                addresses,
                None,
                None,
            );
            operator.put_topic("broker-a", "orders", QueueCounts::both(1)).await.unwrap();
            for _ in 0..3 {
                let message = Message { body: "paid".into(), ..Message::default() };
                operator.produce(&queue(0), &message).await.unwrap();
            }
            let (disk, ip) = (Disk::default(), Ipv4Addr::LOCALHOST);
            let (host, (harness, driver)) = (Host { network, clock, disk, pid: 7, ip }, link());
            spawner.spawn(run(host.clone(), Rc::new(Reference), driver));
            test(Self { harness, operator, host, cluster }).await;
        };
        tasks.run_until(whole).await;
    }

    /// Sends a command, and returns the reports of the next few seconds.
    async fn tell(&mut self, command: Command) -> Vec<Report> {
        self.harness.commands.send(command).unwrap();
        self.host.clock.sleep(Duration::from_secs(4)).await;
        std::iter::from_fn(|| self.harness.reports.try_recv().ok()).collect()
    }

    async fn start(&mut self, settings: &[(&str, &str)]) -> Vec<Report> {
        let servers = self.cluster.name_servers().iter().map(|it| it.1.to_string()).collect();
        self.tell(Command::Start(Box::new(start(servers, settings)))).await
    }

    async fn stop(&mut self) -> Vec<Report> {
        self.tell(Command::Stop { consumer: "a".into() }).await
    }

    async fn succeed(&mut self, call: u64) -> Vec<Report> {
        self.tell(success(call)).await
    }

    async fn stored(&self) -> Option<i64> {
        self.operator.stored_offset(GROUP, &queue(0)).await.unwrap()
    }
}

fn success(call: u64) -> Command {
    Command::Outcome { consumer: "a".into(), call, outcome: Outcome::default() }
}

fn done() -> Report {
    Report::Done { consumer: "a".into() }
}

fn delivered(reports: &[Report]) -> Vec<i64> {
    let batches = reports.iter().filter_map(|report| match report {
        Report::Delivery { messages, .. } => Some(messages),
        _ => None,
    });
    batches.flatten().map(|message| message.queue_offset).collect()
}

#[tokio::test(start_paused = true)]
async fn commands_out_of_turn_are_refused() {
    Bench::run(async |mut bench| {
        assert!(matches!(bench.stop().await[..], [Report::Refused { .. }]));
        assert_eq!(bench.start(&[]).await[0], done());
        assert!(matches!(bench.start(&[]).await[..], [Report::Refused { .. }]));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn threads_bound_the_calls_and_serve_them_in_turn() {
    Bench::run(async |mut bench| {
        assert_eq!(delivered(&bench.start(&[("threads", "1")]).await), [0]);
        assert_eq!(delivered(&bench.succeed(1).await), [1]);
        assert_eq!(delivered(&bench.succeed(2).await), [2]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_stop_commits_an_outcome_sent_just_before_it_and_interrupts_the_rest() {
    Bench::run(async |mut bench| {
        bench.start(&[]).await;
        bench.succeed(3).await;
        bench.harness.commands.send(success(1)).unwrap();
        let interrupted = Report::Interrupted { consumer: "a".into(), call: 2 };
        assert_eq!(bench.stop().await, [interrupted, done()]);
        assert_eq!(bench.stored().await, Some(1));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_patient_stop_waits_for_the_running_call_and_starts_no_other() {
    Bench::run(async |mut bench| {
        bench.start(&[("threads", "1"), ("shutdown_wait", "1m")]).await;
        assert_eq!(bench.stop().await, []);
        assert_eq!(bench.succeed(1).await, [done()]);
        assert_eq!(bench.stored().await, Some(1));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_orderly_consumer_started_again_waits_for_its_own_interrupted_call() {
    Bench::run(async |mut bench| {
        assert_eq!(delivered(&bench.start(&[("orderly", "true")]).await), [0]);
        bench.stop().await;
        assert_eq!(bench.start(&[("orderly", "true")]).await, [done()]);
        assert_eq!(delivered(&bench.succeed(1).await), [0]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_damaged_offsets_file_gives_way_to_the_write_before_it() {
    use Damage::*;
    for (how, expected) in [(Torn, Some(1)), (Empty, Some(1)), (Missing, Some(1)), (Wiped, None)] {
        Bench::run(async |mut bench| {
            bench.start(&[("mode", "broadcasting")]).await;
            bench.succeed(1).await;
            bench.host.clock.sleep(Duration::from_secs(3)).await;
            bench.harness.commands.send(success(2)).unwrap();
            bench.stop().await;
            let (disk, id) = (&bench.host.disk, "127.0.0.1@a".into());
            let read = || OffsetsFile::open(disk, &id, &GROUP.into(), &Reference).offset(&queue(0));
            assert_eq!(read(), Some(2));
            disk.damage(how);
            assert_eq!(read(), expected, "{how:?}");
        })
        .await;
    }
}

#[test]
fn members_take_runs_of_queues_in_the_order_of_their_ids() {
    let members: Vec<Name> = ["b", "c", "a"].map(Name::from).into();
    let share = |queues, me: &str| {
        let queues: Vec<_> = (0..queues).map(queue).collect();
        let share = Reference.allocate(&queues, members.clone(), &me.into());
        share.iter().map(|queue| queue.id).collect::<Vec<_>>()
    };
    assert_eq!(["a", "b", "c"].map(|me| share(8, me)), [&[0, 1, 2][..], &[3, 4, 5], &[6, 7]]);
    assert_eq!(["a", "b", "c", "d"].map(|me| share(2, me)), [&[0][..], &[1], &[], &[]]);
}

#[test]
fn a_topic_limit_is_shared_out_but_never_reaches_zero() {
    let settings = [("topic_max_messages", "100"), ("topic_max_size", "2MiB")];
    let limits = Config::new(&start(Vec::new(), &settings)).limits(3);
    assert_eq!((limits.messages, limits.mebibytes), (33, 1));
}

#[test]
fn each_mutant_is_found_by_a_name_of_its_own() {
    let names: BTreeSet<_> = mutants::all().map(|mutant| mutant.name).collect();
    assert_eq!(names.len(), mutants::all().count());
    assert_eq!(mutants::find("commits-highest-finished").unwrap().breaks, "offset-no-pass");
}
