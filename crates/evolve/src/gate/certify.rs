//! The strict test. It bets on the candidate task by task, so looking after each one costs no validity.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use snaffle_core::Harness;
use snaffle_rollout::{Fault, Split, sample};

use crate::{Evolution, Objective, Paired};

/// The shares of its wealth that each of five bettors stakes on a task.
const STAKES: [f64; 5] = [0.1, 0.2, 0.35, 0.5, 0.7];
const GIVE_UP_AT: f64 = 0.25;
const MAX_FORECAST: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Certified,
    NotProven,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Certificate {
    pub verdict: Verdict,
    /// The confirm tasks that were played before the test stopped.
    pub paired: Paired,
    pub e_value: f64,
    /// The e-value that certifies.
    pub threshold: f64,
    /// This candidate's place among all those that the store has seen tested on these tasks, from 1.
    pub attempt: usize,
    /// If not proven: how many more tasks would settle it at the rates seen, if any number would.
    pub more_tasks: Option<usize>,
}

/// The evidence that wins are likelier than losses. If they are not, it ever reaches `x` with a chance of at most `1/x`.
pub fn e_value(wins: f64, losses: f64) -> f64 {
    let wealth = |stake: &f64| (wins * stake.ln_1p() + losses * (-stake).ln_1p()).exp();
    STAKES.iter().map(wealth).sum::<f64>() / STAKES.len() as f64
}

/// The evidence that success has fallen by less than [`Objective::COST_MARGIN`].
fn no_worse(paired: &Paired) -> f64 {
    let (wins, losses, margin) = (paired.won.len() as f64, paired.lost.len() as f64, Objective::COST_MARGIN);
    let outcomes = [(1.0, wins), (0.0, paired.tasks as f64 - wins - losses), (-1.0, losses)];
    let growth = |stake: f64| {
        outcomes.iter().map(|(change, count)| count * (stake * (change + margin) / (1.0 - margin)).ln_1p()).sum::<f64>()
    };
    STAKES.iter().map(|stake| growth(*stake).exp()).sum::<f64>() / STAKES.len() as f64
}

pub(crate) async fn certify(evolution: &Evolution, candidate: &Arc<Harness>) -> Result<Certificate, Fault> {
    let Evolution { env, runner, baseline, .. } = evolution;
    let attempt = register_attempt(evolution, candidate)?;
    // The shares 1/(j(j+1)) add up to 1, so all attempts together err with a chance of at most alpha.
    let threshold = (attempt * (attempt + 1)) as f64 / evolution.alpha;
    let evidence = |paired: &Paired| match evolution.objective {
        Objective::Success => e_value(paired.won.len() as f64, paired.lost.len() as f64),
        // Both claims must hold, so the weaker evidence counts.
        Objective::Cost => e_value(paired.cheaper as f64, paired.dearer as f64).min(no_worse(paired)),
    };
    let is_proven = |paired: &Paired| evidence(paired) >= threshold && !paired.does_more_harm_than_good();

    let tasks = sample(env.as_ref(), Some(Split::Confirm), None);
    // A certificate takes about ten wins. If the tasks hold so many, their first third has none under 3% of the time.
    let makes_no_difference = |paired: &Paired| {
        let is_tied = paired.won.is_empty() && paired.lost.is_empty();
        evolution.objective == Objective::Success && is_tied && 3 * paired.tasks >= tasks.len()
    };

    let mut paired = Paired::default();
    'tasks: for round in tasks.chunks(runner.concurrency.max(1)) {
        let before = runner.run("confirm, before", evolution.baseline_env(), baseline, round).await?;
        let after = runner.run("confirm, after", env, candidate, round).await?;
        for (before, after) in before.iter().zip(&after) {
            paired.add(before, after);
            if is_proven(&paired) || evidence(&paired) <= GIVE_UP_AT || makes_no_difference(&paired) {
                break 'tasks;
            }
        }
    }
    let verdict = if is_proven(&paired) { Verdict::Certified } else { Verdict::NotProven };
    let more_tasks = forecast(&paired, threshold)
        .filter(|_| verdict == Verdict::NotProven && evolution.objective == Objective::Success);
    Ok(Certificate { verdict, e_value: evidence(&paired), paired, threshold, attempt, more_tasks })
}

/// Written before any task is played, so that a restart cannot take an attempt back.
fn register_attempt(evolution: &Evolution, candidate: &Harness) -> Result<usize, Fault> {
    let Evolution { env, runner, baseline, .. } = evolution;
    let key =
        json!(["certify", evolution.baseline_env().fingerprint(), runner.model.fingerprint(), baseline.version()]);
    let entry = json!({"candidate": candidate.version(), "agent": env.fingerprint(), "objective": evolution.objective, "grants": runner.grants, "sampling": runner.sampling});
    let earlier = runner.store.ledger(&key.to_string())?;
    // Asking the model afresh is another draw, even for a candidate that was tested before.
    let is_resumed = runner.reuse != snaffle_rollout::Reuse::Nothing;
    if let Some(place) = earlier.iter().rposition(|known| *known == entry).filter(|_| is_resumed) {
        return Ok(place + 1);
    }
    runner.store.append_ledger(&key.to_string(), &entry)?;
    Ok(earlier.len() + 1)
}

fn forecast(paired: &Paired, threshold: f64) -> Option<usize> {
    if paired.gain() <= 0 || paired.does_more_harm_than_good() {
        return None;
    }
    (1..=MAX_FORECAST).find(|more| {
        let scale = 1.0 + *more as f64 / paired.tasks as f64;
        e_value(scale * paired.won.len() as f64, scale * paired.lost.len() as f64) >= threshold
    })
}
