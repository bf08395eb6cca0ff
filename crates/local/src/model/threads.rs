//! How many threads to use, and long tasks on them.

use crate::{Error, files};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

/// Each thread quantises a product's whole input for itself, so more than this gain little.
const MOST_BY_DEFAULT: usize = 8;
const MOST: usize = 256;

pub fn count() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| {
        let cores = || {
            std::thread::available_parallelism()
                .map_or(1, usize::from)
                .min(MOST_BY_DEFAULT)
        };
        files::variable("SNAFFLE_THREADS")
            .and_then(|count| count.parse().ok())
            .unwrap_or_else(cores)
            .clamp(1, MOST)
    });
    *COUNT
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
    results
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect()
}
