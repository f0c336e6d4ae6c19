//! Standard output and standard error. Colours and progress appear only on a terminal.

use std::io::{ErrorKind, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::Failure;
use crate::results::Exit;

/// Prints a command's whole answer. A reader such as `head` may leave early.
pub fn answer(text: &str) -> Result<Exit, Failure> {
    let mut out = anstream::stdout();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::environment(format!("cannot write to standard output: {cause}")))
        }
        _ => Ok(Exit::Passed),
    }
}

/// A report as one line of JSON.
pub fn json(report: &impl serde::Serialize) -> Result<String, Failure> {
    serde_json::to_string(report).map(|text| text + "\n").map_err(Failure::environment)
}

/// Prints a line of commentary. A run goes on without a reader, since its results go to files.
pub fn say(line: &str) {
    let _ = writeln!(anstream::stdout(), "{line}");
}

pub fn complain(line: &str) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// A bar on standard error, which is gone once this is dropped.
pub struct Progress(pub ProgressBar);

impl Progress {
    pub fn counting(total: usize) -> Self {
        Self::styled(ProgressBar::new(total as u64), "{elapsed:>12} [{bar:30}] {pos}/{len} {msg}")
    }

    pub fn spinning(message: String) -> Self {
        Self::styled(ProgressBar::new_spinner().with_message(message), "{elapsed:>12} {wide_msg}")
    }

    fn styled(bar: ProgressBar, template: &str) -> Self {
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style.progress_chars("=> "));
        }
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        Self(bar)
    }

    /// Prints a line above the bar.
    pub fn say(&self, line: &str) {
        self.0.suspend(|| say(line));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
