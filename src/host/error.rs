//! The one error for everything that is the machine's fault, and never the client's.

use std::{fmt, io};

/// A failure of the environment: what went wrong, what a program last said, and what to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EnvError {
    problem: String,
    output: String,
    advice: Option<String>,
}

impl EnvError {
    pub fn new(problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), output: String::new(), advice: None }
    }

    /// Says what the user can do about it, unless that is already known more exactly.
    pub fn advise(mut self, advice: impl Into<String>) -> Self {
        self.advice.get_or_insert_with(|| advice.into());
        self
    }

    /// Quotes the last lines of the program that failed.
    pub fn quoting(self, output: impl Into<String>) -> Self {
        Self { output: output.into(), ..self }
    }

    /// Puts the task that this failure ended in front of its cause.
    pub fn within(self, task: impl fmt::Display) -> Self {
        Self { problem: format!("{task}: {}", self.problem), ..self }
    }
}

impl fmt::Display for EnvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem)?;
        for line in self.output.lines() {
            write!(f, "\n  | {line}")?;
        }
        self.advice.iter().try_for_each(|advice| write!(f, "\nhelp: {advice}"))
    }
}

impl std::error::Error for EnvError {}

impl From<EnvError> for io::Error {
    fn from(error: EnvError) -> Self {
        Self::other(error)
    }
}

/// Turns an I/O error into an [`EnvError`] that names the task, such as `cannot write FILE`.
pub trait Context<T> {
    fn context(self, task: impl fmt::Display) -> Result<T, EnvError>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, task: impl fmt::Display) -> Result<T, EnvError> {
        self.map_err(|cause| {
            let error = EnvError::new(format!("{task}: {cause}"));
            match cause.kind() {
                io::ErrorKind::StorageFull => error.advise("free some disk space"),
                _ => error,
            }
        })
    }
}
