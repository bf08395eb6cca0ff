//! Files and programs, where Unix and Windows differ. Each has a module with the same functions.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

pub use native::*;

/// The path in an environment variable, unless that is unset or empty.
pub fn path_in(variable: &str) -> Option<PathBuf> {
    let value = std::env::var_os(variable).filter(|value| !value.is_empty())?;
    Some(value.into())
}

/// Where programs keep their caches. Hugging Face's tools use this one on every system.
pub fn user_cache_folder() -> Option<PathBuf> {
    path_in("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")))
}

/// The folder for what takes long to fetch or build. `None` if there is no home folder.
pub fn cache_folder() -> Option<PathBuf> {
    path_in("SNAFFLE_CACHE").or_else(|| Some(user_cache_folder()?.join("snaffle")))
}

/// A relative path as it is stored and shown on every system.
pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}
