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
use crate::judge::facts::EventId;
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

/// Gives the queue that a message was stored in.
type Queues<'q> = &'q dyn Fn(MessageId) -> Option<&'q Queue>;

/// The position of each breach's root, which may be its own.
pub fn of(breaches: &[(&str, Breach)], kinds: &[&Kind], queues: Queues) -> Vec<usize> {
    let mut order: Vec<_> = (0..breaches.len()).collect();
    order.sort_by_key(|&it| kinds[it].role);
    let (mut roots, mut known) = (vec![0; breaches.len()], Explanations::default());
    for position in order {
        let (breach, role) = (&breaches[position].1, kinds[position].role);
        let reason = match role {
            Role::Mistake | Role::Lasting => known.twin(breach),
            Role::Aftermath => known.earlier_loss(breach),
            Role::Sign | Role::Outcome => known.reason(breach, queues),
        };
        roots[position] = reason.map_or(position, |it| roots[it]);
        known.add(position, breach, role);
    }
    let roots = join_leaders(roots, breaches, kinds);
    debug_assert!(roots.iter().all(|&root| roots[root] == root));
    roots
}

/// Puts each root under the breach that its kind comes after, if the history has one.
fn join_leaders(
    mut parents: Vec<usize>,
    breaches: &[(&str, Breach)],
    kinds: &[&Kind],
) -> Vec<usize> {
    let positions = breaches.iter().enumerate().rev();
    let firsts: BTreeMap<_, _> =
        positions.map(|(at, (clause, it))| ((*clause, it.variant.id), at)).collect();
    let root = |parents: &[usize], mut at: usize| {
        while parents[at] != at {
            at = parents[at];
        }
        at
    };
    for position in 0..parents.len() {
        let leader = kinds[position].leaders().find_map(|it| firsts.get(&it));
        if let Some(&leader) = leader.filter(|_| parents[position] == position) {
            parents[position] = root(&parents, leader);
        }
    }
    (0..parents.len()).map(|position| root(&parents, position)).collect()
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
    fn reason(&self, breach: &Breach, queues: Queues) -> Option<usize> {
        let (subject, harm) = (&breach.subject, breach.variant.harm);
        let of_queue = |queue: Option<&Queue>| {
            [queue, None].into_iter().find_map(|it| self.of_queue.get(&(it, harm)).copied())
        };
        let of_message = |&message: &MessageId| {
            let as_bad = self.of_message.get(&message).and_then(|it| it.range(..=harm).next());
            as_bad.map(|it| *it.1).or_else(|| of_queue(subject.queue.as_ref().or(queues(message))))
        };
        let mut reasons = subject.messages.iter().map(of_message);
        match reasons.next() {
            Some(first) => first.filter(|_| reasons.all(|it| it.is_some())),
            None => of_queue(subject.queue.as_ref()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::check::{Subject, Variant};
    use crate::judge::facts::Id;

    /// A clause, a variant, its queue, its messages and the one event that it cites.
    type Sketch = (&'static str, Variant, Option<u32>, &'static [MessageId], usize);

    const LOST: &str = "delivery-at-least-once";
    const DROPPED: Variant = Variant::must("dropped", Harm::Loses, "");
    const STRANDED: Variant = Variant::must("stranded", Harm::Strands, "");
    const NEW_LOSS: Variant = Variant::must("unlisted", Harm::Loses, "");

    /// Every message is stored in queue 0.
    fn roots(sketches: &[Sketch]) -> Vec<usize> {
        let queue = |id| Queue { topic: "t".into(), broker: "b".into(), id };
        let breach = |&(clause, variant, id, messages, event): &Sketch| {
            let subject =
                Subject { queue: id.map(queue), messages: messages.into(), ..Subject::default() };
            (clause, variant.of(subject).citing([Some(EventId::new(event))]))
        };
        let (breaches, first) = (Vec::from_iter(sketches.iter().map(breach)), queue(0));
        let kinds: Vec<_> = sketches.iter().map(|it| Kind::of(it.0, it.1.id)).collect();
        of(&breaches, &kinds, &|_| Some(&first))
    }

    #[test]
    fn a_loss_follows_from_a_new_clauses_breach_only_if_that_explains_all_of_it() {
        let mistake = ("new", NEW_LOSS, Some(0), &[1, 2][..], 5);
        assert_eq!(roots(&[(LOST, DROPPED, None, &[1, 2], 9), mistake]), [1, 1]);
        assert_eq!(roots(&[(LOST, DROPPED, None, &[1, 3], 9), mistake]), [0, 1]);
    }

    #[test]
    fn two_mistakes_with_one_message_are_one_bug_only_if_they_share_an_event() {
        let with_event =
            |event| roots(&[("a", NEW_LOSS, None, &[1], 5), ("b", NEW_LOSS, None, &[1], event)]);
        assert_eq!((with_event(5), with_event(6)), (vec![0, 0], vec![0, 1]));
    }

    #[test]
    fn a_stall_follows_from_a_must_on_its_own_queue_and_not_from_a_passing_should() {
        let stall = Variant::must("unlisted", Harm::Strands, "");
        let after = |variant, queue| {
            roots(&[("new", variant, queue, &[], 5), (LOST, STRANDED, None, &[1], 9)])[1]
        };
        assert_eq!([Some(0), None, Some(1)].map(|queue| after(stall, queue)), [0, 0, 1]);
        assert_eq!(after(stall.at(Level::Should), Some(0)), 1);
    }

    #[test]
    fn a_full_cache_follows_only_from_a_loss_that_came_before_it() {
        let full = Variant::should("messages", Harm::Other, "");
        let at = |event| {
            roots(&[("new", NEW_LOSS, Some(0), &[1], 5), ("flow-count", full, Some(0), &[], event)])
                [1]
        };
        assert_eq!([at(6), at(4)], [0, 1]);
    }
}
