//! When a client could not be expected to keep time.

use std::ops::Range;

use super::search::count_below;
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

/// The times of one kind of trouble, in order. No two of them touch.
struct Spells {
    trouble: Trouble,
    windows: Vec<Window>,
}

#[derive(Default)]
pub(super) struct Troubles {
    of_everyone: Vec<Spells>,
    by_process: Vec<Vec<Spells>>,
    /// When each lag ended, with the sum of all lags until then.
    lags: Vec<(Ms, Ms)>,
}

impl Trouble {
    /// Whether it may keep a client from taking in a reply that came in time.
    pub(super) fn deafens(self) -> bool {
        matches!(self, Self::Paused | Self::Reopened)
    }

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

impl Spells {
    /// The positions of the windows that touch this one.
    fn touching(&self, window: Window) -> Range<usize> {
        let first = count_below(&self.windows, |it| it.to, window.from);
        first
            ..first + count_below(&self.windows[first..], |it| it.from, window.to.saturating_add(1))
    }

    fn add(&mut self, window: Window) {
        let touching = self.touching(window);
        let joined = self.windows[touching.clone()]
            .iter()
            .fold(window, |all, it| Window { from: all.from.min(it.from), to: all.to.max(it.to) });
        self.windows.splice(touching, [joined]);
    }
}

impl Troubles {
    /// Without a process, it touches every process.
    pub(super) fn add(&mut self, trouble: Trouble, process: Option<usize>, from: Ms, to: Ms) {
        let window = Window { from, to: to.max(from) + trouble.aftermath() };
        let kinds = match process {
            Some(process) => {
                self.by_process.resize_with(self.by_process.len().max(process + 1), Vec::new);
                &mut self.by_process[process]
            }
            None => &mut self.of_everyone,
        };
        match kinds.iter_mut().find(|it| it.trouble == trouble) {
            Some(spells) => spells.add(window),
            None => kinds.push(Spells { trouble, windows: vec![window] }),
        }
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

    /// When the last trouble ends that touches the window and that `counts` picks.
    pub(super) fn end_of(
        &self,
        process: usize,
        window: Window,
        counts: impl Fn(Trouble) -> bool,
    ) -> Option<Ms> {
        let kinds = self.by_process.get(process).into_iter().flatten().chain(&self.of_everyone);
        let counted = kinds.filter(|spells| counts(spells.trouble));
        counted.filter_map(|spells| Some(spells.windows[spells.touching(window)].last()?.to)).max()
    }
}

impl Ledger<'_> {
    pub fn window(&self, from: Ix, to: Ix) -> Window {
        Window { from: self.at(from), to: self.at(to) }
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
        self.troubles.end_of(life.process, window, counts).is_some()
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
            match self.troubles.end_of(life.process, stretch, &counts) {
                Some(end) => from = end + 1,
                None => return Some(stretch),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_trouble_that_is_learned_of_late_joins_those_that_it_touches() {
        let mut troubles = Troubles::default();
        for (from, to) in [(10, 20), (40, 50), (70, 80), (100, 110), (20, 70)] {
            troubles.add(Trouble::Reopened, Some(1), from, to);
        }
        let end = |process, from, to| troubles.end_of(process, Window { from, to }, |_| true);
        assert_eq!([end(1, 0, 9), end(1, 81, 99), end(0, 0, 200), end(2, 0, 200)], [None; 4]);
        assert_eq!([end(1, 0, 10), end(1, 30, 30), end(1, 80, 99)], [Some(80); 3]);
        assert_eq!(end(1, 60, 100), Some(110));
    }
}
