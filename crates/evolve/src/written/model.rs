//! Any chat model as a proposer.

use std::collections::BTreeMap;

use async_trait::async_trait;
use snaffle_calls::without_thoughts;
use snaffle_core::{Harness, Layer, Message, View, mechanism_examples};
use snaffle_runner::{Fault, ModelError, Runner};

use super::{Schedule, brief};
use crate::{Edit, Evidence, Proposer};

const REPAIR_ROUNDS: usize = 2;
/// The room for an edit. A served model gets more, and room to think.
const ANSWER_TOKENS: u32 = 1500;
/// The next is tried when the context is full.
const DETAIL: [Detail; 3] = [
    Detail {
        failures: 4,
        lines: 16,
    },
    Detail {
        failures: 2,
        lines: 10,
    },
    Detail {
        failures: 1,
        lines: 6,
    },
];

/// How many failures to show, and how many lines of each.
#[derive(Clone, Copy)]
struct Detail {
    failures: usize,
    lines: usize,
}

pub struct ModelProposer {
    runner: Runner,
    /// The tokens that it may still spend, input and output together.
    tokens_left: u64,
    schedule: Schedule,
}

impl ModelProposer {
    /// `runner` holds the proposing model. Its replies are cached, so a search resumes with the same edits.
    pub fn new(runner: Runner, token_budget: u64) -> Self {
        Self {
            runner,
            tokens_left: token_budget,
            schedule: Schedule::default(),
        }
    }

    async fn write(
        &mut self,
        evidence: &Evidence<'_>,
        focus: Option<Layer>,
        detail: Detail,
    ) -> Result<Option<Edit>, ModelError> {
        let mut view = View::new(
            brief::task(focus),
            Vec::new(),
            vec![Message::user(prompt(evidence, focus, detail))],
        );
        let mut last = None;
        for _ in 0..=REPAIR_ROUNDS {
            if self.tokens_left == 0 {
                break;
            }
            let reply = self.runner.ask(&view, ANSWER_TOKENS).await?;
            let spent = (reply.usage.input + reply.usage.output)
                .max(view.messages.iter().map(Message::estimate_tokens).sum());
            self.tokens_left = self.tokens_left.saturating_sub(spent);
            // An edit in a thought is only a draft, and may have been thrown away.
            let answer = without_thoughts(&reply.text);
            let files = apply(evidence.harness, answer);
            let fault = match Harness::from_files(files.clone()) {
                _ if reply.cut_off => {
                    "That was cut off before its end. Write a shorter edit.".to_owned()
                }
                Ok(edited) if edited.version() == evidence.harness.version() => {
                    "There is no fenced block with an edit.".to_owned()
                }
                Ok(_) => return Ok(Some(Edit::written(title(answer), focus, files))),
                Err(problems) => {
                    last = Some(Edit::written(title(answer), focus, files));
                    format!("That edit does not load:\n{problems}")
                }
            };
            view.messages.extend([
                Message::Assistant(reply),
                Message::user(format!("{fault}\nWrite the whole edit again, mended.")),
            ]);
        }
        Ok(last)
    }
}

#[async_trait]
impl Proposer for ModelProposer {
    async fn propose(&mut self, evidence: Evidence<'_>) -> Result<Option<Edit>, Fault> {
        while let Some(focus) = self.schedule.next(evidence.trials)
            && self.tokens_left > 0
        {
            for detail in DETAIL {
                match self.write(&evidence, focus, detail).await {
                    Ok(Some(edit)) => return Ok(Some(edit)),
                    Ok(None) => break,
                    Err(ModelError::ContextFull) => {}
                    Err(error) => {
                        return Err(Fault::new(format!("the proposing model failed: {error}")));
                    }
                }
            }
        }
        Ok(None)
    }
}

fn prompt(evidence: &Evidence, focus: Option<Layer>, detail: Detail) -> String {
    let parts: Vec<&str> = evidence.harness.parts().map(|(id, _)| id).collect();
    let mut page = format!(
        "{}\n## The harness has\n{}\n\n## How to write an edit\n",
        brief::evidence(evidence, detail.failures, detail.lines),
        parts.join(", ")
    );
    if focus != Some(Layer::Skills) {
        page += "A `toml` block is added to the manifest. Give each rule its own `id`. These are the mechanisms:\n\n";
        page += &mechanism_examples(focus);
    }
    if focus.is_none() {
        page += &format!(
            "The manifest is now:\n```toml\n{}```\nA `file harness.toml` block replaces it.\n",
            evidence.harness.files()["harness.toml"]
        );
    }
    if focus.is_none_or(|layer| layer == Layer::Skills) {
        page += brief::SKILL_FORM;
    }
    page + "\nWrite one line that says what your edit does, then the edit in a fenced block."
}

fn title(reply: &str) -> String {
    let line = reply
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty())
        .filter(|line| !line.starts_with("```"));
    snaffle_core::shorten(
        &line
            .unwrap_or("a model's edit")
            .replace(char::is_control, " "),
        80,
    )
}

/// The harness's files with a reply's fenced blocks applied.
fn apply(harness: &Harness, reply: &str) -> BTreeMap<String, String> {
    let mut files = harness.files().clone();
    let mut lines = reply.lines();
    while let Some(opening) = lines.find(|line| line.starts_with("```")) {
        let label = opening.trim_start_matches('`');
        let fence = &opening[..opening.len() - label.len()];
        let mut in_example = false;
        let mut is_end = false;
        let is_inside = |line: &&str| {
            is_end = line.trim_end() == fence && !in_example;
            in_example =
                line.trim_end() == "```example" || (in_example && line.trim_end() != "```");
            !is_end
        };
        let body: String = lines
            .by_ref()
            .take_while(is_inside)
            .flat_map(|line| [line, "\n"])
            .collect();
        match label.trim().strip_prefix("file ").map(str::trim) {
            // A block that is never closed was cut off, whatever the server says.
            _ if !is_end => return harness.files().clone(),
            Some(path) if Harness::reads(path) && body.trim().is_empty() => {
                drop(files.remove(path))
            }
            Some(path) if Harness::reads(path) => drop(files.insert(path.to_owned(), body)),
            None if body.contains("[[rule]]") || label.trim() == "toml" => files
                .entry("harness.toml".into())
                .or_default()
                .extend(["\n", &body]),
            _ => {}
        }
    }
    files
}
