//! The catalogue's ids alone, until the checks land. Every history is inconclusive.

use super::Judgement;
use crate::history::History;

pub struct Clause {
    pub id: &'static str,
    pub family: &'static str,
    pub profile: &'static str,
    pub title: &'static str,
    pub must: Option<&'static str>,
    pub should: Option<&'static str>,
    pub legal: &'static [&'static str],
}

const fn clause(id: &'static str) -> Clause {
    Clause { id, family: "", profile: "", title: "", must: Some(""), should: None, legal: &[] }
}

pub static CLAUSES: &[Clause] = &[
    clause("delivery-at-least-once"),
    clause("delivery-duplicates"),
    clause("delivery-pull-chain"),
    clause("delivery-batch"),
    clause("delivery-retry-identity"),
    clause("delivery-intact"),
    clause("offset-no-pass"),
    clause("offset-progress"),
    clause("offset-channels"),
    clause("offset-monotonic"),
    clause("offset-moved"),
    clause("offset-shutdown"),
    clause("expiry-sweep"),
    clause("expiry-bound"),
    clause("expiry-send-back-fails"),
    clause("expiry-head-not-started"),
    clause("expiry-late-result"),
    clause("expiry-address"),
    clause("retry-send-back"),
    clause("retry-broker-routing"),
    clause("retry-count"),
    clause("retry-delay"),
    clause("retry-send-back-fails"),
    clause("retry-fallback-dlq"),
    clause("retry-null-or-throw"),
    clause("retry-ack-index"),
    clause("broadcast-all-queues"),
    clause("broadcast-drop-failure"),
    clause("broadcast-resume"),
    clause("broadcast-file"),
    clause("flow-count"),
    clause("flow-size"),
    clause("flow-span"),
    clause("flow-topic-threshold"),
    clause("flow-broker-reply"),
    clause("flow-pauses"),
    clause("rebalance-allocation"),
    clause("rebalance-trigger"),
    clause("rebalance-revoke"),
    clause("rebalance-pull-idle"),
    clause("rebalance-client-id"),
    clause("orderly-sequence"),
    clause("orderly-lock"),
    clause("orderly-handover"),
    clause("orderly-suspend"),
    clause("orderly-max-retries"),
    clause("subscription-tag-filter"),
    clause("subscription-topics-differ"),
    clause("subscription-tags-differ"),
    clause("subscription-register"),
    clause("start-position"),
    clause("start-broker-zero"),
    clause("start-unrecorded"),
    clause("start-query-error"),
    clause("timer-heartbeat"),
    clause("timer-persist"),
    clause("timer-route"),
    clause("timer-namesrv-expiry"),
    clause("timer-invisible"),
    clause("track-derivation"),
    clause("track-broadcast"),
];

pub const DIAGNOSES: &[&str] = &[];

pub fn judge(_: &History) -> Judgement {
    Judgement::default()
}

pub fn describe(history: &History, index: usize) -> String {
    format!("{:?}", history.events.get(index))
}
