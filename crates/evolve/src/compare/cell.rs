//! One comparison: two arms on the same tasks, with one model in one environment.

use serde::Serialize;
use snaffle_core::Usage;
use snaffle_rollout::Outcome;

use super::Adherence;
use crate::Paired;
use crate::statistics::{mean_interval, pass_all, sign_flip_test};

/// One harness's outcomes: for each trial, those of all tasks in order.
#[derive(Clone)]
pub(super) struct Plays {
    pub name: String,
    pub version: String,
    pub trials: Vec<Vec<Outcome>>,
}

impl Plays {
    fn of_task(&self, task: usize) -> impl Iterator<Item = &Outcome> {
        self.trials.iter().map(move |trial| &trial[task])
    }

    fn successes(&self, task: usize) -> usize {
        self.of_task(task).filter(|outcome| outcome.success()).count()
    }

    pub fn first_trial(&self) -> Self {
        Self { trials: self.trials[..1].to_vec(), ..self.clone() }
    }

    /// The first trial, with each failure replaced by a retry that succeeded. It takes a scorer to pick that one,
    /// so this flatters retrying.
    pub fn best_with(&self, retries: Self) -> Self {
        let mut best =
            Self { name: format!("{}, best of {}", self.name, retries.trials.len() + 1), ..self.first_trial() };
        for (task, outcome) in best.trials[0].iter_mut().enumerate().filter(|(_, outcome)| !outcome.success()) {
            retries.of_task(task).find(|retry| retry.success()).into_iter().for_each(|retry| outcome.clone_from(retry));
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
    pub episodes: usize,
    pub successes: usize,
    pub wrong_writes: usize,
    pub usage: Usage,
    /// For k from 1, the share of tasks on which k trials all succeed.
    pub pass_k: Vec<f64>,
}

impl Arm {
    fn new(plays: &Plays, tasks: &[usize]) -> Self {
        let mut arm = Self { name: plays.name.clone(), version: plays.version.clone(), ..Self::default() };
        for outcome in tasks.iter().flat_map(|task| plays.of_task(*task)) {
            arm.episodes += 1;
            arm.successes += usize::from(outcome.success());
            arm.wrong_writes += usize::from(outcome.score.wrong_write);
            arm.usage += outcome.transcript.usage();
        }
        let trials = plays.trials.len();
        let pass = |k| {
            tasks.iter().map(|task| pass_all(plays.successes(*task), trials, k)).sum::<f64>()
                / tasks.len().max(1) as f64
        };
        Self { pass_k: (1..=trials).map(pass).collect(), ..arm }
    }

    pub fn tokens(&self) -> u64 {
        self.usage.input + self.usage.output
    }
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
    pub before: Arm,
    pub after: Arm,
    pub points: f64,
    /// 95%, by task.
    pub interval: (f64, f64),
    pub won: Vec<String>,
    pub lost: Vec<String>,
    pub p: f64,
    pub p_corrected: f64,
    pub significant: bool,
    pub rules: Vec<Adherence>,
    pub strata: Vec<Stratum>,
}

fn scored_tasks(arms: &[&Plays]) -> Vec<usize> {
    (0..arms[0].trials[0].len())
        .filter(|task| arms.iter().all(|arm| !arm.of_task(*task).any(Outcome::is_error)))
        .collect()
}

fn points(before: &Plays, after: &Plays, tasks: &[usize]) -> Vec<f64> {
    tasks
        .iter()
        .map(|task| {
            100.0 * (after.successes(*task) as f64 - before.successes(*task) as f64) / before.trials.len() as f64
        })
        .collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |sum, value| sum + value) / values.len().max(1) as f64
}

impl Cell {
    pub(super) fn new(role: Role, env: &str, model: &str, before: &Plays, after: &Plays) -> Self {
        let tasks = scored_tasks(&[before, after]);
        let differences: Vec<i64> =
            tasks.iter().map(|task| after.successes(*task) as i64 - before.successes(*task) as i64).collect();
        let ids = |sign: i64| {
            let changed = tasks.iter().zip(&differences).filter(|(_, difference)| difference.signum() == sign);
            changed.map(|(task, _)| before.trials[0][*task].task.id.clone()).collect::<Vec<_>>()
        };
        let (points, p) = (points(before, after, &tasks), sign_flip_test(&differences));
        let counted = Paired { tasks: tasks.len(), won: ids(1), lost: ids(-1), ..Paired::default() };
        let interval = mean_interval(&points).filter(|_| before.trials.len() > 1).unwrap_or_else(|| counted.interval());
        Self {
            role,
            env: env.to_owned(),
            model: model.to_owned(),
            part: None,
            tasks: tasks.len(),
            errors: before.trials[0].len() - tasks.len(),
            before: Arm::new(before, &tasks),
            after: Arm::new(after, &tasks),
            points: mean(&points),
            interval: (interval.0.max(-100.0), interval.1.min(100.0)),
            won: counted.won,
            lost: counted.lost,
            p,
            p_corrected: p,
            significant: false,
            rules: Vec::new(),
            strata: Vec::new(),
        }
    }
}

pub(super) fn strata(separate: &Plays, before: &Plays, after: &Plays) -> [Stratum; 3] {
    let name = |task: usize| match separate.successes(task) {
        0 => "never",
        all if all == separate.trials.len() => "always",
        _ => "sometimes",
    };
    ["never", "sometimes", "always"].map(|solved| {
        let tasks: Vec<usize> =
            scored_tasks(&[separate, before, after]).into_iter().filter(|task| name(*task) == solved).collect();
        Stratum { solved, tasks: tasks.len(), points: mean(&points(before, after, &tasks)) }
    })
}
