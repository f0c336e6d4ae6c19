//! Holds a driver's lines to the protocol, which also bounds what a driver can make us keep.

use std::collections::BTreeMap;

use super::{Command, FORMAT, Hello, Report};
use crate::input::secrets;
use crate::names::Name;

/// The longest line, in bytes with its newline.
pub const LINE_LIMIT: usize = 4 << 20;
/// The most listener calls of one process that may wait for their outcomes.
const OPEN_CALLS_LIMIT: usize = 50_000;
/// The most bytes that the lines of those calls may add up to.
const OPEN_BYTES_LIMIT: usize = 256 << 20;
const QUOTED_BYTES: usize = 200;

/// Follows one conversation.
#[derive(Default)]
pub struct Referee {
    greeted: bool,
    /// How many answers each consumer that was ever named still owes.
    owed: BTreeMap<Name, u32>,
    open_calls: BTreeMap<u64, Call>,
    open_bytes: usize,
}

struct Call {
    bytes: usize,
    interrupted: bool,
}

impl Referee {
    /// Takes note of a command, before it is sent.
    pub fn note(&mut self, command: &Command) {
        match command {
            Command::Outcome { call, .. } => {
                self.open_bytes -= self.open_calls.remove(call).map_or(0, |call| call.bytes);
            }
            _ => *self.owed.entry(command.consumer().clone()).or_default() += 1,
        }
    }

    /// The report on a line, or `Broken` if the line breaks the protocol, or none if it is no news.
    pub fn hear(&mut self, line: &[u8]) -> Option<Report> {
        let heard = parse(line).and_then(|report| Ok(self.admit(&report, line)?.then_some(report)));
        let report = heard.unwrap_or_else(|problem| {
            let line = secrets::mask(&String::from_utf8_lossy(line));
            let start = String::from_utf8_lossy(&line.as_bytes()[..line.len().min(QUOTED_BYTES)]);
            Some(Report::Broken {
                reason: format!("{problem}, in the line {:?}", start.trim_end()),
            })
        });
        report.map(without_secrets)
    }

    fn admit(&mut self, report: &Report, line: &[u8]) -> Result<bool, String> {
        match report {
            Report::Broken { .. } => {}
            Report::Hello(_) if self.greeted => return Err("a second hello".into()),
            Report::Hello(Hello { format, .. }) if *format != FORMAT => {
                return Err(format!("protocol format {format}, where hotfire speaks {FORMAT}"));
            }
            Report::Hello(_) => self.greeted = true,
            _ if !self.greeted => return Err("a report before the hello".into()),
            Report::Done { consumer } | Report::Refused { consumer, .. } => {
                let owed = self.owed.get_mut(consumer).filter(|owed| **owed > 0);
                *owed.ok_or("an answer to no command")? -= 1;
            }
            Report::Settled { .. } => {}
            Report::Delivery { consumer, call, .. } => self.open(consumer, *call, line.len())?,
            // It may have crossed the call's outcome on the wire.
            Report::Interrupted { call, .. } => {
                let first = |call: &mut Call| !std::mem::replace(&mut call.interrupted, true);
                return Ok(self.open_calls.get_mut(call).is_some_and(first));
            }
        }
        Ok(true)
    }

    fn open(&mut self, consumer: &Name, call: u64, bytes: usize) -> Result<(), String> {
        if !self.owed.contains_key(consumer) {
            return Err("a delivery to a consumer that was never started".into());
        }
        if self.open_calls.insert(call, Call { bytes, interrupted: false }).is_some() {
            return Err(format!("call {call} is already running"));
        }
        self.open_bytes += bytes;
        if self.open_calls.len() > OPEN_CALLS_LIMIT || self.open_bytes > OPEN_BYTES_LIMIT {
            let mib = OPEN_BYTES_LIMIT >> 20;
            return Err(format!(
                "more than {OPEN_CALLS_LIMIT} calls or {mib} MiB wait for outcomes"
            ));
        }
        Ok(())
    }
}

fn without_secrets(mut report: Report) -> Report {
    if let Report::Hello(Hello { client: text, .. })
    | Report::Refused { reason: text, .. }
    | Report::Settled { refused: Some(text), .. }
    | Report::Broken { reason: text } = &mut report
    {
        *text = secrets::mask(text);
    }
    report
}

fn parse(line: &[u8]) -> Result<Report, String> {
    if line.len() > LINE_LIMIT {
        return Err(format!("more than {} MiB", LINE_LIMIT >> 20));
    }
    serde_json::from_slice(line.trim_ascii_end())
        .map_err(|error| error.to_string().escape_debug().take(2 * QUOTED_BYTES).collect())
}
