//! An agent's source: what it consists of, and scratch copies of it.

use std::io;
use std::path::{Component, Path};

use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

/// Folders that hold other people's code or a build's output.
fn is_foreign(name: &str) -> bool {
    name.starts_with('.') || ["node_modules", "target", "venv", "__pycache__"].contains(&name)
}

pub(super) fn is_in_foreign_folder(path: &Path) -> bool {
    let mut folders = path.parent().into_iter().flat_map(Path::components);
    folders.any(
        |folder| matches!(folder, Component::Normal(name) if is_foreign(&name.to_string_lossy())),
    )
}

/// What running an agent, or Snaffle, writes beside its files.
const BY_PRODUCTS: [&str; 6] = [
    ".git",
    ".snaffle",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
];

/// A hash of a file, or of the names and contents of all files under a folder. Unless `is_declared`, it leaves out other
/// people's code, which can be large.
pub(super) fn hash(root: &Path, is_declared: bool) -> io::Result<String> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || (!BY_PRODUCTS.contains(&&*name) && (is_declared || !is_foreign(&name)))
    };
    let mut hash = Sha256::new();
    for entry in WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_wanted)
    {
        let entry = entry?;
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(root).unwrap_or(entry.path());
            hash.update(format!("{}\0{}\0", name.display(), entry.metadata()?.len()));
            io::copy(&mut std::fs::File::open(entry.path())?, &mut hash)?;
        }
    }
    Ok(format!("{:x}", hash.finalize()))
}

/// Copies a folder. Links, and folders that are not the user's own, are only linked to.
pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in std::fs::read_dir(from)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        let name = entry.file_name();
        match to.join(&name) {
            _ if name == "__pycache__" => {}
            target if kind.is_file() => drop(std::fs::copy(entry.path(), target)?),
            target if kind.is_dir() && !is_foreign(&name.to_string_lossy()) => {
                copy(&entry.path(), &target)?
            }
            target => snaffle_system::link(&entry.path(), &target)?,
        }
    }
    Ok(())
}

/// Writes or removes a file under `root`, and never through a link, which could lead back to the user's tree.
pub(super) fn change(root: &Path, name: &str, text: Option<&str>) -> io::Result<()> {
    let path = root.join(name);
    if name.split('/').any(|part| ["", ".", ".."].contains(&part))
        || path
            .ancestors()
            .take_while(|part| Some(*part) != root.parent())
            .any(Path::is_symlink)
    {
        return Err(io::Error::other(format!(
            "{name} is outside the source folder, or behind a link"
        )));
    }
    match text {
        Some(text) => std::fs::create_dir_all(path.parent().unwrap_or(root))
            .and_then(|()| std::fs::write(path, text)),
        None => std::fs::remove_file(path),
    }
}
