//! Deployments side by side, on the same tasks.

mod adherence;
mod cell;

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use snaffle_core::{Harness, Layer};
use snaffle_runner::{Environment, Fault, Runner, Task};

pub use self::adherence::{Adherence, adherence};
use self::cell::Plays;
pub use self::cell::{Arm, Cell, Failure, Role, Stratum};
use crate::statistics::holm;
use crate::{DEFAULT_HARM_WEIGHT, gate};

const ALPHA: f64 = 0.05;
/// Repeats that are to differ are drawn at least this hot.
const SAMPLING_TEMPERATURE: f64 = 0.7;
const MAX_RETRIES: u32 = 5;

/// One deployment: an agent with its tasks, a model and a harness.
#[derive(Clone)]
pub struct Contender {
    /// What to call it in results.
    pub name: String,
    pub env: Arc<dyn Environment>,
    pub runner: Runner,
    pub harness: Arc<Harness>,
}

/// How to compare.
#[derive(Clone)]
#[non_exhaustive]
pub struct Comparison {
    pub trials: u32,
    /// How many successes one wrong write cancels.
    pub harm_weight: f64,
    /// Also take each layer and each rule out of the last harness.
    pub ablate: bool,
    /// Only the layers, which is far cheaper.
    pub layers_only: bool,
    /// Also run the baseline twice, plain retrying, and an idle model.
    pub controls: bool,
}

impl Default for Comparison {
    fn default() -> Self {
        Self {
            trials: 1,
            harm_weight: DEFAULT_HARM_WEIGHT,
            ablate: false,
            layers_only: false,
            controls: false,
        }
    }
}

/// Every cell, with p-values that are corrected together.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Findings {
    pub cells: Vec<Cell>,
}

/// A `[[switch]]` that turns a rule off, for one model or all.
pub fn switch_off(rule: &str, model: Option<&str>, reason: &str) -> String {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let models = model
        .map(|model| format!("models = [{}]\n", quoted(model)))
        .unwrap_or_default();
    format!(
        "[[switch]]\nrules = [{}]\n{models}mode = \"off\"\nreason = {}\n",
        quoted(rule),
        quoted(reason)
    )
}

impl Contender {
    async fn play(&self, tasks: &[Task], trials: Range<u32>) -> Result<Plays, Fault> {
        let mut runner = self.runner.clone();
        let mut plays = Vec::new();
        for trial in trials {
            runner.trial = trial;
            plays.push(
                runner
                    .run_and_retry(
                        &format!("{}, trial {trial}", self.name),
                        &self.env,
                        &self.harness,
                        tasks,
                    )
                    .await?,
            );
        }
        Ok(Plays {
            name: self.name.clone(),
            version: self.harness.version().to_owned(),
            env: self.env.name().to_owned(),
            model: self.runner.model_name().to_owned(),
            trials: plays,
        })
    }

    fn with_idle_model(&self) -> Self {
        Self {
            runner: self
                .runner
                .with_model(snaffle_model::Scripted::idle().named("idle")),
            ..self.clone()
        }
    }

    fn sampling_freely(&self) -> Self {
        let mut hot = self.clone();
        hot.runner.deployment.overrides.min_temperature = Some(SAMPLING_TEMPERATURE);
        hot
    }
}

impl Comparison {
    /// Adds the cells that set each of `candidates` against `baseline`. All of them must have these tasks.
    pub async fn run(
        &self,
        baseline: &Contender,
        candidates: &[Contender],
        tasks: &[Task],
        findings: &mut Findings,
    ) -> Result<(), Fault> {
        let trials = self.trials.max(1);
        let before = baseline.play(tasks, 0..trials).await?;
        // Strata come from other runs than those compared, or regression to the mean would pose as a gain.
        let again = if self.controls {
            Some(baseline.play(tasks, trials..2 * trials).await?)
        } else {
            None
        };
        if let Some(again) = &again {
            findings
                .cells
                .push(self.cell(Role::SameTwice, baseline, &before, again));
        }
        for (place, candidate) in candidates.iter().enumerate() {
            let after = candidate.play(tasks, 0..trials).await?;
            let mut cell = self.cell(Role::Harness, candidate, &before, &after);
            cell.rules = adherence(&candidate.harness, after.trials.iter().flatten());
            cell.strata = again
                .iter()
                .flat_map(|again| cell::strata(again, &before, &after))
                .collect();
            let tries = (cell.after.totals.tokens() as f64
                / cell.before.totals.tokens().max(1) as f64)
                .ceil() as u32;
            findings.cells.push(cell);
            if self.controls {
                let retry_trials = 2 * trials..2 * trials + tries.clamp(1, MAX_RETRIES) - 1;
                let retries = baseline.sampling_freely().play(tasks, retry_trials).await?;
                findings.cells.push(self.cell(
                    Role::Retrying,
                    candidate,
                    &before.best_with(retries),
                    &after.first_trial(),
                ));
                let bare = baseline.with_idle_model().play(tasks, 0..1).await?;
                let helped = candidate.with_idle_model().play(tasks, 0..1).await?;
                findings
                    .cells
                    .push(self.cell(Role::Idle, candidate, &bare, &helped));
            }
            if self.ablate && place + 1 == candidates.len() {
                for Ablation {
                    role,
                    name: part,
                    switch,
                } in self.ablations(&candidate.harness, &after)
                {
                    let harness =
                        Arc::new(candidate.harness.extended(&switch).map_err(Fault::new)?);
                    let without = Contender {
                        name: format!("without {part}"),
                        harness,
                        ..candidate.clone()
                    };
                    let plays = without.play(tasks, 0..trials).await?;
                    findings.cells.push(Cell {
                        part: Some(part),
                        ..self.cell(role, candidate, &after, &plays)
                    });
                }
            }
        }
        findings.correct();
        Ok(())
    }

    fn cell(&self, role: Role, candidate: &Contender, before: &Plays, after: &Plays) -> Cell {
        Cell::new(
            role,
            candidate.env.name(),
            candidate.runner.model_name(),
            before,
            after,
            self.harm_weight,
        )
    }

    /// What never fired cannot have mattered, and is not played.
    fn ablations(&self, harness: &Harness, plays: &Plays) -> Vec<Ablation> {
        let fired: std::collections::BTreeSet<String> = plays
            .trials
            .iter()
            .flatten()
            .flat_map(|outcome| outcome.transcript.fired_rules())
            .collect();
        let parts = || harness.parts().filter(|(id, _)| fired.contains(*id));
        let mut ablations = Vec::new();
        for layer in Layer::ALL {
            if parts().any(|(_, other)| other == layer) {
                ablations.push(Ablation {
                    role: Role::WithoutLayer,
                    name: layer.to_string(),
                    switch: format!("[[switch]]\nlayer = \"{layer}\"\nmode = \"off\"\n"),
                });
            }
        }
        if !self.layers_only {
            ablations.extend(parts().map(|(id, _)| Ablation {
                role: Role::WithoutRule,
                name: id.to_owned(),
                switch: switch_off(id, None, "an ablation"),
            }));
        }
        ablations
    }
}

/// A layer or a rule to play without.
struct Ablation {
    role: Role,
    name: String,
    /// The `[[switch]]` that turns it off.
    switch: String,
}

impl Findings {
    /// The harnesses are one family of claims, and the ablations another. Controls claim nothing.
    fn correct(&mut self) {
        for family in [
            &[Role::Harness][..],
            &[Role::WithoutLayer, Role::WithoutRule],
        ] {
            let mut cells: Vec<&mut Cell> = self
                .cells
                .iter_mut()
                .filter(|cell| family.contains(&cell.role))
                .collect();
            let adjusted = holm(&cells.iter().map(|cell| cell.p).collect::<Vec<_>>());
            let harm_adjusted = holm(&cells.iter().map(|cell| cell.harm_p).collect::<Vec<_>>());
            for (place, cell) in cells.iter_mut().enumerate() {
                cell.p_corrected = adjusted[place];
                cell.harm_p_corrected = harm_adjusted[place];
                cell.significant = cell.p_corrected <= ALPHA;
                if cell.role == Role::Harness {
                    cell.failures = cell.find_failures(ALPHA);
                }
            }
        }
    }

    /// The cells in which a candidate is significantly worse than the baseline, or does significantly more harm.
    pub fn regressions(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(|cell| {
            cell.failures
                .iter()
                .any(|failure| *failure != Failure::TooLittleRan)
        })
    }

    pub fn passes(&self) -> bool {
        self.cells.iter().all(|cell| cell.failures.is_empty())
    }

    /// Switches for the rules of `harness` without which a model does significantly better. The user's guards stay on.
    pub fn switches(&self, harness: &Harness) -> Vec<String> {
        let guards = gate::own_guards(harness);
        let harmful = self.cells.iter().filter(|cell| {
            let is_guard = cell.part.as_ref().is_some_and(|part| guards.contains(part));
            cell.role == Role::WithoutRule && cell.significant && cell.net > 0.0 && !is_guard
        });
        let switch = |cell: &Cell| {
            let reason = format!(
                "Without it, {} tasks of {} did better and {} worse.",
                cell.won.len(),
                cell.tasks,
                cell.lost.len()
            );
            Some(switch_off(cell.part.as_ref()?, Some(&cell.model), &reason))
        };
        harmful.filter_map(switch).collect()
    }
}
