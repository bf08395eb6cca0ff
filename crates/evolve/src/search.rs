//! The lenient search: one edit at a time, raced against the best harness so far on training tasks.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use snaffle_core::{Harness, Layer};
use snaffle_rollout::{Ending, Fault, Outcome, Split, Task, sample};

use crate::replay::Stage;
use crate::{Cause, Edit, Episode, Evidence, Evolution, Notice, Origin, Paired, Proposer, diagnose, gate, solutions};

/// Tasks are played this many at a time, and a race ends as soon as it is clear.
const ROUND: usize = 8;
/// Ends a search whose proposer never runs out of edits that cost nothing to refuse.
const MAX_TRIALS: usize = 100;

/// What became of one edit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trial {
    pub title: String,
    pub layer: Layer,
    pub kept: bool,
    pub reason: String,
    /// Absent if a free check refused it.
    pub paired: Option<Paired>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Search {
    /// The best candidate.
    #[serde(skip)]
    pub harness: Arc<Harness>,
    pub origin: Origin,
    pub solutions: usize,
    /// The earliest causes of the failures that the search started from.
    pub causes_before: BTreeMap<Cause, usize>,
    /// The same for the training tasks that the candidate still fails.
    pub causes_after: BTreeMap<Cause, usize>,
    pub trials: Vec<Trial>,
    pub episodes: usize,
    /// The budget ended the search, and the proposer may have had more to try.
    pub out_of_budget: bool,
}

struct Searcher<'e> {
    evolution: &'e Evolution,
    stage: Stage,
    tasks: Vec<Task>,
    best: Arc<Harness>,
    /// The best harness's outcomes on a prefix of `tasks`.
    standing: Vec<Outcome>,
    history: Vec<Episode>,
    /// Counts stored episodes too, so that a resumed search takes the same path.
    spent: usize,
}

pub(crate) async fn run(
    evolution: &Evolution,
    proposer: &mut dyn Proposer,
    notify: &mut (dyn FnMut(Notice<'_>) + Send),
) -> Result<Search, Fault> {
    let train = sample(evolution.env.as_ref(), Some(Split::Train), None);
    let mut searcher = Searcher::start(evolution, &train).await?;
    let causes_before = searcher.causes();
    notify(Notice::Diagnosed { episodes: searcher.standing.len(), causes: &causes_before });

    let mut known = if evolution.references { solutions::references(evolution, &train).await? } else { Vec::new() };
    let origin = if known.is_empty() { Origin::OwnSuccesses } else { Origin::References };
    if origin == Origin::OwnSuccesses {
        let explored = solutions::explore(evolution, &searcher.best, &train, searcher.left() / 3).await?;
        searcher.spent += explored.len();
        searcher.history.extend(explored);
        known = solutions::shortest_successes(&searcher.history);
    }
    notify(Notice::Solutions { count: known.len(), origin });

    let mut trials = Vec::new();
    while searcher.left() > 0 && trials.len() < MAX_TRIALS {
        let runs = scored(&searcher.standing);
        let evidence = Evidence {
            harness: &searcher.best,
            runs: &runs,
            history: &searcher.history,
            solutions: &known,
            origin,
            grants: &evolution.runner.grants,
            trials: &trials,
        };
        let Some(edit) = proposer.propose(evidence).await? else { break };
        let trial = searcher.attempt(&edit, &known, &runs).await?;
        notify(Notice::Tried(&trial));
        trials.push(trial);
        if origin == Origin::OwnSuccesses {
            known = solutions::shortest_successes(&searcher.history);
        }
    }
    Ok(Search {
        origin,
        solutions: known.len(),
        causes_before,
        causes_after: searcher.causes(),
        trials,
        episodes: searcher.spent,
        out_of_budget: searcher.left() == 0,
        harness: searcher.best,
    })
}

fn scored(outcomes: &[Outcome]) -> Vec<Episode> {
    outcomes.iter().filter(|outcome| !outcome.is_error()).map(Episode::from).collect()
}

impl<'e> Searcher<'e> {
    async fn start(evolution: &'e Evolution, train: &[Task]) -> Result<Self, Fault> {
        let Evolution { env, runner, baseline, .. } = evolution;
        let first = train.first().ok_or_else(|| Fault::new(format!("{} has no training tasks", env.name())))?;
        let stage = Stage {
            model: runner.model.name().to_owned(),
            grants: runner.grants.clone(),
            max_steps: Some(env.start(first).await?.briefing().max_steps),
        };
        let is_bare = baseline.rules().next().is_none() && baseline.skill_names().next().is_none();
        let best = Harness::shipped("general").filter(|_| is_bare).map_or_else(|| baseline.clone(), Arc::new);
        let tasks = train.iter().take(evolution.search_tasks).cloned().collect();
        let mut searcher = Self { evolution, stage, tasks, best, standing: Vec::new(), history: Vec::new(), spent: 0 };
        searcher.extend_standing(ROUND.min(evolution.budget)).await?;
        if searcher.standing.iter().all(Outcome::is_error)
            && let Some(Ending::Error(cause)) = searcher.standing.first().map(|outcome| &outcome.ending)
        {
            return Err(Fault::new(format!("no training episode could be played: {cause}")));
        }
        Ok(searcher)
    }

    fn left(&self) -> usize {
        self.evolution.budget.saturating_sub(self.spent)
    }

    fn causes(&self) -> BTreeMap<Cause, usize> {
        let mut causes = BTreeMap::new();
        for diagnosis in scored(&self.standing).iter().filter_map(diagnose) {
            *causes.entry(diagnosis.cause).or_default() += 1;
        }
        causes
    }

    async fn play(&mut self, label: &str, harness: &Arc<Harness>, tasks: &[Task]) -> Result<Vec<Outcome>, Fault> {
        if tasks.is_empty() {
            return Ok(Vec::new());
        }
        let outcomes = self.evolution.runner.run(label, &self.evolution.env, harness, tasks).await?;
        self.spent += outcomes.len();
        self.history.extend(scored(&outcomes));
        Ok(outcomes)
    }

    async fn extend_standing(&mut self, more: usize) -> Result<(), Fault> {
        let tasks: Vec<Task> = self.tasks.iter().skip(self.standing.len()).take(more).cloned().collect();
        let outcomes = self.play("train", &self.best.clone(), &tasks).await?;
        self.standing.extend(outcomes);
        Ok(())
    }

    async fn attempt(&mut self, edit: &Edit, solutions: &[Episode], runs: &[Episode]) -> Result<Trial, Fault> {
        let trial = |kept, reason: &str, paired| Trial {
            title: edit.title.clone(),
            layer: edit.layer,
            kept,
            reason: reason.to_owned(),
            paired,
        };
        let candidate = match gate::admit(edit, &self.best, solutions, runs, &self.stage) {
            Ok(candidate) => candidate,
            Err(reason) => return Ok(trial(false, &reason, None)),
        };
        let Some(outcomes) = self.race(&edit.title, &candidate).await? else {
            return Ok(trial(false, "it changes no training episode", None));
        };
        let paired = Paired::of(&self.standing, &outcomes);
        let judgement = paired.provisional();
        if judgement.is_ok() {
            (self.best, self.standing) = (candidate, outcomes);
        }
        let (Ok(reason) | Err(reason)) = judgement;
        Ok(trial(judgement.is_ok(), reason, Some(paired)))
    }

    /// The candidate's outcomes on a prefix of the tasks, or `None` if it would change none of them.
    async fn race(&mut self, label: &str, candidate: &Arc<Harness>) -> Result<Option<Vec<Outcome>>, Fault> {
        let (mut outcomes, mut fired) = (Vec::<Outcome>::new(), false);
        while self.left() > 0 && !Paired::of(&self.standing, &outcomes).is_clear() {
            if outcomes.len() == self.standing.len() {
                self.extend_standing(ROUND.min(self.left() / 2)).await?;
            }
            // An episode that the edit would not change stands as it is; a round is filled with the others.
            let (start, mut changed) = (outcomes.len(), Vec::new());
            for (place, outcome) in self.standing.iter().enumerate().skip(start) {
                if self.stage.changes(&self.best, candidate, &Episode::from(outcome)) {
                    if changed.len() == ROUND.min(self.left()) {
                        break;
                    }
                    changed.push(place);
                }
                outcomes.push(outcome.clone());
            }
            if outcomes.len() == start {
                break;
            }
            fired |= !changed.is_empty();
            let tasks: Vec<Task> = changed.iter().map(|place| self.tasks[*place].clone()).collect();
            for (place, outcome) in changed.into_iter().zip(self.play(label, candidate, &tasks).await?) {
                outcomes[place] = outcome;
            }
        }
        Ok(fired.then_some(outcomes))
    }
}
