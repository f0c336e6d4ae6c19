//! Carries the protocol between a driver's socket and a [`HarnessEnd`], a thread each way.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use crate::driver_protocol::{Command, DriverEnd, HarnessEnd, LINE_LIMIT, Referee, Report, link};

pub fn open(socket: TcpStream) -> io::Result<HarnessEnd> {
    socket.set_nonblocking(false)?;
    socket.set_nodelay(true)?;
    let (harness, DriverEnd { commands, reports }) = link();
    let referee = Arc::new(Mutex::new(Referee::default()));
    let (input, same_referee) = (socket.try_clone()?, Arc::clone(&referee));
    let named = |name: &str| thread::Builder::new().name(name.into());
    named("driver-reports").spawn(move || read_reports(input, &same_referee, &reports))?;
    named("driver-commands").spawn(move || write_commands(socket, &referee, commands))?;
    Ok(harness)
}

fn lock(referee: &Mutex<Referee>) -> MutexGuard<'_, Referee> {
    referee.lock().unwrap_or_else(PoisonError::into_inner)
}

fn read_reports(socket: TcpStream, referee: &Mutex<Referee>, reports: &UnboundedSender<Report>) {
    let (mut socket, mut line) = (BufReader::new(socket), Vec::new());
    loop {
        line.clear();
        let read = socket.by_ref().take(LINE_LIMIT as u64 + 1).read_until(b'\n', &mut line);
        // Half a line is what a crash leaves, so it is not the driver's fault.
        if read.is_err() || (!line.ends_with(b"\n") && line.len() <= LINE_LIMIT) {
            return;
        }
        let Some(report) = lock(referee).hear(&line) else { continue };
        let last = matches!(report, Report::Broken { .. });
        if reports.send(report).is_err() || last {
            return;
        }
    }
}

fn write_commands(
    mut socket: TcpStream,
    referee: &Mutex<Referee>,
    mut commands: UnboundedReceiver<Command>,
) {
    while let Some(command) = commands.blocking_recv() {
        lock(referee).note(&command);
        let Ok(mut line) = serde_json::to_vec(&command) else { break };
        line.push(b'\n');
        if socket.write_all(&line).is_err() {
            break;
        }
    }
    let _ = socket.shutdown(Shutdown::Write);
}
