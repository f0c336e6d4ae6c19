//! The ways in which the Java, Go and C++ clients differ, and input that is no frame at all.

use bytes::{BufMut, BytesMut};

use crate::names::{Credentials, Name, Queue};
use crate::wire::*;

fn json_frame(header: &str) -> Frame {
    let mut bytes = BytesMut::new();
    bytes.put_u32(4 + header.len() as u32);
    bytes.put_u32(header.len() as u32);
    bytes.put_slice(header.as_bytes());
    FrameCodec::split(&mut bytes).unwrap().unwrap().decode().unwrap()
}

#[test]
fn fields_may_be_bare_numbers_or_null() {
    let frame = json_frame(
        r#"{"code":36,"language":"CPP","remark":null,"unknown":[],"extFields":
            {"group":"g","offset":"9007199254740993","delayLevel":-1,"originTopic":null}}"#,
    );
    let (group, commit_log_offset) = ("g".into(), 9_007_199_254_740_993);
    let expected = SendBack { group, commit_log_offset, delay_level: -1, ..SendBack::default() };
    assert_eq!((frame.language.name(), frame.header()), ("CPP", Ok(expected)));
}

#[test]
fn a_json_header_names_its_encoding_as_the_rust_client_demands() {
    let mut bytes = BytesMut::new();
    json_frame(r#"{"code":105,"serializeTypeCurrentRPC":7}"#).success().encode_into(&mut bytes);
    let header: serde_json::Value = serde_json::from_slice(&bytes[8..]).unwrap();
    assert_eq!(header["serializeTypeCurrentRPC"], "JSON");
}

#[test]
fn a_bad_field_is_named() {
    let frame = json_frame(r#"{"extFields":{"topic":"t","queueId":"first"}}"#);
    let error = frame.header::<QueueHeader>().unwrap_err();
    assert_eq!(error.to_string(), "the header field `queueId` cannot be `first`");
    assert_eq!(frame.header::<GroupHeader>(), Err(WireError::MissingField("consumerGroup")));
}

#[test]
fn a_send_has_long_names_or_short() {
    let long = json_frame(
        r#"{"extFields":{"producerGroup":"p","topic":"t","defaultTopicQueueNums":"4","queueId":"2",
            "sysFlag":"0","bornTimestamp":"5","flag":"0","properties":"TAGS\u0001x\u0002"}}"#,
    );
    let send: SendMessage = long.header().unwrap();
    assert_eq!(Properties::from(send.properties.as_deref().unwrap()).tag(), Some("x"));
    assert_eq!(send.fields().get("e"), Some("2"));
    assert_eq!(SendMessage::read(&send.fields()), Ok(send));
}

#[test]
fn heartbeats_of_cpp_and_go_are_read() {
    let cpp = br#"{"clientID":"c","consumerDataSet":[{"groupName":"g","consumeType":1,"messageModel":0,
        "consumeFromWhere":4,"subscriptionDataSet":[{"topic":"t","subString":"*","subVersion":"17"}]}]}"#;
    let consumer = Heartbeat::decode(cpp).unwrap().consumers.remove(0);
    assert_eq!((consumer.model, consumer.from), (MessageModel::Broadcasting, ConsumeFrom::First));
    assert!(consumer.subscriptions[0].is_by_tag() && consumer.subscriptions[0].version == 17);

    let go = br#"{"consumerDataSet":[{"subscriptionDataSet":[{"subString":"Aa","tagsSet":null,
        "codeSet":["2112"],"subVersion":1700000000123456789}]}],"producerDataSet":null}"#;
    let subscription = Heartbeat::decode(go).unwrap().consumers.remove(0).subscriptions.remove(0);
    assert_eq!(
        (subscription.hashes, subscription.version),
        (vec![2112], 1_700_000_000_123_456_789)
    );
}

#[test]
fn a_reset_is_written_as_go_must_have_it() {
    let queue = Queue { topic: "t".into(), broker: "b".into(), id: 0 };
    assert_eq!(
        ResetTable { offsets: [(queue, 7)].into() }.encode(),
        r#"{"offsetTable":{{"brokerName":"b","queueId":0,"topic":"t"}:7}}"#
    );
}

#[test]
fn tags_hash_as_in_java() {
    let hashes = ["", "Aa", "BB", "polygenelubricants", "汉", "😀"].map(java_hash);
    assert_eq!(hashes, [0, 2112, 2112, i32::MIN, 27721, 1_772_899]);
}

#[test]
fn a_star_matches_everything_only_when_it_stands_alone() {
    let matches = |expression| {
        let subscription = Subscription::new("t".into(), expression, 0);
        [None, Some("a"), Some("b"), Some("*")].map(|tag| subscription.matches_tag(tag))
    };
    assert_eq!((matches("*"), matches("")), ([true; 4], [true; 4]));
    assert_eq!(matches(" a ||*|| "), [false, true, false, true]);
}

#[test]
fn a_signature_covers_the_values_in_order_of_name_and_then_the_body() {
    let keys = Credentials { access_key: "me".into(), secret_key: "secret".into() };
    let request = Frame::request(11).with_field("topic", Name::from("t")).with_field("queueId", 1);
    let mut request = request.with_body("body".into());
    for _ in 0..2 {
        sign(&mut request, &keys);
        // HMAC-SHA1 of "me1tbody".
        assert_eq!(request.fields.get("Signature"), Some("sLPQkjAGSUJgFw6/yOrmworNNHo="));
    }
}

#[test]
fn a_bad_prefix_is_refused_before_anything_is_allocated() {
    let prefixes: [(&[u8], _); 5] = [
        (&[1, 0, 0, 0], "a frame is 16777220 bytes long, over the limit of 16777216"),
        (&[0, 0, 0, 3], "a frame is cut short"),
        (&[0, 9, 0, 0, 2, 0, 0, 0], "a frame is malformed: unknown encoding 2"),
        (&[0, 0, 0, 9, 0, 0, 0, 6], "a frame's header is 6 bytes long, over the limit of 5"),
        (&[0x16, 3, 1], "the peer speaks TLS, and hotfire speaks only plain TCP"),
    ];
    for (prefix, message) in prefixes {
        let mut buffer = BytesMut::from(prefix);
        assert_eq!(FrameCodec::split(&mut buffer).unwrap_err().to_string(), message);
        assert_eq!(buffer.capacity(), prefix.len());
    }
}

#[test]
fn inflation_is_bounded() {
    let bomb = Compression::Lz4.compress(&vec![0; (64 << 20) + 1]);
    let error = Compression::Lz4.inflate(&bomb).unwrap_err();
    assert!(error.to_string().ends_with("it inflates to more than 64 MiB"));
}

/// Found by fuzzing.
#[test]
fn a_key_that_only_begins_like_an_object_keeps_its_quotes() {
    for key in ["{':orders@billing", "{}@billing", "{{}}"] {
        let table = AllOffsets { offsets: [(key.into(), [(0, 6)].into())].into() };
        assert_eq!(AllOffsets::decode(&table.encode()), Ok(table));
    }
}
