//! Whatever commands go into one folder, and however they end, its reports are the last one's, an
//! earlier failure is still there, and no file of the user's has changed.

use std::collections::BTreeMap;
use std::fs::File;
use std::process::{Command, Stdio};
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rustix::process::{Pid, Signal, kill_process};

use crate::kit::{BROKEN, Kit, SMALL, eventually, on_full_disk};

const COMMANDS: [&str; 15] = [
    "run small.yaml",
    "run small.yaml BROKEN",
    "run small.yaml --client exec:./nope",
    "run absent.yaml",
    "certify --shard 1/150",
    "certify --shard 1/150 BROKEN",
    "explore --seed 1 --cases 2",
    "explore --seed 1 --cases 2 BROKEN --set threads=3",
    "merge shards",
    "merge shards/1",
    "merge broken shards",
    "check broken/histories/small.jsonl",
    "check out/histories/small.jsonl",
    "check out/histories/other.jsonl",
    "replay out/cases/small.yaml --set threads=3",
];

#[derive(Clone, Copy, Debug)]
enum Ending {
    Finished,
    /// The disk takes no file over this many blocks.
    FullDisk(u32),
    /// This many milliseconds after the command has taken the folder.
    Signalled(Signal, u64),
}

fn endings() -> impl Strategy<Value = Ending> {
    let signals = select(vec![Signal::INT, Signal::KILL]);
    prop_oneof![
        3 => Just(Ending::Finished),
        1 => select(vec![0, 2, 12, 60]).prop_map(Ending::FullDisk),
        2 => (signals, 0..150_u64).prop_map(|(signal, after)| Ending::Signalled(signal, after)),
    ]
}

/// The inputs of the commands, and files of the user's under names that hotfire also writes.
fn users_files() -> BTreeMap<String, String> {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).write("other.yaml", SMALL.replace("small", "other"));
    for shard in 1..=2 {
        kit.run(&format!("run small.yaml other.yaml --shard {shard}/2 --out shards/{shard}"))
            .exits(0);
    }
    kit.run(&format!("run small.yaml other.yaml {BROKEN} --out broken")).exits(1);
    kit.write("out/histories/other.jsonl", kit.read("broken/histories/other.jsonl"));
    for file in
        ["cases/small.yaml", "reproductions/small.yaml", "logs/small/a.log", "earlier/1/notes"]
    {
        kit.write(&format!("out/{file}"), format!("# Mine.\n{SMALL}"));
    }
    kit.files("")
}

/// Gives the exit code, unless a signal ended the process.
fn play(kit: &Kit, mut command: Command, ending: Ending) -> Option<i32> {
    if let Ending::FullDisk(blocks) = ending {
        command = on_full_disk(&command, blocks);
    }
    let earlier = File::open(kit.path("out/.hotfire/files")).ok();
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    if let Ending::Signalled(signal, after) = ending {
        // Taking the folder ends with a new journal, which unlinks the open one.
        let is_taken = || match &earlier {
            Some(file) => std::os::unix::fs::MetadataExt::nlink(&file.metadata().unwrap()) == 0,
            None => kit.path("out/.hotfire/files").exists(),
        };
        eventually("it has taken the folder", is_taken);
        std::thread::sleep(Duration::from_millis(after));
        kill_process(Pid::from_child(&child), signal).unwrap();
    }
    child.wait().unwrap().code()
}

fn holds(users: &BTreeMap<String, String>, sequence: Vec<(&str, Ending)>) {
    let (kit, mut evidence) = (Kit::new(), Vec::new());
    users.iter().for_each(|(name, text)| _ = kit.write(name, text));
    for (arguments, ending) in sequence {
        let arguments = format!("{} --out out", arguments.replace("BROKEN", BROKEN));
        let before = std::fs::read_to_string(kit.path("out/results.json")).ok();
        let code = play(&kit, kit.command(&arguments), ending);
        let files = kit.files("");
        let results = files.get("out/results.json");
        match (code, ending) {
            (Some(2), _) => assert_eq!(kit.reports_agreeing("out", 2), 0),
            (Some(code), Ending::FullDisk(_)) => _ = kit.reports_agreeing("out", code),
            (Some(code), _) => assert!(kit.reports_agreeing("out", code) >= 3),
            // A kill leaves no exit code. What is there is of one outcome, and green only if it is final.
            (None, _) if results.is_some() => {
                let results = kit.json("out/results.json");
                let code = results["exit_code"].as_i64().unwrap() as i32;
                assert!(code != 0 || results["interrupted"].is_null());
                kit.reports_agreeing("out", code);
            }
            (None, _) => assert_eq!(kit.reports_agreeing("out", -1), 0),
        }
        if let Some(before) = before {
            let is_set_aside =
                |(name, text): (&String, &String)| name != "out/results.json" && *text == before;
            assert!(files.iter().any(is_set_aside), "the earlier results are not set aside");
        }
        for (name, text) in users {
            assert!(files.get(name) == Some(text), "{name} has changed");
        }
        if code == Some(1) {
            let scenarios = kit.json("out/results.json")["scenarios"].take();
            let histories =
                scenarios.as_array().unwrap().iter().filter_map(|it| it["history"].as_str());
            evidence.extend(histories.map(|file| files[&format!("out/{file}")].clone()));
            evidence.extend(results.cloned());
        }
        assert!(
            evidence.iter().all(|text| files.values().any(|it| it == text)),
            "evidence is gone"
        );
    }
}

#[test]
fn every_report_agrees_with_the_last_exit_code_and_no_file_of_the_users_changes() {
    let users = users_files();
    let config = Config {
        cases: 10,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    };
    let sequences = prop::collection::vec((select(&COMMANDS[..]), endings()), 6..10);
    let outcome = TestRunner::new(config).run(&sequences, |sequence| {
        holds(&users, sequence);
        Ok(())
    });
    outcome.unwrap();
}
