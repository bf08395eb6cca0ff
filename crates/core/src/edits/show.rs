//! Showing the model the true lines. They come without numbers, which it would copy.

use std::collections::HashMap;
use std::ops::Range;

use super::escapes::Reading;
use super::hunk::places;
use super::likeness;
use super::locate::{Index, solid_lines};
use crate::shorten;
use crate::workspace::GAP;

const MAX_BYTES: usize = 3000;
const MAX_LINE_CHARS: usize = 300;
const MAX_PLACES: usize = 5;
const MAX_LINES_OF_PLACE: usize = 40;
const CONTEXT_LINES: usize = 3;
/// How many misquoted lines are looked for, and how much a line must resemble one.
const MAX_SOUGHT_LINES: usize = 4;
const MIN_LIKENESS: f64 = 0.4;

pub(super) fn several(path: &str, index: &Index, starts: &[usize], length: usize) -> String {
    let count = starts.len();
    let places = excerpts(index, around(starts, length));
    format!(
        "The text to replace is in {count} places in {path}. Quote enough lines around it to single one out.\n{places}"
    )
}

pub(super) fn several_alike(path: &str, index: &Index, starts: &[usize], length: usize) -> String {
    format!(
        "The text to replace is not in {path} exactly, and resembles {} places. Copy one, with enough lines around it to \
         single it out.\n{}",
        starts.len(),
        excerpts(index, around(starts, length))
    )
}

pub(super) fn overlapping(path: &str, index: &Index, starts: &[usize]) -> String {
    let places = excerpts(index, around(starts, CONTEXT_LINES));
    format!(
        "The hunks for {path} overlap, or have no place of their own. Make them one, copied from:\n{places}"
    )
}

/// For an old text that is not in the file under any of its readings.
pub(super) fn missing(path: &str, index: &Index, readings: &[Reading]) -> String {
    let known_lines = |reading: &&Reading| {
        solid_lines(reading.old.lines())
            .iter()
            .filter(|line| index.solid.contains(line))
            .count()
    };
    let Some(reading) = readings.iter().rev().max_by_key(known_lines) else {
        return String::new();
    };
    let old = solid_lines(reading.old.lines());
    let new = solid_lines(reading.new.lines());
    if let [place] = places(&index.solid, &new)[..]
        && places(&index.solid, &old).is_empty()
    {
        let lines = excerpts(
            index,
            around(&[index.positions[place]], reading.new.lines().count()),
        );
        return format!(
            "The text to replace is not in {path}, which already has the new text.\n{lines}"
        );
    }
    let mut ranges = Vec::new();
    let best_start = best_alignment(index, &old);
    for line in old
        .iter()
        .filter(|line| !index.solid.contains(line))
        .take(MAX_SOUGHT_LINES)
    {
        ranges.extend(around(&most_like(index, line, best_start), 1));
    }
    if let Some(start) = best_start {
        ranges.extend(around(
            &[index.positions[start]],
            reading.old.lines().count(),
        ));
    }
    if ranges.is_empty() {
        return format!(
            "The text to replace is not in {path}, nor is anything like it. Read the file again."
        );
    }
    format!(
        "The text to replace is not in {path}. Copy it exactly from the file, which has:\n{}",
        excerpts(index, ranges)
    )
}

/// Where among the solid lines the old text would start if most of its true lines were in place.
fn best_alignment(index: &Index, old: &[String]) -> Option<usize> {
    let mut offsets: HashMap<&str, usize> = HashMap::new();
    for (offset, line) in old.iter().enumerate() {
        offsets.entry(line).or_insert(offset);
    }
    let mut votes = vec![0; index.solid.len()];
    for (place, line) in index.solid.iter().enumerate() {
        if let Some(offset) = offsets.get(line.as_str()) {
            votes[place.saturating_sub(*offset)] += line.len();
        }
    }
    // A bracket or two are everywhere.
    (0..votes.len())
        .rev()
        .max_by_key(|start| votes[*start])
        .filter(|start| votes[*start] > 4)
}

/// The line that is most like `wanted`, or has it as a part. Of equals, the one nearest to `near`.
fn most_like(index: &Index, wanted: &str, near: Option<usize>) -> Vec<usize> {
    let mut best = Vec::new();
    let mut best_score = MIN_LIKENESS;
    for (place, line) in index.solid.iter().enumerate() {
        let distance = near.map_or(0, |near| near.abs_diff(place)).min(100) as f64;
        let score = if line.contains(wanted) {
            1.0
        } else {
            likeness(line, wanted)
        } - distance / 1000.0;
        if score > best_score {
            best_score = score;
            best = vec![index.positions[place]];
        }
    }
    best
}

fn around(starts: &[usize], length: usize) -> Vec<Range<usize>> {
    let length = length.min(MAX_LINES_OF_PLACE / starts.len().clamp(1, MAX_PLACES));
    starts
        .iter()
        .take(MAX_PLACES)
        .map(|start| start.saturating_sub(CONTEXT_LINES)..start + length + CONTEXT_LINES)
        .collect()
}

/// The lines of `ranges` in the file's order. If they are too many, those of the first ranges.
fn excerpts(index: &Index, ranges: Vec<Range<usize>>) -> String {
    let mut chosen = std::collections::BTreeSet::new();
    let mut bytes = 0;
    for number in ranges.into_iter().flatten() {
        let Some(line) = index.lines.get(number).filter(|line| **line != GAP) else {
            continue;
        };
        if bytes < MAX_BYTES && chosen.insert(number) {
            bytes += line.len().min(MAX_LINE_CHARS) + 4;
        }
    }
    let numbers: Vec<usize> = chosen.into_iter().collect();
    let mut text = String::new();
    for run in numbers.chunk_by(|one, next| one + 1 == *next) {
        if index.file.is_numbered {
            text += &format!("From line {}:\n", run[0] + 1);
        }
        let lines: Vec<String> = run
            .iter()
            .map(|number| shorten(index.lines[*number], MAX_LINE_CHARS))
            .collect();
        text += &format!("```\n{}\n```\n", lines.join("\n"));
    }
    text.trim_end().to_owned()
}
