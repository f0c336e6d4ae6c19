//! Places in a history, and their times.

use std::ops::Range;

use super::{Ledger, Window};
use crate::history::{Event, Kind};

/// An event's place in its history. Its time lies in the bits above its index, so that checks need
/// not look that up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ix(u64);

/// No event is earlier.
pub const BEGINNING: Ix = Ix(0);

/// Later than every event, and earlier than [`NEVER`].
pub const END: Ix = Ix(u64::MAX - 1);

/// The place of what never happened.
pub const NEVER: Ix = Ix(u64::MAX);

/// Milliseconds of scenario time.
pub type Ms = u64;

impl Ix {
    /// It rises with the event, about as time does.
    pub(super) fn key(self) -> u64 {
        self.0
    }

    /// A bound that lies after this event, and not after the next.
    pub fn just_after(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// A bound that lies before this event, and not before the previous one.
    pub fn just_before(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

/// How one history's places hold their indices and times.
#[derive(Clone, Copy)]
pub(super) struct Timeline {
    index_bits: u32,
}

impl Timeline {
    pub fn of(events: &[Event]) -> Self {
        // Eight bits at the least keep sums of times from overflowing. The two highest indices are
        // those of `END` and `NEVER`.
        Self { index_bits: (events.len() + 2).next_power_of_two().ilog2().max(8) }
    }

    /// A saved history may hold any number. Even one of a million events can last for centuries.
    pub fn clamp(self, at_ms: Ms) -> Ms {
        at_ms.min(Ms::MAX >> self.index_bits)
    }

    pub fn place(self, index: usize, at_ms: Ms) -> Ix {
        Ix(self.clamp(at_ms) << self.index_bits | index as u64)
    }

    fn index_mask(self) -> u64 {
        (1 << self.index_bits) - 1
    }
}

impl<'h> Ledger<'h> {
    /// The time of an event. What never happened is stamped with the history's end.
    pub fn at(&self, ix: Ix) -> Ms {
        (ix.0 >> self.timeline.index_bits).min(self.end_ms)
    }

    /// The time from one event to another, or 0 if that one came first.
    pub fn between(&self, from: Ix, to: Ix) -> Ms {
        self.at(to).saturating_sub(self.at(from))
    }

    /// An event's index among the history's. What never happened lies beyond them.
    pub fn index(&self, ix: Ix) -> usize {
        (ix.0 & self.timeline.index_mask()) as usize
    }

    pub fn event(&self, ix: Ix) -> Option<&'h Kind> {
        Some(&self.history.events.get(self.index(ix))?.kind)
    }

    /// The event that follows one.
    pub fn successor(&self, ix: Ix) -> Ix {
        let index = self.index(ix) + 1;
        self.history.events.get(index).map_or(END, |it| self.timeline.place(index, it.at_ms))
    }

    pub fn events_in(&self, window: Window) -> Range<Ix> {
        let last = self.timeline.index_mask() as usize - 1;
        self.timeline.place(0, window.from)..self.timeline.place(last, window.to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_rise_with_their_events_and_stay_below_the_end_at_any_time() {
        for count in [1, 254, 255, 256, 1022, 1023, 1024] {
            let timeline = Timeline::of(&vec![Event { at_ms: 0, kind: Kind::Healed }; count]);
            for at_ms in [0, 1 << 40, Ms::MAX] {
                let (first, last) = (timeline.place(0, at_ms), timeline.place(count - 1, at_ms));
                assert_eq!(last.0 - first.0, count as u64 - 1);
                assert_eq!(last.0 >> timeline.index_bits, timeline.clamp(at_ms));
                assert!(last < END && (END.0 & timeline.index_mask()) >= count as u64);
            }
            assert!(timeline.place(count - 1, 7) < timeline.place(0, 8));
            assert_eq!(timeline.clamp(1 << 40), 1 << 40);
        }
    }
}
