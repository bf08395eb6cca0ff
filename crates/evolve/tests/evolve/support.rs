//! A simulated world, in which what each edit is truly worth is known.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use snaffle_core::{Call, Layer, Reply};
use snaffle_evolve::{Edit, Evidence, Evolution, Proposer};
use snaffle_runner::*;
use snaffle_store::Store;

/// A number from 0 to 1 that depends only on `key`.
pub fn draw(key: impl Hash) -> f64 {
    let mut hasher = std::hash::DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish() as f64 / u64::MAX as f64
}

pub struct Quiz {
    name: String,
    tasks: Vec<Task>,
}

impl Quiz {
    pub fn open(name: &str, confirm: usize) -> Arc<dyn Environment> {
        let splits = [
            (Split::Train, 40),
            (Split::Confirm, confirm),
            (Split::Test, 100),
        ]
        .into_iter();
        let tasks = splits
            .flat_map(|(split, count)| {
                (0..count).map(move |number| Task::new(format!("{split:?}-{number}"), split, ""))
            })
            .collect();
        Arc::new(Self {
            name: name.into(),
            tasks,
        })
    }
}

struct Question(String, bool);

#[async_trait]
impl Environment for Quiz {
    fn name(&self) -> &str {
        &self.name
    }

    fn fingerprint(&self) -> String {
        self.name.clone()
    }

    fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    async fn start(&self, task: &Task) -> Result<Box<dyn World>, Fault> {
        Ok(Box::new(Question(
            format!("{} {}", self.name, task.id),
            false,
        )))
    }
}

#[async_trait]
impl World for Question {
    fn briefing(&self) -> Briefing {
        Briefing::new(
            "",
            vec![snaffle_core::Tool::new("look", "", serde_json::json!({}))],
            &self.0,
            2,
        )
    }

    async fn execute(&mut self, _: &Call) -> Result<Feedback, Fault> {
        unreachable!()
    }

    async fn hear(&mut self, text: &str) -> Result<Option<String>, Fault> {
        self.1 = text == "right";
        Ok(None)
    }

    async fn score(&mut self) -> Result<Score, Fault> {
        Ok(Score::new(f64::from(self.1), false))
    }
}

/// Right on 40% of tasks. HELP in the system text adds 20 points (LOCAL only in the quiz `a`), and HARM takes 30 away.
/// Any change to the text draws half of the tasks again.
pub fn guesser() -> snaffle_model::Loaded {
    let guess = |question: &snaffle_model::Question| {
        let request = question.request;
        let (system, task) = (
            request.system(),
            request.messages().next().unwrap().to_text(),
        );
        let trial = request.body()["seed"].as_u64().unwrap() as u32;
        let has = |word: &str| f64::from(system.contains(word));
        let chance = 0.4 + 0.2 * has("HELP") - 0.3 * has("HARM")
            + 0.6 * has("LOCAL") * f64::from(task.starts_with("a "));
        let luck = if draw((&task, "is steady")) < 0.5 {
            draw(&task)
        } else {
            draw((&task, system, trial))
        };
        let mut reply = Reply::text(if luck < chance { "right" } else { "wrong" });
        reply.usage.input = if system.contains("TERSE") { 50 } else { 100 };
        Ok(reply)
    };
    snaffle_model::Scripted::new("guesser", guess).named("guesser")
}

pub fn note(text: &str) -> String {
    format!("[[rule]]\nid = \"{text}\"\nuse = \"prompt_note\"\ntext = \"{text}\"\n")
}

/// Proposes these tables, one at a time.
pub struct Scripted(pub Vec<String>);

#[async_trait]
impl Proposer for Scripted {
    async fn propose(&mut self, evidence: Evidence<'_>) -> Result<Option<Edit>, Fault> {
        let is_held_out = |task: &str| task.contains("Confirm") || task.contains("Test");
        assert!(
            !evidence
                .history
                .iter()
                .any(|episode| is_held_out(&episode.task))
        );
        let edit = |tables: String| {
            Edit::written(
                "an edit",
                Some(Layer::Contract),
                evidence.harness.extended(&tables).unwrap().files().clone(),
            )
        };
        Ok((!self.0.is_empty()).then(|| edit(self.0.remove(0))))
    }
}

pub fn evolution(env: Arc<dyn Environment>) -> (Evolution, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (
        Evolution::new(
            env,
            Runner::new(Store::open(folder.path()).unwrap(), guesser()),
        ),
        folder,
    )
}
