//! Infers tenures from the chain of pulls on each queue.

use smallvec::SmallVec;

use super::build::Builder;
use super::summary::Summary;
use super::tenure::Commit;
use super::views::same_queues;
use super::{Exchange, Lane, Ledger, NEVER, Opened, Record, Share, Tenure, Trouble, Wanted};
use crate::history::{Answer, Pull, Pulled, Request, code};
use crate::names::Queue;

impl<'h> Builder<'_, 'h> {
    pub fn lane(&mut self, life: usize, queue: &'h Queue) -> usize {
        let (lanes, reader) = (&mut self.ledger.lanes, self.ledger.lives[life].reader());
        *self.ledger.lives[life].lanes.entry(queue).or_insert_with(|| {
            let (tenures, queries, commits, overshoots) = Default::default();
            let first_of_reader = *self.first_lanes.entry((reader, queue)).or_insert(lanes.len());
            lanes.push(Lane {
                life,
                queue,
                first_of_reader,
                tenures,
                queries,
                commits,
                overshoots,
                unused_queries: 0,
            });
            lanes.len() - 1
        })
    }

    pub fn commit(&mut self, life: usize, queue: &'h Queue, offset: i64, on_pull: bool) {
        let lane = self.lane(life, queue);
        self.ledger.lanes[lane].commits.push(Commit { ix: self.ix, offset, on_pull });
    }

    pub fn pull(&mut self, life: usize, pull: &'h Pull, exchange: usize) {
        let (ix, lane_id) = (self.ix, self.lane(life, &pull.queue));
        let opened = self.ledger.opens(&self.ledger.lanes[lane_id], pull.offset, ix);
        let straggles =
            opened.is_none() && self.ledger.straggles(&self.ledger.lanes[lane_id], pull.offset, ix);
        let ledger = &mut *self.ledger;
        let lane = &mut ledger.lanes[lane_id];
        lane.commits.extend(pull.commit.map(|offset| Commit { ix, offset, on_pull: true }));
        if straggles {
            return;
        }
        if let Some(opened) = opened {
            if let Some(previous) = lane.tenures.last().map(|&id| &mut ledger.tenures[id])
                && previous.held_until == NEVER
            {
                previous.held_until =
                    previous.pulls.last().map_or(ix, |&last| ledger.exchanges[last].ix);
            }
            let queries = lane.unused_queries..lane.queries.len();
            let (pulls, records, dues, start) = (Vec::new(), Vec::new(), Vec::new(), pull.offset);
            lane.unused_queries = queries.end;
            lane.tenures.push(ledger.tenures.len());
            let holder = (ledger.lives[life].name(), lane.queue);
            ledger.tenures.push(Tenure {
                lane: lane_id,
                previous: self.latest_tenures.insert(holder, ledger.tenures.len()),
                opened,
                queries,
                ix,
                start,
                pulls,
                records,
                calls: Vec::new(),
                held_until: NEVER,
                dues,
                summary: Summary::default(),
            });
        }
        let Some(&id) = lane.tenures.last() else { return };
        ledger.exchanges[exchange].tenure = Some(id);
        ledger.summarise_gap(id, ix);
        ledger.tenures[id].pulls.push(exchange);
        ledger.tenures[id].summary.note_offset(pull.offset);
        let held_until = ledger.tenures[id].held_until;
        // A broadcasting client asks for no offset when a queue comes back.
        let was_unrouted = || {
            let newest =
                ledger.routes_at(&ledger.lives[life], &pull.queue.topic, held_until).next();
            newest.is_some_and(|route| !Share::all(route).contains(&pull.queue))
        };
        if let Some(previous) =
            ledger.tenures[id].pulls.iter().nth_back(1).map(|&it| &ledger.exchanges[it])
            && held_until != NEVER
            && !previous.is_moved()
            && (ledger.between(previous.ix, ix) > super::IDLE
                || (ledger.lives[life].broadcasting && (previous.replied() > ix || was_unrouted()))
                || pull.offset != ledger.next_in_chain(previous, ix))
        {
            let (process, doubt) = (ledger.lives[life].process, ledger.window(held_until, ix));
            ledger.troubles.add(Trouble::Reopened, Some(process), doubt.from, doubt.to);
        }
        if opened.is_some()
            || (held_until != NEVER && ledger.between(held_until, ix) > ledger.slack)
        {
            // It has outlived the doubt, unless the reason still stands.
            ledger.tenures[id].held_until =
                if ledger.is_owned(life, &pull.queue, ix) { NEVER } else { ix };
        }
    }

    /// Notes that from now on the client may have dropped the queues that `lost` picks.
    pub fn doubt_tenures(&mut self, life: usize, lost: impl Fn(&Ledger<'h>, &Queue) -> bool) {
        let ledger = &*self.ledger;
        let lanes = ledger.lives[life].lanes.values().map(|&lane| &ledger.lanes[lane]);
        let latest = lanes.filter_map(|lane| Some((*lane.tenures.last()?, lane.queue)));
        let doubted: Vec<_> = latest
            .filter(|&(id, queue)| ledger.tenures[id].held_until == NEVER && lost(ledger, queue))
            .collect();
        for (id, _) in doubted {
            self.ledger.tenures[id].held_until = self.ix;
        }
    }

    pub fn follow_reply(&mut self, id: usize) {
        let (ix, exchange) = (self.ix, &self.ledger.exchanges[id]);
        let process = exchange.process;
        match (exchange.request, exchange.answer(), exchange.life) {
            (Request::Pull(_), Some(Answer::Pulled(pulled)), _) => self.received(id, pulled),
            (Request::Members { .. }, None, Some(life)) => self.doubt_tenures(life, |_, _| true),
            (Request::Members { .. }, Some(Answer::Members(members)), Some(id)) => {
                self.doubt_tenures(id, |ledger, queue| {
                    !ledger.is_shared_out(id, queue, members, ix)
                });
            }
            (Request::Lock { queues, .. }, answer, Some(life)) => {
                let granted = |queue: &Queue| matches!(answer, Some(Answer::Locked(it)) if it.contains(queue));
                self.doubt_tenures(life, |_, queue| queues.contains(queue) && !granted(queue));
            }
            (Request::Route { topic }, Some(Answer::Route(route)), _) => {
                let asked = self.ledger.route_inquiries(process, topic);
                let earlier =
                    self.ledger.in_hand(asked, ix.just_before()).find_map(Exchange::route);
                if earlier.is_some_and(|earlier| !same_queues(earlier, route)) {
                    for life in self.running_in(process) {
                        self.doubt_tenures(life, |_, queue| queue.topic == *topic);
                    }
                }
            }
            _ => {}
        }
    }

    fn withdraw_unrepeated(&mut self, tenure: usize, pull: usize, pulled: &Pulled) {
        let ledger = &mut *self.ledger;
        let Some(asked) = ledger.exchanges[pull].pull() else { return };
        for &id in ledger.tenures[tenure].records.iter().rev() {
            let record = &mut ledger.records[id];
            if record.wire.offset < asked.offset {
                break;
            }
            let repeated = pulled.records.iter().any(|it| it.offset == record.wire.offset);
            record.withdrawn |= record.pull < pull && record.wire.offset < pulled.next && !repeated;
        }
    }

    fn received(&mut self, pull: usize, pulled: &'h Pulled) {
        let exchange = &self.ledger.exchanges[pull];
        let (Some(id), process) = (exchange.tenure, exchange.process) else { return };
        if exchange.is_moved() {
            let tenure = &mut self.ledger.tenures[id];
            tenure.held_until = tenure.held_until.min(self.ix);
            self.brief_trouble(Trouble::Repositioned, process, 0);
        }
        self.withdraw_unrepeated(id, pull, pulled);
        let broker = self.ledger.queue(&self.ledger.tenures[id]).broker.as_str();
        for wire in &pulled.records {
            let ledger = &mut *self.ledger;
            let tenure = &mut ledger.tenures[id];
            if tenure
                .records
                .last()
                .is_some_and(|&last| ledger.records[last].wire.offset >= wire.offset)
            {
                continue;
            }
            let record = ledger.records.len();
            tenure.records.push(record);
            if self.sent_back.binary_search(&wire.commit_log_offset).is_ok() {
                self.by_position.insert((wire.commit_log_offset, process, broker), record);
            }

            ledger.records.push(Record {
                wire: wire.clone(),
                tenure: id,
                pull,
                received: self.ix,
                wanted: Wanted::Maybe,
                withdrawn: false,
                has_lookalike: false,
                shown_as_stored: false,
                completes: false,
                ends_batch: None,
                body_length: 0,
                calls: SmallVec::new(),
                hand_backs: Vec::new(),
                settled: NEVER,
                surely_settled: NEVER,
                safe: NEVER,
                passed: NEVER,
            });
            ledger.list_record(record);
        }
    }
}

impl<'h> Ledger<'h> {
    /// Where the pull after `previous`, sent at `ix`, belongs.
    pub fn next_in_chain(&self, previous: &Exchange, ix: super::Ix) -> i64 {
        let answered = previous.pulled().filter(|_| previous.replied() < ix);
        answered.map(|pulled| pulled.next).or(previous.pull().map(|pull| pull.offset)).unwrap_or(0)
    }

    /// Why a pull at `offset` opens a tenure, or `None` if it continues the lane's latest.
    fn opens(&self, lane: &Lane, offset: i64, ix: super::Ix) -> Option<Opened> {
        let Some(tenure) = self.tenures_in(lane).next_back() else { return Some(Opened::First) };
        let previous = self.exchanges_at(&tenure.pulls).next_back()?;
        let moved = previous.is_moved();
        let doubted = tenure.held_until != NEVER;
        let follows = offset == self.next_in_chain(previous, ix) && !moved;
        // A client that gave up on the reply asks again.
        let repeats = || {
            previous.pull().is_some_and(|pull| pull.offset == offset)
                && !self.was_called(tenure, offset)
        };
        // Under a new filter the same pull brings other records.
        let life = &self.lives[lane.life];
        let refiltered = life.broadcasting
            && previous.replied() < ix
            && life
                .subscriptions
                .to(&lane.queue.topic)
                .last()
                .is_some_and(|it| it.from > previous.replied());
        // A broadcasting client reopens a queue without a query, and has no other cause to ask again.
        let starts_over = || life.broadcasting && doubted && !moved && self.surely_heard(previous);
        let continues = follows || (repeats() && !refiltered && !starts_over());

        let recent = |query: &&Exchange| {
            query.ix > previous.ix || self.between(query.ix, previous.ix) <= self.slack
        };
        let mut queries =
            self.exchanges_at(&lane.queries[lane.unused_queries..]).rev().take_while(recent);
        let is_own = |query: &Exchange| matches!(query.request, Request::QueryOffset { .. });
        // The other queries name no group, so on their own they may be another consumer's.
        let asked = self.lives[lane.life].broadcasting || queries.clone().any(is_own);
        let is_prompt = |since| since < ix && self.between(since, ix) <= self.slack;
        // In a shared process, the pull must come on the heels of the answer, and of nothing else.
        let led_here = |query: &Exchange| {
            query.offset() == Some(offset)
                && (!self.processes[life.process].is_shared
                    || (is_prompt(query.replied()) && !is_prompt(previous.replied())))
        };
        let reopens = asked
            && queries.any(|query| {
                let from_nothing = (query.code() == Some(code::NOTHING_STORED)).then_some(0);
                let straggler = self.between(query.ix, ix) <= self.slack
                    && query.offset().or(from_nothing) != Some(offset);
                match (is_own(query), doubted) {
                    (true, false) => !continues || query.offset() == Some(offset),
                    (true, true) => !continues || !straggler,
                    (false, true) => !continues || led_here(query),
                    (false, false) => !continues,
                }
            });
        let cause = match (moved, doubted) {
            (true, _) => Opened::AfterMove,
            (_, true) => Opened::AfterDoubt,
            _ => Opened::WithoutCause,
        };
        (reopens || (doubted && !continues)).then_some(cause)
    }

    /// Whether a pull at `offset` comes from the tenure before the lane's latest. A client that
    /// looks at a queue and then pauses, as after an error, sends one more after dropping it.
    fn straggles(&self, lane: &Lane, offset: i64, ix: super::Ix) -> bool {
        let mut tenures = self.tenures_in(lane).rev();
        let (Some(latest), Some(dropped)) = (tenures.next(), tenures.next()) else { return false };
        let fits = |tenure: &Tenure| {
            self.exchanges_at(&tenure.pulls).next_back().is_some_and(|last| {
                offset == self.next_in_chain(last, ix)
                    || last.pull().is_some_and(|pull| pull.offset == offset)
            })
        };
        self.between(latest.ix, ix) <= super::IDLE && fits(dropped) && !fits(latest)
    }

    fn was_called(&self, tenure: &Tenure, from_offset: i64) -> bool {
        tenure
            .records
            .iter()
            .rev()
            .map(|&id| &self.records[id])
            .take_while(|it| it.wire.offset >= from_offset)
            .any(|it| !it.calls.is_empty())
    }

    /// Whether the queue falls to the client by this member list, whichever route it uses.
    fn is_shared_out(
        &self,
        life: usize,
        queue: &Queue,
        members: &[crate::names::Name],
        ix: super::Ix,
    ) -> bool {
        let life = &self.lives[life];
        let mut routes = self.routes_at(life, &queue.topic, ix);
        life.client_id
            .is_some_and(|id| routes.all(|route| Share::of(id, members, route).contains(queue)))
    }

    /// Whether nothing that the client knows at `ix` tells it to drop the queue.
    fn is_owned(&self, id: usize, queue: &Queue, ix: super::Ix) -> bool {
        let life = &self.lives[id];
        let members = self.in_hand(&life.member_lists, ix).find_map(Exchange::members);
        let reset =
            life.resets.last().is_some_and(|reset| self.between(reset.ix, ix) < super::IDLE);
        life.subscribes(&queue.topic, ix, ix)
            && !reset
            && self.routes_at(life, &queue.topic, ix).all(|route| Share::all(route).contains(queue))
            && members.is_none_or(|members| {
                life.broadcasting || self.is_shared_out(id, queue, members, ix)
            })
    }
}
