//! What one case reached: how often each clause applied, and which faults fired.

use strum::IntoEnumIterator;

use crate::history::{History, Kind, ProcessChange, Role, ServerChange};
use crate::names::Name;
use crate::results::{Explored, Reach, Standing, Status, Verdict};
use crate::run::{Trial, delivers};
use crate::scenario::{RequestKind, Step};

const NETWORK: &str = "network";
const PROCESS: &str = "process";
const SERVER: &str = "server";
const STORE: &str = "store";

/// No case yet, and a place for each thing that a fault can strike.
pub fn nothing(seed: u64) -> Explored {
    let targets = RequestKind::iter().map(<&str>::from).chain([NETWORK, PROCESS, SERVER, STORE]);
    let faults = targets.map(|target| (Name::new_static(target), Default::default())).collect();
    Explored { seed: Some(seed), faults, ..Explored::default() }
}

pub fn of(trial: &Trial) -> Explored {
    let mut it = Explored {
        cases: (trial.result.verdict != Verdict::Skipped).into(),
        scenario_ms: trial.result.scenario_ms,
        ..Explored::default()
    };
    for clause in trial.result.clauses.iter().filter(|it| it.status != Status::Unsupported) {
        *it.hits.entry(clause.id.clone()).or_default() += clause.hits;
    }
    for clause in &trial.result.clauses {
        let reach = Reach { status: Standing::of(clause), hits: clause.hits };
        it.clauses.entry(clause.id.clone()).or_default().insert(clause.level, reach);
    }
    it.idle_cases = it.cases * u64::from(!trial.history.as_ref().is_some_and(delivers));
    let Some(history) = &trial.history else { return it };
    it.events = history.events.len() as u64;
    for (target, kind) in history.events.iter().filter_map(|event| fault(history, &event.kind)) {
        let kinds = it.faults.entry(Name::new_static(target)).or_default();
        *kinds.entry(Name::new_static(kind)).or_default() += 1;
    }
    it
}

/// What an event strikes and how, if it is a fault.
fn fault(history: &History, event: &Kind) -> Option<(&'static str, &'static str)> {
    Some(match event {
        Kind::Fault { step, effect, .. } => match history.header.scenario.steps.get(*step)? {
            Step::Fault(fault) => (fault.request.into(), effect.into()),
            _ => return None,
        },
        Kind::Network { server: Some(_), .. } => (NETWORK, "link"),
        Kind::ServerLink { .. } => (SERVER, "link"),
        Kind::AddressDied { .. } => (SERVER, "dead_address"),
        Kind::Role { role: Role::Master, .. } => (SERVER, "promoted"),
        Kind::TailLost { .. } => (STORE, "tail_lost"),
        Kind::Network { change, .. } => (NETWORK, change.into()),
        Kind::Process {
            change: change @ (ProcessChange::Killed | ProcessChange::Paused), ..
        } => (PROCESS, change.into()),
        Kind::Server {
            change: ServerChange::Started | ServerChange::Unpaused | ServerChange::Writable,
            ..
        } => return None,
        Kind::Server { change, .. } => (SERVER, change.into()),
        Kind::RoutesFrozen { .. } => (SERVER, "stale_routes"),
        Kind::Trimmed { .. } => (STORE, "trimmed"),
        Kind::OffsetReset { .. } => (STORE, "offset_reset"),
        Kind::OffsetsDamaged { .. } => (STORE, "offsets_damaged"),
        Kind::TopicSet { .. }
        | Kind::Produced { .. }
        | Kind::ProduceFailed { .. }
        | Kind::Commanded { .. }
        | Kind::Completed { .. }
        | Kind::Process { .. }
        | Kind::Call { .. }
        | Kind::Outcome { .. }
        | Kind::Interrupted { .. }
        | Kind::Settled { .. }
        | Kind::Declared { .. }
        | Kind::Role { .. }
        | Kind::Request { .. }
        | Kind::FaultArmed { .. }
        | Kind::Withheld { .. }
        | Kind::Reply { .. }
        | Kind::Notice { .. }
        | Kind::Connection { .. }
        | Kind::Healed
        | Kind::Draining
        | Kind::Lag { .. }
        | Kind::Spinning { .. }
        | Kind::Waited { .. }
        | Kind::Effects { .. }
        | Kind::DeadLetter { .. }
        | Kind::QueueEnd { .. }
        | Kind::StoredOffset { .. }
        | Kind::Finished { .. } => return None,
    })
}
