//! Settings and prompts. They are cut by their layout, so a file that does not parse is still mapped.

use std::ops::Range;

use super::{Access, Kind, Language, Scope, Span, Unit};

fn lines(source: &str) -> impl Iterator<Item = (usize, &str)> {
    source.split_inclusive('\n').scan(0, |at, line| Some((std::mem::replace(at, *at + line.len()), line)))
}

fn key_of(language: Language, line: &str) -> Option<&str> {
    let key = line.split_once(if language == Language::Yaml { ':' } else { '=' })?.0.trim().trim_start_matches("- ");
    (!key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))).then_some(key)
}

pub(super) fn find(language: Language, source: &str, spans: &mut Vec<Span>) {
    let (mut top, mut inner_indent, mut has_id) = ("", None, false);
    for (at, line) in lines(source) {
        let indent = line.len() - line.trim_start().len();
        let value = || line.split_once(['=', ':']).map_or("", |(_, value)| value.trim().trim_matches(['"', '\'']));
        let name = match (language, key_of(language, line), spans.last_mut()) {
            (Language::Toml, ..) if line.starts_with('[') && line.trim_end().ends_with(']') => {
                (top, has_id) = (line.trim().trim_matches(['[', ']']), !line.starts_with("[["));
                top.to_owned()
            }
            // One of a list of tables, such as a harness's rule, goes by its id.
            (Language::Toml, Some(key @ ("id" | "name" | "use")), Some(span)) if !has_id && !top.is_empty() => {
                (span.name, has_id) = (format!("{top}.{}", value()), key != "use");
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
                (top, inner_indent) = (key, None);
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
        spans.iter_mut().skip(1).last().into_iter().for_each(|span| span.bytes.end = at);
        spans.push(Span::new(name, Kind::Setting, at..source.len()));
    }
}

/// A key sets the field of its name, and a template's variable reads one.
pub(super) fn find_accesses(
    language: Language,
    source: &str,
    stretches: &[(Range<usize>, usize)],
    line_of: impl Fn(usize) -> u32,
    units: &mut [Unit],
) {
    for (bytes, place) in stretches {
        for (at, line) in lines(&source[bytes.clone()]) {
            let variables =
                line.split("{{").skip(1).filter_map(|rest| crate::words::words(rest.split(['}', '|']).next()?).last());
            let key = key_of(language, line).filter(|_| matches!(language, Language::Yaml | Language::Toml));
            let touched = key.map(|key| (key, true)).into_iter().chain(variables.map(|name| (name, false)));
            let access = |(name, is_write): (&str, bool)| Access {
                name: name.into(),
                scope: Scope::Other,
                is_write,
                line: line_of(bytes.start + at),
            };
            units[*place].accesses.extend(touched.map(access));
        }
    }
}
