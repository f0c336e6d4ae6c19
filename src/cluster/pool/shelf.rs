//! The clusters that are running, so that scenarios can share them and idle ones can end.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::OnceCell;

/// An idle broker on a fast clock soon costs more CPU than booting another.
const LINGER: Duration = Duration::from_secs(3);

/// A cluster, or the place of one that its first user is booting.
pub type Slot<T> = Arc<OnceCell<T>>;

/// Clones share the shelf, which holds on to a cluster only briefly after its last user.
pub struct Shelf<T>(Arc<Mutex<Vec<Entry<T>>>>);

struct Entry<T> {
    /// `None` for a cluster that is not to be shared.
    key: Option<String>,
    slot: Weak<OnceCell<T>>,
    lingering: Option<Slot<T>>,
    returns: u64,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Shelf<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: Send + Sync + 'static> Shelf<T> {
    /// The slot of the usable cluster with this key, or a new one.
    pub fn take(&self, key: Option<String>, usable: impl Fn(&T) -> bool) -> Slot<T> {
        let mut entries = self.entries();
        entries.retain(|entry| entry.slot.strong_count() > 0);
        let alike = entries.iter().filter(|entry| key.is_some() && entry.key == key);
        let mut alike = alike.filter_map(|entry| entry.slot.upgrade());
        alike.find(|slot| slot.get().is_none_or(&usable)).unwrap_or_else(|| {
            let slot = Slot::default();
            entries.push(Entry { key, slot: Arc::downgrade(&slot), lingering: None, returns: 0 });
            slot
        })
    }

    /// Keeps a shared cluster up for a moment, in case the next scenario wants it.
    pub fn give_back(&self, slot: &Slot<T>) {
        let mut entries = self.entries();
        let shared =
            |entry: &&mut Entry<T>| entry.key.is_some() && entry.slot.as_ptr() == Arc::as_ptr(slot);
        let Some(entry) = entries.iter_mut().find(shared) else { return };
        entry.lingering = Some(Arc::clone(slot));
        entry.returns += 1;
        let (shelf, slot, returns) = (Arc::downgrade(&self.0), entry.slot.clone(), entry.returns);
        std::thread::spawn(move || {
            std::thread::sleep(LINGER);
            let still_latest =
                |entry: &Entry<T>| entry.slot.ptr_eq(&slot) && entry.returns == returns;
            shelf.upgrade().map(Self).inspect(|shelf| shelf.let_go(still_latest));
        });
    }

    /// Ends the idle clusters, and shares no other from now on.
    pub fn clear(&self) {
        self.entries().iter_mut().for_each(|entry| entry.key = None);
        self.let_go(|_| true);
    }

    /// Holds the lock while they end, so that `clear` returns only when all have.
    fn let_go(&self, which: impl Fn(&Entry<T>) -> bool) {
        self.entries()
            .iter_mut()
            .filter(|entry| which(entry))
            .for_each(|entry| entry.lingering = None);
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Entry<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(shelf: &Shelf<bool>, key: Option<&str>) -> Slot<bool> {
        shelf.take(key.map(String::from), |healthy| *healthy)
    }

    #[test]
    fn only_healthy_clusters_with_one_key_are_shared() {
        let shelf = Shelf::default();
        let (first, own) = (take(&shelf, Some("a")), take(&shelf, None));
        assert!(Arc::ptr_eq(&first, &take(&shelf, Some("a"))));
        assert!(!Arc::ptr_eq(&first, &take(&shelf, Some("b"))));
        assert!(!Arc::ptr_eq(&own, &take(&shelf, None)));
        first.set(false).unwrap();
        assert!(!Arc::ptr_eq(&first, &take(&shelf, Some("a"))));
    }

    #[test]
    fn a_shared_cluster_lingers_and_then_ends() {
        let shelf = Shelf::default();
        let [shared, own] = [Some("a"), None].map(|key| {
            let slot = take(&shelf, key);
            shelf.give_back(&slot);
            Arc::downgrade(&slot)
        });
        assert_eq!((shared.strong_count(), own.strong_count()), (1, 0));
        let ended = (0..600).any(|_| {
            std::thread::sleep(Duration::from_millis(100));
            shared.strong_count() == 0
        });
        assert!(ended);
    }
}
