use std::path::PathBuf;

use crate::Fault;

/// The folder for what takes long to fetch or build. It also holds the embedded models.
pub fn cache_folder() -> Result<PathBuf, Fault> {
    let folder = snaffle_system::cache_folder()
        .ok_or_else(|| Fault::new("there is no home folder").with_hint("set SNAFFLE_CACHE"))?;
    std::path::absolute(&folder).map_err(Fault::at(&folder))
}
