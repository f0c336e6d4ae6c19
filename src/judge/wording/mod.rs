//! Times, messages and events in a RocketMQ user's words.

mod events;
mod narrator;

pub use events::describe;
pub use narrator::Narrator;

use super::facts::{EventId, Id};
use super::verdict::Evidence;
use crate::history::History;
use crate::names::MessageId;
use crate::scenario::{Numbers, Span};

/// A length of time, rounded to what matters at its size.
pub fn time(millis: u64) -> String {
    let tenths = millis.saturating_add(50) / 100;
    match millis {
        ..1000 => Span::millis(millis).to_string(),
        1000..10_000 if !tenths.is_multiple_of(10) => format!("{}.{}s", tenths / 10, tenths % 10),
        _ => Span::seconds(millis.saturating_add(500) / 1000).to_string(),
    }
}

/// Such as `message 3` or `messages 0 to 15, 20`.
pub fn messages(ids: impl IntoIterator<Item = MessageId>) -> String {
    const RUNS_SHOWN: usize = 6;
    let Numbers(runs) = ids.into_iter().collect();
    let text = |run: &std::ops::Range<u32>| match run.len() {
        0 | 1 => run.start.to_string(),
        2 => format!("{}, {}", run.start, run.end - 1),
        _ => format!("{} to {}", run.start, run.end - 1),
    };
    let shown: Vec<_> = runs.iter().take(RUNS_SHOWN).map(text).collect();
    match runs.as_slice() {
        [] => "no known message".into(),
        [only] if only.len() <= 1 => format!("message {}", only.start),
        _ => format!(
            "messages {}{}",
            shown.join(", "),
            if runs.len() > RUNS_SHOWN { " and more" } else { "" }
        ),
    }
}

pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".into() } else { items.join(", ") }
}

/// Some events in words, each once and in order.
pub fn evidence(history: &History, events: &[EventId]) -> Vec<Evidence> {
    let mut events: Vec<_> = events.iter().map(|event| event.position()).collect();
    events.sort_unstable();
    events.dedup();
    let quote = |event: usize| {
        let at_ms = history.events.get(event)?.at_ms;
        Some(Evidence { event, at_ms, text: describe(history, event) })
    };
    events.into_iter().filter_map(quote).collect()
}
