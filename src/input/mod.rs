//! Files that people hand us: their encodings, their limits, and errors that point into them.

mod document;
mod error;
mod flat;
mod json;
mod look_alike;
mod misfit;
mod reader;
pub mod secrets;
mod source;
mod suggest;
mod tree;
mod yaml;

pub use document::{Document, Spelling};
pub use error::{InputError, Invalid, Path as Place};
pub use flat::flat_settings;
pub use look_alike::{describe, is_invisible, resembles, with_look_alike};
pub use reader::{flag, read_entry};
pub use source::Source;
pub use suggest::unknown;

/// Refuses a file's `format` unless this release can read it.
pub fn check_format(found: u64, newest: u32) -> Result<(), String> {
    match found {
        0 => Err("formats count from 1; write `format: 1`".into()),
        _ if found > newest.into() => Err(format!(
            "this is format {found}, and this hotfire reads up to format {newest}; upgrade hotfire"
        )),
        _ => Ok(()),
    }
}

/// Shows control characters as escapes, so that text cannot steer a terminal or break a line.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let unfit_for_xml = |c| matches!(c, '\u{fffe}' | '\u{ffff}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || reorders(c) || unfit_for_xml(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}
