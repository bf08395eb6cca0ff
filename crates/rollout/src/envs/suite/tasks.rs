//! A suite's tasks file: JSON Lines, or one JSON list.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Map, Value};
use snaffle_core::{Call, Reply};

use crate::digest::digest;
use crate::{Fault, Split, Task, read_text};

const MAX_TASKS_BYTES: u64 = 256 << 20;

#[derive(Clone)]
pub(super) struct Entry {
    /// What the agent reads: the task without its reference solution.
    pub input: Value,
    pub reference: Option<Vec<Reply>>,
}

pub(super) fn read(path: &Path) -> Result<(Vec<Task>, HashMap<String, Entry>), Fault> {
    let text = read_text(path, MAX_TASKS_BYTES)?;
    let fault = |line: usize, cause: String| {
        Fault::new(format!("{}:{line}: {cause}", path.display()))
            .with_hint(r#"each line is an object such as {"id": "t1", "split": "train"}"#)
    };
    let (mut tasks, mut entries) = (Vec::new(), HashMap::new());
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
    let (mut line, mut counted) = (1, 0);
    while let Some(value) = values.next() {
        let value = value.map_err(|error| fault(error.line(), format!("this is not JSON: {error}")))?;
        line += text[counted..values.byte_offset()].matches('\n').count();
        counted = values.byte_offset();
        for object in if let Value::Array(all) = value { all } else { vec![value] } {
            let Value::Object(fields) = object else { return Err(fault(line, "a task must be an object".into())) };
            let (task, entry) = parse(fields).map_err(|cause| fault(line, cause))?;
            if entries.insert(task.id.clone(), entry).is_some() {
                return Err(fault(line, format!("the id `{}` is used twice", task.id)));
            }
            tasks.push(task);
        }
    }
    if tasks.is_empty() { Err(fault(1, "there are no tasks".into())) } else { Ok((tasks, entries)) }
}

fn parse(mut fields: Map<String, Value>) -> Result<(Task, Entry), String> {
    let name = |key: &str| match fields.get(key) {
        Some(Value::String(text)) if !text.trim().is_empty() => Ok(Some(text.trim().to_owned())),
        Some(Value::Number(number)) => Ok(Some(number.to_string())),
        None | Some(Value::Null | Value::String(_)) => Ok(None),
        Some(_) => Err(format!("`{key}` must be text or a number")),
    };
    let (id, family) = (name("id")?.ok_or("the task has no `id`")?, name("family")?);
    let split = match name("split")?.map(|split| split.to_lowercase()).as_deref() {
        Some("train") => Split::Train,
        Some("confirm") => Split::Confirm,
        Some("test") => Split::Test,
        Some(other) => return Err(format!("`{other}` is not a split; choose train, confirm or test")),
        // Two in five train, two confirm, one tests. A family stays together, so a near copy cannot leak.
        None => match u32::from_str_radix(&digest(family.as_ref().unwrap_or(&id))[..6], 16).unwrap_or(0) % 5 {
            0 | 1 => Split::Train,
            2 | 3 => Split::Confirm,
            _ => Split::Test,
        },
    };
    let reference = match fields.shift_remove("reference_replies") {
        None | Some(Value::Null) => None,
        Some(Value::Array(replies)) => Some(replies.iter().enumerate().map(reply).collect::<Result<_, _>>()?),
        Some(_) => return Err("`reference_replies` must be a list".into()),
    };
    Ok((Task::new(id, split, family.unwrap_or_default()), Entry { input: fields.into(), reference }))
}

fn reply((place, reply): (usize, &Value)) -> Result<Reply, String> {
    match (reply.as_str(), reply["name"].as_str()) {
        (Some(text), _) => Ok(Reply::text(text)),
        (_, Some(name)) => {
            let arguments = reply.get("arguments").cloned().unwrap_or(Map::new().into());
            Ok(Reply::calls(vec![Call::new(format!("ref{place:06}"), name, arguments)]))
        }
        _ => Err(r#"a reference reply is text, or {"name": ..., "arguments": ...}"#.into()),
    }
}
