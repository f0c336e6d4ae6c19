//! What applications' tests set up, where no real client is needed to show it.

use std::time::Duration;

use super::serve;
use crate::broker::tests::rig::*;
use crate::wire::{self, Frame, Properties, SendMessage, request};

fn with_properties(properties: &[(&str, &str)], born_ms: i64) -> Frame {
    let properties = Some(Properties::from_iter(properties.iter().copied()).text());
    sending(&SendMessage { properties, born_ms, ..send(TOPIC) })
}

#[test]
fn an_open_transaction_is_checked_fifteen_times_and_then_given_up() {
    let summary = serve("steps: []", async |outside| {
        let producer = outside.broker().await;
        let heartbeat = r#"{"clientID":"p","producerDataSet":[{"groupName":"shop"}]}"#;
        assert_eq!(
            producer.code(Frame::request(request::HEARTBEAT).with_body(heartbeat.into())).await,
            0
        );
        let half =
            [("TRAN_MSG", "true"), ("PGROUP", "shop"), ("CHECK_IMMUNITY_TIME_IN_SECONDS", "40")];
        assert_eq!(producer.code(with_properties(&half, outside.clock.unix_ms())).await, 0);
        for (seconds, checks) in [(59, 0), (2, 1), (3600, 14)] {
            outside.clock.sleep(Duration::from_secs(seconds)).await;
            let codes = Vec::from_iter(producer.requests().await.iter().map(|it| it.code));
            assert_eq!(codes, vec![request::CHECK_TRANSACTION; checks]);
        }
    });
    assert_eq!((summary.withheld, summary.topics["TRANS_CHECK_MAX_TIME_TOPIC"]), (0, 1));
}

#[test]
fn a_timer_message_keeps_its_time_and_its_dead_letter_does_not_wait_again() {
    let summary = serve("steps: []", async |outside| {
        let member = outside.member("a", "*").await;
        assert_eq!(member.code(with_properties(&[("TIMER_DELAY_SEC", "20")], 0)).await, 0);
        outside.clock.sleep(Duration::from_secs(21)).await;
        let record =
            wire::records(&member.call(pulling(from(0))).await.body).next().unwrap().unwrap();
        assert_eq!(record.properties.get("TIMER_DELAY_SEC"), Some("20"));
        assert_eq!(member.code(send_back(&record, -1, 16)).await, 0);
    });
    assert_eq!((summary.withheld, summary.groups[GROUP].dead_letters), (0, 1));
}

#[test]
fn what_is_not_there_is_refused_by_its_name() {
    let summary = serve("steps: []", async |outside| {
        let admin = outside.broker().await;
        let setting = |text: &'static str| {
            Frame::request(request::UPDATE_BROKER_CONFIG).with_body(text.into())
        };
        assert_eq!(
            admin.code(setting("autoCreateTopicEnable=true\nbrokerIP1=127.0.0.1\n")).await,
            0
        );
        for request in [Frame::request(request::CHECK_FILTER), setting("enablePropertyFilter=true")]
        {
            assert!(admin.call(request).await.remark.contains("does not support SQL92 filters"));
        }
    });
    assert!(summary.gaps[1].contains("SQL92 filters"), "{:?}", summary.gaps);
}
