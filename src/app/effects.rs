//! Running the user's effects command, and recording what changes in its output.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::keys::Keys;
use crate::history::{Kind, Recorder};
use crate::host::{EnvError, shell_output};
use crate::names::MessageId;

pub const COMMAND_LIMIT: Duration = Duration::from_secs(60);

pub struct Effects<'a> {
    command: &'a str,
    keys: Rc<Keys>,
    recorder: Recorder,
    /// By message.
    counts: Vec<u32>,
}

impl<'a> Effects<'a> {
    /// Records that none of `count` messages has an effect yet.
    pub fn new(command: &'a str, keys: Rc<Keys>, count: MessageId, recorder: &Recorder) -> Self {
        let counts = vec![0; count as usize];
        let effects = Self { command, keys, recorder: recorder.clone(), counts };
        recorder.record(Kind::Effects { messages: (0..count.max(1)).into(), count: 0 });
        effects
    }

    pub async fn read(&mut self) -> Result<(), EnvError> {
        self.count().await.map(|counts| self.record(counts))
    }

    /// The reading after the application's end. It only adds effects and may fail, since the
    /// command may have been asking the application itself.
    pub async fn read_last(&mut self) {
        if let Ok(counts) = self.count().await {
            self.record(counts.iter().zip(&self.counts).map(|(new, old)| *new.max(old)).collect());
        }
        let missing = (0..).zip(&self.counts).filter(|(_, count)| **count == 0);
        self.record_all(missing.map(|it| it.0).collect(), 0);
    }

    async fn count(&self) -> Result<Vec<u32>, EnvError> {
        let output = shell_output(self.command, COMMAND_LIMIT).await;
        let counts = output.and_then(|it| self.keys.count_lines(&it).map_err(EnvError::new));
        counts.map_err(|error| error.within("the effects command failed"))
    }

    fn record(&mut self, counts: Vec<u32>) {
        let mut changed = BTreeMap::<_, Vec<_>>::new();
        for (message, (new, old)) in (0..).zip(counts.iter().zip(&self.counts)) {
            if new != old {
                changed.entry(*new).or_default().push(message);
            }
        }
        changed.into_iter().for_each(|(count, messages)| self.record_all(messages, count));
        self.counts = counts;
    }

    fn record_all(&self, messages: Vec<MessageId>, count: u32) {
        if !messages.is_empty() {
            self.recorder.record(Kind::Effects { messages: messages.into_iter().collect(), count });
        }
    }
}
