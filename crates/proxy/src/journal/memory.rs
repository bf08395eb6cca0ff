//! The episodes that are in memory. The least recently used go first; the store still has them.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use snaffle_store::{Corrections, Mark, TurnName};

use super::Episode;

/// The end of a turn.
#[derive(Clone)]
struct Place {
    episode: Arc<str>,
    turn: TurnName,
    /// How many of the episode's events had happened by then.
    position: usize,
}

struct Entry {
    episode: Arc<Episode>,
    marks: Vec<Mark>,
    /// The request that is taking the episode's next turn.
    claim: Weak<()>,
    /// A request has gone on from its last turn, so the client did get that turn's reply.
    was_received: bool,
    bytes: usize,
    born: u64,
    used: u64,
}

/// Where a mark leads.
pub(super) enum Lead {
    /// Perhaps the store knows.
    Unknown,
    /// Several turns gave it.
    Ambiguous,
    Found {
        episode: Arc<Episode>,
        turn: TurnName,
        position: usize,
    },
}

#[derive(Default)]
pub(super) struct Memory {
    entries: HashMap<Arc<str>, Entry>,
    /// `None` for an ambiguous mark.
    marks: HashMap<Mark, Option<Place>>,
    by_use: BTreeMap<u64, Arc<str>>,
    clock: u64,
    bytes: usize,
}

pub(super) fn lock(memory: &Mutex<Memory>) -> MutexGuard<'_, Memory> {
    memory.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Memory {
    pub fn follow(&self, mark: &Mark) -> Lead {
        match self.marks.get(mark) {
            None => Lead::Unknown,
            Some(None) => Lead::Ambiguous,
            Some(Some(place)) => self
                .entries
                .get(&place.episode)
                .map_or(Lead::Unknown, |entry| Lead::Found {
                    episode: entry.episode.clone(),
                    turn: place.turn,
                    position: place.position,
                }),
        }
    }

    /// The right to go on under an episode's name, if `turn` is its last and no other request has that right.
    /// A fork is settled here, before the turn, because a stream names its episode before the turn is over.
    pub fn claim(&mut self, name: &str, turn: TurnName) -> Option<Arc<()>> {
        let entry = self.entries.get_mut(name)?;
        if entry.episode.last_turn != Some(turn) || entry.claim.strong_count() > 0 {
            return None;
        }
        let claim = Arc::new(());
        entry.claim = Arc::downgrade(&claim);
        entry.was_received = true;
        Some(claim)
    }

    /// Whether the client is known to have got an episode's last reply, although no later turn is on record.
    pub fn was_received(&self, name: &str) -> bool {
        self.entries
            .get(name)
            .is_some_and(|entry| entry.was_received)
    }

    /// Whether the copy that is here has at least as many events as `episode`.
    pub fn is_up_to_date(&self, episode: &Episode) -> bool {
        self.entries
            .get(&episode.name)
            .is_some_and(|entry| entry.episode.recorded >= episode.recorded)
    }

    /// Keeps an episode in place of any earlier copy, with the marks of its last turn. Returns what that has pushed
    /// out, so that the caller can free it without holding the lock.
    pub fn keep(
        &mut self,
        mut episode: Episode,
        marks: &[Mark],
        bytes: usize,
        limit: usize,
    ) -> Vec<Arc<Episode>> {
        self.clock += 1;
        let name = episode.name.clone();
        let mut gone = Vec::new();
        // Without the claim it may be another branch than the earlier copy, whose marks must not lead into it.
        let claim = episode.claim.take();
        let earlier_claim = self
            .entries
            .get(&name)
            .and_then(|earlier| earlier.claim.upgrade());
        if !claim
            .zip(earlier_claim)
            .is_some_and(|(claim, earlier)| Arc::ptr_eq(&claim, &earlier))
        {
            gone.extend(self.evict(&name));
        }
        let place = episode.last_turn.map(|turn| Place {
            episode: name.clone(),
            turn,
            position: episode.recorded,
        });
        for mark in marks {
            match self.marks.entry(*mark) {
                Vacant(free) => drop(free.insert(place.clone())),
                Occupied(mut taken) => drop(taken.insert(None)),
            }
        }
        let mut entry = Entry {
            episode: Arc::new(episode),
            marks: Vec::new(),
            claim: Weak::new(),
            was_received: false,
            bytes,
            born: self.clock,
            used: self.clock,
        };
        if let Some(earlier) = self.remove(&name) {
            entry.marks = earlier.marks;
            entry.born = earlier.born;
            gone.push(earlier.episode);
        }
        entry.marks.extend(marks);
        while self.bytes + bytes > limit
            && let Some(oldest) = self.by_use.values().next().cloned()
        {
            gone.extend(self.evict(&oldest));
        }
        self.bytes += bytes;
        self.by_use.insert(self.clock, name.clone());
        self.entries.insert(name, entry);
        gone
    }

    /// Takes in what other proxies, or earlier runs of this one, have told the store.
    pub fn correct(&mut self, corrections: &Corrections) {
        for mark in &corrections.ambiguous {
            if let Some(place) = self.marks.get_mut(mark) {
                *place = None;
            }
        }
        for name in &corrections.diverged {
            self.evict(name);
        }
    }

    /// The episode of a named conversation that has had the newest turn through the harness.
    pub fn latest_in(&self, conversation: &str) -> Option<Arc<Episode>> {
        let newest_first = self
            .by_use
            .values()
            .rev()
            .map(|name| &self.entries[name].episode);
        let mut own = newest_first.filter(|episode| episode.harness.guards_calls());
        own.find(|episode| {
            episode
                .named
                .as_ref()
                .is_some_and(|named| named.conversation == conversation)
        })
        .cloned()
    }

    pub fn names(&self) -> Vec<Arc<str>> {
        self.entries.keys().cloned().collect()
    }

    pub fn evict(&mut self, name: &str) -> Option<Arc<Episode>> {
        let entry = self.remove(name)?;
        for mark in &entry.marks {
            self.marks.remove(mark);
        }
        Some(entry.episode)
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
        entries
            .into_iter()
            .map(|entry| entry.episode.clone())
            .collect()
    }
}
