//! Harbor's job folders. Each trial has a folder, and its reward lies beside its agent's log, not in it.

use std::path::Path;

use serde_json::{Value, json};

use crate::run::read_reward;
use crate::{LoggedEnding, Run, hash, name};

const MAX_RESULT_BYTES: u64 = 64 << 20;

pub(crate) fn is_trial(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).exists();
    let has_reward = has("verifier/reward.txt") || has("verifier/reward.json");
    has_reward || (has("agent") && has("result.json"))
}

pub(crate) struct Trial {
    folder_name: String,
    result: Value,
    reward: Option<f64>,
}

impl Trial {
    /// The trial whose `agent` folder holds this log.
    pub fn around(log: &Path) -> Option<Self> {
        let log = std::path::absolute(log).ok()?;
        let folder = log
            .ancestors()
            .filter(|folder| folder.ends_with("agent"))
            .find_map(|agent| agent.parent().filter(|folder| is_trial(folder)))?;
        let read = |name: &str| {
            let text =
                snaffle_text::read_file(&folder.join(name), MAX_RESULT_BYTES).unwrap_or_default();
            serde_json::from_str::<Value>(&text).unwrap_or_default()
        };
        let result = read("result.json");
        let reward = main_reward(&result["verifier_result"]["rewards"])
            .or_else(|| main_reward(&read("verifier/reward.json")))
            .or_else(|| read_reward(&read("verifier/reward.txt")));
        Some(Self {
            folder_name: folder.file_name()?.to_string_lossy().into_owned(),
            result,
            reward,
        })
    }

    pub fn score(&self, mut run: Run) -> Run {
        // Two trials may leave the very same trajectory.
        run.fingerprint = hash(&json!([run.fingerprint, self.folder_name]));
        let task_of_folder = self.folder_name.split("__").next().map(str::to_owned);
        run.task = name(&self.result["task_name"]).or(task_of_folder);
        run.model = run
            .model
            .or(name(&self.result["agent_info"]["model_info"]["name"]));
        run.reward = self.reward.or(run.reward);
        run.ending =
            LoggedEnding::of(&self.result["exception_info"]["exception_type"]).or(run.ending);
        run
    }
}

/// A verifier names its rewards. The one called `reward` counts, or else the only one.
fn main_reward(rewards: &Value) -> Option<f64> {
    let only_one = rewards
        .as_object()
        .filter(|named| named.len() == 1)
        .and_then(|named| named.values().next());
    read_reward(rewards.get("reward").or(only_one).unwrap_or(rewards))
}
