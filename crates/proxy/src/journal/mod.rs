//! The model sees turns that the client never does. The journal finds them again from the client's history.
//!
//! - A renewed key keeps its episode if that has had a call, or if the client names its session or user.
//! - Two histories that cannot be told apart lead to neither episode. A session header tells them apart.
//! - An agent may change its tools. Other tools together with another system text are another agent, and start an
//!   episode.
//!
//! An outcome by session goes to the episodes that were played with the sender's key. A sender with another key
//! gets 409 if the session has another outcome already, or if several keys have used its name.

mod episode;
pub(crate) mod marks;
mod memory;
pub(crate) mod named;
pub(crate) mod queue;
mod watch;
mod writer;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use snaffle_core::{Event, Harness, Setup, Tool};
use snaffle_store::{Listed, Mark, Presence, Selection, Store, Turn, TurnName};

pub(crate) use self::episode::Episode;
use self::marks::Point;
use self::memory::{Lead, Memory};
use self::queue::SessionQueues;
use self::watch::Watch;
use self::writer::Writer;
use crate::Conversation;
use crate::Settings;
use crate::metrics::Metrics;

/// An episode in memory is several copies of its request, and some fixed parts.
const COPIES: usize = 8;
const OVERHEAD_BYTES: usize = 12 << 10;
/// A store that another process has locked must not hold a reply up for longer.
const WRITE_PATIENCE: Duration = Duration::from_secs(2);
/// At shutdown nobody waits for a reply, and the store's own wait for a lock is 30 seconds.
const CLOSING_PATIENCE: Duration = Duration::from_secs(35);
const READ_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Journal {
    settings: Settings,
    memory: Arc<Mutex<Memory>>,
    writer: Option<Writer>,
    presence: Option<Presence>,
    /// The store's count of erasures, when memory last held nothing that was erased.
    erasures: AtomicU64,
    pub queues: SessionQueues,
    watch: Watch,
    metrics: Arc<Metrics>,
}

impl Journal {
    pub fn new(settings: &Settings, metrics: &Arc<Metrics>) -> Self {
        let memory = Arc::<Mutex<Memory>>::default();
        let start_writer =
            |store| Writer::start(store, settings.clone(), metrics.clone(), memory.clone());
        let writer = settings.store.clone().map(start_writer);
        let presence = settings
            .store
            .as_ref()
            .and_then(|store| store.announce_proxy().ok());
        let watch = Watch::new(settings.clone(), metrics.clone());
        let erasures = settings.store.as_ref().map_or(0, Store::erasures).into();
        Self {
            settings: settings.clone(),
            memory,
            writer,
            presence,
            erasures,
            queues: SessionQueues::default(),
            watch,
            metrics: metrics.clone(),
        }
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        memory::lock(&self.memory)
    }

    pub fn begin(&self, mut setup: Setup, harness: Arc<Harness>) -> Episode {
        setup.benched = self.watch.begin(&setup, &harness);
        Episode::new(harness, setup)
    }

    /// Reports the rules that an episode's new tools leave stale.
    pub fn report_tools(&self, episode: &Episode, tools: &[Tool]) {
        self.watch.tools(&episode.harness, tools);
    }

    /// The episode at the latest known point of a history, and how many of the client's messages that covers.
    pub async fn resume(&self, points: Vec<Point>) -> Option<(Episode, usize)> {
        if points.is_empty() {
            return None;
        }
        self.drop_erased().await;
        let latest = points.iter().rev();
        let marks: Vec<(usize, Mark)> = latest
            .flat_map(|point| point.marks.iter().map(|mark| (point.covered, *mark)))
            .collect();
        let mut unknown = Vec::new();
        for (covered, mark) in marks {
            let lead = self.memory().follow(&mark);
            match lead {
                Lead::Unknown => unknown.push((covered, mark)),
                Lead::Ambiguous => {}
                Lead::Found {
                    episode,
                    turn,
                    position,
                } => {
                    // Another proxy may have taken the later turns.
                    if let Some(later) = self.load(std::mem::take(&mut unknown)).await {
                        return Some(later);
                    }
                    if let Some(episode) = self.go_on_from(&episode, turn, position).await {
                        return Some((episode, covered));
                    }
                }
            }
        }
        let stored = self.load(unknown).await;
        if stored.is_none() {
            self.metrics.add("cold_starts_total", &[], 1);
        }
        stored
    }

    /// Drops from memory what has been erased from the store, perhaps by another process.
    async fn drop_erased(&self) {
        let Some(store) = &self.settings.store else {
            return;
        };
        let erasures = store.erasures();
        if erasures == self.erasures.load(SeqCst) {
            return;
        }
        let names = self.memory().names();
        // An episode that is still waiting to be written would look erased.
        self.flush().await;
        let store = store.clone();
        let mut missing = names.clone();
        let reading = tokio::task::spawn_blocking(move || {
            missing.retain(|name| !store.has_proxied(name).unwrap_or(false));
            missing
        });
        // A store that does not answer vouches for none of them.
        let erased = tokio::time::timeout(READ_PATIENCE, reading)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or(names);
        let mut memory = self.memory();
        for name in &erased {
            memory.evict(name);
        }
        self.erasures.store(erasures, SeqCst);
    }

    /// Whether a turn in memory has given this mark.
    pub fn knows(&self, mark: &Mark) -> bool {
        !matches!(self.memory().follow(mark), Lead::Unknown)
    }

    /// Whether other proxies use the store. Only then does a turn in memory have to consult the store, or wait for it.
    fn shares_store(&self) -> bool {
        let has_company = self.presence.as_ref().is_none_or(Presence::has_company);
        self.writer.is_some()
            && self.settings.keep_content
            && has_company
            && !self.metrics.store_fails()
    }

    /// Whether another proxy has gone on from this turn, as when a client's retry has reached this one.
    async fn was_continued_elsewhere(&self, turn: TurnName) -> bool {
        if !self.shares_store() {
            return false;
        }
        let Some(store) = self.settings.store.clone() else {
            return false;
        };
        let reading = tokio::task::spawn_blocking(move || store.has_turn_after(turn));
        matches!(
            tokio::time::timeout(READ_PATIENCE, reading).await,
            Ok(Ok(Ok(true)))
        )
    }

    /// Logs and counts what the harness did in a turn that is not to be recorded.
    pub fn report(&self, episode: &Episode) {
        self.watch.turn(episode);
    }

    /// The episode itself if it ends with `turn` and is free, and otherwise a fork of it.
    async fn go_on_from(
        &self,
        known: &Episode,
        turn: TurnName,
        position: usize,
    ) -> Option<Episode> {
        if known.last_turn != Some(turn) {
            let events = known.session.transcript().events().get(..position)?;
            return Episode::rebuild(known.harness.clone(), known.setup.clone(), events, turn);
        }
        let mut episode = known.clone();
        if !self.was_continued_elsewhere(turn).await {
            episode.claim = self.memory().claim(&episode.name, turn);
        }
        if episode.claim.is_none() {
            episode.name = crate::random_name().into();
            episode.inherited = episode.session.transcript().events().len();
        }
        Some(episode)
    }

    /// The first of these points that the store knows.
    async fn load(&self, points: Vec<(usize, Mark)>) -> Option<(Episode, usize)> {
        if points.is_empty() || !self.settings.keep_content {
            return None;
        }
        let store = self.settings.store.clone()?;
        let current = self.settings.clone();
        let reading = tokio::task::spawn_blocking(move || {
            points
                .into_iter()
                .find_map(|(covered, mark)| Some((read(&store, &current, &mark)?, covered)))
        });
        let (stored, covered) = tokio::time::timeout(READ_PATIENCE, reading)
            .await
            .ok()?
            .ok()??;
        let (mut episode, Some(name)) = stored else {
            return Some((stored.0, covered));
        };
        episode.name = name.into();
        {
            let mut memory = self.memory();
            if !memory.is_up_to_date(&episode) {
                memory.keep(episode.clone(), &[], OVERHEAD_BYTES, self.settings.memory);
            }
        }
        Some((
            self.go_on_from(&episode, episode.last_turn?, episode.recorded)
                .await?,
            covered,
        ))
    }

    /// Records a turn, and returns the episode's name, with what it has pushed out of memory.
    pub async fn commit(
        &self,
        mut episode: Episode,
        marks: Vec<Mark>,
        request_bytes: usize,
    ) -> (Arc<str>, Vec<Arc<Episode>>) {
        self.watch.turn(&episode);
        // With nothing hidden or counted, a lost turn can be rebuilt from the client's history, so its reply need not wait.
        let is_counted = episode.named.is_some() && episode.harness.guards_calls();
        let must_wait = is_counted
            || episode
                .news()
                .iter()
                .any(|event| matches!(event, Event::Intervention(done) if done.applied));
        let mut turn_name = TurnName::default();
        getrandom::fill(&mut turn_name).expect("the system has a source of randomness");
        let writing = self
            .writer
            .as_ref()
            .map(|writer| (writer, self.turn(&episode, turn_name, &marks)));

        let name = episode.name.clone();
        episode.last_turn = Some(turn_name);
        episode.recorded = episode.session.transcript().events().len();
        let gone = {
            let mut memory = self.memory();
            // Under the lock, so that no turn can reach the writer before its parent.
            if let Some((writer, turn)) = writing {
                writer.write(turn);
            }
            memory.keep(
                episode,
                &marks,
                COPIES * request_bytes + OVERHEAD_BYTES,
                self.settings.memory,
            )
        };
        // The client's next request may go to another proxy.
        if (must_wait && !self.metrics.store_fails()) || self.shares_store() {
            self.flush().await;
        }
        (name, gone)
    }

    fn turn(&self, episode: &Episode, name: TurnName, marks: &[Mark]) -> Turn {
        let mut turn = Turn {
            name,
            episode: episode.name.to_string(),
            model: episode.setup.model.clone(),
            harness: episode.harness.version().to_owned(),
            session: episode.named.as_ref().map(|named| named.name.clone()),
            details: episode.details(),
            ..Turn::default()
        };
        if self.settings.keep_content {
            turn.parent = episode.last_turn;
            turn.events = episode.news().to_vec();
            turn.marks = marks.to_vec();
        }
        turn
    }

    /// Says whether every turn so far is in the store.
    pub async fn flush(&self) -> bool {
        match &self.writer {
            Some(writer) => writer.flush(WRITE_PATIENCE).await,
            None => true,
        }
    }

    /// The last try to write what is left.
    pub async fn close(&self) {
        if let Some(writer) = &self.writer
            && !writer.flush(CLOSING_PATIENCE).await
        {
            (self.settings.log)(
                "error: the store still fails, so the newest turns of some episodes are not in it",
            );
        }
    }

    pub fn conversations(&self) -> Vec<Conversation> {
        let mut conversations = Vec::new();
        for episode in self.memory().episodes() {
            conversations.push(Conversation {
                transcript: episode.session.transcript().clone(),
                inherited: episode.inherited,
            });
        }
        conversations
    }
}

/// The episode that a mark leads to, as it was then, and its stored name if it has not gone on since.
fn read(store: &Store, current: &Settings, mark: &Mark) -> Option<(Episode, Option<String>)> {
    let end = store.follow_mark(mark).ok()??;
    let mut only = Selection::default();
    only.episode = Some(end.episode);
    let listed = store.episodes(&only).next()?.ok()?;
    let transcript = store.episode(end.episode).ok()?.transcript;
    let episode = rebuild(
        store,
        current,
        &listed,
        transcript.events().get(..end.position)?,
        end.turn,
    )?;
    // A grant that has been taken back, or a switch to observing, holds for old episodes too.
    let deployment = &current.deployment;
    if !episode.setup.grants.is_subset(&deployment.grants)
        || episode.setup.observe != deployment.observe
    {
        return None;
    }
    let is_at_its_end = episode.recorded == transcript.events().len() && !listed.has_gap;
    Some((episode, if is_at_its_end { listed.name } else { None }))
}

/// A stored episode as it was after `events`, which end with `turn`.
fn rebuild(
    store: &Store,
    current: &Settings,
    listed: &Listed,
    events: &[Event],
    turn: TurnName,
) -> Option<Episode> {
    let setup: Setup = serde_json::from_value(listed.details["setup"].clone()).ok()?;
    let is_current = listed.harness == current.deployment.harness.version();
    let harness = if is_current {
        current.deployment.harness.clone()
    } else {
        Arc::new(store.harness(&listed.harness).ok()??)
    };
    Episode::rebuild(harness, Arc::new(setup), events, turn)
}
