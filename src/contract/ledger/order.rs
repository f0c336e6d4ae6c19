//! Whether a tenure's listener calls kept the order of its queue.

use super::{Call, Ledger, NEVER, Record, Row, Tenure};

impl<'h> Ledger<'h> {
    /// The records that a later record overtook before they were safe, each with the call that did.
    pub fn overtaken<'l>(
        &'l self,
        tenure: &'l Tenure,
    ) -> impl Iterator<Item = (&'l Record, &'l Call<'h>)> {
        tenure
            .summary
            .overtaken
            .iter()
            .map(|&(record, call)| (&self.records[record], &self.calls[call]))
    }

    /// Notes whether a call, which is about to become a tenure's latest, follows the one before in order.
    pub(super) fn note_succession(&mut self, tenure: usize, call: Row) {
        let (tenure, call) = (&mut self.tenures[tenure], &self.calls[call]);
        let previous = tenure.calls.last().map(|&it| &self.calls[it]);
        tenure.summary.may_break_order |= !call.ascends
            || previous
                .is_some_and(|it| it.ended == NEVER || it.lowest_offset > call.lowest_offset);
    }

    pub(super) fn summarise_order(&mut self, id: usize) {
        if self.tenures[id].summary.may_break_order {
            self.tenures[id].summary.overtaken = self.find_overtaken(&self.tenures[id]);
        }
    }

    fn find_overtaken(&self, tenure: &Tenure) -> Vec<(Row, Row)> {
        let records = tenure.records.iter().zip(self.records.rows(&tenure.records));
        let mut waiting = records.filter(|(_, it)| it.kept()).peekable();
        let mut overtaken = Vec::new();
        for (&call_row, call) in tenure.calls.iter().zip(self.calls_of(tenure)) {
            while let Some((&row, record)) =
                waiting.next_if(|(_, it)| it.wire.offset < call.lowest_offset)
            {
                overtaken.extend((!record.is_safe(call.ix)).then_some((row, call_row)));
            }
        }
        overtaken
    }
}
