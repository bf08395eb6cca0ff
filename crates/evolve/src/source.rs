//! Evolving the agent's own code. Edits go to scratch copies, the usual gate judges them, and the result is a patch.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use snaffle_core::Grant;
use snaffle_runner::{Environment, Fault, Outcome, Split, Task, digest, sample};

use crate::masking::masked;
use crate::search::{causes_of, check_playable, scored};
use crate::{
    CommandProposer, Evidence, Evolution, Notice, Origin, Paired, Search, Trial, diff, gate, guide,
    solutions,
};

/// The search ends after this many edits in a row are refused.
const PATIENCE: usize = 3;
const CONFINED_TRIALS: usize = 2;

const TASK: &str = "An agent fails some of its tasks. Make one small change to its source, in `source/`, that mends a \
    failure seen in several tasks. The change is judged on tasks that you will never see, and is refused if it holds an \
    id, name or answer from one task.\n\n\
    - `evidence.md` has the findings, and `episodes/` every episode.\n\
    - `handbook/source/failures.md` links each group of failures to its sites, and `SKILL.md` beside it maps the code.\n\
    - End with one line on stdout that says what the change does. If none would help, change nothing.\n";

type Files = BTreeMap<String, String>;

fn read_source(root: &Path) -> Files {
    let (listed, _) = snaffle_handbook::source_files(root);
    let is_small = |path: &String| {
        let details = root.join(path).symlink_metadata();
        details.is_ok_and(|file| file.is_file() && file.len() <= snaffle_handbook::MAX_FILE_BYTES)
    };
    let read = |path: String| Some((path.clone(), std::fs::read_to_string(root.join(path)).ok()?));
    listed
        .into_iter()
        .map(|(path, _)| path)
        .filter(is_small)
        .filter_map(read)
        .collect()
}

/// The source that a proposer left in its folder. A link in its place could lead to the answers.
fn read_edited_source(folder: &Path) -> Files {
    let source = folder.join("source");
    if source.is_symlink() {
        Files::new()
    } else {
        read_source(&source)
    }
}

impl Evolution {
    /// Finds out, before any edit is paid for, that the agent needs a file that its sandbox hides.
    async fn check_confined(
        &self,
        copy: &Arc<dyn Environment>,
        tasks: &[Task],
        standing: &[Outcome],
    ) -> Result<(), Fault> {
        let tasks = &tasks[..tasks.len().min(CONFINED_TRIALS)];
        let confined = self
            .runner
            .run("confined", copy, &self.baseline, tasks)
            .await?;
        let paired = Paired::of(standing, &confined, self.harm_weight);
        match paired.first_crash {
            Some(cause) if paired.before.crashes == 0 && paired.after.crashes == paired.tasks => {
                Err(Fault::new(format!("the agent crashes when it is confined, with no edit: {cause}"))
                    .with_hint("it sees `source`, the files in `command` and programs; list more as `agent_files`"))
            }
            _ => Ok(()),
        }
    }

    /// Has the proposer edit copies of the agent's source. Gives the search, the evolution of the edited agent, to
    /// certify and measure against this one's, and the patch, whose paths start at the source folder.
    pub async fn search_source(
        &self,
        proposer: &CommandProposer,
        notify: &mut (dyn FnMut(Notice<'_>) + Send),
    ) -> Result<(Search, Evolution, String), Fault> {
        self.check_splits()?;
        let unnamed = || {
            Fault::new("there is no source to edit")
                .with_hint("give --grant edit-source, and name the agent's folder as `source` in the suite file")
        };
        if !self.runner.deployment.grants.contains(&Grant::EditSource) {
            return Err(unnamed());
        }
        let original = read_source(self.env.source().ok_or_else(unnamed)?);
        let tasks = sample(
            self.env.as_ref(),
            Some(Split::Train),
            Some(self.search_tasks.min(self.budget / 2)),
        );
        let unedited = self.env.with_source(&BTreeMap::new(), proposer.sandbox())?;
        let mut standing = self
            .runner
            .run("train", &self.env, &self.baseline, &tasks)
            .await?;
        check_playable(&standing)?;
        self.check_confined(&unedited, &tasks, &standing).await?;
        let mut best = Evolution {
            original: Some(self.env.clone()),
            ..self.clone()
        };
        let mut current = original.clone();
        let mut trials = Vec::<Trial>::new();
        let mut spent = tasks.len();
        let causes_before = causes_of(&standing);
        notify(Notice::Diagnosed {
            episodes: spent,
            causes: &causes_before,
        });
        let version = |files: &Files| digest(&format!("{files:?}"))[..16].to_owned();

        while spent + tasks.len() <= self.budget
            && trials.iter().rev().take_while(|trial| !trial.kept).count() < PATIENCE
        {
            let runs = masked(scored(&standing));
            let known = solutions::shortest_successes(&runs);
            let guide = guide::files(&best, &self.baseline, &runs);
            let stale = Default::default();
            let evidence = Evidence {
                harness: &self.baseline,
                runs: &runs,
                history: &runs,
                solutions: &known,
                origin: Origin::OwnSuccesses,
                grants: &self.runner.deployment.grants,
                trials: &trials,
                stale: &stale,
                guide: Some(&guide),
                policy: self.policy.as_deref(),
                workbench: None,
            };
            let mut files = CommandProposer::evidence_files(&evidence);
            files.insert("INSTRUCTIONS.md".into(), TASK.into());
            files.extend(
                current
                    .iter()
                    .map(|(path, text)| (format!("source/{path}"), text.clone())),
            );
            let (title, edited) = proposer.edit(&files, &evidence, read_edited_source).await?;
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
                diff: diff(&current, &edited),
                episodes: Vec::new(),
            };
            if let Some((task, literal)) = gate::find_literal(&added, &known, &runs) {
                trial.reason = format!("it holds `{literal}`, which belongs to task {task} alone");
            } else {
                let gone = original
                    .keys()
                    .filter(|path| !edited.contains_key(*path))
                    .map(|path| (path.clone(), None));
                let changes = edited
                    .iter()
                    .map(|(path, text)| (path.clone(), Some(text.clone())))
                    .chain(gone)
                    .collect();
                let env = self.env.with_source(&changes, proposer.sandbox())?;
                let outcomes = self
                    .runner
                    .run(&trial.title, &env, &self.baseline, &tasks)
                    .await?;
                let paired = Paired::of(&standing, &outcomes, self.harm_weight);
                let judgement = paired.provisional(self.objective);
                spent += tasks.len();
                trial.kept = judgement.kept;
                trial.reason = judgement.reason;
                trial.paired = Some(paired);
                if trial.kept {
                    best.env = env;
                    current = edited;
                    standing = outcomes;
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
