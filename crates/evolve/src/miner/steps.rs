//! Telling the model which step comes next, so that the guards seldom have to refuse. A model whose write was refused
//! tends to make the look-up that it is asked for, and then to report the write as done.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use snaffle_core::Layer;

use super::change::{Change, Rule, member, verbatim};
use super::corpus::{Corpus, ENOUGH, commonest, nearly_all};
use super::draft::Draft;
use super::shapes::Feature;
use crate::looking::only_reads;

/// The look-up with which solutions begin, if their request holds a kind of value.
struct Opening<'c> {
    feature: &'c Feature,
    reader: &'c str,
    support: usize,
}

fn opening<'c>(corpus: &Corpus<'c>, feature: &'c Feature) -> Option<Opening<'c>> {
    let solutions = corpus
        .solutions
        .iter()
        .filter(|solution| feature.is_in(solution));
    let first_tools: Vec<&str> = solutions
        .filter_map(|solution| Some(solution.exchanges.first()?.call.name.as_str()))
        .collect();
    let (reader, support) = commonest(first_tools.iter().copied())?;
    let is_usual = support >= ENOUGH && nearly_all(support, first_tools.len());
    (is_usual && only_reads(reader)).then_some(Opening {
        feature,
        reader,
        support,
    })
}

/// A request gets one card at most: that of the commonest kind of value which it holds.
pub(super) fn first_step(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let mut openings: Vec<Opening> = corpus
        .features
        .iter()
        .filter_map(|feature| opening(corpus, feature))
        .collect();
    openings.sort_by_key(|opening| Reverse(opening.support));
    let mut rules = Vec::new();
    let mut readers = BTreeSet::new();
    let mut and_no_other = String::new();
    for Opening {
        feature,
        reader,
        support,
    } in openings
    {
        if !readers.insert(reader) {
            continue;
        }
        let text = format!(
            "Call only {} first, and wait for its result.",
            verbatim(reader)
        );
        let card = Rule::new(format!("begin-with-{reader}"), "context_card")
            .set("when", feature.variable() + &and_no_other)
            .set("text", text)
            .because(support, format!("such a request began with {reader}"));
        rules.extend([feature.capture(), card]);
        and_no_other += &format!(" and not {}", feature.variable());
    }
    Change::of("name the first look-up", Layer::Contract, rules)
}

/// After a look-up that no solution ends with, the model hears that the work is still to be done, and by which tools.
pub(super) fn next_step(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let mut when = "not result.failed".to_owned();
    for writer in corpus.tools().into_iter().filter(|tool| !only_reads(tool)) {
        when += &format!(" and not {}", member("called", writer));
    }
    let mut rules = Vec::new();
    for reader in corpus.tools().into_iter().filter(|tool| only_reads(tool)) {
        let callers = corpus.calling(reader);
        if callers.len() < ENOUGH || callers.iter().any(|solution| solution.ends_with(reader)) {
            continue;
        }
        let followers: BTreeSet<&str> = callers
            .iter()
            .flat_map(|solution| solution.exchanges.windows(2))
            .filter(|pair| pair[0].call.name == reader)
            .map(|pair| pair[1].call.name.as_str())
            .collect();
        let (ways_out, ways_on): (Vec<&str>, Vec<&str>) = followers
            .into_iter()
            .partition(|tool| corpus.is_way_out(tool));
        if ways_on.is_empty() {
            continue;
        }
        let mut text = format!(
            "Nothing has changed yet. Now make the call that the request needs: {}.",
            ways_on.join(" or ")
        );
        if let Some(way_out) = ways_out.first() {
            text += &format!(" If the policy forbids it, call {way_out}.");
        }
        rules.push(
            Rule::new(format!("after-{reader}"), "result_hint")
                .set("tools", vec![reader])
                .set("when", when.as_str())
                .set("text", verbatim(&text))
                .because(
                    callers.len(),
                    format!("one of these calls followed {reader}"),
                ),
        );
    }
    Change::of(
        "name the calls that follow a look-up",
        Layer::Regulation,
        rules,
    )
}
