//! Turning a `tool_response` into the text that the model sees, which is what rules read.

use serde_json::Value;

pub fn as_text(tool: &str, response: &Value) -> String {
    match response {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(blocks) if blocks.iter().all(|block| block["type"].is_string()) => blocks
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n"),
        Value::Object(_) => from_fields(tool, response).unwrap_or_else(|| response.to_string()),
        other => other.to_string(),
    }
}

/// Whether a response says of itself that the call failed.
pub fn is_error(response: &Value) -> bool {
    response["isError"] == true
        || response["is_error"] == true
        || response["interrupted"] == true
        || exit_status(response).is_some_and(|status| status != 0)
}

/// A command's result, as Codex shows it to the model.
pub fn with_exit_status(status: i64, output: &str) -> String {
    format!("Process exited with code {status}\nOutput:\n{output}")
}

fn exit_status(response: &Value) -> Option<i64> {
    response["exit_code"]
        .as_i64()
        .or(response["exitCode"].as_i64())
}

fn from_fields(tool: &str, response: &Value) -> Option<String> {
    if response["stdout"].is_string() || exit_status(response).is_some() {
        return Some(from_command(response));
    }
    if let Some(content) = response["file"]["content"].as_str() {
        let first = response["file"]["startLine"].as_u64().unwrap_or(1);
        let lines = content.split('\n').zip(0..).map(|(line, place)| {
            format!(
                "{}\t{}",
                first.saturating_add(place),
                line.strip_suffix('\r').unwrap_or(line)
            )
        });
        let mut lines: Vec<String> = lines.collect();
        let left = response["file"]["totalLines"]
            .as_u64()
            .unwrap_or(0)
            .saturating_sub(lines.len() as u64);
        // The start of a file must not pass for the whole.
        if first == 1 && left > 1 {
            lines.push(format!("[{left} more lines]"));
        }
        return Some(lines.join("\n"));
    }
    if response["type"] == "file_unchanged" {
        return Some("File unchanged since last read.".into());
    }
    if response["file"]["base64"].is_string() {
        return Some(format!("({})", response["type"].as_str().unwrap_or("file")));
    }
    if let Some(path) = response["filePath"].as_str()
        && ["Edit", "MultiEdit", "Write"].contains(&tool)
    {
        let mut text = match response["type"].as_str() {
            Some("create") => format!("File created successfully at: {path}"),
            _ => format!("The file {path} has been updated successfully."),
        };
        if response["userModified"] == true {
            text += " The user modified your proposed changes before accepting them.";
        }
        return Some(text);
    }
    if let Some(paths) = response["filenames"].as_array()
        && response["content"].is_null()
    {
        return Some(
            paths
                .iter()
                .filter_map(Value::as_str)
                .collect::<Vec<_>>()
                .join("\n"),
        );
    }
    // A sub-agent's report, an MCP server's answer, or the lines that a search has found.
    response
        .get("content")
        .map(|content| as_text(tool, content))
}

fn from_command(response: &Value) -> String {
    if let Some(task) = response["backgroundTaskId"].as_str() {
        return format!("Command running in background with ID: {task}.");
    }
    let mut lines = Vec::new();
    if let Some(status) = exit_status(response).filter(|status| *status != 0) {
        lines.push(format!("Exit code {status}"));
    }
    if let Some(path) = response["persistedOutputPath"].as_str() {
        lines.push(format!(
            "<persisted-output>\nOutput too large. Full output saved to: {path}"
        ));
    }
    for stream in ["stdout", "output", "stderr"] {
        lines.extend(
            response[stream]
                .as_str()
                .filter(|text| !text.is_empty())
                .map(str::to_owned),
        );
    }
    if lines.is_empty() {
        "(Bash completed with no output)".into()
    } else {
        lines.join("\n")
    }
}
