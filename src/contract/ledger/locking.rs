//! What a life did about the broker's lock on each queue.

use std::sync::LazyLock;

use smallvec::SmallVec;

use super::build::{Builder, first_equal};
use super::{Ix, Life};
use crate::names::Queue;

/// The events are in order.
#[derive(Default)]
pub struct Locking {
    pub requests: SmallVec<[Ix; 2]>,
    /// The replies that granted the lock.
    pub grants: SmallVec<[Ix; 2]>,
    pub unlocks: SmallVec<[Ix; 2]>,
    /// The latest request that was granted.
    granted: Option<Ix>,
}

impl Locking {
    /// Whether its last request was granted.
    pub fn is_held(&self) -> bool {
        self.granted.is_some() && self.granted == self.requests.last().copied()
    }
}

impl Life<'_> {
    pub fn locking(&self, queue: &Queue) -> &Locking {
        static NONE: LazyLock<Locking> = LazyLock::new(Locking::default);
        self.lockings.get(queue).unwrap_or_else(|| &NONE)
    }
}

impl<'h> Builder<'_, 'h> {
    pub fn lock(&mut self, life: usize, queues: &'h [Queue]) {
        let ix = self.ix;
        queues.iter().for_each(|queue| self.locking(life, queue).requests.push(ix));
    }

    pub fn grant(&mut self, life: usize, asked: Ix, queues: &'h [Queue]) {
        let ix = self.ix;
        for queue in queues {
            let locking = self.locking(life, queue);
            locking.grants.push(ix);
            locking.granted = locking.granted.max(Some(asked));
        }
    }

    pub fn unlock(&mut self, life: usize, queues: &'h [Queue]) {
        let ix = self.ix;
        for queue in queues {
            let unlocks = &mut self.locking(life, queue).unlocks;
            unlocks.extend((unlocks.last() != Some(&ix)).then_some(ix));
        }
    }

    fn locking(&mut self, life: usize, queue: &'h Queue) -> &mut Locking {
        self.ledger.lives[life].lockings.entry(first_equal(&mut self.queues, queue)).or_default()
    }
}
