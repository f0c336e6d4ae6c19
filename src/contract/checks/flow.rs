//! Flow control: how much a client pulls ahead of its listeners.

use super::prelude::*;
use crate::contract::Level;

const MIB: u64 = 1 << 20;

/// Judges each pull of a tenure by one measure of its cache. A limit counts once it was passed.
fn judge_limit(
    ledger: &Ledger,
    tally: &mut Tally,
    tenure: &Tenure,
    level: Level,
    limit: impl Fn(Ix) -> u64,
    (measure, unit): (fn(Cache) -> u64, &str),
) {
    let mut reported = false;
    for (pull, before, after) in ledger.caches(tenure) {
        let (cached, limit) = (measure(before), limit(pull.ix));
        if cached > limit && !std::mem::replace(&mut reported, true) {
            let oldest = ledger.lowest_unsettled(tenure, pull.ix).map_or(NEVER, |it| it.received);
            tally.breach(level, &[oldest, pull.ix], || {
                let (name, queue) = (ledger.owner(tenure).name(), ledger.queue(tenure));
                format!("{name} pulled more of {queue} with {cached} {unit}. Its limit is {limit}.")
            });
        } else if measure(after) > limit {
            tally.hit(level);
        }
    }
}

const MESSAGES: (fn(Cache) -> u64, &str) = (|cache| cache.count, "messages unfinished");
const MEBIBYTES: (fn(Cache) -> u64, &str) = (|cache| cache.bytes / MIB, "MiB of bodies unfinished");
const OFFSETS: (fn(Cache) -> u64, &str) =
    (|cache| cache.span, "offsets between its lowest and highest unfinished message");

/// The tenures whose client knows `setting`, with its value, unless `replacement` overrides it.
fn limited<'l>(
    ledger: &'l Ledger,
    setting: Setting,
    replacement: Option<Setting>,
) -> impl Iterator<Item = (&'l Tenure, u64)> {
    ledger.tenures.iter().filter(|tenure| !tenure.records.is_empty()).filter_map(move |tenure| {
        let life = ledger.owner(tenure);
        let replaced = replacement.is_some_and(|it| life.known(it).is_some());
        life.known(setting).filter(|_| !replaced).map(|limit| (tenure, limit))
    })
}

pub const COUNT: Clause = Clause {
    id: "flow-count",
    family: "flow",
    profile: profile::FLOW_CONTROL,
    title: "Pulls stop at the limit on unfinished messages",
    must: Some(
        "The unfinished records of a queue are bounded: by four times `queue_max_messages` plus 1,024 at the most.",
    ),
    should: Some(
        "No pull leaves while a queue has more than `queue_max_messages` unfinished records.",
    ),
    legal: &[
        "With exactly the limit the client still pulls, so it may hold one reply more.",
        "Filtered records do not count.",
    ],
    needs: None,
    check: count,
};

fn count(ledger: &Ledger, tally: &mut Tally) {
    for (tenure, limit) in
        limited(ledger, Setting::QueueMaxMessages, Some(Setting::TopicMaxMessages))
    {
        if tenure.summary.backlog.most.count <= limit {
            continue;
        }
        judge_limit(ledger, tally, tenure, Should, |_| limit, MESSAGES);
        let bound = 4 * limit + 1024;
        if let Some((pull, cache, _)) =
            ledger.caches(tenure).find(|(_, before, _)| before.count > bound)
        {
            tally.breach(Must, &[pull.ix], || {
                let (name, queue, count) = (ledger.owner(tenure).name(), ledger.queue(tenure), cache.count);
                format!("{name} still pulled {queue} with {count} messages unfinished and a limit of {limit}. A slow listener fills its memory.")
            });
        } else if ledger.caches(tenure).any(|(_, _, after)| after.count > limit) {
            tally.hit(Must);
        }
    }
}

pub const SIZE: Clause = Clause {
    id: "flow-size",
    family: "flow",
    profile: profile::FLOW_CONTROL,
    title: "Pulls stop at the limit on unfinished bytes",
    must: None,
    should: Some(
        "No pull leaves while a queue's unfinished bodies, inflated and in whole MiB, exceed `queue_max_size`.",
    ),
    legal: &["A limit of 100 MiB stops pulls only at 101 MiB, and one reply may come on top."],
    needs: None,
    check: size,
};

fn size(ledger: &Ledger, tally: &mut Tally) {
    for (tenure, limit) in limited(ledger, Setting::QueueMaxSize, Some(Setting::TopicMaxSize)) {
        if tenure.summary.backlog.most.bytes > limit {
            judge_limit(ledger, tally, tenure, Should, |_| limit / MIB, MEBIBYTES);
        }
    }
}

pub const SPAN: Clause = Clause {
    id: "flow-span",
    family: "flow",
    profile: profile::FLOW_CONTROL,
    title: "Pulls stop at the limit on the span of unfinished messages",
    must: None,
    should: Some(
        "A concurrent client does not pull while its lowest and highest unfinished records are more than `max_span` apart.",
    ),
    legal: &["One stuck record has a span of 0, so pulls run ahead of the commit without limit."],
    needs: None,
    check: span,
};

fn span(ledger: &Ledger, tally: &mut Tally) {
    for (tenure, limit) in limited(ledger, Setting::MaxSpan, None) {
        if tenure.summary.backlog.most.span > limit && !ledger.owner(tenure).orderly {
            judge_limit(ledger, tally, tenure, Should, |_| limit, OFFSETS);
        }
    }
}

pub const TOPIC_THRESHOLD: Clause = Clause {
    id: "flow-topic-threshold",
    family: "flow",
    profile: profile::FLOW_CONTROL,
    title: "A topic limit is shared out among the queues held",
    must: None,
    should: Some(
        "With `topic_max_messages` or `topic_max_size`, each queue's limit is that value divided by the number of \
         queues that the member holds, retry queues included, and at least 1.",
    ),
    legal: &["The limit changes only when the assignment does."],
    needs: None,
    check: topic_threshold,
};

fn topic_threshold(ledger: &Ledger, tally: &mut Tally) {
    for (setting, unit, measure) in
        [(Setting::TopicMaxMessages, 1, MESSAGES), (Setting::TopicMaxSize, MIB, MEBIBYTES)]
    {
        for (tenure, total) in limited(ledger, setting, None) {
            let life = ledger.owner(tenure);
            // The limit is set at the end of a topic's rebalance, which faults can hold up.
            let share = |ix: Ix| {
                let settled_in = |it: &Tenure| {
                    ledger.queue(it).topic == ledger.queue(tenure).topic
                        || ledger.between(it.ix, ix) > ledger.slack
                };
                let held = life
                    .lanes
                    .values()
                    .filter_map(|&lane| ledger.tenure_before(&ledger.lanes[lane], ix.just_after()))
                    .filter(|it| ix < it.held_until && settled_in(it))
                    .filter(|it| life.subscribes(&ledger.queue(it).topic, it.ix, ix))
                    .count();
                let lately = Window { from: ledger.at(ix).saturating_sub(IDLE), to: ledger.at(ix) };
                let is_set = ix < tenure.held_until && ledger.calm(life, lately);
                if is_set { (total / unit / held.max(1) as u64).max(1) } else { u64::MAX }
            };
            judge_limit(ledger, tally, tenure, Should, share, measure);
        }
    }
}

pub const PAUSES: Clause = Clause {
    id: "flow-pauses",
    family: "flow",
    profile: profile::FLOW_CONTROL,
    title: "The pull loop pauses when told to",
    must: None,
    should: Some(
        "After a reply with records the client waits `pull_interval`. After an error it pauses. While it is \
         suspended it does not pull.",
    ),
    legal: &[
        "An empty reply is followed by a pull at once.",
        "A suspended consumer still delivers what it has.",
        "Broker flow control (215) pauses only 20 ms.",
    ],
    needs: None,
    check: pauses,
};

const BROKER_FLOW_CONTROL: i32 = 215;

/// Clients pause for a second or more after an error.
const SHORTEST_ERROR_PAUSE: Ms = 500;

fn pauses(ledger: &Ledger, tally: &mut Tally) {
    for tenure in &ledger.tenures {
        let (life, queue) = (ledger.owner(tenure), ledger.queue(tenure));
        let (name, interval) = (life.name(), life.known(Setting::PullInterval).unwrap_or(0));
        if interval == 0 && !tenure.summary.met_error {
            continue;
        }
        let mut hasty = Vec::new();
        let mut kept = ledger.kept(tenure).peekable();
        for (index, (previous, next)) in pairs(tenure.pulls.iter()).enumerate() {
            let brought = interval > 0
                && std::iter::from_fn(|| kept.next_if(|it| it.pull() <= index)).count() > 0;
            let gap = ledger.between(previous.replied, next.ix);
            let is_error =
                previous.next().is_none() && previous.code() != Some(BROKER_FLOW_CONTROL);
            if previous.replied > next.ix || next.ix > tenure.held_until {
                continue;
            } else if brought && ledger.surely_read(tenure, previous) {
                tally.hit(Should);
                if gap + ledger.jitter < interval {
                    tally.breach(Should, &[previous.replied, next.ix], || {
                        format!(
                            "{name} pulled {queue} again after {}, with a pull interval of {}.",
                            time(gap),
                            time(interval)
                        )
                    });
                }
            } else if is_error {
                tally.hit(Should);
            }
            if is_error && gap < SHORTEST_ERROR_PAUSE {
                hasty.extend([previous.replied, next.ix])
            } else {
                hasty.clear()
            }
            if hasty.len() == 6 {
                tally.breach(Should, &hasty, || format!("{name} pulls {queue} again at once after each error, and so floods a broker in trouble."));
            }
        }
    }
    for life in ledger.lives.iter().filter(|life| !life.suspensions.is_empty()) {
        let pulls = ledger.tenures_of(life).flat_map(|tenure| &tenure.pulls);
        let mut pulls: Vec<_> = pulls.map(|it| it.ix).collect();
        pulls.sort_unstable();
        for &(from, until) in &life.suspensions {
            let in_time = pulls.partition_point(|&ix| ledger.between(from, ix) <= ledger.slack);
            let late = pulls.get(in_time).copied().filter(|&ix| ix < until.min(life.ending));
            tally.hit(Should);
            if let Some(ix) = late.filter(|&ix| {
                !ledger.troubled(life, ledger.window(from, ix), |it| it != Trouble::Suspended)
            }) {
                tally.timed(Should, ledger.window(from, ix), &[from, ix], || {
                    format!("{} pulled while it was suspended.", life.name())
                });
            }
        }
    }
}
