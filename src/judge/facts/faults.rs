//! Pass: the fault windows, in which a client cannot be expected to keep time.
//!
//! A window covers a fault and its aftermath, in which a client may still be waiting on timeouts.
//!
//! ```text
//! 20s  a is cut off       a's window begins
//! 50s  all faults end     it lasts until 85s, when a pull that was lost at 50s has timed out
//! ```
//!
//! So a check that allows 10 s for something from 15s on looks at the stretch from 85s to 95s.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{
    EventId, Exchange, Exchanges, IDLE, Incarnation, Members, Ms, SECOND, Timeline, Window,
};
use crate::history::{Command, ConnectionChange, Kind, ProcessChange, ServerChange};
use crate::scenario::{Effect, RequestKind, Setting};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// An injected fault hit a request of this kind.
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

impl Fault {
    fn aftermath(self) -> Ms {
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

/// The windows of one kind of fault, in order. No two of them touch.
#[derive(Clone)]
struct Series {
    fault: Fault,
    windows: Vec<Window>,
}

impl Series {
    /// The positions of the windows that touch this one.
    fn touching(&self, window: Window) -> Range<usize> {
        let first = self.windows.partition_point(|it| it.to < window.from);
        first..first + self.windows[first..].partition_point(|it| it.from <= window.to)
    }

    fn add(&mut self, window: Window) {
        let touching = self.touching(window);
        let joined = self.windows[touching.clone()]
            .iter()
            .fold(window, |all, it| Window { from: all.from.min(it.from), to: all.to.max(it.to) });
        self.windows.splice(touching, [joined]);
    }
}

#[derive(Clone)]
pub struct FaultWindows<'h> {
    time: Timeline<'h>,
    of_every_process: Vec<Series>,
    by_process: BTreeMap<&'h str, Vec<Series>>,
    /// When each of the machine's lags ended, with the sum of all lags until then.
    lags: Vec<(Ms, Ms)>,
}

impl<'h> FaultWindows<'h> {
    pub(super) fn of(time: Timeline<'h>, members: &Members<'h>, exchanges: &Exchanges<'h>) -> Self {
        let (of_every_process, by_process, lags) = Default::default();
        let mut pass = Pass {
            windows: Self { time, of_every_process, by_process, lags },
            members,
            ongoing: Vec::new(),
            servers: BTreeMap::new(),
            longest_route_interval: 0,
        };
        time.events().for_each(|(event, kind)| pass.read(event, kind));
        pass.end(time.end_ms, |_| true);
        let mut windows = pass.windows;
        for exchange in exchanges.iter() {
            for (&(hit, effect), kind) in exchange.faults.iter().zip(exchange.kind().iter().cycle())
            {
                let delay = match effect {
                    Effect::Delay(by) | Effect::DelayReply(by) => by.as_millis(),
                    Effect::DropRequest | Effect::DropReply | Effect::Answer(_) | Effect::Cut => 0,
                };
                let window = Window { from: time.at(hit), to: time.at(hit) + delay };
                windows.add(Fault::Request(*kind), Some(exchange.process), window);
            }
        }
        let mut series = windows.by_process.values().flatten().chain(&windows.of_every_process);
        debug_assert!(series.all(|it| it.windows.is_sorted_by(|a, b| a.to < b.from)));
        windows
    }

    /// Without a process, the fault touches every process.
    pub fn add(&mut self, fault: Fault, process: Option<&'h str>, during: Window) {
        let window = Window { to: during.to.max(during.from) + fault.aftermath(), ..during };
        let kinds = match process {
            Some(process) => self.by_process.entry(process).or_default(),
            None => &mut self.of_every_process,
        };
        match kinds.iter_mut().find(|it| it.fault == fault) {
            Some(series) => series.add(window),
            None => kinds.push(Series { fault, windows: vec![window] }),
        }
    }

    /// The machine's lag that may have fallen in a window. A lag is recorded only once it is over.
    pub fn lag(&self, window: Window) -> Ms {
        let sum_of = |count: usize| count.checked_sub(1).map_or(0, |last| self.lags[last].1);
        let first = self.lags.partition_point(|&(at, _)| at < window.from);
        let mut end = self.lags.partition_point(|&(at, _)| at <= window.to).max(first);
        if self.lags.get(end).is_some_and(|&(at, sum)| at - (sum - sum_of(end)) <= window.to) {
            end += 1;
        }
        sum_of(end) - sum_of(first)
    }

    pub fn is_fault_free(&self, member: &Incarnation, window: Window) -> bool {
        !self.touches(member, window, |_| true)
    }

    /// Whether a fault that `counts` touches the member in a window.
    pub fn touches(
        &self,
        member: &Incarnation,
        window: Window,
        counts: impl Fn(Fault) -> bool,
    ) -> bool {
        self.last_end(member.process(), window, counts).is_some()
    }

    /// The first stretch of `window` that is free of faults for longer than `allowance`.
    pub fn fault_free_stretch(
        &self,
        member: &Incarnation,
        window: Window,
        allowance: Ms,
    ) -> Option<Window> {
        self.stretch_without(member, window, allowance, |_| true)
    }

    /// As [`Self::fault_free_stretch`], minding only the faults that `counts` picks.
    pub fn stretch_without(
        &self,
        member: &Incarnation,
        window: Window,
        allowance: Ms,
        counts: impl Fn(Fault) -> bool,
    ) -> Option<Window> {
        let mut from = window.from;
        loop {
            let stretch = Window { from, to: from + allowance + self.time.slack };
            if stretch.to >= window.to {
                return None;
            }
            match self.last_end(member.process(), stretch, &counts) {
                Some(end) => from = end + 1,
                None => return Some(stretch),
            }
        }
    }

    /// Whether the client cannot have given up on a request before its reply came.
    pub fn received_in_time(&self, exchange: &Exchange) -> bool {
        let Some(replied) = exchange.replied() else { return false };
        let time = self.time;
        let patience = if exchange.is(RequestKind::Pull) { 25 * SECOND } else { 2 * SECOND };
        let hinders = |fault| match fault {
            Fault::Paused | Fault::Reopened => true,
            Fault::Request(RequestKind::SendBack) => false,
            // The tries of one send share a time limit.
            _ => exchange.is(RequestKind::Send),
        };
        let waited = time.between(exchange.sent, replied);
        let window = time.allowing(exchange.sent, waited);
        waited + self.lag(window) <= patience
            && exchange.closed.is_none_or(|closed| time.at(closed) > window.to)
            && self.last_end(exchange.process, window, hinders).is_none()
    }

    /// When the last of the fault windows ends that touch `window` and that `counts` picks.
    fn last_end(
        &self,
        process: &str,
        window: Window,
        counts: impl Fn(Fault) -> bool,
    ) -> Option<Ms> {
        let kinds =
            self.by_process.get(process).into_iter().flatten().chain(&self.of_every_process);
        let counted = kinds.filter(|series| counts(series.fault));
        counted.filter_map(|series| Some(series.windows[series.touching(window)].last()?.to)).max()
    }
}

/// A fault that has begun and not ended.
struct Ongoing<'h> {
    fault: Fault,
    process: Option<&'h str>,
    /// The consumer, process or server whose next change ends it. Without one, healing does.
    subject: Option<&'h str>,
    from: Ms,
}

#[derive(Default)]
struct ServerState {
    is_away: bool,
    is_read_only: bool,
}

struct Pass<'m, 'h> {
    windows: FaultWindows<'h>,
    members: &'m Members<'h>,
    ongoing: Vec<Ongoing<'h>>,
    servers: BTreeMap<&'h str, ServerState>,
    /// Of any member so far. A client learns that a server is back only from its next route.
    longest_route_interval: Ms,
}

impl<'h> Pass<'_, 'h> {
    fn read(&mut self, event: EventId, kind: &'h Kind) {
        let now = self.windows.time.at(event);
        let mut begin = |fault, process, subject| {
            self.ongoing.push(Ongoing { fault, process, subject, from: now })
        };
        match kind {
            Kind::Network { process, .. } => begin(Fault::Network, Some(process.as_str()), None),
            Kind::RoutesFrozen { .. } => begin(Fault::Server, None, None),
            Kind::Healed => self.end(now, |it| it.subject.is_none()),
            Kind::Draining => self.end(now, |it| it.fault == Fault::Server),
            Kind::Server { server, change } => {
                begin(Fault::Server, None, Some(server.as_str()));
                if self.servers.entry(server).or_default().is_well_after(*change) {
                    self.end(now, |it| it.fault == Fault::Server && it.subject == Some(server));
                }
            }
            Kind::Process { process, change } => {
                let process = Some(process.as_str());
                match change {
                    ProcessChange::Paused => begin(Fault::Paused, process, process),
                    ProcessChange::Unpaused => {
                        self.end(now, |it| it.fault == Fault::Paused && it.process == process)
                    }
                    _ if change.is_end() => {
                        self.end(now, |it| it.process == process && it.subject.is_some())
                    }
                    _ => {}
                }
            }
            Kind::Commanded { consumer, command } => {
                let Some(member) = self.members.named(consumer, event) else { return };
                if *command == Command::Suspend {
                    begin(Fault::Suspended, Some(member.process()), Some(consumer));
                }
                self.longest_route_interval =
                    self.longest_route_interval.max(member.period(Setting::RouteInterval));
            }
            Kind::Completed { consumer, .. } => {
                if let Some(Command::Resume | Command::Stop) = self.members.carried_out(event) {
                    self.end(now, |it| {
                        it.fault == Fault::Suspended && it.subject == Some(consumer)
                    });
                }
            }
            Kind::Connection { process, change: ConnectionChange::Lost, .. } => {
                self.windows.add(Fault::Network, Some(process), Window { from: now, to: now })
            }
            Kind::Lag { lag_ms } => {
                let earlier = self.windows.lags.last().map_or(0, |&(_, sum)| sum);
                self.windows.lags.push((now, earlier.saturating_add(now.min(*lag_ms))));
            }
            // Injected faults are read from their exchanges. The other events hold no client up.
            Kind::Fault { .. }
            | Kind::FaultArmed { .. }
            | Kind::Withheld { .. }
            | Kind::Request { .. }
            | Kind::Reply { .. }
            | Kind::Notice { .. }
            | Kind::Connection { .. }
            | Kind::Call { .. }
            | Kind::Outcome { .. }
            | Kind::Interrupted { .. }
            | Kind::TopicSet { .. }
            | Kind::Produced { .. }
            | Kind::ProduceFailed { .. }
            | Kind::OffsetsDamaged { .. }
            | Kind::Trimmed { .. }
            | Kind::OffsetReset { .. }
            | Kind::Waited { .. }
            | Kind::DeadLetter { .. }
            | Kind::QueueEnd { .. }
            | Kind::StoredOffset { .. }
            | Kind::Finished { .. } => {}
        }
    }

    fn end(&mut self, now: Ms, ends: impl Fn(&Ongoing) -> bool) {
        for Ongoing { fault, process, from, .. } in self.ongoing.extract_if(.., |it| ends(it)) {
            let refresh = if fault == Fault::Server { self.longest_route_interval } else { 0 };
            self.windows.add(fault, process, Window { from, to: now + refresh });
        }
    }
}

impl ServerState {
    fn is_well_after(&mut self, change: ServerChange) -> bool {
        use ServerChange::{Killed, Moved, Paused, ReadOnly, Started, Stopped, Unpaused, Writable};
        match change {
            Killed | Stopped | Paused => self.is_away = true,
            Started | Moved | Unpaused => self.is_away = false,
            ReadOnly => self.is_read_only = true,
            Writable => self.is_read_only = false,
        }
        !self.is_away && !self.is_read_only
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_window_that_is_added_late_joins_those_that_it_touches() {
        let mut series = Series { fault: Fault::Reopened, windows: Vec::new() };
        for (from, to) in [(10, 20), (40, 50), (70, 80), (100, 110), (20, 70)] {
            series.add(Window { from, to });
        }
        assert_eq!(series.windows, [Window { from: 10, to: 80 }, Window { from: 100, to: 110 }]);
        let touching = |from, to| series.touching(Window { from, to }).len();
        assert_eq!(
            [touching(0, 9), touching(81, 99), touching(0, 10), touching(80, 100)],
            [0, 0, 1, 2]
        );
    }
}
