//! Snaffle's map of a harness's code by behaviour.
//!
//! `facts` reads each file, `index` keeps those facts fresh, `graph` links them, and `stages` follows a request through
//! them, with the help of the `vocabulary`, a user's `pins` and a model's `outline`. `locate` and `coupling` answer
//! questions, the first with `embeddings` if there are any. `describe` takes a model's `prose`, and `render` shows it all.

mod coupling;
mod describe;
mod embeddings;
mod facts;
mod graph;
mod index;
mod locate;
mod minified;
mod outline;
mod paths;
mod pins;
mod prose;
mod render;
mod stages;
mod store;
mod summaries;
mod text;
mod vocabulary;
mod words;

use std::path::{Path, PathBuf};

use serde::Serialize;

pub use coupling::DiffError;
pub use describe::Question;
pub use embeddings::{Embeddings, Encoder, UnitTexts};
pub use facts::{Kind, Language};
pub use index::{MAX_FILE_BYTES, source_files};
pub use locate::{Located, Site, Without};
pub use pins::PINS_FILE;
pub use render::{MAX_PAGE_BYTES, SKILL_MARK};
pub use text::printable;

use crate::facts::Unit;
use crate::graph::{Code, Graph, Id};
use crate::index::{File, Index, MINIFIED};
use crate::locate::Weights;
use crate::outline::Outline;
use crate::paths::Purpose;
use crate::pins::Pin;
use crate::prose::Prose;
use crate::stages::Stages;

/// The format of `handbook.toml`, and of stored prose.
const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
#[error("{}", printable(&format!("{}: {cause}", path.display())))]
pub struct Error {
    path: PathBuf,
    cause: String,
}

impl Error {
    fn at(path: &Path, cause: impl ToString) -> Self {
        Self {
            path: path.to_owned(),
            cause: cause.to_string(),
        }
    }
}

fn check_format(path: &Path, found: Option<i64>) -> Result<(), Error> {
    match found {
        Some(newer) if newer > i64::from(FORMAT) => Err(Error::at(
            path,
            format!("format {newer} is newer than this release's {FORMAT}; upgrade Snaffle"),
        )),
        _ => Ok(()),
    }
}

/// Exactly where a unit, or a part of one, is. It always comes from the parser.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Locator {
    pub path: String,
    /// Empty for what a file holds outside its definitions.
    pub name: String,
    pub kind: Kind,
    pub first_line: u32,
    pub last_line: u32,
}

impl std::fmt::Display for Locator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let gap = if self.name.is_empty() { "" } else { " " };
        f.write_str(&printable(&format!(
            "{}:{}-{}{gap}{}",
            self.path, self.first_line, self.last_line, self.name
        )))
    }
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Size {
    pub files: usize,
    pub units: usize,
    /// Without the folders that are only support.
    pub stages: usize,
    pub registers: usize,
}

/// The map of one source tree.
pub struct Handbook {
    root: PathBuf,
    /// Where its facts, embeddings and prose are kept.
    folder: Option<PathBuf>,
    index: Index,
    graph: Graph,
    pins: Vec<Pin>,
    stages: Stages,
    prose: Prose,
    weights: Weights,
    files_read: usize,
}

impl Handbook {
    /// Maps `root`. With a `store`, what was read before is not read again.
    pub fn open(root: &Path, store: Option<&Path>) -> Result<Self, Error> {
        let root = root
            .canonicalize()
            .map_err(|error| Error::at(root, error))?;
        if !root.is_dir() {
            return Err(Error::at(&root, "it is not a folder"));
        }
        let folder = store
            .map(|store| store::folder_for(store, &root))
            .transpose()?;
        let mut handbook = Self {
            pins: pins::read(&root)?,
            prose: Prose::read(folder.as_deref())?,
            index: Index::load(folder.as_deref()),
            graph: Graph::default(),
            stages: Stages::default(),
            weights: Weights::fitted(),
            files_read: 0,
            root,
            folder,
        };
        handbook.files_read = handbook.index.resync(&handbook.root);
        handbook.link();
        if handbook.inherit_prose()? {
            handbook.group();
        }
        Ok(handbook)
    }

    /// Catches up with the tree. Call it before each query, and no locator is ever stale.
    pub fn resync(&mut self) -> Result<(), Error> {
        let pins = pins::read(&self.root)?;
        self.files_read = self.index.resync(&self.root);
        if self.files_read > 0 || pins != self.pins {
            self.pins = pins;
            self.link();
        }
        Ok(())
    }

    fn link(&mut self) {
        self.graph = Graph::new(&self.index.files, &self.title());
        self.group();
    }

    fn group(&mut self) {
        let outline = Outline::read(&self.prose, &self.index.files);
        self.stages = Stages::derive(self.code(), &self.graph, &self.pins, outline);
    }

    /// How many files the last resync had to read, or found gone.
    pub fn files_read(&self) -> usize {
        self.files_read
    }

    /// The paths and names in `handbook.toml` that match nothing.
    pub fn unmatched_pins(&self) -> Vec<String> {
        self.pins
            .iter()
            .flat_map(|pin| pin.problems(&self.index.files))
            .map(|problem| printable(&problem))
            .collect()
    }

    /// The files that were left out or read only in part, each with the reason. Tests and docs share one line, as
    /// do minified files.
    pub fn problems(&self) -> Vec<String> {
        let unread = self
            .index
            .files
            .iter()
            .filter_map(|file| Some(format!("{}: {}", file.path, file.problem.as_ref()?)));
        let path_of = |problem: &String| problem.split(": ").next().unwrap_or_default().to_owned();
        let (minified, unread): (Vec<String>, Vec<String>) =
            unread.partition(|problem| problem.ends_with(MINIFIED));
        let (aside, mut problems): (Vec<String>, Vec<String>) = unread
            .into_iter()
            .chain(self.index.unlisted.iter().cloned())
            .partition(|problem| {
                !problem.starts_with('/') && Purpose::of(&path_of(problem), false) == Purpose::Aside
            });
        let groups = [
            (
                aside,
                "files of tests, examples and docs are mapped in part or not at all",
            ),
            (minified, "files are minified, and are left out"),
        ];
        for (group, what) in groups {
            match group.as_slice() {
                [] => {}
                [only] => problems.push(only.clone()),
                [first, ..] => problems.push(format!(
                    "{} {what}, such as {}",
                    group.len(),
                    path_of(first)
                )),
            }
        }
        problems.iter().map(|problem| printable(problem)).collect()
    }

    pub fn size(&self) -> Size {
        Size {
            files: self.index.files.len(),
            units: self.code().ids().len(),
            stages: self.numbered_stages(),
            registers: self.graph.registers.len(),
        }
    }

    fn title(&self) -> String {
        self.root
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    fn code(&self) -> Code<'_> {
        Code {
            files: &self.index.files,
            numbering: &self.graph.numbering,
        }
    }

    fn file(&self, id: Id) -> &File {
        self.code().file(id)
    }

    fn unit(&self, id: Id) -> &Unit {
        self.code().unit(id)
    }

    /// The innermost unit that holds a line.
    fn unit_at(&self, file: usize, line: u32) -> Option<Id> {
        self.code()
            .units_of(file)
            .rfind(|id| self.unit(*id).lines.holds(line))
    }

    /// A unit's name, or its file's.
    fn label(&self, id: Id) -> &str {
        Some(&*self.unit(id).name)
            .filter(|name| !name.is_empty())
            .unwrap_or(&self.file(id).path)
    }

    fn locator(&self, id: Id) -> Locator {
        let unit = self.unit(id);
        Locator {
            path: self.file(id).path.clone(),
            name: unit.name.to_string(),
            kind: unit.kind,
            first_line: unit.lines.first,
            last_line: unit.lines.last,
        }
    }

    /// Empty if the file has gone since the last resync.
    fn file_source(&self, file: usize) -> String {
        let bytes = text::read(&self.root.join(&self.index.files[file].path)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn source_of(&self, id: Id) -> String {
        let lines = self.unit(id).lines;
        let source = self.file_source(self.code().file_number(id));
        source
            .lines()
            .skip(lines.first as usize - 1)
            .take(lines.count() as usize)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The other units of the same kind and name, such as other implementations of a method.
    fn namesakes(&self, id: Id) -> impl Iterator<Item = Id> {
        let unit = self.unit(id);
        let all = self
            .graph
            .by_name
            .get(&words::exact(unit.own_name()))
            .into_iter()
            .flatten()
            .copied();
        all.filter(move |other| *other != id && self.unit(*other).kind == unit.kind)
    }
}
