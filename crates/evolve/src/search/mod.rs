//! The lenient search. It tries one edit at a time against the best harness so far, on training tasks.

mod contest;
mod standing;
mod workbench;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use snaffle_core::{Harness, Layer, Tool};
use snaffle_runner::{Ending, Fault, Outcome};

use self::contest::Contest;
use self::standing::{ROUND, Standing};
pub(crate) use self::workbench::Tried;
pub use self::workbench::Workbench;
use crate::corrections::Corrections;
use crate::gate::Judgement;
use crate::masking::masked;
use crate::replay::Conditions;
use crate::{
    Audit, Cause, Edit, Episode, Evidence, Evolution, Notice, Objective, Origin, Paired, Proposer,
    diagnose, diff, gate, solutions,
};

/// Ends a search whose proposer never runs out of edits that cost nothing to refuse.
const MAX_TRIALS: usize = 100;
/// With fewer successes of its own, the model is sampled for more.
const SUCCESSES_TO_LEARN_FROM: usize = 3;
/// Without references, this many tasks are played before the first edit, if that takes at most half of the budget.
const TASKS_TO_LEARN_FROM: usize = 48;

type Notify<'n> = &'n mut (dyn FnMut(Notice<'_>) + Send);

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
    /// The edit as a diff, and the episodes that it played. A proposer learns from both.
    #[serde(skip)]
    pub(crate) diff: String,
    #[serde(skip)]
    pub(crate) episodes: Vec<Moved>,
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

/// An episode that an edit has changed, with secrets masked.
#[derive(Clone, Debug)]
pub(crate) struct Moved {
    pub episode: Episode,
    /// Its task was solved without the edit.
    pub was_solved: bool,
}

fn moved(standing: &Standing, contest: &Contest) -> Vec<Moved> {
    let mut episodes = Vec::new();
    for (place, outcome) in &contest.played {
        let was_solved = standing.outcomes[place].is_flawless();
        episodes.extend(masked(scored([outcome])).into_iter().map(|episode| Moved {
            episode,
            was_solved,
        }));
    }
    episodes
}

struct Searcher<'e> {
    evolution: &'e Evolution,
    standing: Standing<'e>,
    /// The mechanisms of the baseline's rules that had drifted.
    stale: BTreeSet<String>,
    /// Some had, and no edit has been kept since.
    is_mending: bool,
    corrections: Corrections,
}

pub(crate) async fn run(
    evolution: &Evolution,
    proposer: &mut dyn Proposer,
    notify: Notify<'_>,
) -> Result<Search, Fault> {
    evolution.note_training_tasks()?;
    let mut searcher = Searcher::start(evolution, notify).await?;
    let start = searcher.standing.best.clone();
    let causes_before = causes_of(&searcher.standing.played());
    notify(Notice::Diagnosed {
        episodes: searcher.standing.outcomes.len(),
        causes: &causes_before,
    });
    let (mut known, origin) = searcher.find_solutions(notify).await?;
    notify(Notice::Solutions {
        count: known.len(),
        origin,
    });

    let mut trials = Vec::new();
    while searcher.standing.left() > 0
        && trials.len() < MAX_TRIALS
        && !searcher.has_nothing_to_win()
    {
        // A guard may hold back one of the model's own successes, which then may still be reached in another way.
        let must_pass = if origin == Origin::References {
            &known[..]
        } else {
            &[]
        };
        let standing = &searcher.standing;
        let runs = masked(standing.runs());
        let guide = proposer
            .reads_files()
            .then(|| crate::guide::files(evolution, &standing.best, &runs));
        let workbench = Workbench::new(standing, must_pass);
        let evidence = Evidence {
            harness: &standing.best,
            runs: &runs,
            history: &standing.history,
            solutions: &known,
            origin,
            grants: &evolution.runner.deployment.grants,
            trials: &trials,
            stale: &searcher.stale,
            guide: guide.as_ref(),
            policy: evolution.policy.as_deref(),
            workbench: Some(&workbench),
        };
        let edit = proposer.propose(evidence).await?;
        let tried = workbench.spent();
        searcher.standing.spent += tried;
        let Some(edit) = edit else { break };
        let trial = searcher.attempt(&edit, must_pass).await?;
        notify(Notice::Tried(&trial));
        // A mend is the search's only edit, so nothing would learn from further failures.
        if trial.kept && searcher.stale.is_empty() {
            searcher.standing.find_failures().await?;
        }
        trials.push(trial);
        if origin == Origin::OwnSuccesses {
            known = searcher.own_solutions().await?;
        }
    }
    if evolution.prune {
        searcher.prune(&start, &mut trials, notify).await?;
    }
    let standing = searcher.standing;
    let runs = standing.runs();
    let fired: Vec<_> = runs
        .iter()
        .map(|run| run.transcript.fired_rules())
        .collect();
    let harness = standing
        .best
        .fitted_to(evolution.runner.model_name(), &tools_of(&runs), &fired)
        .map_err(Fault::new)?;
    // A search that changed nothing gives the baseline back, and not a copy with new counts.
    let is_unchanged = evolution
        .baseline
        .unfitted()
        .is_ok_and(|plain| plain.version() == standing.best.version());
    Ok(Search {
        audit: crate::audit::audit(&start, &standing.best, &known, &runs, &standing.history),
        origin,
        solutions: known.len(),
        causes_before,
        causes_after: causes_of(&standing.played()),
        trials,
        episodes: standing.spent,
        out_of_budget: standing.left() == 0,
        harness: if is_unchanged {
            evolution.baseline.clone()
        } else {
            Arc::new(harness)
        },
    })
}

pub(crate) fn causes_of(outcomes: &[Outcome]) -> BTreeMap<Cause, usize> {
    let mut causes = BTreeMap::new();
    for outcome in outcomes {
        let earliest = Episode::all_of(outcome)
            .iter()
            .filter_map(diagnose)
            .map(|diagnosis| diagnosis.cause)
            .min();
        if let Some(cause) = earliest {
            *causes.entry(cause).or_default() += 1;
        }
    }
    causes
}

pub(crate) fn scored<'o>(outcomes: impl IntoIterator<Item = &'o Outcome>) -> Vec<Episode> {
    outcomes
        .into_iter()
        .filter(|outcome| !outcome.is_error())
        .flat_map(Episode::all_of)
        .collect()
}

/// Stops a search whose first episodes show that none can be played.
pub(crate) fn check_playable(outcomes: &[Outcome]) -> Result<(), Fault> {
    if let Some(cause) = Outcome::only_errors(outcomes) {
        return Err(Fault::new(format!(
            "no training episode could be played: {cause}"
        )));
    }
    let is_broken =
        |outcome: &Outcome| outcome.steps == 0 && matches!(outcome.ending, Ending::Crashed(_));
    if let Some(Ending::Crashed(cause)) = outcomes.first().map(|outcome| &outcome.ending)
        && outcomes.iter().all(is_broken)
    {
        return Err(Fault::new(format!(
            "the agent crashes before it asks the model anything: {cause}"
        ))
        .with_hint("try it with `snaffle run --limit 1 --show 1`"));
    }
    Ok(())
}

fn tools_of(episodes: &[Episode]) -> Vec<Tool> {
    let by_name: BTreeMap<&str, &Tool> = episodes
        .iter()
        .flat_map(|episode| &episode.tools)
        .map(|tool| (tool.name.as_str(), tool))
        .collect();
    by_name.into_values().cloned().collect()
}

impl<'e> Searcher<'e> {
    /// Plays training tasks until it has failures to learn from.
    async fn start(evolution: &'e Evolution, notify: Notify<'_>) -> Result<Self, Fault> {
        let Evolution {
            env,
            runner,
            baseline,
            ..
        } = evolution;
        let train = evolution.train_tasks();
        let first = train
            .first()
            .ok_or_else(|| Fault::new(format!("{} has no training tasks", env.name())))?;
        let conditions = Conditions {
            model: runner.model_name().to_owned(),
            grants: runner.deployment.grants.clone(),
            enforcement: runner.deployment.abilities().await.server.enforcement(),
            max_steps: match env.agent(first) {
                _ if runner.deployment.max_steps.is_some() => runner.deployment.max_steps,
                Some(agent) => agent.max_steps(first),
                None => Some(env.start(first).await?.briefing().max_steps),
            },
        };
        let is_bare = baseline.version() == Harness::none().version();
        let best = if is_bare {
            Arc::new(Harness::general_with("Evolved from training tasks.", "").map_err(Fault::new)?)
        } else {
            baseline.clone()
        };
        let mut standing = Standing::new(evolution, conditions, train, best);
        standing
            .widen_by(ROUND.min(evolution.budget).min(evolution.search_tasks))
            .await?;
        check_playable(&standing.played())?;

        let mut searcher = Self {
            evolution,
            standing,
            stale: BTreeSet::new(),
            is_mending: false,
            corrections: Corrections::default(),
        };
        searcher.apply_to_text(notify).await?;
        if searcher.standing.outcomes.values().all(Outcome::is_unseen) {
            notify(Notice::Unseen);
        }
        searcher.drop_drifted(notify).await?;
        if !searcher.is_mending {
            searcher.standing.find_failures().await?;
        }
        Ok(searcher)
    }

    async fn find_solutions(
        &mut self,
        notify: Notify<'_>,
    ) -> Result<(Vec<Episode>, Origin), Fault> {
        let evolution = self.evolution;
        if evolution.references {
            let references = solutions::references(evolution, &self.standing.tasks, notify).await?;
            if !references.is_empty() {
                return Ok((masked(references), Origin::References));
            }
        }
        if self.own_solutions().await?.len() < SUCCESSES_TO_LEARN_FROM {
            let standing = &mut self.standing;
            let (explored, played) = solutions::explore(
                evolution,
                &standing.best,
                &standing.tasks,
                standing.left() / 3,
            )
            .await?;
            standing.spent += played;
            standing.history.extend(masked(explored));
        } else if !self.is_mending {
            // A rule for each tool needs several solutions that use it.
            let wanted = TASKS_TO_LEARN_FROM.min(evolution.budget / 2);
            let more = wanted.saturating_sub(self.standing.spent);
            self.standing.widen_by(more).await?;
        }
        Ok((self.own_solutions().await?, Origin::OwnSuccesses))
    }

    /// The model's sound successes, and its other episodes where a correction solves the task.
    async fn own_solutions(&mut self) -> Result<Vec<Episode>, Fault> {
        let Standing { history, tasks, .. } = &self.standing;
        self.corrections
            .extend(self.evolution.env.as_ref(), tasks, history)
            .await?;
        let mut episodes = self.corrections.episodes();
        let corrected: BTreeSet<String> = episodes
            .iter()
            .map(|episode| episode.task.clone())
            .collect();
        // A success that needed a correction is shorter than that, and would be taken for the better solution.
        let others = history
            .iter()
            .filter(|episode| !episode.success || !corrected.contains(&episode.task));
        episodes.extend(others.cloned());
        Ok(solutions::sound_successes(&episodes))
    }

    /// Moves to a harness under which the episodes so far would have gone otherwise.
    async fn start_over(&mut self, harness: Arc<Harness>) -> Result<(), Fault> {
        let played = self.standing.outcomes.len();
        self.standing.move_to(harness, BTreeMap::new());
        self.standing.widen_by(played).await
    }

    /// A request without tools gets no harness unless the manifest asks for it.
    async fn apply_to_text(&mut self, notify: Notify<'_>) -> Result<(), Fault> {
        let Standing { outcomes, best, .. } = &self.standing;
        let has_asked = outcomes.values().any(|outcome| outcome.steps > 0);
        if !has_asked
            || !tools_of(&self.standing.runs()).is_empty()
            || best.text_actions().is_some()
        {
            return Ok(());
        }
        notify(Notice::TextOnly);
        let for_text = Arc::new(best.extended("[text]\n").map_err(Fault::new)?);
        self.standing.history.clear();
        self.start_over(for_text).await
    }

    fn has_nothing_to_win(&self) -> bool {
        self.evolution.objective == Objective::Success && self.standing.solves_every_task()
    }

    /// Takes out the rules that no longer fit the tools, other than the user's guards. Help only observed, so
    /// the episodes so far stand, unless a guard that the miner wrote was among them.
    async fn drop_drifted(&mut self, notify: Notify<'_>) -> Result<(), Fault> {
        let best = self.standing.best.clone();
        let guards = gate::own_guards(&best);
        let (kept, drifts): (Vec<_>, Vec<_>) = best
            .drift(&tools_of(&self.standing.runs()))
            .into_iter()
            .partition(|drift| guards.contains(&drift.rule));
        for drift in &kept {
            notify(Notice::GuardDrifted(drift));
        }
        let ids: Vec<&str> = drifts.iter().map(|drift| drift.rule.as_str()).collect();
        self.stale = best
            .rules()
            .filter(|rule| ids.contains(&rule.id.as_str()))
            .map(|rule| rule.mechanism)
            .collect();
        if ids.iter().any(|id| id.starts_with("skill:")) {
            self.stale.insert("skill".to_owned());
        }
        self.is_mending = !drifts.is_empty();
        if self.is_mending {
            notify(Notice::Drifted(&drifts));
        }
        let rest = Arc::new(
            best.without(&ids)
                .and_then(|rest| rest.unfitted())
                .map_err(Fault::new)?,
        );
        if drifts.iter().any(|drift| drift.is_guard) {
            return self.start_over(rest).await;
        }
        self.standing.best = rest;
        Ok(())
    }

    /// Takes out, one by one, each new rule without which no training task goes worse.
    async fn prune(
        &mut self,
        start: &Harness,
        trials: &mut Vec<Trial>,
        notify: Notify<'_>,
    ) -> Result<(), Fault> {
        let is_new = |(id, _): &(&str, Layer)| start.parts().all(|(other, _)| other != *id);
        let parts: Vec<(String, Layer)> = self
            .standing
            .best
            .parts()
            .filter(is_new)
            .map(|(id, layer)| (id.to_owned(), layer))
            .collect();
        for (id, layer) in parts {
            let candidate = Arc::new(self.standing.best.without(&[&id]).map_err(Fault::new)?);
            let mut contest = Contest::new(&self.standing, candidate.clone());
            if !contest.look_for_a_loss(&mut self.standing, &id).await? {
                break;
            }
            let paired = contest.paired(&self.standing);
            let is_dearer =
                self.evolution.objective == Objective::Cost && paired.dearer > paired.cheaper;
            let judgement = if paired.worse == 0 && paired.errors == 0 && !is_dearer {
                Judgement::keep("the rule earns nothing")
            } else {
                Judgement::refuse("the rule earns its place")
            };
            let trial = self.settle(
                &format!("take out {id}"),
                Some(layer),
                Some(candidate),
                judgement,
                Some(contest),
            )?;
            notify(Notice::Tried(&trial));
            trials.push(trial);
        }
        Ok(())
    }

    /// Records a trial, and moves on to its candidate if the judgement is for it.
    fn settle(
        &mut self,
        title: &str,
        layer: Option<Layer>,
        candidate: Option<Arc<Harness>>,
        judgement: Judgement,
        contest: Option<Contest>,
    ) -> Result<Trial, Fault> {
        let standing = &mut self.standing;
        let trial = Trial {
            title: title.to_owned(),
            layer,
            parent: standing.best.version().to_owned(),
            version: candidate
                .as_ref()
                .map(|harness| harness.version().to_owned()),
            kept: judgement.kept,
            reason: judgement.reason,
            paired: contest.as_ref().map(|contest| contest.paired(standing)),
            diff: candidate
                .as_ref()
                .map(|harness| diff(standing.best.files(), harness.files()))
                .unwrap_or_default(),
            episodes: contest
                .as_ref()
                .map(|contest| moved(standing, contest))
                .unwrap_or_default(),
        };
        self.evolution
            .record_trial(&trial, &standing.best, candidate.as_deref())?;
        if trial.kept
            && let Some(contest) = contest
        {
            let outcomes = contest.outcomes(standing);
            standing.move_to(contest.candidate, outcomes);
            self.is_mending = false;
        }
        Ok(trial)
    }

    /// `must_pass` are the solutions that the edit may not stand in the way of.
    async fn attempt(&mut self, edit: &Edit, must_pass: &[Episode]) -> Result<Trial, Fault> {
        let Edit { title, layer, .. } = edit;
        let standing = &mut self.standing;
        let loaded = Harness::from_files(edit.files.clone()).ok().map(Arc::new);
        // The fault that an edit mends may be rare among the tasks played so far.
        while let Some(candidate) = &loaded
            && edit.support.is_none()
            && standing.can_widen()
            && standing.outcomes.len() < self.evolution.search_tasks
            && !gate::has_support(
                edit,
                &standing.best,
                candidate,
                &standing.runs(),
                &standing.conditions,
            )
        {
            standing.widen().await?;
        }
        let admitted = gate::admit(
            edit,
            &standing.best,
            must_pass,
            &standing.runs(),
            &standing.conditions,
            self.evolution,
        );
        let candidate = match admitted {
            Ok(candidate) => candidate,
            Err(reason) => {
                return self.settle(title, *layer, loaded, Judgement::refuse(reason), None);
            }
        };

        // What drifted has earned its place once already, so a mend need only be ahead. Certifying still follows.
        let objective = self.evolution.objective;
        let is_mending = self.is_mending;
        let is_ahead = |paired: &Paired| {
            paired.is_clearly_ahead() || (is_mending && paired.provisional(objective).kept)
        };
        let mut contest = Contest::new(standing, candidate.clone());
        contest.play(standing, title, is_ahead).await?;
        if contest.played.is_empty() {
            let judgement = Judgement::refuse("it changes no training episode");
            return self.settle(title, *layer, Some(candidate), judgement, None);
        }
        let paired = contest.paired(standing);
        let mut judgement = paired.provisional(objective);
        let adds_examples = candidate
            .changed_layers(&standing.best)
            .contains(&Layer::Skills);
        if judgement.kept && adds_examples && !is_mending && !paired.earns_its_tokens() {
            judgement = Judgement::refuse("it wins too little for the tokens that it adds");
        }
        self.settle(title, *layer, Some(candidate), judgement, Some(contest))
    }
}
