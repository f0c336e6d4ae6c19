//! Files each request and its reply under the life, lane or record that it concerns.

use smallvec::SmallVec;

use super::ahead::append;
use super::build::{Awaited, Builder, first_equal};
use super::exchange::Gist;
use super::{Exchange, HandBack, Inquiries, Ledger, Pull, Reply, Row};
use crate::history::{Answer, ConnectionId, ExchangeId, Request};
use crate::names::{Name, Queue, RETRY_PREFIX};

impl<'h> Builder<'_, 'h> {
    pub fn request(
        &mut self,
        process: &'h Name,
        (server, connection): (&'h Name, ConnectionId),
        exchange: ExchangeId,
        request: &'h Request,
    ) {
        let (process, server) = (self.process(process), self.server(server));
        let life = group_of(request).and_then(|group| self.life_in(process, group));
        let life = life.map(|life| self.earlier_sender(life, request).unwrap_or(life));
        if let (Request::Pull(sent), Some(life)) = (request, life)
            && let Some(tenure) =
                self.pull(life, sent, Pull::new(self.ix, sent, server, connection))
        {
            let position = self.ledger.tenures[tenure].pulls.len() - 1;
            *self.awaiting_reply.entry(exchange) =
                Some(Awaited::Pull { tenure: tenure as Row, position: position as u32 });
            return;
        }
        let id = self.ledger.exchanges.len();
        let link = (self.ledger.servers[server], connection);
        append(&mut self.ledger.exchanges, Exchange::new(self.ix, (process, life), link, request));
        *self.awaiting_reply.entry(exchange) = Some(Awaited::Exchange(id as Row));
        self.follow_request(id);
    }

    pub fn reply(&mut self, exchange: ExchangeId, reply: Reply<'h>) {
        match self.awaiting_reply.entry(exchange).take() {
            Some(Awaited::Pull { tenure, position }) => {
                self.pulled(tenure as usize, position as usize, reply)
            }
            Some(Awaited::Exchange(id)) => {
                let id = id as usize;
                let exchange = &mut self.ledger.exchanges[id];
                exchange.answer(reply);
                if let (Some(Answer::Locked(queues)), Some(life), asked) =
                    (reply.answer, exchange.life, exchange.ix)
                {
                    self.grant(life, asked, queues);
                }
                self.list_reply(id);
                self.follow_reply(id, reply.answer);
            }
            None => {}
        }
    }

    fn server(&mut self, name: &'h Name) -> usize {
        let servers = &mut self.ledger.servers;
        servers.iter().position(|&server| server == name).unwrap_or_else(|| {
            servers.push(name);
            servers.len() - 1
        })
    }

    fn list_reply(&mut self, id: usize) {
        let Some(mut inquiries) = self.inquiries_of(id).map(std::mem::take) else { return };
        let exchanges = &mut self.ledger.exchanges;
        // Equal answers share one, which then stays in the processor's cache.
        let previous = inquiries.answered.last().map(|it| it.gist);
        exchanges[id].gist = match (previous, exchanges[id].gist) {
            (Some(previous), gist) if previous == gist => previous,
            (_, Gist::Members(list)) => Gist::Members(first_equal(&mut self.member_lists, list)),
            (_, gist) => gist,
        };
        inquiries.reply(self.ledger, id);
        if let Some(place) = self.inquiries_of(id) {
            *place = inquiries;
        }
    }

    fn inquiries_of(&mut self, id: usize) -> Option<&mut Inquiries<'h>> {
        let Exchange { process, life, request, .. } = self.ledger.exchanges[id];
        match request {
            Request::Route { topic } => {
                self.ledger.processes[process].routes.get_mut(topic.as_str())
            }
            Request::Members { .. } => Some(&mut self.ledger.lives[life?].member_lists),
            _ => None,
        }
    }

    fn follow_request(&mut self, id: usize) {
        let Exchange { process, life, server, request, .. } = self.ledger.exchanges[id];
        match (request, life) {
            (Request::Route { topic }, _) => {
                self.ledger.processes[process].routes.entry(topic).or_default().ask(self.ix, id)
            }
            (Request::Heartbeat { client_id, groups }, _) => {
                groups.iter().for_each(|it| self.heartbeat(id, client_id, it))
            }
            (
                Request::MaxOffset { queue }
                | Request::MinOffset { queue }
                | Request::SearchOffset { queue, .. },
                _,
            ) => self.query_without_group(process, queue, id),
            (Request::QueryOffset { queue, .. }, Some(life)) => self.query(life, queue, id),
            (Request::Commit { queue, offset, .. }, Some(life)) => {
                self.commit(life, queue, *offset, false)
            }

            (Request::SendBack { commit_log_offset, .. }, Some(life)) => {
                let record = self.sent_back(life, server, *commit_log_offset);
                self.hand_back(record, id);
            }
            (Request::Send(copy), Some(life)) => {
                self.ledger.full_copies.push(id);
                let joined = copy
                    .message
                    .and_then(|message| self.copied(life, message, copy.reconsume_times));
                if let Some((message, (_, is_guessed))) = copy.message.zip(joined) {
                    self.ledger.full_copies_by_message.entry(message).or_default().push(id);
                    self.ledger.exchanges[id].is_guessed = is_guessed;
                    if is_guessed {
                        self.ledger.guessed_copies.entry(message).or_default().push(id);
                    }
                }
                self.hand_back(joined.map(|(record, _)| record), id);
            }
            (Request::Members { .. }, Some(life)) => {
                self.ledger.lives[life].member_lists.ask(self.ix, id)
            }
            (Request::Lock { client_id, queues, .. }, Some(life)) => {
                self.ledger.lives[life].locks.push(id);
                self.ledger.lives[life].note_id(client_id);
                self.lock(life, queues);
            }
            (Request::Unlock { queues, .. }, Some(life)) => self.unlock(life, queues),
            (Request::Unregister { .. }, Some(life)) => {
                self.ledger.lives[life].unregisters.push(id)
            }
            _ => {}
        }
    }

    /// Any consumer of the process may have asked. A rebalance may go on after the command to stop.
    fn query_without_group(&mut self, process: usize, queue: &'h Queue, id: usize) {
        for life in self.lives_in(process) {
            let asker = &self.ledger.lives[life];
            if self.ledger.between(asker.ending, self.ix) <= super::IDLE
                && asker.ever_reads(&queue.topic)
            {
                self.query(life, queue, id);
            }
        }
    }

    fn query(&mut self, life: usize, queue: &'h Queue, exchange: usize) {
        let lane = self.lane(life, queue);
        self.ledger.lanes[lane].queries.push(exchange);
    }

    fn hand_back(&mut self, record: Option<Row>, exchange: usize) {
        let Some(record) = record else { return self.ledger.stray_send_backs.push(exchange) };
        let Ledger { records, hand_backs, .. } = self.ledger;
        let record = &mut records[record];
        let row = *record.hand_backs.get_or_insert_with(|| hand_backs.add(SmallVec::new()));
        hand_backs[row].push(HandBack {
            ix: self.ix,
            exchange,
            after: record.calls.last().copied(),
        });
    }
}

fn group_of(request: &Request) -> Option<&str> {
    match request {
        Request::Members { group }
        | Request::QueryOffset { group, .. }
        | Request::Commit { group, .. }
        | Request::SendBack { group, .. }
        | Request::Lock { group, .. }
        | Request::Unlock { group, .. } => Some(group),
        Request::Unregister { group, .. } => group.as_deref(),
        Request::Pull(pull) => Some(&pull.group),
        Request::Send(copy) => copy.topic.strip_prefix(RETRY_PREFIX),
        _ => None,
    }
}
