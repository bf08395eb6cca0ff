//! The user's record of the project files that they trust. It lives in their own folder, where no clone can write.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;
use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

use crate::private_file;

fn records() -> anyhow::Result<PathBuf> {
    Ok(etcetera::choose_base_strategy()
        .context("there is no home folder")?
        .data_dir()
        .join("snaffle/trusted"))
}

/// The same lines in another folder name other files, so each place has its own record.
fn record_of(file: &Path) -> anyhow::Result<PathBuf> {
    Ok(records()?.join(format!(
        "{:x}",
        Sha256::digest(file.as_os_str().as_encoded_bytes())
    )))
}

/// A line may hold a URL with a password, so only a hash is kept.
fn record_text(file: &Path, lines: &[String]) -> String {
    format!(
        "{:x} {}\n",
        Sha256::digest(lines.join("\0")),
        file.display()
    )
}

pub fn is_trusted(file: &Path, lines: &[String]) -> anyhow::Result<bool> {
    Ok(
        std::fs::read_to_string(record_of(file)?)
            .is_ok_and(|text| text == record_text(file, lines)),
    )
}

/// Trusts these lines of `file`, in place of any that were trusted before.
pub fn grant(file: &Path, lines: &[String]) -> anyhow::Result<()> {
    if lines.is_empty() {
        return Ok(());
    }
    let record = record_of(file)?;
    snaffle_system::create_private_folder(&records()?)
        .and_then(|()| private_file::write(&record, &record_text(file, lines)))
        .with_context(|| format!("cannot write {}", record.display()))
}

pub fn revoke(file: &Path) -> anyhow::Result<()> {
    let record = record_of(file)?;
    match std::fs::remove_file(&record) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| format!("cannot remove {}", record.display())),
    }
}
