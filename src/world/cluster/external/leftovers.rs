//! Groups that come back after their removal.
//!
//! A broker keeps a consumer's last pulls even when the consumer is gone. As each one expires, it
//! makes its group anew, so a group has to be removed a second time.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::External;
use crate::names::Name;
use crate::net::Pace;
use crate::world::cluster::admin::block_on;
use crate::world::host::{EnvError, notice};

/// Clients let a pull wait for up to 20 s, and a broker looks for expired ones every 5 s.
const LONGEST_HOLD: Duration = Duration::from_secs(27);

/// Each group, after the time of its first removal.
#[derive(Debug, Default)]
pub struct Leftovers(Mutex<Vec<(Pace, Name)>>);

impl Leftovers {
    pub fn add(&self, group: Name) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push((Pace::starting_now(1), group));
    }
}

impl External {
    /// Blocks until the broker can hold no pull of a removed group, and removes those again.
    pub fn remove_leftovers(&self) {
        let groups =
            std::mem::take(&mut *self.leftovers.0.lock().unwrap_or_else(PoisonError::into_inner));
        let wait = |removed: &Pace| {
            LONGEST_HOLD.saturating_sub(removed.epoch.elapsed().unwrap_or_default())
        };
        if let Some(longest) = groups.last().map(|it| wait(&it.0).as_secs()).filter(|it| *it > 0) {
            notice(&format!(
                "waiting {longest}s for the broker to drop the last pulls, to remove their groups"
            ));
        }
        for (removed, group) in &groups {
            std::thread::sleep(wait(removed));
            let delete = async || Ok(self.operate(async |it| it.delete_group(group).await).await?);
            if let Err(error) = block_on(delete) {
                return warn(&format!("groups such as {group}"), &error);
            }
        }
    }
}

pub fn warn(what: &str, error: &EnvError) {
    let cause = error.to_string();
    notice(&format!("{what} may remain: {}", cause.lines().next().unwrap_or_default()));
}
