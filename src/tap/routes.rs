//! Name servers that repeat old routes.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use crate::names::Name;
use crate::wire::Frame;

#[derive(Default)]
pub struct Routes {
    frozen: RefCell<BTreeSet<Name>>,
    /// By name server and topic.
    last_given: RefCell<BTreeMap<(Name, Name), Frame>>,
}

impl Routes {
    /// Returns whether `server` was not frozen yet.
    pub fn freeze(&self, server: &Name) -> bool {
        self.frozen.borrow_mut().insert(server.clone())
    }

    pub fn thaw(&self) {
        self.frozen.borrow_mut().clear();
    }

    /// The old reply that takes the place of `reply`, if its server is frozen and has given one.
    pub(super) fn stale(&self, server: &Name, topic: &Name, reply: &Frame) -> Option<Frame> {
        let key = (server.clone(), topic.clone());
        let mut last_given = self.last_given.borrow_mut();
        match last_given.get(&key) {
            Some(old) if self.frozen.borrow().contains(server) => {
                Some(Frame { opaque: reply.opaque, encoding: reply.encoding, ..old.clone() })
            }
            _ => {
                last_given.insert(key, reply.clone());
                None
            }
        }
    }
}
