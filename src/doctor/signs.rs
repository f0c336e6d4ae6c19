//! The signs of each mistake in one look.

use std::collections::{BTreeMap, BTreeSet};

use super::look::{Look, Member, filters};
use crate::names::{Name, Queue};
use crate::results::{Mistake, Sign, counted, differences};
use crate::wire::{HeldQueue, Route};

/// Each limit's name in a Java member's report, and the defaults of Go and of C++, which report
/// none. C++ has only the first limit.
const COUNT_LIMIT: (&str, i64, i64) = ("pullThresholdForQueue", 1024, 1000);
const SIZE_LIMIT: (&str, i64, i64) = ("pullThresholdSizeForQueue", 512, 0);
const SPAN_LIMIT: (&str, i64, i64) = ("consumeConcurrentlyMaxSpan", 1000, 0);

/// What one look proves.
pub fn certain(look: &Look) -> Vec<Sign> {
    let all = [unlike_subscriptions, shared_ids, mixed_modes, unread, dead_letters];
    all.iter().flat_map(|signs| signs(look)).collect()
}

/// What a healthy group also shows for a moment, so that it counts only if it lasts.
pub fn passing(look: &Look) -> Vec<Sign> {
    let mut signs = unlike_routes(look);
    if look.is_push() {
        signs.extend([unowned, unfinished, held_back].iter().flat_map(|signs| signs(look)));
    }
    if look.is_push() || look.members.is_empty() {
        signs.extend(standing_still(look));
    }
    signs
}

/// Leaves out each sign that only follows from another on the same queue, and so has the wrong cure.
pub fn unexplained(signs: &[Sign]) -> Vec<Sign> {
    let mut by_queue = BTreeMap::<_, Vec<_>>::new();
    signs.iter().for_each(|sign| by_queue.entry(&sign.queue).or_default().push(sign));
    let explains = |cause: &Sign, sign: &Sign| match sign.mistake {
        Mistake::UnownedQueues => cause.mistake == Mistake::NameServersDisagree,
        Mistake::OffsetStandsStill => {
            let is_of_another =
                cause.member.is_some() && sign.member.is_some() && cause.member != sign.member;
            cause.mistake != sign.mistake && !is_of_another
        }
        _ => false,
    };
    let is_explained =
        |sign: &Sign| by_queue[&sign.queue].iter().any(|cause| explains(cause, sign));
    signs.iter().filter(|sign| !is_explained(sign)).cloned().collect()
}

/// What is worth knowing, and loses nothing.
pub fn notes(look: &Look) -> Vec<String> {
    let harmless = sharing(look).filter(|_| look.broadcasts());
    let note = |(_, text)| {
        format!("{text}: only one of them reports, and on one disk they share an offsets file")
    };
    harmless.map(note).collect()
}

/// What a look shows that it could not see.
pub fn gaps(look: &Look) -> BTreeSet<String> {
    let mut gaps = BTreeSet::new();
    if !look.members.is_empty() && !look.is_push() {
        gaps.insert("the members are not push consumers, so their queues were not judged".into());
    }
    for topic in look.subscribed() {
        if look.routes.get(&topic).is_some_and(|routes| routes.hosts().is_empty()) {
            gaps.insert(format!(
                "the group subscribes to {topic}, which has no route: it does not exist, or its \
                 brokers are down"
            ));
        }
    }
    let held = look.members.values().flat_map(Member::queues);
    gaps.extend(held.filter_map(|(queue, _)| unrouted(look, &queue.topic, &queue.broker)));
    gaps
}

/// A gap for each broker that has left a route between two looks, and taken its signs with it.
pub fn vanished(earlier: &Look, later: &Look) -> Vec<String> {
    earlier.queues.keys().filter_map(|it| unrouted(later, &it.topic, &it.broker)).collect()
}

fn unrouted(look: &Look, topic: &Name, broker: &Name) -> Option<String> {
    (!look.routes.get(topic)?.lists(broker)).then(|| {
        format!(
            "the group has queues of {topic} on {broker}, which no route lists: the broker has just \
             gone down, or the topic was taken off it"
        )
    })
}

pub fn no_members(look: &Look) -> Option<Sign> {
    let waiting = look.queues.values().map(|queue| queue.backlog()).fold(0, u64::saturating_add);
    let text = format!("{} has no member, and a backlog of {waiting}", look.group);
    look.has_all_members.then(|| Mistake::NoMembers.sign(text))
}

fn unlike_routes(look: &Look) -> Vec<Sign> {
    let mut signs = Vec::new();
    for (topic, routes) in &look.routes {
        for broker in routes.hosts().into_iter().map(|host| host.broker) {
            let hosts = routes.0.iter().flat_map(|(_, route)| &route.queues);
            let counts = hosts.filter(|host| host.broker == broker).map(|host| host.read_queues);
            for id in 0..counts.max().unwrap_or(0).into() {
                let queue = Queue { topic: topic.clone(), broker: broker.clone(), id };
                let views: Vec<_> =
                    routes.0.iter().map(|(at, route)| (at, routing(route, &queue))).collect();
                if views.windows(2).any(|pair| pair[0].1 != pair[1].1) {
                    let views =
                        Vec::from_iter(views.iter().map(|(at, view)| format!("{at} {view}")));
                    let text = format!("{queue}: {}", views.join(", and "));
                    signs.push(Mistake::NameServersDisagree.sign(text).on(&queue));
                }
            }
        }
    }
    signs
}

/// Where one name server sends the consumers of a queue, in words.
fn routing(route: &Route, queue: &Queue) -> String {
    let host = route.queues.iter().find(|host| host.broker == queue.broker);
    let is_read = host.is_some_and(|it| it.is_readable() && queue.id < it.read_queues.into());
    match route.broker(&queue.broker).and_then(|broker| broker.master()) {
        _ if !is_read => "does not route it".into(),
        Some(master) => format!("routes it to {master}"),
        None => "knows no master of it".into(),
    }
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

/// The offset is the group's stored one, unless only the members' own are up to date.
fn standing_still(look: &Look) -> Vec<Sign> {
    let mut signs = Vec::new();
    for (queue, state) in look.queues.iter().filter(|(_, state)| state.is_read) {
        let sign = |offset: i64, whose: String| {
            let backlog = state.ends.count_from(offset);
            let text =
                format!("{queue} stays at offset {offset}{whose}, with a backlog of {backlog}");
            (backlog > 0).then(|| Mistake::OffsetStandsStill.sign(text).on(queue).at(offset))
        };
        let mut owners = look.owners(queue);
        if look.broadcasts() || state.is_from_slave {
            signs.extend(owners.filter_map(|(id, held)| {
                Some(sign(held.committed.max(0), format!(" in {id}"))?.of(id))
            }));
        } else {
            let owner = owners.next().map(|(id, _)| id);
            let whose = owner.map(|id| format!(" though {id} holds it")).unwrap_or_default();
            signs.extend(
                sign(state.committed, whose).map(|it| Sign { member: owner.cloned(), ..it }),
            );
        }
    }
    signs
}

fn held_back(look: &Look) -> Vec<Sign> {
    let signs = holdings(look).filter_map(|(id, member, queue, held)| {
        let unpulled = look.queues.get(queue)?.ends.count_from(held.highest.saturating_add(1));
        let limit = limit_reached(member, held).filter(|_| unpulled > 0)?;
        let text =
            format!("{id} holds {limit} of {queue}, and {unpulled} more follow on the broker");
        Some(Mistake::FlowControl.sign(text).of(id).on(queue))
    });
    signs.collect()
}

/// A cache that is held back dips under its limit before each pull, so nine tenths count.
fn limit_reached(member: &Member, held: &HeldQueue) -> Option<String> {
    let report = member.report.as_ref()?;
    let is_cpp = member.connections.iter().any(|it| it.language == "CPP");
    let is_orderly = report.property("PROP_CONSUMEORDERLY") == Some("true");
    let span = if is_orderly { 0 } else { held.highest.saturating_sub(held.lowest) };
    let count = held.count.saturating_add(held.batch_count);
    let gauges = [
        (count, "messages", COUNT_LIMIT),
        (held.size_mib, "MiB", SIZE_LIMIT),
        (span, "offsets", SPAN_LIMIT),
    ];
    gauges.into_iter().filter(|_| held.count > 0).find_map(
        |(value, unit, (name, of_go, of_cpp))| {
            let default = if is_cpp { of_cpp } else { of_go };
            let told = report.property(name).and_then(|limit| limit.parse::<i64>().ok());
            let (limit, verb) = told.map_or((default, "is by default"), |limit| (limit, "is"));
            let is_reached = limit > 0 && value >= limit - limit / 10;
            is_reached.then(|| format!("{value} {unit} ({name} {verb} {limit})"))
        },
    )
}
