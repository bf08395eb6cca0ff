//! Spreads work over the cores.

use crate::Error;
use candle_core::utils::barrier_pool;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

pub fn count() -> usize {
    barrier_pool().n_workers() + 1
}

/// Maps short tasks on the pool that candle multiplies on, so that two pools never compete.
pub fn map<T: Sync, R: Send + Sync>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
    barrier_pool().execute_chunked(items.len(), |range| {
        for index in range {
            results[index].get_or_init(|| work(&items[index]));
        }
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// Maps long tasks on threads of their own, and stops at the first error.
pub fn try_map<T: Sync, R: Send + Sync>(
    items: &[T],
    work: impl Fn(&T) -> Result<R, Error> + Sync,
) -> Result<Vec<R>, Error> {
    let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..count() {
            scope.spawn(|| {
                loop {
                    let index = next.fetch_add(1, Ordering::Relaxed);
                    let Some(item) = items.get(index) else { break };
                    if results[index].get_or_init(|| work(item)).is_err() {
                        next.store(items.len(), Ordering::Relaxed);
                    }
                }
            });
        }
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}
