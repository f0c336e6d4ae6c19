//! Values for things that a history numbers from 0, as it does messages, connections and exchanges.

use std::collections::BTreeMap;

use super::ahead::append;

#[derive(Default)]
pub struct Numbered<N, T> {
    /// It grows up to `bound` as numbers appear.
    expected: Vec<T>,
    bound: usize,
    /// A client or a damaged history may name any number.
    others: BTreeMap<N, T>,
}

fn position(number: impl TryInto<usize>) -> usize {
    number.try_into().unwrap_or(usize::MAX)
}

impl<N: Copy + Ord + TryInto<usize>, T: Default> Numbered<N, T> {
    /// For about `count` numbers, all below `bound` in a sound history.
    pub fn expecting(count: usize, bound: usize) -> Self {
        Self { expected: Vec::with_capacity(count), bound, others: BTreeMap::new() }
    }

    pub fn get(&self, number: N) -> Option<&T> {
        self.expected.get(position(number)).or_else(|| self.others.get(&number))
    }

    pub fn entry(&mut self, number: N) -> &mut T {
        let position = position(number);
        while (self.expected.len()..self.bound).contains(&position) {
            append(&mut self.expected, T::default());
        }
        self.expected.get_mut(position).unwrap_or_else(|| self.others.entry(number).or_default())
    }

    pub fn count(&self) -> usize {
        self.expected.len() + self.others.len()
    }
}

impl<T> Numbered<u32, T> {
    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.expected).chain(self.others.iter().map(|(&number, value)| (number, value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_keeps_its_value_and_its_order() {
        let mut values = Numbered::expecting(1, 4);
        for (number, value) in [(u32::MAX, 'z'), (2, 'c'), (900, 'y'), (0, 'a')] {
            *values.entry(number) = Some(value);
        }
        let kept: Vec<_> =
            values.iter().filter_map(|(number, it)| Some((number, (*it)?))).collect();
        assert_eq!(kept, [(0, 'a'), (2, 'c'), (900, 'y'), (u32::MAX, 'z')]);
        assert_eq!([900, 901].map(|it| values.get(it).copied()), [Some(Some('y')), None]);
    }
}
