//! Worked examples: one for each way in which training tasks were solved.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;
use snaffle_core::{Harness, Layer, Message, Reply, write_example};

use super::change::{Change, identifier};
use super::corpus::Corpus;
use super::draft::Draft;
use super::shapes::Feature;
use crate::replay::Conditions;
use crate::{Episode, Origin};

/// Up to this many are all shown, which keeps the prompt's prefix the same for every task.
const MAX_FIXED: usize = 4;
const MAX_KINDS: usize = 16;
const TOP_K: usize = 3;
const MAX_KEYWORDS: usize = 40;
const MAX_EXAMPLE_CHARS: usize = 4000;

#[derive(Clone)]
pub(super) struct Examples {
    skills: Vec<Skill>,
    /// How many are retrieved, or `None` if all are always shown.
    pub top_k: Option<usize>,
}

#[derive(Clone)]
struct Skill {
    name: String,
    description: String,
    metadata: Vec<(&'static str, String)>,
    shown: Vec<Episode>,
}

/// Solutions that make the same calls for requests with the same features.
struct Kind<'e> {
    steps: Vec<String>,
    features: BTreeSet<usize>,
    /// Shortest first.
    members: Vec<&'e Episode>,
}

/// Each request is shown the examples of the kinds that it resembles.
pub(super) fn by_kind(corpus: &Corpus, draft: &Draft) -> Option<Change> {
    let mut kinds = kinds(corpus);
    if draft.examples.is_some() || kinds.len() <= MAX_FIXED {
        return None;
    }
    kinds.truncate(MAX_KINDS);
    let skills = name_skills(corpus, &kinds, 1, |kind| {
        let when = condition(kind, &kinds, &corpus.features).map(|when| ("when", when));
        when.into_iter()
            .chain([("keywords", keywords(kind))])
            .collect()
    });
    let mut change = change(
        "worked examples that fit the request",
        &kinds,
        Examples {
            skills,
            top_k: Some(TOP_K),
        },
    );
    change.rules = corpus.features.iter().map(Feature::capture).collect();
    Some(change)
}

/// Every request is shown the same few examples, which between them use as many tools as they can.
pub(super) fn fixed(corpus: &Corpus, draft: &Draft) -> Option<Change> {
    if draft.examples.is_some() {
        return None;
    }
    standing(corpus, &widest(corpus), 1, "a fixed set of worked examples")
}

pub(super) fn doubled(corpus: &Corpus, draft: &Draft) -> Option<Change> {
    let title = "a second example of each kind";
    if draft.examples.as_ref()?.top_k.is_some() {
        return None;
    }
    standing(corpus, &widest(corpus), 2, title)
}

/// With few kinds there is room for several examples of each. A lone one is copied, column names and all.
pub(super) fn varied(corpus: &Corpus, draft: &Draft) -> Option<Change> {
    if draft.examples.is_some() {
        return None;
    }
    let mut kinds = widest(corpus);
    let each = MAX_FIXED.checked_div(kinds.len())?;
    for kind in kinds.iter_mut() {
        kind.members = most_different(&kind.members, each);
    }
    standing(corpus, &kinds, each, "varied worked examples")
}

/// The first `count` each bring the commonest word that the calls before them lack.
fn most_different<'e>(members: &[&'e Episode], count: usize) -> Vec<&'e Episode> {
    let words_of = |member: &Episode| -> BTreeSet<String> {
        member
            .exchanges
            .iter()
            .flat_map(|exchange| words(&exchange.call.to_string()))
            .collect()
    };
    let mut unshown = BTreeMap::<String, usize>::new();
    for word in members.iter().flat_map(|member| words_of(member)) {
        *unshown.entry(word).or_default() += 1;
    }
    let mut members = members.to_vec();
    for place in 0..count.min(members.len()) {
        members[place..].sort_by_cached_key(|member| {
            Reverse(
                words_of(member)
                    .iter()
                    .filter_map(|word| unshown.get(word))
                    .max(),
            )
        });
        let shown = words_of(members[place]);
        unshown.retain(|word, _| !shown.contains(word));
    }
    members
}

fn standing(corpus: &Corpus, kinds: &[Kind], each: usize, title: &str) -> Option<Change> {
    let skills = name_skills(corpus, kinds, each, |_| vec![("always", "true".to_owned())]);
    (!skills.is_empty()).then(|| {
        change(
            title,
            kinds,
            Examples {
                skills,
                top_k: None,
            },
        )
    })
}

/// A few large kinds that between them take the most different steps.
fn widest<'e>(corpus: &Corpus<'e>) -> Vec<Kind<'e>> {
    let mut rest = kinds(corpus);
    let mut chosen = Vec::new();
    let mut covered = BTreeSet::new();
    while chosen.len() < MAX_FIXED {
        let news = |kind: &Kind| {
            kind.steps
                .iter()
                .filter(|step| !covered.contains(*step))
                .count()
        };
        let best = (0..rest.len()).max_by_key(|&place| {
            (
                news(&rest[place]) * rest[place].members.len(),
                Reverse(place),
            )
        });
        let Some(place) = best else { break };
        let kind = rest.remove(place);
        covered.extend(kind.steps.clone());
        chosen.push(kind);
    }
    chosen
}

fn change(title: &str, kinds: &[Kind], examples: Examples) -> Change {
    let support = kinds.iter().map(|kind| kind.members.len()).sum();
    Change {
        title: title.into(),
        layer: Layer::Skills,
        support,
        rules: Vec::new(),
        examples: Some(examples),
    }
}

fn size(episode: &Episode) -> usize {
    let calls = episode
        .exchanges
        .iter()
        .map(|exchange| exchange.call.to_string().len() + exchange.result.len());
    episode.request.len() + calls.sum::<usize>()
}

/// Largest first.
fn kinds<'e>(corpus: &Corpus<'e>) -> Vec<Kind<'e>> {
    let verbs = verbs(corpus);
    let mut groups: BTreeMap<_, Vec<&Episode>> = BTreeMap::new();
    let usable =
        |solution: &&Episode| !solution.exchanges.is_empty() && size(solution) <= MAX_EXAMPLE_CHARS;
    for solution in corpus.solutions.iter().filter(usable) {
        let steps = solution
            .exchanges
            .iter()
            .enumerate()
            .map(|(step, exchange)| {
                let name = &exchange.call.name;
                verbs
                    .get(&(solution.task.as_str(), step))
                    .map_or_else(|| name.clone(), |verb| format!("{name} {verb}"))
            });
        let features =
            (0..corpus.features.len()).filter(|&place| corpus.features[place].is_in(solution));
        groups
            .entry((steps.collect::<Vec<_>>(), features.collect::<BTreeSet<_>>()))
            .or_default()
            .push(solution);
    }
    let mut kinds: Vec<Kind> = groups
        .into_iter()
        .map(|((steps, features), members)| Kind {
            steps,
            features,
            members,
        })
        .collect();
    for kind in kinds.iter_mut() {
        kind.members.sort_by_key(|member| size(member));
    }
    kinds.sort_by_key(|kind| Reverse(kind.members.len()));
    kinds
}

/// By task and step: the first word of a query or command, where a few such words cover all of a tool's calls.
fn verbs<'e>(corpus: &Corpus<'e>) -> BTreeMap<(&'e str, usize), String> {
    let mut verbs = BTreeMap::new();
    for slot in corpus
        .slots
        .iter()
        .filter(|slot| slot.is_free_text() && !corpus.is_way_out(slot.tool))
    {
        let verb = |value: &str| {
            value
                .split_whitespace()
                .next()
                .unwrap_or_default()
                .to_lowercase()
        };
        let distinct: BTreeSet<String> = slot.uses.iter().map(|used| verb(&used.value)).collect();
        if distinct.len() > 1 && 2 * distinct.len() <= slot.uses.len() {
            verbs.extend(
                slot.uses
                    .iter()
                    .map(|used| ((used.episode.task.as_str(), used.step), verb(&used.value))),
            );
        }
    }
    verbs
}

/// The kind's features, and the absence of those that would make a request another kind's.
fn condition(kind: &Kind, kinds: &[Kind], features: &[Feature]) -> Option<String> {
    let wider = kinds
        .iter()
        .filter(|other| other.features.is_superset(&kind.features));
    let absent: BTreeSet<_> = wider
        .flat_map(|other| other.features.difference(&kind.features))
        .collect();
    let terms: Vec<String> = (kind
        .features
        .iter()
        .map(|&place| features[place].variable()))
    .chain(
        absent
            .into_iter()
            .map(|&place| format!("not {}", features[place].variable())),
    )
    .collect();
    (!terms.is_empty()).then(|| terms.join(" and "))
}

fn words(text: &str) -> BTreeSet<String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    words
        .filter(|word| !word.is_empty() && word.chars().all(char::is_alphabetic))
        .map(str::to_lowercase)
        .collect()
}

/// The words of its requests, commonest first. A word that a call copies belongs to that task, not to the kind.
fn keywords(kind: &Kind) -> String {
    let (mut counts, mut copied) = (BTreeMap::<String, usize>::new(), BTreeSet::new());
    for member in &kind.members {
        for word in words(&member.request) {
            *counts.entry(word).or_default() += 1;
        }
        let arguments = member
            .exchanges
            .iter()
            .flat_map(|exchange| exchange.arguments());
        let values = arguments
            .filter_map(|(_, value)| value.as_str())
            .filter(|value| member.request.contains(value));
        copied.extend(values.flat_map(words));
    }
    let mut ranked: Vec<_> = counts
        .into_iter()
        .filter(|(word, count)| *count == kind.members.len() || !copied.contains(word))
        .collect();
    ranked.sort_by_key(|(_, count)| Reverse(*count));
    ranked
        .into_iter()
        .take(MAX_KEYWORDS)
        .map(|(word, _)| word)
        .collect::<Vec<_>>()
        .join(" ")
}

fn name_skills(
    corpus: &Corpus,
    kinds: &[Kind],
    each: usize,
    metadata: impl Fn(&Kind) -> Vec<(&'static str, String)>,
) -> Vec<Skill> {
    let mut names = BTreeSet::new();
    let source = if corpus.evidence.origin == Origin::References {
        "reference solutions"
    } else {
        "own successes"
    };
    let skill = |kind: &Kind| {
        let telling = kind
            .steps
            .iter()
            .rfind(|step| step.contains(' '))
            .or(kind.steps.last());
        let stem = identifier(telling.map_or("", String::as_str))
            .replace('_', "-")
            .to_lowercase();
        let mut candidates = (1..).map(|number| {
            if number == 1 {
                stem.clone()
            } else {
                format!("{stem}-{number}")
            }
        });
        let name = candidates
            .find(|name| names.insert(name.clone()))
            .unwrap_or_default();
        let mut metadata = metadata(kind);
        metadata.push((
            "evidence",
            format!(
                "{} training tasks were solved this way ({source}).",
                kind.members.len()
            ),
        ));
        let shown = kind
            .members
            .iter()
            .take(each)
            .map(|member| (*member).clone())
            .collect();
        Skill {
            name,
            description: kind.steps.join(", then "),
            metadata,
            shown,
        }
    };
    kinds.iter().map(skill).collect()
}

impl Examples {
    pub fn files(&self, style: &Arc<Harness>) -> BTreeMap<String, String> {
        // A JSON string is a YAML string too.
        let quoted = |text: &str| Value::from(text).to_string();
        let file = |skill: &Skill| {
            let metadata: String = skill
                .metadata
                .iter()
                .map(|(key, value)| format!("  {key}: {}\n", quoted(value)))
                .collect();
            let examples: Vec<String> = skill
                .shown
                .iter()
                .filter_map(|episode| example(episode, style))
                .collect();
            let name = &skill.name;
            let description = quoted(&skill.description);
            let text = format!(
                "---\nname: {name}\ndescription: {description}\nmetadata:\n{metadata}---\n\n"
            );
            (
                format!("skills/{name}/SKILL.md"),
                text + &examples.join("\n"),
            )
        };
        self.skills.iter().map(file).collect()
    }
}

fn example(episode: &Episode, style: &Arc<Harness>) -> Option<String> {
    let mut messages = Conditions::default().walk(style, episode)?;
    // Chat templates expect the assistant to have the last word before the next request.
    messages.push(Message::Assistant(Reply::text(
        episode.closing.as_deref().unwrap_or("Done."),
    )));
    Some(write_example(&messages))
}
