//! What lets a check pass over a tenure, each against a walk through that tenure.

use crate::contract::ledger::{Ledger, Record};
use crate::history::{History, Request};
use crate::scenario::parse;
use crate::world::{Attempt, Stage, StageOptions, execute};

/// A backlog with failures and a slow call, and queues that change hands in the middle of it.
fn busy(client: &str, settings: &str) -> History {
    let yaml = format!(
        "format: 1\nname: x\ntick: 250ms\ntopics: {{orders: {{queues: 4}}}}
broker: {{delay_levels: 1s}}\nconsumer: {settings}
listener: [{{messages: 1, attempt: 1, takes: 8s, then: fail}},
           {{messages: [40, 41], attempt: 1, then: throw}}, {{messages: 302, attempt: 1..40, then: fail}}]
steps: [produce: {{count: 300}}, start: a, wait: 30s, produce: {{count: 20, every: 200ms}},
        launch: b, wait: 30s, produce: {{count: 20}}, kill: b, wait: 1m]"
    );
    let options = StageOptions { client: Some(client.into()), ..StageOptions::default() };
    execute(&parse(&yaml).unwrap(), &Stage::prepare(options).unwrap(), Attempt::default()).unwrap()
}

#[test]
fn no_cache_exceeds_its_tenures_bound() {
    let history = busy("reference", "{}");
    let ledger = Ledger::new(&history);
    let mut fullest = 0;
    for tenure in &ledger.tenures {
        let most = tenure.summary.backlog.most;
        for cache in ledger.caches(tenure).flat_map(|(_, before, after)| [before, after]) {
            assert!(cache.count <= most.count && cache.bytes <= most.bytes);
            assert!(cache.span <= most.span);
            fullest = cache.count.max(fullest);
        }
        assert_eq!(tenure.summary.first_kept, ledger.kept(tenure).next().map(|it| it.received));
    }
    assert!(fullest > 1);
}

#[test]
fn whatever_is_due_may_be_committed() {
    for settings in ["{batch_size: 3}", "{orderly: true}"] {
        let history = busy("reference", settings);
        let ledger = Ledger::new(&history);
        for tenure in &ledger.tenures {
            for due in &tenure.dues {
                assert!(ledger.watermark(tenure, due.ix.just_after()) >= due.offset, "{settings}");
            }
        }
        assert!(ledger.tenures.iter().any(|it| it.dues.len() > 10), "{settings}");
    }
}

#[test]
fn every_record_that_a_call_overtook_is_listed() {
    for (client, breaks_order) in
        [("reference", false), ("mutant:orderly-skips-thrown-message", true)]
    {
        let history = busy(client, "{orderly: true}");
        let ledger = Ledger::new(&history);
        let mut count = 0;
        for tenure in &ledger.tenures {
            let is_overtaken = |record: &&Record| {
                let mut calls = ledger.calls_of(tenure);
                calls.any(|it| it.lowest_offset > record.wire.offset && !record.is_safe(it.ix))
            };
            let walked: Vec<_> =
                ledger.kept(tenure).filter(is_overtaken).map(|it| it.wire.offset).collect();
            let listed: Vec<_> = ledger.overtaken(tenure).map(|(it, _)| it.wire.offset).collect();
            assert_eq!(listed, walked, "{client}");
            count += listed.len();
        }
        assert_eq!(count > 0, breaks_order, "{client}");
    }
}

#[test]
fn a_send_back_finds_its_record_however_many_have_come_since() {
    let history = busy("reference", "{}");
    let ledger = Ledger::new(&history);
    let mut most_since = 0;
    for record in ledger.records.iter() {
        for sent in ledger.hand_backs(record, record.received) {
            let Request::SendBack { commit_log_offset, .. } = sent.request else { continue };
            assert_eq!(*commit_log_offset, record.wire.commit_log_offset);
            let since = record.received.just_after()..sent.ix;
            let later = ledger.records.iter().filter(|it| since.contains(&it.received));
            most_since = later.count().max(most_since);
        }
    }
    assert!(most_since > 100 && ledger.stray_send_backs.is_empty(), "{most_since}");
}
