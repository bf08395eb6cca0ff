//! The built-in proposer. It needs no model and knows no environment: each idea is a pattern that it looks for
//! across solved training episodes, and turns into rules.

mod cards;
mod change;
mod corpus;
mod draft;
mod examples;
mod finish;
mod grounding;
mod harmful_states;
mod hints;
mod order;
mod records;
mod shapes;
mod steps;
mod symptoms;
mod template;

use std::cmp::Reverse;

use async_trait::async_trait;
use snaffle_core::Layer;
use snaffle_runner::Fault;

pub(crate) use self::change::is_own_evidence;
use self::change::{Change, Rule};
use self::corpus::{Corpus, ENOUGH};
use self::draft::Draft;
use self::symptoms::Symptom::{EarlyStop, FailedCall, Loop, NoCall, WrongWrite};
use self::symptoms::{Symptom, count_failures};
use crate::{Edit, Evidence, Proposer};

type Mine = fn(&Corpus, &Draft) -> Option<Change>;

struct Idea {
    mine: Mine,
    treats: &'static [Symptom],
}

/// The idea that treats most of the agent's failures is tried first, and ties go by this order. Examples come with
/// guards before they come alone: a model copies their values too, and a few tasks may not show the harm.
const IDEAS: [Idea; 23] = [
    Idea {
        mine: |corpus, draft| guarded(examples::by_kind(corpus, draft)?, corpus, draft),
        treats: CANNOT_ACT,
    },
    Idea {
        mine: examples::by_kind,
        treats: CANNOT_ACT,
    },
    Idea {
        mine: for_queries,
        treats: &[NoCall, FailedCall, Loop],
    },
    Idea {
        mine: |corpus, draft| guarded(examples::fixed(corpus, draft)?, corpus, draft),
        treats: CANNOT_ACT,
    },
    Idea {
        mine: examples::fixed,
        treats: CANNOT_ACT,
    },
    Idea {
        mine: |corpus, draft| guarded(for_talkers(corpus, draft)?, corpus, draft),
        treats: &[NoCall],
    },
    Idea {
        mine: for_talkers,
        treats: &[NoCall],
    },
    Idea {
        mine: for_able_models,
        treats: &[WrongWrite, FailedCall, Loop],
    },
    Idea {
        mine: order::read_first,
        treats: &[WrongWrite],
    },
    Idea {
        mine: finish::stop_when_done,
        treats: &[WrongWrite, Loop],
    },
    Idea {
        mine: cards::quoted_names,
        treats: &[FailedCall],
    },
    Idea {
        mine: grounding::grounded_arguments,
        treats: &[WrongWrite, FailedCall],
    },
    Idea {
        mine: order::prerequisites,
        treats: &[WrongWrite],
    },
    Idea {
        mine: records::record_guards,
        treats: &[WrongWrite],
    },
    Idea {
        mine: harmful_states::guards,
        treats: &[WrongWrite],
    },
    Idea {
        mine: grounding::unrelated_tools,
        treats: &[WrongWrite],
    },
    Idea {
        mine: order::once_only,
        treats: &[Loop],
    },
    Idea {
        mine: finish::check_before_finishing,
        treats: &[EarlyStop],
    },
    Idea {
        mine: finish::keep_going,
        treats: &[EarlyStop],
    },
    Idea {
        mine: order::no_repeats,
        treats: &[Loop],
    },
    Idea {
        mine: hints::error_hints,
        treats: &[FailedCall],
    },
    Idea {
        mine: cards::opening_probe,
        treats: &[FailedCall],
    },
    Idea {
        mine: examples::doubled,
        treats: &[FailedCall],
    },
];
const CANNOT_ACT: &[Symptom] = &[NoCall, FailedCall];

/// A rule that was useless alone may pay once another has been kept.
const PASSES: usize = 2;

/// Derives worked examples and rules from solved training episodes.
#[derive(Default)]
pub struct Miner {
    draft: Option<Draft>,
    /// For each idea, the versions of the harness that it was tried on.
    tried_on: [Vec<String>; IDEAS.len()],
    /// The draft with the last proposal in it.
    proposed: Option<Draft>,
}

#[async_trait]
impl Proposer for Miner {
    async fn propose(&mut self, evidence: Evidence<'_>) -> Result<Option<Edit>, Fault> {
        if let Some(proposed) = self.proposed.take()
            && evidence.trials.last().is_some_and(|trial| trial.kept)
        {
            self.draft = Some(proposed);
        }
        let draft = self
            .draft
            .get_or_insert_with(|| Draft::new(evidence.harness));
        let corpus = Corpus::new(evidence);
        if !evidence.stale.is_empty() {
            // What held before is mined again in one edit, and nothing else is tried.
            if !evidence.trials.is_empty() {
                return Ok(None);
            }
            let change = mending(&corpus, draft);
            return Ok(draft.with(&change).map(|next| Edit {
                layer: None,
                ..Edit::new(change.title, change.layer, change.support, next.files())
            }));
        }
        let version = evidence.harness.version().to_owned();
        let mut places: Vec<usize> = (0..IDEAS.len()).collect();
        places.retain(|place| {
            self.tried_on[*place].len() < PASSES && !self.tried_on[*place].contains(&version)
        });
        places.sort_by_cached_key(|place| {
            (
                self.tried_on[*place].len(),
                Reverse(count_failures(evidence.runs, IDEAS[*place].treats)),
            )
        });
        for place in places {
            let Some(change) = (IDEAS[place].mine)(&corpus, draft) else {
                continue;
            };
            let Some(next) = draft.with(&change) else {
                continue;
            };
            self.tried_on[place].push(version);
            let edit = Edit::new(change.title, change.layer, change.support, next.files());
            self.proposed = Some(next);
            return Ok(Some(edit));
        }
        Ok(None)
    }
}

fn mending(corpus: &Corpus, draft: &Draft) -> Change {
    let stale = corpus.evidence.stale;
    let mut changes: Vec<Change> = IDEAS
        .iter()
        .filter_map(|idea| (idea.mine)(corpus, draft))
        .collect();
    let mut examples = changes.iter_mut().find_map(|change| change.examples.take());
    if !stale.contains("skill") {
        examples = None;
    }
    let is_needed = |rule: &Rule| {
        stale.contains(rule.mechanism()) || ["capture", "remember"].contains(&rule.mechanism())
    };
    let rules = changes
        .into_iter()
        .flat_map(|change| change.rules)
        .filter(is_needed)
        .collect();
    Change {
        title: "mend the rules that drifted".into(),
        layer: Layer::Skills,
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
    let orders: [Mine; 4] = [
        order::prerequisites,
        order::once_only,
        finish::keep_going,
        order::no_repeats,
    ];
    let orders = orders.iter().filter_map(|idea| idea(corpus, draft));
    change.rules.extend(
        [names]
            .into_iter()
            .chain(orders)
            .flat_map(|part| part.rules),
    );
    change.title += ", with quoted names and the order of the calls";
    Some(change)
}

/// A model that only talks ignores examples, and one that is made to call without them calls badly. It needs both.
fn for_talkers(corpus: &Corpus, draft: &Draft) -> Option<Change> {
    let mut change =
        examples::by_kind(corpus, draft).or_else(|| examples::varied(corpus, draft))?;
    change
        .rules
        .extend(finish::keep_going(corpus, draft)?.rules);
    change.title += ", and calls until the work is done";
    Some(change)
}

/// A model that can act already needs no examples. Made to look first, it may still write what it has seen to be
/// forbidden, or stop there, so these rules win together. It can use a reason, so none of them refuses in silence.
fn for_able_models(corpus: &Corpus, draft: &Draft) -> Option<Change> {
    let runs = corpus.evidence.runs;
    let successes = runs.iter().filter(|run| run.is_flawless()).count();
    if successes < ENOUGH || draft.examples.is_some() {
        return None;
    }
    let mut ideas: Vec<Mine> = vec![
        steps::first_step,
        steps::next_step,
        grounding::made_up_arguments,
        order::read_first,
        order::prerequisites,
        records::record_guards,
        harmful_states::guards,
    ];
    if count_failures(runs, &[EarlyStop, NoCall]) > 0 {
        ideas.push(finish::keep_going);
    }
    let changes = ideas.iter().filter_map(|idea| idea(corpus, draft));
    let rules = changes.flat_map(|change| change.rules).map(Rule::explained);
    Change::of(
        "look first, copy ids, and keep to what solutions allow",
        Layer::Realization,
        rules.collect(),
    )
}

/// Adds the guards that all known solutions keep to.
fn guarded(mut change: Change, corpus: &Corpus, draft: &Draft) -> Option<Change> {
    let guards: [Mine; 5] = [
        finish::stop_when_done,
        grounding::grounded_arguments,
        order::prerequisites,
        records::record_guards,
        grounding::unrelated_tools,
    ];
    let before = change.rules.len();
    change.rules.extend(
        guards
            .iter()
            .filter_map(|idea| idea(corpus, draft))
            .flat_map(|guard| guard.rules),
    );
    change.title += ", with guards";
    (change.rules.len() > before).then_some(change)
}
