//! Rules about when the work is done.

use std::collections::BTreeSet;

use snaffle_core::Layer;

use super::change::{Change, Rule, literal, member};
use super::corpus::{Corpus, commonest, nearly_all};
use super::draft::Draft;
use super::shapes::Feature;
use crate::Episode;
use crate::provenance::count_tasks;
use crate::suggest::rules_for_failing_checks;

/// A tool whose success finishes a task.
struct Finisher<'c> {
    tool: &'c str,
    /// It finishes only requests that lack this.
    unless: Option<&'c Feature>,
    support: usize,
}

/// The finishers, and how many solutions end with none of them.
fn finishers<'c>(corpus: &'c Corpus) -> (Vec<Finisher<'c>>, usize) {
    let finisher = |tool: &'c str| {
        let is_last = |solution: &&Episode| {
            solution
                .exchanges
                .iter()
                .position(|step| step.call.name == tool)
                == Some(solution.exchanges.len() - 1)
        };
        let (ending, going_on): (Vec<&Episode>, Vec<&Episode>) =
            corpus.calling(tool).into_iter().partition(is_last);
        let separates = |feature: &&Feature| {
            going_on.iter().all(|solution| feature.is_in(solution))
                && !ending.iter().any(|solution| feature.is_in(solution))
        };
        let unless = if going_on.is_empty() {
            None
        } else {
            Some(corpus.features.iter().find(separates)?)
        };
        (ending.len() >= 2).then_some(Finisher {
            tool,
            unless,
            support: ending.len(),
        })
    };
    let finishers: Vec<Finisher> = corpus.tools().into_iter().filter_map(finisher).collect();
    let others = corpus.solutions.len()
        - finishers
            .iter()
            .map(|finisher| finisher.support)
            .sum::<usize>();
    (finishers, others)
}

fn captures(finishers: &[Finisher]) -> Vec<Rule> {
    finishers
        .iter()
        .filter_map(|finisher| finisher.unless)
        .map(Feature::capture)
        .collect()
}

/// After a finishing call a weak model can only undo its work. If closing words carry nothing, the episode ends there.
pub(super) fn stop_when_done(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let (finishers, _) = finishers(corpus);
    let closings: Vec<&String> = corpus
        .solutions
        .iter()
        .filter_map(|solution| solution.closing.as_ref())
        .collect();
    // Without closing words, the environment ends the episode itself.
    if finishers.is_empty() {
        return None;
    }
    let (_, alike) = commonest(&closings)?;
    let exceptions: Vec<String> = (finishers.iter())
        .filter_map(|finisher| {
            Some(format!(
                "(tool == {} and {})",
                literal(finisher.tool),
                finisher.unless?.variable()
            ))
        })
        .collect();
    let mut terms: Vec<String> = exceptions
        .iter()
        .map(|exception| format!("not {exception}"))
        .collect();
    let rule = if nearly_all(alike, closings.len()) {
        Rule::new("done", "stop").set("message", "The request has been handled.")
    } else {
        terms.push("not result.failed".into());
        Rule::new("done", "result_hint").set(
            "text",
            "That completes the task. Reply now, with no further call.",
        )
    };
    let mut rules = captures(&finishers);
    rules.push(
        rule.set(
            "tools",
            finishers
                .iter()
                .map(|finisher| finisher.tool)
                .collect::<Vec<_>>(),
        )
        .set_some("when", (!terms.is_empty()).then(|| terms.join(" and ")))
        .because(
            finishers.iter().map(|finisher| finisher.support).sum(),
            "one of these calls was the last",
        ),
    );
    Change::of("finish once the work is done", Layer::Regulation, rules)
}

/// If every solution ends with a finishing call, a reply in words before one is a slip.
pub(super) fn keep_going(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let (finishers, others) = finishers(corpus);
    let support = corpus.solutions.len() - others;
    if !nearly_all(support, corpus.solutions.len()) {
        return None;
    }
    let done = finishers.iter().map(|finisher| match finisher.unless {
        Some(feature) => format!(
            "({} and not {})",
            member("called", finisher.tool),
            feature.variable()
        ),
        None => member("called", finisher.tool),
    });
    let mut rules = captures(&finishers);
    rules.push(
        Rule::new("keep-going", "require_call")
            .set(
                "when",
                format!(
                    "not ({})",
                    Vec::from_iter(done.collect::<BTreeSet<_>>()).join(" or ")
                ),
            )
            .set("retry", "silent")
            .because(support, "the work was not done before one of these calls"),
    );
    Change::of(
        "keep calling tools until the work is done",
        Layer::Realization,
        rules,
    )
}

/// Where failures end on a result of a check that successes get past, the agent is told to go on.
pub(super) fn check_before_finishing(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let history: Vec<&Episode> = corpus.evidence.history.iter().collect();
    let mut rules: Vec<Rule> = Vec::new();
    let support = count_tasks(history.iter().copied().filter(|episode| !episode.success));
    for table in rules_for_failing_checks(&history) {
        rules.push(Rule::from_table(table).because(
            support,
            "the agent failed, at times with this check still failing",
        ));
    }
    Change::of(
        "no finishing while a check fails",
        Layer::Realization,
        rules,
    )
}
