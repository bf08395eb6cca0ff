//! What a parser can say of one file. The code is never run.

mod definitions;
mod language;
mod text;
mod uses;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::language::Language;
use crate::words::{FastMap, Term, for_each_term, hash, term_set};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    Function,
    Type,
    Constant,
    /// A section of YAML or TOML.
    Setting,
    Prompt,
    /// What is left of a file outside its other units.
    Module,
}

/// A field, a global or a configuration key, as one unit touches it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Access {
    pub name: Box<str>,
    pub scope: Scope,
    pub is_write: bool,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Scope {
    /// A field of the unit's own type.
    Own,
    /// A field of something else.
    Other,
    /// A key of a dictionary.
    Key,
    Global,
    Environment,
}

/// The paths that are easy to miss.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Paths {
    pub raises: bool,
    pub catches: bool,
    pub retries: bool,
    pub falls_back: bool,
    /// It registers something, or is a table that picks a function or a type.
    pub dispatches: bool,
}

impl Paths {
    pub fn names(self) -> Vec<&'static str> {
        let all = [
            (self.raises, "error"),
            (self.catches, "recovery"),
            (self.retries, "retry"),
            (self.falls_back, "fallback"),
            (self.dispatches, "dispatch"),
        ];
        all.into_iter().filter(|(is_so, _)| *is_so).map(|(_, name)| name).collect()
    }
}

/// A function, type, constant, setting or prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Unit {
    /// With dots, as in `Agent.step`.
    pub name: Box<str>,
    pub kind: Kind,
    /// The first and the last, from 1.
    pub lines: (u32, u32),
    /// The line of its name.
    pub head_line: u32,
    /// A hash of its words without its name, so it survives a move or a rename.
    pub fingerprint: u64,
    /// The first sentence of its documentation.
    pub summary: Box<str>,
    /// The interfaces and base classes of its type.
    pub implements: Vec<Box<str>>,
    pub paths: Paths,
    /// Sorted, with their counts beside them.
    pub terms: Vec<Term>,
    pub counts: Vec<u8>,
    pub length: u32,
    pub name_terms: Vec<Term>,
    /// The terms of its documentation and signature.
    pub head_terms: Vec<Term>,
    /// The exact names that it calls as methods, and those that it uses in any other way.
    pub methods: Vec<Term>,
    pub mentions: Vec<Term>,
    pub accesses: Vec<Access>,
}

impl Unit {
    pub fn own_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    pub fn owner(&self) -> Option<&str> {
        self.name.rsplit_once('.').map(|(owner, _)| owner)
    }

    pub fn count(&self, term: Term) -> u8 {
        self.terms.binary_search(&term).map_or(0, |place| self.counts[place])
    }
}

/// Where a unit is in its file.
struct Span {
    name: String,
    kind: Kind,
    bytes: Range<usize>,
    /// Where its name is, and where its body starts.
    head: Range<usize>,
    doc: String,
    implements: Vec<Box<str>>,
    is_test: bool,
}

impl Span {
    fn new(name: impl Into<String>, kind: Kind, bytes: Range<usize>) -> Self {
        Self {
            name: name.into(),
            kind,
            head: bytes.start..bytes.start,
            bytes,
            doc: String::new(),
            implements: Vec::new(),
            is_test: false,
        }
    }
}

/// The file cut into stretches, each with the place of the innermost span that holds it. `spans` are in order.
fn stretches(spans: &[Span]) -> Vec<(Range<usize>, usize)> {
    let (mut stretches, mut open, mut at) = (Vec::new(), vec![0], 0);
    for next in 1..=spans.len() {
        let start = spans.get(next).map_or(usize::MAX, |span| span.bytes.start);
        while let Some(&place) = open.last() {
            let end = spans[place].bytes.end.min(start).max(at);
            stretches.push((std::mem::replace(&mut at, end)..end, place));
            if spans[place].bytes.end > start {
                break;
            }
            open.pop();
        }
        open.push(next);
    }
    stretches
}

fn first_sentence(doc: &str) -> Box<str> {
    let lines = doc.lines().map(|line| {
        line.trim().trim_start_matches(['/', '*', '#', '!', '"', '\'']).trim_end_matches(['/', '*', '"', '\'']).trim()
    });
    let paragraph = lines
        .skip_while(|line| line.is_empty())
        .take_while(|line| !line.is_empty() && !line.starts_with('@'))
        .collect::<Vec<_>>()
        .join(" ");
    // A link keeps its words.
    let unlinked = paragraph
        .split("](")
        .enumerate()
        .map(|(place, part)| if place == 0 { part } else { part.split_once(')').map_or(part, |(_, rest)| rest) });
    let paragraph = unlinked.collect::<String>().replace('[', "").replace("e.g. ", "e.g., ");
    match paragraph.split_inclusive(". ").next().unwrap_or_default().trim() {
        sentence if sentence.len() > 200 => {
            format!("{} ...", sentence[..sentence.floor_char_boundary(200)].rsplit_once(' ').unwrap_or_default().0)
                .into()
        }
        // It only introduces a list.
        sentence if sentence.ends_with(':') => "".into(),
        sentence if sentence.ends_with(char::is_alphanumeric) => format!("{sentence}.").into(),
        sentence => sentence.into(),
    }
}

/// A file's units, the module's first, and whether its syntax was sound.
pub(crate) fn read(language: Language, path: &str, source: &str) -> (Vec<Unit>, bool) {
    let tree = language.parse(source);
    let mut spans =
        vec![Span::new("", if language == Language::Prompt { Kind::Prompt } else { Kind::Module }, 0..source.len())];
    match &tree {
        Some(tree) => definitions::find(language, tree.root_node(), source, &mut spans),
        None => text::find(language, source, &mut spans),
    }
    let starts: Vec<usize> = [0].into_iter().chain(source.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let line_of = |byte: usize| starts.partition_point(|start| *start <= byte) as u32;
    let stretches = stretches(&spans);
    let mut own: Vec<Vec<&str>> = vec![Vec::new(); spans.len()];
    stretches.iter().for_each(|(bytes, place)| own[*place].push(source.get(bytes.clone()).unwrap_or_default()));

    let mut counts = FastMap::<Term, u8>::default();
    let unit = |(span, texts): (&Span, &Vec<&str>)| {
        let mut length = 0;
        for text in texts.iter().filter(|_| !span.is_test) {
            for_each_term(text, |term| {
                length += 1;
                counts.entry(term).and_modify(|count| *count = count.saturating_add(1)).or_insert(1);
            });
        }
        let mut counted: Vec<(Term, u8)> = counts.drain().collect();
        counted.sort_unstable();
        let body = source.get(span.head.end..span.bytes.end).unwrap_or_default();
        let (terms, counts) = counted.into_iter().unzip();
        Unit {
            name: span.name.as_str().into(),
            kind: span.kind,
            lines: (
                line_of(span.bytes.start),
                line_of(source[..span.bytes.end].trim_end().len().saturating_sub(1).max(span.bytes.start)),
            ),
            head_line: line_of(span.head.start),
            fingerprint: body
                .split_ascii_whitespace()
                .fold(0, |all: u64, word| all.rotate_left(5) ^ hash(word.as_bytes())),
            summary: first_sentence(&span.doc),
            implements: span.implements.clone(),
            paths: Paths::default(),
            name_terms: term_set(if span.name.is_empty() {
                path.rsplit('/').next().unwrap_or_default()
            } else {
                &span.name
            }),
            head_terms: term_set(&format!("{} {}", span.doc, source.get(span.head.clone()).unwrap_or_default())),
            terms,
            counts,
            length,
            methods: Vec::new(),
            mentions: Vec::new(),
            accesses: Vec::new(),
        }
    };
    let mut units: Vec<Unit> = spans.iter().zip(&own).map(unit).collect();
    match &tree {
        Some(tree) => uses::find(language, tree, source, &stretches, &mut units),
        None => text::find_accesses(language, source, &stretches, line_of, &mut units),
    }
    let [retry, backoff, fallback] = ["retry", "backoff", "fallback"].map(crate::words::term);
    for unit in &mut units {
        (unit.paths.retries, unit.paths.falls_back) =
            (unit.count(retry) > 0 || unit.count(backoff) > 0, unit.count(fallback) > 0);
        for names in [&mut unit.methods, &mut unit.mentions] {
            names.sort_unstable();
            names.dedup();
        }
        unit.accesses.sort();
        unit.accesses.dedup_by(|a, b| (&a.name, a.scope, a.is_write) == (&b.name, b.scope, b.is_write));
    }
    let kept = units.into_iter().zip(&spans).filter(|(_, span)| !span.is_test).map(|(unit, _)| unit);
    (kept.collect(), tree.is_none_or(|tree| !tree.root_node().has_error()))
}
