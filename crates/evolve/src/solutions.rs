//! Getting solved training episodes to learn from.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use snaffle_core::{Harness, Input, Message, Reply};
use snaffle_runner::{Fault, Runner, Task, play_reference};

use crate::looking::{blind_writes, harmful_when_blind};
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
    let mut played = Vec::new();
    let mut noticed = Instant::now();
    for (done, task) in tasks.iter().enumerate() {
        if noticed.elapsed() >= NOTICE_EVERY {
            notify(Notice::Solving {
                done,
                total: tasks.len(),
            });
            noticed = Instant::now();
        }
        played.extend(
            play_reference(evolution.env.as_ref(), task)
                .await?
                .iter()
                .flat_map(Episode::all_of),
        );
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
    files
        .entry("harness.toml".into())
        .or_insert_with(|| "format = 1\n".into())
        .push_str(EXPLORING_RULE);
    let harness = Arc::new(Harness::from_files(files).map_err(Fault::new)?);
    let mut runner: Runner = evolution.runner.clone();
    runner.deployment.overrides.min_temperature = Some(EXPLORING_TEMPERATURE);

    let mut played = Vec::<Episode>::new();
    let mut waiting = Vec::new();
    let mut count = 0;
    while count < episodes {
        if waiting.is_empty() {
            let solved = |task: &&Task| {
                played
                    .iter()
                    .any(|episode| episode.success && episode.task == task.id)
            };
            waiting = train.iter().filter(|task| !solved(task)).cloned().collect();
            runner.trial += 1;
        }
        let round: Vec<Task> = waiting
            .drain(..waiting.len().min(EXPLORING_ROUND).min(episodes - count))
            .collect();
        if round.is_empty() {
            break;
        }
        played.extend(
            runner
                .run("exploring", &evolution.env, &harness, &round)
                .await?
                .iter()
                .flat_map(Episode::all_of),
        );
        count += round.len();
    }
    Ok((played, count))
}

/// The model's own successes, without the lucky ones: those that did blind what has done harm in another task.
pub(crate) fn sound_successes(episodes: &[Episode]) -> Vec<Episode> {
    let risky = harmful_when_blind(episodes);
    let is_lucky = |episode: &Episode| {
        blind_writes(episode).any(|write| risky.contains(write.call.name.as_str()))
    };
    let sound: Vec<Episode> = episodes
        .iter()
        .filter(|episode| episode.is_flawless() && !is_lucky(episode))
        .cloned()
        .collect();
    // A model that never looks first has only lucky successes, and they still show what a call looks like.
    shortest_successes(if sound.is_empty() { episodes } else { &sound })
}

/// For each task, the success with the fewest calls, without those that failed or were repeated.
pub(crate) fn shortest_successes(episodes: &[Episode]) -> Vec<Episode> {
    let mut best: BTreeMap<(&str, &str), Episode> = BTreeMap::new();
    for episode in episodes.iter().filter(|episode| episode.success) {
        let mut tidy = episode.clone();
        tidy.exchanges.retain(|exchange| !exchange.failed());
        tidy.exchanges
            .dedup_by(|a, b| a.call.to_string() == b.call.to_string() && a.result == b.result);
        let key = (episode.task.as_str(), episode.system.as_str());
        if best
            .get(&key)
            .is_none_or(|known| tidy.exchanges.len() < known.exchanges.len())
        {
            best.insert(key, tidy);
        }
    }
    best.into_values().collect()
}

/// A solution's conversation up to its last result: all that was said, and the calls that it has kept.
pub(crate) fn inputs(solution: &Episode) -> Vec<Input> {
    let mut inputs = Vec::new();
    let mut exchanges = solution.exchanges.iter().peekable();
    for message in solution.transcript.client_view().messages {
        if exchanges.peek().is_none() && !inputs.is_empty() {
            break;
        }
        match (message, inputs.last_mut()) {
            (message @ Message::User { .. }, Some(Input::Messages(batch))) => batch.push(message),
            (message @ Message::User { .. }, _) => inputs.push(Input::Messages(vec![message])),
            // A greeting that comes before the request is no reply to anything.
            (Message::Assistant(_), None) => {}
            (Message::Assistant(reply), _) if reply.calls.is_empty() => {
                inputs.push(Input::Reply(Reply::text(reply.text)))
            }
            (Message::Assistant(reply), _) => {
                for call in &reply.calls {
                    let Some(exchange) = exchanges.next_if(|exchange| exchange.call == *call)
                    else {
                        continue;
                    };
                    inputs.push(Input::Reply(Reply::calls(vec![call.clone()])));
                    let result =
                        Message::tool(&call.id, &exchange.result).with_error(exchange.failed());
                    inputs.push(Input::Messages(vec![result]));
                }
            }
            _ => {}
        }
    }
    inputs
}
