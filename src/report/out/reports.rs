//! The reports in an output folder: which they are, and how they appear together.

use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::journal::{Entry, Journal, checksum};
use super::{Out, OutError, PRIVATE, Writer, draft, top};
use crate::history::History;
use crate::report::{certificate, grid, html, junit, upstream};
use crate::results::{Bug, Grid, Results, ScenarioResult};

/// Each report, with what stands near its top if hotfire wrote it.
pub const REPORTS: [(&str, &str); 6] = [
    (junit::FILE, "<testsuites name=\"hotfire\""),
    (certificate::JSON_FILE, "\"hotfire\":"),
    (certificate::MARKDOWN_FILE, "# hotfire certificate: "),
    (html::FILE, "<meta name=\"generator\" content=\"hotfire\">"),
    (grid::FILE, "# hotfire grid\n\n| "),
    (Results::FILE, "\"hotfire\":"),
];

struct Draft {
    name: &'static str,
    file: NamedTempFile,
}

impl Out {
    /// Fails now if the user's own file has the name of a report, or of one of `others`.
    pub fn require_free(&self, others: &[&str]) -> Result<(), OutError> {
        let usual = [Results::FILE, junit::FILE, html::FILE];
        usual.iter().chain(others).try_for_each(|name| self.refuse_foreign_report(name))
    }

    /// Saves results.json alone, which is quick enough to do while the run goes on.
    pub fn checkpoint(&self, results: &Results) -> Result<(), OutError> {
        self.publish(vec![self.draft_report(Results::FILE, |it| json(it, &results.stored()))?])
    }

    /// Saves the results in all their forms, or if one cannot be written, in none.
    pub fn save(&self, results: &Results) -> Result<(), OutError> {
        let drafts = self.draft_reports(results).into_iter().collect::<Result<_, _>>()?;
        // In a comparison several clients can have one bug, and each has its reports in its own run.
        for bug in results.bugs().iter().filter(|bug| bug.client.is_none()) {
            let text = self.upstream(bug, results);
            self.add(&upstream::file(bug), |file| file.write_all(text.as_bytes()))?;
        }
        self.publish(drafts)
    }

    /// Saves those forms of an aborted command's results that can still be written.
    pub fn salvage(&self, results: &Results) {
        let _ = self.publish(self.draft_reports(results).into_iter().flatten().collect());
    }

    fn draft_reports(&self, results: &Results) -> Vec<Result<Draft, OutError>> {
        let text = |name, text: String| self.draft_report(name, |it| it.write_all(text.as_bytes()));
        let mut drafts = vec![
            self.draft_report(Results::FILE, |file| json(file, &results.stored())),
            self.draft_report(junit::FILE, |file| {
                junit::report(results).serialize(file).map_err(io::Error::other)
            }),
        ];
        if let Some(certificate) = certificate::with_histories(results, &self.folder) {
            drafts.push(self.draft_report(certificate::JSON_FILE, |it| json(it, &certificate)));
            drafts.push(text(certificate::MARKDOWN_FILE, certificate::markdown(&certificate)));
        }
        if results.is_merged {
            drafts.push(text(grid::FILE, grid::markdown(&Grid::of(results))));
        }
        let page = |file: &mut Writer| {
            html::write(file, results, |it| self.timeline(it), |it| self.upstream(it, results))
        };
        drafts.push(self.draft_report(html::FILE, page));
        drafts
    }

    fn draft_report(
        &self,
        name: &'static str,
        fill: impl FnOnce(&mut Writer) -> io::Result<()>,
    ) -> Result<Draft, OutError> {
        self.refuse_foreign_report(name)?;
        let write = || {
            let file = draft(&self.folder.join(PRIVATE), fill)?;
            if is_markdown(name) {
                let checksum = Some(checksum(file.path())?);
                self.journal().add(Entry { file: name.into(), checksum, is_copied: false })?;
            }
            Ok(Draft { name, file })
        };
        write().map_err(|cause| self.failed(name, cause))
    }

    fn publish(&self, drafts: Vec<Draft>) -> Result<(), OutError> {
        drafts.into_iter().try_for_each(|Draft { name, file }| {
            let published = file.persist(self.folder.join(name));
            published.map(drop).map_err(|failure| self.failed(name, failure.error))
        })
    }

    fn refuse_foreign_report(&self, name: &str) -> Result<(), OutError> {
        match self.is_taken(name) && !is_own_report(&self.folder, &self.journal(), name) {
            true => Err(OutError::Foreign(self.folder.join(name))),
            false => Ok(()),
        }
    }

    fn upstream(&self, bug: &Bug, results: &Results) -> String {
        let file = bug.example.scenario.history.as_ref().map(|it| self.folder.join(it));
        let history = file.and_then(|file| History::open(&file).ok());
        upstream::markdown(bug, results, history.map(|it| it.header.scenario.to_yaml()).as_deref())
    }

    fn timeline(&self, result: &ScenarioResult) -> Option<String> {
        let relative = result.history.as_ref()?;
        let kept = self.timelines.lock().ok()?.get(relative).cloned();
        kept.or_else(|| html::pack(&History::open(&self.folder.join(relative)).ok()?).ok())
    }
}

fn is_markdown(name: &str) -> bool {
    name.ends_with(".md")
}

/// People add their notes to Markdown, which makes such a report theirs.
pub fn is_own_report(folder: &Path, journal: &Journal, name: &str) -> bool {
    let top = top(&folder.join(name));
    REPORTS.iter().any(|(report, signature)| *report == name && top.contains(signature))
        && (!is_markdown(name) || !journal.exists() || journal.owns(name))
}

fn json(file: &mut Writer, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *file, value)?;
    file.write_all(b"\n")
}
