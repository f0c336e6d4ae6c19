//! No message waits long without a cause.

use std::collections::BTreeMap;

use super::OutcomeFacts;
use crate::judge::check::{Clause, Subject, Tally, Variant, profile};
use crate::judge::facts::{Wait, events};
use crate::judge::verdict::Harm::Strands;
use crate::judge::verdict::Level::Must;

pub const STALL: Clause = Clause {
    id: "delivery-stall",
    family: "delivery",
    profile: profile::CORE,
    title: "No message waits long without a cause",
    must: Some(
        "While a consumer runs, subscribes and has a free thread, each stored message reaches its listener once all \
         of the client's timers have had a turn: within 135 s by default, or 215 s for an orderly listener. When a \
         master dies, a concurrent consumer reads on from the slave.",
    ),
    should: None,
    legal: &[
        "A message waits behind slow or failing calls on its queue, or for the pull interval.",
        "A fault, or a change in the group, starts the allowance anew.",
        "A message that never comes is reported as lost or stranded, and not here.",
    ],
    needs: None,
};

const DELIVERED_LATE: Variant = Variant::must(
    "delivered-late",
    Strands,
    "{owner} left {messages} of {queue} waiting for {length}, with no fault and no busy listener to explain that.",
);

pub fn stall(outcomes: &OutcomeFacts, tally: &mut Tally) {
    let mut late = BTreeMap::<_, (_, _, Vec<_>)>::new();
    for it in outcomes.waits.iter() {
        match it.wait {
            Wait::Excused(excuse) => tally.excused(Must, excuse),
            _ if it.first_call.is_none() => tally.undecided(Must),
            Wait::Short => tally.held(Must),
            Wait::Overdue(stretch) => late
                .entry((it.owner, it.produced.queue))
                .or_insert((it, stretch, Vec::new()))
                .2
                .push(it.produced.id),
        }
    }
    for ((owner, queue), (first, stretch, messages)) in late {
        let subject = Subject { consumer: owner.consumer.cloned(), messages, ..Subject::default() };
        let breach = DELIVERED_LATE
            .of(subject)
            .on(queue)
            .with("owner", owner)
            .with_time("length", first.length);
        tally.breach(breach.citing(events![first.produced.event, first.first_call]).timed(stretch));
    }
}
