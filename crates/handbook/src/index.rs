//! The facts of a whole tree, kept in step with it. Only changed files are read again.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::facts::{self, Imports, Language, Unit};
use crate::minified::is_minified;
use crate::paths::Purpose;
use crate::text;
use crate::vocabulary::VOCABULARY_TEXT;
use crate::words::{exact, hash};

/// The largest source file that is mapped.
pub const MAX_FILE_BYTES: u64 = 2 << 20;
pub(crate) const MINIFIED: &str = "it is minified, and is left out";
/// A file this new could change again without its time stamp moving, so it is read again next time.
const UNSETTLED: Duration = Duration::from_millis(50);
/// Raise it when the facts of an unchanged file change.
const FACTS_VERSION: u32 = 4;
/// The cache is in this many parts, so that one edit rewrites a small share of it.
const SHARDS: usize = 32;
/// Other people's code, and what a build makes.
const SKIPPED_FOLDERS: [&str; 8] = [
    "node_modules",
    "target",
    "vendor",
    "venv",
    "site-packages",
    "__pycache__",
    "__snapshots__",
    "__fixtures__",
];

/// While this stays the same, so does the file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Stamp {
    size: u64,
    modified: SystemTime,
    /// Unlike `modified`, no program sets this back.
    changed: i64,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let details = path.metadata().ok()?;
        Some(Self {
            size: details.len(),
            modified: details.modified().ok()?,
            changed: snaffle_system::changed_at(&details),
        })
    }

    fn is_settled(&self) -> bool {
        self.modified.elapsed().map_or(true, |age| age > UNSETTLED)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct File {
    /// From the root, with `/`.
    pub path: String,
    pub language: Language,
    pub purpose: Purpose,
    /// `None` if it cannot be trusted.
    stamp: Option<Stamp>,
    /// The module's own unit comes first. A file that is left out has none.
    pub units: Vec<Unit>,
    pub imports: Imports,
    pub problem: Option<String>,
}

impl File {
    fn read(root: &Path, path: String, language: Language) -> Self {
        let stamp = Stamp::of(&root.join(&path));
        let mut file = Self {
            purpose: Purpose::of(&path, false),
            path,
            language,
            stamp: stamp.filter(Stamp::is_settled),
            units: Vec::new(),
            imports: Imports::default(),
            problem: None,
        };
        file.problem = if stamp.is_some_and(|stamp| stamp.size > MAX_FILE_BYTES) {
            Some(format!(
                "it is over {MAX_FILE_BYTES} bytes, and is left out"
            ))
        } else {
            match text::read(&root.join(&file.path)) {
                Ok(bytes) => file.parse(&bytes).map(str::to_owned),
                Err(error) => Some(error.to_string()),
            }
        };
        file
    }

    /// Takes the facts, and says what is wrong with the file, if anything.
    fn parse(&mut self, bytes: &[u8]) -> Option<&'static str> {
        let source = String::from_utf8_lossy(bytes);
        if source.contains('\0') {
            return Some("it is binary, and is left out");
        }
        if is_minified(self.language, &self.path, &source) {
            self.purpose = Purpose::Aside;
            return Some(MINIFIED);
        }
        let facts = facts::read(self.language, &self.path, &source);
        self.purpose = Purpose::of(
            &self.path,
            source.starts_with("#!") || source.contains("if __name__ =="),
        );
        self.units = facts.units;
        self.imports = facts.imports;
        match source {
            Cow::Owned(_) => Some("it is not UTF-8; what could be read is mapped"),
            _ => facts
                .has_syntax_error
                .then_some("it has syntax that the parser does not know; the rest is mapped"),
        }
    }
}

/// The files under `root` that are behaviour, by its ignore files, and what could not be listed.
pub fn source_files(root: &Path) -> (Vec<(String, Language)>, Vec<String>) {
    let is_wanted = |entry: &ignore::DirEntry| {
        if entry.depth() == 0 || !entry.file_type().is_some_and(|kind| kind.is_dir()) {
            return true;
        }
        let name = entry.file_name().to_string_lossy();
        let is_output =
            matches!(&*name, "dist" | "build") && entry.path().with_file_name("src").is_dir();
        !is_output
            && !SKIPPED_FOLDERS.contains(&&*name)
            && !crate::render::is_exported_skill(entry.path())
    };
    let mut walk = ignore::WalkBuilder::new(root);
    walk.require_git(false)
        .parents(false)
        .git_global(false)
        .filter_entry(is_wanted);
    let mut files = Vec::new();
    let mut problems = Vec::new();
    for entry in walk.build() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                problems.push(error.to_string());
                continue;
            }
        };
        let path =
            snaffle_system::with_slashes(entry.path().strip_prefix(root).unwrap_or(entry.path()));
        match (entry.file_type(), Language::of(&path)) {
            (Some(kind), language)
                if kind.is_symlink() && (language.is_some() || !entry.path().is_file()) =>
            {
                problems.push(format!("{path}: it is a link, and links are not followed"));
            }
            (Some(kind), Some(language)) if kind.is_file() => files.push((path, language)),
            _ => {}
        }
    }
    files.sort_by(|a, b| a.0.cmp(&b.0));
    (files, problems)
}

pub(crate) struct Index {
    pub files: Vec<File>,
    /// Links and folders that could not be listed.
    pub unlisted: Vec<String>,
    /// Where the facts are cached.
    folder: Option<PathBuf>,
}

/// The index is only a cache: one with another header is built again.
fn header() -> String {
    let vocabulary = hash(VOCABULARY_TEXT.as_bytes());
    format!(
        "snaffle handbook index {FACTS_VERSION} {} {vocabulary:016x}\n",
        env!("CARGO_PKG_VERSION")
    )
}

fn shard_of(path: &str) -> usize {
    exact(path) as usize % SHARDS
}

fn shard_path(folder: &Path, shard: usize) -> PathBuf {
    folder.join(format!("facts-{shard}.bin"))
}

impl Index {
    pub fn load(folder: Option<&Path>) -> Self {
        let header = header();
        let load = |shard: usize| -> Option<Vec<File>> {
            let bytes = std::fs::read(shard_path(folder?, shard)).ok()?;
            postcard::from_bytes(bytes.strip_prefix(header.as_bytes())?).ok()
        };
        let files = (0..SHARDS)
            .into_par_iter()
            .filter_map(load)
            .flatten_iter()
            .collect();
        Self {
            files,
            unlisted: Vec::new(),
            folder: folder.map(Path::to_owned),
        }
    }

    /// Brings it up to date, and counts the files that were read or have gone.
    pub fn resync(&mut self, root: &Path) -> usize {
        let (listed, unlisted) = source_files(root);
        let mut known: HashMap<String, File> = self
            .files
            .drain(..)
            .map(|file| (file.path.clone(), file))
            .collect();
        let mut unread = Vec::new();
        for (path, language) in listed {
            match known.remove(&path) {
                Some(file)
                    if file.stamp.is_some() && file.stamp == Stamp::of(&root.join(&path)) =>
                {
                    self.files.push(file)
                }
                _ => unread.push((path, language)),
            }
        }
        let changed: Vec<usize> = unread
            .iter()
            .map(|(path, _)| path)
            .chain(known.keys())
            .map(|path| shard_of(path))
            .collect();
        self.files.par_extend(
            unread
                .into_par_iter()
                .map(|(path, language)| File::read(root, path, language)),
        );
        self.files.sort_by(|a, b| a.path.cmp(&b.path));
        self.unlisted = unlisted;
        changed
            .iter()
            .collect::<BTreeSet<_>>()
            .into_par_iter()
            .for_each(|shard| self.save(*shard));
        changed.len()
    }

    fn save(&self, shard: usize) {
        let Some(folder) = &self.folder else { return };
        let files: Vec<&File> = self
            .files
            .iter()
            .filter(|file| shard_of(&file.path) == shard)
            .collect();
        if let Ok(bytes) = postcard::to_extend(&files, header().into_bytes()) {
            // A cache that cannot be written costs only time.
            let _ = text::write_whole(&shard_path(folder, shard), &bytes);
        }
    }
}
