//! A benchmark's files, from their makers, at a pinned revision.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::Url;
use sha2::{Digest, Sha256};
use snaffle_runner::process::wait_for;
use snaffle_runner::{Fault, digest};

use crate::cache;

/// One line a file: benchmark, place in its folder, SHA-256 or `-`, and URL.
const SOURCES: &str = include_str!("sources.txt");
/// Stands in for `https://`, so that a mirror serves each file as `MIRROR/HOST/PATH`.
const MIRROR: &str = "SNAFFLE_DATA_MIRROR";
const ATTEMPTS: u32 = 3;
const MAX_BYTES: u64 = 1 << 30;

/// A folder of the benchmark's files.
pub(crate) fn download(benchmark: &str) -> Result<PathBuf, Fault> {
    let lines = SOURCES
        .lines()
        .filter_map(|line| <[&str; 4]>::try_from(line.split(' ').collect::<Vec<_>>()).ok());
    let files: Vec<_> = lines.filter(|[owner, ..]| *owner == benchmark).collect();
    let folder = cache::folder()?.join(format!(
        "data/{benchmark}-{}",
        &digest(&files.concat().concat())[..12]
    ));
    let fill = async {
        for [_, place, sha256, url] in &files {
            fetch(url, sha256, &folder.join(place)).await?;
        }
        Ok(())
    };
    wait_for(cache::make_once(
        &folder,
        &format!("Downloading the files of {benchmark}"),
        fill,
    ))
    .map_err(|fault| {
        fault.with_hint(format!(
            "try again, give the files with --data, or set {MIRROR}"
        ))
    })?;
    Ok(folder)
}

/// A file gets its name only once it is whole and checked, so a second try fetches just the rest.
async fn fetch(url: &str, sha256: &str, path: &Path) -> Result<(), Fault> {
    if path.exists() {
        return Ok(());
    }
    let mirrored = snaffle_runner::variable(MIRROR)
        .map(|base| url.replacen("https:/", base.trim_end_matches('/'), 1));
    let address = Url::parse(mirrored.as_deref().unwrap_or(url))
        .map_err(|error| Fault::new(format!("{MIRROR}: {error}")))?;
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder).map_err(Fault::at(folder))?;
    let partial = folder.join(".part");
    let mut attempt = 1;
    let found = loop {
        match copy(&address, &partial).await {
            Ok(found) => break found,
            Err(cause) if attempt == ATTEMPTS => {
                return Err(Fault::new(format!("cannot download {url}: {cause}")));
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(200 << attempt)).await,
        }
        attempt += 1;
    };
    if sha256 != "-" && found != sha256 {
        let _ = std::fs::remove_file(&partial);
        return Err(Fault::new(format!(
            "{url} has the wrong checksum, and was discarded"
        )));
    }
    std::fs::rename(&partial, path).map_err(Fault::at(path))
}

/// Gives the SHA-256 of what it wrote.
async fn copy(address: &Url, path: &Path) -> Result<String, Fault> {
    let network =
        |error: reqwest::Error| Fault::new(snaffle_model::root_cause(&error.without_url()));
    let client = snaffle_model::client_for(address).redirect(reqwest::redirect::Policy::limited(5));
    let client = client
        .connect_timeout(Duration::from_secs(15))
        .read_timeout(Duration::from_secs(60))
        .build();
    let response = client.map_err(network)?.get(address.clone()).send().await;
    let mut response = response
        .and_then(reqwest::Response::error_for_status)
        .map_err(network)?;
    // File hosts answer a spent quota with a page, and status 200.
    if response
        .headers()
        .get("content-type")
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
    {
        return Err(Fault::new("the server sent a web page"));
    }
    let mut file = std::fs::File::create(path).map_err(Fault::at(path))?;
    let mut hash = Sha256::new();
    let mut length = 0;
    while let Some(chunk) = response.chunk().await.map_err(network)? {
        length += chunk.len() as u64;
        if length > MAX_BYTES {
            return Err(Fault::new(format!("it is over {MAX_BYTES} bytes")));
        }
        hash.update(&chunk);
        file.write_all(&chunk).map_err(Fault::at(path))?;
    }
    file.sync_all().map_err(Fault::at(path))?;
    Ok(format!("{:x}", hash.finalize()))
}
