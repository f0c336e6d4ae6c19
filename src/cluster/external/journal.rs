//! What one run has made on an external broker and not yet removed, kept in a file of the cache.
//!
//! The run holds the file's lock, which the system frees however the run ends. So a later run that
//! gets the lock knows that the names in the file are a dead run's.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::host::{Cache, Context, EnvError};
use crate::names::Name;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Topic(Name),
    Group(Name),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BrokerIdentity {
    pub name: Name,
    pub master: Name,
    pub name_server: SocketAddr,
}

/// One line of the file, as JSON.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Broker(BrokerIdentity),
    Made(Resource),
    Removed(Resource),
}

/// Dropping it deletes its file, unless something remains on the broker.
#[derive(Debug)]
pub struct Journal {
    path: PathBuf,
    file: File,
    remaining: Mutex<BTreeSet<Resource>>,
}

impl Journal {
    /// A new journal, which takes over what the journals of dead runs list for the same broker.
    pub fn open(cache: &Cache, broker: &BrokerIdentity) -> Result<Self, EnvError> {
        let task = "making a folder to list what is made on external brokers";
        let folder = cache.entry("external-journals", task, |_| Ok(()))?;
        let opened = Self::create(&folder, broker).and_then(|journal| {
            for entry in fs::read_dir(&folder)? {
                journal.take_over(&entry?.path(), broker)?;
            }
            Ok(journal)
        });
        opened.context(format!("cannot keep a journal in {}", folder.display()))
    }

    fn create(folder: &Path, broker: &BrokerIdentity) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        let (file, path) = builder.prefix("run-").suffix(".jsonl").tempfile_in(folder)?.keep()?;
        let journal = Self { path, file, remaining: Mutex::default() };
        // Until it names a broker, no other run takes it over.
        journal.file.lock()?;
        journal.append([Line::Broker(broker.clone())])?;
        Ok(journal)
    }

    fn take_over(&self, path: &Path, broker: &BrokerIdentity) -> io::Result<()> {
        let Ok(file) = File::open(path) else { return Ok(()) };
        if file.try_lock().is_err() {
            return Ok(());
        }
        // A line that a kill has cut short names something that was not made yet.
        let mut lines = serde_json::Deserializer::from_reader(io::BufReader::new(&file))
            .into_iter()
            .map_while(Result::ok);
        if !matches!(lines.next(), Some(Line::Broker(its)) if its.is_same_as(broker)) {
            return Ok(());
        }
        let mut left = BTreeSet::new();
        lines.for_each(|line| line.apply(&mut left));
        self.append(left.into_iter().map(Line::Made))?;
        // Another run may have taken it over between the opening and the locking.
        fs::remove_file(path).or_else(|error| if path.exists() { Err(error) } else { Ok(()) })
    }

    /// Call it before making them, so that no kill comes between.
    pub fn will_make(&self, resources: &[Resource]) -> Result<(), EnvError> {
        self.append(resources.iter().cloned().map(Line::Made))
            .context(format!("cannot write {}", self.path.display()))
    }

    pub fn removed(&self, resource: &Resource) {
        // Without the line, the next run only removes it once more.
        let _ = self.append([Line::Removed(resource.clone())]);
    }

    pub fn remaining(&self) -> Vec<Resource> {
        self.lock().iter().cloned().collect()
    }

    fn append(&self, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
        let mut remaining = self.lock();
        lines.into_iter().try_for_each(|line| {
            (&self.file).write_all((serde_json::to_string(&line)? + "\n").as_bytes())?;
            line.apply(&mut remaining);
            Ok(())
        })
    }

    fn lock(&self) -> MutexGuard<'_, BTreeSet<Resource>> {
        self.remaining.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if self.lock().is_empty() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Line {
    fn apply(self, remaining: &mut BTreeSet<Resource>) {
        match self {
            Self::Broker(_) => {}
            Self::Made(resource) => _ = remaining.insert(resource),
            Self::Removed(resource) => _ = remaining.remove(&resource),
        }
    }
}

impl BrokerIdentity {
    /// Many clusters have a `broker-a`. One broker may move, or be found through another name server.
    fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name
            && (self.master == other.master || self.name_server == other.name_server)
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topic(name) => write!(f, "topic {name}"),
            Self::Group(name) => write!(f, "group {name}"),
        }
    }
}
