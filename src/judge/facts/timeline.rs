//! The times of events, and how exact they are.

use std::ops::Range;

use super::{EventId, Id, Moment};
use crate::history::{Event, History, Kind, Timing};

/// Milliseconds of scenario time.
pub type Ms = u64;

pub const SECOND: Ms = 1000;

/// A saved history may hold any number. Below this bound, which is millennia, sums cannot overflow.
const LATEST: Ms = 1 << 48;

/// A stretch of scenario time, with both its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub from: Ms,
    pub to: Ms,
}

impl Window {
    pub fn length(self) -> Ms {
        self.to.saturating_sub(self.from)
    }

    /// The window with its beginning moved back by `lead`.
    pub fn with_lead(self, lead: Ms) -> Self {
        Self { from: self.from.saturating_sub(lead), ..self }
    }
}

#[derive(Clone, Copy)]
pub struct Timeline<'h> {
    events: &'h [Event],
    pub end_ms: Ms,
    /// How long a sound client may take to act on what it was just told.
    pub slack: Ms,
    /// How far apart two simultaneous things may be stamped.
    pub jitter: Ms,
}

impl<'h> Timeline<'h> {
    pub(super) fn of(history: &'h History, now_ms: Ms) -> Self {
        let live = |speed: u32| (2 * SECOND + 200 * Ms::from(speed), 100 + 50 * Ms::from(speed));
        let spins = |event: &Event| matches!(event.kind, Kind::Spinning { .. });
        let (slack, jitter) = match history.header.timing {
            Timing::Simulated { tick_ms } => {
                let tick = tick_ms.min(60 * SECOND);
                (SECOND / 2 + 4 * tick, tick + 1)
            }
            Timing::Live { speed } => live(speed),
            Timing::Virtual { .. } if history.events.iter().any(spins) => live(Timing::HASTE),
            Timing::Virtual { .. } => live(1),
        };
        let events = &history.events[..];
        let end_ms = events.last().map_or(0, |last| last.at_ms).max(now_ms).min(LATEST);
        Self { events, end_ms, slack, jitter }
    }

    pub fn events(self) -> impl ExactSizeIterator<Item = (EventId, &'h Kind)> {
        self.events.iter().enumerate().map(|(position, it)| (EventId::new(position), &it.kind))
    }

    pub fn kind(self, moment: impl Moment) -> Option<&'h Kind> {
        Some(&self.events.get(moment.into()?.position())?.kind)
    }

    /// The event that comes right after one.
    pub fn successor(self, event: EventId) -> Option<EventId> {
        let next = event.position() + 1;
        (next < self.events.len()).then(|| EventId::new(next))
    }

    /// The time of an event. What has not happened is stamped with the history's end.
    pub fn at(self, moment: impl Moment) -> Ms {
        let event = moment.into().and_then(|event| self.events.get(event.position()));
        event.map_or(self.end_ms, |event| event.at_ms.min(self.end_ms))
    }

    /// The time from one event to another, or 0 if the other came first.
    pub fn between(self, from: impl Moment, to: impl Moment) -> Ms {
        self.window(from, to).length()
    }

    /// The time from an event to the history's end.
    pub fn since(self, from: impl Moment) -> Ms {
        self.end_ms - self.at(from)
    }

    pub fn window(self, from: impl Moment, to: impl Moment) -> Window {
        Window { from: self.at(from), to: self.at(to) }
    }

    /// The window from an event until `allowance` after it has surely run out.
    pub fn allowing(self, from: impl Moment, allowance: Ms) -> Window {
        Window { from: self.at(from), to: self.at(from) + allowance + self.slack }
    }

    /// The window of this length that ends at an event.
    pub fn leading_to(self, to: impl Moment, length: Ms) -> Window {
        self.window(to, to).with_lead(length)
    }

    pub fn events_in(self, window: Window) -> Range<EventId> {
        let start = self.events.partition_point(|event| event.at_ms < window.from);
        let end = self.events.partition_point(|event| event.at_ms <= window.to);
        EventId::new(start)..EventId::new(end)
    }
}

/// What the scenario's steps and the operator did: every event but traffic, calls and messages.
pub struct ControlEvents<'h> {
    events: Vec<(EventId, &'h Kind)>,
    /// When the steps were over and every fault had been undone.
    pub draining: Option<EventId>,
    /// Whether the drain ran to its end.
    pub drained: bool,
}

impl<'h> ControlEvents<'h> {
    pub(super) fn of(time: Timeline<'h>) -> Self {
        let events: Vec<_> = time.events().filter(|(_, kind)| is_control(kind)).collect();
        let draining = events.iter().rfind(|(_, kind)| **kind == Kind::Draining).map(|it| it.0);
        let finished = events.iter().any(|(_, kind)| **kind == Kind::Finished { drained: true });
        Self { events, draining, drained: finished && draining.is_some() }
    }

    pub fn all(&self) -> &[(EventId, &'h Kind)] {
        &self.events
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (EventId, &'h Kind)> + Clone {
        self.events.iter().copied()
    }
}

fn is_control(kind: &Kind) -> bool {
    match kind {
        Kind::TopicSet { .. }
        | Kind::Commanded { .. }
        | Kind::Completed { .. }
        | Kind::Process { .. }
        | Kind::OffsetsDamaged { .. }
        | Kind::FaultArmed { .. }
        | Kind::Network { .. }
        | Kind::RoutesFrozen { .. }
        | Kind::Server { .. }
        | Kind::Role { .. }
        | Kind::Declared { .. }
        | Kind::ServerLink { .. }
        | Kind::AddressDied { .. }
        | Kind::TailLost { .. }
        | Kind::Trimmed { .. }
        | Kind::OffsetReset { .. }
        | Kind::Healed
        | Kind::Draining
        | Kind::Waited { .. }
        | Kind::QueueEnd { .. }
        | Kind::StoredOffset { .. }
        | Kind::Finished { .. } => true,
        Kind::Produced { .. }
        | Kind::ProduceFailed { .. }
        | Kind::DeadLetter { .. }
        | Kind::Effects { .. }
        | Kind::Call { .. }
        | Kind::Outcome { .. }
        | Kind::Interrupted { .. }
        | Kind::Settled { .. }
        | Kind::Request { .. }
        | Kind::Fault { .. }
        | Kind::Withheld { .. }
        | Kind::Reply { .. }
        | Kind::Notice { .. }
        | Kind::Connection { .. }
        | Kind::Spinning { .. }
        | Kind::Lag { .. } => false,
    }
}
