//! The core suite on real sockets, with the real broker and the real Java client.

use crate::kit::Kit;

fn core_passes(flags: &str) {
    let kit = Kit::new();
    kit.run(&format!("run core {flags}")).exits(0);
    let results = kit.results();
    let scenarios = results["scenarios"].as_array().unwrap();
    assert!(scenarios.iter().all(|scenario| scenario["verdict"] == "pass"), "some were skipped");
    for id in ["offset-no-pass", "expiry-bound", "retry-count", "broadcast-resume"] {
        let mut clauses = scenarios.iter().flat_map(|it| it["clauses"].as_array().unwrap());
        assert!(clauses.any(|it| it["id"] == id && it["hits"] != 0), "no hit on {id}");
    }
}

#[test]
#[ignore = "needs a JDK and Maven"]
fn the_java_client_passes_on_the_real_broker() {
    core_passes("--client java:5.3.3 --broker apache:5.3.3");
}

#[test]
#[ignore = "needs a JDK and Maven"]
fn the_reference_consumer_passes_on_the_real_broker() {
    core_passes("--broker apache:5.3.3");
}

#[test]
#[ignore = "needs a JDK and Maven"]
fn the_java_client_passes_on_the_model() {
    core_passes("--client java:5.3.3");
}

#[cfg(feature = "containers")]
mod container {
    #[test]
    #[ignore = "needs `scripts/with-docker 5.3.3`"]
    fn the_reference_consumer_passes_on_a_container() {
        super::core_passes("--broker container:hotfire-rocketmq:5.3.3");
    }
}
