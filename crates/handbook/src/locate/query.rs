//! A request, as terms.

use crate::words::{Term, exact, is_filler, parts, term, words};

const MAX_TERMS: usize = 256;
/// What follows the first line or sentence explains, and counts for less.
const LATER_WEIGHT: f32 = 0.5;
/// Two words in a row that the code joins into one name.
const PAIR_WEIGHT: f32 = 0.7;

pub(super) struct Word {
    pub term: Term,
    pub text: String,
    pub weight: f32,
    pub is_compound: bool,
}

#[derive(Default)]
pub(super) struct Query {
    pub words: Vec<Word>,
    /// What it spells as code does.
    pub names: Vec<Term>,
}

impl Query {
    pub fn new(request: &str) -> Self {
        let mut query = Self::default();
        let split = [request.find('\n'), request.find(". ")].into_iter().flatten().min().unwrap_or(request.len());
        for (text, weight) in [(&request[..split], 1.0), (&request[split..], LATER_WEIGHT)] {
            let mut previous: Option<String> = None;
            for word in words(text) {
                let parts = parts(word);
                let at = word.as_ptr() as usize - request.as_ptr() as usize;
                if parts.len() > 1 || request[..at].ends_with('`') || request[at + word.len()..].starts_with("()") {
                    query.names.push(exact(word));
                }
                if parts.len() > 1 {
                    query.add(parts.concat(), weight, true);
                }
                for part in parts {
                    if let Some(before) =
                        previous.replace(part.clone()).filter(|before| !is_filler(before) || !is_filler(&part))
                    {
                        query.add(before + &part, weight * PAIR_WEIGHT, true);
                    }
                    if !is_filler(&part) {
                        query.add(part, weight, false);
                    }
                }
            }
        }
        query
    }

    fn add(&mut self, text: String, weight: f32, is_compound: bool) {
        let term = term(&text);
        match self.words.iter().position(|word| word.term == term) {
            // Saying it again adds a little.
            Some(place) => self.words[place].weight = (self.words[place].weight + 0.3 * weight).min(1.6),
            None if self.words.len() < MAX_TERMS => self.words.push(Word { term, text, weight, is_compound }),
            None => {}
        }
    }
}
