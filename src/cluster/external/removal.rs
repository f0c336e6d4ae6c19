//! Removing topics and groups from the chosen broker.
//!
//! A broker keeps a consumer's last pulls even when the consumer is gone. As each one expires, it
//! makes its group anew, so a group has to be removed a second time.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::External;
use super::journal::{Journal, Resource};
use crate::cluster::admin::block_on;
use crate::host::notice;
use crate::net::Pace;
use crate::operator::Operator;

/// Clients let a pull wait for up to 20 s, and a broker looks for expired ones every 5 s.
pub const LONGEST_HOLD: Duration = Duration::from_secs(27);

/// The groups that have been removed once, and when the latest of them was.
#[derive(Debug, Default)]
pub struct RemovedOnce(Mutex<(Vec<Resource>, Option<Pace>)>);

impl RemovedOnce {
    fn add(&self, group: &Resource) {
        let (groups, latest) = &mut *self.lock();
        groups.push(group.clone());
        *latest = Some(Pace::starting_now(1));
    }

    fn lock(&self) -> MutexGuard<'_, (Vec<Resource>, Option<Pace>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl External {
    /// Removes topics for good, and groups for the first time.
    pub(super) fn remove(&self, resources: &[Resource]) {
        self.delete(resources, |journal, resource| match resource {
            Resource::Topic(_) => journal.removed(resource),
            Resource::Group(_) => self.removed_once.add(resource),
        });
    }

    /// Blocks until the broker can hold no pull of a removed group, and removes those again.
    pub fn remove_groups_again(&self, longest_hold: Duration) {
        let (groups, Some(latest)) = std::mem::take(&mut *self.removed_once.lock()) else { return };
        let wait = longest_hold.saturating_sub(latest.epoch.elapsed().unwrap_or_default());
        if wait.as_secs() > 0 {
            notice(&format!(
                "waiting {}s for the broker to drop the last pulls, to remove their groups",
                wait.as_secs()
            ));
        }
        std::thread::sleep(wait);
        self.delete(&groups, Journal::removed);
    }

    /// Goes on after a refusal, and stops where the broker is away. What stays is told to the user,
    /// and remains in the journal.
    fn delete(&self, resources: &[Resource], deleted: impl Fn(&Journal, &Resource) + Sync) {
        let Some(journal) = &self.journal else { return };
        let delete_each = async |operator: &Operator| {
            let mut first_failure = None;
            for resource in resources {
                let outcome = match resource {
                    Resource::Topic(topic) => operator.delete_topic(&self.broker, topic).await,
                    Resource::Group(group) => operator.delete_group(&self.broker, group).await,
                };
                match outcome {
                    Ok(()) => deleted(journal, resource),
                    Err(error) => {
                        first_failure.get_or_insert(format!("cannot remove {resource}: {error}"));
                        if error.may_pass() {
                            break;
                        }
                    }
                }
            }
            Ok(first_failure)
        };
        let failure = block_on(async || self.operate(delete_each).await);
        if let Some(failure) = failure.unwrap_or_else(|error| Some(error.to_string())) {
            notice(&format!("{failure}; the next run on {} removes what remains", self.broker));
        }
    }
}
