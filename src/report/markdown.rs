//! Markdown in which users' text stays text.

use crate::input::printable;

pub fn text(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        if "\\`*_[]<>|&~$!#".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// A table of cells that are Markdown already.
pub fn table(
    head: impl IntoIterator<Item = impl ToString>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let head: Vec<_> = head.into_iter().map(|cell| cell.to_string()).collect();
    let rule = vec!["---".to_string(); head.len()];
    let lines = [head, rule].into_iter().chain(rows);
    lines.map(|cells| format!("| {} |\n", cells.join(" | "))).collect()
}
