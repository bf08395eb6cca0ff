//! Harnesses side by side, on the same tasks.

mod adherence;
mod cell;

use std::sync::Arc;

use serde::Serialize;
use snaffle_core::{Harness, Layer};
use snaffle_rollout::{Environment, Fault, Runner, Task, load_model};

pub use self::adherence::{Adherence, adherence};
use self::cell::Plays;
pub use self::cell::{Arm, Cell, Role, Stratum};
use crate::statistics::holm;

const ALPHA: f64 = 0.05;
/// Repeats that are to differ are drawn at least this hot.
const SAMPLING_TEMPERATURE: f64 = 0.7;
const MAX_RETRIES: u32 = 5;

/// What to compare. The first harness is the baseline.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Comparison {
    pub harnesses: Vec<(String, Arc<Harness>)>,
    pub trials: u32,
    /// Also take each layer and each rule out of the last harness.
    pub ablate: bool,
    /// Only the layers, which is far cheaper.
    pub layers_only: bool,
    /// Also run the same harness twice, plain retrying, and an idle model.
    pub controls: bool,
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
    let models = model.map(|model| format!("models = [{}]\n", quoted(model))).unwrap_or_default();
    format!("[[switch]]\nrules = [{}]\n{models}mode = \"off\"\nreason = {}\n", quoted(rule), quoted(reason))
}

struct Stage<'s> {
    env: &'s Arc<dyn Environment>,
    runner: &'s Runner,
    tasks: &'s [Task],
}

impl Stage<'_> {
    async fn play(
        &self,
        runner: &Runner,
        name: &str,
        harness: &Arc<Harness>,
        trials: std::ops::Range<u32>,
    ) -> Result<Plays, Fault> {
        let (mut runner, mut plays) = (runner.clone(), Vec::new());
        for trial in trials {
            runner.sampling.trial = trial;
            plays.push(runner.run(&format!("{name}, trial {trial}"), self.env, harness, self.tasks).await?);
        }
        Ok(Plays { name: name.to_owned(), version: harness.version().to_owned(), trials: plays })
    }

    fn cell(&self, role: Role, before: &Plays, after: &Plays) -> Cell {
        Cell::new(role, self.env.name(), self.runner.model.name(), before, after)
    }
}

impl Comparison {
    /// Adds the cells of one model in one environment.
    pub async fn run(
        &self,
        env: &Arc<dyn Environment>,
        runner: &Runner,
        tasks: &[Task],
        findings: &mut Findings,
    ) -> Result<(), Fault> {
        let (stage, trials) = (Stage { env, runner, tasks }, self.trials.max(1));
        let Some(((baseline_name, baseline), others)) = self.harnesses.split_first() else { return Ok(()) };
        let before = stage.play(runner, baseline_name, baseline, 0..trials).await?;
        // Strata come from other runs than those compared, or regression to the mean would pose as a gain.
        let again = if self.controls {
            Some(stage.play(runner, baseline_name, baseline, trials..2 * trials).await?)
        } else {
            None
        };
        findings.cells.extend(again.iter().map(|again| stage.cell(Role::SameTwice, &before, again)));
        for (place, (name, harness)) in others.iter().enumerate() {
            let after = stage.play(runner, name, harness, 0..trials).await?;
            let mut cell = stage.cell(Role::Harness, &before, &after);
            cell.rules = adherence(harness, after.trials.iter().flatten());
            cell.strata = again.iter().flat_map(|again| cell::strata(again, &before, &after)).collect();
            let tries = (cell.after.tokens() as f64 / cell.before.tokens().max(1) as f64).ceil() as u32;
            findings.cells.push(cell);
            if self.controls {
                let mut hot = runner.clone();
                hot.sampling.temperature = hot.sampling.temperature.max(SAMPLING_TEMPERATURE);
                let tries = tries.clamp(1, MAX_RETRIES);
                let retries = stage.play(&hot, baseline_name, baseline, 2 * trials..2 * trials + tries - 1).await?;
                findings.cells.push(stage.cell(Role::Retrying, &before.best_with(retries), &after.first_trial()));
                let idle = Runner { model: load_model("idle").await?, ..runner.clone() };
                let (bare, helped) = (
                    stage.play(&idle, baseline_name, baseline, 0..1).await?,
                    stage.play(&idle, name, harness, 0..1).await?,
                );
                findings.cells.push(stage.cell(Role::Idle, &bare, &helped));
            }
            if self.ablate && place + 1 == others.len() {
                for (role, part, switch) in self.ablations(harness, &after) {
                    let without = Arc::new(harness.extended(&switch).map_err(Fault::new)?);
                    let plays = stage.play(runner, &format!("without {part}"), &without, 0..trials).await?;
                    findings.cells.push(Cell { part: Some(part), ..stage.cell(role, &after, &plays) });
                }
            }
        }
        findings.correct();
        Ok(())
    }

    /// What never fired cannot have mattered, and is not played.
    fn ablations(&self, harness: &Harness, plays: &Plays) -> Vec<(Role, String, String)> {
        let fired: std::collections::BTreeSet<String> =
            plays.trials.iter().flatten().flat_map(|outcome| outcome.transcript.fired_rules()).collect();
        let parts = || harness.parts().filter(|(id, _)| fired.contains(*id));
        let layers = Layer::ALL.into_iter().filter(|layer| parts().any(|(_, other)| other == *layer));
        let layers = layers.map(|layer| {
            (Role::WithoutLayer, layer.to_string(), format!("[[switch]]\nlayer = \"{layer}\"\nmode = \"off\"\n"))
        });
        let rules = parts()
            .filter(|_| !self.layers_only)
            .map(|(id, _)| (Role::WithoutRule, id.to_owned(), switch_off(id, None, "an ablation")));
        layers.chain(rules).collect()
    }
}

impl Findings {
    /// The harnesses are one family of claims, and the ablations another. Controls claim nothing.
    fn correct(&mut self) {
        for family in [&[Role::Harness][..], &[Role::WithoutLayer, Role::WithoutRule]] {
            let mut cells: Vec<&mut Cell> = self.cells.iter_mut().filter(|cell| family.contains(&cell.role)).collect();
            let adjusted = holm(&cells.iter().map(|cell| cell.p).collect::<Vec<_>>());
            cells.iter_mut().zip(adjusted).for_each(|(cell, p)| (cell.p_corrected, cell.significant) = (p, p <= ALPHA));
        }
    }

    /// The cells in which a harness is significantly worse than the baseline.
    pub fn regressions(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(|cell| cell.role == Role::Harness && cell.significant && cell.points < 0.0)
    }

    /// Switches for the rules without which a model does significantly better.
    pub fn switches(&self) -> Vec<String> {
        let harmful =
            self.cells.iter().filter(|cell| cell.role == Role::WithoutRule && cell.significant && cell.points > 0.0);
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
