//! The offsets files of broadcasting consumers, on a disk in memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::scenario::Damage;

/// One machine's disk. Clones share it, so it outlives the processes that write to it.
#[derive(Clone, Default)]
pub struct Disk(Rc<RefCell<BTreeMap<String, Folder>>>);

/// An offsets file, and what it held before the last write.
#[derive(Clone, Default)]
pub struct Folder {
    pub main: Option<Vec<u8>>,
    pub backup: Option<Vec<u8>>,
}

impl Disk {
    /// Damages every offsets file.
    pub fn damage(&self, how: Damage) {
        for folder in self.0.borrow_mut().values_mut() {
            match (how, &mut folder.main) {
                (Damage::Torn, Some(main)) => main.truncate(main.len() / 2),
                (Damage::Empty, Some(main)) => main.clear(),
                (Damage::Torn | Damage::Empty, None) => {}
                (Damage::Missing, main) => *main = None,
                (Damage::Wiped, _) => *folder = Folder::default(),
            }
        }
    }

    pub(super) fn read(&self, path: &str) -> Folder {
        self.0.borrow().get(path).cloned().unwrap_or_default()
    }

    pub(super) fn write(&self, path: &str, folder: Folder) {
        self.0.borrow_mut().insert(path.into(), folder);
    }
}
