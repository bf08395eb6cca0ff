//! The strict test. An overwhelming gain is certified early, by an e-value that may be looked at after every task.
//! Any other is put to an exact test once all tasks are played.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use snaffle_core::Harness;
use snaffle_runner::{Fault, Outcome, Reuse, Task, digest};

use super::attempts::{Attempt, marks};
use super::design::Design;
use super::paired::TIE;
use crate::statistics::{e_value, negated, sign_flip_test};
use crate::{Evolution, Objective, Paired};

/// If playing this many tasks again changes no score, the agent is taken to repeat itself.
const REPEAT_SAMPLE: usize = 8;
/// The p-value below which a candidate is said to be worse.
const WORSE_AT: f64 = 0.025;
/// The e-value against a candidate at which it is given up.
const GIVE_UP_AT: f64 = 20.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Certified,
    NotProven,
}

/// Why a candidate is not proven.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Doubt {
    /// It is the baseline, so nothing was played.
    Unchanged,
    /// It scores significantly lower. Only then is it known that more tasks would not help.
    Worse,
    /// Errors remain, and have counted against it.
    Errors,
    /// Its wrong writes outweigh its gain.
    Harm,
    /// It is ahead, but by no more than chance might give.
    TooFewTasks,
    /// It is not ahead, which does not rule out a small gain.
    NotAhead,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Certificate {
    pub verdict: Verdict,
    pub doubt: Option<Doubt>,
    pub objective: Objective,
    /// The tasks that were played before the test stopped, over all trials.
    pub paired: Paired,
    /// Their first trial alone.
    #[serde(skip)]
    pub first_trial: Paired,
    pub trials: usize,
    pub e_value: f64,
    /// The e-value that certifies.
    pub threshold: f64,
    /// The exact test's one-sided p-value, if the test went on to the last task.
    pub p: Option<f64>,
    /// The p-value that certifies.
    pub p_threshold: f64,
    /// This candidate's place among all those that the store has seen tested on any of these tasks, from 1.
    pub attempt: usize,
    /// If it is ahead but not proven: how many more tasks would settle it at the rates seen.
    pub more_tasks: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Stopping {
    WhenSettled,
    AtTheEnd,
}

/// Each side's outcomes: for each trial, those of the tasks in order.
#[derive(Default)]
struct Played {
    before: Vec<Vec<Outcome>>,
    after: Vec<Vec<Outcome>>,
}

struct Test<'t> {
    evolution: &'t Evolution,
    candidate: &'t Arc<Harness>,
    tasks: &'t [Task],
    stopping: Stopping,
    design: Design,
}

pub(crate) async fn certify(
    evolution: &Evolution,
    candidate: &Arc<Harness>,
    tasks: &[Task],
    stopping: Stopping,
) -> Result<Certificate, Fault> {
    let store = &evolution.runner.store;
    let marks = marks(evolution.baseline_env().as_ref(), tasks);
    let test = |attempt: usize| {
        let design = Design {
            tasks: tasks.len(),
            attempt,
            alpha: evolution.alpha,
        };
        Test {
            evolution,
            candidate,
            tasks,
            stopping,
            design,
        }
    };
    if evolution.is_baseline(candidate) {
        let certificate = test(super::next_attempt(store, marks)?).judge(&Played::default());
        return Ok(Certificate {
            doubt: Some(Doubt::Unchanged),
            ..certificate
        });
    }

    let question = question(evolution, candidate, tasks, stopping);
    // Playing the episodes afresh is another draw, even for a candidate that was tested before.
    if evolution.runner.reuse == Reuse::Episodes
        && let Some(attempt) = Attempt::find(store, &question)?
    {
        let certificate = test(attempt.number).run().await?;
        if conclude(evolution, &attempt, &certificate)? {
            return Ok(certificate);
        }
    }
    let attempt = Attempt::begin(store, &question, marks)?;
    let certificate = test(attempt.number).run().await?;
    conclude(evolution, &attempt, &certificate)?;
    Ok(certificate)
}

/// Everything that could change the verdict. A command that asks the same question resumes an attempt.
fn question(
    evolution: &Evolution,
    candidate: &Harness,
    tasks: &[Task],
    stopping: Stopping,
) -> String {
    let question = json!({
        "before": [evolution.baseline_env().fingerprint(), evolution.baseline.version()],
        "after": [evolution.env.fingerprint(), candidate.version()],
        "model": [evolution.runner.model_name(), &evolution.runner.deployment.model.info().location],
        "deployment": evolution.runner.deployment.describe(),
        "tasks": tasks,
        "objective": evolution.objective,
        "harm_weight": evolution.harm_weight,
        "stopping": stopping,
    });
    digest(&question.to_string())
}

/// Whether the certificate is this attempt's own. One with errors leaves the attempt open, so that they are retried.
fn conclude(
    evolution: &Evolution,
    attempt: &Attempt,
    certificate: &Certificate,
) -> Result<bool, Fault> {
    if certificate.paired.errors > 0 {
        return Ok(true);
    }
    attempt.conclude(
        &evolution.runner.store,
        &digest(&format!("{:?}", certificate.paired.differences)),
    )
}

impl Test<'_> {
    async fn run(&self) -> Result<Certificate, Fault> {
        let mut played = self.play_first_trial().await?;
        let certificate = self.judge(&played);
        if certificate.paired.tasks == 0
            && let Some(cause) = &certificate.paired.first_error
        {
            return Err(Fault::new(format!(
                "no task could be played on both sides: {cause}"
            )));
        }
        // Whether to repeat must not depend on who is ahead at the end, which would be a second look at the test.
        let has_exact_test = certificate.p.is_some() && certificate.e_value < certificate.threshold;
        if !has_exact_test || self.design.trials() == 1 || !self.varies(&played).await? {
            return Ok(certificate);
        }
        for trial in 1..self.design.trials() {
            let (before, after) = self.play(self.tasks, trial).await?;
            played.before.push(before);
            played.after.push(after);
        }
        Ok(self.judge(&played))
    }

    async fn play(
        &self,
        tasks: &[Task],
        trial: usize,
    ) -> Result<(Vec<Outcome>, Vec<Outcome>), Fault> {
        let evolution = self.evolution;
        let mut runner = evolution.runner.clone();
        runner.trial = trial as u32;
        let before = runner
            .run_and_retry(
                "confirm, before",
                evolution.baseline_env(),
                &evolution.baseline,
                tasks,
            )
            .await?;
        let after = runner
            .run_and_retry("confirm, after", &evolution.env, self.candidate, tasks)
            .await?;
        Ok((before, after))
    }

    /// Tasks are judged in their fixed order, so neither concurrency nor quick failures move the point of stopping.
    async fn play_first_trial(&self) -> Result<Played, Fault> {
        let round_size = match self.stopping {
            Stopping::WhenSettled => self.evolution.runner.concurrency,
            Stopping::AtTheEnd => self.tasks.len(),
        };
        let mut paired = Paired::new(self.evolution.harm_weight);
        let mut played = Played {
            before: vec![Vec::new()],
            after: vec![Vec::new()],
        };
        for round in self.tasks.chunks(round_size.max(1)) {
            let (before, after) = self.play(round, 0).await?;
            for (before, after) in before.into_iter().zip(after) {
                paired.add(&[&before], &[&after]);
                played.before[0].push(before);
                played.after[0].push(after);
                if self.stopping == Stopping::WhenSettled && self.is_settled(&paired) {
                    return Ok(played);
                }
            }
        }
        Ok(played)
    }

    /// Whether a second trial changes any score. If not, more trials would cost and add nothing.
    async fn varies(&self, played: &Played) -> Result<bool, Fault> {
        let (before, after) = self
            .play(&self.tasks[..self.tasks.len().min(REPEAT_SAMPLE)], 1)
            .await?;
        let mut pairs = before
            .iter()
            .zip(&played.before[0])
            .chain(after.iter().zip(&played.after[0]));
        let result = |outcome: &Outcome| (outcome.score.reward, outcome.score.wrong_write);
        Ok(pairs.any(|(second, first)| result(second) != result(first)))
    }

    fn threshold(&self) -> f64 {
        match self.evolution.objective {
            Objective::Success => self.design.early_threshold(),
            // A saving has no exact test, so its e-value gets the whole level.
            Objective::Cost => (1.0 / self.design.level()).round(),
        }
    }

    fn evidence(&self, paired: &Paired) -> f64 {
        match self.evolution.objective {
            Objective::Success => e_value(&paired.score_differences(), paired.largest_difference()),
            Objective::Cost => evidence_of_a_safe_saving(paired),
        }
    }

    fn is_ahead(&self, paired: &Paired) -> bool {
        match self.evolution.objective {
            Objective::Success => paired.net() > TIE,
            Objective::Cost => {
                paired.cheaper > paired.dearer && paired.points() > -100.0 * Objective::COST_MARGIN
            }
        }
    }

    fn is_settled(&self, paired: &Paired) -> bool {
        let evidence_against = e_value(
            &negated(&paired.score_differences()),
            paired.largest_difference(),
        );
        let is_hopeless =
            self.design.may_give_up_after(paired.tasks + paired.errors) && !self.is_ahead(paired);
        self.evidence(paired) >= self.threshold() || evidence_against >= GIVE_UP_AT || is_hopeless
    }

    fn judge(&self, played: &Played) -> Certificate {
        let Evolution {
            objective,
            harm_weight,
            ..
        } = *self.evolution;
        let paired = Paired::of_trials(&played.before, &played.after, harm_weight);
        let first = |trials: &'_ [Vec<Outcome>]| trials.first().cloned().unwrap_or_default();
        let first_trial = Paired::of(&first(&played.before), &first(&played.after), harm_weight);

        let e_value = self.evidence(&first_trial);
        let is_complete =
            !played.before.is_empty() && paired.tasks + paired.errors == self.tasks.len();
        let p = (is_complete && objective == Objective::Success)
            .then(|| sign_flip_test(&paired.score_differences()));
        let is_proven =
            e_value >= self.threshold() || p.is_some_and(|p| p <= self.design.p_threshold());
        let doubt = (!is_proven).then(|| self.doubt(&paired));
        let can_forecast = doubt == Some(Doubt::TooFewTasks) && objective == Objective::Success;
        Certificate {
            verdict: if is_proven {
                Verdict::Certified
            } else {
                Verdict::NotProven
            },
            doubt,
            objective,
            more_tasks: if can_forecast {
                self.design.forecast(&paired.score_differences())
            } else {
                None
            },
            paired,
            first_trial,
            trials: played.before.len(),
            e_value,
            threshold: self.threshold(),
            p,
            p_threshold: self.design.p_threshold(),
            attempt: self.design.attempt,
        }
    }

    fn doubt(&self, paired: &Paired) -> Doubt {
        let is_saving = self.evolution.objective == Objective::Cost;
        if paired.errors > 0 && paired.differences.len() > paired.tasks {
            Doubt::Errors
        } else if !is_saving && sign_flip_test(&negated(&paired.score_differences())) <= WORSE_AT {
            Doubt::Worse
        } else if paired.harm() > 0 && (is_saving || !self.is_ahead(paired)) {
            Doubt::Harm
        } else if self.is_ahead(paired) {
            Doubt::TooFewTasks
        } else {
            Doubt::NotAhead
        }
    }
}

/// The evidence that most tasks take fewer tokens, and that the reward has fallen by less than the margin. Both claims
/// must hold, so the weaker evidence counts. No saving pays for a wrong write.
fn evidence_of_a_safe_saving(paired: &Paired) -> f64 {
    if paired.harm() > 0 {
        return 0.0;
    }
    let unknown = paired.differences.len() - paired.tasks;
    let savings = [
        vec![1.0; paired.cheaper],
        vec![-1.0; paired.dearer + unknown],
    ]
    .concat();
    let margins: Vec<f64> = paired
        .differences
        .iter()
        .map(|difference| difference.reward + Objective::COST_MARGIN)
        .collect();
    e_value(&savings, 1.0).min(e_value(&margins, 1.0 - Objective::COST_MARGIN))
}
