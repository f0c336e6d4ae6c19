//! Drivers that misbehave, played by bash.

use super::prepare;
use crate::client::self_check::Flaw;
use crate::client::{Blame, Driver};
use crate::host::EnvError;

const CONNECT: &str = "exec 3<>/dev/tcp/${HOTFIRE_DRIVER_ADDR/://};";
const HELLO: &str =
    r#"echo '{"type":"hello","format":1,"client":"x","capabilities":[],"settable":[]}' >&3;"#;

/// The file has to outlive the driver.
fn scripted(script: &str) -> (Result<Driver, EnvError>, tempfile::NamedTempFile) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    (prepare(&format!("exec:bash '{}'", file.path().display())), file)
}

fn refusal(script: &str) -> String {
    scripted(script).0.unwrap_err().to_string()
}

/// What the self-check finds in a driver that runs `script` on its first command.
fn flaw(script: &str) -> Flaw {
    let (driver, _file) = scripted(&format!("{CONNECT} {HELLO} read -r _ <&3 || exit; {script}"));
    driver.unwrap().self_check(&|_| ()).unwrap().unwrap()
}

#[test]
fn a_driver_that_dies_before_its_hello_is_quoted() {
    for connection in ["", CONNECT] {
        let error = refusal(&format!("{connection} echo no such module; exit 3"));
        assert!(error.contains("ended before its hello (exit status: 3)"), "{error}");
        assert!(error.contains("| no such module"), "{error}");
    }
}

#[test]
fn a_bad_first_line_is_quoted() {
    let error = refusal(&format!("{CONNECT} echo starting up >&3; read -r _ <&3"));
    assert!(error.contains("the driver is broken") && error.contains("\"starting up\""), "{error}");
}

#[test]
fn a_missing_program_is_named() {
    let error = prepare("exec:./no-such-driver").unwrap_err().to_string();
    assert!(error.contains("cannot start ./no-such-driver"), "{error}");
}

#[test]
fn an_endless_line_is_the_drivers_fault() {
    let flaw = flaw("cat /dev/zero >&3");
    assert_eq!(flaw.blame, Blame::Driver);
    assert!(flaw.problem.contains("more than 4 MiB"), "{flaw}");
}

#[test]
fn a_crash_in_the_middle_of_a_line_is_the_clients_fault() {
    let flaw = flaw(r#"echo segmentation fault; printf '{"type":' >&3; exit 9"#);
    assert_eq!((flaw.blame, flaw.step), (Blame::Client, "starts a consumer"));
    assert!(flaw.problem.contains("exit status: 9\nsegmentation fault"), "{flaw}");
}

#[test]
fn a_driver_without_a_fast_clock_keeps_to_the_wall() {
    assert_eq!(scripted(&format!("{CONNECT} {HELLO}")).0.unwrap().usable_speed(10), 1);
}
