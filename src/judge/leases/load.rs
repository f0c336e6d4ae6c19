//! How much one loop of receives held, in messages or in bytes, with a lower and an upper bound.

use crate::judge::facts::{Cause, EventId, InOrder, Ms, Series, Timeline, Window};

/// One lease's stay in the client.
pub struct Hold {
    pub granted: EventId,
    /// The earliest time at which the client can have let go of it, if it surely had it.
    pub at_least_until: Option<Ms>,
    pub at_most_until: Ms,
    pub bytes: u64,
}

pub struct Load {
    /// The weight of all that was surely held, as it grew at each grant, and as it was let go.
    granted: Vec<(EventId, u64)>,
    released: Vec<(Ms, u64)>,
    /// From each time on, the most that it may have been.
    most: Vec<(Ms, EventId, u64)>,
}

impl Load {
    /// `holds` are in the order of their grants.
    pub fn of(time: Timeline, holds: &[Hold], weight: fn(&Hold) -> u64) -> Self {
        let sure = holds.iter().filter_map(|it| Some((it, it.at_least_until?)));
        let mut released: Vec<_> = sure.clone().map(|(it, until)| (until, weight(it))).collect();
        released.sort_unstable();
        let changes = holds.iter().flat_map(|it| {
            let (from, weight) = (time.at(it.granted), weight(it) as i64);
            [
                (from, false, it.granted, weight),
                (it.at_most_until.max(from), true, it.granted, -weight),
            ]
        });
        let mut changes: Vec<_> = changes.collect();
        changes.sort_unstable();
        let most = changes.into_iter().scan(0, |load: &mut u64, (at, _, granted, change)| {
            *load = load.saturating_add_signed(change);
            Some((at, granted, *load))
        });
        let granted = running_sums(sure.map(|(it, _)| (it.granted, weight(it))));
        Self { granted, released: running_sums(released), most: most.collect() }
    }

    /// What the client surely held at an event.
    pub fn least(&self, time: Timeline, at: EventId) -> u64 {
        let now = time.at(at) + time.jitter;
        let released = &self.released[..self.released.partition_point(|it| it.0 <= now)];
        let granted = self.granted.through(at).last().map_or(0, |it| it.1);
        granted.saturating_sub(released.last().map_or(0, |it| it.1))
    }

    /// While it may have held `limit` or more.
    pub fn reaching<'f>(&self, limit: u64) -> Series<'f> {
        let spans = self.most.windows(2).filter(|pair| pair[0].2 >= limit.max(1));
        Series::of(
            Cause::Busy,
            spans.map(|pair| (pair[0].1, Window { from: pair[0].0, to: pair[1].0 })),
        )
    }
}

fn running_sums<K>(weights: impl IntoIterator<Item = (K, u64)>) -> Vec<(K, u64)> {
    let sums = weights.into_iter().scan(0, |sum: &mut u64, (key, weight)| {
        *sum = sum.saturating_add(weight);
        Some((key, *sum))
    });
    sums.collect()
}
