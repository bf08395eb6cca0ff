//! A suite's tasks file: JSON Lines, or one JSON list.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Map, Value};
use snaffle_core::{Call, Reply};

use super::{marks, splits};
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
    let mut tasks = Vec::new();
    let mut entries = HashMap::new();
    let mut names_its_split = Vec::new();
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
    let mut line = 1;
    let mut counted = 0;
    while let Some(value) = values.next() {
        let value =
            value.map_err(|error| fault(error.line(), format!("this is not JSON: {error}")))?;
        line += text[counted..values.byte_offset()].matches('\n').count();
        counted = values.byte_offset();
        for object in if let Value::Array(all) = value {
            all
        } else {
            vec![value]
        } {
            let Value::Object(fields) = object else {
                return Err(fault(line, "a task must be an object".into()));
            };
            let Parsed {
                task,
                has_split,
                entry,
            } = parse(fields).map_err(|cause| fault(line, cause))?;
            names_its_split.push(has_split);
            if entries.insert(task.id.clone(), entry).is_some() {
                return Err(fault(line, format!("the id `{}` is used twice", task.id)));
            }
            tasks.push(task);
        }
    }
    if tasks.is_empty() {
        return Err(fault(1, "there are no tasks".into()));
    }
    let inputs: Vec<&Value> = tasks.iter().map(|task| &entries[&task.id].input).collect();
    marks::set(&mut tasks, &inputs);
    let total = tasks.len();
    let unsplit = tasks
        .iter_mut()
        .zip(names_its_split)
        .filter(|(_, has_split)| !has_split)
        .map(|(task, _)| task);
    splits::choose(unsplit.collect(), total);
    Ok((tasks, entries))
}

struct Parsed {
    task: Task,
    /// If not, the task's split is still to be chosen.
    has_split: bool,
    entry: Entry,
}

fn parse(mut fields: Map<String, Value>) -> Result<Parsed, String> {
    let name = |key: &str| match fields.get(key) {
        Some(Value::String(text)) if !text.trim().is_empty() => Ok(Some(text.trim().to_owned())),
        Some(Value::Number(number)) => Ok(Some(number.to_string())),
        None | Some(Value::Null | Value::String(_)) => Ok(None),
        Some(_) => Err(format!("`{key}` must be text or a number")),
    };
    let id = match name("id")? {
        Some(id) => id,
        None => name("task_id")?.ok_or("the task has no `id` or `task_id`")?,
    };
    let family = name("family")?.unwrap_or_default();
    let split = match name("split")?.map(|split| split.to_lowercase()).as_deref() {
        Some("train") => Some(Split::Train),
        Some("confirm" | "validation" | "val" | "dev") => Some(Split::Confirm),
        Some("test") => Some(Split::Test),
        Some(other) => {
            return Err(format!(
                "`{other}` is not a split; choose train, confirm (or validation, or dev) or test"
            ));
        }
        None => None,
    };
    let reference = match fields.shift_remove("reference_replies") {
        None | Some(Value::Null) => None,
        Some(Value::Array(replies)) => Some(
            replies
                .iter()
                .enumerate()
                .map(reply)
                .collect::<Result<_, _>>()?,
        ),
        Some(_) => return Err("`reference_replies` must be a list".into()),
    };
    Ok(Parsed {
        task: Task::new(id, split.unwrap_or(Split::Train), family),
        has_split: split.is_some(),
        entry: Entry {
            input: fields.into(),
            reference,
        },
    })
}

fn reply((place, reply): (usize, &Value)) -> Result<Reply, String> {
    match (reply.as_str(), reply["name"].as_str()) {
        (Some(text), _) => Ok(Reply::text(text)),
        (_, Some(name)) => {
            let arguments = reply.get("arguments").cloned().unwrap_or(Map::new().into());
            Ok(Reply::calls(vec![Call::new(
                format!("ref{place:06}"),
                name,
                arguments,
            )]))
        }
        _ => Err(r#"a reference reply is text, or {"name": ..., "arguments": ...}"#.into()),
    }
}
