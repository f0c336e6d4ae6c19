//! Counts and times as they stand in a sentence.

/// `1 scenario` or `2 scenarios`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A length of time to about three digits: `41ms`, `2.5s` or `4m30s`.
pub fn rounded(millis: u64) -> String {
    match millis {
        0..1000 => format!("{millis}ms"),
        1000..60_000 => format!("{}.{}s", millis / 1000, millis % 1000 / 100),
        _ => crate::scenario::Span::seconds(millis / 1000).to_string(),
    }
}
