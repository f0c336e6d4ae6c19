//! Each effect of a fault, and which requests a fault hits.

use super::*;
use crate::scenario;

impl Bench {
    fn arm(&self, fault: &str) {
        let fault: scenario::Fault = serde_saphyr::from_str(fault).unwrap();
        self.tap.context.faults.arm(0, &fault, fault.consumer.clone());
    }
}

/// Sends `requests`, and returns the opaques of those that the server gets.
async fn passing(client: &mut End, server: &mut End, requests: &[Frame]) -> Vec<i32> {
    for request in requests {
        client.send(request).await;
    }
    let mut opaques = Vec::new();
    while let Some(opaque) = server.next_opaque().await {
        opaques.push(opaque);
    }
    opaques
}

#[tokio::test(start_paused = true)]
async fn a_fault_counts_only_the_requests_that_it_is_about() {
    with_bench(async |bench| {
        let (mut client, mut server) = bench.connect_to_broker().await;
        bench.arm("{request: pull, topic: orders, queue: 1, nth: 2, times: 2, do: drop_request}");
        bench.arm("{request: pull, consumer: b, times: always, do: drop_request}");
        bench.arm("{request: pull, topic: refunds, times: always, do: drop_request}");
        bench.arm("{request: commit, times: always, do: drop_request}");
        let pulls = [pull(1, 1), pull(2, 0), pull(3, 1), pull(4, 0), pull(5, 1), pull(6, 1)];
        assert_eq!(passing(&mut client, &mut server, &pulls).await, [1, 2, 4, 6]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn two_faults_that_are_due_hit_one_request_each_and_a_heal_ends_all() {
    with_bench(async |bench| {
        let (mut client, mut server) = bench.connect_to_broker().await;
        (0..2).for_each(|_| bench.arm("{request: pull, do: drop_request}"));
        let pulls = [pull(1, 0), pull(2, 0), pull(3, 0)];
        assert_eq!(passing(&mut client, &mut server, &pulls).await, [3]);
        bench.arm("{request: pull, times: always, do: drop_request}");
        assert_eq!(passing(&mut client, &mut server, &pulls).await, [0; 0]);
        bench.tap.context.faults.heal();
        assert_eq!(passing(&mut client, &mut server, &pulls).await, [1, 2, 3]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_send_back_is_about_the_queue_of_its_record() {
    with_bench(async |bench| {
        let (mut client, mut server) = bench.connect_to_broker().await;
        for (queue, commit_log_offset) in [(0, 100), (1, 200)] {
            client.send(&pull(0, queue)).await;
            let reply = pulled(&server.next().await.unwrap(), commit_log_offset);
            server.send(&reply).await;
            client.next().await.unwrap();
        }
        bench.arm("{request: send_back, topic: orders, queue: 1, times: always, do: drop_request}");
        let backs = [100, 200, 300].map(|opaque: i32| {
            let (group, commit_log_offset) = (name("run_workers"), opaque.into());
            let header = wire::SendBack { group, commit_log_offset, ..Default::default() };
            Frame { opaque, ..Frame::request(request::SEND_BACK).with_header(&header) }
        });
        assert_eq!(passing(&mut client, &mut server, &backs).await, [100, 300]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_delayed_request_lets_later_ones_overtake_it() {
    with_bench(async |bench| {
        let (mut client, mut server) = bench.connect_to_broker().await;
        bench.arm("{request: pull, do: {delay: 5s}}");
        assert_eq!(passing(&mut client, &mut server, &[pull(1, 0), pull(2, 0)]).await, [2]);
        bench.sleep(2500).await;
        assert_eq!(server.next_opaque().await, None);
        assert_eq!(server.next_opaque().await, Some(1));
        assert_eq!(bench.story().await, "request fault request");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_withheld_reply_is_recorded_and_a_heal_frees_only_a_delayed_one() {
    with_bench(async |bench| {
        let (mut client, mut server) = bench.connect_to_broker().await;
        bench.arm("{request: pull, do: drop_reply}");
        bench.arm("{request: pull, do: {delay_reply: 1h}}");
        let pulls = [pull(1, 0), pull(2, 0), pull(3, 0)];
        assert_eq!(passing(&mut client, &mut server, &pulls).await, [1, 2, 3]);
        bench.events().await;
        let replies = pulls.map(|it| pulled(&it, 0));
        assert_eq!(passing(&mut server, &mut client, &replies).await, [3]);
        assert_eq!(bench.story().await, "withheld withheld reply");
        bench.tap.context.faults.heal();
        assert_eq!(passing(&mut server, &mut client, &[]).await, [2]);
        assert_eq!(bench.story().await, "reply");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_forged_answer_spares_the_server_and_a_one_way_request_gets_none() {
    with_bench(async |bench| {
        let (mut client, mut server) = bench.connect_to_broker().await;
        bench.arm("{request: pull, times: 2, do: {answer: 2}}");
        assert_eq!(
            passing(&mut client, &mut server, &[pull(1, 0).one_way(), pull(2, 0)]).await,
            [0; 0]
        );
        assert_eq!(client.next().await.map(|reply| (reply.opaque, reply.code)), Some((2, 2)));
        assert_eq!(client.next().await, None);
        let last = bench.events().await.pop().unwrap();
        assert!(matches!(last, Kind::Reply { code: 2, forged: true, .. }));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_cut_closes_both_sides_after_the_earlier_requests() {
    with_bench(async |bench| {
        let (mut client, mut server) = bench.connect_to_broker().await;
        bench.arm("{request: pull, nth: 2, do: cut}");
        client.send(&pull(1, 0)).await;
        client.send(&pull(2, 0)).await;
        assert_eq!(server.next_opaque().await, Some(1));
        assert!(server.is_closed().await && client.is_closed().await);
        assert_eq!(bench.story().await, "request request fault connection");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_notice_can_be_dropped_or_delayed() {
    with_bench(async |bench| {
        let (mut client, mut server) = bench.connect_to_broker().await;
        bench.arm("{request: members_changed, do: drop_request}");
        bench.arm("{request: members_changed, do: {delay: 500ms}}");
        let notice =
            Frame::request(request::MEMBERS_CHANGED).with_field("consumerGroup", name("g"));
        let notices = [1, 2, 3].map(|opaque| Frame { opaque, ..notice.clone().one_way() });
        assert_eq!(passing(&mut server, &mut client, &notices).await, [3, 2]);
        assert_eq!(bench.story().await, "notice fault notice fault notice notice");
    })
    .await;
}
