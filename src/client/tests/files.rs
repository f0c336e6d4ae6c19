use std::fs;
use std::time::Duration;

use crate::client::home::offsets_folder;
use crate::client::rust::local_dependencies;
use crate::client::scratch::ScratchCopy;
use crate::client::sources::Local;
use crate::client::{ThreadTime, ThreadTimes, damage_offsets};
use crate::host::write_file;
use crate::scenario::Damage;

#[test]
fn damage_spares_the_backup_unless_the_disk_is_wiped() {
    for (how, main, backup) in [
        (Damage::Torn, Some("12"), Some("old")),
        (Damage::Empty, Some(""), Some("old")),
        (Damage::Missing, None, Some("old")),
        (Damage::Wiped, None, None),
    ] {
        let home = tempfile::tempdir().unwrap();
        let folder = offsets_folder(home.path()).join("ip@a/workers");
        write_file(&folder.join("offsets.json"), "1234").unwrap();
        write_file(&folder.join("offsets.json.bak"), "old").unwrap();
        damage_offsets(home.path(), how).unwrap();
        let read = |name| fs::read_to_string(folder.join(name)).ok();
        assert_eq!(read("offsets.json").as_deref(), main, "{how:?}");
        assert_eq!(read("offsets.json.bak").as_deref(), backup, "{how:?}");
    }
}

#[test]
fn a_local_client_is_known_by_its_sources_alone() {
    let folder = tempfile::tempdir().unwrap();
    let digest_after = |name: &str, text: &str| {
        write_file(&folder.path().join(name), text).unwrap();
        Local::read(folder.path()).unwrap().digest
    };
    let first = digest_after("consumer/push.go", "one");
    assert_eq!(digest_after(".git/HEAD", "x"), first);
    assert_eq!(digest_after("target/CACHEDIR.TAG", "x"), first);
    digest_after("before/.hotfire/journal", "x");
    assert_eq!(digest_after("before/results.json", "x"), first);
    assert_ne!(digest_after("consumer/push.go", "two"), first);
    for (project, made) in [
        ("python/setup.py", "python/build/lib/client.py"),
        ("python/pyproject.toml", "python/rocketmq.egg-info/PKG-INFO"),
        ("java/pom.xml", "java/target/client.jar"),
    ] {
        let unbuilt = digest_after(project, "x");
        assert_eq!(digest_after(made, "x"), unbuilt, "{made}");
    }
    let before = digest_after("consumer/build/options.go", "one");
    assert_ne!(digest_after("consumer/build/options.go", "two"), before);
}

#[test]
fn the_rust_driver_uses_the_crates_that_a_local_client_uses() {
    let mut metadata = serde_json::json!({"packages": [{
        "name": "rocketmq-client-rust",
        "manifest_path": "/a \"b\"\n[patch]/client/Cargo.toml",
        "dependencies": [
            {"name": "rocketmq-model", "req": "^1.1.0", "path": "/fork/model"},
            {"name": "rocketmq-protocol", "req": "^1.0.0"},
            {"name": "rocketmq-runtime", "req": "=1.0.0"},
        ],
    }]});
    let lines = local_dependencies(&metadata).unwrap();
    let expected = [
        r#"rocketmq-client-rust.path = "/a \"b\"\n[patch]/client""#,
        r#"rocketmq-model.path = "/fork/model""#,
        r#"rocketmq-protocol.version = "^1.0.0""#,
        r#"rocketmq-runtime.version = "=1.0.0""#,
    ];
    assert_eq!(lines.lines().collect::<Vec<_>>(), expected);
    metadata["packages"][0]["name"] = "another".into();
    assert_eq!(local_dependencies(&metadata), None);
}

#[test]
fn a_sample_holds_the_new_time_of_each_thread_that_does_the_clients_work() {
    let process = tempfile::tempdir().unwrap();
    let waited = |id: u32, name: &str, millis: u64| {
        let thread = process.path().join(format!("task/{id}"));
        write_file(&thread.join("comm"), name).unwrap();
        write_file(&thread.join("schedstat"), format!("{millis}000 {millis}000000 1\n")).unwrap();
    };
    waited(1, "java", 900);
    let mut times = ThreadTimes::of(process.path());
    waited(1, "java", 930);
    waited(2, "NettyClientSele", 20);
    waited(3, "C1 CompilerThre", 500);
    let time =
        |it| ThreadTime { ran: Duration::from_micros(it), waited: Duration::from_millis(it) };
    let mut sample = times.sample().unwrap();
    sample.sort_by_key(|thread| thread.ran);
    assert_eq!(sample, [time(20), time(30)]);
    assert_eq!(times.sample(), Some(vec![time(0); 2]));
    drop(process);
    assert_eq!(times.sample(), None);
}

#[test]
fn a_build_sees_all_around_a_project_and_writes_only_to_its_copy() {
    let folder = tempfile::tempdir().unwrap();
    for file in ["pom.xml", "client/pom.xml", "client/.mvn/config", "client/target/old.jar"] {
        write_file(&folder.path().join(file), file).unwrap();
    }
    let project = folder.path().join("client").canonicalize().unwrap();
    let copy = ScratchCopy::of(&project).unwrap();
    let read = |name: &str| fs::read_to_string(copy.path().join(name)).ok();
    assert_eq!(read("../pom.xml").as_deref(), Some("pom.xml"));
    assert_eq!(read(".mvn/config").as_deref(), Some("client/.mvn/config"));
    assert_eq!(read("target/old.jar"), None);
    for file in ["pom.xml", "target/old.jar", "generated.xml"] {
        write_file(&copy.path().join(file), "built").unwrap();
    }
    drop(copy);
    for file in ["pom.xml", "client/pom.xml", "client/.mvn/config", "client/target/old.jar"] {
        assert_eq!(fs::read_to_string(folder.path().join(file)).unwrap(), file);
    }
    assert_eq!(fs::read_dir(project).unwrap().count(), 3);
}
