//! An agent's source: what it consists of, and scratch copies of it.

use std::io;
use std::path::{Path, PathBuf};

/// Folders that hold other people's code or a build's output.
fn is_foreign(name: &str) -> bool {
    name.starts_with('.') || ["node_modules", "target", "venv", "__pycache__"].contains(&name)
}

/// The code and prompts under a folder, in a fixed order.
pub(super) fn files(folder: &Path) -> Vec<PathBuf> {
    const KINDS: [&str; 14] =
        ["py", "rs", "ts", "tsx", "js", "mjs", "go", "yaml", "yml", "toml", "j2", "jinja", "md", "txt"];
    let mut entries: Vec<_> = std::fs::read_dir(folder).into_iter().flatten().flatten().collect();
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let files = |entry: std::fs::DirEntry| match entry.file_name().to_string_lossy().as_ref() {
        name if is_foreign(name) => Vec::new(),
        _ if entry.file_type().is_ok_and(|kind| kind.is_dir()) => files(&entry.path()),
        name => Vec::from_iter(name.rsplit('.').next().filter(|kind| KINDS.contains(kind)).map(|_| entry.path())),
    };
    entries.into_iter().flat_map(files).collect()
}

/// Copies a folder. Links, and folders that are not the user's own, are only linked to.
pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in std::fs::read_dir(from)? {
        let entry = entry?;
        let (kind, name) = (entry.file_type()?, entry.file_name());
        match to.join(&name) {
            _ if name == "__pycache__" => {}
            target if kind.is_file() => drop(std::fs::copy(entry.path(), target)?),
            target if kind.is_dir() && !is_foreign(&name.to_string_lossy()) => copy(&entry.path(), &target)?,
            target => std::os::unix::fs::symlink(entry.path(), target)?,
        }
    }
    Ok(())
}

/// Writes or removes a file under `root`, and never through a link, which could lead back to the user's tree.
pub(super) fn change(root: &Path, name: &str, text: Option<&str>) -> io::Result<()> {
    let path = root.join(name);
    if name.split('/').any(|part| ["", ".", ".."].contains(&part))
        || path.ancestors().take_while(|part| Some(*part) != root.parent()).any(Path::is_symlink)
    {
        return Err(io::Error::other(format!("{name} is outside the source folder, or behind a link")));
    }
    match text {
        Some(text) => std::fs::create_dir_all(path.parent().unwrap_or(root)).and_then(|()| std::fs::write(path, text)),
        None => std::fs::remove_file(path),
    }
}
