//! What the pool refuses up front, and helpers for the tests that start real servers.

pub mod live;

use super::admin::Admin;
use super::{BrokerSpec, Cluster, Pool};
use crate::operator::Operator;
use crate::scenario::Scenario;

pub fn pool(spec: &str) -> Pool {
    let Ok(BrokerSpec::Real(broker)) = spec.parse() else { panic!("{spec} is not a real broker") };
    Pool::new(broker)
}

/// A scenario with the topic `orders` and the consumer `a`, from JSON.
pub fn scenario(broker: &str, steps: &str) -> Scenario {
    let text = format!(
        r#"{{"format": 1, "name": "test", "topics": {{"orders": {{}}}}, "consumers": {{"a": {{}}}},
            "broker": {{{broker}}}, "steps": [{steps}]}}"#
    );
    serde_json::from_str(&text).unwrap()
}

pub async fn operate<T>(cluster: &impl Cluster, work: impl AsyncFnOnce(&Operator) -> T) -> T {
    let name_servers = cluster.name_servers().into_iter().map(|it| it.1);
    let keys = cluster.operator_credentials();
    Admin::session(keys.as_ref(), async |admin| work(&admin.operator(name_servers)).await).await
}

#[test]
fn the_pool_can_be_shared_between_threads() {
    let pool = pool("container:image");
    assert_eq!(std::thread::scope(|scope| scope.spawn(|| pool.speed(20)).join().unwrap()), 1);
}

#[test]
fn steps_that_a_broker_cannot_take_are_named_before_anything_starts() {
    for (spec, step, reason) in [
        ("apache:5.3.3", r#"{"trim": {"below": 1}}"#, "old records"),
        ("external:127.0.0.1:9876", r#"{"read_only": "broker-a"}"#, "control of the servers"),
        ("external:127.0.0.1:9876", r#"{"kill_server": "broker-a"}"#, "control of the servers"),
        ("container:image", r#"{"move_server": "broker-a"}"#, "moves a broker"),
    ] {
        assert!(
            pool(spec).obstacle(&scenario("", step)).unwrap().contains(reason),
            "{spec} {step}"
        );
    }
}
