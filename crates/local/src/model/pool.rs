//! Threads for the short tasks of a step, which stay useful on a busy machine.
//!
//! The caller works through the tasks itself, and helpers take some if they get a core in time. So
//! nobody waits for a thread that has not started, and a wait that is not over at once is slept.

use super::threads;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread::Thread;
use std::time::{Duration, Instant};

/// About what it costs to put a thread to sleep and wake it.
const SPIN: Duration = Duration::from_micros(60);

static HELPERS: LazyLock<Vec<Sender<Arc<Batch>>>> = LazyLock::new(|| {
    (1..threads::count())
        .filter_map(|_| start_helper())
        .collect()
});

pub fn map<T: Sync, R: Send + Sync>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
    run(items.len(), &|index| {
        results[index].get_or_init(|| work(&items[index]));
    });
    results
        .into_iter()
        .map(|result| result.into_inner().expect("a task has panicked"))
        .collect()
}

type Task<'a> = dyn Fn(usize) + Sync + 'a;

struct Batch {
    /// Borrowed from `run`: valid only while `unfinished` is above zero.
    task: *const Task<'static>,
    count: usize,
    next: AtomicUsize,
    unfinished: AtomicUsize,
    caller: Thread,
}

// SAFETY: `task` points to a `Sync` closure, and is only ever shared.
#[expect(unsafe_code)]
unsafe impl Send for Batch {}
#[expect(unsafe_code)]
unsafe impl Sync for Batch {}

#[expect(unsafe_code)]
fn run(count: usize, task: &Task) {
    let batch = Arc::new(Batch {
        // SAFETY: only the lifetime changes, and this function outlasts every use of the pointer.
        task: unsafe { std::mem::transmute::<*const Task, *const Task<'static>>(task) },
        count,
        next: AtomicUsize::new(0),
        unfinished: AtomicUsize::new(count),
        caller: std::thread::current(),
    });
    for helper in HELPERS.iter().take(count.saturating_sub(1)) {
        let _ = helper.send(batch.clone());
    }
    batch.take_tasks();
    let finished = || (batch.unfinished.load(Ordering::Acquire) == 0).then_some(());
    while spin_for(finished).is_none() {
        std::thread::park();
    }
}

impl Batch {
    #[expect(unsafe_code)]
    fn take_tasks(&self) {
        loop {
            let index = self.next.fetch_add(1, Ordering::Relaxed);
            if index >= self.count {
                return;
            }
            // SAFETY: this task is unfinished, so `run` has not returned.
            let task = unsafe { &*self.task };
            // `map` reports a panic, once no thread is left that borrows from it.
            let _ = catch_unwind(AssertUnwindSafe(|| task(index)));
            if self.unfinished.fetch_sub(1, Ordering::AcqRel) == 1 {
                self.caller.unpark();
            }
        }
    }
}

fn start_helper() -> Option<Sender<Arc<Batch>>> {
    let (sender, batches): (_, Receiver<Arc<Batch>>) = channel();
    let help = move || {
        while let Some(batch) = spin_for(|| batches.try_recv().ok()).or_else(|| batches.recv().ok())
        {
            batch.take_tasks();
        }
    };
    std::thread::Builder::new()
        .name("snaffle-helper".into())
        .spawn(help)
        .ok()
        .map(|_| sender)
}

fn spin_for<T>(poll: impl Fn() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match poll() {
            None if start.elapsed() < SPIN => std::hint::spin_loop(),
            outcome => return outcome,
        }
    }
}
