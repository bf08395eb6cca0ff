//! One pass over a store's episodes: a row for each, the runs that they fall into, and their transcripts in blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use snaffle_core::{Call, Transcript, Usage, mask_json, mask_secrets, shorten};
use snaffle_evolve::{Diagnosis, Grouping, Report};
use snaffle_store::{EpisodeId, Listed, Selection, Store};

use super::document::packed;
use super::rules::{self, Firing};
use crate::stored::{Secrets, episodes_of, scorer_notes, task_of};

pub const BLOCK_EPISODES: usize = 50;
const REQUEST_CHARS: usize = 90;
const ERROR_CHARS: usize = 200;

/// The episodes of one model with one harness on one split of one environment.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Run {
    env: String,
    split: String,
    model: String,
    pub harness: String,
    /// Two environments of one name may differ in their tasks or their agent.
    fingerprint: String,
}

/// What the page knows of an episode without opening its block.
#[derive(Serialize)]
pub struct Row {
    id: EpisodeId,
    /// A place in the list of runs.
    run: usize,
    task: String,
    request: String,
    reward: Option<f64>,
    wrong_write: bool,
    /// Why it says nothing about the model, if something outside the agent and the model failed.
    error: Option<String>,
    /// Seconds since 1970.
    started: i64,
    usage: Usage,
    helper_tokens: u64,
    /// The rules that fired.
    rules: BTreeSet<String>,
    blames: Vec<Blame>,
}

#[derive(Serialize)]
struct Blame {
    /// Steps are counted in each conversation. This is its place in the episode, from 0.
    conversation: usize,
    #[serde(flatten)]
    diagnosis: Diagnosis,
}

/// The rest of an episode.
#[derive(Serialize)]
struct Content {
    conversations: Vec<Transcript>,
    ending: Value,
    feedback: String,
    expected: Option<Vec<Call>>,
    has_gap: bool,
}

#[derive(Default)]
pub struct Episodes {
    pub runs: Vec<Run>,
    pub rows: Vec<Row>,
    pub firings: Vec<Firing>,
    /// The contents, as HTML elements of [`BLOCK_EPISODES`] each.
    pub blocks: String,
}

/// A diagnosis contrasts failures with successes, so it can blame nothing until it has seen them all.
#[derive(Default)]
struct Diagnosing {
    grouping: Grouping,
    /// What was added to the grouping, in order.
    added: Vec<ConversationPlace>,
}

struct ConversationPlace {
    row: usize,
    conversation: usize,
}

#[derive(Default)]
struct Gatherer {
    episodes: Episodes,
    run_places: BTreeMap<Run, usize>,
    /// The splits of a run are diagnosed together, so each key has an empty split.
    diagnosing: BTreeMap<Run, Diagnosing>,
    block: Vec<Content>,
}

pub fn gather(store: &Store) -> anyhow::Result<Episodes> {
    let settings: BTreeMap<i64, Value> = store
        .runs()?
        .into_iter()
        .map(|run| (run.id.0, run.settings))
        .collect();
    let mut gatherer = Gatherer::default();
    for listed in store.episodes(&Selection::default()) {
        let listed = listed?;
        // A proxy never learns that an episode is over. Any other that is open was interrupted, or is being played.
        if listed.status != "open" || listed.source == "proxy" {
            let settings = listed
                .run
                .and_then(|run| settings.get(&run.0))
                .unwrap_or(&Value::Null);
            gatherer.add(store, &listed, run_of(&listed, &settings["environment"]))?;
        }
    }
    gatherer.finish()
}

fn run_of(listed: &Listed, environment: &Value) -> Run {
    let folder = listed.details["file"]
        .as_str()
        .and_then(|file| Path::new(file).parent()?.file_name()?.to_str());
    let env = environment["name"]
        .as_str()
        .or(folder)
        .unwrap_or(&listed.source);
    Run {
        env: mask_secrets(env).into_owned(),
        split: listed.task["split"].as_str().unwrap_or_default().to_owned(),
        model: mask_secrets(&listed.model).into_owned(),
        harness: listed.harness.clone(),
        fingerprint: environment["fingerprint"]
            .as_str()
            .unwrap_or_default()
            .to_owned(),
    }
}

impl Gatherer {
    fn add(&mut self, store: &Store, listed: &Listed, run: Run) -> anyhow::Result<()> {
        let all_splits = Run {
            split: String::new(),
            ..run.clone()
        };
        let run = self.place_of(run);
        let diagnosing = self.diagnosing.entry(all_splits).or_default();
        let notes = scorer_notes(listed);
        let episodes = episodes_of(store, listed, Secrets::Masked)?;
        let mut ending = listed.details["ending"].clone();
        mask_json(&mut ending);
        let mut row = row_of(listed, run, &ending);
        if let Some(first) = episodes.first() {
            row.request = shorten(&first.request, REQUEST_CHARS);
        }

        let mut conversations = Vec::new();
        for (conversation, episode) in episodes.into_iter().enumerate() {
            if row.error.is_none() {
                diagnosing.grouping.add(&episode, &notes);
                diagnosing.added.push(ConversationPlace {
                    row: self.episodes.rows.len(),
                    conversation,
                });
            }
            let helper = episode.transcript.helper_usage();
            row.helper_tokens = row
                .helper_tokens
                .saturating_add(helper.input)
                .saturating_add(helper.output);
            row.rules.extend(
                episode
                    .transcript
                    .interventions()
                    .map(|intervention| intervention.rule.clone()),
            );
            conversations.push(episode.transcript);
        }
        self.episodes.rows.push(row);
        self.episodes
            .firings
            .extend(rules::firings(listed.id, &conversations));
        self.block.push(Content {
            conversations,
            ending,
            feedback: notes.feedback,
            expected: notes.expected,
            has_gap: listed.has_gap,
        });
        if self.block.len() == BLOCK_EPISODES {
            self.close_block()?;
        }
        Ok(())
    }

    fn place_of(&mut self, run: Run) -> usize {
        if let Some(place) = self.run_places.get(&run) {
            return *place;
        }
        let place = self.episodes.runs.len();
        self.episodes.runs.push(run.clone());
        self.run_places.insert(run, place);
        place
    }

    fn close_block(&mut self) -> anyhow::Result<()> {
        let id = format!("block-{}", (self.episodes.rows.len() - 1) / BLOCK_EPISODES);
        self.episodes.blocks += &packed(&id, &self.block)?;
        self.block.clear();
        Ok(())
    }

    fn finish(mut self) -> anyhow::Result<Episodes> {
        if !self.block.is_empty() {
            self.close_block()?;
        }
        for Diagnosing { grouping, added } in self.diagnosing.into_values() {
            let Report {
                blames,
                unexplained,
                ..
            } = grouping.finish();
            for (ConversationPlace { row, conversation }, diagnoses) in
                added.into_iter().zip(blames)
            {
                let blames = &mut self.episodes.rows[row].blames;
                blames.extend(diagnoses.into_iter().map(|diagnosis| Blame {
                    conversation,
                    diagnosis,
                }));
                // One agent's fault explains the failure of all.
                if let Some(unexplained) = &unexplained
                    && blames
                        .iter()
                        .any(|blame| blame.diagnosis.kind != unexplained.kind)
                {
                    blames.retain(|blame| blame.diagnosis.kind != unexplained.kind);
                }
            }
        }
        Ok(self.episodes)
    }
}

/// All of a row that does not need the transcript. `ending` has its secrets masked.
fn row_of(listed: &Listed, run: usize, ending: &Value) -> Row {
    let mut error = None;
    if listed.status == "error" {
        error = Some(shorten(
            ending["error"].as_str().unwrap_or("no cause was recorded"),
            ERROR_CHARS,
        ));
    }
    // A proxy that keeps no content still counts the firings.
    let counted_rules = listed.details["rules"]
        .as_object()
        .into_iter()
        .flat_map(|rules| rules.keys());
    Row {
        id: listed.id,
        run,
        task: mask_secrets(&task_of(listed)).into_owned(),
        request: String::new(),
        reward: listed.reward,
        wrong_write: listed.details["score"]["wrong_write"] == true,
        error,
        started: listed.started,
        usage: serde_json::from_value(listed.details["usage"].clone()).unwrap_or_default(),
        helper_tokens: 0,
        rules: counted_rules
            .map(|rule| mask_secrets(rule).into_owned())
            .collect(),
        blames: Vec::new(),
    }
}
