//! The binary as its users meet it.

#![allow(clippy::unwrap_used, reason = "it is all test code")]

mod app;
mod bad_input;
mod browser;
mod bugs;
mod catalogue;
mod certify;
mod clocks;
mod doctor;
mod explore;
mod fears;
mod field;
mod folder;
mod formats;
mod imports;
mod interruptions;
mod kit;
mod known;
mod live;
mod machine;
mod mixed;
mod outcomes;
mod own_output;
mod page;
mod readme;
mod reports;
mod rogues;
mod saved_files;
mod secrets;
mod sequences;
mod serve;
#[cfg(target_os = "linux")]
mod spinning;
mod verdicts;
