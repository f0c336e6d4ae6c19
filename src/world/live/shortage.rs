//! Finds out, after a scenario, whether a client's own process went short of something.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use crate::history::{History, Kind, ProcessChange};
use crate::host::kernel::out_of_memory_kills;
use crate::host::{EnvError, Shortage, TempFolder, printable_tail, tail};

pub struct ClientFiles {
    pub log: PathBuf,
    pub home: Rc<TempFolder>,
}

pub struct Watch {
    kills_at_start: Option<u64>,
    clients: RefCell<Vec<ClientFiles>>,
}

impl Watch {
    pub fn start() -> Self {
        Self { kills_at_start: out_of_memory_kills(), clients: RefCell::default() }
    }

    pub fn add(&self, client: ClientFiles) {
        self.clients.borrow_mut().push(client);
    }

    pub fn health(&self, history: &History) -> Result<(), EnvError> {
        for event in &history.events {
            match &event.kind {
                Kind::Process { change: ProcessChange::Crashed(last_words), .. } => {
                    check(last_words)?;
                    if last_words.contains("(SIGKILL)") && self.has_kernel_killed() {
                        return Err(Shortage::Memory.error("the kernel killed a process"));
                    }
                }
                Kind::Completed { refused: Some(reason), .. } => check(reason)?,
                _ => {}
            }
        }
        self.clients.borrow().iter().try_for_each(|ClientFiles { log, home }| {
            check(&tail(log).unwrap_or_default()).and_then(|()| home.health())
        })
    }

    fn has_kernel_killed(&self) -> bool {
        self.kills_at_start.zip(out_of_memory_kills()).is_some_and(|(then, now)| now > then)
    }
}

fn check(output: &str) -> Result<(), EnvError> {
    Shortage::told_in(output).map_or(Ok(()), |(it, line)| Err(it.error(&printable_tail(line))))
}
