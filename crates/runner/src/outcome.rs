//! What came of an episode, and of many.

use serde::{Deserialize, Serialize};
use snaffle_core::{Transcript, Usage};

use crate::{Score, Task};

/// Why an episode ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    Finished,
    /// A rule stopped it.
    Stopped,
    OutOfSteps,
    ContextFull,
    TimedOut,
    /// The agent ended without a reward. Like the next, this is a failure of the task.
    Crashed(String),
    /// The server could not parse what the model wrote.
    Unparsed(String),
    /// Something outside the agent and the model failed, so the episode says nothing about them.
    Error(String),
}

impl Ending {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Stopped => "stopped",
            Self::OutOfSteps => "out_of_steps",
            Self::ContextFull => "context_full",
            Self::TimedOut => "timed_out",
            Self::Crashed(_) => "crashed",
            Self::Unparsed(_) => "unparsed",
            Self::Error(_) => "error",
        }
    }
}

/// One played episode.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    pub task: Task,
    pub score: Score,
    pub ending: Ending,
    pub transcript: Transcript,
    pub steps: u32,
    /// It came from the store.
    pub reused: bool,
    /// What it costs with no reply cache, if its models have prices.
    pub cost: Option<f64>,
}

impl Outcome {
    pub fn new(
        task: Task,
        score: Score,
        ending: Ending,
        transcript: Transcript,
        steps: u32,
    ) -> Self {
        Self {
            task,
            score,
            ending,
            transcript,
            steps,
            reused: false,
            cost: None,
        }
    }

    pub fn success(&self) -> bool {
        self.score.reward >= 1.0 && !self.is_error()
    }

    /// A success with no wrong write.
    pub fn is_flawless(&self) -> bool {
        self.success() && !self.score.wrong_write
    }

    /// It ended well, but its agent never asked the model through Snaffle.
    pub fn is_unseen(&self) -> bool {
        self.steps == 0 && self.ending == Ending::Finished
    }

    /// The first cause, if there are outcomes and all of them are errors.
    pub fn only_errors(outcomes: &[Self]) -> Option<&str> {
        match &outcomes.first()?.ending {
            Ending::Error(cause) if outcomes.iter().all(Self::is_error) => Some(cause),
            _ => None,
        }
    }

    pub fn is_error(&self) -> bool {
        matches!(self.ending, Ending::Error(_))
    }
}

/// Counts over some outcomes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// All of them, errors included.
    pub episodes: usize,
    pub successes: usize,
    pub errors: usize,
    pub wrong_writes: usize,
    /// What the episodes would cost with no reply cache.
    pub usage: Usage,
    pub helper_usage: Usage,
}

impl Tally {
    pub fn of(outcomes: &[Outcome]) -> Self {
        let mut tally = Self::default();
        for outcome in outcomes.iter() {
            tally.add(outcome);
        }
        tally
    }

    pub fn add(&mut self, outcome: &Outcome) {
        self.episodes += 1;
        self.successes += usize::from(outcome.success());
        self.errors += usize::from(outcome.is_error());
        self.wrong_writes += usize::from(outcome.score.wrong_write);
        self.usage += outcome.transcript.usage();
        self.helper_usage += outcome.transcript.helper_usage();
    }
}
