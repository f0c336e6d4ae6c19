//! The forms of a result: terminal, JUnit and HTML.

use std::process::Command;

use crate::browser::Browser;
use crate::kit::{BROKEN, Kit, Run, SMALL, eventually};

const MARKUP: &str = "<img src=x>&\u{202e}";

/// A failed run of a scenario with markup in its name and in a consumer's.
fn failed_run(kit: &Kit) -> Run {
    let quoted = format!("\"{MARKUP}\"");
    let scenario = SMALL.replace("small", &quoted).replace(": a", &format!(": {quoted}"));
    kit.write("small.yaml", scenario + "about: </script>\n");
    kit.run(&format!("run small.yaml {BROKEN}"))
}

#[test]
fn users_text_stays_text() {
    let kit = Kit::new();
    let run = failed_run(&kit);
    run.exits(1).says("<img src=x>&\\u{202e}");
    assert!(!run.text.contains('\u{202e}'));
    let junit = kit.read("hotfire-out/junit.xml");
    assert!(junit.contains("failures=\"1\"") && junit.contains("error[offset-no-pass]"), "{junit}");
    for report in [junit, kit.read("hotfire-out/report.html")] {
        assert!(!report.contains("<img"));
    }
}

#[test]
fn users_text_cannot_break_a_markdown_table_or_an_xml_file() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL.replace("small", r#""a|[b](c)<d>\uffff""#));
    kit.run(&format!("run small.yaml {BROKEN} --out one")).exits(1);
    let results = kit.read("one/results.json").replace("\"mutant:", "\"x|\\n# <y> `mutant:");
    kit.write("one/results.json", results).run("merge one").exits(1);
    let grid = kit.read("hotfire-out/grid.md");
    assert!(grid.contains(r"x\|\\n\# \<y\> \`mutant:") && !grid.contains("<y>"), "{grid}");
    assert!(!grid.contains("[b](c)") && !kit.read("hotfire-out/junit.xml").contains('\u{ffff}'));
}

#[test]
fn the_command_that_repeats_a_run_survives_a_shell() {
    let (kit, file) = (Kit::new(), "it's $(touch oops) `a` \"b\" *;\\.yaml");
    kit.write(file, SMALL);
    Run::of(kit.command(&format!("run {BROKEN}")).arg(file)).exits(1);
    let repeat = kit.result("small")["repeat"].as_str().unwrap().replacen("hotfire", "\"$0\"", 1);
    let mut shell = Command::new("sh");
    shell.args(["-c", &repeat, env!("CARGO_BIN_EXE_hotfire")]).current_dir(kit.path(""));
    Run::of(&mut shell).exits(1).says("error[offset-no-pass]");
    assert!(!kit.path("oops").exists());
}

#[test]
fn colours_come_only_where_they_are_wanted() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL);
    let coloured = |variables: &[&str]| {
        let mut command = kit.command("run small.yaml");
        command.envs(variables.iter().map(|name| (name, "1")));
        Run::of(&mut command).exits(0).text.contains('\u{1b}')
    };
    assert!(!coloured(&[]));
    assert!(coloured(&["CLICOLOR_FORCE"]));
    assert!(!coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn the_summary_comes_last() {
    let run = failed_run(&Kit::new());
    assert!(run.text.lines().last().unwrap().starts_with("1 failed"), "{}", run.text);
}

/// Whether anything is painted in the first lane of a queue.
const IS_PAINTED: &str = "{
    const canvas = document.querySelector('.lane:not(.axis, .head) canvas');
    canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some((it) => it)
}";

#[test]
#[ignore = "needs chromium on PATH"]
fn live_the_page_works_in_a_browser() {
    let kit = Kit::new();
    failed_run(&kit).exits(1);
    let mut browser = Browser::launch(&kit.path("profile"));
    let mut page = |place: &str, is_ready: &str| {
        browser.open(&format!("file://{}#{place}", kit.path("hotfire-out/report.html").display()));
        eventually(is_ready, || browser.evaluate(is_ready) == true);
        let main = browser.evaluate("document.querySelector('main').innerHTML");
        let text = main.as_str().unwrap().to_owned();
        assert!(!text.contains("<img"));
        Run { code: None, text }
    };
    let is_filled = "document.querySelector('main > :not(noscript)') != null";
    page("", is_filled).says("%E2%80%AE\">&lt;img").says("#clause=offset-no-pass\"");
    page("clause=offset-no-pass", is_filled).says("MUST: ").says("status fail");
    page("scenario=0", IS_PAINTED).says("finding chosen").says("orders[0] on broker-a");
}
