//! Files and programs, where Unix and Windows differ. Each has a module with the same functions.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

pub use native::*;

/// The folder for what takes long to fetch or build. `None` if there is no home folder.
pub fn cache_folder() -> Option<PathBuf> {
    let named_by = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    if let Some(folder) = named_by("SNAFFLE_CACHE") {
        return Some(folder);
    }
    let user_cache =
        named_by("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    Some(user_cache.join("snaffle"))
}

/// A relative path as it is stored and shown on every system.
pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}
