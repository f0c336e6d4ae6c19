//! Searching long sorted lists with few reads of memory.

use std::ops::Range;

use super::Ix;

/// Up to this length, bisection is as quick.
const SHORT: usize = 32;

/// How many items at the front have a key below `bound`.
///
/// Most lists are of things that recur at a steady pace. So it begins where the bound would lie among
/// evenly spread keys, and widens its steps from there. At worst that takes twice the steps of bisection.
pub fn count_below<T>(items: &[T], key: impl Fn(&T) -> u64, bound: u64) -> usize {
    let is_below = |item: &T| key(item) < bound;
    let Some(highest) = items.last().map(&key).filter(|&highest| highest >= bound) else {
        return items.len();
    };
    let lowest = key(&items[0]);
    if bound <= lowest {
        return 0;
    } else if items.len() <= SHORT {
        return items.partition_point(is_below);
    }
    let share = (bound - lowest) as f64 / (highest - lowest) as f64;
    let guess = (share * (items.len() - 1) as f64) as usize;
    let (mut low, mut high, mut step) = (guess, guess, 1);
    while !is_below(&items[low]) {
        (high, low, step) = (low, low.saturating_sub(step), 2 * step);
    }
    while is_below(&items[high]) {
        (low, high, step) = (high, (high + step).min(items.len() - 1), 2 * step);
    }
    low + 1 + items[low + 1..high].partition_point(is_below)
}

/// Of items in the order of the history, those before an event.
pub fn before<T>(items: &[T], place: impl Fn(&T) -> Ix, ix: Ix) -> &[T] {
    &items[..count_below(items, |item| place(item).key(), ix.key())]
}

/// Those within `range`.
pub fn within<T>(items: &[T], place: impl Fn(&T) -> Ix, range: Range<Ix>) -> &[T] {
    let earlier = before(items, &place, range.start).len();
    before(&items[earlier..], place, range.end)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_counts_as_bisection_does_however_the_keys_are_spread(
            spread in prop::collection::vec((any::<u64>(), 0..64u32), 0..200),
        ) {
            let mut keys: Vec<_> = spread.iter().map(|(bits, shift)| bits >> shift).collect();
            keys.sort_unstable();
            let near = keys.iter().flat_map(|&key| [key.saturating_sub(1), key, key.saturating_add(1)]);
            for bound in near.chain([0, u64::MAX]) {
                let count = keys.partition_point(|&key| key < bound);
                prop_assert_eq!(count_below(&keys, |&key| key, bound), count);
            }
        }
    }
}
