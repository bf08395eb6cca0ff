//! The lenient search: one edit at a time, raced against the best harness so far on training tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use snaffle_core::{Harness, Layer, Tool};
use snaffle_rollout::{Ending, Fault, Outcome, Split, Task, sample};

use crate::replay::Stage;
use crate::{
    Audit, Cause, Edit, Episode, Evidence, Evolution, Notice, Origin, Paired, Proposer, diagnose, gate, solutions,
};

/// Tasks are played this many at a time, and a race ends as soon as it is clear.
const ROUND: usize = 8;
/// Ends a search whose proposer never runs out of edits that cost nothing to refuse.
const MAX_TRIALS: usize = 100;

/// What became of one edit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trial {
    pub title: String,
    /// `None` for an edit across layers.
    pub layer: Option<Layer>,
    /// The versions of the harness that it edits, and of the result if that loads.
    pub parent: String,
    pub version: Option<String>,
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
    pub audit: Audit,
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
    /// The mechanisms of the baseline's rules that had drifted.
    stale: BTreeSet<String>,
    /// Some had, and no edit has been kept since.
    is_mending: bool,
}

pub(crate) async fn run(
    evolution: &Evolution,
    proposer: &mut dyn Proposer,
    notify: &mut (dyn FnMut(Notice<'_>) + Send),
) -> Result<Search, Fault> {
    let train = sample(evolution.env.as_ref(), Some(Split::Train), None);
    let mut searcher = Searcher::start(evolution, &train).await?;
    if searcher.standing.iter().all(Outcome::is_unseen) {
        notify(Notice::Unseen);
    }
    searcher.drop_drifted(notify).await?;
    let start = searcher.best.clone();
    let causes_before = causes_of(&searcher.standing);
    notify(Notice::Diagnosed { episodes: searcher.standing.len(), causes: &causes_before });

    let mut known =
        if evolution.references { solutions::references(evolution, &train, notify).await? } else { Vec::new() };
    let origin = if known.is_empty() { Origin::OwnSuccesses } else { Origin::References };
    if origin == Origin::OwnSuccesses {
        let (explored, played) = solutions::explore(evolution, &searcher.best, &train, searcher.left() / 3).await?;
        searcher.spent += played;
        searcher.history.extend(explored);
        known = solutions::shortest_successes(&searcher.history);
    }
    notify(Notice::Solutions { count: known.len(), origin });

    let mut trials = Vec::new();
    while searcher.left() > 0 && trials.len() < MAX_TRIALS && !searcher.has_nothing_to_win() {
        let runs = scored(&searcher.standing);
        let guide = proposer.reads_files().then(|| crate::guide::files(evolution, &searcher.best, &runs));
        let evidence = Evidence {
            harness: &searcher.best,
            runs: &runs,
            history: &searcher.history,
            solutions: &known,
            origin,
            grants: &evolution.runner.grants,
            trials: &trials,
            stale: &searcher.stale,
            guide: guide.as_ref(),
        };
        let Some(edit) = proposer.propose(evidence).await? else { break };
        let trial = searcher.attempt(&edit, &known, &runs).await?;
        notify(Notice::Tried(&trial));
        trials.push(trial);
        if origin == Origin::OwnSuccesses {
            known = solutions::shortest_successes(&searcher.history);
        }
    }
    if evolution.prune {
        searcher.prune(&start, &mut trials, notify).await?;
    }
    let runs = scored(&searcher.standing);
    let fired: Vec<_> = runs.iter().map(|run| run.transcript.fired_rules()).collect();
    let harness =
        searcher.best.fitted_to(evolution.runner.model.name(), &tools_of(&runs), &fired).map_err(Fault::new)?;
    // A search that changed nothing gives the baseline back, and not a copy with new counts.
    let is_unchanged = evolution.baseline.unfitted().is_ok_and(|plain| plain.version() == searcher.best.version());
    Ok(Search {
        audit: crate::audit::audit(&start, &searcher.best, &known, &runs, &searcher.history),
        origin,
        solutions: known.len(),
        causes_before,
        causes_after: causes_of(&searcher.standing),
        trials,
        episodes: searcher.spent,
        out_of_budget: searcher.left() == 0,
        harness: if is_unchanged { evolution.baseline.clone() } else { Arc::new(harness) },
    })
}

pub(crate) fn causes_of(outcomes: &[Outcome]) -> BTreeMap<Cause, usize> {
    let mut causes = BTreeMap::new();
    for outcome in outcomes {
        let earliest = Episode::all_of(outcome).iter().filter_map(diagnose).map(|diagnosis| diagnosis.cause).min();
        earliest.into_iter().for_each(|cause| *causes.entry(cause).or_default() += 1);
    }
    causes
}

pub(crate) fn scored(outcomes: &[Outcome]) -> Vec<Episode> {
    outcomes.iter().filter(|outcome| !outcome.is_error()).flat_map(Episode::all_of).collect()
}

fn tools_of(episodes: &[Episode]) -> Vec<Tool> {
    let by_name: BTreeMap<&str, &Tool> =
        episodes.iter().flat_map(|episode| &episode.tools).map(|tool| (tool.name.as_str(), tool)).collect();
    by_name.into_values().cloned().collect()
}

impl<'e> Searcher<'e> {
    async fn start(evolution: &'e Evolution, train: &[Task]) -> Result<Self, Fault> {
        let Evolution { env, runner, baseline, .. } = evolution;
        let first = train.first().ok_or_else(|| Fault::new(format!("{} has no training tasks", env.name())))?;
        let stage = Stage {
            model: runner.model.name().to_owned(),
            grants: runner.grants.clone(),
            max_steps: match env.agent(first) {
                Some(agent) => agent.max_steps(first),
                None => Some(env.start(first).await?.briefing().max_steps),
            },
        };
        let is_bare = baseline.parts().next().is_none() && baseline.text_actions().is_none();
        let best = Harness::shipped("general").filter(|_| is_bare).map_or_else(|| baseline.clone(), Arc::new);
        let tasks = train.iter().take(evolution.search_tasks).cloned().collect();
        let mut searcher = Self {
            evolution,
            stage,
            tasks,
            best,
            standing: Vec::new(),
            history: Vec::new(),
            spent: 0,
            stale: BTreeSet::new(),
            is_mending: false,
        };
        searcher.extend_standing(ROUND.min(evolution.budget)).await?;
        if searcher.standing.iter().all(Outcome::is_error)
            && let Some(Ending::Error(cause)) = searcher.standing.first().map(|outcome| &outcome.ending)
        {
            return Err(Fault::new(format!("no training episode could be played: {cause}")));
        }
        Ok(searcher)
    }

    fn has_nothing_to_win(&self) -> bool {
        self.evolution.objective == crate::Objective::Success
            && self.standing.len() == self.tasks.len()
            && self.standing.iter().all(Outcome::success)
    }

    /// Takes out the rules that no longer fit the tools. They only observed, so the episodes so far stand.
    async fn drop_drifted(&mut self, notify: &mut (dyn FnMut(Notice<'_>) + Send)) -> Result<(), Fault> {
        let drifts = self.best.drift(&tools_of(&self.history));
        let ids: Vec<&str> = drifts.iter().map(|drift| drift.rule.as_str()).collect();
        self.stale =
            self.best.rules().filter(|rule| ids.contains(&rule.id.as_str())).map(|rule| rule.mechanism).collect();
        self.stale.extend(ids.iter().any(|id| id.starts_with("skill:")).then(|| "skill".to_owned()));
        self.is_mending = !drifts.is_empty();
        if self.is_mending {
            notify(Notice::Drifted(&drifts));
        }
        self.best = Arc::new(self.best.without(&ids).and_then(|rest| rest.unfitted()).map_err(Fault::new)?);
        Ok(())
    }

    /// Takes out, one by one, each new rule without which no training task goes worse.
    async fn prune(
        &mut self,
        start: &Harness,
        trials: &mut Vec<Trial>,
        notify: &mut (dyn FnMut(Notice<'_>) + Send),
    ) -> Result<(), Fault> {
        let is_new = |(id, _): &(&str, Layer)| start.parts().all(|(other, _)| other != *id);
        let parts: Vec<(String, Layer)> =
            self.best.parts().filter(is_new).map(|(id, layer)| (id.to_owned(), layer)).collect();
        for (id, layer) in parts {
            let candidate = Arc::new(self.best.without(&[&id]).map_err(Fault::new)?);
            let outcomes = self.race(&id, &candidate).await?.unwrap_or_else(|| self.standing.clone());
            let paired = Paired::of(&self.standing, &outcomes);
            if self.left() == 0 {
                break;
            }
            let is_dearer = self.evolution.objective == crate::Objective::Cost && paired.dearer > paired.cheaper;
            let judgement = if paired.lost.is_empty() && paired.harm() <= 0 && !is_dearer {
                Ok("the rule earns nothing")
            } else {
                Err("the rule earns its place")
            };
            trials.push(self.settle(
                &format!("take out {id}"),
                Some(layer),
                Some(candidate),
                judgement,
                Some((paired, outcomes)),
            )?);
            trials.last().into_iter().for_each(|trial| notify(Notice::Tried(trial)));
        }
        Ok(())
    }

    /// Records a trial, and moves on to its candidate if the judgement is for it.
    fn settle(
        &mut self,
        title: &str,
        layer: Option<Layer>,
        candidate: Option<Arc<Harness>>,
        judgement: Result<&str, &str>,
        race: Option<(Paired, Vec<Outcome>)>,
    ) -> Result<Trial, Fault> {
        let (Ok(reason) | Err(reason)) = judgement;
        let (paired, outcomes) = race.unzip();
        let (parent, version) =
            (self.best.version().to_owned(), candidate.as_ref().map(|harness| harness.version().to_owned()));
        let trial = Trial {
            title: title.to_owned(),
            layer,
            parent,
            version,
            kept: judgement.is_ok(),
            reason: reason.to_owned(),
            paired,
        };
        self.evolution.record_trial(&trial, &self.best, candidate.as_deref())?;
        if let Some(won) = candidate.zip(outcomes).filter(|_| trial.kept) {
            ((self.best, self.standing), self.is_mending) = (won, false);
        }
        Ok(trial)
    }

    fn left(&self) -> usize {
        self.evolution.budget.saturating_sub(self.spent)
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
        let Edit { title, layer, .. } = edit;
        let candidate = match gate::admit(edit, &self.best, solutions, runs, &self.stage, self.evolution.max_bytes) {
            Ok(candidate) => candidate,
            Err(reason) => {
                return self.settle(
                    title,
                    *layer,
                    Harness::from_files(edit.files.clone()).ok().map(Arc::new),
                    Err(&reason),
                    None,
                );
            }
        };
        let Some(outcomes) = self.race(title, &candidate).await? else {
            return self.settle(title, *layer, Some(candidate), Err("it changes no training episode"), None);
        };
        let paired = Paired::of(&self.standing, &outcomes);
        self.settle(
            title,
            *layer,
            Some(candidate),
            paired.provisional(self.evolution.objective),
            Some((paired, outcomes)),
        )
    }

    /// What drifted has earned its place once already, so a mend need only be ahead. Certifying still follows.
    fn is_settled(&self, paired: &Paired) -> bool {
        paired.is_clear() || (self.is_mending && paired.provisional(self.evolution.objective).is_ok())
    }

    /// The candidate's outcomes on a prefix of the tasks, or `None` if it would change none of them.
    async fn race(&mut self, label: &str, candidate: &Arc<Harness>) -> Result<Option<Vec<Outcome>>, Fault> {
        let (mut outcomes, mut fired) = (Vec::<Outcome>::new(), false);
        while self.left() > 0 && !self.is_settled(&Paired::of(&self.standing, &outcomes)) {
            if outcomes.len() == self.standing.len() {
                self.extend_standing(ROUND.min(self.left() / 2)).await?;
            }
            // An episode that the edit would not change stands as it is; a round is filled with the others.
            let (start, mut changed) = (outcomes.len(), Vec::new());
            for (place, outcome) in self.standing.iter().enumerate().skip(start) {
                if Episode::all_of(outcome).iter().any(|episode| self.stage.changes(&self.best, candidate, episode)) {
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
