//! Takes a driver through one message's life, to find the driver's mistakes before a scenario
//! blames them on the client.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::timeout;

use super::{Driver, Process, block_on};
use crate::broker::{ModelCluster, ModelOptions};
use crate::driver_protocol::{Command, HarnessEnd, Message, Report, Start};
use crate::history::{Outcome, Returned};
use crate::host::clock::Timebase;
use crate::host::{Context, EnvError, TempFolder};
use crate::names::{ID_PROPERTY, Name, Queue, retry_topic};
use crate::net::{Loopback, Pace, Spawner, Tasks};
use crate::operator::{self, Operator, QueueCounts};
use crate::scenario::{BrokerSettings, DelayLevels, Settings};

/// The name of the consumer, its group and its topic.
const NAME: Name = Name::new_static("self-check");
const BODY: &str = "a body, 中文";
/// Longer than a heartbeat, a route refresh and a rebalance, which a sound client may wait for.
const PATIENCE: Duration = Duration::from_secs(90);
const EXIT_LIMIT: Duration = Duration::from_secs(10);

/// The step at which a self-check ended.
#[derive(Debug, PartialEq, Eq)]
pub struct Flaw {
    pub blame: Blame,
    pub step: &'static str,
    pub problem: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    /// It broke the protocol.
    Driver,
    /// The driver kept to the protocol, so the fault is in the client or in how it is called.
    Client,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let culprit = match self.blame {
            Blame::Driver => "the driver is broken",
            Blame::Client => "the client failed, or the driver calls it wrongly",
        };
        write!(f, "at \"{}\", {culprit}: {}", self.step, self.problem)
    }
}

impl Driver {
    /// Runs against a model broker of its own, and tells `passed` of each step. This blocks.
    pub fn self_check(&self, passed: &(dyn Fn(&str) + Sync)) -> Result<Option<Flaw>, EnvError> {
        if self.declaration().fixed.is_grpc() {
            let error = EnvError::new("the self-check is for clients of the remoting protocol");
            return Err(
                error.advise("try a gRPC driver with `hotfire run grpc-failure-climbs-the-delays`")
            );
        }
        let home = TempFolder::home("self-check")?;
        block_on(|| async {
            let tasks = Tasks::default();
            let (spawner, pace) = (tasks.spawner(), Pace::starting_now(1));
            let check = async {
                let cluster = cluster_with_a_message(&spawner, pace).await?;
                let process =
                    self.spawn(home.path(), &home.path().join("log"), Timebase::wall())?;
                let conversation = process.greet().await?.0;
                let (end, talk) = conversation.carry_on(&|socket| Box::new(socket))?;
                spawner.spawn(talk);
                let session = Session { process, end, step: "says hello", passed, early: None };
                Ok(session.run(self.start(&cluster)).await.err())
            };
            tasks.run_until(check).await
        })
    }

    fn start(&self, cluster: &ModelCluster) -> Start {
        Start {
            consumer: NAME,
            name_servers: cluster.name_servers().iter().map(|(_, at)| at.to_string()).collect(),
            group: NAME,
            instance: None,
            subscriptions: BTreeMap::from([(NAME, "*".into())]),
            settings: self.declaration().effective(&Settings::default()),
            report_properties: vec![ID_PROPERTY.into(), "absent".into()],
            vendor: BTreeMap::new(),
            credentials: None,
        }
    }
}

async fn cluster_with_a_message(spawner: &Spawner, pace: Pace) -> Result<ModelCluster, EnvError> {
    let settings = BrokerSettings { delay_levels: DelayLevels::uniform(1), ..Default::default() };
    let options = ModelOptions::default();
    let cluster = ModelCluster::start(Rc::new(Loopback), pace.clock(), spawner, &settings, options);
    let cluster = cluster.await.context("cannot start the model broker")?;
    let addresses = cluster.name_servers().into_iter().map(|(_, address)| address);
    let operator =
        Operator::new(Rc::new(Loopback), pace.clock(), spawner.clone(), addresses, None, None);
    let queue = Queue { topic: NAME, broker: "broker-a".into(), id: 0 };
    let message = operator::Message {
        body: BODY.into(),
        tag: Some("tag".into()),
        keys: vec!["one".into(), "two".into()],
        properties: vec![(ID_PROPERTY.into(), "0".into()), ("unasked".into(), "x".into())],
        compression: None,
    };
    let stocked = async {
        for topic in [NAME, retry_topic(&NAME)] {
            operator.put_topic(&queue.broker, &topic, QueueCounts::both(1)).await?;
        }
        operator.produce(&queue, &message).await
    };
    stocked.await.map_err(|error| EnvError::new(error.to_string()))?;
    Ok(cluster)
}

fn expected(reconsume_times: i32, reported: Option<&Message>) -> Message {
    // Showing a retry under the retry topic's name is the client's doing, for a scenario to judge.
    let topic = reported.map(|it| it.topic.clone()).filter(|it| *it == retry_topic(&NAME));
    Message {
        topic: topic.unwrap_or(NAME),
        queue_id: 0,
        queue_offset: 0,
        commit_log_offset: reported.and_then(|it| it.commit_log_offset),
        reconsume_times,
        tag: Some("tag".into()),
        keys: vec!["one".into(), "two".into()],
        properties: BTreeMap::from([(ID_PROPERTY.into(), "0".into())]),
        body_length: BODY.len() as u64,
        body_crc32: crc32fast::hash(BODY.as_bytes()),
    }
}

struct Session<'a> {
    process: Process,
    end: HarnessEnd,
    step: &'static str,
    passed: &'a dyn Fn(&str),
    /// A delivery that came before the answer to `start`.
    early: Option<Report>,
}

impl Session<'_> {
    async fn run(mut self, start: Start) -> Result<(), Flaw> {
        self.begin("starts a consumer");
        self.send(Command::Start(Box::new(start)));
        self.answer().await?;
        self.begin("describes a message");
        let call = self.delivery(0).await?;
        self.begin("fails it, and gets it again");
        self.finish(call, Returned::Fail);
        let call = self.delivery(1).await?;
        self.begin("takes an outcome while it stops");
        self.send(Command::Stop { consumer: NAME });
        self.finish(call, Returned::Success);
        self.answer().await?;
        self.begin("exits when the connection closes");
        self.end = crate::driver_protocol::link().0;
        let exited = timeout(EXIT_LIMIT, self.process.exited()).await;
        exited.map_err(|_| self.flaw(Blame::Driver, "it still runs".into()))?;
        self.begin("");
        Ok(())
    }

    fn begin(&mut self, step: &'static str) {
        (self.passed)(std::mem::replace(&mut self.step, step));
    }

    fn flaw(&self, blame: Blame, problem: String) -> Flaw {
        Flaw { blame, step: self.step, problem }
    }

    /// A closed channel shows as the end of the reports.
    fn send(&self, command: Command) {
        let _ = self.end.commands.send(command);
    }

    fn finish(&self, call: u64, result: Returned) {
        let outcome = Outcome { result, ..Outcome::default() };
        self.send(Command::Outcome { consumer: NAME, call, outcome });
    }

    async fn answer(&mut self) -> Result<(), Flaw> {
        loop {
            match self.next("answer").await? {
                Report::Done { .. } => return Ok(()),
                delivery @ Report::Delivery { .. } => _ = self.early.get_or_insert(delivery),
                _ => {}
            }
        }
    }

    async fn delivery(&mut self, reconsume_times: i32) -> Result<u64, Flaw> {
        let report = match self.early.take() {
            Some(report) => report,
            None => self.next("delivery").await?,
        };
        let Report::Delivery { call, messages, .. } = report else {
            return Err(self.flaw(Blame::Driver, format!("a delivery was due, not {report:?}")));
        };
        let expected = [expected(reconsume_times, messages.first())];
        if messages != expected {
            let problem = format!("it reported\n  {messages:?}\nin place of\n  {expected:?}");
            return Err(self.flaw(Blame::Client, problem));
        }
        Ok(call)
    }

    async fn next(&mut self, awaited: &str) -> Result<Report, Flaw> {
        let (blame, problem) = match timeout(PATIENCE, self.end.reports.recv()).await {
            Ok(Some(Report::Broken { reason })) => (Blame::Driver, reason),
            Ok(Some(Report::Refused { reason, .. })) => (Blame::Client, format!("{reason:?}")),
            Ok(Some(report)) => return Ok(report),
            Ok(None) => (Blame::Client, format!("it crashed: {}", self.process.last_words().await)),
            Err(_) => (Blame::Client, format!("no {awaited} came within {}s", PATIENCE.as_secs())),
        };
        Err(self.flaw(blame, problem))
    }
}
