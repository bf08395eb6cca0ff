//! The checks on an edit that cost no model call.

use std::sync::Arc;

use snaffle_core::{Harness, Layer, mentions};

use super::guards::weakened_guard;
use crate::episode::scalars;
use crate::provenance::count_tasks;
use crate::replay::Conditions;
use crate::{Edit, Episode, Evolution};

/// A rule that rests on one task is that task's answer in disguise.
const MIN_SUPPORT: usize = 2;
const MIN_LITERAL_CHARS: usize = 5;
/// Known solutions can be sloppy, so a rule may stand in the way of one in this many.
const SOLUTIONS_PER_CONFLICT: usize = 10;

/// The edited harness, or the reason to refuse it.
pub(crate) fn admit(
    edit: &Edit,
    incumbent: &Arc<Harness>,
    solutions: &[Episode],
    runs: &[Episode],
    conditions: &Conditions,
    evolution: &Evolution,
) -> Result<Arc<Harness>, String> {
    let max_bytes = evolution.max_bytes;
    let loaded = Harness::from_files(edit.files.clone());
    let candidate = Arc::new(loaded.map_err(|problems| format!("it does not load: {problems}"))?);
    let size = |harness: &Harness| harness.files().values().map(String::len).sum::<usize>();
    if size(&candidate) > max_bytes.max(size(incumbent)) {
        return Err(format!(
            "it makes the harness {} bytes, and the cap is {max_bytes}",
            size(&candidate)
        ));
    }
    let strays =
        |layer: &Layer| edit.support.is_none() && edit.layer.is_some_and(|own| own != *layer);
    if let Some(layer) = candidate.changed_layers(incumbent).into_iter().find(strays) {
        return Err(format!(
            "it changes the {layer} layer, which is not this round's"
        ));
    }
    if let Some(guard) = weakened_guard(&evolution.baseline, &candidate) {
        return Err(format!(
            "it changes the guard `{guard}`, which is the user's own"
        ));
    }
    if !has_support(edit, incumbent, &candidate, runs, conditions) {
        return Err(format!("fewer than {MIN_SUPPORT} tasks speak for it"));
    }
    if let Some((task, literal)) = find_literal(&added_text(incumbent, &candidate), solutions, runs)
    {
        return Err(format!(
            "it holds `{literal}`, which belongs to task {task} alone"
        ));
    }
    let is_blocked = |solution: &&Episode| {
        conditions.walk(&candidate, solution).is_none()
            && conditions.walk(incumbent, solution).is_some()
    };
    let blocked = solutions.iter().filter(is_blocked).count();
    if blocked * SOLUTIONS_PER_CONFLICT > solutions.len() {
        return Err(format!(
            "it would block {blocked} of {} known solutions",
            solutions.len()
        ));
    }
    Ok(candidate)
}

/// Whether enough tasks speak for an edit: by its own count, or else because it would change their episodes.
pub(crate) fn has_support(
    edit: &Edit,
    incumbent: &Arc<Harness>,
    candidate: &Arc<Harness>,
    runs: &[Episode],
    conditions: &Conditions,
) -> bool {
    let changed = || {
        count_tasks(
            runs.iter()
                .filter(|run| conditions.changes(incumbent, candidate, run)),
        )
    };
    edit.support.unwrap_or_else(changed) >= MIN_SUPPORT
}

/// The new lines that can act. A worked example is one task's by design, and evidence is never shown to the model.
pub(crate) fn added_text(incumbent: &Harness, candidate: &Harness) -> String {
    let mut added = String::new();
    for (path, text) in candidate.files() {
        let old = incumbent.files().get(path).map_or("", String::as_str);
        let mut in_example = false;
        for line in text.lines() {
            if line.starts_with("```") {
                in_example = !in_example && line.trim_start_matches('`').trim() == "example";
            } else if !in_example
                && !line.trim_start().starts_with("evidence")
                && !old.contains(line)
            {
                added.push_str(line);
                added.push('\n');
            }
        }
    }
    added
}

/// A value that one task passes to a tool, or an id in its request, and that no other task's text holds.
pub(crate) fn find_literal<'e>(
    text: &str,
    solutions: &'e [Episode],
    runs: &'e [Episode],
) -> Option<(&'e str, String)> {
    let episodes = || solutions.iter().chain(runs);
    let holds = |episode: &Episode, value: &str| {
        mentions(&episode.request, value)
            || episode
                .exchanges
                .iter()
                .any(|exchange| mentions(&exchange.result, value))
    };
    episodes().find_map(|episode| {
        let arguments = episode
            .exchanges
            .iter()
            .flat_map(|exchange| exchange.arguments());
        let ids = episode
            .request
            .split_whitespace()
            .map(|word| word.trim_matches(|letter: char| !letter.is_alphanumeric()));
        let ids = ids
            .filter(|word| word.contains(|letter: char| letter.is_ascii_digit() || letter == '@'))
            .map(str::to_owned);
        let mut values = arguments.flat_map(|(_, value)| scalars(value)).chain(ids);
        let literal = values.find(|value| {
            // A plain word could be anyone's.
            value.chars().count() >= MIN_LITERAL_CHARS
                && !value
                    .chars()
                    .all(|letter| letter.is_lowercase() || letter == '_')
                && mentions(text, value)
                && holds(episode, value)
                && !episodes().any(|other| other.task != episode.task && holds(other, value))
        });
        literal.map(|literal| (episode.task.as_str(), literal))
    })
}
