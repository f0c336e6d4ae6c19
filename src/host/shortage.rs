//! Tells when the machine has run out of something, since a client cannot be judged without it.

use std::io;

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use super::EnvError;

/// A client may open 200 connections, and a JVM holds each of its jars open.
const LEAST_OPEN_FILES: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortage {
    Files,
    Ports,
    Memory,
    Threads,
    Disk,
    ProcessorTime,
}

/// How C's library, Go, the JVM and Python say so, in lower case, and the signals of `ulimit`.
const WORDS: [(&str, Shortage); 14] = [
    ("too many open files", Shortage::Files),
    ("no buffer space available", Shortage::Memory),
    ("cannot allocate memory", Shortage::Memory),
    ("insufficient memory for the java runtime", Shortage::Memory),
    ("runtime: out of memory", Shortage::Memory),
    ("unable to create native thread", Shortage::Threads),
    ("unable to create new native thread", Shortage::Threads),
    ("failed to create new os thread", Shortage::Threads),
    ("can't start new thread", Shortage::Threads),
    ("no space left on device", Shortage::Disk),
    ("disk quota exceeded", Shortage::Disk),
    ("file too large", Shortage::Disk),
    ("(sigxfsz)", Shortage::Disk),
    ("(sigxcpu)", Shortage::ProcessorTime),
];

impl Shortage {
    /// The shortage behind the failure of a call on a socket.
    pub fn behind(error: &io::Error) -> Option<Self> {
        match Errno::from_io_error(error)? {
            Errno::MFILE | Errno::NFILE => Some(Self::Files),
            Errno::ADDRNOTAVAIL => Some(Self::Ports),
            Errno::NOMEM | Errno::NOBUFS => Some(Self::Memory),
            _ => None,
        }
    }

    /// The first line of a process's output that tells of a shortage.
    pub fn told_in(output: &str) -> Option<(Self, &str)> {
        output.lines().find_map(|line| {
            let lower = line.to_lowercase();
            WORDS.iter().find(|(words, _)| lower.contains(words)).map(|&(_, it)| (it, line))
        })
    }

    pub fn error(self, evidence: &str) -> EnvError {
        let (what, advice) = match self {
            Self::Files => ("file descriptors", "raise `ulimit -n`, or use fewer `--jobs`"),
            Self::Ports => ("ports", "use fewer `--jobs`, or a lower `--speed`"),
            Self::Memory => ("memory", "use fewer `--jobs`"),
            Self::Threads => ("threads", "raise `ulimit -u`, or use fewer `--jobs`"),
            Self::Disk => ("disk space", "free some disk space, or raise `ulimit -f`"),
            Self::ProcessorTime => ("processor time", "raise `ulimit -t`"),
        };
        let problem = format!("the machine ran out of {what}, so the client is not judged");
        EnvError::new(problem).quoting(evidence).advise(advice)
    }
}

/// Children inherit the limit on open files, and most clients pass over it in silence.
pub fn require_files_for_children() -> Result<(), EnvError> {
    match getrlimit(Resource::Nofile).current.filter(|&limit| limit < LEAST_OPEN_FILES) {
        None => Ok(()),
        Some(limit) => Err(EnvError::new(format!(
            "a process may have only {limit} files open, and clients and brokers need {LEAST_OPEN_FILES}"
        ))
        .advise("raise `ulimit -n`")),
    }
}
