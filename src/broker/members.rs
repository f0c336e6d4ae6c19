//! Who is in each group, and the one table of subscriptions that its members share.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use super::catalogue::Topic;
use super::filter::Filter;
use super::service::{Answer, Peer, Refusal};
use super::state::Broker;
use crate::names::{Name, retry_topic};
use crate::wire::{
    ConsumeFrom, ConsumeType, Encoding, Frame, GroupConnections, GroupHeader, Heartbeat, Language,
    MemberConnection, MemberList, MessageModel, Subscription, Unregister, request, response,
};

const SILENCE_LIMIT: Duration = Duration::from_secs(120);
const SWEEP_PERIOD: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Membership {
    /// Only those that have a member.
    pub groups: BTreeMap<Name, Group>,
    /// The groups that each connection has joined.
    joined_by: BTreeMap<u64, BTreeSet<Name>>,
    /// Every topic that a heartbeat has named.
    pub named_topics: BTreeSet<Name>,
    /// Each group and topic for which a pull has brought its own subscription.
    pub attached: BTreeSet<(Name, Name)>,
}

#[derive(Default)]
pub struct Group {
    /// By connection, so that one client id can be there twice.
    members: BTreeMap<u64, Member>,
    pub subscriptions: BTreeMap<Name, Rc<Filter>>,
    pub model: MessageModel,
    consume_type: ConsumeType,
    from: ConsumeFrom,
}

struct Member {
    peer: Peer,
    client_id: Name,
    language: Language,
    version: i32,
    encoding: Encoding,
    swept_at: Duration,
}

impl Group {
    /// Sends each member a request that wants no reply.
    pub fn tell(&self, request: &Frame) {
        for member in self.members.values() {
            member.peer.send(Frame { encoding: member.encoding, ..request.clone().one_way() });
        }
    }

    /// Sends a request to the first member with this id, and returns the id of its connection.
    pub fn ask(&self, client_id: &str, request: Frame) -> Option<u64> {
        let member = self.members.values().find(|member| member.client_id == client_id)?;
        member.peer.send(Frame { encoding: member.encoding, ..request });
        Some(member.peer.id)
    }

    pub fn client_ids(&self) -> Vec<Name> {
        self.members.values().map(|member| member.client_id.clone()).collect()
    }

    /// Returns whether the set of topics changed.
    fn subscribe(&mut self, subscriptions: Vec<Subscription>) -> bool {
        let before = self.subscriptions.len();
        let named: BTreeSet<_> = subscriptions.iter().map(|new| &new.topic).collect();
        self.subscriptions.retain(|topic, _| named.contains(topic));
        let kept = self.subscriptions.len();
        for new in subscriptions {
            let old = self.subscriptions.get(&new.topic);
            if old.is_none_or(|old| new.version > old.subscription().version) {
                self.subscriptions.insert(new.topic.clone(), Filter::new(new));
            }
        }
        kept != before || kept != self.subscriptions.len()
    }
}

impl Broker {
    pub fn heartbeat(&mut self, peer: &Peer, request: &Frame) -> Answer {
        let Heartbeat { client_id, consumers } = request.json()?;
        self.memory.producers.register(peer, request)?;
        let swept_at = self.ticks(SWEEP_PERIOD).after(self.now() + SILENCE_LIMIT);
        self.alarm.ring_by(swept_at);
        for consumer in consumers {
            let config = self.ensure_group(&consumer.group);
            self.ensure_topic(
                &retry_topic(&consumer.group),
                Topic::with_queues(config.retry_queues),
            );
            let Membership { groups, joined_by, named_topics, .. } = &mut self.memory.membership;
            joined_by.entry(peer.id).or_default().insert(consumer.group.clone());
            named_topics.extend(consumer.subscriptions.iter().map(|named| named.topic.clone()));
            let group = groups.entry(consumer.group.clone()).or_default();
            (group.model, group.consume_type) = (consumer.model, consumer.consume_type);
            group.from = consumer.from;
            let Frame { language, version, encoding, .. } = *request;
            let (peer, client_id) = (peer.clone(), client_id.clone());
            let member = Member { peer, client_id, language, version, encoding, swept_at };
            let joined = group.members.insert(member.peer.id, member).is_none();
            let topics_changed = group.subscribe(consumer.subscriptions);
            if (joined || topics_changed) && config.notify_members {
                self.notify(&consumer.group);
            }
        }
        Ok(request.success())
    }

    pub fn unregister(&mut self, peer: &Peer, request: &Frame) -> Answer {
        self.memory.producers.unregister(peer, request)?;
        if let Some(group) = request.header::<Unregister>()?.group {
            self.leave(&group, peer);
            if self.ensure_group(&group).notify_members {
                self.notify(&group);
            }
        }
        Ok(request.success())
    }

    pub fn drop_connection(&mut self, peer: &Peer) {
        self.memory.producers.disconnect(peer);
        for group in self.memory.membership.joined_by.remove(&peer.id).unwrap_or_default() {
            if self.leave(&group, peer) {
                // A real broker does not consult the group's own flag here.
                self.notify(&group);
            }
        }
    }

    /// Returns whether `peer` was a member.
    fn leave(&mut self, name: &Name, peer: &Peer) -> bool {
        let groups = &mut self.memory.membership.groups;
        let Some(group) = groups.get_mut(name) else { return false };
        let was_member = group.members.remove(&peer.id).is_some();
        if group.members.is_empty() {
            groups.remove(name);
        }
        was_member
    }

    /// Hangs up on members whose heartbeats have stopped, and tells nobody.
    pub fn expire_members(&mut self, now: Duration) {
        self.memory.membership.groups.retain(|_, group| {
            group.members.retain(|_, member| {
                let silent = self.alarm.is_due(member.swept_at, now);
                if silent {
                    member.peer.outbox.abort();
                }
                !silent
            });
            !group.members.is_empty()
        });
    }

    fn notify(&self, name: &Name) {
        let Some(group) = self.live_group(name) else { return };
        let skipped = self.is_five() && group.model == MessageModel::Broadcasting;
        if self.site.settings.notify_members && !skipped {
            let header = GroupHeader { group: name.clone() };
            group.tell(&Frame::request(request::MEMBERS_CHANGED).with_header(&header));
        }
    }

    pub fn live_group(&self, name: &str) -> Option<&Group> {
        self.memory.membership.groups.get(name)
    }

    pub fn member_list(&self, request: &Frame) -> Answer {
        let GroupHeader { group: name } = request.header()?;
        let group = self.live_group(&name).ok_or_else(|| Refusal::error(no_members(&name)))?;
        let mut client_ids = group.client_ids();
        // A real broker lists them in the order of a hash table, so a client must sort them itself.
        client_ids.sort_by(|one, other| other.cmp(one));
        Ok(request.success().with_json(&MemberList { client_ids }))
    }

    pub fn connections(&self, request: &Frame) -> Answer {
        let GroupHeader { group: name } = request.header()?;
        let group = self.live_group(&name).ok_or_else(|| not_online(&name))?;
        let connection = |member: &Member| MemberConnection {
            client_id: member.client_id.clone(),
            address: member.peer.address.to_string().into(),
            language: member.language.name().into(),
            version: member.version,
        };
        let subscriptions = group.subscriptions.values().map(|filter| filter.subscription());
        Ok(request.success().with_json(&GroupConnections {
            members: group.members.values().map(connection).collect(),
            subscriptions: subscriptions.map(|one| (one.topic.clone(), one.clone())).collect(),
            consume_type: group.consume_type,
            model: group.model,
            from: group.from,
        }))
    }
}

pub fn not_online(group: &str) -> Refusal {
    Refusal::new(response::CONSUMER_NOT_ONLINE, no_members(group))
}

fn no_members(group: &str) -> String {
    format!("group {group} has no member online")
}
