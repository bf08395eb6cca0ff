//! Rules that tie a call to what the conversation holds.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use snaffle_core::{Layer, ResultKind};

use super::change::{Change, Rule};
use super::corpus::{Corpus, ENOUGH, nearly_all};
use super::draft::Draft;
use super::shapes::{Feature, other_forms, shape};
use crate::Episode;
use crate::provenance::{Slot, Use, count_tasks, slots};

const AFTER_CONTENT: &str = "result and not result.empty and not result.failed";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Grounding<'e> {
    argument: &'e str,
    source: &'static str,
    when: Option<&'static str>,
}

/// An argument that solutions always copy must be copied.
pub(super) fn grounded_arguments(corpus: &Corpus, _: &Draft) -> Option<Change> {
    rules_for(corpus, grounding)
}

/// The same for an able model, but only where it has made a value up. Its few solutions may not show every place that a
/// value can come from, so any will do.
pub(super) fn made_up_arguments(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let failures = corpus
        .evidence
        .history
        .iter()
        .filter(|episode| !episode.is_flawless());
    let mut made_up = BTreeSet::new();
    let mut shapes = BTreeMap::new();
    for episode in failures {
        for slot in slots(std::slice::from_ref(episode)) {
            let form = shapes
                .entry(slot.argument)
                .or_insert_with(|| shape(&corpus.slots, slot.argument));
            let is_misshapen = |used: &Use| {
                form.as_ref()
                    .is_some_and(|form| !form.is_match(&used.value))
            };
            let is_wrong = |used: &Use| !used.is_grounded() || is_misshapen(used);
            if slot.uses.iter().any(is_wrong) {
                made_up.insert(slot.argument);
            }
        }
    }
    rules_for(corpus, |slot| {
        let found = grounding(slot)?;
        made_up.contains(slot.argument).then_some(Grounding {
            source: "any",
            ..found
        })
    })
}

fn rules_for<'e>(
    corpus: &Corpus<'e>,
    grounding: impl Fn(&Slot<'e>) -> Option<Grounding<'e>>,
) -> Option<Change> {
    let mut groups: BTreeMap<Grounding, Vec<&Slot>> = BTreeMap::new();
    for slot in corpus.slots.iter().filter(|slot| !is_enumerated(slot)) {
        if let Some(grounding) = grounding(slot) {
            groups.entry(grounding).or_default().push(slot);
        }
    }
    let rule = |(
        Grounding {
            argument,
            source,
            when,
        },
        slots,
    ): (Grounding, Vec<&Slot>)| {
        let uses = || slots.iter().flat_map(|slot| &slot.uses);
        let pattern = shape(&corpus.slots, argument)
            .filter(|pattern| uses().all(|used| extracts(pattern, used)));
        let example = uses().next().map_or("", |used| used.value.as_str());
        let other_forms = pattern
            .as_ref()
            .and_then(|shape| other_forms(shape, example));
        let place = match source {
            "user" => "the request",
            "results" => "an earlier result",
            _ => "the request or an earlier result",
        };
        let suffix = if when.is_some() { "-when-found" } else { "" };
        Rule::new(
            format!("{argument}-from-{source}{suffix}"),
            "grounded_argument",
        )
        .set(
            "tools",
            slots.iter().map(|slot| slot.tool).collect::<Vec<_>>(),
        )
        .set_some("when", when)
        .set("argument", argument)
        .set("source", source)
        .set(
            "retry",
            if pattern.is_some() {
                "silent"
            } else {
                "constrain"
            },
        )
        .set_some("pattern", pattern.as_ref().map(Regex::as_str))
        .set_some("other_forms", other_forms)
        .set_some("exhausted", when.map(|_| "pass"))
        .because(
            count_tasks(uses().map(|used| used.episode)),
            format!("`{argument}` was copied from {place}"),
        )
    };
    Change::of(
        "arguments must come from the conversation",
        Layer::Realization,
        groups.into_iter().map(rule).collect(),
    )
}

/// Its schema lists the choices, and a request may word those in any way.
fn is_enumerated(slot: &Slot) -> bool {
    let declared = slot.uses.first().and_then(|used| {
        used.episode
            .tools
            .iter()
            .find(|tool| tool.name == slot.tool)
    });
    declared.is_some_and(|tool| {
        tool.parameters["properties"][slot.argument]
            .get("enum")
            .is_some()
    })
}

fn grounding<'e>(slot: &Slot<'e>) -> Option<Grounding<'e>> {
    let holds = |uses: &[&Use], test: fn(&Use) -> bool| {
        count_tasks(uses.iter().map(|used| used.episode)) >= ENOUGH
            && nearly_all(uses.iter().filter(|used| test(used)).count(), uses.len())
    };
    let all: Vec<&Use> = slot.uses.iter().collect();
    let follows_content = |used: &&Use| {
        used.step > 0 && used.episode.exchanges[used.step - 1].kind == ResultKind::Content
    };
    let after_content: Vec<&Use> = slot.uses.iter().filter(follows_content).collect();
    let (source, when) = if !holds(&all, |used| used.is_grounded()) {
        if !holds(&after_content, |used| used.in_results) {
            return None;
        }
        ("results", Some(AFTER_CONTENT))
    } else if all.iter().all(|used| used.in_request) {
        ("user", None)
    } else if all.iter().all(|used| used.in_results) {
        ("results", None)
    } else {
        ("any", None)
    };
    Some(Grounding {
        argument: slot.argument,
        source,
        when,
    })
}

/// Whether the pattern finds the value where the value came from.
fn extracts(pattern: &Regex, used: &Use) -> bool {
    let results = used.episode.exchanges[..used.step]
        .iter()
        .map(|earlier| &earlier.result);
    let mut found = results
        .chain([&used.episode.request])
        .flat_map(|text| pattern.captures_iter(text));
    !used.is_grounded()
        || found.any(|found| {
            found
                .iter()
                .flatten()
                .last()
                .is_some_and(|part| part.as_str() == used.value)
        })
}

/// A finishing tool is refused for a kind of request that it never served.
pub(super) fn unrelated_tools(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let mut rules = Vec::new();
    for tool in corpus
        .tools()
        .into_iter()
        .filter(|tool| !corpus.is_way_out(tool))
    {
        let callers = corpus.calling(tool);
        let is_foreign =
            |feature: &&Feature| !callers.iter().any(|solution| feature.is_in(solution));
        let foreign: Vec<&Feature> = corpus.features.iter().filter(is_foreign).collect();
        let ending = |solution: &&&Episode| solution.ends_with(tool);
        if foreign.is_empty() || callers.iter().filter(ending).count() < 2 * ENOUGH {
            continue;
        }
        let variables: Vec<String> = foreign.iter().map(|feature| feature.variable()).collect();
        let is_meant = |solution: &&Episode| foreign.iter().any(|feature| feature.is_in(solution));
        let meant: Vec<&Episode> = corpus.solutions.iter().filter(is_meant).collect();
        let finishes = |other: &&str| meant.iter().any(|solution| solution.ends_with(other));
        rules.extend(foreign.iter().map(|feature| feature.capture()));
        rules.push(
            Rule::new(format!("{tool}-fits-request"), "guard")
                .set("tools", vec![tool])
                .set("require", format!("not ({})", variables.join(" or ")))
                .set(
                    "instead",
                    corpus
                        .tools()
                        .into_iter()
                        .filter(finishes)
                        .collect::<Vec<_>>(),
                )
                .set("retry", "silent")
                .because(
                    meant.len(),
                    format!("the request held one of these values, and {tool} was never called"),
                ),
        );
    }
    Change::of("tools must fit the request", Layer::Realization, rules)
}
