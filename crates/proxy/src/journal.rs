//! The model sees turns that the client never does. The journal finds them again from the client's history.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::json;
use snaffle_core::{Event, Session, Setup, Transcript};
use snaffle_store::{Mark, Record, Selection, Store};

use crate::memory::{Episode, Memory};
use crate::metrics::Metrics;
use crate::watch::Watch;
use crate::writer::Writer;
use crate::{Settings, random_name};

/// How many of a history's latest replies are looked for.
const SEARCH_DEPTH: usize = 64;
/// An episode in memory is several copies of its request, and some fixed parts.
const COPIES: usize = 8;
const OVERHEAD_BYTES: usize = 12 << 10;

pub(crate) struct Journal {
    settings: Settings,
    memory: Mutex<Memory>,
    writer: Option<Writer>,
    watch: Watch,
    metrics: Arc<Metrics>,
}

impl Journal {
    pub fn new(settings: &Settings, metrics: &Arc<Metrics>) -> Self {
        let writer = settings.store.clone().map(|store| Writer::start(store, settings.clone(), metrics.clone()));
        let watch = Watch::new(settings.clone(), metrics.clone());
        Self { settings: settings.clone(), memory: Mutex::default(), writer, watch, metrics: metrics.clone() }
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin(&self, mut setup: Setup, harness: Arc<snaffle_core::Harness>) -> Episode {
        setup.benched = self.watch.begin(&setup, &harness);
        Episode {
            name: random_name().into(),
            session: Session::new(harness.clone(), setup.clone()),
            setup: Arc::new(setup),
            harness,
            recorded: 0,
            resumed_at: 0,
        }
    }

    /// The episode at the latest known point of a history, and how many of the client's messages that covers.
    /// `points` holds that count and the marks for each reply.
    pub async fn resume(&self, points: Vec<(usize, Vec<Mark>)>) -> Option<(Episode, usize)> {
        let has_replies = !points.is_empty();
        let latest = points.into_iter().rev().take(SEARCH_DEPTH);
        let mut unknown = Vec::new();
        for (covered, mark) in latest.flat_map(|(covered, marks)| marks.into_iter().map(move |mark| (covered, mark))) {
            let Some((episode, position)) = self.memory().follow(&mark) else {
                unknown.push((covered, mark));
                continue;
            };
            if let Some(later) = self.load(std::mem::take(&mut unknown)).await {
                return Some(later);
            }
            if position == episode.recorded {
                return Some((Episode::clone(&episode), covered));
            }
            if let Some(sibling) = rewind(Episode::clone(&episode), episode.session.transcript(), position) {
                return Some((sibling, covered));
            }
        }
        let stored = self.load(unknown).await;
        if stored.is_none() && has_replies {
            self.metrics.add("cold_starts_total", &[], 1);
        }
        stored
    }

    /// The first of these points that the store knows.
    async fn load(&self, points: Vec<(usize, Mark)>) -> Option<(Episode, usize)> {
        if points.is_empty() || !self.settings.keep_content || self.metrics.store_fails() {
            return None;
        }
        let (store, current) = (self.settings.store.clone()?, self.settings.clone());
        let reading = tokio::task::spawn_blocking(move || {
            points.into_iter().find_map(|(covered, mark)| Some((read(&store, &current, &mark)?, covered)))
        });
        tokio::time::timeout(std::time::Duration::from_secs(5), reading).await.ok()?.ok()?
    }

    /// Records a turn, and returns the episode's name, with what it has pushed out of memory. A second turn from the
    /// same point starts a sibling.
    pub async fn commit(
        &self,
        mut episode: Episode,
        marks: Vec<Mark>,
        session: Option<String>,
        request_bytes: usize,
    ) -> (Arc<str>, Vec<Arc<Episode>>) {
        let news = episode.resumed_at;
        let (record, name, must_wait, gone);
        {
            let mut memory = self.memory();
            if memory.length_of(&episode.name).is_some_and(|length| length != episode.recorded) {
                (episode.name, episode.recorded) = (random_name().into(), 0);
            }
            let transcript = episode.session.transcript();
            // With nothing hidden, a lost turn costs only a cold start, so the reply need not wait for the disk.
            must_wait = transcript.events()[news..]
                .iter()
                .any(|event| matches!(event, Event::Intervention(done) if done.applied));
            record = self.writer.as_ref().map(|_| self.record(&episode, marks.clone(), session));
            self.watch.turn(&episode, news);
            (name, episode.recorded) = (episode.name.clone(), transcript.events().len());
            episode.resumed_at = episode.recorded;
            gone = memory.keep(episode, &marks, COPIES * request_bytes + OVERHEAD_BYTES, self.settings.memory);
        }
        if let Some((writer, record)) = self.writer.as_ref().zip(record) {
            writer.write(record);
            if must_wait {
                writer.flush().await;
            }
        }
        (name, gone)
    }

    fn record(&self, episode: &Episode, marks: Vec<Mark>, session: Option<String>) -> Record {
        let (setup, transcript) = (&episode.setup, episode.session.transcript());
        let mut record = Record::default();
        record.name = episode.name.to_string();
        record.model.clone_from(&setup.model);
        episode.harness.version().clone_into(&mut record.harness);
        record.session = session;
        let mut rules: BTreeMap<&str, usize> = BTreeMap::new();
        transcript.interventions().for_each(|done| *rules.entry(&done.rule).or_default() += 1);
        let Setup { model, agent, grants, observe, benched, has_helper, max_steps, .. } = &**setup;
        let setup = json!({"model": model, "agent": agent, "grants": grants, "observe": observe, "benched": benched, "has_helper": has_helper, "max_steps": max_steps});
        record.details =
            json!({"setup": setup, "steps": episode.session.steps(), "usage": transcript.usage(), "rules": rules});
        if self.settings.keep_content {
            (record.first, record.events, record.marks) =
                (episode.recorded, transcript.events()[episode.recorded..].to_vec(), marks);
        }
        record
    }

    pub async fn flush(&self) {
        if let Some(writer) = &self.writer {
            writer.flush().await;
        }
    }

    pub fn transcripts(&self) -> Vec<Transcript> {
        self.memory().episodes().iter().map(|episode| episode.session.transcript().clone()).collect()
    }
}

/// The episode after the first `position` events of `transcript`. If there are more, it becomes a sibling.
fn rewind(mut episode: Episode, transcript: &Transcript, position: usize) -> Option<Episode> {
    let past = Transcript::from(transcript.events().get(..position)?.to_vec());
    episode.session = Session::resume(episode.harness.clone(), Setup::clone(&episode.setup), &past).ok()?;
    episode.recorded = episode.session.transcript().events().len();
    episode.resumed_at = episode.recorded;
    if episode.recorded != transcript.events().len() {
        episode.name = random_name().into();
        episode.recorded = 0;
    }
    Some(episode)
}

fn read(store: &Store, current: &Settings, mark: &Mark) -> Option<Episode> {
    let (id, position) = store.follow_mark(mark).ok()??;
    let mut only = Selection::default();
    only.episode = Some(id);
    let listed = store.episodes(&only).next()?.ok()?;
    let transcript = store.episode(id).ok()?.transcript;
    let Some(Event::Start { system, tools, .. }) = transcript.events().first() else { return None };
    let mut setup: Setup = serde_json::from_value(listed.details["setup"].clone()).ok()?;
    // A grant that has been taken back, or a switch to observing, holds for old episodes too.
    if !setup.grants.is_subset(&current.grants) || setup.observe != current.observe {
        return None;
    }
    (setup.system, setup.tools) = (system.clone(), tools.clone());
    let is_current = listed.harness == current.harness.version();
    let harness = if is_current { current.harness.clone() } else { Arc::new(store.harness(&listed.harness).ok()??) };
    let session = Session::new(harness.clone(), Setup::default());
    rewind(
        Episode { name: listed.name?.into(), harness, setup: Arc::new(setup), session, recorded: 0, resumed_at: 0 },
        &transcript,
        position,
    )
}
