//! Pass: for each breach of one history, the breach that it follows from.
//!
//! ```text
//! a stops pulling orders[0]               a sign, which nothing explains: a root
//! a does not read its share, orders[0]    an outcome of that sign
//! messages 17 to 40 are stranded there    another
//! a commits -1 for orders[0]              a mistake, and so a root of its own
//! ```
//!
//! A breach that is only partly explained stays a root, so that a known bug hides no other.

use std::collections::BTreeMap;

use super::kinds::{Kind, Role};
use crate::judge::check::Breach;
use crate::judge::facts::{EventId, Facts};
use crate::judge::verdict::{Harm, Level};
use crate::names::{MessageId, Queue};

/// The first breach of each harm that can explain others, by what it is about.
#[derive(Default)]
struct Explanations<'b> {
    of_message: BTreeMap<MessageId, BTreeMap<Harm, usize>>,
    /// Without a queue, it is about all that a member reads.
    of_queue: BTreeMap<(Option<&'b Queue>, Harm), usize>,
    of_event: BTreeMap<(EventId, MessageId, Harm), usize>,
    /// The earliest loss of a message on each queue, with the first event that it cites.
    losses: BTreeMap<&'b Queue, (EventId, usize)>,
}

/// The position of each breach's root, which may be its own.
pub fn of(facts: &Facts, breaches: &[(&str, Breach)], kinds: &[&Kind]) -> Vec<usize> {
    let mut order: Vec<_> = (0..breaches.len()).collect();
    order.sort_by_key(|&it| kinds[it].role);
    let (mut roots, mut known) = (vec![0; breaches.len()], Explanations::default());
    for position in order {
        let (breach, role) = (&breaches[position].1, kinds[position].role);
        let reason = match role {
            Role::Mistake | Role::Lasting => known.twin(breach),
            Role::Aftermath => known.earlier_loss(breach),
            Role::Sign | Role::Outcome => known.reason(facts, breach),
        };
        roots[position] = reason.map_or(position, |it| roots[it]);
        known.add(position, breach, role);
    }
    debug_assert!(roots.iter().all(|&root| roots[root] == root));
    roots
}

impl<'b> Explanations<'b> {
    fn add(&mut self, position: usize, breach: &'b Breach, role: Role) {
        let (subject, harm) = (&breach.subject, breach.variant.harm);
        if harm == Harm::Other {
            return;
        }
        for &message in &subject.messages {
            self.of_message.entry(message).or_default().entry(harm).or_insert(position);
        }
        if let Some(&message) = subject.messages.first() {
            let place = subject.queue.as_ref().zip(breach.evidence.iter().min());
            if let Some((queue, &began)) = place.filter(|_| harm == Harm::Loses) {
                let earliest = self.losses.entry(queue).or_insert((began, position));
                *earliest = (began, position).min(*earliest);
            }
            for &event in &breach.evidence {
                self.of_event.entry((event, message, harm)).or_insert(position);
            }
        } else if breach.variant.level == Level::Must || role != Role::Mistake {
            self.of_queue.entry((subject.queue.as_ref(), harm)).or_insert(position);
        }
    }

    /// A breach that does the same harm to the same message by one of the same events.
    fn twin(&self, breach: &Breach) -> Option<usize> {
        let (&message, harm) = (breach.subject.messages.first()?, breach.variant.harm);
        breach.evidence.iter().find_map(|&it| self.of_event.get(&(it, message, harm)).copied())
    }

    fn earlier_loss(&self, breach: &Breach) -> Option<usize> {
        let &(began, position) = self.losses.get(breach.subject.queue.as_ref()?)?;
        breach.evidence.iter().any(|&it| began < it).then_some(position)
    }

    /// What explains the first message of a breach, provided that each of the others is explained.
    fn reason(&self, facts: &Facts, breach: &Breach) -> Option<usize> {
        let (subject, harm) = (&breach.subject, breach.variant.harm);
        let of_queue = |queue: Option<&Queue>| {
            [queue, None].into_iter().find_map(|it| self.of_queue.get(&(it, harm)).copied())
        };
        let of_message = |&message: &MessageId| {
            let as_bad = self.of_message.get(&message).and_then(|it| it.range(..=harm).next());
            let stored_in = facts.messages.get(message).map(|it| it.queue);
            as_bad.map(|it| *it.1).or_else(|| of_queue(subject.queue.as_ref().or(stored_in)))
        };
        let mut reasons = subject.messages.iter().map(of_message);
        match reasons.next() {
            Some(first) => first.filter(|_| reasons.all(|it| it.is_some())),
            None => of_queue(subject.queue.as_ref()),
        }
    }
}
