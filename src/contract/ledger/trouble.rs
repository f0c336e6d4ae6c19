//! When a client could not be expected to keep time.

use super::{IDLE, Ix, Ledger, Life, Ms, SECOND};
use crate::scenario::RequestKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// A fault hit a request of this kind.
    Request(RequestKind),
    /// A network fault, or a connection that was lost.
    Network,
    Paused,
    /// A server was away or read-only, or its routes were stale.
    Server,
    Suspended,
    /// The broker moved or reset an offset, which makes clients drop queues and wait.
    Repositioned,
    /// A queue may have been dropped and reopened at the same offset, which the wire does not show.
    Reopened,
}

#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub from: Ms,
    pub to: Ms,
}

struct Spell {
    trouble: Trouble,
    /// Absent if it touches every process.
    process: Option<usize>,
    window: Window,
    /// The earliest start from this spell on, and the latest end up to it. Both rise with the spells.
    bounds: Window,
}

#[derive(Default)]
pub(super) struct Troubles {
    spells: Vec<Spell>,
    /// When each lag ended, with the sum of all lags until then.
    lags: Vec<(Ms, Ms)>,
}

impl Trouble {
    /// How long after its end a client may still be waiting on timeouts.
    pub(super) fn aftermath(self) -> Ms {
        match self {
            Self::Request(RequestKind::Pull)
            | Self::Network
            | Self::Suspended
            | Self::Repositioned => IDLE,
            Self::Request(_) | Self::Paused => 10 * SECOND,
            Self::Reopened => 0,
            // A broker registers with name servers every 30 s.
            Self::Server => 30 * SECOND + IDLE,
        }
    }
}

impl Troubles {
    pub(super) fn add(&mut self, trouble: Trouble, process: Option<usize>, from: Ms, to: Ms) {
        let to = to + trouble.aftermath();
        let same =
            self.spells.iter().rposition(|it| it.trouble == trouble && it.process == process);
        let touches = |window: Window| from <= window.to && window.from <= to;
        let index = same.filter(|&it| touches(self.spells[it].window)).unwrap_or_else(|| {
            let bounds =
                Window { from: Ms::MAX, to: self.spells.last().map_or(0, |it| it.bounds.to) };
            self.spells.push(Spell { trouble, process, window: Window { from, to }, bounds });
            self.spells.len() - 1
        });
        let window = &mut self.spells[index].window;
        *window = Window { from: window.from.min(from), to: window.to.max(to) };
        let earlier = self.spells[..=index].iter_mut().rev();
        earlier.take_while(|it| it.bounds.from > from).for_each(|it| it.bounds.from = from);
        let later = self.spells[index..].iter_mut();
        later.take_while(|it| it.bounds.to < to).for_each(|it| it.bounds.to = to);
    }

    pub(super) fn add_lag(&mut self, at: Ms, lag: Ms) {
        let before = self.lags.last().map_or(0, |&(_, sum)| sum);
        self.lags.push((at, before.saturating_add(lag.min(at))));
    }

    /// The lag that may have fallen in a window. It is recorded only once it is over.
    pub(super) fn lag(&self, window: Window) -> Ms {
        let sum_of = |count: usize| count.checked_sub(1).map_or(0, |last| self.lags[last].1);
        let first = self.lags.partition_point(|&(at, _)| at < window.from);
        let mut end = self.lags.partition_point(|&(at, _)| at <= window.to).max(first);
        if self.lags.get(end).is_some_and(|&(at, sum)| at - (sum - sum_of(end)) <= window.to) {
            end += 1;
        }
        sum_of(end) - sum_of(first)
    }

    fn during(&self, process: usize, window: Window) -> impl Iterator<Item = &Spell> {
        let later = &self.spells[self.spells.partition_point(|it| it.bounds.to < window.from)..];
        later.iter().take_while(move |it| it.bounds.from <= window.to).filter(move |spell| {
            spell.process.is_none_or(|it| it == process)
                && spell.window.from <= window.to
                && window.from <= spell.window.to
        })
    }

    pub(super) fn any(
        &self,
        process: usize,
        window: Window,
        counts: impl Fn(Trouble) -> bool,
    ) -> bool {
        self.during(process, window).any(|spell| counts(spell.trouble))
    }
}

impl Ledger<'_> {
    pub fn window(&self, from: Ix, to: Ix) -> Window {
        Window { from: self.at(from), to: self.at(to) }
    }

    pub fn events_in(&self, window: Window) -> std::ops::Range<Ix> {
        self.times.partition_point(|&at| at < window.from)
            ..self.times.partition_point(|&at| at <= window.to)
    }

    /// The time from an event until `allowance` after it has surely run out.
    pub fn allowing(&self, from: Ix, allowance: Ms) -> Window {
        Window { from: self.at(from), to: self.at(from) + allowance + self.slack }
    }

    pub fn lag(&self, window: Window) -> Ms {
        self.troubles.lag(window)
    }

    pub fn calm(&self, life: &Life, window: Window) -> bool {
        !self.troubled(life, window, |_| true)
    }

    pub fn troubled(&self, life: &Life, window: Window, counts: impl Fn(Trouble) -> bool) -> bool {
        self.troubles.any(life.process, window, counts)
    }

    /// The first calm stretch within `window` that is longer than `allowance`.
    pub fn calm_stretch(&self, life: &Life, window: Window, allowance: Ms) -> Option<Window> {
        self.stretch_without(life, window, allowance, |_| true)
    }

    /// As [`Self::calm_stretch`], minding only the troubles that `counts` picks.
    pub fn stretch_without(
        &self,
        life: &Life,
        window: Window,
        allowance: Ms,
        counts: impl Fn(Trouble) -> bool,
    ) -> Option<Window> {
        let mut from = window.from;
        loop {
            let stretch = Window { from, to: from + allowance + self.slack };
            if stretch.to >= window.to {
                return None;
            }
            let spells =
                self.troubles.during(life.process, stretch).filter(|spell| counts(spell.trouble));
            match spells.map(|spell| spell.window.to).max() {
                Some(end) => from = end + 1,
                None => return Some(stretch),
            }
        }
    }
}
