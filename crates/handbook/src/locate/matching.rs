//! The signals that come from a request's words and meaning, and from the unit itself.

use std::collections::HashMap;

use rayon::prelude::*;

use super::query::{Form, Query};
use super::signals::{Candidate, Signal, Signals};
use crate::Handbook;
use crate::facts::Kind;
use crate::graph::Id;
use crate::paths::{folder_of, without_extension};
use crate::words::{Terms, exact};

const K1: f32 = 1.2;
/// Signals that are scaled by their largest value for the request.
const RELATIVE: [Signal; 11] = [
    Signal::Body,
    Signal::Coverage,
    Signal::Compound,
    Signal::Name,
    Signal::Head,
    Signal::File,
    Signal::Path,
    Signal::Folder,
    Signal::Stage,
    Signal::ImpliedBody,
    Signal::ImpliedName,
];
/// How many of the units with the most of a request's words say how loose it is.
const LOOSENESS_UNITS: usize = 5;
/// A request of which those units hold this share of the words is wholly literal, or wholly loose.
const LITERAL_SHARE: f32 = 0.65;
const LOOSE_SHARE: f32 = 0.3;
const LOOSENESS_WITH_NAME: f32 = 0.2;
/// Below this cosine, a text has nothing to do with the request.
const MIN_CLOSENESS: f32 = 0.25;
/// A `Meaning` from which a unit stands out. In a tree of a few units, none can reach much more.
const CLOSE_MEANING: f32 = 0.3;

pub(super) struct Matches {
    /// In the order of their numbers.
    pub candidates: Vec<Candidate>,
    /// For each of the query's words, its weight times its rarity.
    pub word_weights: Vec<f32>,
    /// From 0 if the request speaks the code's language, to 1 if it shares few words with it.
    pub looseness: f32,
}

fn rarity(holders: usize, all: usize) -> f32 {
    (1.0 + (all as f32 - holders as f32 + 0.5) / (holders as f32 + 0.5)).ln()
}

fn saturate(count: f32, relative_length: f32, length_effect: f32) -> f32 {
    count * (K1 + 1.0) / (count + K1 * (1.0 - length_effect + length_effect * relative_length))
}

fn scale(count: f32) -> f32 {
    count.ln_1p() / 4.0
}

/// A file, a path or a stage, with its count of each of the query's words.
#[derive(Clone)]
struct Document {
    counts: Vec<f32>,
    length: f32,
}

/// BM25 of the request's own words, for each document. An empty one does not count.
fn bm25(query: &Query, documents: &[Document]) -> Vec<f32> {
    let all = documents
        .iter()
        .filter(|document| document.length > 0.0)
        .count();
    let mean_length = documents
        .iter()
        .map(|document| document.length)
        .sum::<f32>()
        / all.max(1) as f32
        + 1.0;
    let mut scores = vec![0.0; documents.len()];
    for (place, word) in query
        .words
        .iter()
        .enumerate()
        .filter(|(_, word)| word.form != Form::Implied)
    {
        let weight = word.weight
            * rarity(
                documents
                    .iter()
                    .filter(|document| document.counts[place] > 0.0)
                    .count(),
                all,
            );
        for (score, document) in scores.iter_mut().zip(documents) {
            *score +=
                weight * saturate(document.counts[place], document.length / mean_length, 0.75);
        }
    }
    scores
}

/// For each file, the number of the first file in its folder.
fn folder_numbers(handbook: &Handbook) -> Vec<usize> {
    let mut firsts = HashMap::new();
    let files = handbook.index.files.iter().enumerate();
    files
        .map(|(number, file)| *firsts.entry(folder_of(&file.path)).or_insert(number))
        .collect()
}

/// Matches the query against `units`, which are in order.
pub(super) fn by_words(handbook: &Handbook, query: &Query, units: &[Id]) -> Matches {
    let code = handbook.code();
    let count = |id: &Id| {
        query
            .words
            .iter()
            .map(|word| code.unit(*id).count(word.term))
            .collect()
    };
    let counts: Vec<Vec<u8>> = units.par_iter().map(count).collect();

    let empty = Document {
        counts: vec![0.0; query.words.len()],
        length: 0.0,
    };
    let mut files = vec![empty.clone(); code.files.len()];
    let mut paths = files.clone();
    let mut folders = files.clone();
    let folder_numbers = folder_numbers(handbook);
    let mut stages = vec![empty; handbook.stages.all.len()];
    let mut holders = vec![0; query.words.len()];
    for (id, counts) in units.iter().zip(&counts) {
        let file = code.file_number(*id);
        let stage = handbook.stages.unit_homes[*id as usize];
        for document in [
            &mut files[file],
            &mut folders[folder_numbers[file]],
            &mut stages[stage],
        ] {
            document.length += code.unit(*id).length as f32;
            for (sum, count) in document.counts.iter_mut().zip(counts) {
                *sum += f32::from(*count);
            }
        }
        for (holders, count) in holders.iter_mut().zip(counts) {
            *holders += usize::from(*count > 0);
        }
        if paths[file].length == 0.0 {
            let terms = Terms::of(without_extension(&code.files[file].path));
            paths[file] = Document {
                counts: query
                    .words
                    .iter()
                    .map(|word| f32::from(terms.has(word.term)))
                    .collect(),
                length: 1.0,
            };
        }
    }
    let weigh = |(word, holders): (&super::query::Word, &usize)| {
        word.weight * rarity(*holders, units.len())
    };
    let word_weights: Vec<f32> = query.words.iter().zip(&holders).map(weigh).collect();
    let mean_length =
        files.iter().map(|file| file.length).sum::<f32>() / units.len().max(1) as f32 + 1.0;
    let [by_file, by_path, by_folder, by_stage] =
        [&files, &paths, &folders, &stages].map(|documents| bm25(query, documents));

    let candidate = |(id, counts): (&Id, &Vec<u8>)| {
        let file = code.file_number(*id);
        let mut signals = standing(handbook, *id);
        add_words(
            handbook,
            *id,
            &mut signals,
            query,
            &UnitMatch {
                counts,
                in_path: &paths[file].counts,
                word_weights: &word_weights,
                mean_length,
            },
        );
        signals[Signal::File] = by_file[file];
        signals[Signal::Path] = by_path[file];
        signals[Signal::Folder] = by_folder[folder_numbers[file]];
        signals[Signal::Stage] = by_stage[handbook.stages.unit_homes[*id as usize]];
        signals[Signal::FileSize] = scale(files[file].length);
        let is_touched = by_file[file]
            + by_path[file]
            + signals[Signal::ImpliedBody]
            + signals[Signal::ImpliedName]
            > 0.0;
        Candidate {
            id: *id,
            signals,
            is_touched,
            is_close: false,
        }
    };
    let mut candidates: Vec<Candidate> = units.par_iter().zip(&counts).map(candidate).collect();
    for signal in RELATIVE {
        let most = candidates
            .iter()
            .map(|candidate| candidate.signals[signal])
            .fold(1e-6, f32::max);
        for candidate in &mut candidates {
            candidate.signals[signal] /= most;
        }
    }
    // Whoever spells one of the code's names has seen the code.
    let names_code = candidates.iter().any(|candidate| {
        candidate.signals[Signal::Named] + candidate.signals[Signal::UsesNamed] > 0.0
    });
    let looseness = looseness(query, &word_weights, &counts)
        * if names_code { LOOSENESS_WITH_NAME } else { 1.0 };
    Matches {
        candidates,
        word_weights,
        looseness,
    }
}

/// The signals that do not depend on the request.
pub(super) fn standing(handbook: &Handbook, id: Id) -> Signals {
    let unit = handbook.unit(id);
    let mut signals = Signals::NONE;
    signals[Signal::Size] = scale(unit.length as f32);
    signals[Signal::IsType] = f32::from(unit.kind == Kind::Type);
    signals[Signal::IsConstant] = f32::from(unit.kind == Kind::Constant);
    signals[Signal::IsText] = f32::from(matches!(unit.kind, Kind::Setting | Kind::Prompt));
    signals[Signal::IsModule] = f32::from(unit.kind == Kind::Module);
    signals[Signal::FanIn] = scale(handbook.graph.callers[id as usize].len() as f32);
    signals[Signal::FanOut] = scale(handbook.graph.callees[id as usize].len() as f32);
    signals[Signal::Nearness] = handbook.stages.nearness[id as usize];
    signals
}

/// Each slice has a number for each of the query's words.
struct UnitMatch<'m> {
    counts: &'m [u8],
    in_path: &'m [f32],
    word_weights: &'m [f32],
    mean_length: f32,
}

fn add_words(handbook: &Handbook, id: Id, signals: &mut Signals, query: &Query, found: &UnitMatch) {
    let unit = handbook.unit(id);
    for (place, word) in query.words.iter().enumerate() {
        let weight = found.word_weights[place];
        let in_body = weight
            * saturate(
                f32::from(found.counts[place]),
                unit.length as f32 / found.mean_length,
                0.6,
            );
        let in_name = f32::from(unit.name_terms.has(word.term));
        if word.form == Form::Implied {
            signals[Signal::ImpliedBody] += in_body;
            signals[Signal::ImpliedName] += weight * in_name.max(0.5 * found.in_path[place]);
            continue;
        }
        signals[if word.form == Form::Compound {
            Signal::Compound
        } else {
            Signal::Body
        }] += in_body;
        if found.counts[place] > 0 {
            signals[Signal::Coverage] += weight;
            signals[Signal::Head] += weight * f32::from(unit.head_terms.has(word.term));
        }
        signals[Signal::Name] += weight * in_name;
        signals[Signal::NameShare] += in_name / unit.name_terms.len().max(1) as f32;
    }
    if !query.names.is_empty() {
        signals[Signal::Named] = f32::from(query.names.contains(&exact(unit.own_name())));
        signals[Signal::OwnerNamed] = f32::from(
            unit.owner()
                .is_some_and(|owner| query.names.contains(&exact(owner))),
        );
        signals[Signal::UsesNamed] =
            f32::from(query.name_terms.iter().any(|name| unit.terms.has(*name)));
    }
    let steps = query
        .behaviours
        .iter()
        .filter_map(|behaviour| behaviour.step);
    signals[Signal::ImpliedStep] = steps.map(|step| unit.evidence.of(step)).fold(0.0, f32::max);
}

/// Goes by the share of the request's single words, by weight, that the best few units hold.
fn looseness(query: &Query, word_weights: &[f32], counts: &[Vec<u8>]) -> f32 {
    let singles =
        || (0..query.words.len()).filter(|place| query.words[*place].form == Form::Single);
    let held_by = |counts: &Vec<u8>| {
        singles()
            .filter(|place| counts[*place] > 0)
            .map(|place| word_weights[place])
            .sum()
    };
    let mut held: Vec<f32> = counts.iter().map(held_by).collect();
    held.sort_unstable_by(|a, b| b.total_cmp(a));
    held.truncate(LOOSENESS_UNITS);
    let whole = singles()
        .map(|place| word_weights[place])
        .sum::<f32>()
        .max(1e-6);
    let share = held.iter().sum::<f32>() / held.len().max(1) as f32 / whole;
    ((LITERAL_SHARE - share) / (LITERAL_SHARE - LOOSE_SHARE)).clamp(0.0, 1.0)
}

/// `closeness` has each candidate's cosine with the request.
pub(super) fn by_meaning(handbook: &Handbook, candidates: &mut [Candidate], closeness: &[f32]) {
    let count = closeness.len().max(1) as f32;
    let mean = closeness.iter().sum::<f32>() / count;
    let spread = (closeness
        .iter()
        .map(|cosine| (cosine - mean).powi(2))
        .sum::<f32>()
        / count)
        .sqrt();
    let mut best_of_file = vec![0.0_f32; handbook.index.files.len()];
    for (candidate, cosine) in candidates.iter_mut().zip(closeness) {
        // The best of a tree is about four deviations above its mean.
        let meaning = (cosine - mean) / (4.0 * spread.max(0.05));
        candidate.signals[Signal::Meaning] = meaning;
        // Where no word matches, meaning is the only reason that there is.
        candidate.is_close =
            *cosine >= MIN_CLOSENESS && (meaning >= CLOSE_MEANING || !candidate.is_touched);
        candidate.is_touched |= candidate.is_close;
        let best = &mut best_of_file[handbook.code().file_number(candidate.id)];
        *best = best.max(meaning);
    }
    for candidate in candidates {
        candidate.signals[Signal::FileMeaning] =
            best_of_file[handbook.code().file_number(candidate.id)];
    }
}
