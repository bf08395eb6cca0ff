//! Ranking signs by how much commoner they are in failures than in successes.
//!
//! A sign is named if it is at least 1.5 times as common in failures as in successes, and beyond chance (Fisher's test,
//! p ≤ 0.05). Each task counts once, however many trials it has. A sign that no success shows needs no test if it is a
//! reply that could not run, is the scorer's own word, or marks half of the failures. Signs are ranked by the
//! difference between their two rates, with the scorer's feedback last, and an episode may show several.
//!
//! A check fails if a reading tool's last answer is a brief one that no success of another task ends on, and that
//! successes get past or that says so in words. Options are the values in a list from which the last action was taken,
//! apart from those that most tasks are offered.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;
use snaffle_core::shorten;
use snaffle_runner::Ending;
use statrs::distribution::{DiscreteCDF, Hypergeometric};

use super::checks::{Checks, Statuses};
use super::choices::{LastOffer, Offers};
use super::signs::{self, Action, CRASH, Step};
use super::waste::{Waste, Wastes};
use super::wrong_write::{self, WRONG_WRITE};
use super::{Cause, Diagnosis, ScorerNotes, expected};
use crate::Episode;

const EXAMPLES: usize = 3;
/// A sign must be this many times as common in failures.
const MIN_RATIO: f64 = 1.5;
/// There are many signs, and some lean towards failures by chance. This is the most chance that one may owe its place to.
const MAX_CHANCE: f64 = 0.05;
/// Episodes are one agent's if their system texts open alike for this many characters.
const AGENT_CHARS: usize = 60;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Example {
    pub task: String,
    pub step: usize,
    pub detail: String,
}

/// One sign, over the episodes that have a score. An episode may show several.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Group {
    pub cause: Cause,
    pub kind: String,
    pub remedy: &'static str,
    /// The failures that show it, and their distinct tasks.
    pub episodes: usize,
    pub tasks: usize,
    /// The successes that show it, and theirs.
    pub successes: usize,
    pub success_tasks: usize,
    /// Its share of failures and of successes, with each task counted once however many trials it has.
    pub failure_rate: f64,
    pub success_rate: f64,
    /// For each tool that it concerns, the failures.
    pub tools: BTreeMap<String, usize>,
    pub examples: Vec<Example>,
    /// It repeats the scorer's feedback.
    pub is_feedback: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The signs that set failures apart, the strongest first.
    pub groups: Vec<Group>,
    /// The failures that show none of them.
    pub unexplained: Option<Group>,
    /// The failures, by the cause of their earliest such sign.
    pub causes: BTreeMap<Cause, usize>,
    /// For the episodes without a score.
    pub waste: Vec<Waste>,
    /// For each episode, in the order in which they were added: the signs that are held against it, earliest first.
    #[serde(skip)]
    pub blames: Vec<Vec<Diagnosis>>,
}

/// What is kept of a scored episode until all have been seen.
struct Digest {
    /// Among all the episodes that were added.
    place: usize,
    task: String,
    agent: String,
    success: bool,
    /// The first of each kind.
    signs: Vec<Diagnosis>,
    findings: Vec<Diagnosis>,
    /// Those of its signs that depart from the calls that its task expected.
    departures: Vec<Diagnosis>,
    /// Signs if their tools usually take arguments.
    bare_calls: Vec<Diagnosis>,
    statuses: Statuses,
    /// For each tool, the step of its last call.
    last_steps: HashMap<String, usize>,
    offer: Option<LastOffer>,
    unexplained: Diagnosis,
}

impl Digest {
    /// Two agents' tasks may have the same id.
    fn task_key(&self) -> String {
        format!("{} {}", self.agent, self.task)
    }
}

/// Takes episodes as they come, without keeping their transcripts.
#[derive(Default)]
pub struct Grouping {
    digests: Vec<Digest>,
    /// For each tool, its calls with arguments less those without.
    argument_use: HashMap<String, i64>,
    checks: Checks,
    offers: Offers,
    wastes: Wastes,
    /// Those of a scored episode stay empty until all have been seen.
    blames: Vec<Vec<Diagnosis>>,
}

impl Grouping {
    pub fn add(&mut self, episode: &Episode, notes: &ScorerNotes) {
        let place = self.blames.len();
        self.blames.push(Vec::new());
        if matches!(episode.ending, Ending::Error(_)) {
            return;
        }
        let steps = signs::steps_of(episode);
        let actions = signs::actions_of(&steps);
        let mut found = signs::faults(episode, &steps);
        found.extend(signs::ending(episode, &steps));
        found.extend(wrong_write::blame(episode, &steps, notes));
        if episode.ending == Ending::Finished {
            found.extend(signs::early_finishes(&actions));
        }
        if !episode.is_scored {
            self.blames[place] = self.wastes.add(episode, &steps, found);
            return;
        }
        let digest = self.digest(place, episode, &steps, &actions, found, notes);
        self.checks
            .add(&digest.task_key(), digest.success, &digest.statuses);
        if let Some(offer) = &digest.offer {
            self.offers.add(&digest.task_key(), offer);
        }
        self.digests.push(digest);
    }

    fn digest(
        &mut self,
        place: usize,
        episode: &Episode,
        steps: &[Step],
        actions: &[Action],
        mut signs: Vec<Diagnosis>,
        notes: &ScorerNotes,
    ) -> Digest {
        let mut departures = Vec::new();
        if let Some(expected) = &notes.expected {
            departures = first_of_each_kind(expected::departures(expected, actions, steps.len()));
        }
        signs.extend(departures.iter().cloned());
        let mut bare_calls = Vec::new();
        let mut last_steps = HashMap::new();
        for action in actions {
            let is_bare = signs::has_no_arguments(action.call);
            *self
                .argument_use
                .entry(action.call.name.clone())
                .or_default() += if is_bare { -1 } else { 1 };
            last_steps.insert(action.call.name.clone(), action.step);
            // A tool that has answered such a call needs no arguments.
            if is_bare && (action.result.is_none() || action.failed()) {
                bare_calls.push(signs::no_arguments().at_call(action.step, action.call));
            }
        }
        let has_finished = episode.ending == Ending::Finished;
        Digest {
            place,
            task: episode.task.clone(),
            agent: shorten(&episode.system, AGENT_CHARS),
            success: episode.success,
            signs: first_of_each_kind(signs),
            findings: first_of_each_kind(signs::findings(&notes.feedback, steps)),
            departures,
            bare_calls,
            statuses: if has_finished {
                Statuses::of(episode)
            } else {
                Statuses::default()
            },
            last_steps,
            offer: if has_finished {
                LastOffer::of(actions)
            } else {
                None
            },
            unexplained: signs::unexplained(steps),
        }
    }

    /// An episode's own signs, and those that only the other episodes can show for what they are.
    fn all_signs(&self, digest: &Digest) -> Vec<Diagnosis> {
        let mut found = digest.signs.clone();
        let needs_arguments = |sign: &&Diagnosis| {
            sign.tool
                .as_ref()
                .is_some_and(|tool| self.argument_use[tool] > 0)
        };
        found.extend(digest.bare_calls.iter().find(needs_arguments).cloned());
        found.extend(
            digest
                .offer
                .as_ref()
                .and_then(|offer| self.offers.sign(offer)),
        );
        // Judged without its own task, so that a success can show this sign too.
        let task = digest.task_key();
        if let Some(status) = digest
            .statuses
            .last
            .iter()
            .find(|status| self.checks.is_failing(status, Some(&task)))
        {
            let sign = Diagnosis::new(
                Cause::Trajectory,
                "ended while a check still failed",
                "a guard on finishing, with capture for the check",
            );
            let step = digest
                .last_steps
                .get(&status.tool)
                .copied()
                .unwrap_or_default();
            found.push(Diagnosis {
                tool: Some(status.tool.clone()),
                ..sign.at(step, format!("{}: {}", status.tool, status.words))
            });
        }
        // A crash is the effect of a reply that could not run.
        if found
            .iter()
            .any(|sign| sign.cause == Cause::Action && sign.kind != CRASH)
        {
            found.retain(|sign| sign.kind != CRASH);
        }
        found.extend(digest.findings.iter().cloned());
        first_of_each_kind(found)
    }

    pub fn finish(mut self) -> Report {
        let mut blames = std::mem::take(&mut self.blames);
        let signs: Vec<Vec<Diagnosis>> = self
            .digests
            .iter()
            .map(|digest| self.all_signs(digest))
            .collect();
        let mut showings: BTreeMap<&str, Vec<Showing>> = BTreeMap::new();
        for (digest, signs) in self.digests.iter().zip(&signs) {
            for sign in signs {
                showings
                    .entry(&sign.kind)
                    .or_default()
                    .push(Showing { digest, sign });
            }
        }
        let population = Population::of(&self.digests);
        let mut groups: Vec<Group> = showings
            .values()
            .filter_map(|showings| population.telling_group(showings))
            .collect();
        // Feedback mostly says in other words that the episode failed, so it comes after what the steps show.
        let strength = |group: &Group| group.failure_rate - group.success_rate;
        groups.sort_by(|a, b| {
            a.is_feedback
                .cmp(&b.is_feedback)
                .then(strength(b).total_cmp(&strength(a)))
        });

        let named: BTreeSet<&str> = groups.iter().map(|group| group.kind.as_str()).collect();
        let mut causes = BTreeMap::new();
        let mut rest = Vec::new();
        for (digest, signs) in self.digests.iter().zip(&signs) {
            let blame = &mut blames[digest.place];
            if digest.success {
                blame.extend(
                    signs
                        .iter()
                        .filter(|sign| sign.kind == WRONG_WRITE)
                        .cloned(),
                );
                continue;
            }
            blame.extend(
                signs
                    .iter()
                    .filter(|sign| named.contains(sign.kind.as_str()))
                    .cloned(),
            );
            let earliest = blame
                .iter()
                .min_by_key(|sign| sign.step)
                .unwrap_or(&digest.unexplained);
            *causes.entry(earliest.cause).or_default() += 1;
            if blame.is_empty() {
                rest.push(Showing {
                    digest,
                    sign: &digest.unexplained,
                });
            }
            // A departure that is too rare to name for the whole set still says where this episode went wrong.
            blame.extend(
                digest
                    .departures
                    .iter()
                    .filter(|sign| !named.contains(sign.kind.as_str()))
                    .cloned(),
            );
            if blame.is_empty() {
                blame.push(digest.unexplained.clone());
            }
        }
        for blame in &mut blames {
            blame.sort_by_key(|sign| sign.step);
        }
        let unexplained = population.group(&rest);
        Report {
            groups,
            unexplained,
            causes,
            waste: self.wastes.finish(),
            blames,
        }
    }
}

fn first_of_each_kind(mut signs: Vec<Diagnosis>) -> Vec<Diagnosis> {
    let mut kinds = BTreeSet::new();
    signs.retain(|sign| kinds.insert(sign.kind.clone()));
    signs
}

pub(super) fn add_example(examples: &mut Vec<Example>, task: &str, sign: &Diagnosis) {
    if examples.len() < EXAMPLES && examples.iter().all(|example| example.task != task) {
        examples.push(Example {
            task: task.to_owned(),
            step: sign.step,
            detail: sign.detail.clone(),
        });
    }
}

/// A sign, and the episode that shows it.
struct Showing<'d> {
    digest: &'d Digest,
    sign: &'d Diagnosis,
}

/// The failures, or the successes.
#[derive(Default)]
struct Side {
    episodes: usize,
    trials_of_task: HashMap<String, usize>,
    tasks_of_agent: HashMap<String, usize>,
}

impl Side {
    /// The tasks that show a sign. One that shows it in half of its trials counts as half.
    fn weight(&self, showings: &[&Showing]) -> f64 {
        showings.iter().fold(0.0, |sum, showing| {
            sum + 1.0 / self.trials_of_task[&showing.digest.task_key()] as f64
        })
    }

    fn rate(&self, showings: &[&Showing]) -> f64 {
        self.weight(showings) / self.trials_of_task.len().max(1) as f64
    }

    fn tasks_of(&self, agents: &BTreeSet<&String>) -> usize {
        agents
            .iter()
            .filter_map(|agent| self.tasks_of_agent.get(*agent))
            .sum()
    }
}

#[derive(Default)]
struct Population {
    failures: Side,
    successes: Side,
}

impl Population {
    fn of(digests: &[Digest]) -> Self {
        let mut population = Self::default();
        for digest in digests {
            let side = if digest.success {
                &mut population.successes
            } else {
                &mut population.failures
            };
            side.episodes += 1;
            let trials = side.trials_of_task.entry(digest.task_key()).or_default();
            *trials += 1;
            if *trials == 1 {
                *side.tasks_of_agent.entry(digest.agent.clone()).or_default() += 1;
            }
        }
        population
    }

    /// `None` if no failure shows the sign.
    fn group(&self, showings: &[Showing]) -> Option<Group> {
        let (good, bad): (Vec<&Showing>, Vec<&Showing>) =
            showings.iter().partition(|showing| showing.digest.success);
        let first = bad.first()?;
        let tasks = |showings: &[&Showing]| {
            showings
                .iter()
                .map(|showing| showing.digest.task_key())
                .collect::<BTreeSet<_>>()
                .len()
        };
        let mut group = Group {
            cause: first.sign.cause,
            kind: first.sign.kind.clone(),
            remedy: first.sign.remedy,
            episodes: bad.len(),
            tasks: tasks(&bad),
            successes: good.len(),
            success_tasks: tasks(&good),
            failure_rate: self.failures.rate(&bad),
            success_rate: self.successes.rate(&good),
            tools: BTreeMap::new(),
            examples: Vec::new(),
            is_feedback: first
                .digest
                .findings
                .iter()
                .any(|finding| finding.kind == first.sign.kind),
        };
        for showing in bad {
            add_example(&mut group.examples, &showing.digest.task, showing.sign);
            if let Some(tool) = &showing.sign.tool {
                *group.tools.entry(tool.clone()).or_default() += 1;
            }
        }
        Some(group)
    }

    /// The sign's group, if it tells failures from successes.
    fn telling_group(&self, showings: &[Showing]) -> Option<Group> {
        let group = self.group(showings)?;
        // The scorer has said that this is a fault.
        if group.kind == WRONG_WRITE {
            return Some(group);
        }
        let share = |count: usize, all: usize| count as f64 / all.max(1) as f64;
        // Among the agents that show it at all, lest it only mark the agent that fails most.
        let agents: BTreeSet<&String> = showings
            .iter()
            .map(|showing| &showing.digest.agent)
            .collect();
        let failed = self.failures.tasks_of(&agents);
        let solved = self.successes.tasks_of(&agents);
        let in_failures = group.failure_rate * self.failures.trials_of_task.len() as f64;
        let in_successes = group.success_rate * self.successes.trials_of_task.len() as f64;
        let leans = group.failure_rate >= MIN_RATIO * group.success_rate
            && share(group.episodes, self.failures.episodes)
                >= MIN_RATIO * share(group.successes, self.successes.episodes)
            && in_failures / failed as f64 >= MIN_RATIO * in_successes / solved.max(1) as f64;
        // A sign that no success shows needs no test if it is a fault on its face, or marks half of the failures.
        let is_plain = group.successes == 0
            && (solved == 0
                || group.cause == Cause::Action
                || group.is_feedback
                || 2.0 * in_failures >= failed as f64);
        let is_beyond_chance = || chance(in_failures, failed, in_successes, solved) <= MAX_CHANCE;
        (leans && (is_plain || is_beyond_chance())).then_some(group)
    }
}

/// Fisher's exact test, one-sided: the chance that failures would get this many of the showings, or more.
fn chance(in_failures: f64, failed: usize, in_successes: f64, solved: usize) -> f64 {
    let bad = in_failures.round() as u64;
    let good = in_successes.round() as u64;
    match (
        Hypergeometric::new((failed + solved) as u64, bad + good, failed as u64),
        bad.checked_sub(1),
    ) {
        (Ok(distribution), Some(fewer)) => distribution.sf(fewer),
        _ => 1.0,
    }
}
