//! The signs of each mistake in one look.

use super::look::{Look, Member, filters};
use crate::names::{Name, Queue};
use crate::report::{Mistake, Sign, counted, differences};
use crate::wire::{HeldQueue, RunningInfo};

/// Each limit's name in a Java member's report, and the default of Go, which reports none.
const COUNT_LIMIT: (&str, i64) = ("pullThresholdForQueue", 1024);
const SIZE_LIMIT: (&str, i64) = ("pullThresholdSizeForQueue", 512);
const SPAN_LIMIT: (&str, i64) = ("consumeConcurrentlyMaxSpan", 1000);

/// What one look proves.
pub fn certain(look: &Look) -> Vec<Sign> {
    let all = [no_members, unlike_subscriptions, shared_ids, mixed_modes, unread, dead_letters];
    all.iter().flat_map(|signs| signs(look)).collect()
}

/// What a healthy group also shows for a moment, so that it counts only if it lasts.
pub fn passing(look: &Look) -> Vec<Sign> {
    let all = [unowned, unfinished, standing_still, held_back];
    all.iter().filter(|_| look.is_push()).flat_map(|signs| signs(look)).collect()
}

/// What is worth knowing, and loses nothing.
pub fn notes(look: &Look) -> Vec<String> {
    let subscribed = look.subscribed();
    let missing = look.routes.iter().filter(|it| it.1.is_empty() && subscribed.contains(it.0));
    let mut notes: Vec<_> = missing
        .map(|(topic, _)| format!("the group subscribes to {topic}, which does not exist"))
        .collect();
    notes.extend(sharing(look).filter(|_| look.broadcasts()).map(|(_, text)| {
        format!("{text}: only one of them reports, and on one disk they share an offsets file")
    }));
    notes
}

fn no_members(look: &Look) -> Vec<Sign> {
    let waiting = look.queues.values().map(|queue| queue.backlog()).fold(0, u64::saturating_add);
    let text = format!("{} has no member, and a backlog of {waiting}", look.group);
    Vec::from_iter(look.members.is_empty().then(|| Mistake::NoMembers.sign(text)))
}

fn unlike_subscriptions(look: &Look) -> Vec<Sign> {
    let posts = |member: &Member| {
        member.report.as_ref().and_then(|it| it.property("postSubscriptionWhenPull"))
            == Some("true")
    };
    // Such members share neither queues nor the broker's table of subscriptions.
    if look.broadcasts() && look.members.values().all(posts) {
        return Vec::new();
    }
    let own = look.members.iter().filter_map(|(id, it)| Some((id.clone(), it.subscriptions()?)));
    let mut all: Vec<_> = own.collect();
    if !look.all_reported() || sharing(look).next().is_some() {
        let latest = look.registered.iter().map(|it| filters(it.subscriptions.values()));
        all.extend(latest.map(|table| ("the broker's table".into(), table)));
    }
    differences(&all.iter().map(|(id, own)| (id, own)).collect::<Vec<_>>())
}

/// Each client id that has several connections, with words that say so.
fn sharing(look: &Look) -> impl Iterator<Item = (&Name, String)> {
    look.members.iter().filter(|(_, member)| member.connections.len() > 1).map(|(id, member)| {
        let addresses: Vec<_> = member.connections.iter().map(|it| it.address.as_str()).collect();
        (id, format!("{id} is the id of the members at {}", addresses.join(" and ")))
    })
}

fn shared_ids(look: &Look) -> Vec<Sign> {
    let harmful = sharing(look).filter(|_| !look.broadcasts());
    harmful.map(|(id, text)| Mistake::DuplicateClientId.sign(text).of(id)).collect()
}

fn mixed_modes(look: &Look) -> Vec<Sign> {
    let with = |mode| look.members.iter().filter(move |it| it.1.broadcasts() == Some(mode));
    let Some((other, _)) = with(false).next().filter(|_| look.is_push()) else { return Vec::new() };
    let sign =
        |id| Mistake::MixedModes.sign(format!("{id} broadcasts, and {other} does not")).of(id);
    with(true).map(|(id, _)| sign(id)).collect()
}

fn unread(look: &Look) -> Vec<Sign> {
    let unread = look.queues.iter().filter(|(_, state)| !state.is_read);
    let signs = unread.filter_map(|(queue, state)| {
        // A queue that is out of use may have been so since before the group began.
        let is_left_behind = state.committed > 0 && state.backlog() > 0;
        let how = if state.is_written { "takes messages" } else { "is out of use" };
        let text =
            format!("{queue} {how} and is not read; it has a backlog of {}", state.backlog());
        (state.is_written || is_left_behind).then(|| Mistake::UnreadQueues.sign(text).on(queue))
    });
    signs.collect()
}

fn dead_letters(look: &Look) -> Vec<Sign> {
    let sign = |(queue, count): (&Queue, u64)| {
        let letters = counted(usize::try_from(count).unwrap_or(usize::MAX), "message");
        Mistake::DeadLetters.sign(format!("{queue} holds {letters}")).on(queue)
    };
    let counts = look.dead_letters.iter().map(|(queue, ends)| (queue, ends.count_from(0)));
    counts.filter(|&(_, count)| count > 0).map(sign).collect()
}

fn unowned(look: &Look) -> Vec<Sign> {
    // A new group learns of its retry topic late, which harms nothing while that is empty.
    let owed = look
        .queues
        .iter()
        .filter(|(queue, it)| it.is_read && (!queue.is_retry() || it.backlog() > 0));
    let (subscribed, mut signs) = (look.subscribed(), Vec::new());
    for (queue, state) in owed {
        let sign = |text| Mistake::UnownedQueues.sign(text).on(queue);
        if look.all_reported() && !queue.is_retry() && !subscribed.contains(&queue.topic) {
            signs.push(sign(format!("{queue} has no owner: no member subscribes to its topic")));
        } else if look.broadcasts() {
            let lacks = |member: &Member| {
                member.subscriptions().is_some_and(|own| own.contains_key(&queue.topic))
                    && member.holds(queue).is_none()
            };
            let lacking = look.members.iter().filter(|(_, member)| lacks(member));
            signs.extend(lacking.map(|(id, _)| sign(format!("{id} does not read {queue}")).of(id)));
        } else if look.all_reported() && !is_read_for_group(look, queue) {
            signs.push(sign(format!("{queue} has no owner, and a backlog of {}", state.backlog())));
        }
    }
    signs
}

fn is_read_for_group(look: &Look, queue: &Queue) -> bool {
    look.members.values().any(|it| it.broadcasts() == Some(false) && it.holds(queue).is_some())
}

/// Each queue that a member holds, of the topics that were looked at.
fn holdings(look: &Look) -> impl Iterator<Item = (&Name, &Member, &Queue, &HeldQueue)> {
    let all = look.members.iter().flat_map(|(id, member)| {
        member.queues().map(move |(queue, held)| (id, member, queue, held))
    });
    all.filter(|(_, _, queue, _)| look.queues.contains_key(queue))
}

fn unfinished(look: &Look) -> Vec<Sign> {
    let signs = holdings(look).filter_map(|(id, _, queue, held)| {
        let (head, end) = (held.head()?, look.queues.get(queue)?.ends.max);
        let text =
            format!("{id} has not finished offset {head} of {queue}, which now ends at {end}");
        Some(Mistake::StuckListener.sign(text).of(id).on(queue).at(head))
    });
    signs.collect()
}

fn standing_still(look: &Look) -> Vec<Sign> {
    if look.all_reported() || look.broadcasts() {
        return Vec::new();
    }
    let waiting = look.queues.iter().filter(|(_, state)| state.is_read && state.backlog() > 0);
    let signs =
        waiting.filter(|(queue, _)| look.owners(queue).next().is_none()).map(|(queue, it)| {
            let text = format!(
                "{queue} stays at offset {}, with a backlog of {}",
                it.committed,
                it.backlog()
            );
            Mistake::OffsetStandsStill.sign(text).on(queue).at(it.committed)
        });
    signs.collect()
}

fn held_back(look: &Look) -> Vec<Sign> {
    let signs = holdings(look).filter_map(|(id, member, queue, held)| {
        let unpulled = look.queues.get(queue)?.ends.count_from(held.highest.saturating_add(1));
        let limit = limit_reached(member.report.as_ref()?, held).filter(|_| unpulled > 0)?;
        let text =
            format!("{id} holds {limit} of {queue}, and {unpulled} more follow on the broker");
        Some(Mistake::FlowControl.sign(text).of(id).on(queue))
    });
    signs.collect()
}

/// A cache that is held back dips under its limit before each pull, so nine tenths count.
fn limit_reached(report: &RunningInfo, held: &HeldQueue) -> Option<String> {
    let is_orderly = report.property("PROP_CONSUMEORDERLY") == Some("true");
    let span = if is_orderly { 0 } else { held.highest.saturating_sub(held.lowest) };
    let count = held.count.saturating_add(held.batch_count);
    let gauges = [
        (count, "messages", COUNT_LIMIT),
        (held.size_mib, "MiB", SIZE_LIMIT),
        (span, "offsets", SPAN_LIMIT),
    ];
    gauges.into_iter().filter(|_| held.count > 0).find_map(|(value, unit, (name, default))| {
        let told = report.property(name).and_then(|limit| limit.parse::<i64>().ok());
        let (limit, verb) = told.map_or((default, "is by default"), |limit| (limit, "is"));
        let is_reached = limit > 0 && value >= limit - limit / 10;
        is_reached.then(|| format!("{value} {unit} ({name} {verb} {limit})"))
    })
}
