//! Turning code and requests into the same terms. A term is the hash of a stem.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use rust_stemmers::{Algorithm, Stemmer};

use crate::vocabulary::VOCABULARY_FILE;

pub(crate) type Term = u32;

const MAX_WORD_BYTES: usize = 80;
const MAX_CACHED_WORDS: usize = 200_000;

/// FNV-1a, which is the same on every machine.
pub(crate) fn hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

/// A name exactly as written.
pub(crate) fn exact(name: &str) -> Term {
    let hash = hash(name.as_bytes());
    (hash ^ (hash >> 32)) as Term
}

/// For keys that are hashes or numbers already.
#[derive(Default)]
pub(crate) struct Spread(u64);

impl Hasher for Spread {
    fn finish(&self) -> u64 {
        let spread = self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        spread ^ (spread >> 32)
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes
            .iter()
            .fold(self.0, |all, byte| all.rotate_left(8) ^ u64::from(*byte));
    }
}

pub(crate) type FastMap<K, V> = HashMap<K, V, BuildHasherDefault<Spread>>;

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.filter(|word| !word.is_empty() && word.len() <= MAX_WORD_BYTES)
}

/// The lower-case parts of an identifier: `parseHTTPReply_v2` gives parse, http, reply, v, 2.
pub(crate) fn parts(word: &str) -> Vec<String> {
    let letters: Vec<char> = word.chars().collect();
    let mut parts = Vec::new();
    let mut part = String::new();
    for (place, letter) in letters.iter().enumerate() {
        let starts_part = place
            .checked_sub(1)
            .map(|before| letters[before])
            .is_some_and(|before| {
                let ends_capitals = before.is_uppercase()
                    && letters
                        .get(place + 1)
                        .is_some_and(|next| next.is_lowercase());
                before.is_numeric() != letter.is_numeric()
                    || (letter.is_uppercase() && (before.is_lowercase() || ends_capitals))
            });
        if starts_part || *letter == '_' {
            parts.push(std::mem::take(&mut part));
        }
        if *letter != '_' {
            part.extend(letter.to_lowercase());
        }
    }
    parts.push(part);
    parts.retain(|part| !part.is_empty());
    parts
}

/// One spelling for a word that has several: summarise and summarize, colour and color, cfg and config.
pub(crate) fn respell(lower_case: &str) -> String {
    let spelling = &VOCABULARY_FILE.spelling;
    if let Some(usual) = spelling.words.get(lower_case) {
        return usual.clone();
    }
    for (ending, usual) in &spelling.endings {
        // A short word, such as "four" or "rise", only looks like a variant.
        if let Some(start) = lower_case
            .strip_suffix(ending)
            .filter(|start| start.len() >= 3)
        {
            return format!("{start}{usual}");
        }
    }
    lower_case.to_owned()
}

pub(crate) fn term(lower_case: &str) -> Term {
    exact(&Stemmer::create(Algorithm::English).stem(&respell(lower_case)))
}

/// The term of words that code writes as one name.
pub(crate) fn joined_term(parts: &[String]) -> Term {
    term(&parts.iter().map(|part| respell(part)).collect::<String>())
}

/// Gives the terms of each word: its parts, each two neighbours joined, and the whole. So `tool choice` in a request
/// meets `tool_choice`, and `openai` meets `OpenAIModel`. `take` must not ask for terms itself.
pub(crate) fn for_each_term(text: &str, mut take: impl FnMut(Term)) {
    thread_local! {
        static CACHE: RefCell<FastMap<u64, Box<[Term]>>> = RefCell::default();
    }
    CACHE.with_borrow_mut(|cache| {
        if cache.len() > MAX_CACHED_WORDS {
            cache.clear();
        }
        for word in words(text) {
            let terms = cache.entry(hash(word.as_bytes())).or_insert_with(|| {
                let parts = parts(word);
                let whole = (parts.len() > 2).then(|| joined_term(&parts));
                parts
                    .windows(2)
                    .map(joined_term)
                    .chain(whole)
                    .chain(parts.iter().map(|part| term(part)))
                    .collect()
            });
            for term in terms.iter().copied() {
                take(term);
            }
        }
    });
}

/// Distinct terms, sorted.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Terms(Box<[Term]>);

impl Terms {
    pub fn of(text: &str) -> Self {
        let mut terms = Vec::new();
        for_each_term(text, |term| terms.push(term));
        terms.into_iter().collect()
    }

    pub fn has(&self, term: Term) -> bool {
        self.0.binary_search(&term).is_ok()
    }
}

impl FromIterator<Term> for Terms {
    fn from_iter<I: IntoIterator<Item = Term>>(terms: I) -> Self {
        let mut terms: Vec<Term> = terms.into_iter().collect();
        terms.sort_unstable();
        terms.dedup();
        Self(terms.into())
    }
}

impl std::ops::Deref for Terms {
    type Target = [Term];

    fn deref(&self) -> &[Term] {
        &self.0
    }
}

/// Words that say nothing of where a change belongs.
pub(crate) fn is_filler(word: &str) -> bool {
    VOCABULARY_FILE
        .filler
        .split_ascii_whitespace()
        .any(|filler| filler == word)
}
