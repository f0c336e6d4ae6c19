//! Seeded properties: what is written is read back, and no input makes a reader panic.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use bytes::{Bytes, BytesMut};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::names::{Name, Queue};
use crate::wire::*;

fn name() -> impl Strategy<Value = Name> {
    // Mostly the characters that JSON and the properties' text give a meaning to.
    r#"[{}:,"\\0-9a\x01\x02é汉 ]{0,12}|\PC{0,30}"#.prop_map(Name::from)
}

fn bytes() -> impl Strategy<Value = Bytes> {
    vec(any::<u8>(), 0..200).prop_map(Bytes::from)
}

fn host() -> impl Strategy<Value = SocketAddr> {
    any::<(IpAddr, u16)>().prop_map(SocketAddr::from)
}

fn codec() -> impl Strategy<Value = Compression> {
    select(vec![Compression::Zlib, Compression::Lz4, Compression::Zstd])
}

prop_compose! {
    fn frame()(
        (code, language, version) in (0..i32::from(i16::MAX), 0..14u8, 0..1000),
        (opaque, flag) in any::<(i32, i32)>(),
        remark in name(),
        pairs in vec((name(), name()), 0..6),
        body in bytes(),
        encoding in select(vec![Encoding::Json, Encoding::Binary]),
    ) -> Frame {
        let (mut fields, language) = (Fields::default(), Language(language));
        pairs.into_iter().for_each(|(name, value)| fields.push(name, value));
        Frame { code, language, version, opaque, flag, remark, fields, body, encoding }
    }
}

prop_compose! {
    fn record()(
        topic in "[a-z%]{1,255}",
        (queue_id, flag, reconsume_times) in any::<(u32, i32, i32)>(),
        [queue_offset, commit_log_offset, born_ms, stored_ms] in any::<[i64; 4]>(),
        (born_host, store_host) in (host(), host()),
        sys_flag in 0..16,
        body in bytes(),
        properties in vec(("[A-Z]{1,5}", "\\PC{1,9}"), 0..4),
    ) -> Record {
        let (topic, properties) = (topic.into(), properties.into_iter().collect());
        Record {
            topic, queue_id, queue_offset, commit_log_offset, flag, sys_flag, born_ms, born_host,
            stored_ms, store_host, reconsume_times, body, properties,
        }
    }
}

fn route() -> impl Strategy<Value = Route> {
    let broker = (name(), btree_map(0..99i64, "[a-z0-9.:\\[\\]]{1,20}".prop_map(Name::from), 0..3));
    let data = |(name, addresses)| BrokerData {
        name,
        addresses,
        cluster: "brokerAddrs".into(),
        acting_master: None,
    };
    vec(broker.prop_map(data), 0..3).prop_map(|brokers| Route { brokers, ..Route::default() })
}

fn reset_table() -> impl Strategy<Value = ResetTable> {
    let queue =
        (name(), name(), any::<u32>()).prop_map(|(topic, broker, id)| Queue { topic, broker, id });
    btree_map(queue, any::<i64>(), 0..4).prop_map(|offsets| ResetTable { offsets })
}

fn body_of(all: &[Record]) -> Bytes {
    let mut body = Vec::new();
    all.iter().for_each(|record| record.encode_into(&mut body));
    body.into()
}

/// Valid bytes with a few changed, and perhaps cut short.
fn damaged(valid: impl Strategy<Value = Bytes>) -> impl Strategy<Value = Bytes> {
    (valid, vec(any::<(Index, u8)>(), 0..4), any::<Option<Index>>()).prop_map(
        |(valid, changes, cut)| {
            let mut bytes = valid.to_vec();
            changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
            bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
            bytes.into()
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn frames_survive_any_fragmentation(frames in vec(frame(), 0..4), piece in 1..300usize) {
        let (mut stream, mut buffer, mut read) = (BytesMut::new(), BytesMut::new(), Vec::new());
        frames.iter().for_each(|frame| frame.encode_into(&mut stream));
        for piece in stream.chunks(piece) {
            buffer.extend_from_slice(piece);
            read.extend(std::iter::from_fn(|| FrameCodec::split(&mut buffer).unwrap()));
        }
        prop_assert_eq!(read.iter().map(|raw| raw.decode().unwrap()).collect::<Vec<_>>(), frames);
        prop_assert_eq!(read.iter().flat_map(|raw| raw.bytes().to_vec()).collect::<Vec<_>>(), stream);
    }

    #[test]
    fn a_new_body_changes_nothing_else(frame in frame(), body in bytes()) {
        prop_assert_eq!(RawFrame::from(&frame).with_body(&body), RawFrame::from(&frame.with_body(body)));
    }

    #[test]
    fn records_are_read_back(all in vec(record(), 0..4)) {
        let body = body_of(&all);
        prop_assert_eq!(body.len(), all.iter().map(Record::stored_size).sum::<usize>());
        prop_assert_eq!(records(&body).collect::<Result<Vec<_>, _>>().unwrap(), all);
    }

    #[test]
    fn a_new_store_host_changes_nothing_else(mut all in vec(record(), 0..4), port: u16) {
        let rewritten = rewrite_store_hosts(&body_of(&all), |_| ([127, 0, 0, 1], port).into());
        for record in &mut all {
            let ip = if record.store_host.is_ipv4() { "127.0.0.1" } else { "::ffff:127.0.0.1" };
            record.store_host = SocketAddr::new(ip.parse().unwrap(), port);
        }
        prop_assert_eq!(rewritten.unwrap(), body_of(&all));
    }

    #[test]
    fn new_addresses_change_nothing_else(mut route in route(), strict: bool) {
        let encode = if strict { Route::encode_strict } else { Route::encode };
        let rewritten = rewrite_addresses(&encode(&route), |address| format!("tap-{address}"));
        for address in route.brokers.iter_mut().flat_map(|data| data.addresses.values_mut()) {
            *address = format!("tap-{address}").into();
        }
        prop_assert_eq!(&rewritten, &encode(&route));
        prop_assert_eq!(Route::decode(&rewritten).unwrap(), route);
    }

    #[test]
    fn objects_as_keys_are_read_back(table in reset_table()) {
        prop_assert_eq!(ResetTable::decode(&table.encode()).unwrap(), table);
    }

    #[test]
    fn properties_behave_as_a_map(changes in vec(("[AB]{1,2}", "\\PC{0,3}"), 0..12)) {
        let (mut properties, mut map) = (Properties::default(), BTreeMap::new());
        for (key, value) in &changes {
            properties.set(key, value);
            map.insert(&**key, &**value);
            map.retain(|_, value| !value.is_empty());
            prop_assert_eq!(properties.get(key), map.get(&**key).copied());
        }
        prop_assert_eq!(properties.iter().collect::<BTreeMap<_, _>>(), map);
    }

    #[test]
    fn bodies_inflate_to_what_they_were(codec in codec(), body in bytes()) {
        let stored = Record { sys_flag: codec.sys_flag(), body: codec.compress(&body), ..Record::default() };
        prop_assert_eq!(stored.inflated_body().unwrap(), body);
    }

    #[test]
    fn a_damaged_frame_is_refused_or_stable(
        bytes in damaged(frame().prop_map(|frame| RawFrame::from(&frame).bytes().clone())),
    ) {
        if let Ok(Some(raw)) = FrameCodec::split(&mut bytes.into()) && let Ok(frame) = raw.decode() {
            prop_assert_eq!(RawFrame::from(&frame).decode().unwrap(), frame);
        }
    }

    #[test]
    fn damaged_records_are_refused_or_left_alone(
        body in damaged(vec(record(), 1..3).prop_map(|all| body_of(&all))),
    ) {
        let read = records(&body).collect::<Result<Vec<_>, _>>();
        let rewritten = rewrite_store_hosts(&body, |host| host).map(Bytes::from);
        prop_assert_eq!(rewritten.and_then(|body| records(&body).collect()), read);
    }

    #[test]
    fn damaged_json_is_refused_or_stable(json in damaged(reset_table().prop_map(|it| it.encode()))) {
        if let Ok(table) = ResetTable::decode(&json) {
            prop_assert_eq!(ResetTable::decode(&table.encode()).unwrap(), table);
        }
        prop_assert_eq!(rewrite_addresses(&json, |_| unreachable!()), json);
    }
}
