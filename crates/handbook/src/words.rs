//! Turning code and requests into the same terms. A term is the hash of a stem.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use rust_stemmers::{Algorithm, Stemmer};

pub(crate) type Term = u32;

const MAX_WORD_BYTES: usize = 80;
const MAX_CACHED_WORDS: usize = 200_000;

/// FNV-1a, which is the same on every machine.
pub(crate) fn hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3))
}

/// A name exactly as written.
pub(crate) fn exact(name: &str) -> Term {
    let hash = hash(name.as_bytes());
    (hash ^ (hash >> 32)) as Term
}

/// For keys that are hashes already.
#[derive(Default)]
pub(crate) struct Spread(u64);

impl Hasher for Spread {
    fn finish(&self) -> u64 {
        self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |all, byte| all.rotate_left(8) ^ u64::from(*byte));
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
    let mut parts: Vec<String> = vec![String::new()];
    for (place, letter) in letters.iter().enumerate() {
        let starts = place.checked_sub(1).map(|before| letters[before]).is_some_and(|before| {
            let ends_capitals = before.is_uppercase() && letters.get(place + 1).is_some_and(|next| next.is_lowercase());
            before.is_numeric() != letter.is_numeric()
                || (letter.is_uppercase() && (before.is_lowercase() || ends_capitals))
        });
        if starts || *letter == '_' {
            parts.push(String::new());
        }
        parts.last_mut().into_iter().filter(|_| *letter != '_').for_each(|part| part.extend(letter.to_lowercase()));
    }
    parts.retain(|part| !part.is_empty());
    parts
}

pub(crate) fn term(lower_case: &str) -> Term {
    exact(&Stemmer::create(Algorithm::English).stem(lower_case))
}

/// Gives the terms of each word: its parts, each two neighbours joined, and the whole. So `tool choice` in a request
/// meets `tool_choice`, and `openai` meets `OpenAIModel`.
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
                let joined = parts.windows(2).map(<[String]>::concat).chain((parts.len() > 2).then(|| parts.concat()));
                joined.chain(parts.iter().cloned()).map(|part| term(&part)).collect()
            });
            terms.iter().copied().for_each(&mut take);
        }
    });
}

/// The distinct terms of a text, sorted.
pub(crate) fn term_set(text: &str) -> Vec<Term> {
    let mut terms = Vec::new();
    for_each_term(text, |term| terms.push(term));
    terms.sort_unstable();
    terms.dedup();
    terms
}

/// Words that say nothing of where a change belongs.
pub(crate) fn is_filler(word: &str) -> bool {
    const FILLER: &str = "a an and are as at be been but by can could do does for from had has have how i if in into is it its \
        me my no not now of on only or our should so such than that the their them then there these they this those to too us \
        was we were what when where which while will with would you your also any all both each more same some just \
        add added adds allow allows bug change changes chore correct correctly ensure feat feature fix fixed fixes improve instead \
        issue make makes new pr properly pull support supports update use used uses using via";
    FILLER.split_ascii_whitespace().any(|filler| filler == word)
}
