//! Real containers. Run them as `scripts/with-docker 5.3.3 cargo test ...`.

use std::process::Command;

use super::engine::{MACHINE, OWNER, this_machine};
use crate::scenario::Generation;
use crate::world::cluster::tests::live::{CONTROL, obeys_controls};
use crate::world::cluster::tests::{pool, scenario};

const IMAGE: &str = "hotfire-rocketmq:5.3.3";
/// Held while a test has containers, since one test counts all of this process's.
static COUNTED: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

fn docker(arguments: &[&str]) -> String {
    let output = Command::new("docker").args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn containers_of(owner: u32) -> usize {
    docker(&["ps", "--all", "--quiet", "--filter", &format!("label={OWNER}={owner}")])
        .lines()
        .count()
}

fn leave_container(owner: u32) -> String {
    let [owner, machine] = [format!("{OWNER}={owner}"), format!("{MACHINE}={}", this_machine())];
    docker(&["create", "--label", &owner, "--label", &machine, IMAGE, "sh"])
}

#[tokio::test]
#[ignore = "needs scripts/with-docker 5.3.3"]
async fn live_containers_obey_and_none_is_left() {
    let _alone = COUNTED.lock().await;
    let mut ended = Command::new("true").spawn().unwrap();
    ended.wait().unwrap();
    let (dead, alive, us) = (ended.id(), std::os::unix::process::parent_id(), std::process::id());
    let (_, others) = (leave_container(dead), leave_container(alive));
    let pool = pool(&format!("container:{IMAGE}"));
    pool.prepare().unwrap();
    assert_eq!([dead, alive, us].map(containers_of), [0, 1, 0]);
    docker(&["rm", &others]);

    let lease = pool.lease(&scenario(r#""slave": true"#, CONTROL), 20).await.unwrap();
    assert_eq!(
        (lease.generation(), lease.pace().speed, containers_of(us)),
        (Generation::Five, 1, 4)
    );
    obeys_controls(&lease).await;
    drop(lease);
    assert_eq!(containers_of(us), 0);

    let interrupted = pool.lease(&scenario("", ""), 1).await.unwrap();
    pool.shut_down();
    assert_eq!(containers_of(us), 0);
    assert!(interrupted.health().is_err() && pool.lease(&scenario("", ""), 1).await.is_err());
}

#[test]
#[ignore = "needs scripts/with-docker 5.3.3"]
fn live_a_missing_image_is_not_pulled() {
    let error = pool("container:hotfire-absent:1").prepare().unwrap_err().to_string();
    assert!(
        error.ends_with("does not have this image\nhelp: run `docker pull hotfire-absent:1`"),
        "{error}"
    );
}

#[test]
#[ignore = "needs scripts/with-docker 5.3.3"]
fn live_an_image_with_another_layout_is_quoted() {
    let _alone = COUNTED.blocking_lock();
    let container = docker(&["create", IMAGE, "sh"]);
    docker(&["commit", "--change", "WORKDIR /tmp", &container, "hotfire-misplaced:1"]);
    let error = pool("container:hotfire-misplaced:1").prepare().unwrap_err().to_string();
    docker(&["rm", &container]);
    docker(&["rmi", "hotfire-misplaced:1"]);
    assert!(
        error.contains("name-server-1 died while it booted") && error.contains("| sh: "),
        "{error}"
    );
}
