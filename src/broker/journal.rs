//! All that a broker has written, in order. A slave copies it, and a tail is lost from its end.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::log::Entry;
use super::state::Broker;
use crate::names::Queue;
use crate::wire::Record;

/// When a delayed record is due, and its number among all that its broker took in.
pub type DelayKey = (Duration, u64);

/// What a real broker adds to its commit log.
pub enum Write {
    /// A record joins its queue. One that had waited for its delay has ceased to.
    Stored(Rc<Entry>, Option<(DelayKey, Rc<Record>)>),
    Delayed(DelayKey, Rc<Record>),
}

/// Each write with its time. A slave's is the front of its master's.
pub type Journal = Vec<(Duration, Rc<Write>)>;

/// What one queue has lost.
pub struct Loss {
    pub offsets: Range<i64>,
    /// Also those that still waited for their delay, and not those that now wait for it again.
    pub records: Vec<Record>,
}

impl Broker {
    pub fn note(&mut self, write: Write) {
        let now = self.now();
        self.disk.journal.push((now, write.into()));
    }

    /// Takes what a master wrote at least `lag` ago, and sets the alarm for the rest.
    pub fn copy_journal(&mut self, master: &Broker, lag: Duration) {
        for (written_at, write) in master.disk.journal.iter().skip(self.disk.journal.len()) {
            if !self.alarm.is_due(*written_at + lag, self.now()) {
                return;
            }
            self.disk.journal.push((*written_at, write.clone()));
            match &**write {
                Write::Delayed(key, record) => {
                    self.disk.accepted = self.disk.accepted.max(key.1);
                    self.disk.delayed.insert(*key, record.clone());
                }
                Write::Stored(entry, released) => {
                    released.iter().for_each(|(key, _)| drop(self.disk.delayed.remove(key)));
                    self.disk.log.push(entry.clone());
                    self.announce(entry);
                }
            }
        }
    }

    /// Undoes all writes but the first `kept`.
    pub fn cut_journal(&mut self, kept: usize) -> BTreeMap<Queue, Loss> {
        let mut losses = BTreeMap::new();
        let undone = self.disk.journal.split_off(kept.min(self.disk.journal.len()));
        for (_, write) in undone.iter().rev() {
            let queue = match &**write {
                Write::Stored(entry, _) => entry.queue.clone(),
                Write::Delayed(_, record) => (record.topic.clone(), record.queue_id),
            };
            let end = self.disk.log.range(&queue).end;
            let nothing = Loss { offsets: end..end, records: Vec::new() };
            let loss = losses.entry(self.named(&queue)).or_insert(nothing);
            match &**write {
                Write::Stored(entry, released) => {
                    self.disk.log.pop();
                    loss.offsets.start = entry.queue_offset;
                    match released {
                        Some((key, record)) => drop(self.disk.delayed.insert(*key, record.clone())),
                        None => loss.records.extend(entry.record()),
                    }
                }
                Write::Delayed(key, record) => {
                    self.disk.delayed.remove(key);
                    loss.records.push(Record::clone(record));
                }
            }
        }
        losses
    }
}
