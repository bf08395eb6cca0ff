//! Getting solved training episodes to learn from.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use snaffle_core::Harness;
use snaffle_rollout::{Fault, Runner, Task, play_reference};

use crate::provenance::without_guesses;
use crate::{Episode, Evolution, Notice};

/// Long enough for the rare kinds of task, short enough to replay every edit against.
const MAX_REFERENCES: usize = 200;
const NOTICE_EVERY: Duration = Duration::from_secs(30);
const EXPLORING_TEMPERATURE: f64 = 0.7;
const EXPLORING_ROUND: usize = 16;

/// A model that has seen no example often makes no call at all, and a constraint gets it started.
const EXPLORING_RULE: &str = r#"
[[rule]]
id = "exploring"
use = "require_call"
when = "step < 2"
upfront = true
retry = "silent"
"#;

/// References that do not score are dropped: a benchmark's own solutions can be wrong.
pub(crate) async fn references(
    evolution: &Evolution,
    train: &[Task],
    notify: &mut (dyn FnMut(Notice<'_>) + Send),
) -> Result<Vec<Episode>, Fault> {
    let tasks = &train[..train.len().min(MAX_REFERENCES)];
    let (mut played, mut noticed) = (Vec::new(), Instant::now());
    for (done, task) in tasks.iter().enumerate() {
        if noticed.elapsed() >= NOTICE_EVERY {
            notify(Notice::Solving { done, total: tasks.len() });
            noticed = Instant::now();
        }
        played.extend(play_reference(evolution.env.as_ref(), task).await?.iter().flat_map(Episode::all_of));
    }
    Ok(without_guesses(shortest_successes(&played)))
}

/// Samples `episodes` episodes, going round the tasks that are still unsolved. Also counts those played.
pub(crate) async fn explore(
    evolution: &Evolution,
    start: &Harness,
    train: &[Task],
    episodes: usize,
) -> Result<(Vec<Episode>, usize), Fault> {
    let mut files = start.files().clone();
    files.entry("harness.toml".into()).or_insert_with(|| "format = 1\n".into()).push_str(EXPLORING_RULE);
    let harness = Arc::new(Harness::from_files(files).map_err(Fault::new)?);
    let mut runner: Runner = evolution.runner.clone();
    runner.sampling.temperature = runner.sampling.temperature.max(EXPLORING_TEMPERATURE);

    let (mut played, mut waiting) = (Vec::<Episode>::new(), Vec::new());
    let mut count = 0;
    while count < episodes {
        if waiting.is_empty() {
            let solved = |task: &&Task| played.iter().any(|episode| episode.success && episode.task == task.id);
            waiting = train.iter().filter(|task| !solved(task)).cloned().collect();
            runner.sampling.trial += 1;
        }
        let round: Vec<Task> = waiting.drain(..waiting.len().min(EXPLORING_ROUND).min(episodes - count)).collect();
        if round.is_empty() {
            break;
        }
        played
            .extend(runner.run("exploring", &evolution.env, &harness, &round).await?.iter().flat_map(Episode::all_of));
        count += round.len();
    }
    Ok((played, count))
}

/// For each task, the success with the fewest calls, without those that failed or were repeated.
pub(crate) fn shortest_successes(episodes: &[Episode]) -> Vec<Episode> {
    let mut best: BTreeMap<(&str, &str), Episode> = BTreeMap::new();
    for episode in episodes.iter().filter(|episode| episode.success) {
        let mut tidy = episode.clone();
        tidy.exchanges.retain(|exchange| !exchange.failed());
        tidy.exchanges.dedup_by(|a, b| a.call.to_string() == b.call.to_string() && a.result == b.result);
        let key = (episode.task.as_str(), episode.system.as_str());
        if best.get(&key).is_none_or(|known| tidy.exchanges.len() < known.exchanges.len()) {
            best.insert(key, tidy);
        }
    }
    best.into_values().collect()
}
