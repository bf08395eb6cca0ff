//! What a parser can say of one file. The code is never run.

mod definitions;
mod gist;
mod imports;
mod language;
mod settings;
mod summary;
mod syntax;
mod unit;
mod uses;
mod values;

use std::ops::Range;

pub(crate) use self::imports::{Import, Imports};
pub use self::language::Language;
pub(crate) use self::settings::section_term;
pub use self::unit::Kind;
pub(crate) use self::unit::{
    Access, Action, Field, Lines, Looping, MethodCall, Paths, Start, Unit, Value,
};
use self::uses::Uses;
use crate::paths::name_of;
use crate::stages::evidence;
use crate::words::{FastMap, Term, Terms, for_each_term, hash};

#[derive(Default)]
pub(crate) struct Facts {
    /// The module's own unit comes first.
    pub units: Vec<Unit>,
    pub imports: Imports,
    pub has_syntax_error: bool,
}

/// Where a unit is in its file.
struct Span {
    name: String,
    kind: Kind,
    bytes: Range<usize>,
    /// From its name to the start of its body.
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

    fn own_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }
}

/// A piece of the file, and the innermost span that holds it.
struct Stretch {
    bytes: Range<usize>,
    span: usize,
}

/// Cuts the whole file into stretches. `spans` are in order, and the first is the whole file.
fn stretches(spans: &[Span]) -> Vec<Stretch> {
    let mut stretches = Vec::new();
    let mut open = vec![0];
    let mut at = 0;
    for next in 1..=spans.len() {
        let next_start = spans.get(next).map_or(usize::MAX, |span| span.bytes.start);
        while let Some(&span) = open.last() {
            let end = spans[span].bytes.end.min(next_start).max(at);
            stretches.push(Stretch {
                bytes: at..end,
                span,
            });
            at = end;
            if spans[span].bytes.end > next_start {
                break;
            }
            open.pop();
        }
        open.push(next);
    }
    stretches
}

/// A file's text, and where its lines start.
struct Source<'s> {
    path: &'s str,
    text: &'s str,
    line_starts: Vec<usize>,
}

impl Source<'_> {
    fn line_of(&self, byte: usize) -> u32 {
        self.line_starts.partition_point(|start| *start <= byte) as u32
    }

    fn part(&self, bytes: Range<usize>) -> &str {
        self.text.get(bytes).unwrap_or_default()
    }
}

pub(crate) fn read(language: Language, path: &str, text: &str) -> Facts {
    let line_starts = [0]
        .into_iter()
        .chain(text.match_indices('\n').map(|(at, _)| at + 1))
        .collect();
    let source = Source {
        path,
        text,
        line_starts,
    };
    let tree = language.parse(text);
    let whole = if language == Language::Prompt {
        Kind::Prompt
    } else {
        Kind::Module
    };
    let mut spans = vec![Span::new("", whole, 0..text.len())];
    match &tree {
        Some(tree) => definitions::find(language, tree.root_node(), text, &mut spans),
        None => settings::find(language, text, &mut spans),
    }
    let stretches = stretches(&spans);
    let (uses, imports) = match &tree {
        Some(tree) => uses::find(language, tree, text, &spans, &stretches),
        None => (
            settings::find_uses(language, &source, &spans, &stretches),
            Imports::default(),
        ),
    };
    let mut own_texts: Vec<Vec<&str>> = vec![Vec::new(); spans.len()];
    for stretch in &stretches {
        own_texts[stretch.span].push(source.part(stretch.bytes.clone()));
    }
    let path_terms = Terms::of(crate::paths::without_extension(path));
    let mut units = Vec::new();
    for ((span, uses), own_text) in spans.iter().zip(uses).zip(&own_texts) {
        if !span.is_test {
            let mut unit = build_unit(&source, span, own_text, uses);
            unit.evidence = evidence::weigh(&unit, &path_terms);
            units.push(unit);
        }
    }
    Facts {
        units,
        imports,
        has_syntax_error: tree.is_some_and(|tree| tree.root_node().has_error()),
    }
}

/// `own_text` leaves out the units inside this one.
fn build_unit(source: &Source, span: &Span, own_text: &[&str], mut uses: Uses) -> Unit {
    let mut counted = FastMap::<Term, u8>::default();
    let mut length = 0;
    for text in own_text {
        for_each_term(text, |term| {
            length += 1;
            let count = counted.entry(term).or_default();
            *count = count.saturating_add(1);
        });
    }
    let terms: Terms = counted.keys().copied().collect();
    let last_byte = source
        .part(0..span.bytes.end)
        .trim_end()
        .len()
        .saturating_sub(1)
        .max(span.bytes.start);
    let body_words = source
        .part(span.head.end..span.bytes.end)
        .split_ascii_whitespace();
    let summary = summary::first_sentence(&span.doc);
    uses.drop_repeats();
    Unit {
        name: span.name.as_str().into(),
        kind: span.kind,
        lines: Lines {
            first: source.line_of(span.bytes.start),
            last: source.line_of(last_byte),
        },
        head: Lines {
            first: source.line_of(span.head.start),
            last: source.line_of(span.head.end),
        },
        fingerprint: body_words.fold(0, |all: u64, word| {
            all.rotate_left(5) ^ hash(word.as_bytes())
        }),
        gist: gist::of(source.path, span, &summary, &uses.prose, &uses.identifiers).into(),
        summary: summary.into(),
        implements: span.implements.clone(),
        paths: uses.paths,
        looping: uses.looping,
        is_tool: uses.is_tool,
        evidence: Default::default(),
        counts: terms.iter().map(|term| counted[term]).collect(),
        terms,
        length,
        name_terms: Terms::of(if span.name.is_empty() {
            name_of(source.path)
        } else {
            &span.name
        }),
        head_terms: Terms::of(&format!("{} {}", span.doc, source.part(span.head.clone()))),
        mentions: uses.mentions.into_iter().collect(),
        looped: uses.looped.into_iter().collect(),
        calls: uses.calls,
        accesses: uses.accesses,
        fields: uses.fields,
        gives: uses.gives,
    }
}
