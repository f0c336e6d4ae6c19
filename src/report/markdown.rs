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

/// Lines that are shown as they are. No text can end an indented block, and no list may precede it.
pub fn block(lines: &str) -> String {
    lines.lines().map(|line| format!("    {}\n", printable(line))).collect()
}

/// A list of those facts that are known, each after its label.
pub fn facts<const N: usize>(facts: [(&str, Option<String>); N]) -> String {
    let line =
        |(label, fact): (&str, Option<String>)| Some(format!("- {label}: {}\n", text(&fact?)));
    facts.into_iter().filter_map(line).collect()
}
