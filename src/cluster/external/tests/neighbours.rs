//! A run as a guest on a model cluster of two brokers: what it removes, and what it leaves alone.

use std::rc::Rc;
use std::sync::mpsc;

use tokio::sync::oneshot;

use super::*;
use crate::broker::{ModelCluster, ModelOptions};
use crate::net::{Loopback, Network, Tasks};
use crate::transport::{Outbox, pump};
use crate::wire::{MASTER_ID, TopicHeader};

const CHOSEN: &str = "broker-a";
const OTHER: &str = "broker-b";

/// The model, on a thread of its own, since removing blocks the test's.
struct Host {
    name_server: String,
    brokers: [SocketAddr; 2],
    freeze: Option<oneshot::Sender<(&'static str, mpsc::Sender<()>)>>,
    _end: oneshot::Sender<()>,
}

impl Host {
    fn start() -> Self {
        let (tell, addresses) = mpsc::channel();
        let (freeze, to_freeze) = oneshot::channel::<(&str, mpsc::Sender<()>)>();
        let (_end, ended) = oneshot::channel();
        let serve = async move || {
            let tasks = Tasks::default();
            let settings = BrokerSettings { brokers: 2, ..BrokerSettings::default() };
            let (network, clock, spawner) =
                (Rc::new(Loopback), admin::wall_clock(), tasks.spawner());
            let model =
                ModelCluster::start(network, clock, &spawner, &settings, ModelOptions::default());
            let model = model.await.unwrap();
            tell.send(["name-server-1", CHOSEN, OTHER].map(|it| model.address(it).unwrap()))
                .unwrap();
            let obey = async {
                if let Ok((server, done)) = to_freeze.await {
                    model.pause(server).unwrap();
                    done.send(()).unwrap();
                }
                ended.await.ok();
            };
            tasks.run_until(obey).await;
            Ok(())
        };
        std::thread::spawn(|| admin::block_on(serve));
        let [name_server, brokers @ ..] = addresses.recv().unwrap();
        Self { name_server: name_server.to_string(), brokers, freeze: Some(freeze), _end }
    }

    fn freeze(&mut self, server: &'static str) {
        let (done, frozen) = mpsc::channel();
        self.freeze.take().unwrap().send((server, done)).unwrap();
        frozen.recv().unwrap();
    }

    async fn guest(&self, cache: &Path) -> Arc<External> {
        Arc::new(connect(&self.name_server, Options::default(), cache).await.unwrap())
    }

    /// Whether each broker has the topic that [`make`] makes with `prefix`.
    async fn has_topic(&self, broker: usize, prefix: &str) -> bool {
        let header = TopicHeader { topic: format!("{prefix}orders").into() };
        let request = Frame::request(request::TOPIC_STATS).with_header(&header);
        let address = self.brokers[broker].to_string();
        let reply = Admin::session(None, async |admin| admin.call(&address, request).await);
        reply.await.unwrap().code == response::SUCCESS
    }
}

/// The model does not list its groups, but removing one also removes its offsets in any topic.
async fn mark_group(
    cluster: &External,
    broker: &str,
    prefix: &str,
) -> impl AsyncFn(&External) -> bool + use<> {
    let (group, queue) = (
        format!("{prefix}workers"),
        Queue { topic: "theirs".into(), broker: broker.into(), id: 0 },
    );
    operate(cluster, async |operator| {
        operator.put_topic(broker, "theirs", QueueCounts::both(1)).await.unwrap();
        let config = GroupConfig { group: group.as_str().into(), ..GroupConfig::default() };
        operator.put_group(broker, &config).await.unwrap();
        operator.store_offset(&group, &queue, 7).await.unwrap();
    })
    .await;
    async move |cluster| {
        operate(cluster, async |it| it.stored_offset(&group, &queue).await).await == Ok(Some(7))
    }
}

async fn begin(cluster: &Arc<External>, prefix: &str) -> Tenancy {
    let tenancy = Tenancy::begin(cluster.clone(), &scenario("", ""), prefix).await.unwrap();
    make(cluster, prefix).await;
    tenancy
}

fn journals(cache: &Path) -> usize {
    let folder = std::fs::read_dir(cache.join("entries")).unwrap().next().unwrap().unwrap().path();
    let files = std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|it| it == "jsonl")).count()
}

#[tokio::test]
async fn only_the_chosen_broker_is_written_to() {
    let (host, cache) = (Host::start(), tempfile::tempdir().unwrap());
    let cluster = host.guest(cache.path()).await;
    let tenancy = begin(&cluster, "one_").await;
    let namesake =
        async |it: &Operator| it.put_topic(OTHER, "one_orders", QueueCounts::both(1)).await;
    operate(&*cluster, namesake).await.unwrap();
    let (ours, theirs) =
        (mark_group(&cluster, CHOSEN, "one_").await, mark_group(&cluster, OTHER, "one_").await);
    drop(tenancy);
    cluster.remove_groups_again(Duration::ZERO);
    assert_eq!([host.has_topic(0, "one_").await, ours(&cluster).await], [false, false]);
    assert_eq!([host.has_topic(1, "one_").await, theirs(&cluster).await], [true, true]);
    assert_eq!(
        host.brokers.map(|it| cluster.reach(&it.to_string())),
        [Some(host.brokers[0]), None]
    );
    drop(cluster);
    assert_eq!(journals(cache.path()), 0);
}

#[tokio::test]
async fn another_broker_that_is_frozen_does_not_stop_the_removal() {
    let (mut host, cache) = (Host::start(), tempfile::tempdir().unwrap());
    let cluster = host.guest(cache.path()).await;
    let (tenancy, has_group) =
        (begin(&cluster, "one_").await, mark_group(&cluster, CHOSEN, "one_").await);
    host.freeze(OTHER);
    assert!(has_group(&cluster).await);
    drop(tenancy);
    assert_eq!([host.has_topic(0, "one_").await, has_group(&cluster).await], [false, false]);
}

#[tokio::test]
async fn the_next_run_removes_what_a_dead_run_made_and_not_what_a_live_one_did() {
    let (host, elsewhere, cache) = (Host::start(), Host::start(), tempfile::tempdir().unwrap());
    let (live, dying) = (host.guest(cache.path()).await, host.guest(cache.path()).await);
    let _in_use = begin(&live, "live_").await;
    let has_group = mark_group(&dying, CHOSEN, "dead_").await;
    begin(&dying, "dead_").await.abandon();
    drop(dying);

    drop(elsewhere.guest(cache.path()).await);
    let users_own = Options { names_exist: true, ..Options::default() };
    connect(&host.name_server, users_own, cache.path()).await.unwrap();
    assert_eq!([host.has_topic(0, "dead_").await, has_group(&live).await], [true, true]);

    let next = host.guest(cache.path()).await;
    assert_eq!([host.has_topic(0, "dead_").await, has_group(&live).await], [false, false]);
    assert!(host.has_topic(0, "live_").await);

    // This run ends before its second removal, as after Ctrl-C, and a last pull revives the group.
    drop(next);
    let has_group = mark_group(&live, CHOSEN, "dead_").await;
    host.guest(cache.path()).await.remove_groups_again(Duration::ZERO);
    assert_eq!((has_group(&live).await, journals(cache.path())), (false, 1));
}

/// Connects to one server that is both name server and broker, and has this version.
async fn connect_to_version(version: i32, names_exist: bool) -> Result<(), EnvError> {
    let (tasks, cache) = (Tasks::default(), tempfile::tempdir().unwrap());
    let mut listener = Loopback.listen(0).await.unwrap();
    let (address, spawner) = (Name::from(listener.address().to_string()), tasks.spawner());
    let broker = BrokerData {
        name: CHOSEN.into(),
        addresses: [(MASTER_ID, address.clone())].into(),
        ..BrokerData::default()
    };
    let info = ClusterInfo { brokers: [(CHOSEN.into(), broker)].into(), ..ClusterInfo::default() };
    tasks.spawner().spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let info = info.clone();
            spawner.spawn(async move {
                let outbox = Outbox::default();
                let answering = pump(stream, &outbox, |request| {
                    outbox.send(&Frame { version, ..request.decode()?.success().with_json(&info) });
                    Ok(())
                });
                answering.await.ok();
            });
        }
    });
    let options = Options { names_exist, ..Options::default() };
    tasks.run_until(connect(&address, options, cache.path())).await.map(drop)
}

#[tokio::test]
async fn a_broker_before_4_9_0_is_refused_unless_nothing_will_be_removed() {
    const V4_8_0: i32 = 373;
    let refusal = connect_to_version(V4_8_0, false).await.unwrap_err().to_string();
    assert!(
        refusal.contains("older than RocketMQ 4.9.0") && refusal.contains("HOTFIRE_NAMES_EXIST=1"),
        "{refusal}"
    );
    assert_eq!(connect_to_version(V4_8_0, true).await, Ok(()));
    assert_eq!(connect_to_version(V4_9_0, false).await, Ok(()));
}
