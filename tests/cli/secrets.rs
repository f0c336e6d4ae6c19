//! A secret reaches the driver, and no output.

use crate::kit::{Kit, Run};

/// It tells every secret that it is given, in each way that it can, and notes them in ./given.
const BLABBING: &str = r#"
exec 3<>"/dev/tcp/${HOTFIRE_DRIVER_ADDR/://}"
echo "{\"type\":\"hello\",\"format\":1,\"client\":\"mine $*\",\"capabilities\":[],\"settable\":[]}" >&3
read -r line <&3 || exit
echo "$* $line $MY_TOKEN" | tee -a given
if [[ $line =~ \"consumer\":\"refuser\" ]]; then
    echo "{\"type\":\"refused\",\"consumer\":\"refuser\",\"reason\":\"bad keys: $*\"}" >&3
    read -r line <&3
fi
"#;
const SECRETS: [&str; 4] =
    ["hunter2-set", "hunter2-argument", "hunter2-named", "hunter2-inherited"];

fn blabbed(kit: &Kit, command: &str) -> Run {
    let flags = "--set vendor.secretKey=hunter2-set --set vendor.login=env:LOGIN --client";
    let mut command = kit.write("driver.sh", BLABBING).command(&format!("{command} {flags}"));
    command.arg("exec:bash driver.sh --password hunter2-argument");
    Run::of(command.env("LOGIN", "hunter2-named").env("MY_TOKEN", "hunter2-inherited"))
}

#[track_caller]
fn shows_no_secret(kit: &Kit, run: &Run) {
    for (name, text) in kit.files("hotfire-out").iter().chain([(&"terminal".into(), &run.text)]) {
        assert!(!text.contains("hunter2"), "{name} shows a secret:\n{text}");
    }
}

#[test]
fn what_a_driver_says_of_its_secrets_is_masked_in_logs_histories_and_reports() {
    let kit = Kit::new();
    kit.scenario("crash", "produce: {}, start: a")
        .scenario("refusal", "produce: {}, start: refuser");
    let run = blabbed(&kit, "run scenarios");
    run.exits(1).says("--set 'vendor.secretKey=***' --set vendor.login=env:LOGIN");
    assert!(SECRETS.iter().all(|secret| kit.read("given").contains(secret)));
    assert!(kit.read("hotfire-out/logs/crash/a.log").starts_with("--password *** {"));
    assert!(kit.read("hotfire-out/histories/refusal.jsonl").contains("bad keys: --password ***"));
    shows_no_secret(&kit, &run);
}

#[test]
fn a_certificate_and_an_error_show_no_secret() {
    let kit = Kit::new();
    let run = blabbed(&kit, "certify --shard 1/1000 --max-wall 1s");
    assert!(kit.read("hotfire-out/certificate.md").contains("vendor.secretKey=***"));
    shows_no_secret(&kit, &run);
    shows_no_secret(&kit, kit.run("run core --set secretKey=hunter2").exits(2));
    let absent = Run::of(kit.command("run core --client").arg("exec:./nope sk=hunter2"));
    shows_no_secret(&kit, absent.exits(4));
}

#[test]
fn a_mask_or_a_missing_variable_is_not_taken_for_the_secret() {
    let kit = Kit::new();
    kit.run("replay 1 --set vendor.secretKey=***").exits(2).says("stands for a secret");
    kit.run("replay 1 --set vendor.secretKey=env:NO_SUCH").exits(2).says("env:NO_SUCH");
}
