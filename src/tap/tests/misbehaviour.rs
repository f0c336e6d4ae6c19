//! Clients that send what no broker would take.

use tokio::io::AsyncWriteExt;

use super::*;
use crate::tap::{TapFailure, flood};

impl Bench {
    /// How the client has misbehaved, if it has. The tap is then ready for another.
    async fn complaint(&self) -> Option<String> {
        let failure =
            self.tap.context.clock.timeout(Duration::from_secs(1), self.tap.failure()).await;
        self.tap.quiet().await;
        let TapFailure::Misbehaved(how) = failure? else { panic!("the tap is broken") };
        Some(how)
    }
}

#[tokio::test(start_paused = true)]
async fn garbage_is_misbehaviour_and_half_a_frame_is_not() {
    with_bench(async |bench| {
        for (bytes, complaint) in [
            (&b"GET / HTTP/1.1\r\n\r\n"[..], Some("over the limit")),
            (b"\x16\x03\x01\x00\x10", Some("TLS")),
            (b"\0\0\0\x07\0\0\0\x03{]}", Some("malformed")),
            (b"\0\0\0\x40\0\0\0\x03{", None),
        ] {
            let (mut client, mut server) = bench.connect_to_broker().await;
            client.frames.get_mut().write_all(bytes).await.unwrap();
            drop(client);
            assert!(server.is_closed().await);
            match (bench.complaint().await, complaint) {
                (Some(found), Some(expected)) => assert!(found.contains(expected), "{found}"),
                (found, expected) => assert_eq!(found.as_deref(), expected),
            }
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_any_sort_is_misbehaviour() {
    with_bench(async |bench| {
        let (small, large) =
            (Frame::request(999), Frame::request(999).with_body(vec![0; 8 << 20].into()));
        for (frame, count, complaint) in [
            (small.clone().one_way(), flood::MAX_FRAMES_PER_SECOND as usize + 1, "in a second"),
            (small, flood::MAX_UNANSWERED + 1, "requests under way"),
            (large, 64, "MiB"),
        ] {
            let (mut client, _deaf_server) = bench.connect_to_broker().await;
            for opaque in 0..count as i32 {
                if client.frames.send((&Frame { opaque, ..frame.clone() }).into()).await.is_err() {
                    break;
                }
            }
            let found = bench.complaint().await.unwrap();
            assert!(found.contains(complaint), "{found}");
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_connections_is_misbehaviour() {
    with_bench(async |bench| {
        let mut clients = Vec::new();
        for _ in 0..=flood::MAX_CONNECTIONS {
            clients.push(bench.dial(bench.name_server_port).await);
        }
        assert!(bench.complaint().await.unwrap().contains("connections"));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn asking_for_much_and_reading_nothing_is_misbehaviour() {
    with_bench(async |bench| {
        let reply = Frame::request(999).success().with_body(vec![0; 8 << 20].into());
        let mut ends = [bench.connect_to_broker().await, bench.connect_to_broker().await];
        for (_deaf_client, server) in &mut ends {
            assert_eq!(*bench.tap.failure.get(), None);
            for _ in 0..20 {
                server.frames.send((&reply).into()).await.ok();
            }
        }
        assert!(bench.complaint().await.unwrap().contains("256 MiB of replies unread"));
    })
    .await;
}
