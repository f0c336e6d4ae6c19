//! Reads commands and faults into the lives of consumers and their times of trouble.

use super::build::{Builder, first_equal};
use super::{Life, Ms, NEVER, Trouble};
use crate::history::{Command, Kind, ProcessChange, ServerChange};
use crate::names::Name;

/// What [`Builder::ongoing`] calls troubles that `Healed` ends.
pub const UNTIL_HEALED: &str = "";

/// What is wrong with a server.
#[derive(Default)]
pub struct Harms {
    is_away: bool,
    is_read_only: bool,
}

impl<'h> Builder<'_, 'h> {
    pub fn commanded(&mut self, consumer: &'h Name, command: &'h Command) {
        let ix = self.ix;
        if let Command::Start(member) = command {
            let process = self.process(&member.process);
            let previous = self.latest_life(&member.name).map(|id| &self.ledger.lives[id]);
            let life = Life::new(member, previous, process, ix);
            let id = self.ledger.lives.len();
            self.add_life(life);
            member.subscriptions.iter().for_each(|(topic, tags)| self.subscribe(id, topic, tags));
        }
        let Some(id) = self.latest_life(consumer) else { return };
        self.commands.entry(consumer).or_default().push_back((id, ix, command));
        let life = &mut self.ledger.lives[id];
        match command {
            Command::Start(_) => {}
            Command::Stop => life.ending = life.ending.min(ix),
            Command::Subscribe { topic, tags } => self.subscribe(id, topic, tags),
            Command::Unsubscribe { topic } => {
                life.subscriptions.change(topic, None, ix);
                self.doubt_tenures(id, |_, queue| queue.topic == *topic);
            }
            Command::Suspend => {
                let process = life.process;
                self.begin_trouble(Trouble::Suspended, Some(process), consumer);
            }
            Command::Resume => {
                let open = life.suspensions.iter_mut().rev().take_while(|it| it.1 == NEVER);
                open.for_each(|(_, until)| *until = ix);
            }
        }
    }

    fn subscribe(&mut self, life: usize, topic: &'h Name, tags: &'h Name) {
        let [topic, tags] = [topic, tags].map(|name| first_equal(&mut self.names, name));
        self.ledger.lives[life].subscriptions.change(topic, Some(tags), self.ix);
    }

    pub fn completed(&mut self, consumer: &Name, refused: bool) {
        let ix = self.ix;
        let Some(waiting) = self.commands.get_mut(consumer) else { return };
        let Some((life, commanded, command)) = waiting.pop_front() else { return };
        let resumed = waiting.iter().any(|(_, _, later)| matches!(later, Command::Resume));
        let life = &mut self.ledger.lives[life];
        match command {
            Command::Start(_) if refused => (life.refused, life.ending) = (ix, life.ending.min(ix)),
            _ if refused => return,
            Command::Start(member) => {
                life.started = ix;
                for topic in member.subscriptions.keys() {
                    life.subscriptions.confirm(topic, commanded, ix);
                }
            }
            Command::Subscribe { topic, .. } | Command::Unsubscribe { topic } => {
                life.subscriptions.confirm(topic, commanded, ix)
            }
            Command::Stop => life.stopped = ix,
            Command::Suspend if !resumed => life.suspensions.push((ix, NEVER)),
            _ => {}
        }
        if matches!(command, Command::Resume | Command::Stop) {
            self.end_troubles(|trouble, _, name| trouble == Trouble::Suspended && name == consumer);
        }
    }

    pub fn process_changed(&mut self, name: &'h Name, change: &ProcessChange) {
        let process = self.process(name);
        match change {
            ProcessChange::Launched => {}
            ProcessChange::Paused => self.begin_trouble(Trouble::Paused, Some(process), name),
            ProcessChange::Unpaused => {
                self.end_troubles(|trouble, whose, _| {
                    trouble == Trouble::Paused && whose == Some(process)
                });
                for life in self.running_in(process) {
                    self.doubt_tenures(life, |_, _| true);
                }
            }
            _ => {
                for id in self.lives_in(process) {
                    let life = &mut self.ledger.lives[id];
                    life.ending = life.ending.min(self.ix);
                    self.commands.remove(life.name());
                }
                self.end_troubles(|_, whose, name| whose == Some(process) && name != UNTIL_HEALED);
            }
        }
    }

    /// A server is well once it has had as many cures as harms, or when the drain begins.
    pub fn server_changed(&mut self, server: &'h Name, change: ServerChange) {
        use ServerChange::{Killed, Moved, Paused, ReadOnly, Started, Stopped, Unpaused, Writable};
        self.begin_trouble(Trouble::Server, None, server);
        let harms = self.harms.entry(server).or_default();
        match change {
            Killed | Stopped | Paused => harms.is_away = true,
            Started | Moved | Unpaused => harms.is_away = false,
            ReadOnly => harms.is_read_only = true,
            Writable => harms.is_read_only = false,
        }
        if !harms.is_away && !harms.is_read_only {
            self.end_troubles(|trouble, _, name| trouble == Trouble::Server && name == server);
        }
    }

    /// It waits for the history's end, since a consumer's process is known only once it has started.
    pub fn note_damages(&mut self) {
        for &(ix, kind) in &self.ledger.milestones {
            if let Kind::OffsetsDamaged { consumer, how } = kind
                && let Some(life) = self.latest_life(consumer)
            {
                self.ledger.processes[self.ledger.lives[life].process].damages.push((ix, *how));
            }
        }
    }

    pub fn begin_trouble(&mut self, trouble: Trouble, process: Option<usize>, name: &'h str) {
        let now = self.ledger.at(self.ix);
        self.ongoing.push((trouble, process, name, now));
        // Replies are weighed as they are read, before this trouble's end is known.
        self.ledger.troubles.add(trouble, process, now, now);
    }

    pub fn end_troubles(&mut self, ends: impl Fn(Trouble, Option<usize>, &str) -> bool) {
        let (now, ledger) = (self.ledger.at(self.ix), &mut *self.ledger);
        for (trouble, process, _, from) in self.ongoing.extract_if(.., |it| ends(it.0, it.1, it.2))
        {
            let refresh = if trouble == Trouble::Server { self.longest_route_interval } else { 0 };
            ledger.troubles.add(trouble, process, from, now + refresh);
        }
    }

    pub fn brief_trouble(&mut self, trouble: Trouble, process: usize, length: Ms) {
        let now = self.ledger.at(self.ix);
        self.ledger.troubles.add(trouble, Some(process), now, now + length);
    }
}
