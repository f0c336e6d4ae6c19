//! A client that burns a core is told of, and one that sleeps is not.

use crate::kit::{Kit, Run};

/// The consumer `spins` waits until its start explains nothing any more, and then never sleeps.
const DRIVER: &str = r#"exec 3<>"/dev/tcp/${HOTFIRE_DRIVER_ADDR/://}"
echo '{"type":"hello","format":1,"client":"any","clock":"own","capabilities":[],"settable":[]}' >&3
read -r line <&3 || exit
[[ $line =~ \"consumer\":\"([^\"]*) ]] && name=${BASH_REMATCH[1]}
echo "{\"type\":\"done\",\"consumer\":\"$name\"}" >&3
[ "$name" = spins ] || exec sleep 600
sleep 2.5
while :; do :; done
"#;

#[test]
fn a_client_that_spins_is_diagnosed_and_one_that_sleeps_is_not() {
    let kit = Kit::new();
    for name in ["spins", "sleeps"] {
        kit.scenario(name, &format!("launch: {name}, wait: 90s, kill: {name}"));
    }
    let mut command = kit.write("driver.sh", DRIVER).command("run scenarios --jobs 2 --client");
    Run::of(command.arg("exec:bash driver.sh")).says("tells of client-spins");
    assert_eq!(kit.result("spins")["diagnoses"][0]["id"], "client-spins");
    assert!(!kit.result("sleeps").to_string().contains("client-spins"));
}
