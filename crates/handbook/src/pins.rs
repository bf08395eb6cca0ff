//! `handbook.toml`, in which a tree's users name or correct its stages.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;
use toml::Spanned;

use crate::facts::{Kind, Unit};
use crate::graph::{Code, Id};
use crate::index::File;
use crate::paths::{below, folder_of};
use crate::stages::Step;
use crate::text::near_misses;
use crate::{Error, text};

/// The file, at the root of a tree, in which its users pin stages.
pub const PINS_FILE: &str = "handbook.toml";
const MAX_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[expect(dead_code, reason = "checked before the rest is read")]
    format: Option<u32>,
    #[serde(default)]
    stage: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: Spanned<String>,
    summary: Option<String>,
    paths: Vec<Spanned<String>>,
}

/// A file, a folder or a glob, and perhaps `::NAME` for one function in it.
#[derive(Clone, Debug)]
struct PathPattern {
    written: String,
    line: usize,
    path: String,
    function: Option<String>,
    /// `None` if the path cannot be read as a glob. It may still be a file's name.
    glob: Option<GlobMatcher>,
}

impl PartialEq for PathPattern {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written && self.line == other.line
    }
}

fn bare(path: &str) -> &str {
    path.trim_start_matches("./").trim_matches('/')
}

impl PathPattern {
    /// Whether it names the file or one of its folders. `app/[id]` is a folder's name as well as a glob.
    fn covers(&self, path: &str) -> bool {
        let literal = self.path.as_str();
        let mut ends = path
            .match_indices('/')
            .map(|(end, _)| end)
            .chain([path.len()]);
        path == literal
            || below(path, literal).is_some()
            || self
                .glob
                .as_ref()
                .is_some_and(|glob| ends.any(|end| glob.is_match(&path[..end])))
    }

    /// A method may be named with or without its type.
    fn names(&self, file: &File, unit: &Unit) -> bool {
        let is_named = |name: &String| *name == *unit.name || name == unit.own_name();
        unit.kind == Kind::Function
            && self.function.as_ref().is_some_and(is_named)
            && self.covers(&file.path)
    }

    /// What is wrong with it, if it matches nothing.
    fn problem(&self, files: &[File]) -> Option<String> {
        let mut covered = files
            .iter()
            .filter(|file| self.covers(&file.path))
            .peekable();
        let (problem, near) = match &self.function {
            _ if covered.peek().is_none() => {
                let paths = files
                    .iter()
                    .flat_map(|file| [file.path.as_str(), folder_of(&file.path)]);
                ("matches no mapped file", near_misses(&self.path, paths))
            }
            None => return None,
            Some(function) => {
                let units: Vec<(&File, &Unit)> = covered
                    .flat_map(|file| file.units.iter().map(move |unit| (file, unit)))
                    .collect();
                if units.iter().any(|(file, unit)| self.names(file, unit)) {
                    return None;
                }
                let functions = units.iter().filter(|(_, unit)| unit.kind == Kind::Function);
                (
                    "names no function",
                    near_misses(
                        function,
                        functions.flat_map(|(_, unit)| [&unit.name, unit.own_name()]),
                    ),
                )
            }
        };
        Some(match near.first() {
            Some(name) => format!("{problem}; did you mean `{name}`?"),
            None => problem.to_owned(),
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pin {
    pub name: String,
    pub summary: Option<String>,
    line: usize,
    paths: Vec<PathPattern>,
}

impl Pin {
    /// Whether it takes the whole file.
    pub fn covers(&self, path: &str) -> bool {
        self.paths
            .iter()
            .any(|pattern| pattern.function.is_none() && pattern.covers(path))
    }

    /// The functions that it names, in its own order.
    pub fn functions(&self, code: Code) -> Vec<Id> {
        let mut functions = Vec::new();
        for pattern in self
            .paths
            .iter()
            .filter(|pattern| pattern.function.is_some())
        {
            functions.extend(
                code.ids()
                    .filter(|id| pattern.names(code.file(*id), code.unit(*id))),
            );
        }
        functions
    }

    /// The step that it corrects, if it has a step's name.
    pub fn step(&self) -> Option<Step> {
        Step::ALL
            .into_iter()
            .find(|step| step.name().eq_ignore_ascii_case(&self.name))
    }

    /// A message for each of its paths that matches nothing, and for a name that is nearly a step's.
    pub fn problems(&self, files: &[File]) -> Vec<String> {
        let name = &self.name;
        let mut problems = Vec::new();
        if self.step().is_none()
            && let Some(step) = near_misses(name, Step::ALL.into_iter().map(Step::name)).first()
        {
            problems.push(format!(
                "{PINS_FILE}: line {}: `{name}` adds a stage; did you mean `{step}`?",
                self.line
            ));
        }
        for pattern in &self.paths {
            if let Some(problem) = pattern.problem(files) {
                let PathPattern { written, line, .. } = pattern;
                problems.push(format!(
                    "{PINS_FILE}: line {line}: `{written}` of the stage `{name}` {problem}"
                ));
            }
        }
        problems
    }
}

pub(crate) fn read(root: &Path) -> Result<Vec<Pin>, Error> {
    let path = root.join(PINS_FILE);
    let Ok(details) = path.metadata() else {
        return Ok(Vec::new());
    };
    if details.len() > MAX_BYTES {
        return Err(Error::at(
            &path,
            format!("the file is over {MAX_BYTES} bytes"),
        ));
    }
    let bytes = text::read(&path).map_err(|error| Error::at(&path, error))?;
    let line_of = |byte: usize| {
        bytes[..byte.min(bytes.len())]
            .split(|byte| *byte == b'\n')
            .count()
    };
    let fault =
        |byte: usize, cause: &str| Error::at(&path, format!("line {}: {cause}", line_of(byte)));
    let text = str::from_utf8(&bytes)
        .map_err(|error| fault(error.valid_up_to(), "the text is not UTF-8"))?;
    let located =
        |error: toml::de::Error| fault(error.span().map_or(0, |span| span.start), error.message());
    let format = text
        .parse::<toml::Table>()
        .map_err(located)?
        .get("format")
        .and_then(toml::Value::as_integer);
    crate::check_format(&path, format)?;

    let pattern = |written: &Spanned<String>| {
        let (path, function) = match written.get_ref().split_once("::") {
            // Rust's own spelling of a method is `Type::name`.
            Some((path, function)) => (bare(path), Some(function.replace("::", "."))),
            None => (bare(written.get_ref()), None),
        };
        let is_glob = path.contains(['*', '?', '[', '{']);
        let glob = if is_glob {
            GlobBuilder::new(path).literal_separator(true).build().ok()
        } else {
            None
        };
        PathPattern {
            written: written.get_ref().clone(),
            line: line_of(written.span().start),
            path: path.to_owned(),
            function,
            glob: glob.map(|glob| glob.compile_matcher()),
        }
    };
    let pin = |entry: Entry| Pin {
        paths: entry.paths.iter().map(pattern).collect(),
        line: line_of(entry.name.span().start),
        name: entry.name.into_inner(),
        summary: entry.summary,
    };
    Ok(toml::from_str::<Document>(text)
        .map_err(located)?
        .stage
        .into_iter()
        .map(pin)
        .collect())
}
