//! What speaks for a unit. Each signal is a number of about 0 to 1, and a score is their weighted sum.

use rayon::prelude::*;

use super::query::Query;
use crate::Handbook;
use crate::facts::Kind;
use crate::graph::Id;
use crate::words::{exact, term_set};

const K1: f32 = 1.2;

pub(super) const NAMES: [&str; 25] = [
    "body",
    "coverage",
    "compound",
    "name",
    "name_share",
    "head",
    "named",
    "owner_named",
    "uses_named",
    "size",
    "is_type",
    "is_constant",
    "is_text",
    "is_module",
    "fan_in",
    "fan_out",
    "file",
    "path",
    "file_size",
    "stage",
    "same_file",
    "same_type",
    "calls",
    "state",
    "twin",
];
pub(super) const STAGE: usize = 19;
pub(super) const SAME_FILE: usize = 20;
pub(super) const SAME_TYPE: usize = 21;
pub(super) const CALLS: usize = 22;
pub(super) const STATE: usize = 23;
pub(super) const TWIN: usize = 24;
pub(super) const FANS: [usize; 2] = [14, 15];
/// Signals that are scaled by their largest value for the request.
const RELATIVE: [usize; 8] = [0, 1, 2, 3, 5, 16, 17, STAGE];

pub(super) type Signals = [f32; NAMES.len()];

fn rarity(holders: usize, all: usize) -> f32 {
    (1.0 + (all as f32 - holders as f32 + 0.5) / (holders as f32 + 0.5)).ln()
}

fn saturate(count: f32, relative_length: f32, length_effect: f32) -> f32 {
    count * (K1 + 1.0) / (count + K1 * (1.0 - length_effect + length_effect * relative_length))
}

/// BM25 for each of some documents, from their counts of each of the query's words.
fn bm25(query: &Query, counts: &[Vec<f32>], lengths: &[f32]) -> Vec<f32> {
    let mean = lengths.iter().sum::<f32>() / lengths.len().max(1) as f32 + 1.0;
    let weigh = |(place, word): (usize, &super::query::Word)| {
        word.weight * rarity(counts.iter().filter(|counts| counts[place] > 0.0).count(), counts.len())
    };
    let weights: Vec<f32> = query.words.iter().enumerate().map(weigh).collect();
    let score = |(counts, length): (&Vec<f32>, &f32)| {
        counts.iter().zip(&weights).map(|(count, weight)| weight * saturate(*count, length / mean, 0.75)).sum()
    };
    counts.iter().zip(lengths).map(score).collect()
}

/// The signals that need only the request, for the units of every file that any of its words touches.
/// Also gives each word's weight.
pub(super) fn direct(handbook: &Handbook, query: &Query) -> (Vec<(Id, Signals)>, Vec<f32>) {
    let (files, graph, width) = (&handbook.index.files, &handbook.graph, query.words.len());
    let numbers: Vec<usize> = (0..files.len())
        .filter(|file| !handbook.stages[handbook.homes[*file]].is_aside || handbook.stages.len() == 1)
        .collect();
    let count = |file: &usize| {
        files[*file]
            .units
            .iter()
            .flat_map(|unit| query.words.iter().map(|word| unit.count(word.term)))
            .collect::<Vec<u8>>()
    };
    let counts: Vec<Vec<u8>> = numbers.par_iter().map(count).collect();

    let (mut holders, mut file_counts, mut stage_counts) =
        (vec![0; width], vec![vec![0.0; width]; numbers.len()], vec![vec![0.0; width]; handbook.stages.len()]);
    let (mut in_paths, mut file_lengths, mut stage_lengths, mut units) =
        (Vec::new(), Vec::new(), vec![0.0; handbook.stages.len()], 0);
    for (place, file) in numbers.iter().enumerate() {
        for (cell, count) in counts[place].iter().enumerate().filter(|(_, count)| **count > 0) {
            holders[cell % width] += 1;
            file_counts[place][cell % width] += f32::from(*count);
            stage_counts[handbook.homes[*file]][cell % width] += f32::from(*count);
        }
        let path = term_set(files[*file].path.rsplit_once('.').map_or("", |(stem, _)| stem));
        in_paths.push(
            query.words.iter().map(|word| f32::from(path.binary_search(&word.term).is_ok())).collect::<Vec<f32>>(),
        );
        file_lengths.push(files[*file].units.iter().map(|unit| unit.length as f32).sum::<f32>());
        stage_lengths[handbook.homes[*file]] += file_lengths[place];
        units += files[*file].units.len();
    }
    let weights: Vec<f32> =
        query.words.iter().zip(&holders).map(|(word, holders)| word.weight * rarity(*holders, units)).collect();
    let mean_length = file_lengths.iter().sum::<f32>() / units.max(1) as f32 + 1.0;
    let (by_file, by_stage) = (bm25(query, &file_counts, &file_lengths), bm25(query, &stage_counts, &stage_lengths));
    let by_path = bm25(query, &in_paths, &vec![1.0; numbers.len()]);

    let of_unit = |place: usize, id: Id, counts: &[u8]| {
        let (unit, mut signals) = (handbook.unit(id), [0.0; NAMES.len()]);
        let mut named_terms = 0.0;
        for ((word, weight), count) in query.words.iter().zip(&weights).zip(counts) {
            if *count > 0 {
                signals[if word.is_compound { 2 } else { 0 }] +=
                    weight * saturate(f32::from(*count), unit.length as f32 / mean_length, 0.6);
                signals[1] += weight;
                signals[5] += weight * f32::from(unit.head_terms.binary_search(&word.term).is_ok());
            }
            if unit.name_terms.binary_search(&word.term).is_ok() {
                (signals[3], named_terms) = (signals[3] + weight, named_terms + 1.0);
            }
        }
        let is_named = |name: &str| f32::from(!query.names.is_empty() && query.names.contains(&exact(name)));
        let uses = query
            .names
            .iter()
            .any(|name| unit.methods.binary_search(name).is_ok() || unit.mentions.binary_search(name).is_ok());
        let scale = |count: usize| (count as f32).ln_1p() / 4.0;
        signals[4] = named_terms / unit.name_terms.len().max(1) as f32;
        signals[6..20].copy_from_slice(&[
            is_named(unit.own_name()),
            unit.owner().map_or(0.0, is_named),
            f32::from(uses),
            scale(unit.length as usize),
            f32::from(unit.kind == Kind::Type),
            f32::from(unit.kind == Kind::Constant),
            f32::from(matches!(unit.kind, Kind::Setting | Kind::Prompt)),
            f32::from(unit.kind == Kind::Module),
            scale(graph.callers[id as usize].len()),
            scale(graph.callees[id as usize].len()),
            by_file[place],
            by_path[place],
            scale(file_lengths[place] as usize),
            by_stage[handbook.homes[numbers[place]]],
        ]);
        (id, signals)
    };
    let touched = (0..numbers.len()).into_par_iter().filter(|place| by_file[*place] + by_path[*place] > 0.0);
    let of_file = |place: usize| {
        handbook.units_of(numbers[place]).zip(counts[place].chunks(width)).map(move |(id, counts)| (place, id, counts))
    };
    let mut all: Vec<(Id, Signals)> =
        touched.flat_map_iter(of_file).map(|(place, id, counts)| of_unit(place, id, counts)).collect();
    for signal in RELATIVE {
        let most = all.iter().map(|(_, signals)| signals[signal]).fold(1e-6, f32::max);
        all.iter_mut().for_each(|(_, signals)| signals[signal] /= most);
    }
    (all, weights)
}
