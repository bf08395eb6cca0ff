//! Evolving the agent's own code. Edits go to scratch copies, the usual gate judges them, and the result is a patch.

use std::collections::BTreeMap;
use std::path::Path;

use snaffle_core::Grant;
use snaffle_rollout::{Fault, Split, digest, sample};

use crate::search::{causes_of, scored};
use crate::{
    CommandProposer, Evidence, Evolution, Notice, Origin, Paired, Search, Trial, diff, gate, guide, solutions,
};

/// The search ends after this many edits in a row are refused.
const PATIENCE: usize = 3;

const TASK: &str = "An agent fails some of its tasks. Make one small change to its source, in `source/`, that mends a \
    failure seen in several tasks. The change is judged on tasks that you will never see, and is refused if it holds an \
    id, name or answer from one task.\n\n\
    - `evidence.md` has the findings, and `episodes/` every episode.\n\
    - `handbook/source/failures.md` links each group of failures to its sites, and `SKILL.md` beside it maps the code.\n\
    - End with one line on stdout that says what the change does. If none would help, change nothing.\n";

type Files = BTreeMap<String, String>;

fn read_source(root: &Path) -> Files {
    let (listed, _) = snaffle_handbook::source_files(root);
    let is_small =
        |path: &String| root.join(path).metadata().is_ok_and(|file| file.len() <= snaffle_handbook::MAX_FILE_BYTES);
    let read = |path: String| Some((path.clone(), std::fs::read_to_string(root.join(path)).ok()?));
    listed.into_iter().map(|(path, _)| path).filter(is_small).filter_map(read).collect()
}

impl Evolution {
    /// Has the proposer edit copies of the agent's source. Gives the search, the evolution of the edited agent, to
    /// certify and measure against this one's, and the patch, whose paths start at the source folder.
    pub async fn search_source(
        &self,
        proposer: &CommandProposer,
        notify: &mut (dyn FnMut(Notice<'_>) + Send),
    ) -> Result<(Search, Evolution, String), Fault> {
        let unnamed = || {
            Fault::new("there is no source to edit")
                .with_hint("give --grant edit-source, and name the agent's folder as `source` in the suite file")
        };
        let original = read_source(
            self.env.source().filter(|_| self.runner.grants.contains(&Grant::EditSource)).ok_or_else(unnamed)?,
        );
        let tasks = sample(self.env.as_ref(), Some(Split::Train), Some(self.search_tasks.min(self.budget / 2)));
        let mut standing = self.runner.run("train", &self.env, &self.baseline, &tasks).await?;
        let (mut best, mut current) =
            (Evolution { original: Some(self.env.clone()), ..self.clone() }, original.clone());
        let (mut trials, mut spent, causes_before) = (Vec::<Trial>::new(), tasks.len(), causes_of(&standing));
        notify(Notice::Diagnosed { episodes: spent, causes: &causes_before });
        let version = |files: &Files| digest(&format!("{files:?}"))[..16].to_owned();

        while spent + tasks.len() <= self.budget
            && trials.iter().rev().take_while(|trial| !trial.kept).count() < PATIENCE
        {
            let runs = scored(&standing);
            let (known, guide, stale) =
                (solutions::shortest_successes(&runs), guide::files(&best, &self.baseline, &runs), Default::default());
            let evidence = Evidence {
                harness: &self.baseline,
                runs: &runs,
                history: &runs,
                solutions: &known,
                origin: Origin::OwnSuccesses,
                grants: &self.runner.grants,
                trials: &trials,
                stale: &stale,
                guide: Some(&guide),
            };
            let mut files = CommandProposer::evidence_files(&evidence);
            files.insert("INSTRUCTIONS.md".into(), TASK.into());
            files.extend(current.iter().map(|(path, text)| (format!("source/{path}"), text.clone())));
            let (title, edited) =
                proposer.edit(&files, &evidence, |folder| read_source(&folder.join("source"))).await?;
            if edited == current {
                break;
            }
            let added: String = diff(&current, &edited)
                .lines()
                .filter_map(|line| line.strip_prefix('+'))
                .flat_map(|line| [line, "\n"])
                .collect();
            let mut trial = Trial {
                title,
                layer: None,
                parent: version(&current),
                version: Some(version(&edited)),
                kept: false,
                reason: String::new(),
                paired: None,
            };
            if let Some((task, literal)) = gate::find_literal(&added, &known, &runs) {
                trial.reason = format!("it holds `{literal}`, which belongs to task {task} alone");
            } else {
                let gone = original.keys().filter(|path| !edited.contains_key(*path)).map(|path| (path.clone(), None));
                let env = self.env.with_source(
                    &edited.iter().map(|(path, text)| (path.clone(), Some(text.clone()))).chain(gone).collect(),
                )?;
                let outcomes = self.runner.run(&trial.title, &env, &self.baseline, &tasks).await?;
                let paired = Paired::of(&standing, &outcomes);
                // An agent that crashes on the tasks which it would fail must not look better for it.
                let crashes = |outcomes: &[snaffle_rollout::Outcome]| {
                    outcomes.iter().filter(|outcome| outcome.is_error()).count()
                };
                let judgement = if crashes(&outcomes) > crashes(&standing) {
                    Err("it makes the agent crash")
                } else {
                    paired.provisional(self.objective)
                };
                let (Ok(reason) | Err(reason)) = judgement;
                (trial.kept, trial.reason, trial.paired, spent) =
                    (judgement.is_ok(), reason.to_owned(), Some(paired), spent + tasks.len());
                if trial.kept {
                    (best.env, current, standing) = (env, edited, outcomes);
                }
            }
            self.record_trial(&trial, &self.baseline, None)?;
            notify(Notice::Tried(&trial));
            trials.push(trial);
        }
        let runs = scored(&standing);
        let search = Search {
            harness: self.baseline.clone(),
            origin: Origin::OwnSuccesses,
            solutions: standing.iter().filter(|outcome| outcome.success()).count(),
            causes_before,
            causes_after: causes_of(&standing),
            trials,
            episodes: spent,
            out_of_budget: spent + tasks.len() > self.budget,
            audit: crate::audit::audit(&self.baseline, &self.baseline, &[], &runs, &runs),
        };
        Ok((search, best, diff(&original, &current)))
    }
}
