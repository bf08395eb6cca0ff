//! The built-in proposer. It needs no model and knows no environment: each idea is a pattern that it looks for
//! across solved training episodes, and turns into rules.

mod cards;
mod change;
mod corpus;
mod draft;
mod examples;
mod finish;
mod grounding;
mod hints;
mod order;
mod records;
mod shapes;
mod suggest;
mod template;

use std::collections::BTreeMap;

use async_trait::async_trait;
use snaffle_rollout::Fault;

use self::change::Change;
use self::corpus::Corpus;
use self::draft::Draft;
use crate::{Edit, Evidence, Proposer};

type Idea = fn(&Corpus, &Draft) -> Option<Change>;

/// Examples go first, since until a model acts there is nothing to guard. Rules that hold it back go before
/// those that push it to act, which alone add wrong writes.
const IDEAS: [Idea; 19] = [
    examples::by_kind,
    |corpus, draft| guarded(examples::by_kind(corpus, draft)?, corpus, draft),
    for_queries,
    examples::fixed,
    |corpus, draft| guarded(examples::fixed(corpus, draft)?, corpus, draft),
    for_talkers,
    |corpus, draft| guarded(for_talkers(corpus, draft)?, corpus, draft),
    finish::stop_when_done,
    cards::quoted_names,
    grounding::grounded_arguments,
    order::prerequisites,
    records::record_guards,
    grounding::unrelated_tools,
    order::once_only,
    finish::keep_going,
    order::no_repeats,
    hints::error_hints,
    cards::opening_probe,
    examples::doubled,
];

/// A rule that was useless alone may pay once another has been kept.
const PASSES: usize = 2;

/// Derives worked examples and rules from solved training episodes.
#[derive(Default)]
pub struct Miner {
    draft: Option<Draft>,
    /// How many ideas have had their turn, over all passes.
    turns: usize,
    /// For each idea that was proposed, the version of the harness that it was tried on.
    tried_on: BTreeMap<usize, String>,
    /// The draft with the last proposal in it.
    proposed: Option<Draft>,
}

#[async_trait]
impl Proposer for Miner {
    async fn propose(&mut self, evidence: Evidence<'_>) -> Result<Option<Edit>, Fault> {
        if let Some(proposed) = self.proposed.take().filter(|_| evidence.trials.last().is_some_and(|trial| trial.kept))
        {
            self.draft = Some(proposed);
        }
        let draft = self.draft.get_or_insert_with(|| Draft::new(evidence.harness));
        let corpus = Corpus::new(evidence);
        if !evidence.stale.is_empty() && self.turns == 0 {
            // What held before is mined again in one edit, and nothing else is tried.
            self.turns = PASSES * IDEAS.len();
            let change = mending(&corpus, draft);
            return Ok(draft.with(&change).map(|next| Edit {
                layer: None,
                ..Edit::new(change.title, change.layer, change.support, next.files())
            }));
        }
        while self.turns < PASSES * IDEAS.len() {
            let place = self.turns % IDEAS.len();
            self.turns += 1;
            if self.tried_on.get(&place).is_some_and(|version| version == evidence.harness.version()) {
                continue;
            }
            let Some(change) = IDEAS[place](&corpus, draft) else { continue };
            let Some(next) = draft.with(&change) else { continue };
            self.tried_on.insert(place, evidence.harness.version().to_owned());
            let edit = Edit::new(change.title, change.layer, change.support, next.files());
            self.proposed = Some(next);
            return Ok(Some(edit));
        }
        Ok(None)
    }
}

fn mending(corpus: &Corpus, draft: &Draft) -> Change {
    let stale = corpus.evidence.stale;
    let mut changes: Vec<Change> = IDEAS.iter().filter_map(|idea| idea(corpus, draft)).collect();
    let examples = changes.iter_mut().find_map(|change| change.examples.take()).filter(|_| stale.contains("skill"));
    let is_needed =
        |rule: &change::Rule| stale.contains(rule.mechanism()) || ["capture", "remember"].contains(&rule.mechanism());
    let rules = changes.into_iter().flat_map(|change| change.rules).filter(is_needed).collect();
    Change {
        title: "mend the rules that drifted".into(),
        layer: snaffle_core::Layer::Skills,
        support: corpus.solutions.len(),
        rules,
        examples,
    }
}

/// Where calls are written in a query language, an episode fails if any of several things does: the names, the order,
/// or the last step. No one change then wins alone, so they are tried together.
fn for_queries(corpus: &Corpus, draft: &Draft) -> Option<Change> {
    let names = cards::quoted_names(corpus, draft)?;
    let mut change = examples::fixed(corpus, draft)?;
    let steps: [Idea; 4] = [order::prerequisites, order::once_only, finish::keep_going, order::no_repeats];
    let steps = steps.iter().filter_map(|idea| idea(corpus, draft));
    change.rules.extend([names].into_iter().chain(steps).flat_map(|part| part.rules));
    change.title += ", with quoted names and the order of the calls";
    Some(change)
}

/// A model that only talks ignores examples, and one that is made to call without them calls badly. It needs both.
fn for_talkers(corpus: &Corpus, draft: &Draft) -> Option<Change> {
    let mut change = examples::by_kind(corpus, draft).or_else(|| examples::varied(corpus, draft))?;
    change.rules.extend(finish::keep_going(corpus, draft)?.rules);
    change.title += ", and calls until the work is done";
    Some(change)
}

/// Examples that were refused alone, for the wrong writes that they invite, may be safe behind the guards.
fn guarded(mut change: Change, corpus: &Corpus, draft: &Draft) -> Option<Change> {
    let guards: [Idea; 4] =
        [finish::stop_when_done, grounding::grounded_arguments, order::prerequisites, records::record_guards];
    let before = change.rules.len();
    change.rules.extend(guards.iter().filter_map(|idea| idea(corpus, draft)).flat_map(|guard| guard.rules));
    change.title += ", with guards";
    (change.rules.len() > before).then_some(change)
}
