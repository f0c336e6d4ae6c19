//! Pass: the fault windows, by process, server and kind of request.
//!
//! A window covers a fault and its aftermath, in which a client may still be waiting on timeouts.
//! It excuses only the obligations that depend on what was faulty:
//!
//! ```text
//! broker-b refuses a's pull    excuses a's pulls of broker-b's queues, and nothing on broker-a
//! a's heartbeat gets no reply  excuses a's heartbeats, and for 10s any timer of a's process
//! a is frozen                  excuses everything of a's process, and nothing of b's
//! ```

use std::collections::BTreeMap;

use super::{
    Cause, EventId, Exchange, Exchanges, Excuses, IDLE, Incarnation, Members, Ms, SECOND, Series,
    Timeline, Window,
};
use crate::history::{Command, ConnectionChange, Kind, ProcessChange, Request, Role, ServerChange};
use crate::names::{Queue, broker_of};
use crate::scenario::{Effect, PROXY, RequestKind, Setting};

/// A broker registers with name servers every 30 s.
pub const SERVER_AFTERMATH: Ms = 30 * SECOND + IDLE;

/// After this long Linux gives up a connection that hangs, if the client has set no limit.
const CONNECT_LIMIT: Ms = 130 * SECOND;

/// The requests that it takes to be given a queue, to open it and to read it.
pub const READING: &[RequestKind] = {
    use RequestKind::*;
    &[
        Route,
        Heartbeat,
        Members,
        Lock,
        Unlock,
        QueryOffset,
        MaxOffset,
        MinOffset,
        SearchOffset,
        Pull,
        Commit,
        Assignment,
        Receive,
        Ack,
        Change,
        Forward,
        Settings,
    ]
};

fn aftermath(cause: Cause) -> Ms {
    match cause {
        Cause::Request(RequestKind::Pull | RequestKind::Receive)
        | Cause::Network
        | Cause::Disconnected
        | Cause::Suspended
        | Cause::Repositioned => IDLE,
        Cause::Request(_) | Cause::Unanswered | Cause::Paused => 10 * SECOND,
        Cause::Server => SERVER_AFTERMATH,
        _ => 0,
    }
}

/// For an obligation that takes only name servers.
pub const NO_BROKER: Option<&str> = Some("");

/// The name that a master shares with its slave. A name server has none, nor has the proxy.
pub fn broker_name(server: &str) -> Option<&str> {
    let is_broker = !server.starts_with("name-server") && server != PROXY;
    is_broker.then(|| broker_of(server))
}

/// What a fault touches. What is absent is not narrowed down.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Scope<'h> {
    pub process: Option<&'h str>,
    pub server: Option<&'h str>,
}

impl<'h> Scope<'h> {
    pub fn process(process: &'h str) -> Self {
        Self { process: Some(process), server: None }
    }
}

#[derive(Clone)]
pub struct FaultWindows<'h> {
    time: Timeline<'h>,
    of_every_process: Vec<Series<'h>>,
    by_process: BTreeMap<&'h str, Vec<Series<'h>>>,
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
        exchanges.iter().for_each(|exchange| pass.windows.add_faults_of(exchange));
        pass.windows
    }

    fn add_faults_of(&mut self, exchange: &Exchange<'h>) {
        let (time, scope) =
            (self.time, Scope { process: Some(exchange.process), server: Some(exchange.server) });
        // A pull holds no thread while it waits.
        let blocks = !exchange.is(RequestKind::Pull) && !exchange.is(RequestKind::Receive);
        for &(hit, effect) in &exchange.faults {
            let (delay, is_unanswered) = match effect {
                Effect::Delay(by) | Effect::DelayReply(by) => (by.as_millis(), true),
                Effect::DropRequest | Effect::DropReply | Effect::Cut => (0, true),
                Effect::Answer(_) | Effect::FailReply(_) | Effect::Corrupt => (0, false),
            };
            let during = Window { from: time.at(hit), to: time.at(hit) + delay };
            if let Some(kind) = exchange.kind() {
                self.add(Cause::Request(kind), scope, hit, during);
            }
            if blocks && is_unanswered {
                self.add(Cause::Unanswered, scope, hit, during);
            }
        }
        // Some clients wait out their timeout although the connection has ended.
        if blocks
            && exchange.reply.is_none()
            && exchange.is_lost
            && time.between(exchange.sent, exchange.closed) <= time.slack
        {
            self.add(
                Cause::Unanswered,
                scope,
                exchange.sent,
                time.window(exchange.sent, exchange.closed),
            );
        }
    }

    pub fn add(&mut self, cause: Cause, scope: Scope<'h>, event: EventId, during: Window) {
        let all = match scope.process {
            Some(process) => self.by_process.entry(process).or_default(),
            None => &mut self.of_every_process,
        };
        let position = all.iter().position(|it| (it.cause, it.server) == (cause, scope.server));
        let position = position.unwrap_or_else(|| {
            all.push(Series::new(cause).confined_to(scope.server));
            all.len() - 1
        });
        all[position]
            .add(event, Window { to: during.to.max(during.from) + aftermath(cause), ..during });
    }

    /// What excuses a member in an obligation that takes these requests, to any broker.
    pub fn on(&self, member: &Incarnation, requests: &[RequestKind]) -> Excuses<'_> {
        self.hindering(member.process(), None, requests)
    }

    /// What excuses a member in an obligation that takes these requests about one queue.
    pub fn on_queue(
        &self,
        member: &Incarnation,
        queue: &Queue,
        requests: &[RequestKind],
    ) -> Excuses<'_> {
        self.hindering(member.process(), Some(&queue.broker), requests)
    }

    pub fn hindering(
        &self,
        process: &str,
        broker: Option<&str>,
        requests: &[RequestKind],
    ) -> Excuses<'_> {
        use RequestKind::{Assignment, Heartbeat, Members, Route, Send};
        let goes_anywhere = |kind: &RequestKind| matches!(kind, Members | Send | Assignment);
        let hinders = |series: &&Series| {
            let its_broker = series.server.and_then(broker_name);
            let is_on_the_way = its_broker.zip(broker).is_none_or(|(its, ours)| its == ours);
            match series.cause {
                Cause::Request(kind) => {
                    requests.contains(&kind) && (is_on_the_way || goes_anywhere(&kind))
                }
                Cause::Server => is_on_the_way && !requests.is_empty(),
                Cause::Disconnected => {
                    (is_on_the_way && !requests.is_empty()) || requests.iter().any(goes_anywhere)
                }
                Cause::Suspended | Cause::Repositioned | Cause::Reopened => {
                    requests.iter().any(|kind| !matches!(kind, Heartbeat | Route))
                }
                _ => true,
            }
        };
        Excuses::new(self.time.slack, self.all_of(process).filter(hinders))
    }

    /// Every fault that touches a process.
    pub fn any(&self, process: &str) -> Excuses<'_> {
        Excuses::new(self.time.slack, self.all_of(process))
    }

    fn all_of(&self, process: &str) -> impl Iterator<Item = &Series<'h>> + use<'_, 'h> {
        self.by_process.get(process).into_iter().flatten().chain(&self.of_every_process)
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

    /// Whether the client cannot have given up on a request before its reply came.
    pub fn received_in_time(&self, exchange: &Exchange) -> bool {
        let Some(replied) = exchange.replied() else { return false };
        let time = self.time;
        let patience = match exchange.request {
            Request::Receive(receive) => receive.patience_ms,
            _ if exchange.is(RequestKind::Pull) => 25 * SECOND,
            _ => 2 * SECOND,
        };
        let hinders = |series: &&Series| match series.cause {
            Cause::Paused | Cause::Reopened => true,
            // The tries of one send share a time limit.
            Cause::Request(RequestKind::Send | RequestKind::Route)
            | Cause::Network
            | Cause::Disconnected
            | Cause::Server => exchange.is(RequestKind::Send),
            _ => false,
        };
        let waited = time.between(exchange.sent, replied);
        let window = time.allowing(exchange.sent, waited);
        waited + self.lag(window) <= patience
            && exchange.closed.is_none_or(|closed| time.at(closed) > window.to)
            && self.all_of(exchange.process).filter(hinders).all(|it| it.during(window).is_empty())
    }
}

/// A fault that has begun and not ended.
struct Ongoing<'h> {
    cause: Cause,
    scope: Scope<'h>,
    /// The consumer, process or server whose next change ends it. Without one, healing does.
    subject: Option<&'h str>,
    began: EventId,
    /// When it ceases to matter, though it goes on.
    lapses: Ms,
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
        let mut begin = |cause, scope, subject: Option<&'h str>| {
            self.ongoing.push(Ongoing { cause, scope, subject, began: event, lapses: Ms::MAX })
        };
        match kind {
            Kind::Network { process, .. } => begin(Cause::Network, Scope::process(process), None),
            Kind::RoutesFrozen { .. } => begin(Cause::Server, Scope::default(), None),
            // Members that ask different name servers share out different queues, on every broker.
            Kind::ServerLink { servers, .. }
                if servers.iter().any(|it| broker_name(it).is_none()) =>
            {
                begin(Cause::Server, Scope::default(), None)
            }
            Kind::AddressDied { server } => {
                let scope = Scope { process: None, server: Some(server) };
                begin(Cause::Server, scope, None);
                begin(Cause::Unanswered, scope, None);
            }
            Kind::Role { server, role } => {
                let scope = Scope { process: None, server: Some(server) };
                begin(Cause::Server, scope, scope.server);
                // A master that has been replaced is missed only until clients have new routes.
                if *role == Role::Slave || self.servers.entry(server).or_default().is_well() {
                    let routed = now + self.longest_route_interval + SERVER_AFTERMATH;
                    for it in self.ongoing.iter_mut().filter(|it| it.subject == scope.server) {
                        it.lapses =
                            it.lapses.min(if it.cause == Cause::Server { now } else { routed });
                    }
                }
            }
            Kind::Healed => self.end(now, |it| it.subject.is_none()),
            Kind::Draining => self.end(now, |it| it.scope.process.is_none()),
            Kind::Server { server, change } => {
                let scope = Scope { process: None, server: Some(server) };
                begin(Cause::Server, scope, scope.server);
                if *change == ServerChange::Paused {
                    begin(Cause::Unanswered, scope, scope.server);
                }
                if self.servers.entry(server).or_default().is_well_after(*change) {
                    self.end(now, |it| it.scope == scope && it.subject.is_some());
                }
                if *change == ServerChange::Moved {
                    let is_dead_address =
                        |it: &&mut Ongoing| it.scope == scope && it.subject.is_none();
                    for it in self.ongoing.iter_mut().filter(is_dead_address) {
                        it.lapses = it.lapses.min(now + CONNECT_LIMIT);
                    }
                }
            }
            Kind::Process { process, change } => {
                let scope = Scope::process(process);
                match change {
                    ProcessChange::Paused => begin(Cause::Paused, scope, scope.process),
                    ProcessChange::Unpaused => {
                        self.end(now, |it| it.cause == Cause::Paused && it.scope == scope)
                    }
                    _ if change.is_end() => {
                        self.end(now, |it| it.scope == scope && it.subject.is_some())
                    }
                    _ => {}
                }
            }
            Kind::Commanded { consumer, command } => {
                let Some(member) = self.members.named(consumer, event) else { return };
                if *command == Command::Suspend {
                    begin(Cause::Suspended, Scope::process(member.process()), Some(consumer));
                }
                self.longest_route_interval =
                    self.longest_route_interval.max(member.period(Setting::RouteInterval));
            }
            Kind::Completed { consumer, .. } => {
                if let Some(Command::Resume | Command::Stop) = self.members.carried_out(event) {
                    self.end(now, |it| {
                        it.cause == Cause::Suspended && it.subject == Some(consumer)
                    });
                }
            }
            Kind::Connection { process, server, change: ConnectionChange::Lost, .. } => {
                let scope = Scope { process: Some(process), server: Some(server) };
                self.windows.add(Cause::Disconnected, scope, event, Window { from: now, to: now })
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
            | Kind::Settled { .. }
            | Kind::Declared { .. }
            | Kind::ServerLink { .. }
            | Kind::TailLost { .. }
            | Kind::TopicSet { .. }
            | Kind::Produced { .. }
            | Kind::ProduceFailed { .. }
            | Kind::OffsetsDamaged { .. }
            | Kind::Trimmed { .. }
            | Kind::OffsetReset { .. }
            | Kind::Spinning { .. }
            | Kind::Waited { .. }
            | Kind::DeadLetter { .. }
            | Kind::Effects { .. }
            | Kind::QueueEnd { .. }
            | Kind::StoredOffset { .. }
            | Kind::Finished { .. } => {}
        }
    }

    fn end(&mut self, now: Ms, ends: impl Fn(&Ongoing) -> bool) {
        for Ongoing { cause, scope, began, lapses, .. } in
            self.ongoing.extract_if(.., |it| ends(it))
        {
            let refresh = if cause == Cause::Server { self.longest_route_interval } else { 0 };
            let during =
                Window { from: self.windows.time.at(began), to: now.min(lapses) + refresh };
            self.windows.add(cause, scope, began, during);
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
        self.is_well()
    }

    fn is_well(&self) -> bool {
        !self.is_away && !self.is_read_only
    }
}
