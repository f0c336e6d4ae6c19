//! Records that wait for something other than a delay level: their transaction's end, or a timer.

use std::time::Duration;

use super::service::{Answer, Refusal};
use super::state::Broker;
use crate::wire::{EndTransaction, Frame, Record, response};

const IN_TRANSACTION: &str = "TRAN_MSG";
const TRANSACTION_BITS: i32 = 0xC;
const COMMIT: i32 = 8;
const ROLLBACK: i32 = 12;
/// Where open transactions are said to lie, past any real record.
const FIRST_HALF_OFFSET: i64 = 1 << 62;

const TIMER_SECONDS: &str = "TIMER_DELAY_SEC";
const TIMER_MILLIS: &str = "TIMER_DELAY_MS";
const TIMER_DATE: &str = "TIMER_DELIVER_MS";
const LONGEST_TIMER: Duration = Duration::from_secs(3 * 24 * 3600);

pub fn is_half(record: &Record) -> bool {
    record.properties.get(IN_TRANSACTION) == Some("true")
}

impl Broker {
    /// Returns the offset by which its producer will name it.
    pub fn hold_half(&mut self, record: Record) -> i64 {
        let offset = FIRST_HALF_OFFSET.saturating_add_unsigned(self.disk.accepted);
        self.disk.half.insert(offset, record);
        offset
    }

    /// A producer that does not know the outcome is never asked again.
    pub fn end_transaction(&mut self, request: &Frame) -> Answer {
        let EndTransaction { commit_log_offset, outcome } = request.header()?;
        if matches!(outcome, COMMIT | ROLLBACK) {
            let half = self.disk.half.remove(&commit_log_offset);
            let mut record = half.ok_or_else(|| Refusal::error("no transaction is open there"))?;
            if outcome == COMMIT {
                record.properties.set(IN_TRANSACTION, "");
                record.sys_flag = record.sys_flag & !TRANSACTION_BITS | COMMIT;
                self.store(record);
            }
        }
        Ok(request.success())
    }

    /// Removes a record's timer, and returns how long it has to run. 4.x knows no timers.
    pub fn take_timer(&self, record: &mut Record) -> Result<Option<Duration>, Refusal> {
        if !self.is_five() {
            return Ok(None);
        }
        let number = |name| record.properties.get(name)?.parse::<i64>().ok();
        let millis = (number(TIMER_SECONDS).map(|seconds| seconds.saturating_mul(1000)))
            .or_else(|| number(TIMER_MILLIS))
            .or_else(|| Some(number(TIMER_DATE)?.saturating_sub(self.site.clock.unix_ms())));
        let Some(millis) = millis else { return Ok(None) };
        let delay = Duration::from_millis(millis.max(0).unsigned_abs());
        if delay > LONGEST_TIMER {
            return Err(Refusal::new(response::MESSAGE_ILLEGAL, "a timer runs for up to 3 days"));
        }
        record.properties.set_all(&[(TIMER_SECONDS, ""), (TIMER_MILLIS, ""), (TIMER_DATE, "")]);
        Ok(Some(delay))
    }
}
