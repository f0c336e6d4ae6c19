//! Frames in the history's terms.

use std::net::SocketAddr;

use bytes::Bytes;

use super::WireNames;
use crate::history::{
    Answer, Content, Copy, Notice, Pull, Pulled, Record, Registration, Request, RouteEntry,
    Subscription, code,
};
use crate::names::{ID_PROPERTY, MessageId, Name, Queue, replica_name};
use crate::net::Clock;
use crate::wire::codes::permission;
use crate::wire::{self, Compression, Frame, Properties, WireError, property, request};

/// What Java stamps on a message as it hands it to the listener.
const STARTED_PROPERTY: &str = "CONSUME_START_TIME";

#[derive(Default)]
pub struct Describer {
    pub names: WireNames,
    /// The names of the properties that the scenario produces.
    pub properties: Vec<Name>,
    /// Where roles can change, an id does not say which server has it.
    pub directory: Option<Box<Directory>>,
}

/// Gives every address that each server has had, the oldest first.
pub type Directory = dyn Fn() -> Vec<(Name, SocketAddr)>;

impl Describer {
    /// A request to `broker`. One that cannot be read is for the server to refuse.
    pub(super) fn request(&self, frame: &Frame, broker: &Name, clock: &Clock) -> Request {
        self.read_request(frame, broker, clock).unwrap_or(Request::Other { code: frame.code })
    }

    fn read_request(
        &self,
        frame: &Frame,
        broker: &Name,
        clock: &Clock,
    ) -> Result<Request, WireError> {
        let own = |name| self.names.to_scenario(name);
        let queue = |topic, id| Queue { topic: own(topic), broker: broker.clone(), id };
        let named_queue =
            || frame.header().map(|it: wire::QueueHeader| queue(it.topic, it.queue_id));
        Ok(match frame.code {
            request::PULL | request::LITE_PULL => {
                let pull: wire::Pull = frame.header()?;
                Request::Pull(Pull {
                    commit: pull.commit(),
                    tags: pull.attached_expression().map(Name::from),
                    group: own(pull.group),
                    queue: queue(pull.topic, pull.queue_id),
                    offset: pull.offset,
                    max_messages: pull.max_messages,
                })
            }
            request::UPDATE_OFFSET => {
                let wire::UpdateOffset { group, topic, queue_id, offset } = frame.header()?;
                Request::Commit { group: own(group), queue: queue(topic, queue_id), offset }
            }
            request::QUERY_OFFSET => {
                let wire::QueryOffset { group, topic, queue_id, .. } = frame.header()?;
                Request::QueryOffset { group: own(group), queue: queue(topic, queue_id) }
            }
            request::MAX_OFFSET => Request::MaxOffset { queue: named_queue()? },
            request::MIN_OFFSET => Request::MinOffset { queue: named_queue()? },
            request::OFFSET_BY_TIME => {
                let wire::OffsetByTime { topic, queue_id, timestamp } = frame.header()?;
                let ago_ms = clock.unix_ms().saturating_sub(timestamp);
                Request::SearchOffset { queue: queue(topic, queue_id), ago_ms }
            }
            request::SEND_BACK => {
                let back: wire::SendBack = frame.header()?;
                Request::SendBack {
                    group: own(back.group),
                    commit_log_offset: back.commit_log_offset,
                    delay_level: back.delay_level,
                    max_retries: back.max_reconsume_times,
                }
            }
            request::SEND | request::SEND_V2 => Request::Send(Box::new(self.copy(frame)?)),
            code if request::is_of_pop(code) => self.read_pop_request(frame, broker)?,
            _ => self.read_membership_request(frame)?,
        })
    }

    fn read_membership_request(&self, frame: &Frame) -> Result<Request, WireError> {
        let own = |name| self.names.to_scenario(name);
        Ok(match frame.code {
            request::ROUTE => {
                Request::Route { topic: own(frame.header::<wire::TopicHeader>()?.topic) }
            }
            request::MEMBER_LIST => {
                Request::Members { group: own(frame.header::<wire::GroupHeader>()?.group) }
            }
            request::HEARTBEAT => {
                let wire::Heartbeat { client_id, consumers, .. } = frame.json()?;
                let groups = consumers.into_iter().map(|it| self.registration(it)).collect();
                Request::Heartbeat { client_id, groups }
            }
            request::UNREGISTER => {
                let wire::Unregister { client_id, group, .. } = frame.header()?;
                Request::Unregister { client_id, group: group.filter(|it| !it.is_empty()).map(own) }
            }
            request::LOCK | request::UNLOCK => {
                let wire::LockRequest { group, client_id, queues } = frame.json()?;
                let (group, queues) = (own(group), self.queues(queues));
                match frame.code {
                    request::LOCK => Request::Lock { group, client_id, queues },
                    _ => Request::Unlock { group, client_id, queues },
                }
            }
            code => Request::Other { code },
        })
    }

    fn registration(&self, data: wire::ConsumerData) -> Registration {
        let subscription = |it: wire::Subscription| Subscription {
            unhashed: it.unhashed_tags(),
            topic: self.names.to_scenario(it.topic),
            tags: it.expression,
            version: it.version,
        };
        Registration {
            group: self.names.to_scenario(data.group),
            broadcasting: data.model == wire::MessageModel::Broadcasting,
            subscriptions: data.subscriptions.into_iter().map(subscription).collect(),
        }
    }

    fn queues(&self, queues: Vec<Queue>) -> Vec<Queue> {
        queues.into_iter().map(|queue| self.names.queue_to_scenario(queue)).collect()
    }

    fn copy(&self, frame: &Frame) -> Result<Copy, WireError> {
        let send: wire::SendMessage = frame.header()?;
        let properties = Properties::from(send.properties.as_deref().unwrap_or_default());
        let origin_topic = properties.get(property::RETRY_TOPIC);
        Ok(Copy {
            topic: self.names.to_scenario(send.topic),
            message: message_id(&properties),
            reconsume_times: send.reconsume_times.unwrap_or(0),
            max_retries: send.max_reconsume_times,
            delay_level: properties.get(property::DELAY).and_then(|level| level.parse().ok()),
            origin_topic: origin_topic.map(|topic| self.names.seen_by_listener(topic.into())),
            lacks_origin_id: properties.get(property::ORIGIN_ID).is_none(),
            content: self.content(&properties, send.sys_flag, &frame.body),
        })
    }

    /// A stored record's id and content.
    pub fn stored(&self, record: &wire::Record) -> (Option<MessageId>, Content) {
        let content = self.content(&record.properties, record.sys_flag, &record.body);
        (message_id(&record.properties), content)
    }

    /// A body that does not inflate is described as it is, and so differs from what was produced.
    fn content(&self, properties: &Properties, sys_flag: i32, body: &Bytes) -> Content {
        let codec = Compression::of(sys_flag).ok().flatten();
        let inflated = codec.and_then(|codec| codec.inflate(body).ok());
        let body = inflated.as_ref().unwrap_or(body);
        let keys = properties.get(property::KEYS).unwrap_or_default().split(' ');
        let value = |name: &Name| Some((name.clone(), properties.get(name)?.into()));
        Content {
            tag: properties.tag().map(Name::from),
            keys: keys.filter(|key| !key.is_empty()).map(Name::from).collect(),
            properties: self.properties.iter().filter_map(value).collect(),
            body_length: body.len() as u64,
            body_crc32: crc32fast::hash(body),
        }
    }

    /// What `reply` holds, given the code of the request that it answers.
    pub(super) fn answer(&self, asked: i32, reply: &Frame) -> Option<Answer> {
        Some(match (asked, reply.code) {
            (
                request::PULL | request::LITE_PULL,
                code::SUCCESS | code::PULL_NOT_FOUND..=code::PULL_OFFSET_MOVED,
            ) => {
                let position: wire::PullReply = reply.header().ok()?;
                Answer::Pulled(Pulled {
                    next: position.next_offset,
                    min: position.min_offset,
                    max: position.max_offset,
                    records: wire::records(&reply.body).flatten().map(pulled_record).collect(),
                })
            }
            (_, code) if code != code::SUCCESS => return None,
            (request::ROUTE, _) => Answer::Route(self.route(&reply.json().ok()?)),
            (request::MEMBER_LIST, _) => {
                Answer::Members(reply.json::<wire::MemberList>().ok()?.client_ids)
            }
            (request::LOCK, _) => {
                Answer::Locked(self.queues(reply.json::<wire::LockReply>().ok()?.granted))
            }
            (request::QUERY_OFFSET | request::OFFSET_BY_TIME..=request::MIN_OFFSET, _) => {
                Answer::Offset(reply.header::<wire::OffsetHeader>().ok()?.offset)
            }
            _ => return None,
        })
    }

    fn route(&self, route: &wire::Route) -> Vec<RouteEntry> {
        let entry = |data: &wire::QueueData| {
            let broker = self.names.broker_to_scenario(&data.broker);
            let servers = route.broker(&data.broker).into_iter().flat_map(|it| &it.addresses);
            let is_readable = data.permission & permission::READ != 0;
            RouteEntry {
                read_queues: if is_readable { data.read_queues.into() } else { 0 },
                servers: servers.map(|(&id, at)| self.server_name(at, &broker, id)).collect(),
                broker,
            }
        };
        route.queues.iter().map(entry).collect()
    }

    /// The name of the server that has this address and this id under a broker name.
    pub(super) fn server_name(&self, advertised: &str, broker: &Name, id: i64) -> Name {
        let by_address = self.directory.as_ref().and_then(|directory| {
            let address: SocketAddr = advertised.parse().ok()?;
            let address = SocketAddr::new(address.ip().to_canonical(), address.port());
            directory().into_iter().rfind(|it| it.1 == address).map(|it| it.0)
        });
        by_address.unwrap_or_else(|| replica_name(broker, id.try_into().unwrap_or(1)))
    }

    pub(super) fn notice(&self, frame: &Frame) -> Notice {
        let field = |name| frame.fields.get(name).map(|it| self.names.to_scenario(it.into()));
        match (frame.code, field("consumerGroup"), field("group").zip(field("topic"))) {
            (request::MEMBERS_CHANGED, Some(group), _) => Notice::MembersChanged { group },
            (request::RESET_CLIENT_OFFSET, _, Some((group, topic))) => {
                let table = frame.json::<wire::ResetTable>().into_iter().flat_map(|it| it.offsets);
                let offsets = table.map(|(queue, to)| (self.names.queue_to_scenario(queue), to));
                Notice::Reset { group, topic, offsets: offsets.collect() }
            }
            (code, ..) => Notice::Other { code },
        }
    }
}

pub(super) fn message_id(properties: &Properties) -> Option<MessageId> {
    properties.get(ID_PROPERTY)?.parse().ok()
}

fn pulled_record(record: wire::Record) -> Record {
    Record {
        message: message_id(&record.properties),
        offset: record.queue_offset,
        commit_log_offset: record.commit_log_offset,
        reconsume_times: record.reconsume_times,
        tag: record.properties.tag().map(Name::from),
        started: record.properties.get(STARTED_PROPERTY).is_some(),
    }
}
