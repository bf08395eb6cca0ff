//! Choosing which tasks to run.

use std::collections::BTreeMap;

use crate::digest;
use crate::{Environment, Split, Task};

/// The tasks of a split (`None` is all of them) in a fixed order, of which `limit` takes a prefix.
/// Every prefix holds each family in about its share, so a larger limit extends a smaller one.
pub fn sample(env: &dyn Environment, split: Option<Split>, limit: Option<usize>) -> Vec<Task> {
    let mut strata: BTreeMap<(u8, &str), Vec<&Task>> = BTreeMap::new();
    for task in env
        .tasks()
        .iter()
        .filter(|task| split.is_none_or(|split| task.split == split))
    {
        strata
            .entry((task.split as u8, &task.family))
            .or_default()
            .push(task);
    }

    // Spread each stratum evenly from 0 to 1, then read them all off in order.
    let mut placed = Vec::new();
    for tasks in strata.values_mut() {
        tasks.sort_by_cached_key(|task| digest(&task.id));
        let spacing = 1.0 / tasks.len() as f64;
        placed.extend(
            tasks
                .iter()
                .enumerate()
                .map(|(rank, task)| ((rank as f64 + 0.5) * spacing, *task)),
        );
    }
    placed.sort_by(|a, b| a.0.total_cmp(&b.0));
    placed
        .into_iter()
        .take(limit.unwrap_or(usize::MAX))
        .map(|(_, task)| task.clone())
        .collect()
}
