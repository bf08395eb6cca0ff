//! `replay --env`: scoring stored episodes again, through a harness, in the real environment.

use std::sync::Arc;

use serde::Serialize;
use snaffle_core::Harness;
use snaffle_evolve::{DEFAULT_HARM_WEIGHT, Paired};
use snaffle_runner::{Fault, Rescored};
use snaffle_store::Store;

use crate::args::{EnvArgs, GlobalArgs, RunnerArgs};
use crate::stored::{self, Secrets, SelectArgs};

#[derive(clap::Args)]
#[command(next_help_heading = "Scoring in the environment")]
pub struct RescoringArgs {
    #[command(flatten)]
    env: EnvArgs,
    /// A model that goes on from where the harness shows the recorded one something new
    #[arg(long, requires = "env")]
    model: Option<String>,
    #[command(flatten)]
    pub runner: RunnerArgs,
}

/// Counts of episodes. Only those that a bare replay scores as recorded are won, lost or open.
#[derive(Default, Serialize)]
pub struct Scored {
    episodes: usize,
    agree: usize,
    won: usize,
    lost: usize,
    open: usize,
    /// A live model finished these.
    resumed: usize,
    wrong_writes_before: usize,
    wrong_writes_after: usize,
    /// Stored episodes with no reward, or of no task of the environment.
    left_out: usize,
}

impl RescoringArgs {
    /// `None` without `--env`.
    pub async fn score(
        &self,
        harness: &Arc<Harness>,
        select: &SelectArgs,
        store: &Store,
        global: &GlobalArgs,
    ) -> anyhow::Result<Option<Scored>> {
        if self.env.env.is_empty() {
            return Ok(None);
        }
        let env = self.env.load()?;
        let mut scored = Scored::default();
        let mut recordings = Vec::new();
        select.visit(store, Secrets::Kept, |listed, mut conversations| {
            match (
                env.recorded_task(&stored::task_of(listed)),
                listed.reward,
                conversations.pop(),
            ) {
                (Some(task), Some(reward), Some(episode)) => {
                    recordings.push((task.clone(), reward, episode.transcript))
                }
                _ => scored.left_out += 1,
            }
            Ok(())
        })?;
        if recordings.is_empty() {
            return Err(Fault::new(format!(
                "no stored episode has a reward and a task of {}",
                env.name()
            ))
            .into());
        }

        let runner = self
            .runner
            .build(
                self.model.as_deref().unwrap_or("idle"),
                self.env.cast(),
                global,
            )
            .await?;
        let mut before = Vec::new();
        let mut after = Vec::new();
        for (task, reward, recording) in &recordings {
            let Rescored {
                bare,
                harnessed,
                is_resumed,
            } = runner
                .rescore(env.as_ref(), task, recording, harness, self.model.is_some())
                .await?;
            scored.episodes += 1;
            if bare.is_error() || (bare.score.reward - reward).abs() > 1e-6 {
                continue;
            }
            scored.agree += 1;
            let Some(harnessed) = harnessed.filter(|outcome| !outcome.is_error()) else {
                scored.open += 1;
                continue;
            };
            scored.resumed += usize::from(is_resumed);
            before.push(bare);
            after.push(harnessed);
        }
        let paired = Paired::of(&before, &after, DEFAULT_HARM_WEIGHT);
        scored.won = paired.won.len();
        scored.lost = paired.lost.len();
        scored.wrong_writes_before = paired.before.wrong_writes;
        scored.wrong_writes_after = paired.after.wrong_writes;
        Ok(Some(scored))
    }
}

impl std::fmt::Display for Scored {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            episodes,
            agree,
            won,
            lost,
            open,
            resumed,
            wrong_writes_before,
            wrong_writes_after,
            left_out,
        } = self;
        let points = 100.0 * (*won as f64 - *lost as f64) / *episodes as f64;
        writeln!(
            f,
            "Played again with no harness, {agree} of {episodes} episodes score as recorded."
        )?;
        writeln!(
            f,
            "Of those, the harness wins {won} and loses {lost}: {points:+.1} points of all {episodes}."
        )?;
        writeln!(
            f,
            "Wrong writes go from {wrong_writes_before} to {wrong_writes_after}."
        )?;
        if *open > 0 {
            writeln!(
                f,
                "{open} are open: the model would have seen something new. --model plays them to their end."
            )?;
        }
        if *resumed > 0 {
            writeln!(f, "A live model finished {resumed}.")?;
        }
        if *left_out > 0 {
            writeln!(
                f,
                "{left_out} stored episodes are left out, which have no reward or are of other tasks."
            )?;
        }
        write!(
            f,
            "The result holds for the agent that made the recordings."
        )
    }
}
