//! Results as a terminal shows them. The text has colours, which the printer removes where they do
//! not belong; everything that came from a file or a client has its control characters escaped.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use strum::IntoEnumIterator;
use tabwriter::TabWriter;
use textwrap::{Options, WordSplitter};

use super::{bugs, explored};
use crate::input::printable;
use crate::judge::{Evidence, Fate, Violation, all_clauses, messages};
use crate::results::{
    BugStatus, ClauseResult, DiagnosisResult, Exit, FateGroup, Finding, LiveClock, Objection,
    Results, ScenarioResult, Status, Verdict, counted, rounded,
};

pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const UNSURE: Style = AnsiColor::Yellow.on_default().bold();
pub const NOTE: Style = AnsiColor::Cyan.on_default().bold();
pub const STRONG: Style = Style::new().bold();
const MARGIN: Style = AnsiColor::Blue.on_default().bold();
const FAINT: Style = Style::new().dimmed();

const MOST_SIGNS: usize = 8;
const TEXT_COLUMNS: usize = 96;
/// In a run of more scenarios, diagnoses that were expected are only named.
const MOST_WITH_INCIDENTS: usize = 40;

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", printable(&text.to_string()))
}

/// The word that begins a line of progress, in line with the verdicts.
pub fn label(word: &str) -> String {
    paint(STRONG, format_args!("{word:>12}"))
}

/// `text` without its colours.
pub fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// `text` in lines that fit a page, the later ones after `indent`.
pub fn wrapped(text: &str, indent: &str) -> String {
    let options = Options::new(TEXT_COLUMNS.saturating_sub(indent.len()));
    // An id or a path stays whole, so that it can be copied.
    let options = options.break_words(false).word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(&printable(text), options).join(&format!("\n{indent}"))
}

/// Rows of cells, aligned by the width that a terminal gives each character.
pub fn columns(rows: &[Vec<String>]) -> String {
    let line = |row: &Vec<String>| {
        row.iter().map(|cell| printable(cell) + "\t").collect::<String>() + "\n"
    };
    let (mut table, text) =
        (TabWriter::new(Vec::new()).minwidth(0), String::from_iter(rows.iter().map(line)));
    // Writing to memory cannot fail.
    let _ = table.write_all(text.as_bytes());
    let aligned = table.into_inner().unwrap_or_default();
    String::from_utf8_lossy(&aligned).lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// An error of several lines, such as one that quotes a program's output.
pub fn error(text: &str) -> String {
    format!("{}: {}", paint(BAD, "error"), lines(text))
}

fn lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => GOOD,
        Verdict::Skipped => FAINT,
        Verdict::Inconclusive => UNSURE,
        Verdict::Error | Verdict::Fail => BAD,
    }
}

/// The one line that a scenario gets as it ends.
pub fn status_line(result: &ScenarioResult) -> String {
    let verdict = paint(style(result.verdict), format_args!("{:>12}", result.verdict));
    let mut line = format!("{verdict} {}", printable(&result.name));
    if result.scenario_ms > 0 {
        let (scenario, wall) = (rounded(result.scenario_ms), rounded(result.wall_ms));
        line += &paint(FAINT, format_args!(" ({scenario} in {wall})"));
    }
    match remarks(result) {
        remarks if remarks.is_empty() => line,
        remarks => format!("{line}: {}", printable(&remarks)),
    }
}

/// Why a scenario has its verdict, and what else it showed, in one line.
pub(super) fn remarks(result: &ScenarioResult) -> String {
    let known = result.clauses.iter().filter(|clause| clause.known.is_some());
    let known = known.map(|clause| format!("known failure of {}", clause.id));
    let warnings = result.warnings().map(|clause| format!("warning on {}", clause.id));
    let expected = result.diagnoses.iter().filter(|found| found.status == Status::Expected);
    let expected = expected.map(|found| format!("shows {}", found.diagnosis.id));
    let told =
        result.diagnoses.iter().filter(|it| it.status == Status::Pass && !it.diagnosis.harmful);
    let told = told.map(|found| format!("tells of {}", found.diagnosis.id));
    let remarks =
        [result.headline()].into_iter().chain(expected).chain(told).chain(known).chain(warnings);
    let remarks = remarks.chain([fate_counts(result)]).chain(result.departures.iter().cloned());
    Vec::from_iter(remarks.filter(|remark| !remark.is_empty())).join(", ")
}

/// Such as `50 consumed, 50 dead-lettered`. Empty if every message was consumed.
fn fate_counts(result: &ScenarioResult) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for group in &result.fates {
        let count = counts.entry(group.fate).or_default();
        *count = count.saturating_add(group.count);
    }
    if counts.keys().all(|&fate| fate == Fate::Consumed) {
        return String::new();
    }
    counts.iter().map(|(fate, count)| format!("{count} {fate}")).collect::<Vec<_>>().join(", ")
}

/// Everything that there is to say about a scenario, in paragraphs. Empty for a plain pass.
pub fn details(result: &ScenarioResult) -> String {
    // Several clauses can report the very same breach. Those that the scenario proves speak for it.
    let breached = || result.clauses.iter().filter(|it| it.status == Status::Fail);
    let sentence = |it: &ClauseResult| it.violations.first().map(|it| it.summary.clone());
    paragraphs(result, |clause| {
        let mut twins = breached().filter(|it| sentence(it) == sentence(clause));
        let speaker = twins.clone().find(|it| result.proves.contains(&it.id)).or(twins.next());
        result.proves.contains(&clause.id) || speaker.is_some_and(|it| it.id == clause.id)
    })
}

/// The details of a scenario, with only those breached clauses that are `wanted`.
fn paragraphs(result: &ScenarioResult, wanted: impl Fn(&ClauseResult) -> bool) -> String {
    let shown = |clause: &&ClauseResult| match clause.status {
        Status::Fail => wanted(clause),
        Status::Expected => clause.known.is_none(),
        Status::Inconclusive => !clause.warning && result.verdict == Verdict::Inconclusive,
        _ => false,
    };
    let reasons = result.reasons.iter().filter(|reason| reason.verdict > Verdict::Skipped);
    let reasons = reasons.filter(|reason| reason.verdict >= result.verdict).map(|reason| {
        let label = if reason.verdict == Verdict::Inconclusive { "inconclusive" } else { "error" };
        format!("{}: {}\n{}", paint(style(reason.verdict), label), lines(&reason.text), at(result))
    });
    let mut clauses: Vec<_> = result.clauses.iter().filter(shown).collect();
    clauses.sort_by_key(|clause| clause.warning);
    let clauses =
        clauses.into_iter().map(|clause| breach(result, clause, clause.violations.first()));
    let diagnoses = result.diagnoses.iter().map(|found| diagnosis(result, found));
    let paragraphs: Vec<_> = clauses.chain(diagnoses).chain(reasons).collect();
    if paragraphs.is_empty() {
        return String::new();
    }
    let mut text = paragraphs.join("\n");
    if !result.diagnoses.is_empty() || result.fates.iter().any(FateGroup::is_loss) {
        text.extend(result.fates.iter().map(fate));
    }
    text.extend(result.departures.iter().map(|it| footnote("note", it)));
    text.extend(result.shrinking.map(|it| footnote("shrunk", &it.to_string())));
    text + &command(&result.repeat) + "\n"
}

/// The line that says how to run something again. It is never wrapped, so that it can be copied.
pub(super) fn command(repeat: &str) -> String {
    match repeat {
        "" => String::new(),
        _ => format!("   {} repeat: {}\n", paint(MARGIN, "="), printable(repeat)),
    }
}

fn at(result: &ScenarioResult) -> String {
    let members = result.members.iter().map(|(name, client)| format!("{name} runs {client}"));
    let members = Vec::from_iter(members).join(", ");
    let place = if members.is_empty() { members } else { format!(", in which {members}") };
    format!(
        "  {} {}\n",
        paint(MARGIN, "-->"),
        wrapped(&format!("{}{place}", result.name), "      ")
    )
}

pub(super) fn heading(style: Style, label: &str, id: &str, text: &str) -> String {
    let label = format!("{label}[{id}]");
    // The label takes room on the first line.
    let line = wrapped(&format!("{label}: {text}"), "    ");
    let rest = line.strip_prefix(&printable(&label)).unwrap_or(&line);
    format!("{}{STRONG}{rest}{STRONG:#}\n", paint(style, &label))
}

/// A paragraph that begins with a word such as `note`.
pub fn remark(style: Style, label: &str, text: &str) -> String {
    let line = wrapped(&format!("{label}: {text}"), "    ");
    format!("{}{}\n", paint(style, label), line.strip_prefix(&printable(label)).unwrap_or(&line))
}

/// Up to `most` rows under their headings. Empty if there is no row.
pub fn table(headings: &[&str], mut rows: Vec<Vec<String>>, most: usize) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let rest = more(rows.len(), most).map(|rest| rest + "\n").unwrap_or_default();
    rows.truncate(most);
    rows.insert(0, headings.iter().map(ToString::to_string).collect());
    columns(&rows) + &rest
}

fn more(count: usize, shown: usize) -> Option<String> {
    (count > shown).then(|| format!("and {} more, which --json lists", count - shown))
}

pub fn finding(it: &Finding) -> String {
    let signs = it.evidence.iter().take(MOST_SIGNS).map(|sign| sign.text.clone());
    let row = |text: String| format!("   {} {}\n", paint(MARGIN, "|"), wrapped(&text, "     "));
    let mut text = heading(BAD, "error", it.id, it.cause);
    text.extend(signs.chain(more(it.evidence.len(), MOST_SIGNS)).map(row));
    text + &footnote("cure", it.cure) + &footnote("see it", &format!("hotfire run {}", it.scenario))
}

pub fn footnote(label: &str, text: &str) -> String {
    format!("   {} {}\n", paint(MARGIN, "="), wrapped(&format!("{label}: {text}"), "     "))
}

/// A clause that did not pass, with one of its breaches if it has any.
pub(super) fn breach(
    result: &ScenarioResult,
    clause: &ClauseResult,
    first: Option<&Violation>,
) -> String {
    let (style, label) = match clause.status {
        Status::Inconclusive => (UNSURE, "inconclusive"),
        Status::Expected => (NOTE, "expected"),
        _ if clause.warning => (UNSURE, "warning"),
        _ => (BAD, "error"),
    };
    let doubt = clause.doubt.as_deref().filter(|_| clause.status == Status::Inconclusive);
    let summary = doubt.or(first.map(|it| it.summary.as_str())).unwrap_or_default();
    let mut text = heading(style, label, &clause.id, summary) + &at(result);
    text.extend(first.map(|violation| evidence(&violation.evidence)));
    let entry = all_clauses().find(|entry| entry.id == clause.id);
    let rule = entry.and_then(|it| it.rule(clause.level));
    text.extend(rule.map(|rule| footnote(&clause.level.to_string(), rule)));
    if clause.breaches > 1 {
        text += &footnote("note", &format!("this is the first of {} breaches", clause.breaches));
    }
    text
}

fn diagnosis(result: &ScenarioResult, found: &DiagnosisResult) -> String {
    let (style, label) = match found.status {
        Status::Fail => (BAD, "error"),
        Status::Expected => (NOTE, "expected"),
        _ => (NOTE, "note"),
    };
    let it = &found.diagnosis;
    let heading = heading(style, label, &it.id, &it.cause);
    format!("{heading}{}{}{}", at(result), evidence(&it.evidence), footnote("cure", &it.cure))
}

fn evidence(events: &[Evidence]) -> String {
    let bar = paint(MARGIN, "|");
    let row = |it: &Evidence| {
        format!("   {bar} {}  {}\n", paint(FAINT, clock(it.at_ms)), printable(&it.text))
    };
    events.iter().map(row).collect()
}

/// Scenario time, as `h:mm:ss.mmm`.
pub(super) fn clock(millis: u64) -> String {
    let seconds = millis / 1000;
    format!("{}:{:02}:{:02}.{:03}", seconds / 3600, seconds / 60 % 60, seconds % 60, millis % 1000)
}

fn fate(it: &FateGroup) -> String {
    let messages = messages(it.messages.below(u32::MAX));
    let text = format!("{messages} for {}; the console's track says {}", it.reader(), it.track());
    footnote(&it.fate.to_string(), &text)
}

/// The bugs, worst first, and then all else that there is to say of a run.
pub fn all_details(results: &Results) -> String {
    let alone = results.scenarios.len() == 1;
    let few = results.scenarios.len() <= MOST_WITH_INCIDENTS;
    let mut order: Vec<_> = results.scenarios.iter().collect();
    // The worst stand last, next to the summary.
    order.sort_by_key(|result| result.verdict);
    let explored = results.explored.as_ref();
    // An exploration that ended at its first failure has covered too little to speak of.
    let covered =
        explored.filter(|it| it.cases > 0 && !(alone && results.exit() == Exit::Breached));
    let mut text = covered.map(explored::coverage).unwrap_or_default();
    let (bugs, mut told) = (results.bugs(), BTreeSet::new());
    let news = bugs.iter().filter(|bug| bug.status != BugStatus::Known);
    // The details of a single scenario have the proof.
    text.extend(
        news.map(|it| if alone { bugs::introduction(it) + "\n" } else { bugs::paragraph(it) }),
    );
    for result in order.into_iter().filter(|result| result.verdict != Verdict::Skipped) {
        let incident = few && result.diagnoses.iter().any(|it| it.status == Status::Expected);
        let only_listed = results.interrupted && result.history.is_none()
            || explored.is_some()
                && !alone
                && !told.insert(result.headline())
                && result.shrinking.is_none();
        let has_more = result.failures().next().is_none() && result.verdict != Verdict::Pass
            || result.harms().next().is_some()
            || result.reasons.iter().any(|it| it.verdict >= Verdict::Error);
        if alone && !only_listed {
            text += &details(result);
        } else if !only_listed && (incident || has_more) {
            text += &paragraphs(result, |_| false);
        }
    }
    text.extend(explored.map(explored::findings));
    text + &bugs::table(if alone { &[] } else { &bugs }) + &objections(results)
}

/// A paragraph for each objection but the error that ended the command, which goes to standard error.
pub fn objections(results: &Results) -> String {
    let objections = results.outcome().objections;
    let objections = objections.iter().filter(|&it| results.abort.as_ref() != Some(it));
    objections.map(|it| objection(it) + "\n").collect()
}

fn objection(objection: &Objection) -> String {
    match objection.exit_code {
        Exit::Inconclusive => remark(UNSURE, "inconclusive", &objection.text),
        _ => error(&objection.text) + "\n",
    }
}

pub fn summary(results: &Results) -> String {
    let counts = Verdict::iter().rev().filter_map(|verdict| {
        let word = match verdict {
            Verdict::Pass => "passed",
            Verdict::Skipped => "skipped",
            Verdict::Inconclusive => "inconclusive",
            Verdict::Error => "in error",
            Verdict::Fail => "failed",
        };
        let count = results.count(verdict);
        (count > 0).then(|| paint(style(verdict), format_args!("{count} {word}")))
    });
    let warnings = results.scenarios.iter().flat_map(ScenarioResult::warnings).count();
    let warnings = (warnings > 0).then(|| paint(UNSURE, counted(warnings, "warning")));
    let cases = results.explored.as_ref().map(|it| format!("{} cases explored", it.cases));
    let outcome = results.outcome();
    let objections = outcome.objections.chunk_by(|a, b| a.what == b.what).filter_map(|alike| {
        let Objection { exit_code, what, .. } = alike.first()?;
        Some(match exit_code {
            Exit::Breached => paint(BAD, counted(alike.len(), what)),
            Exit::Inconclusive => paint(UNSURE, what),
            _ => paint(BAD, what),
        })
    });
    let parts: Vec<_> = counts.chain(warnings).chain(cases).chain(objections).collect();
    let (testbed, wall) = (printable(&testbed(results)), rounded(results.wall_ms));
    let ending = match outcome.exit_code {
        Exit::Passed => String::new(),
        exit => format!("; exit code {}", exit as u8),
    };
    format!("{}: {testbed}, in {wall}{ending}", parts.join(", "))
}

/// Such as `java:5.3.3 on apache:5.3.3 at speed 10`.
pub fn testbed(results: &Results) -> String {
    let speed = match (results.conditions.as_ref().and_then(|it| it.clock), results.speed) {
        (Some(LiveClock::Virtual), _) => " with the virtual clock".into(),
        (_, speed) => speed.map(|speed| format!(" at speed {speed}")).unwrap_or_default(),
    };
    format!("{} on {}{speed}", results.client, results.broker)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chinese_takes_two_columns_a_character() {
        let rows =
            [["订单", "1"], ["pay\t", ""], ["a", "3"]].map(|row| row.map(String::from).into());
        assert_eq!(columns(&rows), "订单   1\npay\\t\na      3\n");
        let lines = wrapped(&["订单订单"; 11].join(" "), "  ");
        assert_eq!(lines, ["订单订单"; 10].join(" ") + "\n  订单订单");
    }
}
