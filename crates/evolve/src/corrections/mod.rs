//! Solutions for a model that has no references. It cannot show what it never does, such as to look first or to decline,
//! but many of its episodes are a small correction away from it. Those corrections are played in the environment, with
//! no model, and count only if the task is then solved.

mod variants;

use std::collections::{BTreeMap, BTreeSet};

use snaffle_core::{Call, Message, Reply};
use snaffle_runner::{Environment, Fault, Task, play_replies};

use self::variants::{variants, with_look};
use crate::Episode;
use crate::masking::masked;

/// The most corrections that are played for one task.
const MAX_PLAYS: usize = 8;
/// A longer episode has too many places at which it may have gone wrong.
const MAX_CALLS: usize = 20;

/// For each task that has been tried, its corrected episode, if one was found.
#[derive(Default)]
pub(crate) struct Corrections(BTreeMap<String, Option<Episode>>);

impl Corrections {
    /// Tries the tasks of these episodes that it has not tried yet.
    pub async fn extend(
        &mut self,
        env: &dyn Environment,
        tasks: &[Task],
        episodes: &[Episode],
    ) -> Result<(), Fault> {
        for episode in episodes {
            if !self.0.contains_key(&episode.task)
                && can_be_scripted(episode)
                && let Some(task) = tasks.iter().find(|task| task.id == episode.task)
            {
                let corrected = correct(env, task, episode).await?;
                let corrected = masked(corrected.into_iter().collect()).pop();
                self.0.insert(task.id.clone(), corrected);
            }
        }
        Ok(())
    }

    pub fn episodes(&self) -> Vec<Episode> {
        self.0.values().flatten().cloned().collect()
    }
}

/// A script cannot answer a user who speaks again, or stand in for one agent of several.
fn can_be_scripted(episode: &Episode) -> bool {
    let messages = episode.transcript.client_view().messages;
    let user_turns = messages
        .iter()
        .filter(|message| matches!(message, Message::User { .. }));
    user_turns.count() == 1 && episode.agent.is_empty() && episode.exchanges.len() <= MAX_CALLS
}

/// Goes depth first, since one correction often lays bare the next fault.
async fn correct(
    env: &dyn Environment,
    task: &Task,
    episode: &Episode,
) -> Result<Option<Episode>, Fault> {
    let closing = match &episode.closing {
        Some(own) if episode.is_flawless() => own,
        _ => "Done.",
    };
    let mut waiting = variants(episode);
    waiting.reverse();
    let mut played = BTreeSet::new();
    while played.len() < MAX_PLAYS
        && let Some(calls) = waiting.pop()
    {
        if !played.insert(calls.iter().map(Call::to_string).collect::<Vec<_>>()) {
            continue;
        }
        let Some(outcome) = play_replies(env, task, replies(calls, closing)).await? else {
            return Ok(None);
        };
        let Ok([result]) = <[Episode; 1]>::try_from(Episode::all_of(&outcome)) else {
            return Ok(None);
        };
        if result.is_flawless() && with_look(&result).is_none() {
            return Ok(Some(result));
        }
        waiting.extend(variants(&result).into_iter().rev());
    }
    Ok(None)
}

fn replies(calls: Vec<Call>, closing: &str) -> Vec<Reply> {
    let mut replies = Vec::new();
    for (number, mut call) in calls.into_iter().enumerate() {
        call.id = format!("call_{number}");
        replies.push(Reply::calls(vec![call]));
    }
    replies.push(Reply::text(closing));
    replies
}
