//! One comparison: two arms on the same tasks.

use serde::Serialize;
use snaffle_core::Usage;
use snaffle_runner::Outcome;

use super::Adherence;
use crate::statistics::{mean, pass_all, sign_flip_test, two_sided_sign_flip_test};
use crate::{Paired, Side};

/// With fewer tasks, not even losing them all is significant.
const FEWEST_TASKS: usize = 6;
/// Errors may leave out one task in this many.
const TASKS_PER_ERROR: usize = 10;

/// One harness's outcomes: for each trial, those of all tasks in order.
#[derive(Clone)]
pub(super) struct Plays {
    pub name: String,
    pub version: String,
    pub env: String,
    pub model: String,
    pub trials: Vec<Vec<Outcome>>,
}

impl Plays {
    fn of_task(&self, task: usize) -> impl Iterator<Item = &Outcome> {
        self.trials.iter().map(move |trial| &trial[task])
    }

    fn successes(&self, task: usize) -> usize {
        self.of_task(task)
            .filter(|outcome| outcome.success())
            .count()
    }

    pub fn first_trial(&self) -> Self {
        Self {
            trials: self.trials[..1].to_vec(),
            ..self.clone()
        }
    }

    /// The first trial, with each failure replaced by a retry that succeeded. It takes a scorer to pick that one,
    /// so this flatters retrying.
    pub fn best_with(&self, retries: Self) -> Self {
        let mut best = Self {
            name: format!("{}, best of {}", self.name, retries.trials.len() + 1),
            ..self.first_trial()
        };
        for (task, outcome) in best.trials[0]
            .iter_mut()
            .enumerate()
            .filter(|(_, outcome)| !outcome.success())
        {
            if let Some(retry) = retries.of_task(task).find(|retry| retry.success()) {
                outcome.clone_from(retry);
            }
        }
        best
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// A harness against the baseline.
    Harness,
    /// The whole harness, then the same without a part.
    WithoutLayer,
    WithoutRule,
    /// The baseline against other trials of itself, which shows the noise.
    SameTwice,
    /// The baseline with as many tries as the harness's tokens would buy, against the harness.
    Retrying,
    /// A model that does nothing, which shows what the harness solves by itself.
    Idle,
}

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Arm {
    pub name: String,
    pub version: String,
    pub env: String,
    pub model: String,
    #[serde(flatten)]
    pub totals: Side,
    pub usage: Usage,
    /// For k from 1, the share of tasks on which k trials all succeed.
    pub pass_k: Vec<f64>,
}

impl Arm {
    fn new(plays: &Plays, tasks: &[usize], totals: Side) -> Self {
        let mut usage = Usage::default();
        for outcome in tasks.iter().flat_map(|task| plays.of_task(*task)) {
            usage += outcome.transcript.usage();
        }
        let trials = plays.trials.len();
        let pass = |k| {
            mean(
                &tasks
                    .iter()
                    .map(|task| pass_all(plays.successes(*task), trials, k))
                    .collect::<Vec<_>>(),
            )
        };
        Self {
            name: plays.name.clone(),
            version: plays.version.clone(),
            env: plays.env.clone(),
            model: plays.model.clone(),
            totals,
            usage,
            pass_k: (1..=trials).map(pass).collect(),
        }
    }
}

/// Why a comparison does not pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// The score is significantly lower.
    Worse,
    /// Wrong writes rise significantly, whatever the score.
    MoreWrongWrites,
    /// Too few tasks were scored for a loss to show.
    TooLittleRan,
}

/// The gain on the tasks that the baseline never, sometimes or always solved in separate runs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stratum {
    pub solved: &'static str,
    pub tasks: usize,
    pub points: f64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cell {
    pub role: Role,
    pub env: String,
    pub model: String,
    /// The layer or rule that was taken out.
    pub part: Option<String>,
    /// Those that both arms played without a fault of the machinery; `errors` counts the others.
    pub tasks: usize,
    pub errors: usize,
    pub first_error: Option<String>,
    pub first_crash: Option<String>,
    pub before: Arm,
    pub after: Arm,
    /// The rise in mean reward.
    pub points: f64,
    /// 95%, by task.
    pub interval: (f64, f64),
    /// The rise in mean score, which is the reward less `harm_weight` for a wrong write.
    pub score_points: f64,
    pub score_interval: (f64, f64),
    pub harm_weight: f64,
    pub won: Vec<String>,
    pub lost: Vec<String>,
    /// Of a change in the score either way, with errors counted against `after`.
    pub p: f64,
    pub p_corrected: f64,
    pub significant: bool,
    /// Of a rise in wrong writes.
    pub harm_p: f64,
    pub harm_p_corrected: f64,
    /// Why it does not pass. Only a cell of the role `harness` can fail.
    pub failures: Vec<Failure>,
    /// The score added over all tasks, with errors counted against it.
    #[serde(skip)]
    pub(super) net: f64,
    pub rules: Vec<Adherence>,
    pub strata: Vec<Stratum>,
}

fn scored_tasks(arms: &[&Plays]) -> Vec<usize> {
    (0..arms[0].trials[0].len())
        .filter(|task| {
            arms.iter()
                .all(|arm| !arm.of_task(*task).any(Outcome::is_error))
        })
        .collect()
}

fn points(before: &Plays, after: &Plays, tasks: &[usize]) -> Vec<f64> {
    tasks
        .iter()
        .map(|task| {
            100.0 * (after.successes(*task) as f64 - before.successes(*task) as f64)
                / before.trials.len() as f64
        })
        .collect()
}

impl Cell {
    pub(super) fn new(
        role: Role,
        env: &str,
        model: &str,
        before: &Plays,
        after: &Plays,
        harm_weight: f64,
    ) -> Self {
        let tasks = scored_tasks(&[before, after]);
        let paired = Paired::of_trials(&before.trials, &after.trials, harm_weight);
        let p = two_sided_sign_flip_test(&paired.score_differences());
        let added_harm: Vec<f64> = paired
            .differences
            .iter()
            .map(|difference| difference.wrong_writes)
            .collect();
        let harm_p = sign_flip_test(&added_harm);
        Self {
            role,
            env: env.to_owned(),
            model: model.to_owned(),
            part: None,
            tasks: paired.tasks,
            errors: paired.errors,
            before: Arm::new(before, &tasks, paired.before),
            after: Arm::new(after, &tasks, paired.after),
            points: paired.points(),
            interval: paired.interval(),
            score_points: paired.score_points(),
            score_interval: paired.score_interval(),
            harm_weight,
            net: paired.net(),
            first_error: paired.first_error,
            first_crash: paired.first_crash,
            won: paired.won,
            lost: paired.lost,
            p,
            p_corrected: p,
            significant: false,
            harm_p,
            harm_p_corrected: harm_p,
            failures: Vec::new(),
            rules: Vec::new(),
            strata: Vec::new(),
        }
    }

    pub(super) fn find_failures(&self, alpha: f64) -> Vec<Failure> {
        let mut failures = Vec::new();
        if self.significant && self.net < 0.0 && self.tasks > 0 {
            failures.push(Failure::Worse);
        }
        if self.harm_p_corrected <= alpha {
            failures.push(Failure::MoreWrongWrites);
        }
        let has_many_errors = self.errors * TASKS_PER_ERROR > self.tasks + self.errors;
        // An agent that is broken on both sides is no worse for it, but has shown nothing.
        let never_ran = [&self.before, &self.after]
            .iter()
            .all(|arm| arm.totals.crashes == arm.totals.episodes);
        if self.tasks < FEWEST_TASKS || has_many_errors || never_ran {
            failures.push(Failure::TooLittleRan);
        }
        failures
    }
}

pub(super) fn strata(separate: &Plays, before: &Plays, after: &Plays) -> [Stratum; 3] {
    let name = |task: usize| match separate.successes(task) {
        0 => "never",
        all if all == separate.trials.len() => "always",
        _ => "sometimes",
    };
    ["never", "sometimes", "always"].map(|solved| {
        let tasks: Vec<usize> = scored_tasks(&[separate, before, after])
            .into_iter()
            .filter(|task| name(*task) == solved)
            .collect();
        Stratum {
            solved,
            tasks: tasks.len(),
            points: mean(&points(before, after, &tasks)),
        }
    })
}
