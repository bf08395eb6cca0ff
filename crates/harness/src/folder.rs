//! Reading and writing a harness as a folder.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use snaffle_core::{Harness, Problems};

const MANIFEST: &str = "harness.toml";
/// No file of a harness lies deeper. The bound also ends a loop of links.
const MAX_DEPTH: usize = 4;

/// Why a harness could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HarnessError {
    #[error("`{name}` is neither a folder nor a shipped harness ({shipped})")]
    NotFound { name: String, shipped: String },
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    /// Files that are not text of a sane size, each with the reason.
    #[error("the harness in {} has files that cannot be read:{}", dir.display(), list(files))]
    Unreadable {
        dir: PathBuf,
        files: Vec<(String, String)>,
    },
    #[error("the harness in {} is not valid:\n{problems}", dir.display())]
    Invalid { dir: PathBuf, problems: Problems },
    #[error("{} is not empty and holds no {MANIFEST}, so it was left alone", .0.display())]
    NotAHarness(PathBuf),
}

fn list(files: &[(String, String)]) -> String {
    files
        .iter()
        .map(|(file, reason)| format!("\n{file}: {reason}"))
        .collect()
}

fn at(path: &Path) -> impl Fn(io::Error) -> HarnessError + '_ {
    move |cause| HarnessError::Io {
        path: path.to_owned(),
        cause,
    }
}

pub fn load_folder(dir: &Path) -> Result<Harness, HarnessError> {
    Harness::from_files(read_harness_files(dir, true)?).map_err(|problems| HarnessError::Invalid {
        dir: dir.to_owned(),
        problems,
    })
}

/// The files of a harness folder. Unless it is `trusted`, a link that leads out of it is left out.
pub fn read_harness_files(
    dir: &Path,
    trusted: bool,
) -> Result<BTreeMap<String, String>, HarnessError> {
    let mut files = BTreeMap::new();
    let mut unreadable = Vec::new();
    let home = dir
        .parent()
        .and_then(|parent| parent.canonicalize().ok())
        .unwrap_or_default();
    let is_inside = |name: &String| {
        dir.join(name)
            .canonicalize()
            .is_ok_and(|path| path.starts_with(&home))
    };
    for name in harness_files(dir)?
        .into_iter()
        .filter(|name| trusted || is_inside(name))
    {
        match read_text(&dir.join(&name)) {
            Ok(text) => drop(files.insert(name, text)),
            Err(error) => unreadable.push((name, error.to_string())),
        }
    }
    if !unreadable.is_empty() {
        return Err(HarnessError::Unreadable {
            dir: dir.to_owned(),
            files: unreadable,
        });
    }
    Ok(files)
}

/// Makes the folder if need be, and refuses one that holds something other than a harness.
pub fn check_harness_destination(dir: &Path) -> Result<(), HarnessError> {
    fs::create_dir_all(dir).map_err(at(dir))?;
    if !dir.join(MANIFEST).is_file() && fs::read_dir(dir).map_err(at(dir))?.next().is_some() {
        return Err(HarnessError::NotAHarness(dir.to_owned()));
    }
    Ok(())
}

/// Writes `harness` in place of any that `dir` holds. Files that are no part of a harness stay, and so do those
/// that are unchanged, which may be links.
pub fn write_harness(harness: &Harness, dir: &Path) -> Result<(), HarnessError> {
    check_harness_destination(dir)?;
    // The manifest is never removed, and is written first, so an interrupted write can be repeated.
    let is_current = |name: &str| {
        read_text(&dir.join(name)).is_ok_and(|text| harness.files().get(name) == Some(&text))
    };
    for name in harness_files(dir)?
        .into_iter()
        .filter(|name| name != MANIFEST && !is_current(name))
    {
        remove(dir, &name)?;
    }
    let manifest = harness
        .files()
        .get(MANIFEST)
        .map_or("format = 1\n", String::as_str);
    let others = harness.files().iter().filter(|(name, _)| *name != MANIFEST);
    for (name, text) in [(MANIFEST, manifest)]
        .into_iter()
        .chain(others.map(|(name, text)| (&**name, &**text)))
    {
        if is_current(name) {
            continue;
        }
        let path = dir.join(name);
        fs::create_dir_all(path.parent().unwrap_or(dir))
            .and_then(|()| fs::write(&path, text))
            .map_err(at(&path))?;
    }
    Ok(())
}

/// Removes a file and the folders that this empties. A linked folder is unlinked, so that what it
/// points to survives.
fn remove(dir: &Path, name: &str) -> Result<(), HarnessError> {
    let parts: Vec<PathBuf> = Path::new(name)
        .ancestors()
        .filter(|part| !part.as_os_str().is_empty())
        .map(|part| dir.join(part))
        .collect();
    let target = parts
        .iter()
        .rfind(|part| part.is_symlink())
        .cloned()
        .unwrap_or_else(|| dir.join(name));
    match fs::remove_file(&target) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(at(&target)(error)),
        _ => {}
    }
    for folder in parts.iter().skip(1) {
        // This fails, as it should, when the folder holds something else.
        let _ = fs::remove_dir(folder);
    }
    Ok(())
}

/// The `/`-separated names of the files in `dir` that belong to a harness.
fn harness_files(dir: &Path) -> Result<Vec<String>, HarnessError> {
    let mut names = names_in_folder(dir)?;
    names.retain(|name| Harness::reads(name));
    Ok(names)
}

/// The `/`-separated names of what lies in `dir`, and under its folders for skills and hooks.
pub(crate) fn names_in_folder(dir: &Path) -> Result<Vec<String>, HarnessError> {
    let mut names = Vec::new();
    let mut folders = vec![(String::new(), 1)];
    while let Some((prefix, depth)) = folders.pop() {
        let folder = dir.join(&prefix);
        for entry in fs::read_dir(&folder).map_err(at(&folder))? {
            let entry = entry.map_err(at(&folder))?;
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let may_hold_parts = depth > 1
                || ["skills", "hooks", "skill", "hook"].contains(&name.to_lowercase().as_str());
            if !Harness::reads(&name)
                && depth < MAX_DEPTH
                && may_hold_parts
                && entry.path().is_dir()
            {
                folders.push((format!("{name}/"), depth + 1));
            } else {
                names.push(name);
            }
        }
    }
    names.sort();
    Ok(names)
}

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    snaffle_text::read_file(path, Harness::MAX_FILE_BYTES as u64).map_err(io::Error::other)
}
