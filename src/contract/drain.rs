//! How long a scenario runs on after its steps, before loss and stalls can be judged.

use std::time::Duration;

use super::checks::offset::commit_allowance;
use super::excuses::Excuse;
use super::fates::Account;
use super::ledger::{
    BEGINNING, Exchange, IDLE, Ledger, Ms, NEVER, Opened, Pull, Record, SECOND, Tenure,
};
use crate::history::{History, Request, code};
use crate::scenario::{Capability, Setting};

/// How long to wait before asking again, or `None` if the history has all that checks need.
pub fn next_look(history: &History, now: Duration) -> Option<Duration> {
    let ledger = Ledger::so_far(history, now.as_millis() as Ms);
    let is_open = |account: &Account| {
        let may_stall = matches!(
            account.excuse,
            Some(Excuse::TopicsDiffer | Excuse::DuplicateClientId | Excuse::MixedModes)
        );
        (account.is_unmet() && !account.is_abandoned(&ledger)) || may_stall
    };
    let left = patience_ends(&ledger).saturating_sub(ledger.end_ms);
    let awaits_messages = ledger.accounts.iter().any(is_open);
    let is_busy =
        awaits_messages || ledger.tenures.iter().any(|tenure| owes_commit(&ledger, tenure));
    // Each look reads the whole history, so they grow rarer as the drain goes on.
    let pause = (ledger.between(ledger.draining, NEVER) / 2).max(10 * SECOND);
    let next_retry = last_retry_due(&ledger).saturating_sub(ledger.end_ms) + DEAD_LETTER_LAG;
    let pause = if awaits_messages && next_retry > DEAD_LETTER_LAG {
        pause.max(next_retry)
    } else {
        pause.min(60 * SECOND)
    };
    (is_busy && left > 0).then(|| Duration::from_millis(pause.min(left)))
}

/// How long after its last delivery a message can be found in the dead-letter queue.
const DEAD_LETTER_LAG: Ms = 5 * SECOND;

/// More tenures than a sound client opens on one queue once everything is healed.
const REOPENINGS: usize = 8;

fn owes_commit(ledger: &Ledger, tenure: &Tenure) -> bool {
    let life = ledger.owner(tenure);
    let is_latest =
        ledger.lane(tenure).tenures.last().is_some_and(|&id| ledger.tenures[id].ix == tenure.ix);
    if life.broadcasting || tenure.held_until != NEVER || !is_latest {
        return false;
    }
    let last_reply = tenure.pulls.iter().rev().find(|pull| pull.replied != NEVER);
    let refused = last_reply.is_some_and(|it| it.code() == Some(code::NO_SUBSCRIPTION));
    let end = tenure.pulls.iter().rev().find_map(Pull::next).unwrap_or(tenure.start);
    let committed = ledger.lane(tenure).commits.last().map_or(tenure.start, |commit| commit.offset);
    committed < end && !refused
}

/// When the last retry copy of a message that is still owed falls due.
fn last_retry_due(ledger: &Ledger) -> Ms {
    let levels = &ledger.history.header.scenario.broker.delay_levels;
    let due = |record: &Record, hand_back: &Exchange| {
        let level = match hand_back.request {
            Request::SendBack { delay_level: 0, .. } => {
                record.wire.reconsume_times.saturating_add(3)
            }
            Request::SendBack { delay_level, .. } => *delay_level,
            Request::Send(copy) => copy.delay_level.unwrap_or(0),
            _ => 0,
        };
        ledger.at(hand_back.ix) + levels.delay(level.max(1) as u32).as_millis() as Ms
    };
    let owed = ledger.accounts.iter().filter(|account| account.is_unmet());
    let records = owed.flat_map(|account| ledger.records_of(Some(account.id)));
    let copies = records.flat_map(|record| {
        ledger
            .hand_backs(record, BEGINNING)
            .filter(|it| it.may_be_stored())
            .map(move |it| due(record, it))
    });
    copies.max().unwrap_or(0)
}

/// When a sound client has had time for every timer since the last sign of progress.
pub fn patience_ends(ledger: &Ledger) -> Ms {
    // A broker registers again within 30 s, and forgets a silent member after 2 minutes.
    const SERVERS: Ms = 30 * SECOND + 130 * SECOND;
    let survivors = || ledger.lives.iter().filter(|life| life.survives());
    let patience = survivors().map(|life| {
        let paced = life.millis(Setting::PullInterval) + life.millis(Setting::RebalanceInterval);
        SERVERS + (ledger.recovery(life) + paced).max(2 * commit_allowance(life) + IDLE)
    });
    // A client that keeps reopening a queue reads the same records for ever, which is no progress.
    let tenures = ledger.lanes.iter().flat_map(|lane| {
        let earlier = ledger.tenures_in(lane).filter(|tenure| tenure.ix < ledger.draining).count();
        ledger.tenures_in(lane).take(earlier + REOPENINGS)
    });
    let tenures = tenures.filter(|tenure| tenure.opened != Opened::WithoutCause);
    let records = tenures.flat_map(|tenure| &tenure.records).map(|&id| &ledger.records[id]);
    let progress = records.flat_map(|record| {
        let failures =
            ledger.attempts(record).filter(|it| it.failed).map(|it| it.call.ended).next_back();
        [record.received, ledger.first_call(record), failures.unwrap_or(NEVER)]
    });
    let latest = progress
        .chain([ledger.draining])
        .filter(|&ix| ix != NEVER)
        .max()
        .map_or(0, |ix| ledger.at(ix));
    latest.max(last_retry_due(ledger)) + patience.max().unwrap_or(DEAD_LETTER_LAG) + ledger.slack
}

/// Whether the message still sits in a cache from which a sweep that is not due yet would take it.
pub fn awaits_sweep(ledger: &Ledger, account: &Account) -> bool {
    let mut cached =
        ledger.records_of(Some(account.id)).filter(|it| it.settled == NEVER && it.passed == NEVER);
    ledger.history.header.declaration.can(Capability::Expiry)
        && cached.any(|record| {
            let life = ledger.life_of(record);
            let waited = ledger.between(ledger.first_call(record), NEVER);
            life.sends_back()
                && life.survives()
                && record.was_called
                && waited < 2 * life.millis(Setting::ConsumeTimeout) + IDLE
        })
}
