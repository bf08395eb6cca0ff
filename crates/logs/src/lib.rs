//! Snaffle's readers and writers of agent logs. A log's format is told from its content.
//!
//! `file` takes a file apart into records, and `formats` says what each one is. A record is a whole episode, or a line
//! of a coding agent's session (`agents`). All of them share one reader of messages (`messages`).
//!
//! | In the log | In the store |
//! |---|---|
//! | a session that has grown since its last import | the same episode, brought up to date. An older copy of an agent's own log changes nothing |
//! | a compaction | the episode keeps every turn, and a replay goes on from the summary, as the model did |
//! | a rewind | the branch that was left is an episode of its own |
//! | a fork, or history that was written twice | a reply counts once, in the episode that was imported first. For the others it is only context |
//! | a sub-agent | an episode of its own |
//! | identical records in one `import` | separate trials. Importing them again adds nothing |
//! | a score outside 0 to 1 | a warning, and no scores for that file, until you give its scale: `--score-range 1,5` |
//! | a damaged line, an unknown role, an empty or unknown file | a warning that names the file and the place. The rest is kept |
//! | no list of tools | the tools that were called, with schemas that accept anything. `--tools FILE` gives the real ones |

mod agents;
mod atif;
mod benchmarks;
mod chat;
mod file;
mod folder;
mod formats;
mod harbor;
mod messages;
mod otlp;
mod run;
mod spans;

pub use agents::homes::{AgentLogs, find_agent_logs};
pub use atif::to_atif;
pub use file::{Damage, MAX_RECORD_BYTES, read_log, read_project_log};
pub use folder::{Listing, list_logs};
pub use messages::read_tools;
pub use otlp::to_otlp;
pub use run::{LoggedEnding, Run, SessionName};
use serde_json::Value;
use sha2::{Digest, Sha256};

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// A name that may be written as a number.
fn name(value: &Value) -> Option<String> {
    value
        .as_str()
        .map(str::to_owned)
        .or(value.as_number().map(ToString::to_string))
}

/// The first of these fields that is there and is not null.
fn first<'v>(record: &'v Value, fields: &[&str]) -> &'v Value {
    fields
        .iter()
        .map(|field| &record[field])
        .find(|value| !value.is_null())
        .unwrap_or(&Value::Null)
}

fn hash(value: &Value) -> String {
    format!("{:.32x}", Sha256::digest(value.to_string()))
}
