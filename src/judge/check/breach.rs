//! A breach as data. Its sentence is rendered from that data.

use std::fmt::Display;

use crate::judge::facts::{EventId, Incarnation, Ms, Window};
use crate::judge::verdict::{Harm, Level};
use crate::judge::wording::{messages, time};
use crate::names::{MessageId, Name, Queue};

/// One way to breach a clause.
#[derive(Clone, Copy)]
pub struct Variant {
    pub id: &'static str,
    pub level: Level,
    pub harm: Harm,
    /// `{member}`, `{queue}`, `{messages}` and `{record}` stand for the subject, and any other name in
    /// braces for a detail.
    sentence: &'static str,
}

/// Who and what a breach is about.
#[derive(Clone, Default)]
pub struct Subject {
    pub consumer: Option<Name>,
    pub queue: Option<Queue>,
    pub offset: Option<i64>,
    pub messages: Vec<MessageId>,
}

#[must_use]
pub struct Breach {
    pub variant: Variant,
    pub subject: Subject,
    /// The member that the subject disagrees with, which `{other}` stands for.
    pub other: Option<Name>,
    /// Whether either of the two may be at fault.
    pub is_mutual: bool,
    details: Vec<(&'static str, String)>,
    pub evidence: Vec<EventId>,
    /// The time that it rests on. Without one, the order of events proves it.
    pub window: Option<Window>,
}

impl Variant {
    pub const fn must(id: &'static str, harm: Harm, sentence: &'static str) -> Self {
        Self { id, level: Level::Must, harm, sentence }
    }

    pub const fn should(id: &'static str, harm: Harm, sentence: &'static str) -> Self {
        Self { id, level: Level::Should, harm, sentence }
    }

    pub fn at(self, level: Level) -> Self {
        Self { level, ..self }
    }

    pub fn of(self, subject: impl Into<Subject>) -> Breach {
        let (other, is_mutual, details, evidence, window) = Default::default();
        let subject = subject.into();
        Breach { variant: self, subject, other, is_mutual, details, evidence, window }
    }
}

impl Subject {
    /// The record that it names, in a user's words.
    pub fn record(&self) -> String {
        let place = self.offset.zip(self.queue.as_ref());
        let place = place.map(|(offset, queue)| format!("offset {offset} of {queue}"));
        match (&self.messages[..], place) {
            ([], Some(place)) => format!("the record at {place}"),
            (ids, Some(place)) => format!("{} ({place})", messages(ids.iter().copied())),
            (ids, None) => messages(ids.iter().copied()),
        }
    }
}

impl From<&Incarnation<'_>> for Subject {
    fn from(member: &Incarnation) -> Self {
        Self { consumer: Some(member.name().clone()), ..Self::default() }
    }
}

impl Breach {
    pub fn on(mut self, queue: &Queue) -> Self {
        self.subject.queue = Some(queue.clone());
        self
    }

    pub fn about(mut self, messages: impl IntoIterator<Item = MessageId>) -> Self {
        self.subject.messages.extend(messages);
        self
    }

    /// Names the member that was in the right, if it is known.
    pub fn against(self, other: Option<&Incarnation>) -> Self {
        Self { other: other.map(|it| it.name().clone()), ..self }
    }

    /// Names another member that may be at fault, beside the subject if it has one.
    pub fn together_with(self, other: &Incarnation) -> Self {
        Self { is_mutual: true, ..self.against(Some(other)) }
    }

    /// The consumers that may be at fault.
    pub fn suspects(&self) -> impl Iterator<Item = &Name> {
        self.subject.consumer.iter().chain(self.other.iter().filter(|_| self.is_mutual))
    }

    pub fn with(mut self, name: &'static str, detail: impl Display) -> Self {
        self.details.push((name, detail.to_string()));
        self
    }

    pub fn with_time(self, name: &'static str, length: Ms) -> Self {
        self.with(name, time(length))
    }

    /// Events that never happened are left out.
    pub fn citing(mut self, events: impl IntoIterator<Item = Option<EventId>>) -> Self {
        self.evidence.extend(events.into_iter().flatten());
        self
    }

    pub fn timed(self, window: Window) -> Self {
        Self { window: Some(window), ..self }
    }

    /// Each member's client follows its name, where `client_of` gives one.
    pub fn sentence<'c>(&self, client_of: impl Fn(&Name) -> Option<&'c str>) -> String {
        let mut unnamed = self.subject.consumer.as_ref();
        let label =
            |name: &Name| client_of(name).map_or(name.to_string(), |it| format!("{name} ({it})"));
        let mut parts = self.variant.sentence.split('{');
        let mut sentence = parts.next().unwrap_or_default().to_owned();
        for (name, rest) in parts.filter_map(|part| part.split_once('}')) {
            let value = match name {
                "member" => unnamed.take().map(label).or_else(|| self.value(name)),
                "other" => Some(self.other.as_ref().map_or("another member".into(), label)),
                _ => self.value(name),
            };
            debug_assert!(value.is_some(), "{} lacks its {name}", self.variant.id);
            sentence.extend([value.as_deref().unwrap_or(name), rest]);
        }
        if let Some(member) = unnamed.filter(|name| client_of(name).is_some()) {
            sentence += &format!(" The member is {}.", label(member));
        }
        sentence
    }

    fn value(&self, name: &str) -> Option<String> {
        let subject = &self.subject;
        match name {
            "member" => subject.consumer.as_ref().map(Name::to_string),
            "queue" => subject.queue.as_ref().map(Queue::to_string),
            "messages" => Some(messages(subject.messages.iter().copied())),
            "record" => Some(subject.record()),
            _ => self.details.iter().find(|it| it.0 == name).map(|it| it.1.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_is_filled_in_once_so_that_a_users_braces_stay_text() {
        let variant = Variant::must("x", Harm::Loses, "{member} lost {record} by the tags {tags}.");
        let queue = Queue { topic: "orders".into(), broker: "broker-a".into(), id: 1 };
        let subject = Subject { consumer: Some("a".into()), offset: Some(7), ..Subject::default() };
        assert_eq!(
            variant.of(subject).on(&queue).about([3]).with("tags", "{member}").sentence(|_| None),
            "a lost message 3 (offset 7 of orders[1] on broker-a) by the tags {member}."
        );
    }
}
