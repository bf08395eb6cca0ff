//! BM25 over the skills' names, descriptions and keywords. Ties go to the earlier name, so a run repeats.

use std::collections::{BTreeMap, BTreeSet};

use rust_stemmers::{Algorithm, Stemmer};
use schemars::JsonSchema;
use serde::Deserialize;

const K1: f64 = 1.5;
const B: f64 = 0.75;

/// With only a few skills, rarity alone cannot tell these from words that matter.
const STOP_WORDS: [&str; 32] = [
    "a", "an", "and", "are", "as", "at", "be", "but", "by", "for", "from", "has", "have", "i",
    "in", "is", "it", "me", "my", "of", "on", "or", "please", "s", "so", "that", "the", "this",
    "to", "was", "with", "you",
];

/// The `[skills]` table.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Retrieval {
    /// How many of the best-matching skills a user turn may bring in. A skill is shown once an episode.
    pub top_k: usize,
    /// The BM25 score that a skill must exceed.
    pub min_score: f64,
}

impl Default for Retrieval {
    fn default() -> Self {
        Self {
            top_k: 1,
            min_score: 0.0,
        }
    }
}

fn terms(text: &str) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let text = text.to_lowercase();
    let words = text
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty() && !STOP_WORDS.contains(word));
    words.map(|word| stemmer.stem(word).into_owned()).collect()
}

#[derive(Default)]
pub(crate) struct Index {
    /// For each term, its weight in each document that holds it.
    weights: BTreeMap<String, Vec<(usize, f64)>>,
}

impl Index {
    pub fn new<'d>(documents: impl Iterator<Item = (usize, &'d str)>) -> Self {
        let documents: Vec<(usize, Vec<String>)> =
            documents.map(|(id, text)| (id, terms(text))).collect();
        let count = documents.len() as f64;
        let mean_length = documents
            .iter()
            .map(|(_, terms)| terms.len() as f64)
            .sum::<f64>()
            / count;
        let mut weights: BTreeMap<String, Vec<(usize, f64)>> = BTreeMap::new();
        for (id, terms) in &documents {
            let saturation = K1 * (1.0 - B + B * terms.len() as f64 / mean_length);
            let mut frequencies: BTreeMap<&String, f64> = BTreeMap::new();
            for term in terms.iter() {
                *frequencies.entry(term).or_default() += 1.0;
            }
            for (term, frequency) in frequencies {
                weights
                    .entry(term.clone())
                    .or_default()
                    .push((*id, frequency * (K1 + 1.0) / (frequency + saturation)));
            }
        }
        for holders in weights.values_mut() {
            let holding = holders.len() as f64;
            let rarity = (1.0 + (count - holding + 0.5) / (holding + 0.5)).ln();
            for (_, weight) in holders.iter_mut() {
                *weight *= rarity;
            }
        }
        Self { weights }
    }

    /// The documents that score above `min_score`, best first.
    pub fn search(&self, query: &str, min_score: f64) -> Vec<usize> {
        if self.weights.is_empty() {
            return Vec::new();
        }
        let mut scores: BTreeMap<usize, f64> = BTreeMap::new();
        for term in terms(query).into_iter().collect::<BTreeSet<_>>() {
            for (id, weight) in self.weights.get(&term).into_iter().flatten() {
                *scores.entry(*id).or_default() += weight;
            }
        }
        let mut ranked: Vec<(usize, f64)> = scores
            .into_iter()
            .filter(|(_, score)| *score > min_score)
            .collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.into_iter().map(|(id, _)| id).collect()
    }
}
