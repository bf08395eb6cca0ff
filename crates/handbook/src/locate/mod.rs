//! From a request to the sites to change: by its words to stages and units, then along calls, shared state and
//! other implementations.

mod query;
mod signals;
mod weights;

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use self::query::Query;
use self::signals::{CALLS, FANS, NAMES, SAME_FILE, SAME_TYPE, STAGE, STATE, Signals, TWIN};
use crate::graph::Id;
use crate::{Handbook, Locator};

/// How many of the best units the search widens from.
const SEEDS: usize = 30;
const MAX_SITES: usize = 300;
/// State that more units than this touch ties nothing together.
const MAX_REGISTER_SITES: usize = 40;

/// Parts of the map to leave out, to measure what each is worth.
#[derive(Clone, Copy, Debug, Default)]
pub struct Without {
    pub stages: bool,
    pub registers: bool,
    pub calls: bool,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Site {
    #[serde(flatten)]
    pub locator: Locator,
    pub stage: String,
    pub summary: String,
    pub reason: String,
    /// Its share of the whole, from 0 to 1.
    pub score: f32,
    /// What the score is made of.
    #[serde(skip)]
    pub signals: BTreeMap<&'static str, f32>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Located {
    /// Each of the three is best first.
    pub stages: Vec<String>,
    pub files: Vec<String>,
    pub sites: Vec<Site>,
}

impl Located {
    /// Drops sites from the end until its text fits in `tokens`, at four bytes a token.
    pub fn fit(&mut self, tokens: usize) {
        while !self.sites.is_empty() && self.to_string().len() > 4 * tokens {
            self.sites.pop();
        }
        self.files.retain(|file| self.sites.iter().any(|site| site.locator.path == *file));
    }
}

impl std::fmt::Display for Located {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.sites.is_empty() {
            return f.write_str("No site was found.");
        }
        if !self.stages.is_empty() {
            writeln!(f, "Stages: {}", self.stages.join("; "))?;
        }
        for (rank, Site { locator, summary, reason, .. }) in (1..).zip(&self.sites) {
            write!(f, "\n{rank}. {locator}\n   {reason}{}{summary}", if summary.is_empty() { "" } else { ". " })?;
        }
        Ok(())
    }
}

/// Places in `candidates` with their shares, best first.
fn rank(candidates: &[(Id, Signals)], weights: &Signals) -> Vec<(usize, f32)> {
    let scores: Vec<f32> = candidates
        .iter()
        .map(|(_, signals)| signals.iter().zip(weights).map(|(signal, weight)| signal * weight).sum())
        .collect();
    let best = scores.iter().copied().fold(f32::MIN, f32::max);
    let total: f32 = scores.iter().map(|score| (score - best).exp()).sum();
    let mut ranked: Vec<(usize, f32)> = scores.iter().map(|score| (score - best).exp() / total).enumerate().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}

/// The keys in the order of their summed shares.
fn by_share(shares: impl Iterator<Item = (usize, f32)>) -> Vec<usize> {
    let mut sums: BTreeMap<usize, f32> = BTreeMap::new();
    shares.for_each(|(key, share)| *sums.entry(key).or_default() += share);
    let mut keys: Vec<usize> = sums.keys().copied().collect();
    keys.sort_by(|a, b| sums[b].total_cmp(&sums[a]));
    keys
}

/// How a unit is tied to a seed: the strength, the signal, the seed, and the register if it is by state.
type Tie = (f32, usize, Id, usize);

impl Handbook {
    pub fn locate(&self, request: &str, without: Without) -> Located {
        let query = Query::new(request);
        let (mut candidates, word_weights) = signals::direct(self, &query);
        let silenced = [
            (without.stages, &[STAGE][..]),
            (without.registers, &[STATE]),
            (without.calls, &[CALLS, FANS[0], FANS[1]]),
        ];
        let muted = |mut weights: Signals| {
            silenced
                .iter()
                .filter(|(is_off, _)| *is_off)
                .flat_map(|(_, signals)| *signals)
                .for_each(|signal| weights[*signal] = 0.0);
            weights
        };
        let seeds: Vec<(Id, f32)> = rank(&candidates, &muted(weights::FIRST))
            .into_iter()
            .take(SEEDS)
            .map(|(place, share)| (candidates[place].0, share))
            .collect();
        let ties = self.widen(&seeds, &mut candidates);
        let ranked = rank(&candidates, &muted(weights::FINAL));

        let files =
            || ranked.iter().take(MAX_SITES).map(|(place, share)| (self.file_number(candidates[*place].0), *share));
        let stages = by_share(files().map(|(file, share)| (self.homes[file], share))).into_iter().take(3);
        let mut named = HashSet::new();
        let distinct = ranked.iter().filter(|(place, _)| {
            named.insert((self.file_number(candidates[*place].0), &self.unit(candidates[*place].0).name))
        });
        let site = |(place, score): &(usize, f32)| {
            let (id, signals) = &candidates[*place];
            let reason = self.reason(*id, &query, &word_weights, ties.get(id));
            Site { score: *score, signals: NAMES.into_iter().zip(*signals).collect(), ..self.site(*id, reason) }
        };
        Located {
            stages: stages.map(|stage| self.stage_name(stage)).collect(),
            files: by_share(files()).into_iter().map(|file| self.index.files[file].path.clone()).collect(),
            sites: distinct.take(MAX_SITES).map(site).collect(),
        }
    }

    pub(crate) fn site(&self, id: Id, reason: String) -> Site {
        let stage = self.stage_name(self.homes[self.file_number(id)]);
        Site {
            locator: self.locator(id),
            stage,
            summary: self.unit_summary(id).to_owned(),
            reason,
            score: 0.0,
            signals: BTreeMap::new(),
        }
    }

    /// Passes each seed's share on to what it is tied to, and gives each unit's strongest tie.
    fn widen(&self, seeds: &[(Id, f32)], candidates: &mut [(Id, Signals)]) -> HashMap<Id, Tie> {
        let mut ties: HashMap<Id, Tie> = HashMap::new();
        for &(seed, share) in seeds {
            let mut pass = |others: Vec<Id>, signal: usize, register: usize| {
                // What is tied to many says less about each.
                let strength = share / (others.len() as f32).sqrt().max(1.0);
                for other in others.into_iter().filter(|other| *other != seed) {
                    if let Ok(place) = candidates.binary_search_by_key(&other, |(id, _)| *id) {
                        candidates[place].1[signal] += strength;
                        if signal >= CALLS && ties.get(&other).is_none_or(|tie| tie.0 < strength) {
                            ties.insert(other, (strength, signal, seed, register));
                        }
                    }
                }
            };
            let (unit, neighbours) = (self.unit(seed), self.units_of(self.file_number(seed)));
            let family = unit.owner().unwrap_or(&unit.name);
            pass(
                neighbours
                    .clone()
                    .filter(|other| self.unit(*other).owner().unwrap_or(&self.unit(*other).name) == family)
                    .collect(),
                SAME_TYPE,
                0,
            );
            pass(neighbours.collect(), SAME_FILE, 0);
            pass(self.graph.callers[seed as usize].clone(), CALLS, 0);
            pass(self.graph.callees[seed as usize].clone(), CALLS, 0);
            pass(self.twins(seed).collect(), TWIN, 0);
            for register in self.graph.state[seed as usize].iter().map(|number| *number as usize) {
                let sites: Vec<Id> = self.graph.registers[register].sites().take(MAX_REGISTER_SITES + 1).collect();
                if sites.len() <= MAX_REGISTER_SITES {
                    pass(sites, STATE, register);
                }
            }
        }
        for (_, signals) in candidates {
            signals[SAME_FILE..].iter_mut().for_each(|signal| *signal = (100.0 * *signal).ln_1p() / 4.0);
        }
        ties
    }

    fn reason(&self, id: Id, query: &Query, weights: &[f32], tie: Option<&Tie>) -> String {
        let unit = self.unit(id);
        let mut matched: Vec<_> = query
            .words
            .iter()
            .zip(weights)
            .filter(|(word, _)| !word.is_compound && unit.count(word.term) > 0)
            .collect();
        matched.sort_by(|a, b| b.1.total_cmp(a.1));
        let words: Vec<&str> = matched.iter().take(4).map(|(word, _)| word.text.as_str()).collect();
        let tie = tie.map(|&(_, signal, seed, register)| match signal {
            STATE => format!("shares {} with {}", self.graph.registers[register].name, self.label(seed)),
            TWIN => format!("is a twin of {} in {}", self.label(seed), self.file(seed).path),
            _ if self.graph.callees[id as usize].contains(&seed) => format!("uses {}", self.label(seed)),
            _ => format!("is used by {}", self.label(seed)),
        });
        let paths = unit.paths.names();
        let parts = [
            (!words.is_empty()).then(|| format!("says {}", words.join(", "))),
            tie,
            (!paths.is_empty()).then(|| format!("{} path", paths.join(", "))),
        ];
        let reason = parts.into_iter().flatten().collect::<Vec<_>>().join("; ");
        if reason.is_empty() { "is in a file that fits".into() } else { reason }
    }
}
