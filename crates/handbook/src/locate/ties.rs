//! The best units pass their weight on along calls, shared state and other implementations of the same name.

use std::collections::HashMap;

use super::Ranked;
use super::signals::{Candidate, Signal};
use crate::Handbook;
use crate::graph::Id;

/// State that more units than this touch ties nothing together.
const MAX_REGISTER_UNITS: usize = 40;
const PASSED: [Signal; 5] = [
    Signal::SameFile,
    Signal::SameType,
    Signal::Calls,
    Signal::State,
    Signal::Twin,
];

#[derive(Clone, Copy)]
enum Link {
    SameFile,
    SameType,
    Calls,
    IsCalled,
    Register(usize),
    Twin,
}

/// How a unit is tied to one of the best.
pub(super) struct Tie {
    strength: f32,
    link: Link,
    seed: Id,
}

impl Tie {
    pub fn reason(&self, handbook: &Handbook) -> String {
        let seed = handbook.label(self.seed);
        match self.link {
            Link::SameFile | Link::SameType => format!("is beside {seed}"),
            Link::Calls => format!("uses {seed}"),
            Link::IsCalled => format!("is used by {seed}"),
            Link::Register(register) => format!(
                "shares {} with {seed}",
                handbook.graph.registers[register].name
            ),
            Link::Twin => format!("is a twin of {seed} in {}", handbook.file(self.seed).path),
        }
    }
}

fn links_of(handbook: &Handbook, seed: Id) -> Vec<(Link, Vec<Id>)> {
    let family = |id: Id| handbook.unit(id).owner().unwrap_or(&handbook.unit(id).name);
    let neighbours = handbook.code().units_of(handbook.code().file_number(seed));
    let mut links = vec![
        (
            Link::SameType,
            neighbours
                .clone()
                .filter(|other| family(*other) == family(seed))
                .collect(),
        ),
        (Link::SameFile, neighbours.collect()),
        (Link::Calls, handbook.graph.callers[seed as usize].clone()),
        (
            Link::IsCalled,
            handbook.graph.callees[seed as usize].clone(),
        ),
        (Link::Twin, handbook.namesakes(seed).collect()),
    ];
    for register in &handbook.graph.state[seed as usize] {
        let units = handbook.graph.registers[*register].units();
        if units.len() <= MAX_REGISTER_UNITS {
            links.push((Link::Register(*register), units));
        }
    }
    links
}

/// Sets the signals that `seeds` pass on, and gives each unit's strongest tie that is worth telling.
pub(super) fn widen(
    handbook: &Handbook,
    seeds: &[Ranked],
    candidates: &mut [Candidate],
) -> HashMap<Id, Tie> {
    let mut ties: HashMap<Id, Tie> = HashMap::new();
    for ranked in seeds {
        let seed = candidates[ranked.candidate].id;
        for (link, others) in links_of(handbook, seed) {
            // What is tied to many says less about each.
            let strength = ranked.share / (others.len() as f32).sqrt().max(1.0);
            let signal = match link {
                Link::SameFile => Signal::SameFile,
                Link::SameType => Signal::SameType,
                Link::Calls | Link::IsCalled => Signal::Calls,
                Link::Register(_) => Signal::State,
                Link::Twin => Signal::Twin,
            };
            for other in others.into_iter().filter(|other| *other != seed) {
                let Ok(place) = candidates.binary_search_by_key(&other, |candidate| candidate.id)
                else {
                    continue;
                };
                candidates[place].signals[signal] += strength;
                let is_telling = !matches!(link, Link::SameFile | Link::SameType);
                if is_telling && ties.get(&other).is_none_or(|tie| tie.strength < strength) {
                    ties.insert(
                        other,
                        Tie {
                            strength,
                            link,
                            seed,
                        },
                    );
                }
            }
        }
    }
    for candidate in candidates {
        for signal in PASSED {
            candidate.signals[signal] = (100.0 * candidate.signals[signal]).ln_1p() / 4.0;
        }
    }
    ties
}
