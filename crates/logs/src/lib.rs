//! Snaffle's readers and writers of agent logs. A log's format is told from its content.

mod atif;
mod benchmarks;
mod chat;
mod claude_code;
mod codex;
mod file;
mod otlp;
mod run;

pub use atif::to_atif;
pub use file::{Damage, MAX_RECORD_BYTES, read_log};
pub use otlp::to_otlp;
pub use run::Run;

fn list(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A name that may be written as a number.
fn name(value: &serde_json::Value) -> Option<String> {
    value.as_str().map(str::to_owned).or(value.as_number().map(ToString::to_string))
}
