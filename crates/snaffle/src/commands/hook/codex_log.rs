//! What Codex writes to its session log and leaves out of its hook events.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

use super::results;

/// A call that is still open is near the end.
const TAIL_BYTES: u64 = 1 << 20;

/// The argument of a command that its event leaves out.
pub const WORKDIR: &str = "workdir";

pub struct LogTail(String);

#[derive(Default)]
pub struct LoggedCall {
    /// The log has the call, and so will have its result.
    pub is_logged: bool,
    /// The folder that a command runs in, if the model has named one.
    pub workdir: Option<String>,
    pub exit_status: Option<i64>,
    command_output: String,
    /// What the model was given.
    result: Option<String>,
}

impl LogTail {
    /// A log that cannot be read tells nothing.
    pub fn read(path: Option<&Path>) -> Self {
        let read = |path| -> std::io::Result<Vec<u8>> {
            let mut file = File::open(path)?;
            file.seek(SeekFrom::Start(
                file.metadata()?.len().saturating_sub(TAIL_BYTES),
            ))?;
            let mut bytes = Vec::new();
            file.take(2 * TAIL_BYTES).read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        let bytes = path
            .filter(|path| path.is_file())
            .and_then(|path| read(path).ok())
            .unwrap_or_default();
        Self(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn find(&self, call_id: &str) -> LoggedCall {
        let mut found = LoggedCall::default();
        let quoted = Value::from(call_id).to_string();
        for line in self.0.lines().filter(|line| line.contains(&quoted)) {
            let Ok(line) = serde_json::from_str::<Value>(line) else {
                continue;
            };
            let payload = &line["payload"];
            // Older versions have the item's fields in the event itself.
            let command = if payload["item"]["id"] == call_id {
                &payload["item"]
            } else {
                payload
            };
            if command["id"] != call_id && command["call_id"] != call_id {
                continue;
            }
            match payload["type"].as_str().unwrap_or_default() {
                "function_call" | "custom_tool_call" => {
                    let arguments: Value =
                        serde_json::from_str(payload["arguments"].as_str().unwrap_or(""))
                            .unwrap_or_default();
                    let workdir = arguments[WORKDIR].as_str().map(str::to_owned);
                    found = LoggedCall {
                        is_logged: true,
                        workdir,
                        ..LoggedCall::default()
                    };
                }
                "function_call_output" | "custom_tool_call_output" => {
                    found.result = Some(results::as_text("", &payload["output"]));
                }
                _ if command["exit_code"].is_i64() => {
                    found.exit_status = command["exit_code"].as_i64();
                    found.command_output = command["aggregated_output"]
                        .as_str()
                        .unwrap_or_default()
                        .to_owned();
                }
                _ => {}
            }
        }
        found
    }
}

impl LoggedCall {
    /// The result of a call that is over, and whether it failed.
    pub fn outcome(self) -> Option<(String, bool)> {
        let result = self.result?;
        let head: Vec<&str> = result.lines().take(4).collect();
        if head
            .iter()
            .any(|line| line.starts_with("Process running with session ID"))
        {
            let status = self.exit_status?;
            return Some((
                results::with_exit_status(status, &self.command_output),
                status != 0,
            ));
        }
        let has_succeeded = head
            .iter()
            .any(|line| ["Process exited with code 0", "Exit code: 0"].contains(line));
        Some((result, !has_succeeded))
    }
}
