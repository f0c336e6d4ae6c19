//! The virtual clock, with a Python process on it.

use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::keeper::Keeper;
use super::sockets::Sockets;
use crate::client::{ClientSpec, Driver};
use crate::driver_protocol::{Command, Report};
use crate::history::{Event, History, Kind, Recorder};
use crate::host::clock::{Timebase, VirtualClock};
use crate::net::{Listener, Network, Tasks};
use crate::world::{Attempt, Testbed, TestbedOptions, clock_test};

const DRIVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/world/live/driver.py");

/// What the driver's `job` measured, and what the keeper recorded.
async fn measure(job: &str) -> (Vec<f64>, History) {
    let Ok(ClientSpec::Vendor(vendor)) =
        format!("exec:/usr/bin/python3 -B '{DRIVER}' {job}").parse()
    else {
        panic!("`exec:` names a vendor");
    };
    let (driver, home) = (Driver::prepare(&vendor, &[]).unwrap(), tempfile::tempdir().unwrap());
    let testbed = Testbed::prepare(TestbedOptions::default()).unwrap();
    let recorder = Recorder::new(
        testbed.header(&clock_test::scenario(&Default::default(), 1), Attempt::default()),
    );
    let sockets = Sockets::default();
    let keeper = Keeper::new(
        VirtualClock::starting_now().unwrap(),
        sockets.in_flight.clone(),
        recorder.clone(),
    );
    let (tasks, listener) = (Tasks::default(), sockets.listen(0).await.unwrap());
    let (spawner, port) = (tasks.spawner(), listener.address().port());
    spawner.spawn(echo_lines(listener));
    let world = async {
        let (log, timebase) = (home.path().join("log"), Timebase::Virtual(&keeper.dial));
        let process = Rc::new(driver.spawn(home.path(), &log, timebase).unwrap());
        let conversation = keeper.greet(&process).await.unwrap();
        let (mut end, talk) = conversation.carry_on(&|it| sockets.in_flight.watch(it)).unwrap();
        spawner.spawn(talk);
        keeper.watch(&process, Some("a".into()));
        end.commands.send(Command::Stop { consumer: port.to_string().into() }).unwrap();
        let week = Duration::from_secs(7 * 86_400);
        match keeper.clock().timeout(week, end.reports.recv()).await {
            Some(Some(Report::Broken { reason })) => serde_json::from_str(&reason).unwrap(),
            other => panic!("{other:?}: {}", process.last_words().await),
        }
    };
    (keeper.keep(tasks.run_until(world)).await, recorder.take())
}

async fn echo_lines(mut listener: Box<dyn Listener>) {
    let (mut stream, mut line) = (BufReader::new(listener.accept().await.unwrap().0), Vec::new());
    while stream.read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
        stream.write_all(&std::mem::take(&mut line)).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs Python"]
async fn time_never_jumps_while_a_request_is_under_way() {
    // The next deadline is an hour off throughout each request.
    let (slowest, history) = measure("requests").await;
    assert!(slowest[0] < 60.0, "{slowest:?}");
    assert_eq!(history.events, []);
}

#[tokio::test]
#[ignore = "needs Python"]
async fn every_kind_of_wait_ends_at_its_deadline() {
    let (lengths, _) = measure("waits").await;
    assert_eq!(lengths.iter().map(|&it| (it + 0.001) as u64).collect::<Vec<_>>(), [3600; 5]);
}

#[tokio::test]
#[ignore = "needs Python"]
async fn a_spin_is_recorded_and_does_not_hold_the_clock_back() {
    let (processor_time, history) = measure("spins").await;
    assert!(processor_time[0] < 15.0, "{processor_time:?}");
    assert!(matches!(history.events[..], [Event { kind: Kind::Spinning { .. }, .. }]));
}
