//! What `evolve`, `certify` and `compare` have concluded, and the names by which they know each harness.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use snaffle_core::mask_json;
use snaffle_evolve::{diff, evolutions};
use snaffle_store::Store;

pub struct Verdicts {
    pub evolutions: Vec<Value>,
    pub comparisons: Vec<Value>,
    /// By version.
    pub harness_names: BTreeMap<String, String>,
}

pub fn gather(store: &Store) -> anyhow::Result<Verdicts> {
    let mut evolutions = evolutions(store)?;
    for evolution in &mut evolutions {
        for trial in evolution["trials"].as_array_mut().into_iter().flatten() {
            trial["diff"] = json!(diff_of(store, trial)?);
        }
        mask_json(evolution);
    }
    let mut comparisons = store.ledger(super::COMPARISONS)?;
    for comparison in &mut comparisons {
        mask_json(comparison);
    }
    let harness_names = harness_names(&evolutions, &comparisons);
    Ok(Verdicts {
        evolutions,
        comparisons,
        harness_names,
    })
}

/// `None` for an edit that did not load.
fn diff_of(store: &Store, trial: &Value) -> anyhow::Result<Option<String>> {
    let Some(before) = store.harness_files(text(&trial["parent"]))? else {
        return Ok(None);
    };
    let Some(after) = store.harness_files(text(&trial["version"]))? else {
        return Ok(None);
    };
    Ok(Some(diff(&before, &after)))
}

/// A shipped harness keeps its name. After that, the name that the user gave to `compare` is the most familiar.
fn harness_names(evolutions: &[Value], comparisons: &[Value]) -> BTreeMap<String, String> {
    let mut names = BTreeMap::new();
    for name in snaffle_benchmarks::shipped_harness_names() {
        if let Some(harness) = snaffle_benchmarks::shipped_harness(name) {
            names.insert(harness.version().to_owned(), name.to_owned());
        }
    }
    for cell in comparisons
        .iter()
        .flat_map(|comparison| items(&comparison["cells"]))
    {
        // The names of such arms say more than which harness they have.
        if ["env", "model"]
            .iter()
            .any(|field| cell["before"][field] != cell["after"][field])
        {
            continue;
        }
        for arm in [&cell["after"], &cell["before"]] {
            names
                .entry(text(&arm["version"]).to_owned())
                .or_insert_with(|| text(&arm["name"]).to_owned());
        }
    }
    for result in evolutions
        .iter()
        .flat_map(|evolution| items(&evolution["results"]))
    {
        let version = text(&result["harness_version"]);
        // Only a search leaves an audit.
        let origin = if result["audit"].is_null() {
            "harness"
        } else {
            "evolved"
        };
        names
            .entry(version.to_owned())
            .or_insert_with(|| format!("{origin} {version:.6}"));
    }
    names
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
