//! The facts of a whole tree, kept in step with it. Only changed files are read again.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::facts::{self, Language, Unit};

/// The largest source file that is mapped.
pub const MAX_FILE_BYTES: u64 = 2 << 20;
/// Code whose lines average more than this is minified.
const MINIFIED_LINE_BYTES: usize = 400;
/// A file this new could change again without its time stamp moving, so it is read again next time.
const UNSETTLED: Duration = Duration::from_millis(50);
/// The index is only a cache: one with another header is built again.
const HEADER: &str = concat!("snaffle handbook index 1 ", env!("CARGO_PKG_VERSION"), "\n");
/// Other people's code, and what a build makes.
const SKIPPED_FOLDERS: [&str; 8] =
    ["node_modules", "target", "vendor", "venv", "site-packages", "__pycache__", "__snapshots__", "__fixtures__"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct File {
    /// From the root, with `/`.
    pub path: String,
    pub language: Language,
    /// Its size, and when its content and its entry last changed. `None` if that cannot be trusted.
    stamp: Option<(u64, SystemTime, i64)>,
    pub units: Vec<Unit>,
    pub problem: Option<String>,
}

impl File {
    /// Tests, examples and documentation show behaviour, but do not make it.
    pub fn is_aside(&self) -> bool {
        const FOLDERS: [&str; 10] =
            ["test", "tests", "__tests__", "testdata", "examples", "benches", "docs", "doc", "website", "fixtures"];
        let (folders, name) = self.path.rsplit_once('/').unwrap_or(("", &self.path));
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        folders.split('/').any(|folder| FOLDERS.contains(&folder))
            || ["_test", "_tests", ".test", ".test-d", ".spec", ".d", ".config"]
                .iter()
                .any(|ending| stem.ends_with(ending))
            || ["tests", "conftest"].contains(&stem)
            || stem.starts_with("test_") && folders.is_empty()
    }
}

/// The files under `root` that are behaviour, by its ignore files, and what could not be listed.
pub fn source_files(root: &Path) -> (Vec<(String, Language)>, Vec<String>) {
    let is_wanted = |entry: &ignore::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_output = matches!(&*name, "dist" | "build") && entry.path().with_file_name("src").is_dir();
        entry.depth() == 0
            || !(entry.file_type().is_some_and(|kind| kind.is_dir())
                && (is_output || SKIPPED_FOLDERS.contains(&&*name)))
    };
    let (mut files, mut problems) = (Vec::new(), Vec::new());
    for entry in ignore::WalkBuilder::new(root)
        .require_git(false)
        .parents(false)
        .git_global(false)
        .filter_entry(is_wanted)
        .build()
    {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                problems.push(error.to_string());
                continue;
            }
        };
        let path = entry.path().strip_prefix(root).unwrap_or(entry.path()).to_string_lossy().into_owned();
        match (entry.file_type(), Language::of(&path)) {
            (Some(kind), language) if kind.is_symlink() && (language.is_some() || !entry.path().is_file()) => {
                problems.push(format!("{path}: it is a link, and links are not followed"));
            }
            (Some(kind), Some(language)) if kind.is_file() => files.push((path, language)),
            _ => {}
        }
    }
    files.sort_by(|a, b| a.0.cmp(&b.0));
    (files, problems)
}

fn stamp(path: &Path) -> Option<(u64, SystemTime, i64)> {
    use std::os::unix::fs::MetadataExt;
    let details = path.metadata().ok()?;
    Some((
        details.len(),
        details.modified().ok()?,
        details.ctime().wrapping_mul(1_000_000_000).wrapping_add(details.ctime_nsec()),
    ))
}

/// A file whose lines end in carriage returns alone has as many lines as an editor shows.
pub(crate) fn with_line_feeds(mut bytes: Vec<u8>) -> Vec<u8> {
    if !bytes.contains(&b'\n') {
        bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    bytes
}

fn read(root: &Path, path: String, language: Language) -> File {
    let stamp = stamp(&root.join(&path));
    let bytes = match stamp {
        Some((size, ..)) if size > MAX_FILE_BYTES => Err(format!("it is over {MAX_FILE_BYTES} bytes, and is left out")),
        _ => std::fs::read(root.join(&path)).map_err(|error| error.to_string()),
    };
    let parse = |bytes: Vec<u8>| {
        let bytes = with_line_feeds(bytes);
        let source = String::from_utf8_lossy(&bytes);
        if source.contains('\0') {
            return Err("it is binary or UTF-16, and is left out".to_owned());
        }
        if language.is_code()
            && source.len() > 5000
            && source.len() / source.lines().count().max(1) > MINIFIED_LINE_BYTES
        {
            return Err("it is minified, and is left out".to_owned());
        }
        let (units, is_sound) = facts::read(language, &path, source.trim_start_matches('\u{feff}'));
        let problem = match source {
            std::borrow::Cow::Owned(_) => Some("it is not UTF-8; what could be read is mapped"),
            _ => (!is_sound).then_some("it has syntax that the parser does not know; the rest is mapped"),
        };
        Ok((units, problem.map(str::to_owned)))
    };
    let (units, problem) = bytes.and_then(parse).unwrap_or_else(|problem| (Vec::new(), Some(problem)));
    let is_settled = |(_, modified, _): &(u64, SystemTime, i64)| modified.elapsed().map_or(true, |age| age > UNSETTLED);
    File { path, language, stamp: stamp.filter(is_settled), units, problem }
}

#[derive(Default)]
pub(crate) struct Index {
    pub files: Vec<File>,
    /// Links and folders that could not be listed.
    pub unlisted: Vec<String>,
    /// The cache is in this many parts, so that one edit rewrites a small share of it.
    shards: Vec<PathBuf>,
}

const SHARDS: u64 = 32;

fn shard_of(path: &str) -> usize {
    (crate::words::exact(path) % SHARDS as u32) as usize
}

impl Index {
    pub fn load(folder: Option<&Path>) -> Self {
        let shards: Vec<PathBuf> = folder
            .iter()
            .flat_map(|folder| (0..SHARDS).map(move |number| folder.join(format!("facts-{number}.bin"))))
            .collect();
        let load = |path: &PathBuf| {
            postcard::from_bytes::<Vec<File>>(std::fs::read(path).ok()?.strip_prefix(HEADER.as_bytes())?).ok()
        };
        Self {
            files: shards.par_iter().flat_map_iter(|path| load(path).unwrap_or_default()).collect(),
            unlisted: Vec::new(),
            shards,
        }
    }

    /// Brings it up to date, and counts the files that were read or have gone.
    pub fn resync(&mut self, root: &Path) -> usize {
        let (listed, unlisted) = source_files(root);
        let mut known: HashMap<String, File> =
            std::mem::take(&mut self.files).into_iter().map(|file| (file.path.clone(), file)).collect();
        let listed: Vec<_> = listed.into_iter().map(|(path, language)| (known.remove(&path), path, language)).collect();
        let update = |(old, path, language): (Option<File>, String, Language)| match old {
            Some(old) if old.stamp.is_some() && old.stamp == stamp(&root.join(&path)) => (old, false),
            _ => (read(root, path, language), true),
        };
        let (files, is_new): (Vec<File>, Vec<bool>) = listed.into_par_iter().map(update).unzip();
        let changed: Vec<usize> = files
            .iter()
            .zip(is_new)
            .filter(|(_, is_new)| *is_new)
            .map(|(file, _)| &file.path)
            .chain(known.keys())
            .map(|path| shard_of(path))
            .collect();
        self.shards.par_iter().enumerate().filter(|(number, _)| changed.contains(number)).for_each(|(number, path)| {
            let part: Vec<&File> = files.iter().filter(|file| shard_of(&file.path) == number).collect();
            // A cache that cannot be written costs only time.
            let _ = postcard::to_extend(&part, HEADER.as_bytes().to_vec()).map(|bytes| write_whole(path, &bytes));
        });
        (self.files, self.unlisted) = (files, unlisted);
        changed.len()
    }
}

/// Readers see the old file or the new one, never a part.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let draft = path.with_extension(format!("{}.tmp", std::process::id()));
    std::fs::write(&draft, bytes).and_then(|()| std::fs::rename(&draft, path))
}
