//! A model's files: finding them in a folder or on a hub.

mod download;
mod hub;
mod hub_home;

use crate::{Error, Options};
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub const CONFIG: &str = "config.json";
pub const GENERATION_CONFIG: &str = "generation_config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub const TEMPLATE: &str = "chat_template.jinja";
const SHARD_INDEX: &str = "model.safetensors.index.json";
const ONLY_SHARD: &str = "model.safetensors";

/// A folder that holds a whole model.
pub struct ModelFiles {
    pub folder: PathBuf,
    /// Differs whenever the files may differ.
    pub identity: String,
}

impl ModelFiles {
    fn of_commit(repo: &str, commit: &str, folder: PathBuf) -> Self {
        Self {
            folder,
            identity: format!("{repo}@{commit:.12}"),
        }
    }
}

/// What a model is wanted for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Chat,
    Encoding,
}

impl Purpose {
    /// Fails unless the folder's config is that of a model which can serve.
    fn check_config(self, folder: &Path) -> Result<(), Error> {
        match self {
            Purpose::Chat => crate::model::Config::read(folder).map(drop),
            Purpose::Encoding => crate::encoder::Config::read(folder).map(drop),
        }
    }
}

pub async fn locate(
    name: &str,
    purpose: Purpose,
    cache: &Path,
    options: &Options,
) -> Result<ModelFiles, Error> {
    if Path::new(name).is_dir() {
        return from_folder(Path::new(name), purpose);
    }
    match name.split_once('/') {
        Some((owner, model)) if is_plain_name(owner) && is_plain_name(model) => {
            hub::fetch(name, purpose, cache, options).await
        }
        _ => Err(Error::NotFound(format!(
            "`{name}` is neither a folder nor a hub repository (OWNER/NAME)"
        ))),
    }
}

pub fn cache_dir(options: &Options) -> Result<PathBuf, Error> {
    let chosen = options
        .cache_dir
        .clone()
        .or_else(snaffle_system::cache_folder);
    chosen.ok_or_else(|| {
        Error::NotFound("no home folder to keep models in: set SNAFFLE_CACHE".into())
    })
}

/// An environment variable, unless it is empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whether `name` is safe as one component of a path or URL.
fn is_plain_name(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('.')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// Weights are known by size and time of change, since hashing them would slow every load.
fn from_folder(folder: &Path, purpose: Purpose) -> Result<ModelFiles, Error> {
    purpose.check_config(folder)?;
    let mut hash = Sha256::new();
    for name in [
        CONFIG,
        GENERATION_CONFIG,
        TOKENIZER,
        TOKENIZER_CONFIG,
        TEMPLATE,
    ] {
        hash.update(read_optional(folder, name)?.unwrap_or_default());
    }
    for name in shard_names(folder)? {
        let metadata = fs::metadata(folder.join(&name)).map_err(|_| missing(folder, &name))?;
        let changed = metadata
            .modified()
            .ok()
            .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        hash.update(metadata.len().to_le_bytes());
        hash.update(changed.unwrap_or_default().as_nanos().to_le_bytes());
    }
    let identity = format!("folder@{:.16x}", hash.finalize());
    Ok(ModelFiles {
        folder: folder.to_owned(),
        identity,
    })
}

pub fn shard_names(folder: &Path) -> Result<BTreeSet<String>, Error> {
    if !folder.join(SHARD_INDEX).exists() {
        return Ok([ONLY_SHARD.to_owned()].into());
    }
    let index = read_json(folder, SHARD_INDEX)?;
    let name = |file: &Value| {
        file.as_str()
            .filter(|name| is_plain_name(name))
            .map(str::to_owned)
    };
    let names = index["weight_map"]
        .as_object()
        .and_then(|map| map.values().map(name).collect());
    names.ok_or_else(|| {
        Error::Weights(format!(
            "{SHARD_INDEX} must map tensors to plain file names"
        ))
    })
}

fn missing(folder: &Path, name: &str) -> Error {
    Error::NotFound(format!("{} has no {name}", folder.display()))
}

pub fn read_optional(folder: &Path, name: &str) -> Result<Option<String>, Error> {
    let path = folder.join(name);
    match fs::read_to_string(&path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(Error::io(&path)),
    }
}

pub fn read(folder: &Path, name: &str) -> Result<String, Error> {
    read_optional(folder, name)?.ok_or_else(|| missing(folder, name))
}

pub fn read_json(folder: &Path, name: &str) -> Result<Value, Error> {
    serde_json::from_str(&read(folder, name)?)
        .map_err(|error| Error::Weights(format!("{name}: {error}")))
}

/// Blocks until no other process holds `path`. The lock ends with the returned file.
pub fn lock(path: &Path) -> Result<File, Error> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent).map_err(Error::io(parent))?;
    }
    let file = File::create(path).map_err(Error::io(path))?;
    if file.try_lock().is_err() {
        eprintln!("waiting for another process that is preparing this model");
        file.lock().map_err(Error::io(path))?;
    }
    Ok(file)
}

/// A bar on stderr that counts bytes. Where stderr is no terminal, one line says what is going on.
pub fn progress(message: String, bytes: u64) -> indicatif::ProgressBar {
    let bar = indicatif::ProgressBar::new(bytes);
    if bar.is_hidden() && bytes > 50_000_000 {
        eprintln!("{message} ({})", indicatif::HumanBytes(bytes));
    }
    let style =
        indicatif::ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}");
    bar.with_style(style.expect("the template is valid"))
        .with_message(message)
        .with_finish(indicatif::ProgressFinish::AndClear)
}
