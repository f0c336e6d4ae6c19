//! What is known of each message.

use smallvec::SmallVec;

use super::{Ix, Row};
use crate::history::Content;
use crate::names::Queue;

#[derive(Default)]
pub struct Message<'h> {
    pub produced: Option<Produced<'h>>,
    /// By offset.
    pub records: SmallVec<[Row; 3]>,
    /// The last of those to arrive.
    pub(super) newest: Row,
    /// Whether two of those lie at the same offset of different queues.
    pub(super) shares_offset: bool,
    /// Whether two of those also lie at the same commit-log offset, as on two brokers.
    pub(super) shares_position: bool,
}

#[derive(Clone, Copy)]
pub struct Produced<'h> {
    pub ix: Ix,
    pub queue: &'h Queue,
    /// Absent if the broker did not confirm it.
    pub offset: Option<i64>,
    pub content: &'h Content,
    pub body_length: u32,
}

/// How often one reader's listeners got a message, and whether one of them succeeded.
#[derive(Clone, Copy, Default)]
pub struct Receipt {
    pub deliveries: u32,
    pub succeeded: bool,
}
