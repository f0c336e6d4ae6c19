//! Pass: who ran when, and what each member was told.
//!
//! ```text
//! a is told to start     incarnation 0 of a: commanded
//! a has done as told     started
//! a's process is killed  ending, with no clean stop
//! a is told to start     incarnation 1 of a, whose `previous` is incarnation 0
//! ```
//!
//! A request names only a process and a group. It belongs to the latest incarnation with those two.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Index;

use super::incarnation::Heartbeat;
use super::{EventId, InOrder, Incarnation, IncarnationId, Moment, Reset, Table, Timeline};
use crate::history::{Command, Kind, Notice, ProcessChange, Registration, Request};
use crate::names::Name;
use crate::scenario::Member;

/// Incarnations with the commands that started them, in order.
type Starts = Vec<(EventId, IncarnationId)>;

#[derive(Default)]
pub struct Members<'h> {
    all: Table<IncarnationId, Incarnation<'h>>,
    by_name: BTreeMap<&'h str, Starts>,
    by_process_and_group: BTreeMap<&'h str, BTreeMap<&'h str, Starts>>,
    /// For each process, when a second consumer was started in it.
    shared_since: BTreeMap<&'h str, EventId>,
    /// The command behind each `Completed` event that is no refusal.
    carried_out: BTreeMap<EventId, &'h Command>,
}

impl<'h> Members<'h> {
    pub(super) fn of(time: Timeline<'h>) -> Self {
        let mut pass = Pass { members: Self::default(), pending: BTreeMap::new() };
        for (event, kind) in time.events() {
            match kind {
                Kind::Commanded { consumer, command } => pass.commanded(event, consumer, command),
                Kind::Completed { consumer, refused } => {
                    pass.completed(event, consumer, refused.is_some())
                }
                Kind::Process { process, change } => pass.process_changed(event, process, change),
                Kind::Request {
                    process,
                    server,
                    request: Request::Heartbeat { client_id, groups },
                    ..
                } => pass.heartbeat(event, process, server, client_id, groups),
                Kind::Notice { process, notice, .. } => {
                    let next = time.kind(time.successor(event));
                    let is_withheld = matches!(next, Some(Kind::Fault { exchange: None, .. }));
                    pass.notice(event, process, notice, is_withheld);
                }
                _ => {}
            }
        }
        for member in pass.members.iter() {
            debug_assert!(member.commanded.precedes(member.started.or_sooner(member.ending)));
            debug_assert!(member.stopped.is_none() || member.ending.precedes(member.stopped));
        }
        pass.members
    }

    /// In the order of their starts.
    pub fn all(&self) -> &[Incarnation<'h>] {
        self.all.rows()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Incarnation<'h>> {
        self.all.iter()
    }

    pub fn of_group<'m>(
        &'m self,
        group: &'m str,
    ) -> impl Iterator<Item = &'m Incarnation<'h>> + Clone {
        self.iter().filter(move |member| member.group() == group)
    }

    /// A consumer's latest incarnation at an event.
    pub fn named(&self, consumer: &str, at: impl Moment) -> Option<&Incarnation<'h>> {
        self.latest(self.by_name.get(consumer)?, at)
    }

    /// The incarnation that speaks for a group in a process at an event.
    pub fn sender(&self, process: &str, group: &str, at: EventId) -> Option<&Incarnation<'h>> {
        self.latest(self.by_process_and_group.get(process)?.get(group)?, at)
    }

    /// The latest incarnation of each consumer of a process, whether it still runs or not.
    pub fn in_process<'m>(
        &'m self,
        process: &'m str,
        at: EventId,
    ) -> impl Iterator<Item = &'m Incarnation<'h>> {
        self.latest_of_each(at).filter(move |member| member.process() == process)
    }

    pub fn running_in<'m>(
        &'m self,
        process: &'m str,
        at: EventId,
    ) -> impl Iterator<Item = &'m Incarnation<'h>> {
        self.in_process(process, at).filter(move |member| at.precedes(member.ending))
    }

    /// Whether another consumer had been started in a member's process before an event.
    pub fn shares_process(&self, member: &Incarnation, before: impl Moment) -> bool {
        self.shared_since.get(member.process().as_str()).copied().precedes(before)
    }

    /// The same consumer's earlier incarnations, newest first.
    pub fn earlier(
        &self,
        member: &Incarnation,
    ) -> impl Iterator<Item = &Incarnation<'h>> + Clone + use<'_, 'h> {
        std::iter::successors(member.previous, |&id| self[id].previous).map(|id| &self[id])
    }

    /// The members of its group that were started while a member ran.
    pub fn joiners<'m>(
        &'m self,
        member: &'m Incarnation<'h>,
    ) -> impl Iterator<Item = &'m Incarnation<'h>> {
        let during = self.all().after(member.commanded).before(member.ending).iter();
        during.filter(|other| other.group() == member.group() && member.overlaps(other))
    }

    /// The first two members of a group that ran at once and that `fit`.
    pub fn pair_in<'m>(
        &'m self,
        group: &'m str,
        fit: impl Fn(&Incarnation, &Incarnation) -> bool,
    ) -> Option<[&'m Incarnation<'h>; 2]> {
        self.of_group(group)
            .find_map(|one| Some([one, self.joiners(one).find(|other| fit(one, other))?]))
    }

    pub(super) fn carried_out(&self, completed: EventId) -> Option<&'h Command> {
        self.carried_out.get(&completed).copied()
    }

    fn latest(&self, starts: &Starts, at: impl Moment) -> Option<&Incarnation<'h>> {
        starts.through(at).last().map(|&(_, id)| &self[id])
    }

    fn latest_of_each(&self, at: EventId) -> impl Iterator<Item = &Incarnation<'h>> {
        self.by_name.values().filter_map(move |starts| self.latest(starts, at))
    }
}

impl<'h> Index<IncarnationId> for Members<'h> {
    type Output = Incarnation<'h>;

    fn index(&self, id: IncarnationId) -> &Incarnation<'h> {
        &self.all[id]
    }
}

struct Pass<'h> {
    members: Members<'h>,
    /// Each consumer's commands that have not completed. They complete in order.
    pending: BTreeMap<&'h Name, VecDeque<(IncarnationId, EventId, &'h Command)>>,
}

impl<'h> Pass<'h> {
    fn start(&mut self, event: EventId, config: &'h Member) {
        let members = &mut self.members;
        let mut new = Incarnation::new(members.all.next_id(), config, event);
        new.previous = members.named(&config.name, event).map(|it| it.id);
        if members.in_process(new.process(), event).any(|other| other.name() != new.name()) {
            members.shared_since.entry(new.process()).or_insert(event);
        }
        for (topic, tags) in &config.subscriptions {
            new.subscriptions.subscribe(topic, tags, event);
        }
        members.by_name.entry(new.name()).or_default().push((event, new.id));
        let groups = members.by_process_and_group.entry(new.process()).or_default();
        groups.entry(new.group()).or_default().push((event, new.id));
        members.all.push(new);
    }

    fn commanded(&mut self, event: EventId, consumer: &'h Name, command: &'h Command) {
        if let Command::Start(config) = command {
            self.start(event, config);
        }
        let Some(id) = self.members.named(consumer, event).map(|it| it.id) else { return };
        self.pending.entry(consumer).or_default().push_back((id, event, command));
        let member = &mut self.members.all[id];
        match command {
            Command::Start(_) | Command::Suspend => {}
            Command::Stop => member.ending = member.ending.or(Some(event)),
            Command::Subscribe { topic, tags } => {
                member.subscriptions.subscribe(topic, tags, event)
            }
            Command::Unsubscribe { topic } => member.subscriptions.unsubscribe(topic, event),
            Command::Resume => {
                let open = member.suspensions.iter_mut().rev().take_while(|it| it.1.is_none());
                open.for_each(|(_, until)| *until = Some(event));
            }
        }
    }

    fn completed(&mut self, event: EventId, consumer: &Name, is_refused: bool) {
        let Some(pending) = self.pending.get_mut(consumer) else { return };
        let Some((id, commanded, command)) = pending.pop_front() else { return };
        let member = &mut self.members.all[id];
        if is_refused {
            if let Command::Start(_) = command {
                (member.refused, member.gone) = (Some(event), Some(event));
                member.ending.get_or_insert(event);
            }
            return;
        }
        self.members.carried_out.insert(event, command);
        match command {
            Command::Start(config) => {
                member.started = Some(event);
                for topic in config.subscriptions.keys() {
                    member.subscriptions.confirm(topic, commanded, event);
                }
            }
            Command::Subscribe { topic, .. } | Command::Unsubscribe { topic } => {
                member.subscriptions.confirm(topic, commanded, event)
            }
            Command::Stop => {
                (member.stopped, member.gone) = (Some(event), member.gone.or(Some(event)))
            }
            Command::Suspend => {
                let will_resume = pending.iter().any(|(.., later)| **later == Command::Resume);
                member.suspensions.extend((!will_resume).then_some((event, None)));
            }
            Command::Resume => {}
        }
    }

    fn process_changed(&mut self, event: EventId, process: &str, change: &ProcessChange) {
        if change.is_end() {
            let ended: Vec<_> = self.members.in_process(process, event).map(|it| it.id).collect();
            for id in ended {
                let member = &mut self.members.all[id];
                member.ending.get_or_insert(event);
                member.gone.get_or_insert(event);
                self.pending.remove(member.name());
            }
        }
    }

    fn heartbeat(
        &mut self,
        sent: EventId,
        process: &str,
        server: &'h Name,
        client_id: &'h Name,
        groups: &'h [Registration],
    ) {
        for registration in groups {
            if let Some(member) = self.sender(process, &registration.group, sent) {
                let lists_topics =
                    |it: &Heartbeat| it.is_abridged || !it.registration.subscriptions.is_empty();
                let is_abridged = registration.subscriptions.is_empty()
                    && member.heartbeats.last().is_some_and(lists_topics);
                member.heartbeats.push(Heartbeat {
                    sent,
                    server,
                    client_id,
                    registration,
                    is_abridged,
                });
            }
        }
    }

    fn notice(&mut self, event: EventId, process: &str, notice: &'h Notice, is_withheld: bool) {
        match notice {
            Notice::MembersChanged { group } => {
                if let Some(member) = self.sender(process, group, event).filter(|_| !is_withheld) {
                    member.notices.push(event);
                }
            }
            Notice::Reset { group, topic, offsets } => {
                if let Some(member) = self.sender(process, group, event) {
                    member.resets.push(Reset { ordered: event, topic, offsets });
                }
            }
            Notice::Other { .. } => {}
        }
    }

    fn sender(&mut self, process: &str, group: &str, at: EventId) -> Option<&mut Incarnation<'h>> {
        let id = self.members.sender(process, group, at)?.id;
        Some(&mut self.members.all[id])
    }
}
