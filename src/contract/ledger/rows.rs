//! Reading some rows of a table that is larger than the processor's caches.

/// How many rows ahead to ask for, so that a row has come from memory when its turn comes.
pub const AHEAD: usize = 12;

const CACHE_LINE: usize = 64;

/// The rows with these ids. A tenure's rows lie among those of others, at distances that the
/// processor cannot foresee.
pub fn rows<'t, T>(
    table: &'t [T],
    ids: &'t [usize],
) -> impl DoubleEndedIterator<Item = &'t T> + Clone {
    (0..ids.len()).map(move |position| row(table, ids, position))
}

/// One of those rows, for a reader that goes through them in order.
pub fn row<'t, T>(table: &'t [T], ids: &[usize], position: usize) -> &'t T {
    if let Some(&later) = ids.get(position + AHEAD) {
        prefetch(&table[later]);
    }
    &table[ids[position]]
}

/// Asks for a value to be brought into the cache.
pub fn prefetch<T>(value: &T) {
    let bytes = std::ptr::from_ref(value).cast::<u8>();
    for line in (0..size_of::<T>()).step_by(CACHE_LINE) {
        branches::prefetch_read_data::<u8, 0>(bytes.wrapping_add(line));
    }
}
