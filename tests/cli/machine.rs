//! What the machine or the client cannot do is said, and is never the client's failure or its pass.

use std::process::Command;

use crate::kit::{Kit, Run};

const THREE_MEMBERS: &str = "\
format: 1
name: three-members
topics: {orders: {queues: 8}}
steps: [produce: {count: 8}, start: a, start: b, start: c]
";

fn with_open_files(most: u32, command: &Command) -> Run {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit -n {most}; exec \"$@\""), "sh"]);
    shell.arg(command.get_program()).args(command.get_args());
    Run::of(shell.current_dir(command.get_current_dir().unwrap()))
}

#[test]
fn too_few_file_descriptors_are_exit_4() {
    let kit = Kit::new();
    kit.write("three.yaml", THREE_MEMBERS);
    let command = kit.command("run three.yaml --broker model --speed 100 --strict");
    for most in 24..40 {
        with_open_files(most, &command).exits(4).says("ulimit -n");
    }
    with_open_files(64, &kit.scenario("any", "start: a").rogue()).exits(4).says("ulimit -n");
}

/// A driver whose process does `deed` when it is told to start.
fn driver(deed: &str) -> String {
    format!(
        r#"exec 3<>"/dev/tcp/${{HOTFIRE_DRIVER_ADDR/://}}"
echo '{{"type":"hello","format":1,"client":"short","capabilities":[],"settable":["threads"]}}' >&3
read -r line <&3 || exit
{deed}"#
    )
}

#[test]
fn a_client_that_the_machine_starves_is_not_accused() {
    let refusal = r#"echo '{"type":"refused","consumer":"a","reason":"unable to create native thread"}' >&3; cat <&3"#;
    for (deed, lack) in [
        ("ulimit -n 4; exec 3<&3 4</dev/null 5</dev/null; exit 1", "file descriptors"),
        ("echo offsets >/dev/full; exit 1", "disk space"),
        ("ulimit -c 0; kill -s XCPU $$", "processor time"),
        (refusal, "threads"),
    ] {
        let kit = Kit::new();
        kit.scenario("any", "produce: {}, start: a").write("driver.sh", driver(deed));
        let run = Run::of(
            kit.command("run scenarios --client").arg("exec:bash driver.sh").env("LC_ALL", "C"),
        );
        run.exits(4).says(&format!("the machine ran out of {lack}"));
    }
}
