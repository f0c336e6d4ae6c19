//! One run of one consumer, from its start to its stop.

use std::collections::BTreeMap;
use std::rc::Rc;

use smallvec::SmallVec;
use strum::VariantArray;

use super::search::before;
use super::subscriptions::Subscriptions;
use super::{Heartbeat, Inquiries, Ix, Ledger, Locking, Ms, NEVER, View};
use crate::names::{Name, Queue, retry_topic};
use crate::scenario::{Member, Setting, StartFrom, Value};

/// The number of retries that an unset limit means to a concurrent listener.
const DEFAULT_MAX_RETRIES: u64 = 16;

/// The numbers of a member's settings, in the order of [`Setting`].
type Numbers = [Option<u64>; Setting::VARIANTS.len()];

pub struct Life<'h> {
    pub member: &'h Member,
    pub process: usize,
    /// The same consumer's life before this one.
    pub previous: Option<usize>,
    /// The same for all lives of one reader.
    pub reader_number: usize,
    pub broadcasting: bool,
    pub orderly: bool,
    pub start_from: Option<StartFrom>,
    /// The retry limit, if it is known. An orderly listener's may be `u64::MAX`.
    pub max_retries: Option<u64>,
    pub retry_topic: Name,
    pub commanded: Ix,
    pub started: Ix,
    pub refused: Ix,
    /// When it was told to stop, was refused its start, or lost its process.
    pub ending: Ix,
    /// When a clean stop completed.
    pub stopped: Ix,
    /// Until when it was the only member of its group.
    pub alone_until: Ix,
    pub client_id: Option<&'h Name>,
    pub subscriptions: Subscriptions<'h>,
    /// From each completed suspend to the command to resume.
    pub suspensions: Vec<(Ix, Ix)>,
    /// The first id in one of its heartbeats or requests for locks, and whether a later one differed.
    first_id: Option<&'h Name>,
    pub has_several_ids: bool,
    pub heartbeats: Vec<Heartbeat<'h>>,
    /// Whether a fault hit one of those.
    pub heartbeat_faulted: bool,
    pub member_lists: Inquiries<'h>,
    pub locks: Vec<usize>,
    pub(super) lockings: BTreeMap<&'h Queue, Locking>,
    pub unregisters: SmallVec<[usize; 2]>,
    /// How many listener calls it made.
    pub calls: usize,
    /// If its listener is orderly, when those began, and when they ended. Both rise.
    pub(super) orderly_starts: Vec<Ix>,
    pub(super) orderly_ends: Vec<Ix>,
    /// When a broker said that the membership changed.
    pub notices: Vec<Ix>,
    pub resets: Vec<Reset<'h>>,
    pub lanes: BTreeMap<&'h Queue, usize>,
    /// Under clustering, its views on each topic that it reads.
    pub views: Vec<View<'h>>,
    numbers: Rc<Numbers>,
}

/// A broker's order to reset a topic's offsets.
pub struct Reset<'h> {
    pub ix: Ix,
    pub topic: &'h Name,
    pub offsets: &'h [(Queue, i64)],
}

/// Who is owed a message: a clustering group, or one broadcasting member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reader<'h> {
    pub group: &'h Name,
    pub consumer: Option<&'h Name>,
}

impl<'h> Life<'h> {
    /// It shares what it can with the life before it, so that this stays in the processor's cache.
    pub(super) fn new(
        member: &'h Member,
        previous: Option<&Self>,
        process: usize,
        commanded: Ix,
    ) -> Self {
        let (member, numbers) = match previous.filter(|it| it.member == member) {
            Some(alike) => (alike.member, alike.numbers.clone()),
            None => {
                let number = |position| member.settings.number(Setting::VARIANTS[position]);
                (member, Rc::new(std::array::from_fn(number)))
            }
        };
        Self {
            member,
            process,
            previous: None,
            reader_number: 0,
            broadcasting: member.settings.broadcasting(),
            orderly: member.settings.orderly(),
            start_from: member.settings.start_from(),
            max_retries: max_retries(member),
            retry_topic: retry_topic(&member.group),
            commanded,
            started: NEVER,
            refused: NEVER,
            ending: NEVER,
            stopped: NEVER,
            alone_until: NEVER,
            client_id: None,
            subscriptions: Subscriptions::default(),
            suspensions: Vec::new(),
            first_id: None,
            has_several_ids: false,
            heartbeats: Vec::new(),
            heartbeat_faulted: false,
            member_lists: Inquiries::default(),
            locks: Vec::new(),
            lockings: BTreeMap::new(),
            unregisters: SmallVec::new(),
            calls: 0,
            orderly_starts: Vec::new(),
            orderly_ends: Vec::new(),
            notices: Vec::new(),
            resets: Vec::new(),
            lanes: BTreeMap::new(),
            views: Vec::new(),
            numbers,
        }
    }

    pub(super) fn note_id(&mut self, id: &'h Name) {
        self.has_several_ids |= *self.first_id.get_or_insert(id) != id;
    }

    pub fn name(&self) -> &'h Name {
        &self.member.name
    }

    pub fn reader(&self) -> Reader<'h> {
        Reader {
            group: &self.member.group,
            consumer: self.broadcasting.then_some(&self.member.name),
        }
    }

    /// Whether its failures go back to the broker one by one.
    pub fn sends_back(&self) -> bool {
        !self.broadcasting && !self.orderly
    }

    /// Whether it still ran when the history ended.
    pub fn survives(&self) -> bool {
        self.started != NEVER && self.ending == NEVER
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.started < other.ending && other.started < self.ending
    }

    /// The setting's number, if it is known and set.
    pub fn known(&self, setting: Setting) -> Option<u64> {
        self.numbers[setting as usize]
    }

    /// A period for an allowance. An unknown one counts as twice the usual.
    pub fn millis(&self, setting: Setting) -> Ms {
        self.known(setting)
            .or(setting.definition().default.number().map(|usual| usual * 2))
            .unwrap_or(0)
    }

    /// Whether it surely subscribed to `topic` for the whole of `from..to`, with one expression.
    pub fn subscribes(&self, topic: &str, from: Ix, to: Ix) -> bool {
        let all = self.subscriptions.to(topic);
        let latest = before(all, |it| it.from, from.just_after()).last();
        self.reads_retries_on(topic) || latest.is_some_and(|it| to <= it.doubted)
    }

    pub fn ever_reads(&self, topic: &str) -> bool {
        self.reads_retries_on(topic) || !self.subscriptions.to(topic).is_empty()
    }

    fn reads_retries_on(&self, topic: &str) -> bool {
        !self.broadcasting && self.retry_topic == topic
    }

    /// Every topic that it ever reads, with when that surely began and when it may have ended.
    pub fn topics(&self) -> impl Iterator<Item = (&Name, Ix, Ix)> {
        let retry = (!self.broadcasting).then_some((&self.retry_topic, self.started, self.ending));
        self.subscriptions
            .iter()
            .map(|it| (it.topic, it.sure, it.doubted.min(self.ending)))
            .chain(retry)
    }
}

fn max_retries(member: &Member) -> Option<u64> {
    match member.settings.get(Setting::MaxRetries)? {
        Value::Unset if member.settings.orderly() => Some(u64::MAX),
        Value::Unset => Some(DEFAULT_MAX_RETRIES),
        value => value.number(),
    }
}

impl<'h> Ledger<'h> {
    pub fn lives_of<'l>(&'l self, group: &'l str) -> impl Iterator<Item = &'l Life<'h>> + Clone {
        self.lives.iter().filter(move |life| life.member.group == group)
    }

    /// The same consumer's earlier lives, newest first.
    pub fn earlier_lives<'l>(
        &'l self,
        life: &Life,
    ) -> impl Iterator<Item = &'l Life<'h>> + use<'l, 'h> {
        std::iter::successors(life.previous, |&id| self.lives[id].previous)
            .map(|id| &self.lives[id])
    }

    /// The lives that began after an event.
    pub fn lives_after(&self, ix: Ix) -> impl Iterator<Item = &Life<'h>> {
        self.lives[self.lives.partition_point(|it| it.commanded <= ix)..].iter()
    }

    /// The members of a life's group that were started while it ran.
    pub fn joiners<'l>(&'l self, life: &'l Life<'h>) -> impl Iterator<Item = &'l Life<'h>> {
        let during =
            self.lives_after(life.commanded).take_while(|other| other.commanded < life.ending);
        during.filter(|other| other.member.group == life.member.group && life.overlaps(other))
    }

    /// Two members of the group that ran at once and are `alike`.
    pub fn pair_in(&self, group: &str, alike: impl Fn(&Life, &Life) -> bool) -> Option<(Ix, Ix)> {
        self.lives_of(group).find_map(|one| {
            let other = self.joiners(one).find(|other| alike(one, other))?;
            Some((one.commanded, other.commanded))
        })
    }

    /// Two clustering members that ran at once under one client id.
    pub fn twins(&self, group: &str) -> Option<(Ix, Ix)> {
        self.pair_in(group, |one, other| {
            !one.broadcasting && one.client_id.is_some() && one.client_id == other.client_id
        })
    }

    /// A clustering and a broadcasting member that ran at once.
    pub fn mixed_modes(&self, group: &str) -> Option<(Ix, Ix)> {
        self.pair_in(group, |one, other| one.broadcasting != other.broadcasting)
    }

    /// A member that runs at some time in `from..to` without `topic`, and so upsets its readers.
    pub fn member_without<'l>(
        &'l self,
        group: &'l str,
        topic: &str,
        from: Ix,
        to: Ix,
    ) -> Option<&'l Life<'h>> {
        self.lives_of(group).find(|life| {
            life.commanded < to
                && from <= life.ending
                && !life.subscribes(topic, from.max(life.commanded), to.min(life.ending))
        })
    }
}
