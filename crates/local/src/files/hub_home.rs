//! What Hugging Face's own tools keep on this machine: a token, a cache, and the switch that forbids downloads.

use std::fs;
use std::path::PathBuf;

use snaffle_system::{path_in, user_cache_folder};

use super::{ModelFiles, is_plain_name, variable};

fn home() -> Option<PathBuf> {
    path_in("HF_HOME").or_else(|| Some(user_cache_folder()?.join("huggingface")))
}

fn is_on(name: &str) -> bool {
    variable(name)
        .is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()))
}

pub fn is_offline() -> bool {
    is_on("HF_HUB_OFFLINE")
}

/// `HF_TOKEN`, or else the token that `hf auth login` has stored.
pub fn token() -> Option<String> {
    let stored = || {
        let path = path_in("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?;
        let token = fs::read_to_string(path).ok()?.trim().to_owned();
        (!token.is_empty() && !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")).then_some(token)
    };
    variable("HF_TOKEN").or_else(stored)
}

/// The folder of the repository's main branch in that cache, which may lack some files. It is only ever read.
pub fn snapshot(repo: &str) -> Option<ModelFiles> {
    let cache = path_in("HF_HUB_CACHE").or_else(|| Some(home()?.join("hub")))?;
    let root = cache.join(format!("models--{}", repo.replace('/', "--")));
    let commit = fs::read_to_string(root.join("refs").join("main")).ok()?;
    let commit = Some(commit.trim()).filter(|commit| is_plain_name(commit))?;
    Some(ModelFiles::of_commit(
        repo,
        commit,
        root.join("snapshots").join(commit),
    ))
}
