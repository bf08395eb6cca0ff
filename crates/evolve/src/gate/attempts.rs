//! The count of attempts that each task has judged. It belongs to the task, so no change to the agent, the model, the
//! baseline or the other tasks starts it again.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use snaffle_runner::{Environment, Fault, Task};
use snaffle_store::Store;

const ATTEMPTS: &str = "attempts";

#[derive(Serialize, Deserialize)]
struct Entry {
    /// A digest of all that was compared, and how.
    question: String,
    marks: Vec<String>,
}

pub(super) struct Attempt {
    /// From 1: one more than the latest attempt on any of its tasks.
    pub number: usize,
    /// Its place in the ledger.
    place: usize,
}

/// All the marks by which these tasks are recognised.
pub(crate) fn marks(env: &dyn Environment, tasks: &[Task]) -> Vec<String> {
    tasks.iter().flat_map(|task| task.marks_in(env)).collect()
}

fn entries(store: &Store) -> Result<Vec<Entry>, Fault> {
    store
        .ledger(ATTEMPTS)?
        .into_iter()
        .map(|entry| serde_json::from_value(entry).map_err(Fault::new))
        .collect()
}

/// The number of the last of these entries.
fn last_number(entries: &[Entry]) -> usize {
    let mut latest: HashMap<&str, usize> = HashMap::new();
    let mut number = 0;
    for entry in entries {
        number = 1 + entry
            .marks
            .iter()
            .filter_map(|mark| latest.get(mark.as_str()))
            .max()
            .unwrap_or(&0);
        latest.extend(entry.marks.iter().map(|mark| (mark.as_str(), number)));
    }
    number
}

/// The number that a new attempt on tasks with these marks would get.
pub(crate) fn next_attempt(store: &Store, marks: Vec<String>) -> Result<usize, Fault> {
    let mut entries = entries(store)?;
    entries.push(Entry {
        question: String::new(),
        marks,
    });
    Ok(last_number(&entries))
}

impl Attempt {
    /// The latest attempt that asked this question.
    pub fn find(store: &Store, question: &str) -> Result<Option<Self>, Fault> {
        let entries = entries(store)?;
        let place = entries.iter().rposition(|entry| entry.question == question);
        Ok(place.map(|place| Self {
            number: last_number(&entries[..=place]),
            place,
        }))
    }

    /// Call it before any task is played, so that a restart cannot take an attempt back.
    pub fn begin(store: &Store, question: &str, marks: Vec<String>) -> Result<Self, Fault> {
        store.append_ledger(
            ATTEMPTS,
            &json!(Entry {
                question: question.to_owned(),
                marks
            }),
        )?;
        // Reading it back gives two commands that begin at once different numbers.
        Self::find(store, question)?.ok_or_else(|| Fault::new("the store has lost an attempt"))
    }

    /// Records the scores that the attempt ended with. False if it has already ended with others, as when another
    /// command has played its episodes again since.
    pub fn conclude(&self, store: &Store, scores: &str) -> Result<bool, Fault> {
        let key = format!("attempt {}", self.place);
        if let Some(earlier) = store.ledger(&key)?.first() {
            return Ok(earlier == scores);
        }
        store.append_ledger(&key, &json!(scores))?;
        Ok(true)
    }
}
