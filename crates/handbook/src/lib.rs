//! Snaffle's map of a harness's code by behaviour.
//!
//! `facts` reads each file, `index` keeps those facts fresh, `graph` links them, and `stages` groups them, by a
//! model's `outline` if there is one.
//! `locate` and `coupling` answer questions, `describe` takes a model's prose, and `render` shows it all.

mod coupling;
mod describe;
mod facts;
mod graph;
mod index;
mod locate;
mod notes;
mod outline;
mod render;
mod stages;
mod words;

use std::path::{Path, PathBuf};

use serde::Serialize;

pub use describe::Question;
pub use facts::{Kind, Language};
pub use index::{MAX_FILE_BYTES, source_files};
pub use locate::{Located, Site, Without};
pub use notes::PINS_FILE;

use crate::facts::Unit;
use crate::graph::{Graph, Id};
use crate::index::{File, Index};
use crate::notes::{Pin, Prose};
use crate::outline::Outline;
use crate::stages::Stage;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    path: PathBuf,
    cause: String,
}

impl Error {
    fn at(path: &Path, cause: impl ToString) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// Exactly where a unit is. It always comes from the parser.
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
        write!(f, "{}:{}-{}{gap}{}", self.path, self.first_line, self.last_line, self.name)
    }
}

/// The map of one source tree.
pub struct Handbook {
    root: PathBuf,
    /// Where its facts and prose are kept.
    folder: Option<PathBuf>,
    index: Index,
    graph: Graph,
    pins: Vec<Pin>,
    stages: Vec<Stage>,
    /// Each file's stage.
    homes: Vec<usize>,
    prose: Prose,
    files_read: usize,
}

impl Handbook {
    /// Maps `root`. With a `store`, what was read before is not read again.
    pub fn open(root: &Path, store: Option<&Path>) -> Result<Self, Error> {
        let root = root.canonicalize().map_err(|error| Error::at(root, error))?;
        if !root.is_dir() {
            return Err(Error::at(&root, "it is not a folder"));
        }
        let folder = store.map(|store| {
            store.join("handbooks").join(format!("{:016x}", words::hash(root.as_os_str().as_encoded_bytes())))
        });
        if let Some(folder) = &folder {
            let mut builder = std::fs::DirBuilder::new();
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700)
                .recursive(true)
                .create(folder)
                .map_err(|error| Error::at(folder, error))?;
        }
        let (index, prose) = (Index::load(folder.as_deref()), Prose::read(folder.as_deref())?);
        let mut handbook = Self {
            root,
            folder,
            index,
            prose,
            graph: Graph::default(),
            pins: Vec::new(),
            stages: Vec::new(),
            homes: Vec::new(),
            files_read: 0,
        };
        handbook.resync()?;
        Ok(handbook)
    }

    /// Catches up with the tree. Call it before each query, and no locator is ever stale.
    pub fn resync(&mut self) -> Result<(), Error> {
        let pins = notes::read_pins(&self.root)?;
        self.files_read = self.index.resync(&self.root);
        if self.files_read > 0 || self.graph.starts.is_empty() || pins != self.pins {
            (self.graph, self.pins) = (Graph::new(&self.index.files), pins);
            self.group();
        }
        Ok(())
    }

    fn group(&mut self) {
        let outline = Outline::read(&self.prose, &self.index.files);
        (self.stages, self.homes) = stages::derive(&self.index.files, &self.graph, &self.pins, outline);
    }

    /// How many files the last resync had to read, or found gone.
    pub fn files_read(&self) -> usize {
        self.files_read
    }

    /// The files that were left out or read only in part, each with the reason.
    pub fn problems(&self) -> Vec<String> {
        let problems =
            self.index.files.iter().filter_map(|file| Some(format!("{}: {}", file.path, file.problem.as_ref()?)));
        problems.chain(self.index.unlisted.iter().cloned()).collect()
    }

    /// The numbers of files, units, stages and registers.
    pub fn size(&self) -> [usize; 4] {
        [self.index.files.len(), self.graph.places.len(), self.stages.len(), self.graph.registers.len()]
    }

    fn file_number(&self, id: Id) -> usize {
        self.graph.places[id as usize].0 as usize
    }

    fn file(&self, id: Id) -> &File {
        &self.index.files[self.file_number(id)]
    }

    fn unit(&self, id: Id) -> &Unit {
        &self.file(id).units[self.graph.places[id as usize].1 as usize]
    }

    fn units_of(&self, file: usize) -> std::ops::Range<Id> {
        self.graph.starts[file]..self.graph.starts[file + 1]
    }

    /// A unit's name, or its file's.
    fn label(&self, id: Id) -> &str {
        Some(&*self.unit(id).name).filter(|name| !name.is_empty()).unwrap_or(&self.file(id).path)
    }

    fn locator(&self, id: Id) -> Locator {
        let Unit { name, kind, lines: (first_line, last_line), .. } = self.unit(id);
        Locator {
            path: self.file(id).path.clone(),
            name: name.to_string(),
            kind: *kind,
            first_line: *first_line,
            last_line: *last_line,
        }
    }

    /// The other implementations of the method or function: those of the same name elsewhere.
    fn twins(&self, id: Id) -> impl Iterator<Item = Id> {
        let unit = self.unit(id);
        let all = self.graph.by_name.get(&words::exact(unit.own_name())).map_or(&[][..], Vec::as_slice);
        all.iter().copied().filter(move |other| *other != id && self.unit(*other).kind == unit.kind)
    }
}
