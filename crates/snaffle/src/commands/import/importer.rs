//! One log after another into the store.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use snaffle_core::Tool;
use snaffle_logs::{LoggedEnding, Run, read_project_log};
use snaffle_runner::Ending;
use snaffle_store::{Error, Record, Store};

use crate::output;

const BATCH: usize = 32;
/// Past this many in a file, damaged places are counted and not named.
const NAMED_DAMAGE: usize = 20;

#[derive(Clone, Copy, Debug)]
pub struct ScoreRange {
    worst: f64,
    best: f64,
}

impl std::str::FromStr for ScoreRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| {
            text.trim()
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())
        };
        let ends = text
            .split_once(',')
            .and_then(|(worst, best)| number(worst).zip(number(best)));
        let (worst, best) = ends
            .filter(|(worst, best)| worst != best)
            .ok_or("write two different numbers, as in 1,5")?;
        Ok(Self { worst, best })
    }
}

/// What came of one file.
#[derive(Default, Serialize)]
pub struct Imported {
    pub file: String,
    pub format: &'static str,
    pub episodes: usize,
    pub added: usize,
    /// The episodes that had grown since they were last imported.
    pub updated: usize,
    /// Over the episodes that have a reward.
    pub mean_reward: Option<f64>,
    pub rewarded: usize,
    pub damaged: usize,
    pub damage: Vec<String>,
}

impl Imported {
    pub fn unread(path: &Path, cause: &str) -> Self {
        let mut imported = Self {
            file: path.display().to_string(),
            ..Self::default()
        };
        imported.add_damage(format!("not read: {cause}"));
        imported
    }

    pub fn total(files: &[Self]) -> Self {
        let mut all = Self {
            file: "all".into(),
            ..Self::default()
        };
        let mut rewards = 0.0;
        for file in files {
            all.episodes += file.episodes;
            all.added += file.added;
            all.updated += file.updated;
            all.damaged += file.damaged;
            all.rewarded += file.rewarded;
            rewards += file.mean_reward.unwrap_or(0.0) * file.rewarded as f64;
        }
        all.mean_reward = (all.rewarded > 0).then(|| rewards / all.rewarded as f64);
        all
    }

    fn add_damage(&mut self, damage: String) {
        self.damaged += 1;
        if self.damaged <= NAMED_DAMAGE {
            output::warn(format!("{}, {damage}", self.file));
            self.damage.push(damage);
        }
    }
}

pub struct Importer {
    store: Store,
    tools: Vec<Tool>,
    score_range: ScoreRange,
    /// Of a log that projects share, only this one's sessions are read.
    project: Option<PathBuf>,
    files_read: HashSet<PathBuf>,
    /// How often each record has been met. Trials that went just alike are still several.
    occurrences: HashMap<String, usize>,
}

/// The scores of one file.
#[derive(Default)]
struct Scores {
    sum: f64,
    record_names: Vec<String>,
    /// The first that is out of range, as the log has it.
    stray: Option<f64>,
}

impl Importer {
    pub fn new(
        store: Store,
        tools: Vec<Tool>,
        score_range: Option<ScoreRange>,
        project: Option<PathBuf>,
    ) -> Self {
        let score_range = score_range.unwrap_or(ScoreRange {
            worst: 0.0,
            best: 1.0,
        });
        Self {
            store,
            tools,
            score_range,
            project,
            files_read: HashSet::new(),
            occurrences: HashMap::new(),
        }
    }

    /// Fails only if the store does. What is wrong with the file is part of the result.
    pub fn import(&mut self, path: &Path) -> Result<Imported, Error> {
        let mut imported = Imported {
            file: path.display().to_string(),
            ..Imported::default()
        };
        let real_path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if !self.files_read.insert(real_path.clone()) {
            return Ok(imported);
        }
        let mut batch = Vec::new();
        let mut scores = Scores::default();
        let mut saved = Ok(());
        let project = self.project.clone();
        let read = read_project_log(path, project.as_deref(), &mut |found| match found {
            Ok(run) => {
                imported.format = run.format;
                imported.episodes += 1;
                let mut record = self.record(run, path);
                record.place = format!("{} {}", real_path.display(), imported.episodes);
                self.rescale(&mut record, &mut scores);
                batch.push(record);
                if batch.len() == BATCH {
                    let full = std::mem::take(&mut batch);
                    if saved.is_ok() {
                        saved = self.save(&full, &mut imported);
                    }
                }
            }
            Err(damage) => imported.add_damage(format!("{}: {}", damage.place, damage.cause)),
        });
        saved?;
        self.save(&batch, &mut imported)?;
        if let Err(error) = read {
            imported.add_damage(format!("not read: {error}"));
        }
        self.settle_scores(scores, &mut imported)?;
        Ok(imported)
    }

    fn save(&self, batch: &[Record], imported: &mut Imported) -> Result<(), Error> {
        let written = self.store.write_records(batch)?;
        imported.added += written.added;
        imported.updated += written.updated;
        Ok(())
    }

    fn rescale(&self, record: &mut Record, scores: &mut Scores) {
        let Some(score) = record.reward else { return };
        let ScoreRange { worst, best } = self.score_range;
        let reward = (score - worst) / (best - worst);
        let is_in_range = (0.0..=1.0).contains(&reward);
        if !is_in_range {
            scores.stray.get_or_insert(score);
        }
        record.reward = is_in_range.then_some(reward);
        scores.sum += reward;
        scores.record_names.push(record.name.clone());
    }

    /// On another scale, even the scores that lie within the range mean something else.
    fn settle_scores(&self, scores: Scores, imported: &mut Imported) -> Result<(), Error> {
        let Some(stray) = scores.stray else {
            imported.rewarded = scores.record_names.len();
            imported.mean_reward =
                (imported.rewarded > 0).then(|| scores.sum / imported.rewarded as f64);
            return Ok(());
        };
        let ScoreRange { worst, best } = self.score_range;
        output::warn(format!(
            "{} has the score {stray}, which is not from {worst} to {best}, so its episodes are kept without scores\n\
             hint: import it again with --score-range WORST,BEST, as in --score-range 1,5",
            imported.file
        ));
        self.store.clear_rewards(&scores.record_names)
    }

    fn name(&mut self, run: &Run) -> String {
        if let Some(session) = &run.session {
            return session.name.clone();
        }
        let occurrence = self.occurrences.entry(run.fingerprint.clone()).or_default();
        *occurrence += 1;
        if *occurrence == 1 {
            run.fingerprint.clone()
        } else {
            format!("{} {occurrence}", run.fingerprint)
        }
    }

    fn record(&mut self, mut run: Run, path: &Path) -> Record {
        if run.tools.is_empty() {
            run.tools.clone_from(&self.tools);
        }
        let mut record = Record::default();
        record.name = self.name(&run);
        record.fingerprint.clone_from(&run.fingerprint);
        record.revision = run.session.as_ref().map(|session| session.revision);
        record.reward = run.reward;
        // Benchmarks' files are often named for their model.
        let stem = path.file_name().unwrap_or_default().to_string_lossy();
        record.model = run
            .model
            .clone()
            .unwrap_or_else(|| stem.split(".json").next().unwrap_or_default().to_owned());
        record.task = run.task.as_ref().map(|id| json!({"id": id}));
        let ending = match run.ending.take() {
            None => Ending::Finished,
            Some(LoggedEnding::OutOfSteps) => Ending::OutOfSteps,
            Some(LoggedEnding::ContextFull) => Ending::ContextFull,
            Some(LoggedEnding::TimedOut) => Ending::TimedOut,
            Some(LoggedEnding::Crashed(status)) => Ending::Crashed(status),
        };
        record.details = json!({
            "format": run.format,
            "file": path.display().to_string(),
            "declares_tools": !run.tools.is_empty(),
            "ending": ending,
            "score": {"wrong_write": run.wrong_write, "feedback": run.feedback.join("\n")},
            "expected": run.expected,
        });
        record.reply_names = std::mem::take(&mut run.reply_names);
        record.events = run.into_transcript().events().to_vec();
        record
    }
}
