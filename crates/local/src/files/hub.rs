//! Mirrors one commit of a hub repository into the cache.

use super::download::Hub;
use super::*;

/// Names the mirrored commit. It is written last, so its presence means that all files have been fetched.
const COMPLETE: &str = "commit";

pub async fn fetch(
    repo: &str,
    purpose: Purpose,
    cache: &Path,
    options: &Options,
) -> Result<ModelFiles, Error> {
    let root = cache.join("models").join(repo.replace('/', "--"));
    if let Some(files) = mirrored(repo, &root)? {
        return Ok(files);
    }
    if let Some(files) = hub_home::snapshot(repo).filter(|files| can_serve(&files.folder, purpose))
    {
        purpose.check_config(&files.folder)?;
        return Ok(files);
    }
    if hub_home::is_offline() {
        return Err(Error::NotFound(format!(
            "{repo} is in no cache, and HF_HUB_OFFLINE forbids downloading it"
        )));
    }
    let hub = Hub::new(repo, options)?;
    let commit = hub.latest_commit().await?;
    let lock_path = root.join("lock");
    let _lock = crate::blocking(move || lock(&lock_path)).await?;
    if let Some(files) = mirrored(repo, &root)? {
        return Ok(files);
    }

    let folder = root.join(&commit);
    fs::create_dir_all(&folder).map_err(Error::io(&folder))?;
    hub.download(&commit, CONFIG, &folder).await?;
    // Refuse a model that cannot run before fetching gigabytes of it.
    purpose.check_config(&folder)?;
    for name in [TOKENIZER, TOKENIZER_CONFIG] {
        hub.download(&commit, name, &folder).await?;
    }
    for name in [GENERATION_CONFIG, TEMPLATE, SHARD_INDEX] {
        match hub.download(&commit, name, &folder).await {
            Err(Error::NotFound(_)) => {}
            other => other?,
        }
    }
    for name in shard_names(&folder)? {
        hub.download(&commit, &name, &folder).await?;
    }
    let draft = root.join("commit.part");
    fs::write(&draft, &commit)
        .and_then(|()| fs::rename(&draft, root.join(COMPLETE)))
        .map_err(Error::io(&draft))?;
    Ok(at_commit(repo, &root, &commit))
}

fn mirrored(repo: &str, root: &Path) -> Result<Option<ModelFiles>, Error> {
    let files = read_optional(root, COMPLETE)?.map(|commit| at_commit(repo, root, commit.trim()));
    Ok(files.filter(|files| is_whole(&files.folder)))
}

/// Another tool may have fetched only the files that it needs. Without these, a chat model would stop or prompt wrongly.
fn can_serve(folder: &Path, purpose: Purpose) -> bool {
    let has_template = || {
        let settings = read_json(folder, TOKENIZER_CONFIG).unwrap_or_default();
        folder.join(TEMPLATE).exists() || !settings["chat_template"].is_null()
    };
    is_whole(folder)
        && (matches!(purpose, Purpose::Encoding)
            || (folder.join(GENERATION_CONFIG).exists() && has_template()))
}

/// Users delete large files to free their disks, and those must be fetched again.
fn is_whole(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).exists();
    [CONFIG, TOKENIZER, TOKENIZER_CONFIG].into_iter().all(has)
        && shard_names(folder).is_ok_and(|names| names.iter().all(|name| has(name)))
}

fn at_commit(repo: &str, root: &Path, commit: &str) -> ModelFiles {
    ModelFiles::of_commit(repo, commit, root.join(commit))
}
