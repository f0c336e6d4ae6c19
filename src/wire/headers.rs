//! The fields of each request and reply, by type.

use super::codes::{permission, pull_flag};
use super::{Fields, WireError};
use crate::names::Name;

pub trait Header: Sized {
    fn read(fields: &Fields) -> Result<Self, WireError>;

    fn fields(&self) -> Fields;
}

/// Each line is `field: Type = "name on the wire"`, with `| "another name"` that is also read.
macro_rules! headers {
    ($($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $type:ty = $key:literal $(| $alias:literal)?,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl Header for $name {
            fn read(fields: &Fields) -> Result<Self, WireError> {
                Ok(Self {$(
                    $field: fields.read($(if fields.get($alias).is_some() { $alias } else)? { $key })?,
                )*})
            }

            fn fields(&self) -> Fields {
                let mut fields = Fields::with_capacity([$($key),*].len());
                $(fields.add($key, &self.$field);)*
                fields
            }
        }
    )*};
}

headers! {
    /// Requests 105, 215, 216 and 300.
    TopicHeader {
        topic: Name = "topic",
    }

    /// Requests 38, 40 and 203.
    GroupHeader {
        group: Name = "consumerGroup",
    }

    /// Requests 30 and 31.
    QueueHeader {
        topic: Name = "topic",
        queue_id: u32 = "queueId",
    }

    /// Request 29.
    OffsetByTime {
        topic: Name = "topic",
        queue_id: u32 = "queueId",
        timestamp: i64 = "timestamp",
    }

    /// Request 14.
    QueryOffset {
        group: Name = "consumerGroup",
        topic: Name = "topic",
        queue_id: u32 = "queueId",
        zero_if_not_found: Option<bool> = "setZeroIfNotFound",
    }

    /// Replies to 14, 29, 30 and 31, and request 33.
    OffsetHeader {
        offset: i64 = "offset",
    }

    /// Request 15.
    UpdateOffset {
        group: Name = "consumerGroup",
        topic: Name = "topic",
        queue_id: u32 = "queueId",
        offset: i64 = "commitOffset",
    }

    /// Request 11.
    Pull {
        group: Name = "consumerGroup",
        topic: Name = "topic",
        queue_id: u32 = "queueId",
        offset: i64 = "queueOffset",
        max_messages: i32 = "maxMsgNums",
        /// Bits of [`pull_flag`].
        sys_flag: i32 = "sysFlag",
        commit_offset: i64 = "commitOffset",
        suspend_ms: i64 = "suspendTimeoutMillis",
        sub_version: i64 = "subVersion",
        subscription: Option<Name> = "subscription",
        expression_type: Option<Name> = "expressionType",
    }

    /// Replies 0, 19, 20 and 21 to a pull.
    PullReply {
        next_offset: i64 = "nextBeginOffset",
        min_offset: i64 = "minOffset",
        max_offset: i64 = "maxOffset",
        suggested_broker_id: i64 = "suggestWhichBrokerId",
    }

    /// Request 36.
    SendBack {
        group: Name = "group",
        commit_log_offset: i64 = "offset",
        delay_level: i32 = "delayLevel",
        origin_id: Option<Name> = "originMsgId",
        origin_topic: Option<Name> = "originTopic",
        unit_mode: Option<bool> = "unitMode",
        max_reconsume_times: Option<i32> = "maxReconsumeTimes",
    }

    /// Requests 10, 310 and 320. It is written with the short names of 310.
    SendMessage {
        producer_group: Name = "a" | "producerGroup",
        topic: Name = "b" | "topic",
        default_topic: Option<Name> = "c" | "defaultTopic",
        default_queues: i32 = "d" | "defaultTopicQueueNums",
        /// Negative lets the broker choose.
        queue_id: i32 = "e" | "queueId",
        sys_flag: i32 = "f" | "sysFlag",
        born_ms: i64 = "g" | "bornTimestamp",
        flag: i32 = "h" | "flag",
        /// The text of [`super::Properties`].
        properties: Option<Name> = "i" | "properties",
        reconsume_times: Option<i32> = "j" | "reconsumeTimes",
        max_reconsume_times: Option<i32> = "l" | "maxReconsumeTimes",
        batch: Option<bool> = "m" | "batch",
    }

    SendReply {
        offset_id: Name = "msgId",
        queue_id: i32 = "queueId",
        queue_offset: i64 = "queueOffset",
    }

    /// Request 35.
    Unregister {
        client_id: Name = "clientID",
        producer_group: Option<Name> = "producerGroup",
        group: Option<Name> = "consumerGroup",
    }

    /// Requests 220 and 222.
    Reset {
        topic: Name = "topic",
        group: Name = "group",
        timestamp: i64 = "timestamp",
        force: bool = "isForce",
        /// With `offset`, what a 5.x broker resets in place of every queue by time.
        queue_id: Option<i32> = "queueId",
        offset: Option<i64> = "offset",
    }

    /// Request 17.
    UpdateTopic {
        topic: Name = "topic",
        default_topic: Name = "defaultTopic",
        read_queues: u32 = "readQueueNums",
        write_queues: u32 = "writeQueueNums",
        permission: i32 = "perm",
        filter_type: Name = "topicFilterType",
        order: bool = "order",
    }

    /// Request 207.
    DeleteGroup {
        group: Name = "groupName",
        clean_offsets: Option<bool> = "cleanOffset" | "removeOffset",
    }

    /// Request 12.
    QueryMessage {
        topic: Name = "topic",
        key: Name = "key",
        most: i32 = "maxNum",
        from_ms: i64 = "beginTimestamp",
        to_ms: i64 = "endTimestamp",
    }

    /// Request 37.
    EndTransaction {
        commit_log_offset: i64 = "commitLogOffset",
        outcome: i32 = "commitOrRollback",
    }

    /// Request 307.
    AskMember {
        group: Name = "consumerGroup",
        client_id: Name = "clientId",
        with_stacks: bool = "jstackEnable",
    }

    /// Request 200050.
    Pop {
        group: Name = "consumerGroup",
        topic: Name = "topic",
        /// Negative is every queue.
        queue_id: i32 = "queueId",
        max_messages: i32 = "maxMsgNums",
        invisible_ms: i64 = "invisibleTime",
        poll_ms: i64 = "pollTime",
        born_ms: i64 = "bornTime",
        init_mode: i32 = "initMode",
        expression_type: Option<Name> = "expType",
        expression: Option<Name> = "exp",
        orderly: Option<bool> = "order",
    }

    /// The replies to 200050 and 200053.
    PopReply {
        pop_ms: i64 = "popTime",
        invisible_ms: i64 = "invisibleTime",
        revive_queue: i32 = "reviveQid",
        rest: Option<i64> = "restNum",
        /// `RETRY_MARK QUEUE_ID OFFSET` for each queue, with `;` between them.
        start_offsets: Option<Name> = "startOffsetInfo",
        /// The same, with the offset of each record.
        offsets: Option<Name> = "msgOffsetInfo",
    }

    /// Requests 200051 and 200053.
    SettlePop {
        group: Name = "consumerGroup",
        /// The one that holds the record.
        topic: Name = "topic",
        queue_id: u32 = "queueId",
        offset: i64 = "offset",
        receipt: Name = "extraInfo",
        invisible_ms: Option<i64> = "invisibleTime",
    }

    /// Request 208.
    StatsHeader {
        group: Name = "consumerGroup",
        topic: Option<Name> = "topic",
    }
}

/// The topic whose settings a broker copies when it makes a topic on demand.
pub const DEFAULT_TOPIC: &str = "TBW102";

impl UpdateTopic {
    /// An ordinary topic, which can be read and written.
    pub fn of(topic: Name, read_queues: u32, write_queues: u32) -> Self {
        Self {
            topic,
            default_topic: DEFAULT_TOPIC.into(),
            read_queues,
            write_queues,
            permission: permission::READ_WRITE,
            filter_type: "SINGLE_TAG".into(),
            order: false,
        }
    }
}

impl Pull {
    /// The commit that this pull carries.
    pub fn commit(&self) -> Option<i64> {
        (self.sys_flag & pull_flag::COMMIT != 0).then_some(self.commit_offset)
    }

    pub fn may_suspend(&self) -> bool {
        self.sys_flag & pull_flag::SUSPEND != 0
    }

    /// The expression that this pull carries in place of its group's.
    pub fn attached_expression(&self) -> Option<&str> {
        let attached = self.sys_flag & pull_flag::SUBSCRIPTION != 0;
        attached.then(|| self.subscription.as_deref().unwrap_or_default())
    }
}
