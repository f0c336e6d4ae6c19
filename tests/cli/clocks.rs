//! Which clock a client gets, and what the virtual one makes possible.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::kit::{Kit, Run};

/// It claims the preloaded clock. Its argument is what it does about timers once it has started.
const DRIVER: &str = r#"exec 3<>"/dev/tcp/${HOTFIRE_DRIVER_ADDR/://}"
echo '{"type":"hello","format":1,"client":"any","clock":"preload","capabilities":[],"settable":[]}' >&3
read -r line <&3 || exit
echo '{"type":"done","consumer":"a"}' >&3
[[ $line =~ \"name_servers\":\[\"([^\"]*) ]] && exec 4<>"/dev/tcp/${BASH_REMATCH[1]/://}"
header='{"code":105,"opaque":1,"flag":0,"extFields":{"topic":"orders"}}'
while [ "$1" = polls ]; do
    printf '\0\0\0\103\0\0\0\077%s' "$header" >&4
    read -r -t 10 _ <&3; [ $? -gt 128 ] || exit
done
read -r _ <&3
"#;

fn clock_of(client: &str) -> (String, Run) {
    let kit = Kit::new();
    kit.scenario("idle", "launch: a, wait: 1s");
    kit.write("driver.sh", DRIVER).write("wrapper.sh", "bash driver.sh polls; exit");
    let run = Run::of(kit.command("run scenarios --client").arg(client));
    (kit.results()["conditions"]["clock"].as_str().unwrap().into(), run)
}

#[test]
#[cfg(target_os = "linux")]
fn a_driver_gets_the_best_clock_that_its_timers_follow() {
    assert_eq!(clock_of("exec:bash driver.sh polls").0, "virtual");
    assert_eq!(clock_of("exec:bash wrapper.sh").0, "faster");
    let (clock, run) = clock_of("exec:bash driver.sh never");
    assert_eq!(clock, "wall");
    run.says("follow neither of hotfire's clocks");
}

#[test]
#[ignore = "needs a JDK and Maven"]
fn live_java_meets_the_real_defaults_in_one_jvm() {
    let kit = Kit::new();
    let log_each_boot = format!("--build-flag=-Xlog:gc:file={}", kit.path("boot-%p").display());
    let run = |scenarios| {
        let mut command = kit.command(&format!("run {scenarios} -j 1 --client java:5.5.0"));
        Run::of(command.arg(&log_each_boot)).exits(0).says("virtual clock");
        let files = fs::read_dir(kit.path("")).unwrap().map(|it| it.unwrap().file_name());
        files.filter(|name| name.to_string_lossy().starts_with("boot-")).count()
    };
    // The first run may also build the driver. Each run asks one more JVM for its hello.
    let earlier = run("orderly-batch-fails");
    assert_eq!(run("defaults orderly-batch-fails") - earlier, 2);
    let ladder = kit.result("retries-with-default-delays")["scenario_ms"].as_u64().unwrap();
    assert!(ladder > 17_140_000, "{ladder}");
}

#[test]
#[ignore = "needs a JDK and Maven"]
fn live_a_breach_is_reported_from_a_fresh_jvm() {
    let kit = Kit::new();
    let (fails, passes) = ("orderly-call-outlasts-lock-after-revoke", "orderly-batch-fails");
    kit.run(&format!("run {fails} {passes} --client java:5.5.0")).exits(1);
    for (name, reused) in [(fails, false), (passes, true)] {
        let history = kit.read(&format!("hotfire-out/histories/{name}.jsonl"));
        assert!(history.contains(&format!(r#""virtual":{{"reused":{reused}}}"#)), "{name}");
    }
}

/// A version manager's shim for `tool`, which works only in the user's own folder and `HOME`.
fn run_behind_shim(tool: &str, client: &str) -> Kit {
    let kit = Kit::new();
    let (path, home) = (std::env::var("PATH").unwrap(), std::env::var("HOME").unwrap());
    let shim = format!(
        "#!/bin/sh\n[ \"$HOME\" = '{home}' ] && [ -d shims ] || exit 9\nPATH='{path}' exec {tool} \"$@\""
    );
    kit.write(&format!("shims/{tool}"), shim);
    fs::set_permissions(kit.path("shims").join(tool), fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = kit.command(&format!("run sweep-sends-back-at-most-16 --client {client}"));
    command.env("PATH", format!("{}:{path}", kit.path("shims").display()));
    Run::of(command.env("JAVA_TOOL_OPTIONS", "-XX:+UseG1GC")).says("virtual clock");
    assert_eq!(kit.results()["scenarios"][0]["verdict"], "pass");
    kit
}

#[test]
#[ignore = "needs a JDK and Maven"]
fn live_java_works_behind_a_shim_and_with_a_users_options() {
    run_behind_shim("java", "java:5.3.3");
}

#[test]
#[ignore = "needs Go"]
fn live_go_works_behind_a_shim_and_its_patch_is_told() {
    let results = run_behind_shim("go", "go:v2.1.2").results();
    assert!(results["conditions"]["client_clock"].as_str().unwrap().contains("patch to the Go"));
}

#[test]
#[ignore = "needs a JDK and Maven"]
fn live_a_client_that_refuses_to_start_ends_the_run_with_its_reason() {
    let run = Kit::new().run("run core --client java:5.5.0 --set vendor.pullThresholdForQueue=0");
    run.exits(4).says("refuses to start a plain consumer").says("pullThresholdForQueue");
}
