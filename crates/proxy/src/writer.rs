//! Writes to the store, on a thread of their own. A store that fails is reported, and never stops the proxy.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::Thread;
use std::time::{Duration, Instant};

use snaffle_store::{Record, Store};
use tokio::sync::oneshot;

use crate::Settings;
use crate::metrics::Metrics;

const QUEUE: usize = 2048;
/// A turn that nobody waits for shares a transaction with those that follow within this time.
const GATHERING: Duration = Duration::from_millis(20);
/// A store that another process has locked must not hold a reply up for longer.
const PATIENCE: Duration = Duration::from_secs(2);
const SWEEP_EVERY: Duration = Duration::from_secs(3600);

type Job = (Option<Record>, Option<oneshot::Sender<()>>);

pub(crate) struct Writer {
    jobs: SyncSender<Job>,
    thread: Thread,
    metrics: Arc<Metrics>,
}

impl Writer {
    pub fn start(store: Store, settings: Settings, metrics: Arc<Metrics>) -> Self {
        let (jobs, queue) = sync_channel(QUEUE);
        let counted = metrics.clone();
        let thread = std::thread::spawn(move || work(&store, &settings, &counted, &queue)).thread().clone();
        Self { jobs, thread, metrics }
    }

    pub fn write(&self, record: Record) {
        if self.jobs.try_send((Some(record), None)).is_err() {
            self.metrics.add("store_failures_total", &[], 1);
        }
    }

    /// Waits until all that came before is in the store.
    pub async fn flush(&self) {
        let (done, wait) = oneshot::channel();
        if self.jobs.try_send((None, Some(done))).is_ok() {
            self.thread.unpark();
            let _ = tokio::time::timeout(PATIENCE, wait).await;
        }
    }
}

fn work(store: &Store, settings: &Settings, metrics: &Metrics, queue: &Receiver<Job>) {
    let report = |outcome: Result<usize, snaffle_store::Error>| match (
        metrics.store_is_failing.swap(outcome.is_err(), Relaxed),
        outcome,
    ) {
        (was_failing, Err(error)) => {
            metrics.add("store_failures_total", &[], 1);
            if !was_failing {
                (settings.log)(&format!("warning: {error}; serving goes on, but turns are not recorded"));
            }
        }
        (true, Ok(_)) => (settings.log)("the store works again"),
        (false, Ok(_)) => {}
    };
    report(store.save_harness(&settings.harness).map(|()| 0));
    let mut sweep_at = Instant::now();
    loop {
        if let Some(age) = settings.retention.filter(|_| Instant::now() >= sweep_at) {
            report(store.forget_proxied(age));
            sweep_at = Instant::now() + SWEEP_EVERY;
        }
        let first = match queue.recv_timeout(SWEEP_EVERY) {
            Ok(job) => job,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let mut jobs: Vec<Job> = [first].into_iter().chain(queue.try_iter().take(QUEUE)).collect();
        if jobs.iter().all(|(_, waiting)| waiting.is_none()) {
            std::thread::park_timeout(GATHERING);
            jobs.extend(queue.try_iter().take(QUEUE));
        }
        let records: Vec<Record> = jobs.iter_mut().filter_map(|(record, _)| record.take()).collect();
        if !records.is_empty() {
            report(store.write_records(&records));
        }
        // Dropping the jobs wakes those who wait.
    }
}
