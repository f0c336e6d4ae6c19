//! Takes a new broker once through what consumers ask of it.
//!
//! A JVM's first request of each kind is slow enough to time out on a fast clock.

use super::admin::Admin;
use crate::host::EnvError;
use crate::names::Queue;
use crate::operator::{Message, Operator, QueueCounts};
use crate::wire::{
    ConsumeFrom, ConsumeType, ConsumerData, Frame, GroupConfig, GroupHeader, Heartbeat,
    LockRequest, MessageModel, SendBack, Subscription, request,
};

/// The topic, the group and the client.
const NAME: &str = "hotfire-warm-up";

pub async fn run(admin: &Admin, operator: &Operator, broker: &str) -> Result<(), EnvError> {
    let queue = Queue { topic: NAME.into(), broker: broker.into(), id: 0 };
    operator.put_topic(broker, NAME, QueueCounts::both(1)).await?;
    operator
        .put_group(broker, &GroupConfig { group: NAME.into(), ..GroupConfig::default() })
        .await?;
    operator.wait_until_routed(broker, NAME, QueueCounts::both(1)).await?;
    operator.produce(&queue, &Message { body: NAME.into(), ..Message::default() }).await?;
    let master = operator.master_address(broker).await?;
    for request in requests_of_a_member(&queue) {
        admin.demand(&master, request).await?;
    }
    operator.store_offset(NAME, &queue, 0).await?;
    operator.stored_offset(NAME, &queue).await?;
    operator.max_offset(&queue).await?;
    operator.read(&queue, 0).await?;
    Ok(())
}

fn requests_of_a_member(queue: &Queue) -> [Frame; 4] {
    let consumer = ConsumerData {
        group: NAME.into(),
        consume_type: ConsumeType::Push,
        model: MessageModel::Clustering,
        from: ConsumeFrom::First,
        subscriptions: vec![Subscription::new(NAME.into(), "*", 1)],
    };
    let heartbeat = Heartbeat { client_id: NAME.into(), consumers: vec![consumer] };
    let lock =
        LockRequest { group: NAME.into(), client_id: NAME.into(), queues: vec![queue.clone()] };
    // The message is the first in the broker's log.
    let send_back =
        SendBack { group: NAME.into(), max_reconsume_times: Some(1), ..SendBack::default() };
    [
        Frame::request(request::HEARTBEAT).with_json(&heartbeat),
        Frame::request(request::MEMBER_LIST).with_header(&GroupHeader { group: NAME.into() }),
        Frame::request(request::LOCK).with_json(&lock),
        Frame::request(request::SEND_BACK).with_header(&send_back),
    ]
}
