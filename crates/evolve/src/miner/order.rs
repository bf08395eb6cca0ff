//! Rules about which call may follow which.

use std::collections::BTreeSet;

use snaffle_core::Layer;

use super::change::{Change, Rule, member};
use super::corpus::{Corpus, ENOUGH, commonest, nearly_all};
use super::draft::Draft;
use crate::looking::{blind_writes, look_ups, only_reads};
use crate::provenance::count_tasks;
use crate::{Episode, Exchange};

/// A tool that always came after another must wait for it.
pub(super) fn prerequisites(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let mut rules = Vec::new();
    for tool in corpus.tools() {
        let callers = corpus.calling(tool);
        let always = priors(corpus, tool, &callers);
        rules.extend(
            always
                .iter()
                .map(|prior| prerequisite(tool, prior, &callers)),
        );
        // Some are needed only for one kind of request.
        for feature in &corpus.features {
            let some: Vec<&Episode> = callers
                .iter()
                .copied()
                .filter(|solution| feature.is_in(solution))
                .collect();
            for prior in priors(corpus, tool, &some)
                .difference(&always)
                .filter(|prior| takes(corpus, prior, &feature.name))
            {
                rules.extend([
                    feature.capture(),
                    prerequisite(tool, prior, &some).set("when", feature.variable()),
                ]);
            }
        }
    }
    Change::of("look before acting", Layer::Realization, rules)
}

/// Where writing without a look has done harm, every write must follow a look at its record. The tools' schemas say
/// which look, so this needs no solution that made one.
pub(super) fn read_first(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let history = corpus.evidence.history;
    let harmed = history
        .iter()
        .filter(|episode| episode.wrong_write && blind_writes(episode).next().is_some());
    let support = count_tasks(harmed);
    if support == 0 {
        return None;
    }
    let tools = &history.first()?.tools;
    let mut rules = Vec::new();
    for (reader, key) in look_ups(tools) {
        for writer in tools.iter().filter(|tool| !only_reads(&tool.name)) {
            if writer.parameters["properties"].get(key).is_none() {
                continue;
            }
            rules.push(
                Rule::new(
                    format!("{}-before-{}", reader.name, writer.name),
                    "requires_prior",
                )
                .set("tools", vec![writer.name.as_str()])
                .set("prior", vec![reader.name.as_str()])
                .set("same", key)
                .set("retry", "constrain")
                .because(
                    support,
                    "a write did harm that came before any look at its record",
                ),
            );
        }
    }
    Change::of(
        "read a record before changing it",
        Layer::Realization,
        rules,
    )
}

fn takes(corpus: &Corpus, tool: &str, argument: &str) -> bool {
    corpus
        .slots
        .iter()
        .any(|slot| slot.tool == tool && slot.argument == argument)
}

/// The first call of `tool`, and what came before it.
fn lead_up<'e>(solution: &'e Episode, tool: &str) -> Option<(&'e Exchange, &'e [Exchange])> {
    let place = solution
        .exchanges
        .iter()
        .position(|exchange| exchange.call.name == tool)?;
    Some((&solution.exchanges[place], &solution.exchanges[..place]))
}

fn priors<'e>(corpus: &Corpus<'e>, tool: &str, callers: &[&Episode]) -> BTreeSet<&'e str> {
    let precedes = |prior: &&str| {
        let leads = callers
            .iter()
            .filter_map(|solution| lead_up(solution, tool));
        let met =
            leads.filter(|(_, before)| before.iter().any(|earlier| earlier.call.name == *prior));
        callers.len() >= ENOUGH && nearly_all(met.count(), callers.len())
    };
    corpus.tools().into_iter().filter(precedes).collect()
}

fn prerequisite(tool: &str, prior: &str, callers: &[&Episode]) -> Rule {
    let shared = callers
        .iter()
        .filter_map(|solution| lead_up(solution, tool))
        .flat_map(|(exchange, before)| {
            let is_shared = move |(name, value): &(&String, &serde_json::Value)| {
                before.iter().any(|earlier| {
                    earlier.call.name == prior && earlier.call.argument(name) == Some(value)
                })
            };
            exchange
                .arguments()
                .filter(is_shared)
                .map(|(name, _)| name.as_str())
        });
    let same = commonest(shared)
        .filter(|(_, count)| *count == callers.len())
        .map(|(name, _)| name);
    Rule::new(format!("{prior}-before-{tool}"), "requires_prior")
        .set("tools", vec![tool])
        .set("prior", vec![prior])
        .set_some("same", same)
        .set("retry", "silent")
        .because(callers.len(), format!("{prior} came before {tool}"))
}

/// A tool that no solution needed twice is refused once it has succeeded.
pub(super) fn once_only(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let rule = |tool: &str| {
        let callers = corpus.calling(tool);
        let is_once = |solution: &&Episode| {
            solution
                .exchanges
                .iter()
                .filter(|step| step.call.name == tool)
                .count()
                == 1
        };
        let pairs = callers
            .iter()
            .flat_map(|solution| solution.exchanges.windows(2));
        let next: BTreeSet<&str> = pairs
            .filter(|pair| pair[0].call.name == tool)
            .map(|pair| pair[1].call.name.as_str())
            .collect();
        (callers.len() >= 2 * ENOUGH && callers.iter().all(is_once) && !next.is_empty()).then(
            || {
                Rule::new(format!("{tool}-once"), "guard")
                    .set("tools", vec![tool])
                    .set("require", format!("not {}", member("called", tool)))
                    .set("instead", Vec::from_iter(next))
                    .set("retry", "silent")
                    .because(
                        callers.len(),
                        format!("one successful call of {tool} was enough"),
                    )
            },
        )
    };
    Change::of(
        "move on after a call succeeds",
        Layer::Realization,
        corpus.tools().into_iter().filter_map(rule).collect(),
    )
}

/// Where failures repeat a call word for word, the first repeat is refused, and the retry must differ.
pub(super) fn no_repeats(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let repeats = |run: &&Episode| {
        !run.success
            && run
                .exchanges
                .windows(2)
                .any(|pair| pair[0].call.to_string() == pair[1].call.to_string())
    };
    let support = corpus.evidence.runs.iter().filter(repeats).count();
    let rule = Rule::new("no-repeats", "repeat_guard")
        .set("times", 1)
        .set("retry", "silent")
        .because(
            support,
            "the model failed after making the same call twice in a row",
        );
    if support > 0 {
        Change::of("never repeat a call", Layer::Realization, vec![rule])
    } else {
        None
    }
}
