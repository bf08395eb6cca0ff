//! The report: a store as one page. Its opening cost does not grow with the transcripts, which sit in blocks that
//! the page reads only when an episode is opened or searched.
//!
//! The Rust files here gather the data, `web/types.d.ts` describes it, and the rest of `web/` draws it.

mod canaries;
mod document;
mod episodes;
mod live;
mod rules;
mod verdicts;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Context;
use serde_json::json;
use snaffle_core::Prices;
use snaffle_store::Store;

pub use self::live::LiveReport;
use crate::private_file;

/// The key under which the store keeps comparisons.
pub const COMPARISONS: &str = "comparison";

/// `prices` are for a million tokens. Without them, costs are in input tokens.
pub fn page(store: &Store, prices: Option<Prices>) -> anyhow::Result<String> {
    let episodes = episodes::gather(store)?;
    let verdicts = verdicts::gather(store)?;
    let versions: BTreeSet<&str> = episodes
        .runs
        .iter()
        .map(|run| run.harness.as_str())
        .collect();
    let rules =
        json!({"definitions": rules::definitions(store, &versions)?, "firings": episodes.firings});
    let index = json!({
        "runs": episodes.runs,
        "episodes": episodes.rows,
        "block_size": episodes::BLOCK_EPISODES,
        "evolutions": verdicts.evolutions,
        "comparisons": verdicts.comparisons,
        "canaries": canaries::gather(store)?,
        "names": verdicts.harness_names,
        "prices": prices.unwrap_or_default(),
        "is_priced": prices.is_some(),
    });
    // The script comes before the transcripts, so the page is ready while they are still being read.
    let parts = [
        document::head(),
        document::packed("index", &index)?,
        document::scripts(),
        document::packed("rules", &rules)?,
    ];
    Ok(parts.concat() + &episodes.blocks)
}

/// Like the store, the file holds whatever the agents saw, so only its owner may read it.
pub fn write(store: &Store, prices: Option<Prices>, out: &Path) -> anyhow::Result<()> {
    private_file::write(out, &page(store, prices)?)
        .with_context(|| format!("cannot write {}", out.display()))
}
