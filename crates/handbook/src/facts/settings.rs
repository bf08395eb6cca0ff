//! Settings and prompts. They are cut by their layout, so a file that does not parse is still mapped.

use super::uses::Uses;
use super::{Access, Action, Kind, Language, Source, Span, Start, Stretch, Value};
use crate::words::{Term, exact, parts};

/// Each line, after the byte at which it starts.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |next, line| {
        let start = *next;
        *next += line.len();
        Some((start, line))
    })
}

fn key_of(language: Language, line: &str) -> Option<&str> {
    let key = line
        .split_once(if language == Language::Yaml { ':' } else { '=' })?
        .0
        .trim()
        .trim_start_matches("- ");
    (!key.is_empty()
        && key
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)))
    .then_some(key)
}

pub(super) fn find(language: Language, source: &str, spans: &mut Vec<Span>) {
    let mut top = "";
    let mut inner_indent = None;
    let mut has_id = false;
    for (at, line) in lines(source) {
        let indent = line.len() - line.trim_start().len();
        let value = || {
            line.split_once(['=', ':'])
                .map_or("", |(_, value)| value.trim().trim_matches(['"', '\'']))
        };
        let name = match (language, key_of(language, line), spans.last_mut()) {
            (Language::Toml, ..) if line.starts_with('[') && line.trim_end().ends_with(']') => {
                top = line.trim().trim_matches(['[', ']']);
                has_id = !line.starts_with("[[");
                top.to_owned()
            }
            // One of a list of tables, such as a harness's rule, goes by its id.
            (Language::Toml, Some(key @ ("id" | "name" | "use")), Some(span))
                if !has_id && !top.is_empty() =>
            {
                span.name = format!("{top}.{}", value());
                has_id = key != "use";
                continue;
            }
            (Language::Toml, Some("description" | "evidence"), Some(span)) => {
                value().clone_into(&mut span.doc);
                continue;
            }
            (Language::Prompt, _, Some(span)) if line.starts_with("description:") => {
                value().clone_into(&mut span.doc);
                continue;
            }
            (Language::Yaml, Some(key), _) if indent == 0 && !line.starts_with('-') => {
                top = key;
                inner_indent = None;
                key.to_owned()
            }
            (Language::Yaml, Some(key), _)
                if !top.is_empty()
                    && !line.trim_start().starts_with('-')
                    && *inner_indent.get_or_insert(indent) == indent =>
            {
                format!("{top}.{key}")
            }
            _ => continue,
        };
        if let Some(previous) = spans[1..].last_mut() {
            previous.bytes.end = at;
        }
        spans.push(Span::new(name, Kind::Setting, at..source.len()));
    }
}

/// The same for a section and for the type that it fills: `agent` and `AgentConfig`.
pub(crate) fn section_term(name: &str) -> Term {
    let mut parts: Vec<String> = name.split('-').flat_map(parts).collect();
    parts.pop_if(|last| ["config", "settings", "options"].contains(&last.as_str()));
    exact(&parts.concat())
}

/// A key directly under a section sets the field of its name, in the type that the section is named after.
pub(super) fn find_uses<'s>(
    language: Language,
    source: &Source<'s>,
    spans: &[Span],
    stretches: &[Stretch],
) -> Vec<Uses<'s>> {
    let mut all: Vec<Uses> = spans.iter().map(|_| Uses::default()).collect();
    for stretch in stretches {
        let uses = &mut all[stretch.span];
        let name = &spans[stretch.span].name;
        let text = source.text.get(stretch.bytes.clone()).unwrap_or_default();
        uses.prose.push(text);
        let mut set = |section: &str, key: &str, byte: usize| {
            let target = Value::at(Start::Section(section_term(section))).with(exact(key));
            uses.accesses.push(Access {
                target,
                key: None,
                action: Action::Set,
                line: source.line_of(byte),
            });
        };
        match (language, name.split_once('.')) {
            (Language::Yaml, Some((section, key))) if !text.is_empty() => {
                set(section, key, stretch.bytes.start)
            }
            (Language::Toml, None) if !name.is_empty() => {
                for (at, line) in lines(text) {
                    if let Some(key) = key_of(language, line) {
                        set(name, key, stretch.bytes.start + at);
                    }
                }
            }
            _ => {}
        }
    }
    all
}
