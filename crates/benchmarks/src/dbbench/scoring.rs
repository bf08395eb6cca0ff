//! The benchmark's two tests: a hash of the table for writes, and lenient matching for reads.

use std::collections::BTreeSet;

use md5::{Digest, Md5};
use serde_json::Value;

use super::python;

const TOLERANCE: f64 = 0.01;
const ZEROES: [&str; 9] = [
    "",
    "none",
    "null",
    "undefined",
    "nan",
    "inf",
    "infinity",
    "-inf",
    "-infinity",
];

/// `rows` holds the cells that are not NULL.
pub(super) fn table_hash(rows: &[Vec<String>]) -> String {
    let md5 = |text: String| format!("{:x}", Md5::digest(text));
    let mut prefixes: Vec<String> = rows
        .iter()
        .map(|cells| md5(cells.join(","))[..5].to_owned())
        .collect();
    prefixes.sort();
    md5(prefixes.join(","))
}

pub(super) fn answers_match(given: &Value, labels: &[String]) -> bool {
    let given = match given {
        Value::Array(items) => items.iter().map(python::str).collect(),
        Value::String(text) => python::parse_list(text).unwrap_or_else(|| vec![text.clone()]),
        other => vec![python::str(other)],
    };
    let normalised = |answers: &[String]| {
        answers
            .iter()
            .map(|answer| normalise(answer))
            .collect::<Vec<_>>()
    };
    let given = normalised(&given);
    let labels = normalised(labels);
    match (sorted_numbers(&given), sorted_numbers(&labels)) {
        (Some(given), Some(labels)) => {
            given.len() == labels.len()
                && given
                    .iter()
                    .zip(labels)
                    .all(|(a, b)| (a - b).abs() <= TOLERANCE)
        }
        _ => BTreeSet::from_iter(given) == BTreeSet::from_iter(labels),
    }
}

fn normalise(answer: &str) -> String {
    let answer = answer.trim().trim_matches(['\'', '"']);
    if let Some(percentage) = answer.strip_suffix('%') {
        return percentage.to_owned();
    }
    let bracketed = answer.starts_with('[') || answer.ends_with(']');
    let answer = if bracketed {
        answer.to_owned()
    } else {
        answer.replace(',', "")
    };
    if ZEROES.contains(&answer.to_lowercase().as_str()) {
        "0".to_owned()
    } else {
        answer
    }
}

/// If two lists can be paired off within a tolerance at all, they can be in sorted order.
fn sorted_numbers(answers: &[String]) -> Option<Vec<f64>> {
    let mut numbers: Vec<f64> = answers
        .iter()
        .map(|answer| answer.trim().parse().ok())
        .collect::<Option<_>>()?;
    numbers.sort_by(f64::total_cmp);
    Some(numbers)
}
