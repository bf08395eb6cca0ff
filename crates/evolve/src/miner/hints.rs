//! Hints from errors that were later fixed.

use std::collections::{BTreeMap, BTreeSet};

use snaffle_core::{Layer, mentions};

use super::change::{Change, Rule, verbatim};
use super::corpus::Corpus;
use super::draft::Draft;
use crate::episode::scalars;
use crate::{Episode, Exchange};

const SIGNATURE_WORDS: usize = 5;
const MAX_HINTS: usize = 4;

pub(super) fn error_hints(corpus: &Corpus, _: &Draft) -> Option<Change> {
    // By tool and error, then by advice: the tasks in which following it ended the error.
    let mut cures: BTreeMap<(&str, String), BTreeMap<String, BTreeSet<&str>>> = BTreeMap::new();
    for episode in corpus.evidence.history {
        for (step, failure) in episode
            .exchanges
            .iter()
            .enumerate()
            .filter(|(_, exchange)| exchange.failed())
        {
            if let Some((error, advice)) = signature(&failure.result).zip(cure(episode, step)) {
                cures
                    .entry((&failure.call.name, error))
                    .or_default()
                    .entry(advice)
                    .or_default()
                    .insert(&episode.task);
            }
        }
    }
    let rule = |((tool, error), advice): ((&str, String), BTreeMap<String, BTreeSet<&str>>)| {
        let (advice, tasks) = advice.into_iter().max_by_key(|(_, tasks)| tasks.len())?;
        let words: Vec<String> = error
            .split(|letter: char| !letter.is_alphanumeric())
            .map(str::to_lowercase)
            .collect();
        let name = words
            .into_iter()
            .filter(|word| word.len() > 1)
            .collect::<Vec<_>>()
            .join("-");
        (tasks.len() >= 2).then(|| {
            Rule::new(format!("{tool}-{name}"), "result_hint")
                .set("tools", vec![tool])
                .set("when", "result.failed")
                .set("pattern", regex::escape(&error))
                .set("text", verbatim(&advice))
                .because(tasks.len(), "this error went away when the model did so")
        })
    };
    let mut rules: Vec<Rule> = cures.into_iter().filter_map(rule).collect();
    rules.sort_by_key(|rule| std::cmp::Reverse(rule.support));
    rules.truncate(MAX_HINTS);
    Change::of(
        "hints for errors that were fixed before",
        Layer::Regulation,
        rules,
    )
}

/// The first run of plain words in an error. What is quoted or numbered belongs to one task.
fn signature(error: &str) -> Option<String> {
    let is_plain = |word: &&str| {
        word.trim_end_matches([':', '.'])
            .chars()
            .all(char::is_alphabetic)
    };
    let words: Vec<&str> = error
        .lines()
        .next()?
        .split(' ')
        .skip_while(|word| !is_plain(word))
        .collect();
    let plain: Vec<&str> = words
        .into_iter()
        .take_while(is_plain)
        .take(SIGNATURE_WORDS)
        .collect();
    (plain.len() >= 2).then(|| plain.join(" "))
}

/// What the model did between this failure and the same tool's next success, as advice.
fn cure(episode: &Episode, step: usize) -> Option<String> {
    let failure = &episode.exchanges[step];
    let later = &episode.exchanges[step + 1..];
    let tool = &failure.call.name;
    let place = later
        .iter()
        .position(|exchange| exchange.call.name == *tool)
        .filter(|&place| !later[place].failed())?;
    if let Some(between) = later[..place].iter().rfind(|exchange| !exchange.failed()) {
        return Some(format!(
            "Call {} first, then {tool} again.",
            between.call.name
        ));
    }
    let (argument, value) = later[place]
        .arguments()
        .find(|(name, value)| failure.call.argument(name) != Some(value))?;
    let Some(wrong) = failure.call.argument(argument) else {
        return Some(format!("Give `{argument}` too."));
    };
    let wrong = scalars(wrong).concat();
    let right = scalars(value).concat();
    let in_result = |earlier: &Exchange| !earlier.failed() && mentions(&earlier.result, &right);
    if mentions(&episode.request, &right) {
        Some(format!("Copy `{argument}` exactly from the request."))
    } else if episode.exchanges[..step].iter().any(in_result) {
        Some(format!("Copy `{argument}` exactly from an earlier result."))
    } else {
        let mark = ['`', '"', '\'']
            .into_iter()
            .find(|mark| right.matches(*mark).count() > wrong.matches(*mark).count())?;
        Some(format!(
            "In `{argument}`, put {mark} on both sides of each name that has a space or a sign in it."
        ))
    }
}
