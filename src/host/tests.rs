//! Real processes and folders, ended in every way.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{fs, thread};

use super::maven::Artifact;
use super::*;

const PATIENCE: Duration = Duration::from_secs(60);
const SHELL: Tool = Tool { program: "sh", install: "install a shell" };

fn shell(script: &str) -> Command {
    let mut command = SHELL.command().unwrap();
    command.args(["-c", script]);
    command
}

fn eventually(what: &str, holds: impl Fn() -> bool) {
    let step = Duration::from_millis(20);
    let held = (0..PATIENCE.div_duration_f32(step) as u32).any(|_| {
        thread::sleep(step);
        holds()
    });
    assert!(held, "never true: {what}");
}

/// The process's state letter; `None` once it is gone or a zombie.
fn state(id: &str) -> Option<char> {
    let output = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().chars().next().filter(|&state| state != 'Z')
}

/// A child, and the id of a grandchild.
fn family(folder: &TempFolder) -> (Child, String) {
    let mut command = shell("sleep 600 & echo $!; wait");
    let child = Child::spawn(&mut command, &folder.path().join("log")).unwrap();
    eventually("the grandchild starts", || !child.last_lines().is_empty());
    let grandchild = child.last_lines();
    (child, grandchild)
}

#[test]
fn the_whole_group_pauses_resumes_and_dies_on_drop() {
    let folder = TempFolder::new("test").unwrap();
    let (child, grandchild) = family(&folder);
    child.pause();
    eventually("it pauses", || state(&grandchild) == Some('T'));
    child.resume();
    eventually("it resumes", || state(&grandchild) == Some('S'));
    drop(child);
    eventually("it dies", || state(&grandchild).is_none());
    let path = folder.path().to_owned();
    drop(folder);
    assert!(!path.exists());
}

#[tokio::test]
async fn a_child_outlives_the_thread_that_started_it() {
    use std::os::unix::process::ExitStatusExt;

    let folder = TempFolder::new("test").unwrap();
    let (child, _) = thread::scope(|scope| scope.spawn(|| family(&folder)).join().unwrap());
    child.pause();
    child.terminate();
    assert_eq!(child.exited().await.signal(), Some(15));
}

/// Runs the calling test again in another process, which starts a paused family, and returns that
/// process with the grandchild and the folder. When its input ends, it shuts down without drops.
fn another_run() -> (std::process::Child, String, PathBuf) {
    const MARK: &str = "HOTFIRE_TEST_OTHER_RUN";
    if std::env::var_os(MARK).is_some() {
        let folder = TempFolder::new("test").unwrap();
        let (child, grandchild) = family(&folder);
        child.pause();
        eprintln!("{grandchild} {}", folder.path().display());
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        shut_down();
        let clean = child.wait(PATIENCE).is_some() && !folder.path().exists();
        std::process::exit(i32::from(!clean || TempFolder::new("late").is_ok()));
    }
    let mut run = Command::new(std::env::current_exe().unwrap());
    run.args([thread::current().name().unwrap(), "--exact", "--nocapture"]).env(MARK, "1");
    let mut run =
        run.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(run.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let (grandchild, folder) = line.split_once(' ').unwrap();
    assert!(state(grandchild).is_some() && Path::new(folder).exists());
    (run, grandchild.into(), folder.into())
}

#[test]
fn nothing_survives_a_killed_run() {
    let (mut run, grandchild, folder) = another_run();
    run.kill().unwrap();
    run.wait().unwrap();
    eventually("all is gone", || state(&grandchild).is_none() && !folder.exists());
}

#[test]
fn shutting_down_ends_everything_and_starts_nothing() {
    let (mut run, grandchild, _) = another_run();
    assert!(run.wait().unwrap().success());
    eventually("the grandchild dies", || state(&grandchild).is_none());
}

#[test]
fn a_failed_tool_is_quoted_as_plain_text() {
    let mut command = shell(r"seq 100; printf '\033[31mno such\tversion\n' >&2; exit 3");
    let error = SHELL.run(&mut command, PATIENCE).unwrap_err().to_string();
    assert!(error.starts_with("`sh` failed (exit status: 3)\n  | 87\n"), "{error}");
    assert!(error.ends_with("\n  | 100\n  | no such version"), "{error}");
}

#[test]
fn a_log_that_outgrows_its_limit_keeps_its_start() {
    let folder = TempFolder::new("test").unwrap();
    let log = folder.path().join("log");
    let flood = format!("echo first; head -c {} /dev/zero; sleep 600", child::MOST_LOG_BYTES);
    let child = Child::spawn(&mut shell(&flood), &log).unwrap();
    eventually("it is cut", || child.last_lines().contains("left out some output"));
    let kept = fs::read(&log).unwrap();
    assert!(kept.starts_with(b"first\n") && (kept.len() as u64) < child::MOST_LOG_BYTES);
}

#[test]
fn a_tool_leaves_no_temporary_files() {
    let made = SHELL.run(&mut shell(r#"mktemp "${TMPDIR:-/tmp}/XXXXXX""#), PATIENCE).unwrap();
    assert!(made.starts_with('/') && !Path::new(made.trim()).exists(), "{made}");
}

#[test]
fn a_slow_tool_is_ended() {
    let error = SHELL.run(&mut shell("sleep 600"), Duration::from_millis(50)).unwrap_err();
    assert_eq!(error.to_string(), "`sh` did not finish within 50ms");
}

#[test]
fn a_missing_tool_says_what_to_install() {
    let error = Tool { program: "hotfire-lacks-this", install: "get it" }.command().unwrap_err();
    assert_eq!(error.to_string(), "`hotfire-lacks-this` is not on PATH\nhelp: get it");
}

#[test]
fn racing_users_of_an_entry_build_it_once() {
    let (root, builds) = (TempFolder::new("test").unwrap(), AtomicU32::new(0));
    let use_entry = || {
        let folder = Cache::at(root.path()).unwrap().entry("../a key", "building", |folder| {
            builds.fetch_add(1, Ordering::Relaxed);
            thread::sleep(Duration::from_millis(50));
            write_file(&folder.join("jar"), "whole")
        });
        let folder = folder.unwrap();
        assert_eq!(folder.parent(), Some(&*root.path().join("entries")));
        assert_eq!(fs::read(folder.join("jar")).unwrap(), b"whole");
    };
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(use_entry))));
    assert_eq!(builds.into_inner(), 1);
}

#[test]
fn an_interrupted_build_heals() {
    let root = TempFolder::new("test").unwrap();
    let cache = Cache::at(root.path()).unwrap();
    let interrupted = std::panic::catch_unwind(|| {
        cache.entry("key", "building", |folder| {
            write_file(&folder.join("half"), "")?;
            panic!("interrupted")
        })
    });
    assert!(interrupted.is_err());
    let folder =
        cache.entry("key", "building", |folder| write_file(&folder.join("whole"), "")).unwrap();
    assert!(folder.join("whole").exists() && !folder.join("half").exists());
}

#[test]
fn the_cache_follows_the_environment() {
    let root = |set: &[(&str, &str)]| {
        cache::user_root(|name| set.iter().find(|it| it.0 == name).map(|it| it.1.into()))
    };
    let all = [("HOTFIRE_CACHE", "/own"), ("XDG_CACHE_HOME", "/xdg"), ("HOME", "/home")];
    assert_eq!(root(&all), Some("/own".into()));
    assert_eq!(root(&all[1..]), Some("/xdg/hotfire".into()));
    assert_eq!(root(&[("HOTFIRE_CACHE", ""), all[2]]), Some("/home/.cache/hotfire".into()));
    assert_eq!(root(&[]), None);
}

#[test]
fn markup_cannot_reach_a_pom() {
    for version in ["1</version>", "${env.HOME}", "[1,2)", "a&b", "", "..", "1 2"] {
        assert!(Artifact::rocketmq("rocketmq-client", version).is_err(), "{version}");
    }
    let fork = "com.example:client:4.1.0-incubating";
    assert_eq!(fork.parse::<Artifact>().unwrap().to_string(), fork);
}
