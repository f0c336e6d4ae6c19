//! Tables that may be larger than the processor's caches.

use std::collections::BTreeMap;
use std::ops::{Deref, Index, IndexMut};

use super::ahead::{AHEAD, prefetch};

/// A row's number. The limits on a history's size keep it far below the highest.
pub type Row = u32;

pub struct Table<T>(Vec<T>);

impl<T> Table<T> {
    pub fn with_capacity(rows: usize) -> Self {
        Self(Vec::with_capacity(rows))
    }

    pub fn add(&mut self, row: T) -> Row {
        self.0.push(row);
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
    ) -> impl DoubleEndedIterator<Item = &'t T> + Clone {
        (0..numbers.len()).map(move |position| self.row(numbers, position))
    }

    /// One of those rows, for a reader that goes through them in order. Only a row's first line is
    /// asked for ahead, so that is where a row keeps what most readers need.
    pub fn row(&self, numbers: &[Row], position: usize) -> &T {
        if let Some(&later) = numbers.get(position + AHEAD) {
            branches::prefetch_read_data::<T, 0>(&self[later]);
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

/// Values for things that the history numbers from 0, as it does messages and connections.
#[derive(Default)]
pub struct Numbered<T> {
    /// It grows to its capacity as numbers appear.
    expected: Vec<T>,
    /// A client or a damaged history may name any number.
    others: BTreeMap<u32, T>,
}

impl<T: Default> Numbered<T> {
    pub fn expecting(count: usize) -> Self {
        Self { expected: Vec::with_capacity(count), others: BTreeMap::new() }
    }

    pub fn get(&self, number: u32) -> Option<&T> {
        self.expected.get(number as usize).or_else(|| self.others.get(&number))
    }

    pub fn entry(&mut self, number: u32) -> &mut T {
        let position = number as usize;
        if (self.expected.len()..self.expected.capacity()).contains(&position) {
            self.expected.resize_with(position + 1, T::default);
        }
        self.expected.get_mut(position).unwrap_or_else(|| self.others.entry(number).or_default())
    }

    pub fn count(&self) -> usize {
        self.expected.len() + self.others.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.expected).chain(self.others.iter().map(|(&number, value)| (number, value)))
    }
}

pub fn rows<'t, T>(
    table: &'t [T],
    ids: &'t [usize],
) -> impl DoubleEndedIterator<Item = &'t T> + Clone {
    (0..ids.len()).map(move |position| {
        if let Some(&later) = ids.get(position + AHEAD) {
            prefetch(&table[later]);
        }
        &table[ids[position]]
    })
}
