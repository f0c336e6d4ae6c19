//! Tables that may be larger than the processor's caches.

use std::ops::{Deref, Index, IndexMut};

use super::ahead::{AHEAD, append, prefetch_line};

/// A row's number. The limits on a history's size keep it far below the highest.
pub type Row = u32;

pub struct Table<T>(Vec<T>);

impl<T> Table<T> {
    pub fn with_capacity(rows: usize) -> Self {
        Self(Vec::with_capacity(rows))
    }

    pub fn add(&mut self, row: T) -> Row {
        append(&mut self.0, row);
        (self.0.len() - 1) as Row
    }

    pub fn numbers(&self) -> std::ops::Range<Row> {
        0..self.0.len() as Row
    }

    /// The rows with these numbers. A tenure's rows lie among those of others, at distances that the
    /// processor cannot foresee.
    pub fn rows<'t>(
        &'t self,
        numbers: &'t [Row],
    ) -> impl DoubleEndedIterator<Item = &'t T> + ExactSizeIterator + Clone {
        (0..numbers.len()).map(move |position| self.row(numbers, position))
    }

    /// One of those rows, for a reader that goes through them in order. Only a row's first line is
    /// asked for ahead, so that is where a row keeps what most readers need.
    pub fn row(&self, numbers: &[Row], position: usize) -> &T {
        if let Some(&later) = numbers.get(position + AHEAD) {
            prefetch_line(&self[later]);
        }
        &self[numbers[position]]
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for Table<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> Index<Row> for Table<T> {
    type Output = T;

    fn index(&self, row: Row) -> &T {
        &self.0[row as usize]
    }
}

impl<T> IndexMut<Row> for Table<T> {
    fn index_mut(&mut self, row: Row) -> &mut T {
        &mut self.0[row as usize]
    }
}
