//! Signs that a harness has memorised its training tasks.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use snaffle_core::Harness;

use crate::{Episode, gate};

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// A task, and a value of that task alone which the harness holds outside its examples.
    pub literal: Option<(String, String)>,
    /// The new rules that fired in exactly one training task, each with that task.
    pub single_task_rules: BTreeMap<String, String>,
    /// The candidate's count on the training tasks that it was chosen on, to set beside the test's.
    pub train_tasks: usize,
    pub train_successes: usize,
}

/// `runs` are the candidate's training episodes, and `history` all of the search's.
pub(crate) fn audit(
    start: &Harness,
    candidate: &Harness,
    solutions: &[Episode],
    runs: &[Episode],
    history: &[Episode],
) -> Audit {
    let mut served: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for episode in history {
        for rule in episode.transcript.fired_rules() {
            served.entry(rule).or_default().insert(&episode.task);
        }
    }
    let is_new = |rule: &String| {
        candidate.parts().any(|(id, _)| id == rule) && start.parts().all(|(id, _)| id != rule)
    };
    let single = served
        .into_iter()
        .filter(|(rule, tasks)| tasks.len() == 1 && is_new(rule));
    let by_task: BTreeMap<&str, bool> = runs
        .iter()
        .map(|run| (run.task.as_str(), run.success))
        .collect();
    Audit {
        literal: gate::find_literal(&gate::added_text(start, candidate), solutions, history)
            .map(|(task, literal)| (task.to_owned(), literal)),
        single_task_rules: single
            .map(|(rule, tasks)| (rule, tasks.into_iter().collect()))
            .collect(),
        train_tasks: by_task.len(),
        train_successes: by_task.values().filter(|success| **success).count(),
    }
}
