//! Writes to the store, on a thread of their own. A store that fails never stops the proxy: its turns wait in memory,
//! and are tried again.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::Thread;
use std::time::{Duration, Instant};

use snaffle_store::{Error, Store, Turn};
use tokio::sync::oneshot;

use super::memory::{self, Memory};
use crate::Settings;
use crate::metrics::Metrics;

/// A turn that nobody waits for shares a transaction with those that follow within this time.
const GATHERING: Duration = Duration::from_millis(20);
const RETRY_EVERY: Duration = Duration::from_millis(500);
const SWEEP_EVERY: Duration = Duration::from_secs(3600);
/// Past this, a waiting turn gives up its events, and its episode will be marked as having a gap.
const MAX_BACKLOG_BYTES: usize = 64 << 20;

enum Job {
    Write(Box<Turn>),
    /// Gets the number of turns that are still unwritten.
    Flush(oneshot::Sender<usize>),
}

pub(super) struct Writer {
    jobs: Sender<Job>,
    thread: Thread,
}

impl Writer {
    pub fn start(
        store: Store,
        settings: Settings,
        metrics: Arc<Metrics>,
        memory: Arc<Mutex<Memory>>,
    ) -> Self {
        let (jobs, queue) = channel();
        let worker = Worker {
            store,
            settings,
            metrics,
            memory,
            backlog: Vec::new(),
            backlog_bytes: 0,
            has_saved_harness: false,
        };
        let thread = std::thread::spawn(move || worker.run(&queue))
            .thread()
            .clone();
        Self { jobs, thread }
    }

    pub fn write(&self, turn: Turn) {
        // The worker lives as long as this sender does.
        let _ = self.jobs.send(Job::Write(Box::new(turn)));
    }

    /// Waits until all that came before has been tried, and says whether it is in the store.
    pub async fn flush(&self, patience: Duration) -> bool {
        let (done, unwritten) = oneshot::channel();
        let _ = self.jobs.send(Job::Flush(done));
        self.thread.unpark();
        matches!(tokio::time::timeout(patience, unwritten).await, Ok(Ok(0)))
    }
}

struct Worker {
    store: Store,
    settings: Settings,
    metrics: Arc<Metrics>,
    memory: Arc<Mutex<Memory>>,
    /// The turns that are not in the store yet, oldest first.
    backlog: Vec<Turn>,
    /// Counted only while the store fails.
    backlog_bytes: usize,
    has_saved_harness: bool,
}

impl Worker {
    fn run(mut self, queue: &Receiver<Job>) {
        self.try_to_write();
        let mut sweep_at = Instant::now();
        loop {
            if Instant::now() >= sweep_at {
                self.sweep();
                sweep_at = Instant::now() + SWEEP_EVERY;
            }
            let pause = if self.metrics.store_fails() {
                RETRY_EVERY
            } else {
                SWEEP_EVERY
            };
            let mut jobs = match queue.recv_timeout(pause) {
                Ok(job) => vec![job],
                Err(RecvTimeoutError::Timeout) => Vec::new(),
                Err(RecvTimeoutError::Disconnected) => return self.try_to_write(),
            };
            jobs.extend(queue.try_iter());
            if jobs.iter().all(|job| matches!(job, Job::Write(_))) {
                std::thread::park_timeout(GATHERING);
                jobs.extend(queue.try_iter());
            }
            let mut waiting = Vec::new();
            for job in jobs {
                match job {
                    Job::Write(turn) => self.queue(*turn),
                    Job::Flush(done) => waiting.push(done),
                }
            }
            self.try_to_write();
            for done in waiting {
                let _ = done.send(self.backlog.len());
            }
        }
    }

    fn queue(&mut self, mut turn: Turn) {
        if self.metrics.store_fails() {
            self.backlog_bytes += serde_json::to_vec(&turn.events).map_or(0, |json| json.len());
        }
        if self.backlog_bytes > MAX_BACKLOG_BYTES {
            self.metrics.add("store_lost_turns_total", &[], 1);
            // One lost turn is enough to mark an episode.
            if self
                .backlog
                .iter()
                .any(|other| other.is_lost && other.episode == turn.episode)
            {
                return;
            }
            turn.events = Vec::new();
            turn.is_lost = true;
        }
        self.backlog.push(turn);
    }

    fn try_to_write(&mut self) {
        let outcome = self.write_backlog();
        let was_failing = self
            .metrics
            .store_is_failing
            .swap(outcome.is_err(), Relaxed);
        match outcome {
            Err(error) => {
                self.metrics.add("store_failures_total", &[], 1);
                if !was_failing {
                    (self.settings.log)(&format!(
                        "warning: {error}; serving goes on, and turns wait in memory"
                    ));
                }
            }
            Ok(()) if was_failing => (self.settings.log)("the store works again"),
            Ok(()) => {}
        }
    }

    fn write_backlog(&mut self) -> Result<(), Error> {
        if !self.has_saved_harness {
            self.store.save_harness(&self.settings.deployment.harness)?;
            self.has_saved_harness = true;
        }
        if !self.backlog.is_empty() {
            let corrections = self.store.write_turns(&self.backlog)?;
            memory::lock(&self.memory).correct(&corrections);
            self.backlog.clear();
            self.backlog_bytes = 0;
        }
        Ok(())
    }

    fn sweep(&self) {
        match self.store.forget_expired() {
            Ok(forgotten) if forgotten.episodes == 0 => {}
            Ok(forgotten) => {
                (self.settings.log)(&format!(
                    "erased {} episodes that were past this store's retention",
                    forgotten.episodes
                ));
            }
            Err(error) => (self.settings.log)(&format!(
                "warning: expired episodes could not be erased: {error}"
            )),
        }
    }
}
