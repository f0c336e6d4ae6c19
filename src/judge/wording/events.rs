//! Each event as a phrase.

use super::{list, messages, time};
use crate::history::Role;
use crate::history::{
    Answer, Command, ConnectionChange, Delivered, History, Kind, Lease, NetworkChange, Notice,
    Outcome, ProcessChange, Request, Returned, ServerChange, Settle, code,
};
use crate::scenario::{Effect, MOST_MESSAGES, PROXY, Span};

/// The event at `index` as a phrase.
pub fn describe(history: &History, index: usize) -> String {
    describe_after(history, index, index)
}

/// As [`describe`], looking for the call, request or record that the event refers to only before `end`.
pub(super) fn describe_after(history: &History, index: usize, end: usize) -> String {
    let Some(event) = history.events.get(index) else { return String::new() };
    let earlier = || history.events[..end].iter().rev().map(|event| &event.kind);
    let call_of = |id| {
        let found = earlier().find_map(|kind| match kind {
            Kind::Call { consumer, call, messages } if *call == id => {
                Some((consumer.as_str(), batch(messages)))
            }
            _ => None,
        });
        found.unwrap_or(("a consumer", batch(&[])))
    };
    let request_of = |id| {
        let found = earlier().find_map(|kind| match kind {
            Kind::Request { process, exchange, server, request, .. } if *exchange == id => {
                let name = request
                    .kind()
                    .map_or("request".into(), |kind| kind.to_string().replace('_', "-"));
                Some((server.as_str(), format!("{process}'s {name}")))
            }
            _ => None,
        });
        found.unwrap_or(("a server", "a request".into()))
    };
    match &event.kind {
        Kind::Call { consumer, messages, .. } => {
            let retry =
                messages.first().filter(|it| it.reconsume_times > 0).map(|it| it.reconsume_times);
            let retry = retry.map(|times| format!(" (reconsumeTimes {times})")).unwrap_or_default();
            format!("{consumer}'s listener is called with {}{retry}", batch(messages))
        }
        Kind::Outcome { call, outcome } => {
            let (consumer, batch) = call_of(*call);
            format!("{consumer}'s listener {} {batch}", ending(outcome))
        }
        Kind::Interrupted { call } => {
            let (consumer, batch) = call_of(*call);
            format!("{consumer} interrupts its listener on {batch}")
        }
        Kind::Request { process, server, request, .. } => {
            format!("{process} {}", asking(request, server, earlier()))
        }
        Kind::Reply { exchange, code, answer, forged } => {
            let (server, request) = request_of(*exchange);
            format!(
                "{} answers {request} with {}",
                if *forged { "a fault" } else { server },
                answering(*code, answer.as_ref(), server)
            )
        }
        Kind::Withheld { exchange, code } => {
            let (server, request) = request_of(*exchange);
            format!("{server}'s answer to {request} (code {code}) is held up")
        }
        Kind::Fault { exchange, effect, .. } => {
            let request = exchange.map_or("a broker's notice".into(), |id| request_of(id).1);
            format!("a fault {}", harming(*effect, &request))
        }
        other => happening(other),
    }
}

fn batch(delivered: &[Delivered]) -> String {
    messages(delivered.iter().filter_map(|it| it.message))
}

fn ending(outcome: &Outcome) -> String {
    let level = outcome
        .delay_level
        .map(|level| format!(", asking for delay level {level},"))
        .unwrap_or_default();
    match (outcome.result, outcome.ack_index) {
        (Returned::Success, Some(last)) => {
            format!("acknowledges the first {} of", i64::from(last) + 1)
        }
        (Returned::Success, None) => "succeeds on".into(),
        (Returned::Fail, _) => format!("fails{level} on"),
        (Returned::Null, _) => "returns null for".into(),
        (Returned::Throw, _) => "throws on".into(),
        (Returned::RetryLater, _) => "returns retry-later for".into(),
    }
}

fn asking<'h>(
    request: &Request,
    server: &str,
    mut earlier: impl Iterator<Item = &'h Kind>,
) -> String {
    match request {
        Request::Route { topic } => format!("asks {server} for the route of {topic}"),
        Request::Heartbeat { client_id, .. } if server == PROXY => {
            format!("sends {server} a heartbeat as {client_id}")
        }
        Request::Heartbeat { client_id, groups } => {
            let topics = groups.iter().flat_map(|group| &group.subscriptions);
            let topics = list(topics.map(|it| format!("{} ({})", it.topic, it.tags)));
            format!("sends {server} a heartbeat as {client_id}, subscribed to {topics}")
        }
        Request::Unregister { .. } => format!("unregisters from {server}"),
        Request::Members { group } => format!("asks {server} for the members of {group}"),
        Request::QueryOffset { queue, .. } => format!("asks for the stored offset of {queue}"),
        Request::Commit { queue, offset, .. } => format!("commits offset {offset} of {queue}"),
        Request::MaxOffset { queue } => format!("asks for the end of {queue}"),
        Request::MinOffset { queue } => format!("asks for the start of {queue}"),
        Request::SearchOffset { queue, ago_ms } => {
            format!("asks where {queue} stood {} ago", time((*ago_ms).max(0) as u64))
        }
        Request::Pull(pull) => {
            let commit = pull
                .commit
                .map(|offset| format!(", committing offset {offset}"))
                .unwrap_or_default();
            format!("pulls {} from offset {}{commit}", pull.queue, pull.offset)
        }
        Request::SendBack { commit_log_offset, delay_level, .. } => {
            let message = earlier.find_map(|kind| match kind {
                Kind::Reply { answer: Some(Answer::Pulled(pulled)), .. } => {
                    pulled
                        .records
                        .iter()
                        .find(|it| it.commit_log_offset == *commit_log_offset)?
                        .message
                }
                _ => None,
            });
            let what = message
                .map_or(format!("commit-log offset {commit_log_offset}"), |id| messages([id]));
            format!("sends {what} back to {server} at delay level {delay_level}")
        }
        Request::Send(copy) => {
            format!("falls back on sending {} to {}", messages(copy.message), copy.topic)
        }
        Request::Lock { queues, .. } => format!("asks to lock {}", list(queues)),
        Request::Unlock { queues, .. } => format!("unlocks {}", list(queues)),
        Request::Settings { .. } => format!("sends {server} its settings"),
        Request::Assignment { topic, .. } => format!("asks {server} for its assignment of {topic}"),
        Request::Receive(it) => format!("receives from {} by the tags {}", it.source, it.tags),
        Request::Settle(settlement) => {
            let is_named = |it: &&Lease| {
                settlement.receipts.iter().any(|named| named.handle == it.receipt.handle)
            };
            let leased = earlier.find_map(|kind| match kind {
                Kind::Reply { answer: Some(Answer::Leased(leases)), .. } => {
                    leases.iter().find(is_named).map(|_| leases.iter().filter(is_named))
                }
                _ => None,
            });
            let handles = || list(settlement.receipts.iter().map(|it| format!("`{}`", it.handle)));
            let what = leased.map_or_else(handles, |it| messages(it.filter_map(|it| it.message)));
            match settlement.how {
                Settle::Forward => format!("forwards {what} to the dead-letter queue"),
                Settle::Ack => format!("acks {what}"),
                Settle::Change { invisible_ms } => {
                    format!("hides {what} for {}", time(invisible_ms))
                }
            }
        }
        Request::Other { code } => format!("sends {server} request {code}"),
    }
}

fn answering(code: i32, answer: Option<&Answer>, server: &str) -> String {
    let names: &[_] = if server == PROXY { &GRPC_ERROR_NAMES } else { &ERROR_NAMES };
    match (code, answer) {
        (_, Some(Answer::Route(route))) => {
            list(route.iter().map(|it| format!("{} queues on {}", it.read_queues, it.broker)))
        }
        (_, Some(Answer::Members(members))) => format!("the ids {}", list(members)),
        (_, Some(Answer::Offset(offset))) => format!("offset {offset}"),
        (_, Some(Answer::Locked(queues))) => format!("the locks of {}", list(queues)),
        (code::PULL_OFFSET_MOVED, Some(Answer::Pulled(pulled))) => {
            format!("\"offset moved\" (21) to {}", pulled.next)
        }
        (_, Some(Answer::Pulled(pulled))) if pulled.records.is_empty() => {
            format!("nothing new; next offset {}", pulled.next)
        }
        (_, Some(Answer::Pulled(pulled))) => {
            format!(
                "{}; next offset {}",
                messages(pulled.records.iter().filter_map(|it| it.message)),
                pulled.next
            )
        }
        (_, Some(Answer::Assigned(sources))) => list(sources),
        (_, Some(Answer::Leased(leases))) => match leases.iter().map(|it| it.attempt).max() {
            None => "nothing new".into(),
            Some(attempt) => {
                let retry = (attempt > 1).then(|| format!(", up to attempt {attempt}"));
                messages(leases.iter().filter_map(|it| it.message)) + &retry.unwrap_or_default()
            }
        },
        (_, Some(Answer::Renewed(_))) => "a new handle".into(),
        (code::POLLING_TIMEOUT | code::MESSAGE_NOT_FOUND, None) => "nothing new".into(),
        (code::INVALID_HANDLE, None) => "\"handle expired\" (40013)".into(),
        (code::SUCCESS, None) => "success".into(),
        (code::QUERY_NOT_FOUND, None) => "\"nothing stored\" (22)".into(),
        (code::SUBSCRIPTION_NOT_EXIST, None) => "\"no such subscription\" (24)".into(),
        (code::SUBSCRIPTION_NOT_LATEST, None) => "\"subscription not latest\" (25)".into(),
        (_, None) => match names.iter().find(|it| it.0 == code) {
            Some((_, name)) => format!("error code {code} ({name})"),
            None => format!("error code {code}"),
        },
    }
}

/// As RocketMQ's `ResponseCode` has them, so that a reader can search its source.
const ERROR_NAMES: [(i32, &str); 10] = [
    (1, "SYSTEM_ERROR"),
    (2, "SYSTEM_BUSY"),
    (3, "REQUEST_CODE_NOT_SUPPORTED"),
    (13, "MESSAGE_ILLEGAL"),
    (14, "SERVICE_NOT_AVAILABLE"),
    (16, "NO_PERMISSION"),
    (17, "TOPIC_NOT_EXIST"),
    (23, "SUBSCRIPTION_PARSE_FAILED"),
    (26, "SUBSCRIPTION_GROUP_NOT_EXIST"),
    (215, "FLOW_CONTROL"),
];

/// gRPC's own, and those of RocketMQ's `Code`.
const GRPC_ERROR_NAMES: [(i32, &str); 9] = [
    (4, "DEADLINE_EXCEEDED"),
    (13, "INTERNAL"),
    (14, "UNAVAILABLE"),
    (40_015, "UNRECOGNIZED_CLIENT_TYPE"),
    (40_300, "FORBIDDEN"),
    (40_402, "TOPIC_NOT_FOUND"),
    (42_900, "TOO_MANY_REQUESTS"),
    (50_001, "INTERNAL_SERVER_ERROR"),
    (50_400, "PROXY_TIMEOUT"),
];

fn harming(effect: Effect, request: &str) -> String {
    match effect {
        Effect::DropRequest => format!("drops {request}"),
        Effect::DropReply => format!("drops the reply to {request}"),
        Effect::Delay(by) => format!("delays {request} by {by}"),
        Effect::DelayReply(by) => format!("delays the reply to {request} by {by}"),
        Effect::Answer(code) => format!("refuses {request} with code {code}"),
        Effect::FailReply(code) => format!("replaces the reply to {request} with code {code}"),
        Effect::Corrupt => format!("corrupts a body in the reply to {request}"),
        Effect::Cut => format!("cuts the connection at {request}"),
    }
}

fn happening(kind: &Kind) -> String {
    match kind {
        Kind::TopicSet { topic, broker, read_queues, write_queues } => {
            format!("{topic} has {read_queues} read and {write_queues} write queues on {broker}")
        }
        Kind::Produced { message, queue, offset, content } => {
            let tag =
                content.tag.as_ref().map(|tag| format!(" with tag {tag}")).unwrap_or_default();
            format!("message {message} is stored{tag} at offset {offset} of {queue}")
        }
        Kind::ProduceFailed { message, cause, .. } => {
            format!("message {message} may not have been stored: {cause}")
        }
        Kind::Commanded { consumer, command } => {
            format!("{consumer} is told to {}", commanding(command))
        }
        Kind::Completed { consumer, refused: None } => format!("{consumer} has done as told"),
        Kind::Completed { consumer, refused: Some(reason) } => {
            format!("{consumer} refuses: {reason}")
        }
        Kind::Process { process, change } => {
            format!("{process}'s process {}", process_change(change))
        }
        Kind::Settled { consumer, message, refused } => {
            let ending =
                refused.as_ref().map_or("succeeded".into(), |reason| format!("failed: {reason}"));
            format!("{consumer} reports that settling {} {ending}", messages(*message))
        }
        Kind::OffsetsDamaged { consumer, how } => {
            format!("{consumer}'s offsets file is {how:?}").to_lowercase()
        }
        Kind::FaultArmed { step } => {
            format!("the fault of step {} is armed", step.saturating_add(1))
        }
        Kind::Notice { process, server, notice } => match notice {
            Notice::MembersChanged { group } => {
                format!("{server} tells {process} that the members of {group} changed")
            }
            Notice::Reset { topic, .. } => {
                format!("{server} tells {process} to reset its offsets of {topic}")
            }
            Notice::Other { code } => format!("{server} sends {process} request {code}"),
        },
        Kind::Connection { process, server, change, .. } => match change {
            ConnectionChange::Opened => format!("{process} connects to {server}"),
            ConnectionChange::ClosedByClient => {
                format!("{process} closes its connection to {server}")
            }
            ConnectionChange::Lost => format!("{process} loses its connection to {server}"),
        },
        Kind::Network { process, server: Some(server), change } => link(process, server, *change),
        Kind::ServerLink { servers: [one, other], change } => link(one, other, *change),
        Kind::AddressDied { server } => {
            format!("{server}'s address answers no consumer from now on")
        }
        Kind::TailLost { queue, offsets, messages: lost } => {
            let what = (!lost.is_empty()).then(|| messages(lost.iter().copied()));
            let (what, end) = (what.unwrap_or_else(|| "its tail".into()), offsets.start);
            format!("{queue} loses {what}, and ends at offset {end}")
        }
        Kind::Network { process, server: None, change } => match change {
            NetworkChange::Partitioned => format!("{process} is cut off"),
            NetworkChange::PartitionedOutbound => {
                format!("what {process} sends is lost from now on")
            }
            NetworkChange::PartitionedInbound => {
                format!("what is sent to {process} is lost from now on")
            }
            NetworkChange::Held => format!("{process}'s traffic is held back"),
            NetworkChange::LatencyMs(delay) => {
                format!("{process}'s traffic is slowed by {}", Span::millis(*delay))
            }
        },
        Kind::RoutesFrozen { server } => format!("{server}'s routes go stale"),
        Kind::Server { server, change } => format!("{server} {}", server_change(*change)),
        Kind::Role { server, role: Role::Master } => format!("{server} becomes a master"),
        Kind::Role { server, role: Role::Slave } => format!("{server} becomes a slave"),
        Kind::Declared { process, client, .. } => format!("{process} runs {client}"),
        Kind::Trimmed { queue, below } => format!("retention deletes {queue} below offset {below}"),
        Kind::OffsetReset { group, topic, to } => {
            format!(
                "an operator resets {group} on {topic} to the {} offset",
                format!("{to:?}").to_lowercase()
            )
        }
        Kind::Healed => "all faults end".into(),
        Kind::Draining => "the steps are over, and everything is healed".into(),
        Kind::Spinning { process, .. } => format!("process {process} is found to spin"),
        Kind::Lag { lag_ms } => format!("the machine lagged by {}", Span::millis(*lag_ms)),
        Kind::Waited { step, met } => {
            format!(
                "step {} {}",
                step.saturating_add(1),
                if *met { "is done" } else { "runs out of time" }
            )
        }
        Kind::DeadLetter { group, message, reconsume_times, .. } => {
            format!(
                "{} is in the dead-letter queue of {group}, with reconsumeTimes {reconsume_times}",
                messages(*message)
            )
        }
        Kind::Effects { messages: ids, count } => {
            let lines = match count {
                0 => "no line".into(),
                1 => "one line".into(),
                _ => format!("{count} lines"),
            };
            format!(
                "the effects command shows {lines} for {}",
                messages(ids.below(MOST_MESSAGES as u32))
            )
        }
        Kind::QueueEnd { queue, min, max } => format!("{queue} runs from offset {min} to {max}"),
        Kind::StoredOffset { group, queue, offset: Some(offset) } => {
            format!("the broker has offset {offset} for {group} on {queue}")
        }
        Kind::StoredOffset { group, queue, offset: None } => {
            format!("the broker has no offset for {group} on {queue}")
        }
        Kind::Finished { drained } => {
            format!("the scenario {}", if *drained { "ends" } else { "is cut short" })
        }
        // These refer to earlier events, so `describe_after` words them.
        Kind::Call { .. }
        | Kind::Outcome { .. }
        | Kind::Interrupted { .. }
        | Kind::Request { .. }
        | Kind::Reply { .. }
        | Kind::Withheld { .. }
        | Kind::Fault { .. } => String::new(),
    }
}

fn commanding(command: &Command) -> String {
    match command {
        Command::Start(member) => {
            let topics =
                list(member.subscriptions.iter().map(|(topic, tags)| format!("{topic} ({tags})")));
            format!("start in group {}, subscribed to {topics}", member.group)
        }
        Command::Stop => "stop".into(),
        Command::Subscribe { topic, tags } => format!("subscribe to {topic} ({tags})"),
        Command::Unsubscribe { topic } => format!("unsubscribe from {topic}"),
        Command::Suspend => "suspend".into(),
        Command::Resume => "resume".into(),
    }
}

fn process_change(change: &ProcessChange) -> String {
    match change {
        ProcessChange::Launched => "is launched".into(),
        ProcessChange::Exited => "exits".into(),
        ProcessChange::Killed => "is killed".into(),
        ProcessChange::Paused => "is frozen".into(),
        ProcessChange::Unpaused => "runs again".into(),
        ProcessChange::Crashed(words) => format!("crashes: {words}"),
        ProcessChange::Hung(words) => format!("hangs: {words}"),
        ProcessChange::Misbehaved(words) => format!("breaks the protocol: {words}"),
    }
}

fn link(one: &str, other: &str, change: NetworkChange) -> String {
    let state = match change {
        NetworkChange::LatencyMs(delay) => format!("slowed by {}", Span::millis(delay)),
        NetworkChange::Held => "held".into(),
        _ => "cut".into(),
    };
    format!("the link between {one} and {other} is {state}")
}

fn server_change(change: ServerChange) -> &'static str {
    match change {
        ServerChange::Killed => "is killed",
        ServerChange::Stopped => "is shut down",
        ServerChange::Started => "is back",
        ServerChange::Moved => "is back at a new address",
        ServerChange::Paused => "is frozen",
        ServerChange::Unpaused => "runs again",
        ServerChange::ReadOnly => "is made read-only",
        ServerChange::Writable => "takes writes again",
    }
}
