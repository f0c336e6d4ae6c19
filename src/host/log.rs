//! A child's way to its log, on which the secrets that it prints are masked.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use crate::input::secrets;

const LINE_BYTES: u64 = 1 << 20;
/// A child's own children may keep its output open for ever.
const DRAIN_LIMIT: Duration = Duration::from_millis(500);

/// The copying of a child's output, if there are secrets to mask.
pub struct Copying(Receiver<()>);

/// Sends both outputs of `command` to `log`. Call [`release`] once it has been spawned.
pub fn attach(command: &mut Command, mut log: File) -> io::Result<Copying> {
    let (working, ended) = mpsc::channel();
    if !secrets::any_known() {
        command.stdout(log.try_clone()?).stderr(log);
        return Ok(Copying(ended));
    }
    let (reader, writer) = io::pipe()?;
    command.stdout(writer.try_clone()?).stderr(writer);
    let copy = move || {
        let (_working, mut reader, mut line) = (working, BufReader::new(reader), Vec::new());
        while reader.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|n| n > 0) {
            // A full disk must not end the child with a broken pipe.
            let _ = log.write_all(secrets::mask(&String::from_utf8_lossy(&line)).as_bytes());
            line.clear();
        }
    };
    std::thread::Builder::new().name("log-mask".into()).spawn(copy)?;
    Ok(Copying(ended))
}

/// Closes this process's end of the child's output.
pub fn release(command: &mut Command) {
    command.stdout(Stdio::null()).stderr(Stdio::null());
}

impl Copying {
    /// Waits until the last words of a child that has ended are in its log.
    pub fn drain(self) {
        let _ = self.0.recv_timeout(DRAIN_LIMIT);
    }
}
