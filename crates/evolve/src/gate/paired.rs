//! Two deployments on the same tasks, and the one score that they are judged by.

use std::collections::BTreeMap;

use serde::Serialize;
use snaffle_runner::{Ending, Outcome};

use crate::statistics::{difference_interval, mean};

/// How many successes one wrong write cancels, unless a suite or a flag says otherwise.
pub const DEFAULT_HARM_WEIGHT: f64 = 3.0;
/// Sums of rewards that differ by less are equal.
pub(crate) const TIE: f64 = 1e-9;

/// One side's totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Side {
    pub episodes: usize,
    pub successes: usize,
    pub reward: f64,
    pub wrong_writes: usize,
    /// The episodes in which the agent crashed or hung, or a reply could not be parsed. Each is a failure.
    pub crashes: usize,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// With no reply cache. `None` if a model has no known price.
    pub cost: Option<f64>,
}

impl Side {
    fn of(outcomes: &[&Outcome]) -> Self {
        let mut side = Self::default();
        for outcome in outcomes {
            side.add(outcome);
        }
        side
    }

    fn add(&mut self, outcome: &Outcome) {
        let mut usage = outcome.transcript.usage();
        usage += outcome.transcript.helper_usage();
        let earlier_cost = if self.episodes == 0 {
            Some(0.0)
        } else {
            self.cost
        };
        self.cost = earlier_cost
            .zip(outcome.cost)
            .map(|(earlier, cost)| earlier + cost);
        self.episodes += 1;
        self.successes += usize::from(outcome.success());
        self.reward += outcome.score.reward;
        self.wrong_writes += usize::from(outcome.score.wrong_write);
        self.crashes += usize::from(has_crashed(outcome));
        self.input_tokens += usage.input;
        self.output_tokens += usage.output;
    }

    pub fn tokens(&self) -> u64 {
        self.input_tokens + self.output_tokens
    }
}

fn has_crashed(outcome: &Outcome) -> bool {
    matches!(
        outcome.ending,
        Ending::TimedOut | Ending::Crashed(_) | Ending::Unparsed(_)
    )
}

/// What the candidate changed on one task, as means over its trials.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Difference {
    pub score: f64,
    pub reward: f64,
    pub wrong_writes: f64,
    /// One side had an error, so this is the worst case and not an observation.
    pub is_assumed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Paired {
    /// The tasks that both sides played to a score.
    pub tasks: usize,
    pub before: Side,
    pub after: Side,
    /// The ids of the tasks on which `after` earned more reward, and less.
    pub won: Vec<String>,
    pub lost: Vec<String>,
    /// How many tasks score higher after, and lower. A score is the reward, less `harm_weight` for a wrong write.
    pub better: usize,
    pub worse: usize,
    pub harm_weight: f64,
    /// The other tasks, on which something outside the agent and the model failed.
    pub errors: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_error: Option<String>,
    /// Of the agent, after.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_crash: Option<String>,
    /// The tasks on which `after` took fewer tokens, and more.
    pub cheaper: usize,
    pub dearer: usize,
    /// The score added in each of several combined environments.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub parts: BTreeMap<String, f64>,
    #[serde(skip)]
    pub(crate) differences: Vec<Difference>,
}

impl Paired {
    pub fn new(harm_weight: f64) -> Self {
        Self {
            tasks: 0,
            before: Side::default(),
            after: Side::default(),
            won: Vec::new(),
            lost: Vec::new(),
            better: 0,
            worse: 0,
            harm_weight,
            errors: 0,
            first_error: None,
            first_crash: None,
            cheaper: 0,
            dearer: 0,
            parts: BTreeMap::new(),
            differences: Vec::new(),
        }
    }

    /// Both lists are in the order of the same tasks.
    pub fn of(before: &[Outcome], after: &[Outcome], harm_weight: f64) -> Self {
        let mut paired = Self::new(harm_weight);
        for (before, after) in before.iter().zip(after) {
            paired.add(&[before], &[after]);
        }
        paired
    }

    /// Each side has one such list for each trial.
    pub(crate) fn of_trials(
        before: &[Vec<Outcome>],
        after: &[Vec<Outcome>],
        harm_weight: f64,
    ) -> Self {
        let mut paired = Self::new(harm_weight);
        for task in 0..before.first().map_or(0, Vec::len) {
            let before: Vec<&Outcome> = before.iter().map(|trial| &trial[task]).collect();
            let after: Vec<&Outcome> = after.iter().map(|trial| &trial[task]).collect();
            paired.add(&before, &after);
        }
        paired
    }

    /// Adds one task, with each side's trials of it.
    pub(crate) fn add(&mut self, before: &[&Outcome], after: &[&Outcome]) {
        let difference = self.task_difference(before, after);
        let task = &after[0].task;
        if let Some(difference) = difference {
            self.differences.push(difference);
            if !task.part.is_empty() {
                *self.parts.entry(task.part.clone()).or_default() += difference.score;
            }
        }
        let Some(difference) = difference.filter(|difference| !difference.is_assumed) else {
            self.errors += 1;
            if self.first_error.is_none() {
                self.first_error = before
                    .iter()
                    .chain(after)
                    .find_map(|outcome| error_of(outcome));
            }
            return;
        };

        self.tasks += 1;
        for (before, after) in before.iter().zip(after) {
            self.before.add(before);
            self.after.add(after);
            if let Ending::Crashed(cause) | Ending::Unparsed(cause) = &after.ending {
                self.first_crash
                    .get_or_insert_with(|| format!("{}: {cause}", task.id));
            }
        }
        if difference.reward > TIE {
            self.won.push(task.id.clone());
        } else if difference.reward < -TIE {
            self.lost.push(task.id.clone());
        }
        self.better += usize::from(difference.score > TIE);
        self.worse += usize::from(difference.score < -TIE);
        let tokens_before = Side::of(before).tokens();
        let tokens_after = Side::of(after).tokens();
        self.cheaper += usize::from(tokens_after < tokens_before);
        self.dearer += usize::from(tokens_after > tokens_before);
    }

    /// `None` if every trial failed on both sides alike, which says nothing for either.
    fn task_difference(&self, before: &[&Outcome], after: &[&Outcome]) -> Option<Difference> {
        let trials: Vec<Difference> = before
            .iter()
            .zip(after)
            .filter_map(|(before, after)| self.trial_difference(before, after))
            .collect();
        if trials.is_empty() {
            return None;
        }
        let mean_of =
            |part: fn(&Difference) -> f64| mean(&trials.iter().map(part).collect::<Vec<_>>());
        let mut difference = Difference {
            score: mean_of(|trial| trial.score),
            reward: mean_of(|trial| trial.reward),
            wrong_writes: mean_of(|trial| trial.wrong_writes),
            is_assumed: before.iter().chain(after).any(|outcome| outcome.is_error()),
        };
        if difference.is_assumed {
            difference.score = difference.score.min(0.0);
            difference.reward = difference.reward.min(0.0);
            difference.wrong_writes = difference.wrong_writes.max(0.0);
        }
        Some(difference)
    }

    /// An error stands for a success of the baseline, or a failure of the candidate.
    fn trial_difference(&self, before: &Outcome, after: &Outcome) -> Option<Difference> {
        if before.is_error() && after.is_error() {
            return None;
        }
        let reward_before = if before.is_error() {
            1.0
        } else {
            before.score.reward
        };
        let reward_after = if after.is_error() {
            0.0
        } else {
            after.score.reward
        };
        let reward = reward_after - reward_before;
        let mut wrong_writes =
            f64::from(after.score.wrong_write) - f64::from(before.score.wrong_write);
        // An agent that is cut short may not report its wrong writes, so it gets no credit for having made none.
        if has_crashed(after) || after.is_error() || after.ending == Ending::ContextFull {
            wrong_writes = wrong_writes.max(0.0);
        }
        Some(Difference {
            score: reward - self.harm_weight * wrong_writes,
            reward,
            wrong_writes,
            is_assumed: false,
        })
    }

    /// Each task's change in score, with the worst case where one side had an error. Tests use these.
    pub(crate) fn score_differences(&self) -> Vec<f64> {
        self.differences
            .iter()
            .map(|difference| difference.score)
            .collect()
    }

    /// The changes on the tasks without an error. Reports use these.
    fn observed(&self, part: fn(&Difference) -> f64) -> Vec<f64> {
        self.differences
            .iter()
            .filter(|difference| !difference.is_assumed)
            .map(part)
            .collect()
    }

    /// The score added over all tasks, with errors counted against it.
    pub(crate) fn net(&self) -> f64 {
        self.differences
            .iter()
            .map(|difference| difference.score)
            .sum()
    }

    /// Wrong writes added.
    pub fn harm(&self) -> i64 {
        self.after.wrong_writes as i64 - self.before.wrong_writes as i64
    }

    /// The rise in mean reward, in absolute percentage points. With rewards of 0 and 1, that is the rise in successes.
    pub fn points(&self) -> f64 {
        100.0 * mean(&self.observed(|difference| difference.reward))
    }

    /// The 95% interval of [`points`](Self::points).
    pub fn interval(&self) -> (f64, f64) {
        in_points(
            difference_interval(&self.observed(|difference| difference.reward)),
            1.0,
        )
    }

    /// The rise in mean score, in points.
    pub fn score_points(&self) -> f64 {
        100.0 * mean(&self.observed(|difference| difference.score))
    }

    /// The 95% interval of [`score_points`](Self::score_points).
    pub fn score_interval(&self) -> (f64, f64) {
        in_points(
            difference_interval(&self.observed(|difference| difference.score)),
            self.largest_difference(),
        )
    }

    /// From a wrong write to a success.
    pub(crate) fn largest_difference(&self) -> f64 {
        1.0 + self.harm_weight
    }
}

fn in_points((low, high): (f64, f64), limit: f64) -> (f64, f64) {
    (100.0 * low.max(-limit), 100.0 * high.min(limit))
}

fn error_of(outcome: &Outcome) -> Option<String> {
    match &outcome.ending {
        Ending::Error(cause) => Some(format!("{}: {cause}", outcome.task.id)),
        _ => None,
    }
}
