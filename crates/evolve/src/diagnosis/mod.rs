//! Why runs fail. Each episode is read for signs, and a sign is named only if failures show it more than successes do.
//!
//! Nothing here knows an environment: a sign is about calls, results and endings, or comes from the log's own scorer.

pub(crate) mod checks;
mod choices;
mod contrast;
mod expected;
mod judge;
mod signs;
pub(crate) mod tools;
mod waste;
mod wrong_write;

use serde::Serialize;
use snaffle_core::{Call, shorten};
use snaffle_runner::Ending;

pub use self::contrast::{Example, Group, Grouping, Report};
pub use self::judge::{Judge, Label};
pub use self::waste::Waste;
use crate::Episode;

const DETAIL_CHARS: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// The model's reply was no action that could run.
    Action,
    /// The action ran against the tools' rules or the task's, or was refused for breaking them.
    Contract,
    /// The actions were sound, but looped, stopped short or never came to an end.
    Trajectory,
    /// Nothing visible went wrong: the model did the wrong thing.
    Reasoning,
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// One sign in one episode.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    pub cause: Cause,
    /// The model call at which it happened, from 1.
    pub step: usize,
    /// Later steps that may be to blame in its place, where the record cannot tell them apart.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_steps: Vec<usize>,
    /// What went wrong, without the words of any one task.
    pub kind: String,
    /// The tool that it concerns, if any.
    pub tool: Option<String>,
    pub detail: String,
    /// The mechanisms that address it.
    pub remedy: &'static str,
}

impl Diagnosis {
    fn new(cause: Cause, kind: impl Into<String>, remedy: &'static str) -> Self {
        Self {
            cause,
            step: 0,
            other_steps: Vec::new(),
            kind: kind.into(),
            tool: None,
            detail: String::new(),
            remedy,
        }
    }

    fn at(self, step: usize, detail: impl ToString) -> Self {
        let detail = shorten(&detail.to_string(), DETAIL_CHARS).replace(char::is_control, " ");
        Self {
            step,
            detail,
            ..self
        }
    }

    fn at_call(self, step: usize, call: &Call) -> Self {
        Self {
            tool: Some(call.name.clone()),
            ..self.at(step, call)
        }
    }
}

/// What a log knows of an episode beyond its transcript. A proposer never gets this.
#[derive(Clone, Debug, Default)]
pub struct ScorerNotes {
    /// The calls that the task expected.
    pub expected: Option<Vec<Call>>,
    /// What the scorer found wrong, one finding on each line.
    pub feedback: String,
}

/// The earliest thing that went wrong in one episode, with no others to compare it with.
///
/// `None` for a success, for a fault of the machinery, and for an episode with no score and no visible fault.
pub fn diagnose(episode: &Episode) -> Option<Diagnosis> {
    if episode.success || matches!(episode.ending, Ending::Error(_)) {
        return None;
    }
    let steps = signs::steps_of(episode);
    let earliest = signs::faults(episode, &steps).into_iter().next();
    earliest
        .or_else(|| signs::ending(episode, &steps))
        .or_else(|| wrong_write::blame(episode, &steps, &ScorerNotes::default()))
        .or_else(|| episode.is_scored.then(|| signs::unexplained(&steps)))
}

/// The signs that set these failures apart, and last the failures that show none.
pub fn group_failures(episodes: &[Episode]) -> Vec<Group> {
    let mut grouping = Grouping::default();
    for episode in episodes {
        grouping.add(episode, &ScorerNotes::default());
    }
    let report = grouping.finish();
    report
        .groups
        .into_iter()
        .chain(report.unexplained)
        .collect()
}
