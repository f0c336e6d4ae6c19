//! Legal behaviour that users report as bugs.

use super::{Ailment, Sighting, Symptom};

use crate::contract::describe::{messages, time};
use crate::contract::ledger::{
    BEGINNING, Exchange, IDLE, Ix, Ledger, Ms, NEVER, Record, SECOND, Tenure, lists_server,
};
use crate::history::{Kind, ServerChange};
use crate::scenario::Setting;

pub(super) fn sighting<'l, 'h: 'l>(
    detail: String,
    records: impl IntoIterator<Item = &'l Record>,
    events: &[Ix],
) -> Option<Sighting> {
    Some(Sighting {
        detail,
        messages: records.into_iter().filter_map(|it| it.wire.message).collect(),
        events: events.to_vec(),
    })
}

pub const START_REFUSED: Ailment = Ailment {
    id: "start-refused",
    harmful: false,
    cause: "Some clients refuse to start while a topic does not exist or no name server answers.",
    cure: "Create topics before their consumers start, and try a refused start again.",
    symptom: Symptom::Found(|ledger| {
        let life = ledger.lives.iter().find(|life| life.refused != NEVER)?;
        sighting(format!("{} refused to start.", life.name()), [], &[life.commanded, life.refused])
    }),
};

pub const RETRIES_MULTIPLY: Ailment = Ailment {
    id: "retries-multiply",
    harmful: false,
    cause: "Members with one client id read the same queues, the retry queue too. Each sends a failure back, so its copies double every round.",
    cure: "Give each member its own instance name.",
    symptom: Symptom::Found(retries_multiply),
};

fn retries_multiply(ledger: &Ledger) -> Option<Sighting> {
    let mut groups = std::collections::BTreeSet::new();
    let mut firsts = ledger.lives.iter().filter(|life| groups.insert(&life.member.group));
    let (life, (one, other)) = firsts.find_map(|it| Some((it, ledger.twins(&it.member.group)?)))?;
    let (id, copies, retries) = ledger.messages.iter().find_map(|(id, message)| {
        let records = message
            .records
            .iter()
            .map(|&it| &ledger.records[it])
            .filter(|it| ledger.queue_of(it).topic == life.retry_topic);
        let retries = records.clone().map(|it| it.wire.reconsume_times).max()?;
        let copies: std::collections::BTreeSet<_> = records
            .filter(|it| it.wire.reconsume_times == retries)
            .map(|it| it.wire.offset)
            .collect();
        (copies.len() > 1).then_some((id, copies.len(), retries))
    })?;
    Some(Sighting {
        detail: format!("message {id} had {copies} copies by its retry number {retries}."),
        messages: vec![id],
        events: vec![one, other],
    })
}

/// A concurrent call that ran for long while later records of its queue finished, with those.
fn stuck_head<'l, 'h>(
    ledger: &'l Ledger<'h>,
    tenure: &'l Tenure,
) -> Option<(&'l Record, Vec<&'l Record>)> {
    let until = |record: &Record| record.settled.min(tenure.held_until);
    let hangs = |it: &&Record| {
        it.calls.len() == 1
            && ledger
                .attempts(it)
                .any(|call| ledger.between(call.call.ix, call.call.ended.min(until(it))) > IDLE)
    };
    if tenure.summary.longest_call <= IDLE {
        return None;
    }
    let stuck = ledger.kept(tenure).find(hangs)?;
    let later = ledger.kept(tenure).filter(|it| {
        it.wire.offset > stuck.wire.offset && it.settled < until(stuck) && !it.was_handed_back()
    });
    Some((stuck, later.collect::<Vec<_>>())).filter(|(_, later)| !later.is_empty())
}

pub const STUCK_LISTENER: Ailment = Ailment {
    id: "stuck-listener",
    harmful: false,
    cause: "The commit cannot pass an unfinished message, so the reported backlog grows although messages flow, and a restart repeats them all.",
    cure: "Put a timeout on everything that the listener waits for, and make it safe to repeat.",
    symptom: Symptom::Found(|ledger| {
        let (stuck, later) = ledger.tenures.iter().find_map(|tenure| stuck_head(ledger, tenure))?;
        let detail = format!(
            "{} pinned the offset while {} later messages finished.",
            ledger.label(stuck),
            later.len()
        );
        sighting(detail, [stuck], &[ledger.first_call(stuck), later.last()?.settled])
    }),
};

pub const TIMEOUT_DUPLICATES: Ailment = Ailment {
    id: "consume-timeout",
    harmful: false,
    cause: "The consume timeout does not stop a listener. Between one and two timeouts after a call began, a sweep \
            sends its message back at delay level 3, at most 16 to a queue, and the copy runs beside the call.",
    cure: "Keep consumeTimeout above the slowest sound call, bound the call yourself, and make it safe to repeat.",
    symptom: Symptom::Found(|ledger| {
        let is_swept = |record: &&Record| {
            ledger
                .all_hand_backs(record)
                .first()
                .is_some_and(|&it| it.after.is_some() && ledger.is_sweep(it))
        };
        let swept = ledger.swept().filter(is_swept);
        let first = swept.clone().next()?;
        let (began, sent) =
            (ledger.first_call(first), ledger.hand_backs(first, BEGINNING).next()?.ix);
        let which = messages(swept.clone().filter_map(|it| it.wire.message));
        let detail = format!(
            "{which} went back with the listener still running, the first after {}.",
            time(ledger.between(began, sent))
        );
        sighting(detail, swept, &[began, sent, ledger.attempts(first).next()?.call.ended])
    }),
};

pub const ORDERLY_NEVER_EXPIRES: Ailment = Ailment {
    id: "orderly-never-expires",
    harmful: false,
    cause: "The consume timeout does not apply to an orderly listener, so a call that hangs blocks its queue for as long as it runs.",
    cure: "Bound the call yourself, and return a failure when the bound is reached.",
    symptom: Symptom::Found(|ledger| {
        let outlasts = |call: &&crate::contract::ledger::Call| {
            let life = &ledger.lives[call.life];
            life.orderly
                && ledger.between(call.ix, call.ended.min(life.ending))
                    > 2 * life.millis(Setting::ConsumeTimeout)
        };
        let slow = ledger.tenures.iter().filter(|tenure| {
            let life = ledger.owner(tenure);
            life.orderly && tenure.summary.longest_call > life.millis(Setting::ConsumeTimeout)
        });
        let calls = slow.filter_map(|tenure| ledger.calls_of(tenure).find(outlasts));
        let call = calls.min_by_key(|call| call.ix)?;
        let records = ledger.batch(call).flatten();
        let detail = format!(
            "an orderly call ran for {} and was never swept.",
            time(ledger.between(call.ix, call.ended))
        );
        sighting(detail, records, &[call.ix, call.ended])
    }),
};

pub const MAX_THREADS_UNUSED: Ailment = Ailment {
    id: "max-threads-unused",
    harmful: false,
    cause: "The pool grows only when its work queue is full, and that queue has no bound, so the maximum is never used.",
    cure: "Raise consumeThreadMin.",
    symptom: Symptom::Found(|ledger| {
        ledger.lives.iter().filter(|life| !life.orderly).find_map(|life| {
            let (threads, most) = life
                .known(Setting::Threads)
                .zip(life.known(Setting::MaxThreads))
                .filter(|(min, max)| min < max)?;
            let mut records = ledger.tenures_of(life).flat_map(|tenure| ledger.kept(tenure));
            let waiting = records.find(|it| {
                it.was_called && ledger.between(it.received, ledger.first_call(it)) > 10 * SECOND
            })?;
            let began = ledger.first_call(waiting);
            let (record, wait) =
                (ledger.label(waiting), time(ledger.between(waiting.received, began)));
            sighting(
                format!(
                    "{record} waited {wait} for one of {threads} threads, with a maximum of {most}."
                ),
                [waiting],
                &[waiting.received, began],
            )
        })
    }),
};

pub const FLOW_CONTROL: Ailment = Ailment {
    id: "flow-control",
    harmful: false,
    cause: "A client stops pulling a queue while it holds too many unfinished messages, too many bytes of them, or too wide a span of offsets.",
    cure: "Find out why listeners are slow. Higher limits only move the backlog into the client's memory.",
    symptom: Symptom::Found(flow_control),
};

fn flow_control(ledger: &Ledger) -> Option<Sighting> {
    const PAUSE: Ms = 10 * SECOND;
    let mut stops = Vec::new();
    for tenure in ledger.tenures.iter().filter(|tenure| tenure.summary.longest_pause > PAUSE) {
        let life = ledger.owner(tenure);
        let next_pulls = tenure.pulls.iter().skip(1).map(|it| it.ix);
        let caches = ledger.caches(tenure).zip(next_pulls.chain([tenure.held_until]));
        let mut paused =
            caches.filter(|((pull, ..), next)| ledger.between(pull.replied, *next) > PAUSE);
        stops.extend(paused.find_map(|((pull, _, cache), _)| {
            let measures = [
                (Setting::QueueMaxMessages, cache.count, 1, "messages"),
                (Setting::QueueMaxSize, cache.bytes >> 20, 1 << 20, "MiB"),
                (Setting::MaxSpan, cache.span, 1, "offsets of span"),
            ];
            let (setting, amount, scale, unit) = measures
                .into_iter()
                .find(|it| life.known(it.0).is_some_and(|limit| it.1 > limit / it.2))?;
            Some((
                format!(
                    "{} at {amount} {unit} (limit {})",
                    ledger.queue(tenure),
                    life.known(setting)? / scale
                ),
                pull.replied,
            ))
        }));
    }
    stops.truncate(4);
    let (places, events): (Vec<_>, Vec<_>) = stops.into_iter().unzip();
    (!places.is_empty()).then(|| Sighting {
        detail: format!("pulls stopped on {}.", places.join("; on ")),
        messages: Vec::new(),
        events,
    })
}

pub const SPAN_MISSES_ONE_HANG: Ailment = Ailment {
    id: "span-misses-one-hang",
    harmful: false,
    cause: "The span limit measures between unfinished messages, so one stuck message has a span of 0 and does not stop the pull.",
    cure: "Do not rely on the span limit to bound what a restart repeats. Bound the listener's time.",
    symptom: Symptom::Found(|ledger| {
        ledger.tenures.iter().find_map(|tenure| {
            let limit = ledger
                .owner(tenure)
                .known(Setting::MaxSpan)
                .filter(|&limit| tenure.records.len() as u64 > limit)?;
            let (stuck, later) = stuck_head(ledger, tenure)?;
            let (last, reply) =
                (later.last()?, ledger.owner(tenure).millis(Setting::PullBatchSize));
            let ahead = Some(last.wire.offset.abs_diff(stuck.wire.offset))
                .filter(|&ahead| ahead > limit + reply)?;
            let detail = format!(
                "pulls ran {ahead} offsets past the stuck {}, with a span limit of {limit}.",
                ledger.label(stuck)
            );
            sighting(detail, [stuck], &[ledger.first_call(stuck), last.received])
        })
    }),
};

pub const SHUTDOWN_DUPLICATES: Ailment = Ailment {
    id: "shutdown-duplicates",
    harmful: false,
    cause: "A stop interrupts running listeners. Their failures are sent back after the last commit, so both the original and the copy come again.",
    cure: "Set awaitTerminationMillisWhenShutdown above the slowest call.",
    symptom: Symptom::Found(|ledger| {
        ledger.eventful().filter(|record| record.was_handed_back()).find_map(|record| {
            let call = ledger.attempts(record).next_back()?.call;
            let interrupted = Some(ledger.interrupted(call)).filter(|&ix| ix != NEVER)?;
            let sent = ledger.hand_backs(record, interrupted).find(|it| it.may_be_stored())?;
            let lane = ledger.lane(ledger.tenure_of(record));
            lane.commits
                .last()
                .is_none_or(|commit| commit.offset <= record.wire.offset)
                .then_some(())?;
            sighting(
                format!("a stop left two live copies of {}.", ledger.label(record)),
                [record],
                &[interrupted, call.ended, sent.ix],
            )
        })
    }),
};

pub const RETRIED_IN_PLACE: Ailment = Ailment {
    id: "retried-in-place",
    harmful: false,
    cause: "A failure normally goes back to the broker. Only when the broker takes neither the send-back nor a full \
            copy does it return to the listener after 5 s, without limit and with the commit held.",
    cure: "Find out why the broker refuses writes. Until then, reconsumeTimes can exceed the retry limit.",
    symptom: Symptom::Found(|ledger| {
        let repeated = ledger.eventful().filter(|it| {
            it.calls.len() > 1 && it.was_handed_back() && ledger.life_of(it).sends_back()
        });
        let first = repeated.clone().next()?;
        let failed = ledger.attempts(first).next()?.call.ended;
        let again = ledger.next_call(first, failed);
        let events: Vec<_> = ledger
            .hand_backs(first, failed)
            .take(2)
            .map(|it| it.ix)
            .chain([failed, again])
            .collect();
        sighting(
            format!(
                "{} came again {} after it failed.",
                ledger.label(first),
                time(ledger.between(failed, again))
            ),
            repeated,
            &events,
        )
    }),
};

pub const SILENT_BROKER: Ailment = Ailment {
    id: "silent-broker",
    harmful: false,
    cause: "A name server drops a silent broker only after 2 minutes, and clients learn of that at their next refresh. Until then they wait on it.",
    cure: "Stop a broker that hangs: name servers notice a closed connection at once.",
    symptom: Symptom::Found(|ledger| {
        ledger.milestones().find_map(|(paused, kind)| {
            let Kind::Server { server, change: ServerChange::Paused } = kind else { return None };
            let again = ledger
                .milestones_in(paused.just_after()..NEVER)
                .find(|(_, it)| *it == kind)
                .map_or(NEVER, |(ix, _)| ix);
            let later = &ledger.exchanges[ledger.exchanges.partition_point(|it| it.ix < paused)..];
            let routes =
                later.iter().take_while(|it| it.ix < again).filter(|it| it.route().is_some());
            let lists = |it: &&Exchange| it.route().is_some_and(|it| lists_server(it, server));
            let topic = routes.clone().find(lists)?.request;
            let gone = routes.filter(|it| it.request == topic).find(|it| !lists(it))?.replied();
            sighting(
                format!(
                    "{server} stayed in the routes for {} after it fell silent.",
                    time(ledger.between(paused, gone))
                ),
                [],
                &[paused, gone],
            )
        })
    }),
};

pub const BROADCAST_NOT_ONLINE: Ailment = Ailment {
    id: "broadcast-not-online",
    harmful: false,
    cause: "The console's message track reads the broker's offsets, and a broadcasting group has none there. It shows \
            NOT_ONLINE (4.x) or CONSUME_BROADCASTING (5.x), and neither says whether a message was consumed.",
    cure: "Ask the members themselves: their logs, their offsets files, or message tracing.",
    symptom: Symptom::Found(|ledger| {
        let life = ledger.lives.iter().find(|life| life.broadcasting && life.survives())?;
        let receipts = ledger.receipts[life.reader_number].iter();
        let ids =
            Some(receipts.filter_map(|(id, it)| it.succeeded.then_some(id)).collect::<Vec<_>>())
                .filter(|ids| !ids.is_empty())?;
        let mut stored = ledger.milestones().filter(|(_, kind)| matches!(kind, Kind::StoredOffset { group, .. } if *group == life.member.group));
        let detail =
            format!("{} is online and consumed {}.", life.name(), messages(ids.iter().copied()));
        Some(Sighting {
            detail,
            messages: ids,
            events: stored.next().map(|(ix, _)| ix).into_iter().collect(),
        })
    }),
};
