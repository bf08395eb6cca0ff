//! Recognising a suite's tasks by what they say, so that renaming or reordering them, or adding a field, makes no new task.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use crate::Task;

/// The fields that file a task, and say nothing of it.
const LABELS: [&str; 4] = ["id", "task_id", "split", "family"];
/// Shorter texts turn up in unrelated tasks.
const MIN_TEXT_BYTES: usize = 16;
const TEXTS_PER_TASK: usize = 2;

/// Marks each task by its whole content and by its longest texts, where no other task has the same.
pub(super) fn set(tasks: &mut [Task], inputs: &[&Value]) {
    let candidates: Vec<(String, BTreeSet<&str>)> =
        inputs.iter().map(|input| describe(input)).collect();
    let mut holders: HashMap<&str, usize> = HashMap::new();
    for (content, texts) in &candidates {
        for text in texts.iter().copied().chain([content.as_str()]) {
            *holders.entry(text).or_default() += 1;
        }
    }
    for (task, (content, texts)) in tasks.iter_mut().zip(&candidates) {
        let mut own_texts: Vec<&str> = texts
            .iter()
            .copied()
            .filter(|text| holders[text] == 1)
            .collect();
        own_texts.sort_by_key(|text| Reverse(text.len()));
        for text in own_texts.iter().take(TEXTS_PER_TASK) {
            task.mark_by(text);
        }
        if holders[content.as_str()] == 1 {
            task.mark_by(content);
        }
        // Its agent must know it by little more than its id.
        if own_texts.is_empty() {
            task.mark_by(&format!("id {}", task.id));
        }
    }
}

/// A task's content as one text, and the long texts in it.
fn describe(input: &Value) -> (String, BTreeSet<&str>) {
    let mut content = serde_json::Map::new();
    let mut texts = BTreeSet::new();
    for (name, value) in input
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| !LABELS.contains(&name.as_str()))
    {
        content.insert(name.clone(), value.clone());
        collect_texts(value, &mut texts);
    }
    let mut content = Value::Object(content);
    content.sort_all_objects();
    (content.to_string(), texts)
}

fn collect_texts<'v>(value: &'v Value, texts: &mut BTreeSet<&'v str>) {
    match value {
        Value::String(text) if text.len() >= MIN_TEXT_BYTES => {
            texts.insert(text);
        }
        Value::Array(items) => {
            for item in items.iter() {
                collect_texts(item, texts);
            }
        }
        Value::Object(fields) => {
            for field in fields.values() {
                collect_texts(field, texts);
            }
        }
        _ => {}
    }
}
