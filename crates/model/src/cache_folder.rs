use std::path::PathBuf;

use crate::{Fault, variable};

/// The folder for what takes long to fetch or build. It also holds the embedded models.
pub fn cache_folder() -> Result<PathBuf, Fault> {
    let from = |name| variable(name).map(PathBuf::from);
    let user_cache = from("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder = from("SNAFFLE_CACHE").or_else(|| Some(user_cache?.join("snaffle")));
    let folder = folder
        .ok_or_else(|| Fault::new("there is no home folder").with_hint("set SNAFFLE_CACHE"))?;
    std::path::absolute(&folder).map_err(Fault::at(&folder))
}
