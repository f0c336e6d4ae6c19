//! A broker's topics and groups, and which of them a slave has yet to copy.

use std::collections::{BTreeMap, BTreeSet};

use crate::names::Name;
use crate::wire::GroupConfig;
use crate::wire::codes::permission;

#[derive(Default)]
pub struct Catalogue {
    pub topics: Table<Topic>,
    pub groups: Table<GroupConfig>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Topic {
    pub read_queues: u16,
    pub write_queues: u16,
    pub permission: i32,
}

impl Topic {
    pub fn with_queues(count: u32) -> Self {
        let count = u16::try_from(count).unwrap_or(u16::MAX);
        Self { read_queues: count, write_queues: count, permission: permission::READ_WRITE }
    }
}

pub struct Table<T> {
    rows: BTreeMap<Name, T>,
    /// The names on which it may differ from another server of its broker name.
    changed: BTreeSet<Name>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), changed: BTreeSet::new() }
    }
}

impl<T: Clone> Table<T> {
    pub fn get(&self, name: &str) -> Option<&T> {
        self.rows.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &T)> {
        self.rows.iter()
    }

    pub fn put(&mut self, name: Name, row: T) {
        self.changed.insert(name.clone());
        self.rows.insert(name, row);
    }

    pub fn remove(&mut self, name: &Name) {
        self.changed.insert(name.clone());
        self.rows.remove(name);
    }

    /// Leaves it to the slaves to remember what they have yet to copy.
    pub fn hand_changes_to<'a>(&mut self, slaves: impl Iterator<Item = &'a mut Self>)
    where
        T: 'a,
    {
        let changed = std::mem::take(&mut self.changed);
        slaves.for_each(|slave| slave.changed.extend(changed.iter().cloned()));
    }

    /// Makes this table the same as `master`. Returns the changed names that the master lacks.
    pub fn follow(&mut self, master: &Self) -> Vec<Name> {
        let mut removed = Vec::new();
        for name in std::mem::take(&mut self.changed) {
            if let Some(row) = master.get(&name) {
                self.rows.insert(name, row.clone());
            } else {
                self.rows.remove(&name);
                removed.push(name);
            }
        }
        removed
    }
}
