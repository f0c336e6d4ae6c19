//! The order of events, also of those that never happened.

use std::ops::Range;

use super::id;

id! {
    /// An event's position in its history. The order of positions is causal.
    EventId
}

/// An event, or an `Option` of one.
///
/// What has not happened comes after everything that has. `<`, `min` and `max` put `None` first, so
/// compare an optional event only with these methods.
pub trait Moment: Copy + Into<Option<EventId>> {
    /// Whether this happened, and `other` came later or never.
    fn precedes(self, other: impl Moment) -> bool {
        self.into().is_some_and(|this| other.into().is_none_or(|other| this < other))
    }

    /// When the first of the two happened.
    fn or_sooner(self, other: impl Moment) -> Option<EventId> {
        if other.precedes(self) { other.into() } else { self.into() }
    }

    /// When both had happened.
    fn or_later(self, other: impl Moment) -> Option<EventId> {
        if self.precedes(other) { other.into() } else { self.into() }
    }

    /// This event, if it happened before `limit`.
    fn if_before(self, limit: impl Moment) -> Option<EventId> {
        self.into().filter(|this| this.precedes(limit))
    }
}

impl Moment for EventId {}
impl Moment for Option<EventId> {}

/// An array of events, of which any may be optional.
macro_rules! events {
    ($($moment:expr),* $(,)?) => {
        [$(Option::<$crate::judge::facts::EventId>::from($moment)),*]
    };
}
pub(crate) use events;

/// Something that begins at an event.
pub trait Placed {
    fn event(&self) -> EventId;
}

impl Placed for EventId {
    fn event(&self) -> EventId {
        *self
    }
}

impl<T> Placed for (EventId, T) {
    fn event(&self) -> EventId {
        self.0
    }
}

impl<T: Placed> Placed for &T {
    fn event(&self) -> EventId {
        (*self).event()
    }
}

/// Cuts a list that is in the history's order, by bisection.
pub trait InOrder {
    fn before(&self, moment: impl Moment) -> &Self;
    /// As `before`, with the moment itself.
    fn through(&self, moment: impl Moment) -> &Self;
    fn after(&self, moment: impl Moment) -> &Self;
    /// As `after`, with the moment itself.
    fn since(&self, moment: impl Moment) -> &Self;

    fn within(&self, range: &Range<EventId>) -> &Self {
        self.since(range.start).before(range.end)
    }
}

impl<T: Placed> InOrder for [T] {
    fn before(&self, moment: impl Moment) -> &Self {
        &self[..self.partition_point(|it| it.event().precedes(moment))]
    }

    fn through(&self, moment: impl Moment) -> &Self {
        &self[..self.partition_point(|it| !moment.precedes(it.event()))]
    }

    fn after(&self, moment: impl Moment) -> &Self {
        &self[self.through(moment).len()..]
    }

    fn since(&self, moment: impl Moment) -> &Self {
        &self[self.before(moment).len()..]
    }
}

/// Each item with the one after it.
pub fn pairs<T>(items: impl Iterator<Item = T> + Clone) -> impl Iterator<Item = (T, T)> {
    items.clone().zip(items.skip(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEVER: Option<EventId> = None;

    #[test]
    fn what_never_happened_comes_last() {
        let (one, two) = (EventId(1), EventId(2));
        assert!(one.precedes(two) && one.precedes(NEVER));
        assert!(!one.precedes(one) && !NEVER.precedes(one) && !NEVER.precedes(NEVER));
        assert_eq!([two.or_sooner(one), NEVER.or_sooner(one)], [Some(one); 2]);
        assert_eq!([one.or_later(two), one.or_later(NEVER)], [Some(two), None]);
    }

    #[test]
    fn a_list_is_cut_at_an_event_with_it_or_without() {
        let list = [1, 3, 5].map(EventId);
        let lengths = |at: Option<EventId>| {
            [list.before(at), list.through(at), list.since(at), list.after(at)].map(<[_]>::len)
        };
        assert_eq!(lengths(Some(EventId(3))), [1, 2, 2, 1]);
        assert_eq!(lengths(NEVER), [3, 3, 0, 0]);
    }
}
