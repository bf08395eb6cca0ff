//! The hooks of one store take turns.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Context;

use super::Options;

pub fn folder(options: &Options) -> PathBuf {
    options.store.join("agent-hooks")
}

/// Keeps the store's other hooks waiting until it is dropped.
pub fn lock(options: &Options) -> anyhow::Result<File> {
    let path = folder(options).join("lock");
    let open = || {
        snaffle_system::create_private_folder(&folder(options))?;
        let file = File::options().create(true).append(true).open(&path)?;
        file.lock().map(|()| file)
    };
    open().with_context(|| format!("cannot lock {}", path.display()))
}
