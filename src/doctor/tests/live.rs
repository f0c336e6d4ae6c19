//! Real Java and Go consumers on a real broker: a group for each mistake, and healthy ones.

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};

use super::*;
use crate::cluster::{Admin, Cluster, Control, Pool, RealBroker, wall_clock};
use crate::doctor::message::{Label, State};
use crate::scenario::{Setting, Value};
use crate::serve::tests::apps::App;
use crate::wire::GroupConfig;

/// Each is a group, an instance, a topic, tags and habits. Instances are shared to save threads.
const JAVA: &[&str] = &[
    "plain a busy *",
    "plain b busy *",
    "crowded a narrow x||y",
    "crowded b narrow y||x",
    "crowded c narrow x||y",
    "ordered a busy * orderly",
    "ordered b busy * orderly",
    "broadcast a busy * broadcasts",
    "broadcast b busy * broadcasts",
    "mixed a busy *",
    "topics a quiet *",
    "topics b narrow *",
    "tags a quiet x",
    "tags b quiet y",
    "twins a quiet *",
    "modes a quiet *",
    "modes b quiet * broadcasts",
    "strategies a quiet *",
    "strategies b quiet * deals",
    "lopsided a lopsided *",
    "stuck a poisoned * hangs",
    "stuck-in-order a poisoned * hangs orderly",
    "slow a backlog * slow",
    "failing a poisoned * fails",
    "suspended a busy * suspends",
    "disabled a poisoned *",
];
const SECOND_JAVA: &[&str] = &["twins a quiet *"];
const GO: &[&str] = &[
    "mixed g1 busy *",
    "go-ordered g2 busy * orderly",
    "go-broadcast g3 busy * broadcasts",
    "go-stuck g4 poisoned * hangs",
];

const HEALTHY: [&str; 7] =
    ["plain", "crowded", "ordered", "broadcast", "mixed", "go-ordered", "go-broadcast"];
const MISTAKEN: [(&str, &[&str]); 13] = [
    ("topics", &["topics-differ", "unowned-queues"]),
    ("tags", &["tags-differ"]),
    ("twins", &["duplicate-client-id", "unowned-queues"]),
    ("modes", &["mixed-modes", "unowned-queues"]),
    ("strategies", &["unowned-queues"]),
    ("lopsided", &["unread-queues"]),
    ("stuck", &["stuck-listener"]),
    ("stuck-in-order", &["stuck-listener"]),
    ("go-stuck", &["stuck-listener"]),
    ("slow", &["flow-control"]),
    ("failing", &["dead-letters"]),
    ("suspended", &["offset-stands-still"]),
    ("disabled", &["offset-stands-still"]),
];

fn message(key: &str) -> Message {
    Message {
        body: "text".into(),
        tag: Some("x".into()),
        keys: vec![key.into()],
        ..Message::default()
    }
}

/// Returns the offset id of the message that listeners hang or fail on.
async fn set_up(operator: &Operator) -> Name {
    for (topic, read, write) in [
        ("busy", 4, 4),
        ("quiet", 4, 4),
        ("narrow", 2, 2),
        ("lopsided", 2, 4),
        ("poisoned", 1, 1),
        ("backlog", 1, 1),
    ] {
        operator.put_topic(BROKER, topic, QueueCounts { read, write }).await.unwrap();
        operator.wait_until_routed(BROKER, topic, QueueCounts { read, write }).await.unwrap();
    }
    let disabled =
        GroupConfig { group: "disabled".into(), may_consume: false, ..GroupConfig::default() };
    operator.put_group(BROKER, &disabled).await.unwrap();
    let poison = operator.produce(&queue("poisoned", 0), &message("poison")).await.unwrap();
    for (topic, key, count) in
        [("poisoned", "sound", 5), ("backlog", "sound", 1000), ("busy", "first", 1)]
    {
        for _ in 0..count {
            operator.produce(&queue(topic, 0), &message(key)).await.unwrap();
        }
    }
    poison.offset_id
}

async fn keep_busy(operator: &Operator) {
    for id in (0..4).cycle() {
        operator.produce(&queue("busy", id), &message("sound")).await.unwrap();
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

struct Clinic<'a>(&'a Admin, SocketAddr);

impl Clinic<'_> {
    fn doctor(&self, group: &str, message: Option<&str>, seconds: u64) -> Doctor {
        let question = Question {
            group: group.into(),
            watch: Duration::from_secs(seconds),
            ..question(message)
        };
        Doctor::new(self.0.operator([]), vec![self.1.to_string().into()], wall_clock(), question)
    }

    async fn examine(&self, group: &str, message: Option<&str>, seconds: u64) -> Report {
        let report = self.doctor(group, message, seconds).examine(|_| ()).await.unwrap();
        println!("{}", report.text());
        report
    }

    /// Healthy groups get one chance, with the usual watch, while they still rebalance.
    async fn finds_nothing(&self, group: &str) {
        let report = self.examine(group, None, 60).await;
        assert_eq!(report.exit(), Exit::Passed, "{}", report.text());
    }

    /// A mistake can take a route refresh and a rebalance to show, and to show alone.
    async fn finds(&self, (group, expected): (&str, &[&str])) {
        for _ in 0..12 {
            let report = self.examine(group, None, 5).await;
            if ids(&report) == expected && report.gaps.is_empty() {
                return;
            }
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
        panic!("{group} does not show just {expected:?}");
    }

    async fn traces_messages(&self, poison: &str) {
        let dead = self.examine("failing", Some(poison), 0).await.messages.remove(0);
        assert_eq!((dead.retries, dead.dead_lettered), (1, true));
        let stuck = self.examine("stuck", dead.unique_key.as_deref(), 0).await.messages.remove(0);
        assert_eq!(
            (stuck.track_5, stuck.members[0].state),
            (Label::NotConsumeYet, State::Unfinished)
        );
        assert_eq!((stuck.retries, stuck.dead_lettered, &*stuck.offset_id), (0, false, poison));
        assert_eq!(
            self.examine("plain", Some("first"), 0).await.messages[0].track_5,
            Label::Consumed
        );
        for (group, members) in [("broadcast", 2), ("go-broadcast", 1)] {
            let seen = self.examine(group, Some("first"), 0).await.messages.remove(0);
            assert_eq!(
                (seen.track_4, seen.track_5),
                (Label::NotOnline, Label::ConsumeBroadcasting)
            );
            assert_eq!(seen.members.iter().filter(|it| it.state == State::Passed).count(), members);
        }
    }

    async fn says_where_a_search_is_cut(&self, operator: &Operator) {
        let large = Message { body: vec![7; 3 << 20].into(), ..message("large") };
        for _ in 0..6 {
            operator.produce(&queue("backlog", 0), &large).await.unwrap();
        }
        for (key, cause) in
            [("sound", "more than 32 messages"), ("large", "too large for one reply")]
        {
            // A broker indexes a message a moment after it has stored it.
            tokio::time::sleep(Duration::from_secs(1)).await;
            let report = self.examine("slow", Some(key), 0).await;
            assert!(report.gaps.iter().any(|gap| gap.contains(cause)), "{:?}", report.gaps);
        }
    }

    async fn emits_settings(&self) {
        let doctor = self.doctor("stuck-in-order", None, 0);
        let scenario = doctor.scenario(&mut doctor.examine(|_| ()).await.unwrap()).await.unwrap();
        let settings = [(Setting::Orderly, Value::Flag(true)), (Setting::Threads, Value::Count(2))];
        assert_eq!(scenario.consumer.0, settings.into(), "{}", scenario.to_yaml());
        assert_eq!(scenario.broker.delay_levels.delay(18), Duration::from_secs(1));
    }
}

async fn names_each_mistake_and_no_other(version: &str) {
    let pool = Pool::new(RealBroker::Apache { version: version.into() });
    let cluster =
        "{format: 1, name: test, topics: {any: {}}, steps: [], broker: {delay_levels: 1s}}";
    let lease = pool.lease(&scenario::parse(cluster).unwrap(), 1).await.unwrap();
    let name_server = lease.name_servers()[0].1;
    Admin::session(None, async |admin| {
        let (operator, address) = (admin.operator([name_server]), name_server.to_string());
        let poison = set_up(&operator).await;
        let apps = [
            App::java("Members", &address, JAVA),
            App::java("Members", &address, SECOND_JAVA),
            App::go(&address, GO),
        ];
        join_all(apps.iter().map(App::started)).await;
        let clinic = Clinic(admin, name_server);
        let visits = async {
            join_all(HEALTHY.map(|it| clinic.finds_nothing(it))).await;
            stream::iter(MISTAKEN).for_each_concurrent(4, |it| clinic.finds(it)).await;
            join_all(HEALTHY.map(|it| clinic.finds_nothing(it))).await;
            clinic.traces_messages(&poison).await;
            clinic.says_where_a_search_is_cut(&operator).await;
            clinic.emits_settings().await;
        };
        tokio::select! {
            () = keep_busy(&operator) => unreachable!(),
            () = visits => {}
        }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a JDK, Maven and Go"]
async fn on_5_3_3() {
    names_each_mistake_and_no_other("5.3.3").await;
}

#[tokio::test]
#[ignore = "needs a JDK, Maven and Go"]
async fn on_4_9_5() {
    names_each_mistake_and_no_other("4.9.5").await;
}

/// One cluster, which loses a server of each kind in turn.
#[tokio::test]
#[ignore = "needs a JDK and Maven"]
async fn outages_on_5_3_3() {
    let pool = Pool::new(RealBroker::Apache { version: "5.3.3".into() });
    let cluster = "{format: 1, name: test, topics: {any: {}}, steps: [kill_server: broker-a], \
                   broker: {brokers: 2, name_servers: 2, slave: true}}";
    let lease = pool.lease(&scenario::parse(cluster).unwrap(), 1).await.unwrap();
    let name_servers = Vec::from_iter(lease.name_servers().into_iter().map(|it| it.1));
    Admin::session(None, async |admin| {
        let operator = admin.operator(name_servers.clone());
        for broker in [BROKER, "broker-b"] {
            for topic in [TOPIC, &retry_topic(GROUP)] {
                operator.put_topic(broker, topic, QueueCounts::both(1)).await.unwrap();
                operator.wait_until_routed(broker, topic, QueueCounts::both(1)).await.unwrap();
            }
        }
        let app = App::java("Members", &name_servers[1].to_string(), &["billing a orders *"]);
        app.started().await;
        let examine = async || {
            let addresses = name_servers.iter().map(|it| it.to_string().into()).collect();
            let doctor = Doctor::new(admin.operator([]), addresses, wall_clock(), question(None));
            doctor.examine(|_| ()).await.unwrap()
        };
        let report = examine().await;
        assert_eq!(report.exit(), Exit::Passed, "{}", report.text());
        for (server, action, gap) in [
            ("broker-b", Control::Kill, "on broker-b, which no route lists"),
            (BROKER, Control::Kill, "so its slave at"),
            ("name-server-1", Control::Pause, "a name server was left out"),
        ] {
            lease.control(server, action).await.unwrap();
            // A name server notices a closed connection a moment later.
            tokio::time::sleep(Duration::from_secs(2)).await;
            let report = examine().await;
            assert_eq!(
                (report.exit(), report.members.len()),
                (Exit::Inconclusive, 1),
                "{}",
                report.text()
            );
            assert!(report.gaps.iter().any(|it| it.contains(gap)), "{}", report.text());
        }
    })
    .await;
}
