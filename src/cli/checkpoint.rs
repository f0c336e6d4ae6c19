//! Results that reach the disk soon after they change, so that even a killed run leaves them.

use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use crate::report::Out;
use crate::results::{Results, ScenarioResult};

/// How long a change waits for others, since each save writes the whole file.
const DELAY: Duration = Duration::from_secs(1);

pub struct Checkpoints<'a> {
    results: &'a Mutex<Results>,
    changed: Sender<()>,
}

impl Checkpoints<'_> {
    /// Keeps `results` saved while `work` fills them in.
    pub fn during<T>(
        out: &Out,
        results: Results,
        work: impl FnOnce(&Checkpoints) -> T,
    ) -> (Results, T) {
        let results = Mutex::new(results);
        let outcome = thread::scope(|scope| {
            let (results, (changed, changes)) = (&results, mpsc::channel());
            // It is dropped to cut the delay short.
            let (_working, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                while changes.recv().is_ok() {
                    let _ = ended.recv_timeout(DELAY);
                    changes.try_iter().for_each(drop);
                    // The last save reports a disk that fails.
                    let _ = out.checkpoint(&results.lock().unwrap_or_else(PoisonError::into_inner));
                }
            });
            work(&Checkpoints { results, changed })
        });
        (results.into_inner().unwrap_or_else(PoisonError::into_inner), outcome)
    }

    pub fn set(&self, index: usize, result: ScenarioResult) {
        self.results.lock().unwrap_or_else(PoisonError::into_inner).scenarios[index] = result;
        let _ = self.changed.send(());
    }
}
