//! What may hold a client up through no fault of its own. An excuse names the event behind it, and
//! the stretch of time that this event can explain.
//!
//! A check picks the causes that its obligation depends on, as [`Excuses`], and asks them about a window:
//!
//! ```text
//! 15s  the client must act within 10s
//! 20s  it is cut off                      an excuse from 20s
//! 50s  all faults end                     to 85s, when a pull that was lost at 50s has timed out
//! 95s  it has still not acted             overdue, in the stretch from 85s to 95s
//! ```

use std::ops::Range;

use strum::Display;

use super::{EventId, Ms, Window};
use crate::scenario::RequestKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum Cause {
    #[strum(to_string = "a fault hit a {0} request")]
    Request(RequestKind),
    /// Clients run several timers on one thread, so any request that goes unanswered can delay them all.
    #[strum(to_string = "the client waited for an answer")]
    Unanswered,
    #[strum(to_string = "the network was faulty")]
    Network,
    #[strum(to_string = "a connection was lost")]
    Disconnected,
    #[strum(to_string = "the process was frozen")]
    Paused,
    #[strum(to_string = "a server was away, read-only or had stale routes")]
    Server,
    #[strum(to_string = "the consumer was suspended")]
    Suspended,
    /// That makes clients drop queues and wait.
    #[strum(to_string = "an offset was moved or reset")]
    Repositioned,
    /// The wire does not show a queue that is dropped and reopened at the same offset.
    #[strum(to_string = "the queue may have been reopened")]
    Reopened,
    #[strum(to_string = "the group's members or subscriptions changed")]
    GroupChanged,
    #[strum(to_string = "the group's members differed in topics or mode, or shared a client id")]
    Inconsistent,
    #[strum(to_string = "no member was running")]
    NoMember,
    #[strum(to_string = "the topic's queues changed, or this queue was not readable")]
    Resized,
    #[strum(to_string = "the listener was busy")]
    Busy,
    #[strum(
        to_string = "it may have been under a lease whose reply was lost, or whose holder had left"
    )]
    Leased,
    #[strum(to_string = "the message was passed or left for a cause that a diagnosis names")]
    Diagnosed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Excuse {
    pub cause: Cause,
    pub event: EventId,
    pub span: Window,
}

/// How a client fared with something that it had to do within an allowance.
#[derive(Clone, Copy)]
#[must_use]
pub enum Wait {
    Short,
    Excused(Excuse),
    /// The first stretch that outlasted the allowance with no excuse.
    Overdue(Window),
}

/// The excuses of one cause, in order. No two of them touch.
#[derive(Clone)]
pub struct Series<'h> {
    pub cause: Cause,
    /// The server that it is confined to.
    pub server: Option<&'h str>,
    excuses: Vec<Excuse>,
}

impl<'h> Series<'h> {
    pub fn new(cause: Cause) -> Self {
        Self { cause, server: None, excuses: Vec::new() }
    }

    pub fn confined_to(self, server: Option<&'h str>) -> Self {
        Self { server, ..self }
    }

    pub fn of(cause: Cause, spans: impl IntoIterator<Item = (EventId, Window)>) -> Self {
        let (mut series, mut spans) = (Self::new(cause), Vec::from_iter(spans));
        spans.sort_by_key(|(_, span)| span.from);
        spans.into_iter().for_each(|(event, span)| series.add(event, span));
        series
    }

    /// Joins the excuses that the new one touches, under the earliest of their events.
    pub fn add(&mut self, event: EventId, span: Window) {
        let span = Window { to: span.to.max(span.from), ..span };
        let touching = self.touching(span);
        let new = Excuse { cause: self.cause, event, span };
        let joined = self.excuses[touching.clone()].iter().fold(new, |all, it| Excuse {
            event: all.event.min(it.event),
            span: Window { from: all.span.from.min(it.span.from), to: all.span.to.max(it.span.to) },
            ..all
        });
        self.excuses.splice(touching, [joined]);
    }

    pub fn during(&self, window: Window) -> &[Excuse] {
        &self.excuses[self.touching(window)]
    }

    fn touching(&self, window: Window) -> Range<usize> {
        let first = self.excuses.partition_point(|it| it.span.to < window.from);
        first..first + self.excuses[first..].partition_point(|it| it.span.from <= window.to)
    }
}

/// The causes that can excuse one obligation.
#[derive(Clone)]
pub struct Excuses<'a> {
    slack: Ms,
    series: Vec<&'a Series<'a>>,
}

impl<'a> Excuses<'a> {
    pub(super) fn new(slack: Ms, series: impl IntoIterator<Item = &'a Series<'a>>) -> Self {
        Self { slack, series: series.into_iter().collect() }
    }

    pub fn and(mut self, more: impl IntoIterator<Item = &'a Series<'a>>) -> Self {
        self.series.extend(more);
        self
    }

    pub fn only(mut self, counts: impl Fn(&Series) -> bool) -> Self {
        self.series.retain(|series| counts(series));
        self
    }

    pub fn except(self, cause: Cause) -> Self {
        self.only(|series| series.cause != cause)
    }

    /// Of the excuses that touch a window, the one that lasts longest.
    pub fn during(&self, window: Window) -> Option<Excuse> {
        let last_of_each = self.series.iter().filter_map(|series| series.during(window).last());
        last_of_each.max_by_key(|it| it.span.to).copied()
    }

    /// Judges a silence that lasted for `window`. Each excuse starts the allowance anew.
    pub fn wait(&self, window: Window, allowance: Ms) -> Wait {
        let (mut from, mut longest) = (window.from, None::<Excuse>);
        loop {
            let stretch = Window { from, to: from + allowance + self.slack };
            if stretch.to >= window.to {
                return longest.map_or(Wait::Short, Wait::Excused);
            }
            let Some(excuse) = self.during(stretch) else { return Wait::Overdue(stretch) };
            longest =
                longest.filter(|it| it.span.length() >= excuse.span.length()).or(Some(excuse));
            from = excuse.span.to + 1;
        }
    }
}

impl<'a> IntoIterator for Excuses<'a> {
    type Item = &'a Series<'a>;
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.series.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::facts::Id;

    fn series(spans: &[(Ms, Ms)]) -> Series<'static> {
        let mut series = Series::new(Cause::Paused);
        for (event, &(from, to)) in spans.iter().enumerate() {
            series.add(EventId::new(event), Window { from, to });
        }
        series
    }

    #[test]
    fn a_long_excuse_that_is_added_late_joins_those_that_it_touches() {
        let series = series(&[(10, 20), (40, 50), (70, 80), (100, 110), (20, 70)]);
        let spans = |from, to| {
            Vec::from_iter(
                series.during(Window { from, to }).iter().map(|it| (it.span.from, it.span.to)),
            )
        };
        assert_eq!(spans(80, 100), [(10, 80), (100, 110)]);
        assert_eq!([spans(0, 9), spans(81, 99)], [[], []]);
    }

    #[test]
    fn an_excuse_explains_its_own_span_and_no_more() {
        let series = series(&[(20, 85)]);
        let wait = |to| Excuses::new(0, [&series]).wait(Window { from: 15, to }, 10);
        assert!(matches!(wait(25), Wait::Short));
        assert!(matches!(wait(96), Wait::Excused(Excuse { cause: Cause::Paused, .. })));
        assert!(matches!(wait(97), Wait::Overdue(Window { from: 86, to: 96 })));
    }
}
