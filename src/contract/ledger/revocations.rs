//! The queues that new views take from members, and how long a member may take to let go of one.

use super::search::{before, count_below};
use super::{Ix, Ledger, Life, Ms, SECOND, View, Window};

/// A queue that a member held when a new view took it away.
#[derive(Clone, Copy)]
pub struct Revocation {
    pub tenure: usize,
    pub told: Ix,
    /// From being told until it has surely acted.
    pub acting: Window,
    /// When its view changed again.
    pub until: Ix,
}

impl Ledger<'_> {
    pub(super) fn find_revocations(&self) -> Vec<Revocation> {
        let (mut found, mut revoked) = (Vec::new(), vec![false; self.tenures.len()]);
        for life in &self.lives {
            for view in &life.views {
                let acting = self.acting(life, view);
                let lanes = life.lanes.iter();
                let lost = lanes
                    .filter(|(queue, _)| queue.topic == view.topic && !view.share.contains(queue));
                for tenure in
                    lost.filter_map(|(_, &lane)| self.tenure_begun(&self.lanes[lane], view.from))
                {
                    if self.calm(life, acting) && !std::mem::replace(&mut revoked[tenure], true) {
                        found.push(Revocation {
                            tenure,
                            told: view.from,
                            acting,
                            until: view.until,
                        });
                    }
                }
            }
        }
        found
    }

    fn acting(&self, life: &Life, view: &View) -> Window {
        // An orderly client waits up to a second for each running call, one queue after another.
        let began = count_below(&life.orderly_starts, |&ix| self.at(ix), view.applied_ms + 1);
        let waits = began.saturating_sub(before(&life.orderly_ends, |&ix| ix, view.from).len());
        // Opening the queues of an earlier topic holds up the round too.
        let queues = life.lanes.len();
        let delay = queues as Ms * 2 * self.jitter + waits.min(queues) as Ms * SECOND;
        Window { from: self.at(view.from), to: view.applied_ms + delay }
    }
}
