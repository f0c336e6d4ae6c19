//! One message: where it is, the label of the console's track, and what is really known of it.

use std::collections::{BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;

use super::look::{Look, Member};
use super::{Doctor, DoctorError};
use crate::cluster::resolve;
use crate::names::{Name, Queue, dead_letter_topic, retry_topic};
use crate::operator::Found;
use crate::results::counted;
use crate::wire::{self, ConsumeType, Record, Subscription, property};

/// Where a broker keeps what waits out a delay level.
const SCHEDULE_TOPIC: &str = "SCHEDULE_TOPIC_XXXX";
/// Anything longer with a comma in it is a list.
const LONGEST_KEY: usize = 256;

#[derive(Default)]
pub struct Traces {
    pub found: Vec<Traced>,
    pub not_found: Vec<Name>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Traced {
    /// The id or key that it was asked for by.
    pub asked: Name,
    pub unique_key: Option<Name>,
    pub offset_id: Name,
    pub queue: Queue,
    pub offset: i64,
    pub tag: Option<Name>,
    pub stored_at: String,
    /// By the 4.x and by the 5.x admin library.
    pub track_4: Label,
    pub track_5: Label,
    pub proves: &'static str,
    pub does_not_prove: &'static str,
    pub members: Vec<Standing>,
    /// How many copies the group has been given to try again.
    pub retries: usize,
    pub dead_lettered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Label {
    Consumed,
    ConsumedButFiltered,
    NotConsumeYet,
    NotOnline,
    ConsumeBroadcasting,
    Pull,
    Unknown,
}

/// Where one member stands, by its own offsets.
#[derive(Clone, Debug, Serialize)]
pub struct Standing {
    pub client_id: Name,
    pub state: State,
    pub offset: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Passed,
    Filtered,
    Unfinished,
    Behind,
    NotReading,
    Unknown,
}

impl State {
    pub fn words(self) -> &'static str {
        match self {
            Self::Passed => "has passed it: its listener ended, well or not, or it began after it",
            Self::Filtered => "does not subscribe to its tag, so its listener never gets it",
            Self::Unfinished => "holds it, and has not finished it",
            Self::Behind => "has not passed it, though its listener may have had it",
            Self::NotReading => "does not read its queue",
            Self::Unknown => "did not report",
        }
    }
}

impl Label {
    /// What it proves, and what it does not.
    fn meaning(self) -> (&'static str, &'static str) {
        match self {
            Self::Consumed => (
                "the group's stored offset has passed it",
                "that a listener succeeded, or saw it: a message that failed, is a dead letter, was \
                 skipped by a reset or a start position, or was filtered by another member is CONSUMED too",
            ),
            Self::ConsumedButFiltered => (
                "the group's stored offset has passed it, and the group's present tags leave it out",
                "that it was filtered: the tags may have been others when the offset passed",
            ),
            Self::NotConsumeYet => (
                "the broker's statistics show no offset of the group past it",
                "that it was not consumed: the offset waits for the oldest unfinished message, and \
                 the statistics leave out a topic that the latest heartbeat did not name",
            ),
            Self::NotOnline => (
                "the group has no member connected now",
                "anything about the message: the label is the same whether or not it was consumed",
            ),
            Self::ConsumeBroadcasting => (
                "the broker holds no offset for the group, as for every broadcasting group",
                "that the group is offline, or anything about the message: only the members' own offsets tell",
            ),
            Self::Pull | Self::Unknown => {
                ("the group's members are not push consumers", "anything about the message")
            }
        }
    }
}

/// The gap for `ids`, if there are any.
pub fn not_found(ids: &[Name], place: &str) -> Option<String> {
    let subject = if ids.len() == 1 { "it" } else { "each" };
    (!ids.is_empty()).then(|| {
        format!(
            "no message {} was found in {place}: {subject} was never stored, still waits out a delay, \
             was deleted by retention, is not indexed, or is where nobody answered",
            ids.join(" or ")
        )
    })
}

impl Doctor {
    /// All that was asked for, in the topics that are `wanted`.
    pub(super) async fn trace_all(
        &self,
        look: &Look,
        wanted: impl Fn(&Name) -> bool,
    ) -> Result<Traces, DoctorError> {
        let (mut traces, mut seen) = (Traces::default(), BTreeSet::new());
        let mut open = VecDeque::from(self.question.messages.clone());
        while let Some(id) = open.pop_front() {
            if id.is_empty() || !seen.insert(id.clone()) {
                continue;
            }
            // A key can have a comma of its own, so a short list is first tried as one.
            let is_list = id.contains(',');
            let mut found = match is_list && id.len() > LONGEST_KEY {
                true => Vec::new(),
                false => self.trace(&id, look).await?,
            };
            found.retain(|it| wanted(&it.queue.topic));
            match (found.is_empty(), is_list) {
                (true, true) => id.rsplit(',').for_each(|part| open.push_front(part.trim().into())),
                (true, false) => traces.not_found.push(id),
                (false, _) => traces.found.extend(found),
            }
        }
        Ok(traces)
    }

    /// The messages that have `id` as their offset id, their unique key, or one of their keys.
    async fn trace(&self, id: &Name, look: &Look) -> Result<Vec<Traced>, DoctorError> {
        let mut found = Vec::from_iter(self.by_offset_id(id, look).await);
        let is_copy = |record: &Record| record.properties.get(property::RETRY_TOPIC).is_some();
        let key = match found.first() {
            None => Some(id.clone()),
            Some((_, record)) => unique_key(record).filter(|_| is_copy(record)),
        };
        if let Some(key) = key {
            let mut originals = Vec::new();
            for topic in look.routes.keys().filter(|topic| **topic != retry_topic(&look.group)) {
                originals.extend(self.search(topic, &key).await?);
            }
            found = if originals.is_empty() { found } else { originals };
        }
        let mut traced = Vec::new();
        for (broker, record) in found {
            traced.push(self.describe(id, look, broker, &record).await?);
        }
        Ok(traced)
    }

    /// An offset id holds an address, but only a broker that the name servers list is asked.
    async fn by_offset_id(&self, id: &str, look: &Look) -> Option<(Name, Record)> {
        let offset = i64::from_str_radix(id.get(id.len().saturating_sub(16)..)?, 16).ok()?;
        let is_named = |master| wire::offset_id(master, offset).eq_ignore_ascii_case(id);
        let mut hosts = look.routes.iter().flat_map(|(topic, routes)| {
            routes.hosts().into_iter().map(move |host| (topic, host.broker))
        });
        let (topic, broker) =
            hosts.find(|(_, broker)| self.master(broker).is_some_and(is_named))?;
        let view = async || self.operator.view(&broker, topic, offset).await;
        let record = self.ask(&broker, view).await??;
        Some((broker, record))
    }

    fn master(&self, broker: &Name) -> Option<SocketAddr> {
        resolve(&self.servers.master(broker)?)
    }

    async fn search(&self, topic: &str, key: &str) -> Result<Vec<(Name, Record)>, DoctorError> {
        let mut found = Vec::new();
        for broker in self.hosts(topic).await? {
            let records = self.search_at(&broker, topic, key).await;
            found.extend(records.into_iter().map(|record| (broker.clone(), record)));
        }
        Ok(found)
    }

    async fn search_at(&self, broker: &Name, topic: &str, key: &str) -> Vec<Record> {
        let search = async || self.operator.find_by_key(broker, topic, key).await;
        let Found { records, shortfall } = self.ask(broker, search).await.unwrap_or_default();
        if let Some(shortfall) = shortfall {
            self.gap(format!(
                "the search of {topic} on {broker} for {key} was cut at {}, since {shortfall}; trace \
                 another by its own id",
                counted(records.len(), "message")
            ));
        }
        records
    }

    /// How many retries a message has had or awaits, and whether it is a dead letter.
    async fn copies(&self, broker: &Name, key: &str) -> Result<(usize, bool), DoctorError> {
        let (retries, letters) =
            (retry_topic(&self.question.group), dead_letter_topic(&self.question.group));
        let given = self.search(&retries, key).await?.into_iter().map(|(_, record)| record);
        let mut delayed = self.search_at(broker, SCHEDULE_TOPIC, key).await;
        delayed.retain(|record| record.properties.get(property::REAL_TOPIC) == Some(&retries));
        let rounds: BTreeSet<_> =
            given.chain(delayed).map(|record| record.reconsume_times).collect();
        Ok((rounds.len(), !self.search(&letters, key).await?.is_empty()))
    }

    async fn describe(
        &self,
        asked: &Name,
        look: &Look,
        broker: Name,
        record: &Record,
    ) -> Result<Traced, DoctorError> {
        let (retries, dead_lettered) = match unique_key(record) {
            Some(key) => self.copies(&broker, &key).await?,
            None => (0, false),
        };
        let is_at_home = self.master(&broker) == Some(record.store_host);
        let queue = Queue { topic: record.topic.clone(), broker, id: record.queue_id };
        let (track_4, track_5) = labels(look, &queue, record, is_at_home);
        let (proves, does_not_prove) = track_5.meaning();
        let concerned = |member: &Member| look.broadcasts() || member.holds(&queue).is_some();
        let members = look.members.iter().filter(|(_, member)| concerned(member));
        let stored_ms = record.stored_ms.clamp(0, LAST_DATE_MS).unsigned_abs();
        Ok(Traced {
            asked: asked.clone(),
            unique_key: unique_key(record),
            offset_id: record.offset_id(),
            offset: record.queue_offset,
            tag: record.properties.tag().map(Name::from),
            stored_at: humantime::format_rfc3339_millis(
                UNIX_EPOCH + Duration::from_millis(stored_ms),
            )
            .to_string(),
            members: members.map(|(id, member)| standing(id, member, &queue, record)).collect(),
            queue,
            track_4,
            track_5,
            proves,
            does_not_prove,
            retries,
            dead_lettered,
        })
    }
}

/// The end of the year 9999, past which a date cannot be written.
const LAST_DATE_MS: i64 = 253_402_300_799_999;

fn unique_key(record: &Record) -> Option<Name> {
    record.properties.get(property::UNIQUE_KEY).map(Name::from)
}

/// The console compares offsets only where the record names its master's present address.
fn labels(look: &Look, queue: &Queue, record: &Record, is_at_home: bool) -> (Label, Label) {
    let Some(group) = &look.registered else { return (Label::NotOnline, Label::NotOnline) };
    let has_passed = look.listed.get(queue).is_some_and(|&offset| offset > record.queue_offset);
    let label = match group.consume_type {
        ConsumeType::Pull => Label::Pull,
        ConsumeType::Pop => Label::Unknown,
        _ if look.listed.is_empty() && look.broadcasts() => {
            return (Label::NotOnline, Label::ConsumeBroadcasting);
        }
        _ if look.listed.is_empty() => return (Label::NotOnline, Label::NotConsumeYet),
        _ if !has_passed || !is_at_home => Label::NotConsumeYet,
        _ if group.subscriptions.values().any(|it| leaves_out(it, record)) => {
            Label::ConsumedButFiltered
        }
        _ => Label::Consumed,
    };
    (label, label)
}

fn leaves_out(subscription: &Subscription, record: &Record) -> bool {
    subscription.topic == record.topic && !subscription.matches_tag(record.properties.tag())
}

fn standing(id: &Name, member: &Member, queue: &Queue, record: &Record) -> Standing {
    let (held, at) = (member.holds(queue), record.queue_offset);
    let state = match (&member.report, held) {
        (None, _) => State::Unknown,
        (_, None) => State::NotReading,
        (Some(report), _) if report.subscriptions.iter().any(|it| leaves_out(it, record)) => {
            State::Filtered
        }
        (_, Some(held)) if held.head() == Some(at) || (held.count > 0 && held.highest == at) => {
            State::Unfinished
        }
        (_, Some(held)) if held.committed > at => State::Passed,
        _ => State::Behind,
    };
    let offset = held.map(|held| held.committed).filter(|&offset| offset >= 0);
    Standing { client_id: id.clone(), state, offset }
}
