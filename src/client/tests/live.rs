//! Every supported version builds, and passes the self-check.

use super::prepare;
use crate::client::Driver;
use crate::host::{Cache, maven};
use crate::scenario::{Capability, Setting};

const JAVA: &str = "4.1.0-incubating 4.2.0 4.5.2 4.9.2 4.9.3 4.9.4 4.9.5 4.9.8 5.0.0 5.1.0 5.1.1 \
                    5.1.4 5.2.0 5.3.0 5.3.1 5.3.2 5.3.3 5.5.0";
const GO: &str = "v2.0.0 v2.1.0 v2.1.1 v2.1.2-0.20230412142645-25003f6f083d v2.1.2 \
                  v2.1.3-0.20251226070945-2173d070fd1b";

fn checked(client: &str) -> Driver {
    let driver = prepare(client).unwrap_or_else(|error| panic!("{error}"));
    if let Some(flaw) = driver.self_check(&|_| ()).unwrap() {
        panic!("{client}: {flaw}");
    }
    driver
}

#[test]
#[ignore = "needs a JDK and Maven"]
fn java() {
    let driver = checked("java:5.3.3");
    assert_eq!(driver.client(), "Java client 5.3.3");
    assert!(driver.digest().starts_with("sha256:"));
    assert!(driver.declaration().settable.contains(&Setting::RebalanceInterval));
}

#[test]
#[ignore = "needs a JDK and Maven"]
fn a_lone_jar_gets_its_dependencies() {
    let artifact = maven::Artifact::rocketmq("rocketmq-client", "5.3.3").unwrap();
    let jars = maven::jars(&Cache::of_user().unwrap(), &[artifact]).unwrap();
    let jar = jars.join("rocketmq-client-5.3.3.jar");
    assert!(checked(&format!("java:{}", jar.display())).digest().starts_with("content:"));
}

#[test]
#[ignore = "needs a JDK and Maven, and downloads 18 versions"]
fn every_java() {
    for version in JAVA.split(' ') {
        let declared = checked(&format!("java:{version}")).declaration();
        assert_eq!(declared.can(Capability::Zstd), version >= "4.9.4", "{version}");
    }
}

#[test]
#[ignore = "needs Go"]
fn go() {
    let driver = checked("go:v2.1.2");
    assert!(driver.digest().starts_with("h1:"));
    assert_eq!(driver.usable_speed(10), if cfg!(target_os = "linux") { 10 } else { 1 });
}

#[test]
#[ignore = "needs Go, and downloads 6 versions"]
fn every_go() {
    for version in GO.split(' ') {
        let declared = checked(&format!("go:{version}")).declaration();
        assert_eq!(declared.can(Capability::Expiry), version >= "v2.1.2", "{version}");
    }
}

#[test]
#[ignore = "needs Python with pip"]
fn python() {
    let driver = checked("python:0.4.4");
    assert!(driver.digest().starts_with("sha256:"));
    assert!(driver.can_be_virtual());
}

#[test]
#[ignore = "needs Rust 1.95, and compiles for several minutes"]
fn rust() {
    assert!(checked("rust:1.0.0").digest().starts_with("sha256:"));
}

#[test]
#[ignore = "needs Python"]
fn example() {
    let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/exec-driver/driver.py");
    checked(&format!("exec:python3 -B '{driver}'"));
}
