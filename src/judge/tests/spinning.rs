//! A client that spins is told of, and a machine that lags is not taken for one.

use super::prelude::*;

fn diagnoses(event: Kind) -> Vec<(String, String)> {
    let mut s = Script::new().live();
    s.produce(1).start("a").consume([0]).wait("30s").record(event);
    let judged = s.finish();
    let found = &judged.is_legal().judgement.diagnoses;
    found.iter().map(|it| (it.id.as_str().into(), it.cause.clone())).collect()
}

#[test]
fn a_spin_is_a_harmless_diagnosis_and_lag_is_none() {
    let found = diagnoses(Kind::Spinning { process: "a".into(), wall_ms: 3000, cpu_ms: 2900 });
    let [(id, cause)] = &found[..] else { panic!("{found:?}") };
    assert_eq!(id, "client-spins");
    assert!(cause.starts_with("process a never slept in 3s") && cause.contains("2.9s"), "{cause}");
    assert_eq!(diagnoses(Kind::Lag { lag_ms: 3000 }), []);
}
