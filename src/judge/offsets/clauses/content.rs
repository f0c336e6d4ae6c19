//! A listener sees the message that was produced, on a retry too.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::history::Content;
use crate::judge::facts::{Produced, TagFilter};
use crate::judge::wording::{list, messages};

pub const RETRY_IDENTITY: Clause = Clause {
    id: "delivery-retry-identity",
    family: "delivery",
    profile: profile::CORE,
    title: "A retried message is the same message",
    must: Some(
        "A clustering member subscribes to its group's retry topic with `*`, and shows a retried message under its \
         original topic. A copy that it sends keeps the body, tag, keys and properties, and names its origin.",
    ),
    should: Some("A copy carries the original's message id, by which an operator finds it again."),
    legal: &[
        "A retried message has the retry queue's id and offset.",
        "A copy differs because the listener itself changed the message.",
    ],
    needs: None,
};

const RETRY_ALTERED: Variant = Variant::must(
    "retry-altered",
    Other,
    "{member}'s listener got the retried {messages} with {change}.",
);
const COPY_LACKS_ORIGIN: Variant = Variant::should(
    "copy-lacks-origin",
    Other,
    "{member} sent a copy of {messages} without ORIGIN_MESSAGE_ID.",
);
const COPY_ALTERED: Variant =
    Variant::must("copy-altered", Other, "{member} sent a copy of {messages} with {change}.");
const RETRIES_UNSUBSCRIBED: Variant = Variant::must(
    "retries-unsubscribed",
    Strands,
    "{member} does not subscribe to all of {topic}, so retries never reach it.",
);

pub fn retry_identity(facts: &OffsetFacts, tally: &mut Tally) {
    for record in facts.records.iter().filter(|record| record.queue.is_retry()) {
        compare_deliveries(facts, tally, record, RETRY_ALTERED);
    }
    for exchange in facts.exchanges.iter() {
        let (Request::Send(copy), Some(member)) = (exchange.request, exchange.member) else {
            continue;
        };
        let Some(produced) = facts.messages.get(copy.message) else { continue };
        let breach = |variant: Variant| {
            let evidence = events![produced.event, exchange.sent];
            variant.of(&facts.members[member]).about([produced.id]).citing(evidence)
        };
        if copy.lacks_origin_id {
            tally.breach(breach(COPY_LACKS_ORIGIN))
        } else {
            tally.held(Should)
        }
        let origin = copy.origin_topic.as_deref().unwrap_or("no topic");
        let is_untouched = !facts.calls.mutated(produced.id, exchange.sent);
        match difference(produced, origin, &copy.content) {
            Some(change) => {
                tally.breach_if_certain(is_untouched, breach(COPY_ALTERED).with("change", change))
            }
            None => tally.held(Must),
        }
    }
    for member in facts.members.iter().filter(|member| !member.broadcasting) {
        let topic = &member.retry_topic;
        let mut heartbeats =
            member.heartbeats.before(member.ending).iter().filter(|it| !it.is_abridged);
        if let Some(lacking) = heartbeats
            .find(|it| !it.announces(topic).is_some_and(|it| TagFilter::new(&it.tags).takes_all()))
        {
            tally.breach(
                RETRIES_UNSUBSCRIBED.of(member).with("topic", topic).citing(events![lacking.sent]),
            );
        }
    }
}

pub const INTACT: Clause = Clause {
    id: "delivery-intact",
    family: "delivery",
    profile: profile::CORE,
    title: "The listener sees what was produced",
    must: Some(
        "The listener gets the topic, body, tag, keys and user properties that were produced, with a compressed body \
         inflated, and no message that the client was not sent.",
    ),
    should: None,
    legal: &[
        "The client adds properties of its own, or gives the keys in another order.",
        "A simple consumer returns a message whose body does not fit its digest, as it must return every other.",
        "A message that the listener changed comes back changed.",
    ],
    needs: None,
};

pub const ALTERED: Variant =
    Variant::must("altered", Other, "{member}'s listener got {messages} with {change}.");
const NEVER_PULLED: Variant = Variant::must(
    "never-pulled",
    Other,
    "{member}'s listener got {what} at offset {offset} of {topic}, which no pull had brought.",
);

pub fn intact(facts: &OffsetFacts, tally: &mut Tally) {
    for record in facts.records.iter().filter(|record| !record.queue.is_retry()) {
        compare_deliveries(facts, tally, record, ALTERED);
    }
    for call in facts.calls.iter() {
        let batch = call.delivered.iter().zip(facts.records.batch(call));
        for (shown, _) in batch.filter(|(_, record)| record.is_none()) {
            let what = shown
                .message
                .map_or("a message without its id property".into(), |id| messages([id]));
            let breach = NEVER_PULLED
                .of(&facts.members[call.member])
                .about(shown.message)
                .with("what", what);
            tally.breach(
                breach
                    .with("offset", shown.queue_offset)
                    .with("topic", &shown.topic)
                    .citing(events![call.began]),
            );
        }
    }
}

fn compare_deliveries(facts: &OffsetFacts, tally: &mut Tally, record: &Record, altered: Variant) {
    let Some(produced) = facts.messages.get(record.message) else { return };
    for attempt in &record.attempts {
        let (shown, began) = (attempt.delivered(), attempt.began());
        let Some(change) = difference(produced, &shown.topic, &shown.content) else {
            tally.held(Must);
            continue;
        };
        let breach =
            altered.of(record).with("change", change).citing(events![produced.event, began]);
        tally.breach_if_certain(!facts.calls.mutated(produced.id, began), breach);
    }
}

pub fn difference(produced: &Produced, topic: &str, seen: &Content) -> Option<String> {
    let sent = produced.content;
    Some(if topic != produced.queue.topic {
        format!("the topic {topic} in place of {}", produced.queue.topic)
    } else if seen.body_length != sent.body_length {
        format!("a body of {} bytes in place of {}", seen.body_length, sent.body_length)
    } else if seen.body_crc32 != sent.body_crc32 {
        "a different body of the same length".into()
    } else if seen.tag != sent.tag {
        format!("the tag {} in place of {}", list(&seen.tag), list(&sent.tag))
    } else if BTreeSet::from_iter(&seen.keys) != BTreeSet::from_iter(&sent.keys) {
        format!("the keys {} in place of {}", list(&seen.keys), list(&sent.keys))
    } else {
        let mut properties = sent.properties.iter();
        let (name, value) =
            properties.find(|(name, value)| seen.properties.get(*name) != Some(value))?;
        format!("the property {name} as {} in place of {value}", list(seen.properties.get(name)))
    })
}
