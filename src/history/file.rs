//! Histories as JSON lines: the header, then one event on each line.

use std::io::{self, Write};
use std::path::Path;

use super::{Event, FORMAT, Header, History};
use crate::input::{InputError, Source, secrets};

const MOST_BYTES: u64 = 2 << 30;

impl History {
    pub fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, &self.header)?;
        for event in &self.events {
            out.write_all(b"\n")?;
            serde_json::to_writer(&mut *out, event)?;
        }
        out.write_all(b"\n")
    }

    pub fn open(path: &Path) -> Result<Self, InputError> {
        Self::read(&Source::open_json(path, MOST_BYTES)?)
    }

    /// Reads as far as the text goes: a last line that was cut off is left out.
    pub fn read(source: &Source) -> Result<Self, InputError> {
        let first = source.text.lines().next().unwrap_or_default();
        if !first.starts_with('{') || !first.contains("\"format\"") {
            let cause = "this is no history; `hotfire run` writes them, as .jsonl files";
            return Err(source.error_at(1, 1, cause));
        }
        let mut header: Header = source.versioned_json(first, FORMAT)?;
        let clients = header.participants.iter_mut().map(|it| &mut it.client);
        clients.chain([&mut header.client]).for_each(|it| *it = secrets::mask_command(it));
        (header.scenario.validate())
            .map_err(|invalid| source.error_at(1, 1, format!("in its scenario, {invalid}")))?;
        let numbered = (1..).zip(source.text.lines()).skip(1);
        let mut lines = numbered.filter(|(_, line)| !line.trim().is_empty()).peekable();
        let mut events: Vec<Event> = Vec::new();
        while let Some((number, line)) = lines.next() {
            let event: Event = match serde_json::from_str(line) {
                Ok(event) => event,
                Err(error) if error.is_eof() && lines.peek().is_none() => break,
                Err(_) => source.json_at(line, number)?,
            };
            if events.last().is_some_and(|last| last.at_ms > event.at_ms) {
                return Err(source.error_at(
                    number,
                    1,
                    "this event is earlier than the one before",
                ));
            }
            events.push(event);
        }
        Ok(Self { header, events }.upgraded())
    }

    /// Format 2 adds leases, and events that change a process's client or a server's role. Without those events,
    /// the header and the servers' names decide, as in format 1. So each event keeps its line.
    fn upgraded(mut self) -> Self {
        self.header.format = FORMAT;
        self
    }
}
