//! The episodes that are in memory. The least recently used go first; the store still has them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use snaffle_core::{Harness, Session, Setup};
use snaffle_store::Mark;

/// An episode as far as it has got.
#[derive(Clone)]
pub(crate) struct Episode {
    pub name: Arc<str>,
    /// The harness that it began with.
    pub harness: Arc<Harness>,
    pub setup: Arc<Setup>,
    pub session: Session,
    /// How many of its events are on record.
    pub recorded: usize,
    /// How many came before this request. A sibling has some, and none on record.
    pub resumed_at: usize,
}

struct Entry {
    episode: Arc<Episode>,
    marks: Vec<Mark>,
    bytes: usize,
    born: u64,
    used: u64,
}

#[derive(Default)]
pub(crate) struct Memory {
    entries: HashMap<Arc<str>, Entry>,
    /// The episode that a history leads to, and how many of its events had happened.
    marks: HashMap<Mark, (Arc<str>, usize)>,
    by_use: BTreeMap<u64, Arc<str>>,
    clock: u64,
    bytes: usize,
}

impl Memory {
    pub fn follow(&self, mark: &Mark) -> Option<(Arc<Episode>, usize)> {
        let (name, position) = self.marks.get(mark)?;
        Some((self.entries.get(name)?.episode.clone(), *position))
    }

    /// How many events the episode of this name has, if it is here.
    pub fn length_of(&self, name: &str) -> Option<usize> {
        self.entries.get(name).map(|entry| entry.episode.recorded)
    }

    /// Returns what it has pushed out, so that the caller can free that without holding the lock.
    pub fn keep(&mut self, episode: Episode, marks: &[Mark], bytes: usize, limit: usize) -> Vec<Arc<Episode>> {
        self.clock += 1;
        let name = episode.name.clone();
        self.marks.extend(marks.iter().map(|mark| (*mark, (name.clone(), episode.recorded))));
        let mut entry =
            Entry { episode: Arc::new(episode), marks: Vec::new(), bytes, born: self.clock, used: self.clock };
        let mut gone = Vec::new();
        if let Some(older) = self.remove(&name) {
            (entry.marks, entry.born) = (older.marks, older.born);
            gone.push(older.episode);
        }
        entry.marks.extend(marks);
        while self.bytes + bytes > limit
            && let Some(oldest) =
                self.by_use.first_key_value().map(|(_, name)| name.clone()).and_then(|name| self.remove(&name))
        {
            for mark in &oldest.marks {
                if self.marks.get(mark).is_some_and(|(owner, _)| *owner == oldest.episode.name) {
                    self.marks.remove(mark);
                }
            }
            gone.push(oldest.episode);
        }
        self.bytes += bytes;
        self.by_use.insert(self.clock, name.clone());
        self.entries.insert(name, entry);
        gone
    }

    fn remove(&mut self, name: &str) -> Option<Entry> {
        let entry = self.entries.remove(name)?;
        self.by_use.remove(&entry.used);
        self.bytes -= entry.bytes;
        Some(entry)
    }

    /// Oldest first.
    pub fn episodes(&self) -> Vec<Arc<Episode>> {
        let mut entries: Vec<&Entry> = self.entries.values().collect();
        entries.sort_by_key(|entry| entry.born);
        entries.into_iter().map(|entry| entry.episode.clone()).collect()
    }
}
