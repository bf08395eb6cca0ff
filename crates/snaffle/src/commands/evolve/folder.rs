//! The folder that a result goes to, and the record that stands beside its harness.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;
use snaffle_core::Harness;
use snaffle_evolve::{harness_in, replace_file, replace_harness};
use snaffle_harness::{CERTIFICATE_FILE, Certificate, check_harness_destination};
use snaffle_runner::Fault;
use snaffle_store::Store;

use crate::output;

/// The part of a record that says where the harness came from.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ancestry {
    pub harness_version: String,
    /// The version that the search began with. Absent if the harness is not the work of one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_from: Option<String>,
    /// The marks of the tasks that it, or any harness that it grew from, was searched on.
    pub trained_on: BTreeSet<String>,
}

impl Ancestry {
    /// A folder without a record that can be read holds the user's own work.
    pub fn read(folder: &Path) -> Self {
        let text = std::fs::read_to_string(folder.join(CERTIFICATE_FILE)).unwrap_or_default();
        serde_json::from_str(&text).unwrap_or_default()
    }
}

pub fn write_record(
    store: &Store,
    folder: &Path,
    result: &impl Serialize,
    ancestry: &Ancestry,
) -> anyhow::Result<()> {
    let mut record = serde_json::to_value(result)?;
    if let (Some(record), serde_json::Value::Object(ancestry)) =
        (record.as_object_mut(), json!(ancestry))
    {
        record.extend(ancestry);
    }
    Ok(replace_file(
        store,
        &folder.join(CERTIFICATE_FILE),
        &format!("{record:#}\n"),
    )?)
}

/// Whether the folder holds this version, with a certificate for it.
pub fn holds_certified(folder: &Path, version: &str) -> anyhow::Result<bool> {
    let certificate = Certificate::read(folder).unwrap_or_default();
    let is_certified =
        certificate.is_some_and(|found| found.is_certified() && found.harness_version == version);
    Ok(is_certified && harness_in(folder)?.is_some_and(|harness| harness.version() == version))
}

/// Refuses, before any episode, a folder whose content could not be kept.
pub fn check_destination(out: &Path) -> anyhow::Result<()> {
    check_harness_destination(out)?;
    harness_in(out)?;
    Ok(())
}

/// Where an evolution starts when no harness is named: from what the user has in `out`. If that is an earlier search's
/// result, untouched, it starts where that search did, so that the same command resumes.
pub fn starting_harness(store: &Store, out: &Path) -> anyhow::Result<Harness> {
    let Some(current) = harness_in(out)? else {
        return Ok(Harness::none());
    };
    let ancestry = Ancestry::read(out);
    if ancestry.harness_version == current.version()
        && let Some(version) = ancestry.started_from
        && let Some(start) = store.harness(&version).map_err(Fault::from)?
    {
        return Ok(start);
    }
    output::note(format!("Building on the harness in {}.", out.display()));
    Ok(current)
}

/// Writes a harness to a user's folder, and says how to get back what was there.
pub fn replace(store: &Store, folder: &Path, harness: &Harness) -> Result<(), Fault> {
    if let Some(version) = replace_harness(store, folder, harness)? {
        output::note(format!(
            "What was in {} is in the store: `snaffle history {version} --out DIR` brings it back.",
            folder.display()
        ));
    }
    Ok(())
}
