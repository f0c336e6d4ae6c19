//! Reads commands and faults into the lives of consumers and their times of trouble.

use super::build::Builder;
use super::life::Subscribed;
use super::{Life, Ms, NEVER, Trouble};
use crate::history::{Command, Kind, ProcessChange, ServerChange};
use crate::names::Name;
use crate::scenario::Setting;

/// What [`Builder::ongoing`] calls troubles that `Healed` ends.
pub const UNTIL_HEALED: &str = "";

impl<'h> Builder<'_, 'h> {
    pub fn commanded(&mut self, consumer: &'h Name, command: &'h Command) {
        let ix = self.ix;
        if let Command::Start(member) = command {
            let life = Life::new(member, self.process(&member.process), ix);
            self.add_life(life);
        }
        let Some(id) = self.latest_life(consumer) else { return };
        self.commands.entry(consumer).or_default().push_back((id, ix, command));
        let life = &mut self.ledger.lives[id];
        match command {
            Command::Start(_) => {}
            Command::Stop => life.ending = life.ending.min(ix),
            Command::Subscribe { topic, .. } | Command::Unsubscribe { topic } => {
                for replaced in life.subscriptions.iter_mut().filter(|it| it.topic == topic) {
                    replaced.doubted = replaced.doubted.min(ix);
                }
                match command {
                    Command::Subscribe { tags, .. } => {
                        life.subscriptions.push(Subscribed::new(topic, tags, ix))
                    }
                    _ => self.doubt_tenures(id, |_, queue| queue.topic == *topic),
                }
            }
            Command::Suspend => {
                let process = life.process;
                self.begin_trouble(Trouble::Suspended, Some(process), consumer);
            }
            Command::Resume => {
                life.suspensions.iter_mut().for_each(|(_, until)| *until = ix.min(*until))
            }
        }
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
            Command::Start(_) => life.started = ix,
            Command::Stop => life.stopped = ix,
            Command::Suspend if !resumed => life.suspensions.push((ix, NEVER)),
            _ => {}
        }
        for subscription in life.subscriptions.iter_mut().filter(|_| !refused) {
            if subscription.from == commanded {
                subscription.sure = ix;
            } else if subscription.doubted == commanded {
                subscription.until = ix;
            }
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
        let last = |cure: &[ServerChange], harm: &[ServerChange]| {
            let changes = self.ledger.milestones().filter_map(|(_, kind)| match kind {
                Kind::Server { server: it, change } if it == server => Some(*change),
                _ => None,
            });
            let latest = changes.filter(|it| cure.contains(it) || harm.contains(it)).last();
            latest.is_none_or(|it| cure.contains(&it))
        };
        let well = matches!(change, Started | Moved | Unpaused | Writable)
            && last(&[Started, Moved, Unpaused], &[Killed, Stopped, Paused])
            && last(&[Writable], &[ReadOnly]);
        if well {
            self.end_troubles(|trouble, _, name| trouble == Trouble::Server && name == server);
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
            let route_intervals =
                ledger.lives.iter().map(|life| life.millis(Setting::RouteInterval));
            let refresh = route_intervals.max().filter(|_| trouble == Trouble::Server).unwrap_or(0);
            ledger.troubles.add(trouble, process, from, now + refresh);
        }
    }

    pub fn brief_trouble(&mut self, trouble: Trouble, process: usize, length: Ms) {
        let now = self.ledger.at(self.ix);
        self.ledger.troubles.add(trouble, Some(process), now, now + length);
    }
}
