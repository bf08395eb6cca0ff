//! A request, as terms.

use crate::vocabulary::{Behaviour, Phrasing, VOCABULARY};
use crate::words::{Term, exact, is_filler, joined_term, parts, words};

const MAX_WORDS: usize = 256;
/// What follows the first line or sentence explains, and counts for less.
const LATER_WEIGHT: f32 = 0.5;
/// Two words in a row that the code joins into one name.
const PAIR_WEIGHT: f32 = 0.7;
/// Saying a word again adds this share of its weight, up to a limit.
const REPEAT_SHARE: f32 = 0.3;
const MAX_WEIGHT: f32 = 1.6;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Single,
    Compound,
    /// The request does not say it, but code says it for a behaviour that the request mentions.
    Implied,
}

pub(super) struct Word {
    pub term: Term,
    pub text: String,
    pub weight: f32,
    pub form: Form,
}

#[derive(Default)]
pub(super) struct Query {
    pub words: Vec<Word>,
    /// What it spells as code does: exactly, and as terms.
    pub names: Vec<Term>,
    pub name_terms: Vec<Term>,
    pub behaviours: Vec<&'static Behaviour>,
}

impl Query {
    pub fn new(request: &str, with_vocabulary: bool) -> Self {
        let mut query = Self::default();
        let split = [request.find('\n'), request.find(". ")]
            .into_iter()
            .flatten()
            .min()
            .unwrap_or(request.len());
        let (opening, rest) = request.split_at(split);
        query.add_text(opening, 1.0);
        query.add_text(rest, LATER_WEIGHT);
        if with_vocabulary {
            query.add_behaviours(opening);
        }
        query
    }

    fn add_text(&mut self, text: &str, weight: f32) {
        let mut previous: Option<String> = None;
        for word in words(text) {
            let parts = parts(word);
            let at = word.as_ptr() as usize - text.as_ptr() as usize;
            if parts.len() > 1
                || text[..at].ends_with('`')
                || text[at + word.len()..].starts_with("()")
            {
                self.names.push(exact(word));
                self.name_terms.push(joined_term(&parts));
            }
            if parts.len() > 1 {
                self.add(&parts, weight, Form::Compound);
            }
            for part in parts {
                let before = previous.replace(part.clone());
                if let Some(before) =
                    before.filter(|before| !is_filler(before) || !is_filler(&part))
                {
                    self.add(
                        &[before, part.clone()],
                        weight * PAIR_WEIGHT,
                        Form::Compound,
                    );
                }
                if !is_filler(&part) {
                    self.add(&[part], weight, Form::Single);
                }
            }
        }
    }

    fn add(&mut self, parts: &[String], weight: f32, form: Form) {
        let term = joined_term(parts);
        if let Some(word) = self.words.iter_mut().find(|word| word.term == term) {
            word.weight = (word.weight + REPEAT_SHARE * weight).min(MAX_WEIGHT);
        } else if self.words.len() < MAX_WORDS {
            self.words.push(Word {
                term,
                text: parts.concat(),
                weight,
                form,
            });
        }
    }

    fn add_behaviours(&mut self, text: &str) {
        let phrasing = Phrasing::new(text);
        self.behaviours = VOCABULARY
            .behaviours
            .iter()
            .filter(|behaviour| behaviour.is_said_in(&phrasing))
            .collect();
        for term in self
            .behaviours
            .iter()
            .flat_map(|behaviour| behaviour.code.iter())
        {
            if self.words.iter().all(|word| word.term != *term) {
                self.words.push(Word {
                    term: *term,
                    text: String::new(),
                    weight: 1.0,
                    form: Form::Implied,
                });
            }
        }
    }
}
