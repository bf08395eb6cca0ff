//! From a request to the sites to change: by its words and meaning to units, and then along the ties of the best.
//!
//! `render/site/rank.js` ranks in the same way, and a test compares the two.
//!
//! The request is matched against every unit in three ways:
//!
//! - **Its words**, by stem and in any spelling (summarise, summarize; cfg, config), in the unit's name, body, file and
//!   path.
//! - **A vocabulary** of about 85 things that harnesses do. "Try again" also looks for `retry`, `backoff` and
//!   `attempt`.
//! - **Its meaning**, by an embedding of the unit's name, summary, comments, strings and identifiers.
//!
//! The 30 best units then pass their weight along calls, shared state and other implementations of the same name. The
//! score is a weighted sum of 32 signals, which `tools/fit_handbook.py` fits to real commits and to requests in a
//! user's words. The fewer of a request's words the code has, the more the vocabulary and the meaning count.

mod answer;
pub(crate) mod excerpt;
mod matching;
mod query;
mod settings;
mod signals;
mod ties;
mod weights;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

pub use self::answer::{Located, Site};
use self::matching::Matches;
use self::query::{Form, Query};
pub(crate) use self::signals::Signal;
use self::signals::{Candidate, Signals};
use self::ties::Tie;
pub(crate) use self::weights::Weights;
use crate::facts::Lines;
use crate::graph::Id;
use crate::paths::Purpose;
use crate::stages::Origin;
use crate::{Embeddings, Error, Handbook};

/// How many of the best units the search widens from.
const SEEDS: usize = 30;
const MAX_SITES: usize = 300;
/// A setting among this many best sites is not listed a second time.
const SITES_IN_SIGHT: usize = 5;
/// What a script's score loses: about what lies between a request's best site and its thirtieth.
const SCRIPT_HANDICAP: f32 = 4.5;

/// Parts of the map to leave out, to measure what each is worth.
#[derive(Clone, Copy, Debug, Default)]
pub struct Without {
    pub stages: bool,
    pub registers: bool,
    pub calls: bool,
    pub vocabulary: bool,
}

impl Without {
    fn mute(self, mut weights: Signals) -> Signals {
        let parts: [(bool, &[Signal]); 3] = [
            (
                self.stages,
                &[
                    Signal::Stage,
                    Signal::Folder,
                    Signal::Nearness,
                    Signal::ImpliedStep,
                ],
            ),
            (self.registers, &[Signal::State]),
            (self.calls, &[Signal::Calls, Signal::FanIn, Signal::FanOut]),
        ];
        for (_, signals) in parts.into_iter().filter(|(is_off, _)| *is_off) {
            for signal in signals {
                weights[*signal] = 0.0;
            }
        }
        weights
    }
}

struct Ranked {
    /// Its place among the candidates.
    candidate: usize,
    /// All shares add up to 1.
    share: f32,
}

/// The keys in the order of their summed shares.
fn by_share(shares: impl Iterator<Item = (usize, f32)>) -> Vec<usize> {
    let mut sums: BTreeMap<usize, f32> = BTreeMap::new();
    for (key, share) in shares {
        *sums.entry(key).or_default() += share;
    }
    let mut keys: Vec<usize> = sums.keys().copied().collect();
    keys.sort_by(|a, b| sums[b].total_cmp(&sums[a]));
    keys
}

impl Handbook {
    /// Ranks by the request's words, and by the vocabulary.
    pub fn locate(&self, request: &str, without: Without) -> Located {
        self.rank(request, without, None)
    }

    /// Ranks by meaning too. [`Embeddings::update`] should have seen the tree as it is now.
    pub fn locate_by_meaning(
        &self,
        request: &str,
        without: Without,
        embeddings: &Embeddings,
    ) -> Result<Located, Error> {
        let texts: Vec<&str> = self
            .ranked_units()
            .into_iter()
            .map(|id| &*self.unit(id).gist)
            .collect();
        Ok(self.rank(
            request,
            without,
            Some(&embeddings.closeness(request, &texts)?),
        ))
    }

    /// Ranks with other weights than the fitted ones, from a file like `weights.toml`. It serves to test a fit.
    pub fn load_weights(&mut self, path: &Path) -> Result<(), Error> {
        let text = std::fs::read_to_string(path).map_err(|error| Error::at(path, error))?;
        self.weights = Weights::parse(&text).map_err(|cause| Error::at(path, cause))?;
        Ok(())
    }

    /// All units but those of tests, examples and docs, unless these are pinned or are all that there is.
    pub(crate) fn ranked_units(&self) -> Vec<Id> {
        let has_code =
            |file: &crate::index::File| file.purpose != Purpose::Aside && !file.units.is_empty();
        let has_product = self.index.files.iter().any(has_code);
        let is_ranked = |id: &Id| {
            !has_product
                || self.stages.all[self.stages.unit_homes[*id as usize]].origin != Origin::Aside
        };
        self.code().ids().filter(is_ranked).collect()
    }

    /// What a unit's score loses for its place in the tree.
    pub(crate) fn handicap(&self, id: Id) -> f32 {
        if self.file(id).purpose == Purpose::Script {
            SCRIPT_HANDICAP
        } else {
            0.0
        }
    }

    /// The signals of a unit that do not depend on the request.
    pub(crate) fn standing(&self, id: Id) -> Vec<f32> {
        matching::standing(self, id).0.to_vec()
    }

    /// Best first.
    fn order(&self, candidates: &[Candidate], weights: &Signals) -> Vec<Ranked> {
        let score = |candidate: &Candidate| {
            // A request that spells a script's name means it.
            candidate.signals.dot(weights)
                - self.handicap(candidate.id) * (1.0 - candidate.signals[Signal::Named])
        };
        let scores: Vec<f32> = candidates.iter().map(score).collect();
        let best = scores.iter().copied().fold(f32::MIN, f32::max);
        let total: f32 = scores.iter().map(|score| (score - best).exp()).sum();
        let share = |(candidate, score): (usize, &f32)| Ranked {
            candidate,
            share: (score - best).exp() / total,
        };
        let mut ranked: Vec<Ranked> = scores.iter().enumerate().map(share).collect();
        ranked.sort_by(|a, b| b.share.total_cmp(&a.share));
        ranked
    }

    fn rank(&self, request: &str, without: Without, closeness: Option<&[f32]>) -> Located {
        let query = Query::new(request, !without.vocabulary);
        let Matches {
            mut candidates,
            word_weights,
            looseness,
        } = matching::by_words(self, &query, &self.ranked_units());
        if let Some(closeness) = closeness
            && !query.words.is_empty()
        {
            matching::by_meaning(self, &mut candidates, closeness);
        }
        candidates.retain(|candidate| candidate.is_touched);
        let weights = without.mute(self.weights.blend(closeness.is_some(), looseness));
        let mut seeds = self.order(&candidates, &weights);
        seeds.truncate(SEEDS);
        let ties = ties::widen(self, &seeds, &mut candidates);
        let mut ranked = self.order(&candidates, &weights);
        ranked.truncate(MAX_SITES);

        let stage_names = self.stage_names();
        let wanted: Vec<_> = query
            .words
            .iter()
            .zip(&word_weights)
            .map(|(word, weight)| {
                (
                    word.term,
                    if word.form == Form::Implied {
                        weight / 2.0
                    } else {
                        *weight
                    },
                )
            })
            .collect();
        let mut sources = HashMap::new();
        let mut site_of = |candidate: &Candidate| {
            let id = candidate.id;
            let mut lines = self.unit(id).lines;
            if lines.count() > excerpt::MAX_SITE_LINES {
                let file = self.code().file_number(id);
                let source = sources
                    .entry(file)
                    .or_insert_with(|| self.file_source(file));
                lines = excerpt::best_lines(source, lines, &self.inner_lines(id), &wanted);
            }
            let reason = self.reason(candidate, &query, &word_weights, ties.get(&id));
            let signals = Signal::NAMES
                .iter()
                .copied()
                .zip(candidate.signals.0)
                .collect();
            Site {
                signals,
                ..self.site(id, lines, reason, &stage_names)
            }
        };
        let mut named = HashSet::new();
        let mut sites = Vec::new();
        for Ranked { candidate, share } in &ranked {
            let candidate = &candidates[*candidate];
            // Overloads are one site.
            if named.insert((
                self.code().file_number(candidate.id),
                &self.unit(candidate.id).name,
            )) {
                sites.push(Site {
                    score: *share,
                    ..site_of(candidate)
                });
            }
        }
        let is_in_sight = |place: &usize| {
            ranked
                .iter()
                .take(SITES_IN_SIGHT)
                .any(|ranked| ranked.candidate == *place)
        };
        let settings = self
            .best_settings(&candidates, weights)
            .into_iter()
            .filter(|place| !is_in_sight(place));
        let settings = settings
            .take(settings::MAX_SETTINGS)
            .map(|place| site_of(&candidates[place]))
            .collect();
        let shares = || {
            ranked
                .iter()
                .map(|ranked| (candidates[ranked.candidate].id, ranked.share))
        };
        let stages =
            by_share(shares().map(|(id, share)| (self.stages.unit_homes[id as usize], share)));
        let files = by_share(shares().map(|(id, share)| (self.code().file_number(id), share)));
        Located {
            stages: stages
                .into_iter()
                .take(3)
                .map(|stage| stage_names[stage].clone())
                .collect(),
            files: files
                .into_iter()
                .map(|file| self.index.files[file].path.clone())
                .collect(),
            sites,
            settings,
            looseness,
        }
    }

    /// The lines of the units inside this one.
    fn inner_lines(&self, id: Id) -> Vec<Lines> {
        let later = id + 1..self.code().units_of(self.code().file_number(id)).end;
        later
            .map(|other| self.unit(other).lines)
            .take_while(|lines| self.unit(id).lines.holds(lines.first))
            .collect()
    }

    fn reason(
        &self,
        candidate: &Candidate,
        query: &Query,
        word_weights: &[f32],
        tie: Option<&Tie>,
    ) -> String {
        let unit = self.unit(candidate.id);
        let mut said: Vec<_> = query.words.iter().zip(word_weights).collect();
        said.retain(|(word, _)| word.form == Form::Single && unit.terms.has(word.term));
        said.sort_by(|a, b| b.1.total_cmp(a.1));
        let words: Vec<&str> = said
            .iter()
            .take(4)
            .map(|(word, _)| word.text.as_str())
            .collect();
        // A behaviour is worth naming where the unit has a good part of its words.
        let is_about = |code: &[u32]| {
            3 * code.iter().filter(|term| unit.terms.has(**term)).count() > code.len()
        };
        let behaviour = query
            .behaviours
            .iter()
            .find(|behaviour| is_about(&behaviour.code));
        let paths = unit.paths.names();

        let mut parts = Vec::new();
        if !words.is_empty() {
            parts.push(format!("says {}", words.join(", ")));
        }
        if candidate.is_close {
            parts.push("is close in meaning".to_owned());
        }
        parts.extend(behaviour.map(|behaviour| format!("has the words of {}", behaviour.name)));
        parts.extend(tie.map(|tie| tie.reason(self)));
        if parts.is_empty() {
            parts.push("is in a file that fits".to_owned());
        }
        if !paths.is_empty() {
            parts.push(format!("{} path", paths.join(", ")));
        }
        parts.join("; ")
    }
}
