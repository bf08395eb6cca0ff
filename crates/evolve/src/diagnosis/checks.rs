//! Checks that still fail when an episode ends.
//!
//! No tool says which of its answers are bad news. Successes do: they meet such an answer, act, and check again until it
//! has gone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::tools::{ToolKind, kind_of};
use crate::episode::scalars;
use crate::{Episode, Exchange};

/// A longer result is a document, and no verdict.
const MAX_STATUS_CHARS: usize = 200;
/// What holds for fewer tasks may be about one of them.
const MIN_TASKS: usize = 2;

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9]+(?:[.,][0-9]+)*").expect("a valid pattern"));
static BAD_NEWS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:fail(?:s|ed|ing)?|cannot|can't|unable)\b").expect("a valid pattern")
});

/// A reading tool's brief answer, with `0` for each number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Status {
    pub tool: String,
    pub words: String,
}

impl Status {
    fn of(exchange: &Exchange) -> Option<Self> {
        let result = exchange.result.trim();
        let is_brief = !result.is_empty() && result.chars().nth(MAX_STATUS_CHARS).is_none();
        let echoes_an_argument = || {
            exchange
                .arguments()
                .flat_map(|(_, value)| scalars(value))
                .any(|value| result.contains(&value))
        };
        (is_brief && !exchange.failed() && !echoes_an_argument()).then(|| Self {
            tool: exchange.call.name.clone(),
            words: NUMBER.replace_all(result, "0").into_owned(),
        })
    }

    /// A regular expression for the results that have this status.
    pub fn pattern(&self) -> String {
        format!(
            r"^\s*{}\s*$",
            regex::escape(&self.words).replace('0', "[0-9][0-9.,]*")
        )
    }
}

/// The statuses of one episode.
#[derive(Clone, Debug, Default)]
pub(crate) struct Statuses {
    /// Each tool's last, where that was a status.
    pub last: Vec<Status>,
    /// Those that a later call of the same tool replaced.
    passed: BTreeSet<Status>,
}

impl Statuses {
    pub fn of(episode: &Episode) -> Self {
        let mut last: BTreeMap<&str, Option<Status>> = BTreeMap::new();
        let mut passed = BTreeSet::new();
        for exchange in episode
            .exchanges
            .iter()
            .filter(|exchange| kind_of(&exchange.call.name) == ToolKind::Reads)
        {
            passed.extend(
                last.insert(&exchange.call.name, Status::of(exchange))
                    .flatten(),
            );
        }
        Self {
            last: last.into_values().flatten().collect(),
            passed,
        }
    }
}

/// For one status, the tasks in which each thing happened.
#[derive(Default)]
struct Record {
    ended_a_success: BTreeSet<String>,
    ended_a_failure: BTreeSet<String>,
    passed_by_a_success: BTreeSet<String>,
}

#[derive(Default)]
pub(crate) struct Checks(BTreeMap<Status, Record>);

impl Checks {
    pub fn add(&mut self, task: &str, success: bool, statuses: &Statuses) {
        for status in &statuses.last {
            let record = self.0.entry(status.clone()).or_default();
            let tasks = if success {
                &mut record.ended_a_success
            } else {
                &mut record.ended_a_failure
            };
            tasks.insert(task.to_owned());
        }
        if success {
            for status in &statuses.passed {
                self.0
                    .entry(status.clone())
                    .or_default()
                    .passed_by_a_success
                    .insert(task.to_owned());
            }
        }
    }

    /// Whether the status is bad news, by the tasks other than `except`.
    pub fn is_failing(&self, status: &Status, except: Option<&str>) -> bool {
        let Some(record) = self.0.get(status) else {
            return false;
        };
        let count = |tasks: &BTreeSet<String>| {
            tasks.len() - usize::from(except.is_some_and(|task| tasks.contains(task)))
        };
        let says_so = BAD_NEWS.is_match(&status.words)
            && count(&record.ended_a_failure) + count(&record.passed_by_a_success) >= MIN_TASKS;
        count(&record.ended_a_success) == 0
            && (count(&record.passed_by_a_success) >= MIN_TASKS || says_so)
    }

    /// The bad news that has ended failures in enough tasks to be worth a rule.
    pub fn failing(&self) -> impl Iterator<Item = &Status> {
        let common = self
            .0
            .iter()
            .filter(|(_, record)| record.ended_a_failure.len() >= MIN_TASKS);
        common
            .map(|(status, _)| status)
            .filter(|status| self.is_failing(status, None))
    }
}
