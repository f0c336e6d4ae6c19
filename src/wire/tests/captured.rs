//! Frames that a real broker and the real Java client sent.

use bytes::BytesMut;

use crate::names::{Credentials, Queue};
use crate::wire::*;

const CLIENT: &str = include_str!("../../../fixtures/frames/java-client-5.3.3.txt");
const BROKER: &str = include_str!("../../../fixtures/frames/broker-5.3.3.txt");

fn all() -> impl Iterator<Item = (&'static str, RawFrame)> {
    let lines = CLIENT.lines().chain(BROKER.lines()).filter(|line| !line.starts_with('#'));
    lines.map(|line| line.split_once(' ').unwrap()).map(|(name, text)| {
        let mut pieces = text.split('%');
        let mut bytes = BytesMut::from(pieces.next().unwrap());
        for (hex, plain) in pieces.map(|piece| piece.split_at(2)) {
            bytes.extend([u8::from_str_radix(hex, 16).unwrap()].into_iter().chain(plain.bytes()));
        }
        let raw = FrameCodec::split(&mut bytes).unwrap().unwrap();
        assert!(bytes.is_empty(), "{name}");
        (name, raw)
    })
}

fn frame(name: &str) -> Frame {
    all().find(|(known, _)| *known == name).unwrap().1.decode().unwrap()
}

fn orders() -> Queue {
    Queue { topic: "orders".into(), broker: "broker-a".into(), id: 0 }
}

#[test]
fn every_frame_has_the_code_in_its_name() {
    assert_eq!(all().count(), 44);
    for (name, raw) in all() {
        let (frame, words) = (raw.decode().unwrap(), name.split('-').collect::<Vec<_>>());
        assert_eq!(frame.is_reply(), words.contains(&"reply"), "{name}");
        assert_eq!(frame.code.to_string(), words[if frame.is_reply() { 2 } else { 0 }]);
        assert_eq!((frame.language, frame.version), (Language::JAVA, codes::version::V5_3_3));
    }
}

#[test]
fn binary_headers_and_signatures_are_written_as_java_writes_them() {
    let keys =
        Credentials { access_key: "example-key".into(), secret_key: "example-secret".into() };
    let signed: Vec<_> = all().filter(|(name, _)| name.ends_with("signed")).collect();
    assert_eq!(signed.len(), 9);
    for (name, raw) in signed {
        let theirs = raw.decode().unwrap();
        assert_eq!(RawFrame::from(&theirs), raw, "{name}");
        let mut ours = theirs.clone().with_field("Signature", None::<bool>);
        sign(&mut ours, &keys);
        assert_eq!(ours.fields.get("Signature"), theirs.fields.get("Signature"), "{name}");
    }
}

/// Reads a header, and checks that each field would be written as it came.
fn header<H: Header>(name: &str) -> H {
    let frame = frame(name);
    let header: H = frame.header().unwrap();
    for (field, value) in header.fields().iter() {
        assert_eq!(frame.fields.get(field), Some(value), "{field} of {name}");
    }
    header
}

#[test]
fn headers_are_read() {
    let pull: Pull = header("11");
    assert_eq!((pull.suspend_ms, pull.may_suspend(), pull.commit()), (15_000, true, None));
    assert_eq!(header::<PullReply>("11-reply-0").next_offset, 6);
    assert_eq!(header::<QueryOffset>("14").group, "billing");
    assert_eq!(header::<OffsetHeader>("14-reply-0").offset, 0);
    assert_eq!(header::<UpdateOffset>("15").group, "billing");
    assert_eq!(header::<Unregister>("35-signed").client_id, "127.0.0.1@a");
    assert_eq!(header::<SendBack>("36").max_reconsume_times, Some(16));
    assert_eq!(header::<GroupHeader>("40").group, "billing");
    assert_eq!(header::<Reset>("220").timestamp, -1);
    assert_eq!(header::<SendMessage>("310").topic, "orders");
    assert_eq!(
        ["15", "40", "220", "36"].map(|name| frame(name).is_one_way()),
        [true, true, true, false]
    );
}

#[test]
fn bodies_are_read() {
    let mut theirs = frame("34").json::<Heartbeat>().unwrap().consumers[0].subscriptions[1].clone();
    theirs.hashes.reverse();
    assert_eq!(theirs, Subscription::new("orders".into(), "paid || shipped", theirs.version));
    assert_eq!(frame("38-reply-0").json::<MemberList>().unwrap().client_ids, ["127.0.0.1@a"]);
    assert_eq!(frame("41-signed").json::<LockRequest>().unwrap().queues, [orders()]);
    assert_eq!(frame("43-reply-0").json::<AllOffsets>().unwrap().offsets["orders@billing"][&0], 6);
    assert_eq!(
        frame("203-reply-0").json::<GroupConnections>().unwrap().members[0].language,
        "JAVA"
    );
    assert_eq!(frame("208-reply-0").json::<ConsumeStats>().unwrap().queues[&orders()].committed, 6);
    assert_eq!(LockReply { granted: vec![orders()] }.encode(), frame("41-reply-0").body);
    assert_eq!(ResetTable { offsets: [(orders(), 6)].into() }.encode(), frame("220").body);
}

#[test]
fn routes_are_read_and_rewritten_in_both_key_styles() {
    let route: Route = frame("105-reply-0").json().unwrap();
    assert_eq!(route.readable_queues(&"orders".into()), [orders()]);
    assert_eq!(frame("105-reply-0-bare").json(), Ok(route.clone()));
    assert_eq!(
        frame("106-reply-0").json::<ClusterInfo>().unwrap().brokers["broker-a"],
        route.brokers[0]
    );
    for body in ["105-reply-0", "105-reply-0-bare", "106-reply-0"].map(|name| frame(name).body) {
        let expected = str::from_utf8(&body).unwrap().replace("127.0.0.2:10911", "tap:1");
        assert_eq!(rewrite_addresses(&body, |_| "tap:1".into()), expected.as_bytes());
    }
}

#[test]
fn stored_records_are_inflated_and_written_back_byte_for_byte() {
    let body = frame("11-reply-0").body;
    let stored: Vec<_> = records(&body).map(Result::unwrap).collect();
    let codecs = [1, 2, 3].map(|index| Compression::of(stored[index].sys_flag).unwrap().unwrap());
    assert_eq!(codecs, [Compression::Zlib, Compression::Lz4, Compression::Zstd]);
    let large = &*"squeeze ".repeat(1000);
    let bodies: Vec<_> = stored.iter().map(|record| record.inflated_body().unwrap()).collect();
    assert_eq!(bodies, ["plain", large, large, large, "one", "two"].map(str::to_owned));
    assert_eq!(stored[0].properties.get("colour"), Some("grün"));
    assert_eq!(stored[0].offset_id(), header::<SendReply>("310-reply-0").offset_id);

    let mut written = Vec::new();
    stored.iter().for_each(|record| record.encode_into(&mut written));
    assert_eq!(written, body);
}

#[test]
fn a_batch_is_taken_apart() {
    let messages = unbatch(&Record { body: frame("320").body, ..Record::default() }).unwrap();
    let seen: Vec<_> = messages.iter().map(|it| (&it.body[..], it.properties.tag())).collect();
    assert_eq!(seen, [(&b"one"[..], Some("paid")), (b"two", Some("paid"))]);
}
