//! Changes the entries of an expectations file, and leaves its other lines as their author wrote them.

use std::fmt;
use std::ops::Range;

use super::expectations::FORMAT;
use crate::input::{InputError, Source};
use crate::names::Name;
use crate::results::{Excuse, Expectations, KnownFailure};
use crate::scenario::yaml_text;

const SECTIONS: [&str; 2] = ["failures:", "excused:"];
const INDENT: &str = "  ";

#[derive(Clone, PartialEq)]
pub enum Entry {
    Failure(KnownFailure),
    Excuse(Excuse),
}

impl Entry {
    /// The failures, and then the excuses.
    pub fn all(known: &Expectations) -> Vec<Self> {
        let failures = known.failures.iter().cloned().map(Self::Failure);
        failures.chain(known.excused.iter().cloned().map(Self::Excuse)).collect()
    }

    pub fn gather<'e>(entries: impl IntoIterator<Item = &'e Self>) -> Expectations {
        let mut known = Expectations { format: FORMAT, ..Expectations::default() };
        for entry in entries {
            match entry.clone() {
                Self::Failure(it) => known.failures.push(it),
                Self::Excuse(it) => known.excused.push(it),
            }
        }
        known
    }

    pub fn scenarios_mut(&mut self) -> &mut Vec<Name> {
        match self {
            Self::Failure(it) => &mut it.scenarios,
            Self::Excuse(it) => &mut it.scenarios,
        }
    }

    fn section(&self) -> &'static str {
        SECTIONS[usize::from(matches!(self, Self::Excuse(_)))]
    }

    fn yaml(&self, indent: &str) -> Vec<String> {
        let mut keys = Vec::new();
        let (scenarios, flaky, reason) = match self {
            Self::Failure(it) => {
                keys.extend(it.bug.as_ref().map(|bug| format!("bug: {}", yaml_text(bug))));
                keys.extend(it.clause.as_ref().map(|clause| format!("clause: {clause}")));
                keys.extend(it.level.map(|level| format!("level: {level}").to_lowercase()));
                keys.extend(it.crash.map(|crash| format!("crash: {crash}")));
                (&it.scenarios, it.flaky, &it.reason)
            }
            Self::Excuse(it) => (&it.scenarios, it.flaky, &it.reason),
        };
        match &scenarios[..] {
            [] => {}
            [only] => keys.push(format!("scenarios: [{}]", yaml_text(only))),
            several => {
                keys.push("scenarios:".into());
                keys.extend(several.iter().map(|name| format!("  - {}", yaml_text(name))));
            }
        }
        if let Self::Excuse(Excuse { covers: Some(covers), .. }) = self {
            keys.push(format!("covers: [{}]", covers.join(", ")));
        }
        keys.extend(flaky.then(|| "flaky: true".into()));
        keys.push(format!("reason: {}", yaml_text(reason)));
        let line = |(index, key)| format!("{indent}{} {key}", if index == 0 { '-' } else { ' ' });
        keys.iter().enumerate().map(line).collect()
    }

    /// The comments among some lines, each on a line of its own.
    fn comments(entries: &[Self], lines: &[&str], indent: &str) -> Vec<String> {
        let reason = |entry: &Self| match entry {
            Self::Failure(it) => it.reason.clone(),
            Self::Excuse(it) => it.reason.clone(),
        };
        let reasons: Vec<_> = entries.iter().map(reason).collect();
        let comment = |line: &&str| {
            let marks = line.match_indices('#').map(|(at, _)| line.split_at(at));
            let mut marks = marks.filter(|(before, _)| before.is_empty() || before.ends_with(' '));
            // A reason may hold a `#`, as in the number of an issue.
            let is_in_reason = |rest: &str| {
                let word = rest.split([' ', '"', '\'', ',', '}']).next().unwrap_or(rest);
                word != "#" && reasons.iter().any(|reason| reason.contains(word))
            };
            marks.find(|(_, rest)| !is_in_reason(rest)).map(|(_, rest)| format!("{indent}{rest}"))
        };
        lines.iter().filter_map(comment).collect()
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failure(it) => f.write_str(it.bug.as_deref().unwrap_or(it.clause_id())),
            Self::Excuse(it) => write!(f, "the excuse of {}", it.scenarios.join(", ")),
        }
    }
}

/// The text of `source`, whose entries `before` begin on the lines `starts`. `after` has what becomes
/// of each, and then the new entries.
pub fn rewrite(
    source: &Source,
    before: &[Entry],
    starts: &[usize],
    after: &[Option<Entry>],
) -> Result<String, InputError> {
    if before.iter().map(Some).eq(after.iter().map(Option::as_ref)) {
        return Ok(source.text.clone());
    }
    let (lines, wanted) =
        (Vec::from_iter(source.text.lines()), Entry::gather(after.iter().flatten()));
    let in_place = blocks(&lines, starts).map(|blocks| edit(&lines, before, &blocks, after));
    // A list in brackets has no lines to edit.
    let mut anew = Entry::comments(before, &lines, "");
    anew.push(format!("format: {FORMAT}"));
    let versions = in_place.into_iter().chain([anew].map(|head| append(head, after)));
    let is_right = |text: &String| {
        let read = Expectations::read_with_lines(&Source::new(&source.name, text));
        read.is_ok_and(|(read, _)| read == wanted)
    };
    let cause = "hotfire cannot write these entries so that they read back alike";
    let mut texts = versions.map(|lines| lines.join("\n") + "\n");
    texts.find(is_right).ok_or_else(|| InputError::new(&source.name, cause))
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// The lines of each entry, if each begins with a dash of its own.
fn blocks(lines: &[&str], starts: &[usize]) -> Option<Vec<Range<usize>>> {
    let block = |&line: &usize| {
        let (start, first) = (line - 1, lines.get(line - 1)?);
        let is_inside = |it: &&str| !it.trim().is_empty() && indent(it).len() > indent(first).len();
        let is_gap = |it: &&str| it.trim().is_empty() || it.trim_start().starts_with('#');
        let rest = lines[line..].iter().take_while(|it| is_inside(it) || is_gap(it));
        let length =
            Vec::from_iter(rest.copied()).iter().rposition(is_inside).map_or(0, |it| it + 1);
        first.trim_start().starts_with("- ").then_some(start..line + length)
    };
    starts.iter().map(block).collect()
}

fn edit(
    lines: &[&str],
    before: &[Entry],
    blocks: &[Range<usize>],
    after: &[Option<Entry>],
) -> Vec<String> {
    let mut order: Vec<_> = blocks.iter().zip(before).zip(after).collect();
    order.sort_by_key(|((block, _), _)| block.start);
    let (mut edited, mut done, mut lost_anchors) = (Vec::new(), 0, Vec::new());
    for ((block, before), after) in order {
        edited.extend(lines[done.min(block.start)..block.start].iter().map(ToString::to_string));
        let own = &lines[block.clone()];
        let words = || own.iter().flat_map(|line| line.split([' ', ',', '[', ']', '{', '}']));
        let is_orphan =
            words().filter_map(|it| it.strip_prefix('*')).any(|it| lost_anchors.contains(&it));
        if after.as_ref() == Some(before) && !is_orphan {
            edited.extend(own.iter().map(ToString::to_string));
        } else {
            lost_anchors.extend(words().filter_map(|it| it.strip_prefix('&')));
            edited.extend(Entry::comments(std::slice::from_ref(before), own, indent(own[0])));
            edited.extend(after.iter().flat_map(|it| it.yaml(indent(own[0]))));
        }
        done = block.end;
    }
    edited.extend(lines[done..].iter().map(ToString::to_string));
    append(edited, &after[before.len()..])
}

/// Puts each entry at the end of its section.
fn append(mut lines: Vec<String>, entries: &[Option<Entry>]) -> Vec<String> {
    for entry in entries.iter().flatten() {
        let head =
            lines.iter().position(|it| it.starts_with(entry.section())).unwrap_or_else(|| {
                lines.push(entry.section().into());
                lines.len() - 1
            });
        lines[head] = lines[head].replacen(": []", ":", 1);
        let body = lines[head + 1..].iter().take_while(|it| !it.starts_with(char::is_alphabetic));
        let body: Vec<_> = body.map(|it| (indent(it), it.trim_start())).collect();
        let length = body.iter().rposition(|it| !it.1.is_empty() && !it.1.starts_with('#'));
        let dash = body.iter().find(|it| it.1.starts_with("- ")).map_or(INDENT, |it| it.0);
        let (end, added) = (head + 1 + length.map_or(0, |it| it + 1), entry.yaml(dash));
        lines.splice(end..end, added);
    }
    lines
}
