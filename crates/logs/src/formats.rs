//! Telling what a record is.

use std::path::Path;

use serde_json::{Value, json};

use crate::agents::{claude_code, codex, gemini, opencode, pi, qwen};
use crate::{Run, atif, benchmarks, chat, list, messages, spans, string};

/// The formats in which an episode is spread over many records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spread {
    /// Claude Code's lines and qwen-code's are alike, apart from the messages in them.
    ClaudeOrQwen,
    Codex,
    Gemini,
    Pi,
    Spans,
    Messages,
}

pub(crate) enum Record {
    Episodes(Vec<Result<Run, String>>),
    PartOf(Spread),
    /// A line of the list of results that lies beside some logs.
    Index,
    Unknown,
}

/// `file` has the fields of the document that the record is a part of.
pub(crate) fn identify(record: &Value, file: &Value, path: &Path) -> Record {
    let has = |field: &str| record.get(field).is_some();
    let one = |run| Record::Episodes(vec![run]);
    let kind = string(&record["type"]);
    if string(&record["schema_version"]).starts_with("ATIF") {
        Record::Episodes(atif::read(record))
    } else if has("traj") {
        one(benchmarks::tau1(record))
    } else if has("reward_info") && has("messages") {
        one(benchmarks::tau2(record, file))
    } else if has("index") && has("output") {
        one(benchmarks::agentbench(record))
    } else if has("trajectory_format") || record["info"].get("mini_version").is_some() {
        one(benchmarks::swe_agent("mini-swe-agent", record)
            .map(|run| with_indexed_reward(run, path)))
    } else if has("trajectory") && has("history") {
        one(benchmarks::swe_agent("swe-agent", record))
    } else if record["messages"][0].get("info").is_some() {
        Record::Episodes(opencode::read(record).into_iter().map(Ok).collect())
    } else if has("projectHash")
        || has("$set")
        || has("$rewindTo")
        || record["messages"][1]["type"] == "gemini"
    {
        Record::PartOf(Spread::Gemini)
    } else if spans::holds_spans(record) {
        Record::PartOf(Spread::Spans)
    } else if !has("role") && !has("sessionId") && chat::request_in(record).is_some()
        || has("messages")
    {
        one(chat::read(record))
    } else if has("sessionId") || ["summary", "file-history-snapshot"].contains(&kind) {
        Record::PartOf(Spread::ClaudeOrQwen)
    } else if has("type") && record["payload"].is_object() {
        Record::PartOf(Spread::Codex)
    } else if kind == "session" || (kind == "message" && record["message"].is_object()) {
        Record::PartOf(Spread::Pi)
    } else if !list(record).is_empty() && list(record).iter().all(Value::is_object) {
        one(chat::read(&json!({"messages": record})))
    } else if has("role") || messages::read_item(record).is_ok() {
        Record::PartOf(Spread::Messages)
    } else if has("instance_id") && has("resolved") {
        Record::Index
    } else {
        Record::Unknown
    }
}

impl Spread {
    pub fn read(self, records: &[Value]) -> Result<Vec<Run>, String> {
        match self {
            Self::ClaudeOrQwen if records.iter().any(qwen::is_message) => Ok(qwen::read(records)),
            Self::ClaudeOrQwen => Ok(claude_code::read(records)),
            Self::Codex => codex::read(records),
            Self::Gemini => Ok(gemini::read(records)),
            Self::Pi => Ok(pi::read(records)),
            Self::Spans => spans::read(records),
            Self::Messages => Ok(vec![chat::read(&json!({"messages": records}))?]),
        }
    }
}

/// mini-swe-agent does not know whether it succeeded. An `index.jsonl` beside its files may.
fn with_indexed_reward(mut run: Run, path: &Path) -> Run {
    let (None, Some(task)) = (run.reward, &run.task) else {
        return run;
    };
    let index =
        snaffle_text::read_file(&path.with_file_name("index.jsonl"), crate::MAX_RECORD_BYTES)
            .unwrap_or_default();
    let mut entries = index
        .lines()
        .filter(|line| line.contains(task))
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let entry = entries.find(|entry| entry["instance_id"] == *task);
    run.reward = entry
        .and_then(|entry| entry["resolved"].as_bool())
        .map(f64::from);
    run
}
