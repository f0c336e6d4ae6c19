//! Pass: when each group was changing, and when its members could not share a topic.
//!
//! ```text
//!  0s  a starts with orders               a change
//! 60s  b starts with refunds alone        a change; from now on inconsistent for orders
//! 90s  b is killed while it is cut off    a change until 220s, when the broker has forgotten b
//! ```

use std::collections::BTreeMap;

use super::{
    Cause, EventId, FaultWindows, Incarnation, Members, Moment, Ms, SECOND, Series, Timeline,
    Window,
};

/// How long a broker lists a member that has left without a word.
pub const GHOST: Ms = 130 * SECOND;

pub struct Groups<'h> {
    time: Timeline<'h>,
    changes: BTreeMap<&'h str, Series<'h>>,
    unchanged: Series<'h>,
}

impl<'h> Groups<'h> {
    pub(super) fn of(time: Timeline<'h>, members: &Members<'h>, faults: &FaultWindows) -> Self {
        let mut spans = BTreeMap::<&str, Vec<_>>::new();
        for member in members.iter() {
            let spans = spans.entry(member.group()).or_default();
            let span = |from: EventId, to: Option<EventId>| {
                (from, time.window(from, to.or_sooner(member.gone)))
            };
            spans.push(span(member.commanded, member.started));
            for subscription in member.subscriptions.iter() {
                spans.push(span(subscription.commanded, subscription.confirmed));
                spans.extend(subscription.superseded.map(|it| span(it, subscription.ended)));
            }
            if let Some((ending, mut leaving)) = member.ending.map(|it| span(it, None)) {
                leaving.to += faults.any(member.process()).during(leaving).map_or(0, |_| GHOST);
                spans.push((ending, leaving));
            }
        }
        let changes =
            spans.into_iter().map(|(group, spans)| (group, Series::of(Cause::GroupChanged, spans)));
        Self { time, changes: changes.collect(), unchanged: Series::new(Cause::GroupChanged) }
    }

    /// While a member was starting, stopping or changing a subscription.
    pub fn changes(&self, group: &str) -> &Series<'h> {
        self.changes.get(group).unwrap_or(&self.unchanged)
    }

    /// While a member of a reader's group lacked the topic, had the other mode, or had a namesake.
    pub fn inconsistencies(
        &self,
        members: &Members,
        reader: &Incarnation,
        topic: &str,
    ) -> Series<'h> {
        let mut spans = Vec::new();
        for member in members.of_group(reader.group()) {
            let mut add = |from: Option<EventId>, to: Option<EventId>| {
                let span = self.time.window(from, to.or_sooner(member.gone));
                spans.extend(from.if_before(to.or_sooner(member.gone)).map(|from| (from, span)));
            };
            let mut lacks_topic_since = Some(member.commanded);
            if member.broadcasting == reader.broadcasting {
                for span in member.topics().filter(|it| it.topic == topic) {
                    // Nobody waits for a subscription that comes with the start.
                    if span.from != member.started {
                        add(lacks_topic_since, span.from);
                    }
                    lacks_topic_since = span.until.filter(|_| span.until != member.ending);
                }
            }
            add(lacks_topic_since, None);
            let instance = &member.config.instance;
            for namesake in members
                .joiners(member)
                .filter(|it| instance.is_some() && it.config.instance == *instance)
            {
                add(Some(namesake.commanded), namesake.gone);
            }
        }
        Series::of(Cause::Inconsistent, spans)
    }
}

/// While none of these members, given in the order of their starts, was running.
pub fn absences<'h>(time: Timeline, members: &[&Incarnation]) -> Series<'h> {
    let mut running: Vec<_> =
        members.iter().filter_map(|it| Some((it.started?, it.ending))).collect();
    running.sort_by_key(|&(started, _)| started);
    let mut series = Series::new(Cause::NoMember);
    let (mut cause, mut since) = (members.first().map(|it| it.commanded), 0);
    for (started, ending) in
        running.into_iter().map(|(started, ending)| (Some(started), ending)).chain([(None, None)])
    {
        if let Some(event) = cause.if_before(started) {
            series.add(event, Window { from: since, to: time.at(started) });
        }
        cause = cause.or_later(ending);
        since = time.at(cause);
    }
    series
}
