//! A listener sees the message that was produced, on a retry too.

use super::prelude::*;

use crate::history::Content;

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
    check: retry_identity,
};

fn retry_identity(ledger: &Ledger, tally: &mut Tally) {
    compare_deliveries(ledger, tally, true);
    for exchange in ledger.exchanges_at(&ledger.full_copies) {
        let Request::Send(copy) = exchange.request else { continue };
        let Some((id, life)) = copy.message.zip(exchange.life) else { continue };
        let Some(produced) = ledger.messages.get(id).and_then(|it| it.produced) else { continue };
        let origin = copy.origin_topic.as_deref().unwrap_or("no topic");
        let name = ledger.lives[life].name();
        tally.hit(Must);
        tally.hit(Should);
        if copy.lacks_origin_id {
            tally.breach(Should, &[produced.ix, exchange.ix], || {
                format!("{name} sent a copy of message {id} without ORIGIN_MESSAGE_ID.")
            });
        }
        if let Some(change) =
            difference(produced, origin, &copy.content).filter(|_| !ledger.mutated(id, exchange.ix))
        {
            tally.breach(Must, &[produced.ix, exchange.ix], || {
                format!("{name} sent a copy of message {id} with {change}.")
            });
        }
    }
    for life in ledger.lives.iter().filter(|life| !life.broadcasting) {
        if let Some(heartbeat) =
            life.heartbeats_before(life.ending).iter().find(|it| !it.takes_retries)
        {
            tally.breach(Must, &[heartbeat.ix], || {
                format!(
                    "{} does not subscribe to all of {}, so retries never reach it.",
                    life.name(),
                    life.retry_topic
                )
            });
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
         inflated, and no message that the client did not pull.",
    ),
    should: None,
    legal: &[
        "The client adds properties of its own.",
        "A message that the listener changed comes back changed.",
    ],
    needs: None,
    check: intact,
};

fn intact(ledger: &Ledger, tally: &mut Tally) {
    compare_deliveries(ledger, tally, false);
    for call in ledger.calls.rows(&ledger.stray_calls) {
        for (delivered, _) in
            call.delivered.iter().zip(ledger.batch(call)).filter(|(_, record)| record.is_none())
        {
            tally.breach(Must, &[call.ix], || {
                let (name, offset, topic) = (ledger.lives[call.life].name(), delivered.queue_offset, &delivered.topic);
                let what = delivered.message.map_or("a message without its id property".into(), |id| messages([id]));
                format!("{name}'s listener got {what} at offset {offset} of {topic}, which no pull had brought.")
            });
        }
    }
}

fn compare_deliveries(ledger: &Ledger, tally: &mut Tally, retries: bool) {
    let tenures = ledger.tenures.iter().filter(|it| ledger.queue(it).is_retry() == retries);
    tally.hits(Must, tenures.map(|it| it.summary.intact_deliveries).sum());
    let altered = ledger.altered.iter().map(|&(record, part)| (&ledger.records[record], part));
    for (record, part) in altered.filter(|(it, _)| ledger.queue_of(it).is_retry() == retries) {
        let Some(id) = record.wire.message else { continue };
        let Some(produced) = ledger.messages.get(id).and_then(|it| it.produced) else { continue };
        let Attempt { call, delivered, .. } = ledger.attempt(part);
        let change = difference(produced, &delivered.topic, &delivered.content);
        tally.hit(Must);
        if let Some(change) = change.filter(|_| !ledger.mutated(id, call.ix)) {
            tally.breach(Must, &[produced.ix, call.ix], || {
                let name = ledger.life_of(record).name();
                let retried = if retries { "the retried " } else { "" };
                format!("{name}'s listener got {retried}message {id} with {change}.")
            });
        }
    }
}

fn difference(produced: Produced, topic: &str, seen: &Content) -> Option<String> {
    let sent = produced.content;
    Some(if topic != produced.queue.topic {
        format!("the topic {topic} in place of {}", produced.queue.topic)
    } else if seen.body_length != sent.body_length {
        format!("a body of {} bytes in place of {}", seen.body_length, sent.body_length)
    } else if seen.body_crc32 != sent.body_crc32 {
        "a different body of the same length".into()
    } else if seen.tag != sent.tag {
        format!("the tag {} in place of {}", list(&seen.tag), list(&sent.tag))
    } else if seen.keys != sent.keys {
        format!("the keys {} in place of {}", list(&seen.keys), list(&sent.keys))
    } else {
        let (name, value) = sent
            .properties
            .iter()
            .find(|(name, value)| seen.properties.get(*name) != Some(value))?;
        format!("the property {name} as {} in place of {value}", list(seen.properties.get(name)))
    })
}
