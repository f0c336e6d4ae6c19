//! A full copy names only its message. This finds the record that it most likely hands back.

use super::build::Builder;
use super::{IDLE, Ix, Ms, NEVER, Row, SECOND};
use crate::names::MessageId;

/// How long a send-back and its fallback can go on after their consumer was told to stop.
const HAND_BACK_LIMIT: Ms = 10 * SECOND;

/// If one of a message's last so many records fits a full copy, the earlier ones are not weighed.
const RECENT_COPIES: usize = 32;

/// How well a record explains a full copy. Each field outweighs those after it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    fit: Fit,
    /// Its consumer still ran, or had only just been told to stop.
    lingers: bool,
    /// The broker has accepted no full copy since its last failure.
    is_unaccepted: bool,
    /// None has been sent since then.
    is_uncopied: bool,
    /// A send-back came first, as with a concurrent client it does unless a cut swallowed that.
    falls_back: bool,
    /// Its last failure or hand-back.
    trigger: Option<Ix>,
    was_called: bool,
}

/// The part of a claim that tells records apart for sure.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// If not, it succeeded before any sweep could take it, and no sound client hands it back.
    may_go_back: bool,
    /// It failed lately, and the client has not heard that the broker took it back.
    is_owed: bool,
    /// The copy's retry count is one above its own.
    follows: bool,
    /// It waits for a retry in place, so it has been counted once more, and a sweep may take it.
    follows_retry: bool,
}

impl Builder<'_, '_> {
    /// The record that most needs handing back, and whether another one fits as well.
    pub fn copied(&self, life: usize, message: MessageId, retries: i32) -> Option<(Row, bool)> {
        let ledger = &*self.ledger;
        let is_own =
            |id: &&Row| ledger.life_of(&ledger.records[**id]).name() == ledger.lives[life].name();
        let ranked = |ids: &[Row]| {
            let claims = ids.iter().filter(is_own).map(|&id| (self.claim(id, life, retries), id));
            let mut ranked: Vec<_> = claims.collect();
            ranked.sort_unstable();
            ranked
        };
        let all = &ledger.messages.get(message)?.records;
        let mut candidates = ranked(&all[all.len().saturating_sub(RECENT_COPIES)..]);
        let fits = candidates.last().is_some_and(|(it, _)| it.fit.is_owed && it.fit.follows);
        if all.len() > RECENT_COPIES && !fits {
            candidates = ranked(all);
        }
        let (best, id) = candidates.pop()?;
        Some((id, candidates.pop().is_some_and(|(other, _)| other.fit == best.fit)))
    }

    fn claim(&self, id: Row, sender: usize, retries: i32) -> Claim {
        let (ledger, record) = (&*self.ledger, &self.ledger.records[id]);
        let attempt = ledger.attempts(record).next_back();
        let last = ledger.all_hand_backs(record).last().map(|it| &ledger.exchanges[it.exchange]);
        let failure = attempt.filter(|it| it.failed).map(|it| it.call.ended);
        let trigger = failure.max(last.map(|it| it.ix));
        let since_failure = last.filter(|it| Some(it.ix) == trigger);
        let copy = since_failure.filter(|it| it.send_back_level().is_none());

        let lingers = ledger.between(ledger.life_of(record).ending, self.ix) <= HAND_BACK_LIMIT;
        let is_fresh = lingers && trigger.is_some_and(|ix| ledger.between(ix, self.ix) < IDLE);
        let is_done =
            since_failure.is_some_and(|it| it.accepted() != NEVER && ledger.surely_heard(it));
        let is_waiting = failure.is_some() && since_failure.is_some() && !is_done;
        let counts_on = |by| {
            attempt.is_some_and(|it| it.delivered.reconsume_times.saturating_add(by) == retries)
        };
        Claim {
            fit: Fit {
                may_go_back: last.is_some()
                    || attempt
                        .is_none_or(|it| !it.succeeded || ledger.may_expire(record, it.call.ended)),
                is_owed: is_fresh && !is_done,
                follows: counts_on(1),
                follows_retry: is_waiting && counts_on(2),
            },
            lingers,
            is_unaccepted: copy.is_none_or(|it| it.accepted() == NEVER),
            is_uncopied: copy.is_none(),
            falls_back: since_failure.is_some() && ledger.lives[sender].sends_back(),
            trigger,
            was_called: attempt.is_some(),
        }
    }
}
