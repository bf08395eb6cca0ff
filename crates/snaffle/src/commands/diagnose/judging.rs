//! `--judge`: a model's labels in place of rewards. They are never stored as rewards, and are always shown as a model's.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use snaffle_evolve::{Episode, Judge, Label, ScorerNotes};
use snaffle_model::{Loader, Role};
use snaffle_proxy::Deployment;
use snaffle_runner::{Fault, read_text};
use snaffle_store::{Listed, Store};

use crate::args::{GlobalArgs, positive};
use crate::output;
use crate::stored::{self, Secrets, SelectArgs};

const DEFAULT_CRITERION: &str = "The agent did what the user asked for";
const MAX_CRITERIA_BYTES: u64 = 64 << 10;
const ANSWER_TOKENS: u32 = 300;

#[derive(clap::Args)]
#[command(next_help_heading = "Labels by a model")]
pub struct JudgeArgs {
    /// Have this model label the episodes, and use its labels in place of rewards
    #[arg(long, value_name = "MODEL")]
    judge: Option<String>,
    /// What a good episode does. Give it again for several
    #[arg(long, value_name = "TEXT", requires = "judge")]
    criterion: Vec<String>,
    /// A file with one criterion on each line
    #[arg(long, value_name = "FILE", requires = "judge")]
    criteria: Option<PathBuf>,
    /// How many of the latest episodes to label
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = positive::<usize>(), requires = "judge")]
    judge_limit: usize,
}

#[derive(Serialize)]
pub struct Judged {
    model: String,
    criteria: Vec<String>,
    /// By the number of the episode.
    labels: BTreeMap<i64, Label>,
    /// The answers that held no verdict.
    unreadable: usize,
    /// The labelled episodes that have a reward too, and those on which the two agree.
    also_rewarded: usize,
    agreeing: usize,
    #[serde(skip)]
    judge: Judge,
}

impl JudgeArgs {
    fn read_criteria(&self) -> Result<Vec<String>, Fault> {
        let mut criteria = self.criterion.clone();
        if let Some(file) = &self.criteria {
            let text = read_text(file, MAX_CRITERIA_BYTES)?;
            criteria.extend(
                text.lines()
                    .map(str::trim)
                    .filter(|line| !line.is_empty())
                    .map(str::to_owned),
            );
            if criteria.is_empty() {
                return Err(Fault::new(format!("{} holds no criterion", file.display())));
            }
        }
        Ok(if criteria.is_empty() {
            vec![DEFAULT_CRITERION.into()]
        } else {
            criteria
        })
    }

    /// `None` if no judge is named.
    pub async fn label(
        &self,
        select: &SelectArgs,
        store: &Store,
        global: &GlobalArgs,
    ) -> anyhow::Result<Option<Judged>> {
        let Some(spec) = &self.judge else {
            return Ok(None);
        };
        let criteria = self.read_criteria()?;
        let deployment = Deployment::named(
            Loader::default().load(spec, Role::Agent).await?,
            Arc::new(|line| output::note(line)),
        );
        let mut judged = Judged {
            model: deployment.name().to_owned(),
            judge: Judge::new(criteria.clone()),
            criteria,
            labels: BTreeMap::new(),
            unreadable: 0,
            also_rewarded: 0,
            agreeing: 0,
        };
        let mut latest = VecDeque::new();
        select.visit(store, Secrets::Masked, |listed, conversations| {
            if !conversations.is_empty() {
                latest.push_back((listed.clone(), judged.judge.question(&conversations)));
                latest.drain(..latest.len().saturating_sub(self.judge_limit));
            }
            Ok(())
        })?;
        // A label is kept with its episode, so that it is paid for once. A store that is read-only keeps none.
        let keeper = stored::open_to_change(global).ok();
        let asked = json!({"model": judged.model, "criteria": judged.criteria});
        output::note(format!(
            "{} is labelling {}",
            judged.model,
            output::counted(latest.len(), "episode")
        ));
        for (listed, question) in latest {
            let kept = Some(&listed.details["model_label"]).filter(|kept| kept["asked"] == asked);
            let mut label =
                kept.and_then(|kept| serde_json::from_value(kept["label"].clone()).ok());
            if label.is_none() {
                let answer = deployment.ask(&question, ANSWER_TOKENS, 0).await;
                label = judged.judge.read(
                    &answer
                        .map_err(|error| Fault::new(format!("the judge failed: {error}")))?
                        .text,
                );
                if let Some((keeper, label)) = keeper.as_ref().zip(label.as_ref()) {
                    let _ = keeper.set_detail(
                        listed.id,
                        "model_label",
                        &json!({"asked": asked, "label": label}),
                    );
                }
            }
            judged.add(&listed, label);
        }
        Ok(Some(judged))
    }
}

impl Judged {
    fn add(&mut self, listed: &Listed, label: Option<Label>) {
        let Some(label) = label else {
            self.unreadable += 1;
            return;
        };
        if let Some(reward) = listed.reward {
            self.also_rewarded += 1;
            self.agreeing += usize::from(label.passes == (reward >= 1.0));
        }
        self.labels.insert(listed.id.0, label);
    }

    /// Puts an episode's label in place of its score, and gives that as a reward. Without a label it has no score.
    pub fn apply(
        &self,
        listed: &Listed,
        conversations: &mut [Episode],
        notes: &mut ScorerNotes,
    ) -> Option<f64> {
        let label = self.labels.get(&listed.id.0);
        for episode in conversations {
            episode.is_scored = label.is_some();
            episode.success = label.is_some_and(|label| label.passes);
        }
        notes.feedback = label
            .map(|label| self.judge.feedback(label))
            .unwrap_or_default();
        label.map(|label| f64::from(label.passes))
    }

    pub fn describe(&self) -> String {
        let mut text = format!(
            "These are model-labelled, by {}, and are no rewards.",
            output::plain(&self.model)
        );
        if self.also_rewarded > 0 {
            text += &format!(
                " The label agrees with the reward in {} of {} episodes.",
                self.agreeing, self.also_rewarded
            );
        }
        if self.unreadable > 0 {
            text += &format!(
                " {} held no verdict.",
                output::counted(self.unreadable, "answer")
            );
        }
        text
    }
}
