//! The queues that new views take from members, and how long a member may take to let go of one.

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

/// When the calls of an orderly life began and ended, both rising.
#[derive(Clone, Default)]
struct Calls {
    began: Vec<Ms>,
    ended: Vec<Ix>,
}

impl Ledger<'_> {
    pub(super) fn find_revocations(&self) -> Vec<Revocation> {
        let (mut found, mut revoked) = (Vec::new(), vec![false; self.tenures.len()]);
        for (life, calls) in self.lives.iter().zip(self.orderly_calls()) {
            for view in &life.views {
                let acting = self.acting(life, view, &calls);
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

    fn acting(&self, life: &Life, view: &View, calls: &Calls) -> Window {
        // An orderly client waits up to a second for each running call, one queue after another.
        let began = calls.began.partition_point(|&at| at <= view.applied_ms);
        let waits = began.saturating_sub(calls.ended.partition_point(|&ix| ix <= view.from));
        // Opening the queues of an earlier topic holds up the round too.
        let queues = life.lanes.len();
        let delay = queues as Ms * 2 * self.jitter + waits.min(queues) as Ms * SECOND;
        Window { from: self.at(view.from), to: view.applied_ms + delay }
    }

    /// By life.
    fn orderly_calls(&self) -> Vec<Calls> {
        let mut calls = vec![Calls::default(); self.lives.len()];
        let rebalances_in_order = |life: &Life| life.orderly && !life.views.is_empty();
        if self.lives.iter().any(rebalances_in_order) {
            for call in self.calls.iter().filter(|call| self.lives[call.life].orderly) {
                calls[call.life].began.push(self.at(call.ix));
                calls[call.life].ended.push(call.ended);
            }
        }
        calls.iter_mut().for_each(|it| it.ended.sort());
        calls
    }
}
