//! Partition, hold and latency, as the live world does them.

use super::*;
use crate::history::NetworkChange::*;
use crate::tap::Link;

#[tokio::test(start_paused = true)]
async fn a_partition_loses_its_directions_and_its_end_resets_the_connection() {
    with_bench(async |bench| {
        for (change, arrivals) in [
            (Partitioned, (None, None)),
            (PartitionedOutbound, (None, Some(2))),
            (PartitionedInbound, (Some(1), None)),
        ] {
            let (mut client, mut server) = bench.connect_to_broker().await;
            bench.link.impair(change);
            client.send(&pull(1, 0)).await;
            server.send(&pull(2, 0)).await;
            assert_eq!((server.next_opaque().await, client.next_opaque().await), arrivals);
            bench.link.heal();
            assert!(client.is_closed().await && server.is_closed().await);
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_partition_hides_a_close_and_refuses_new_connections() {
    with_bench(async |bench| {
        let (client, mut server) = bench.connect_to_broker().await;
        bench.link.impair(Partitioned);
        drop(client);
        assert!(!server.is_closed().await);
        assert!(bench.dial(bench.name_server_port).await.is_closed().await);
        bench.link.heal();
        assert!(server.is_closed().await);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_hold_loses_nothing() {
    with_bench(async |bench| {
        let (mut client, mut server) = bench.connect_to_broker().await;
        bench.link.impair(Held);
        client.send(&pull(1, 0)).await;
        server.send(&pull(2, 0)).await;
        assert_eq!((server.next_opaque().await, client.next_opaque().await), (None, None));
        bench.link.heal();
        assert_eq!((server.next_opaque().await, client.next_opaque().await), (Some(1), Some(2)));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn latency_does_not_add_up_over_frames_in_a_row() {
    with_bench(async |bench| {
        let (mut client, mut server) = bench.connect_to_broker().await;
        bench.link.impair(LatencyMs(400));
        let began = client.clock.now();
        client.send(&pull(1, 0)).await;
        bench.sleep(100).await;
        client.send(&pull(2, 0)).await;
        for due in [400, 500] {
            server.next().await.unwrap();
            assert_eq!((client.clock.now() - began).as_millis(), due);
        }
    })
    .await;
}
