//! Files each listener call and its outcome.

use super::build::{Builder, first_equal};
use super::{Call, NEVER, Row};
use crate::history::{CallId, Delivered, Outcome};
use crate::names::Name;

impl<'h> Builder<'_, 'h> {
    pub fn call(&mut self, consumer: &Name, call: CallId, delivered: &'h [Delivered]) {
        let Some(life) = self.latest_life(consumer) else { return };
        let batch = self.ledger.batches.len();
        for message in delivered {
            self.ledger.batches.push(self.record_behind(consumer, message));
        }
        let id = self.ledger.calls.add(Call {
            ix: self.ix,
            life,
            delivered,
            lowest_offset: delivered.iter().map(|it| it.queue_offset).min().unwrap_or(0),
            ascends: delivered.is_sorted_by(|a, b| a.queue_offset < b.queue_offset),
            batch: batch as Row,
            ended: NEVER,
            outcome: None,
        });
        for (position, shown) in delivered.iter().enumerate() {
            if let Some(record) = self.ledger.batches[batch + position] {
                self.join(record, (id, position as u32), shown);
            }
        }
        let is_stray = self.ledger.batches[batch..].contains(&None);
        self.ledger.stray_calls.extend(is_stray.then_some(id));
        self.ledger.batch_calls.extend((delivered.len() != 1).then_some(id));
        let life = &mut self.ledger.lives[life];
        life.calls += 1;
        life.orderly_starts.extend(life.orderly.then_some(self.ix));
        *self.running.entry(call) = Some(id);
    }

    pub fn interrupted(&mut self, call: CallId) {
        if let Some(&Some(call)) = self.running.get(call) {
            self.ledger.interruptions.insert(self.ledger.calls[call].ix, self.ix);
        }
    }

    pub fn outcome(&mut self, call: CallId, outcome: &'h Outcome) {
        let Some(call) = self.running.entry(call).take() else { return };
        let call = &mut self.ledger.calls[call];
        (call.ended, call.outcome) = (self.ix, Some(first_equal(&mut self.outcomes, outcome)));
        let life = &mut self.ledger.lives[call.life];
        life.orderly_ends.extend(life.orderly.then_some(self.ix));
        if outcome.mutate.is_some() {
            for message in call.delivered.iter().filter_map(|it| it.message) {
                self.ledger.mutations.entry(message).or_insert(self.ix);
            }
        }
    }
}
