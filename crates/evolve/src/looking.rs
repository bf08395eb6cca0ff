//! Telling a call that was made after a look at the facts from one that was made blind.

use std::collections::BTreeSet;

use snaffle_core::mentions;

use crate::diagnosis::tools::{ToolKind, kind_of};
use crate::episode::scalars;
use crate::{Episode, Exchange};

/// Whether a tool's name says that it only reads.
pub(crate) fn only_reads(tool: &str) -> bool {
    kind_of(tool) == ToolKind::Reads
}

/// The writes that came before any result had spoken of their arguments.
pub(crate) fn blind_writes(episode: &Episode) -> impl Iterator<Item = &Exchange> {
    let is_blind = |step: usize, exchange: &Exchange| {
        let values: Vec<String> = exchange
            .arguments()
            .flat_map(|(_, value)| scalars(value))
            .collect();
        let mut earlier = episode.exchanges[..step]
            .iter()
            .filter(|earlier| !earlier.failed());
        !earlier.any(|earlier| values.iter().any(|value| mentions(&earlier.result, value)))
    };
    let writes = episode
        .exchanges
        .iter()
        .enumerate()
        .filter(|(_, step)| !step.failed() && !only_reads(&step.call.name));
    writes
        .filter(move |(step, exchange)| is_blind(*step, exchange))
        .map(|(_, exchange)| exchange)
}

/// The tools that did harm when they were called blind.
pub(crate) fn harmful_when_blind(episodes: &[Episode]) -> BTreeSet<&str> {
    let harmful = episodes.iter().filter(|episode| episode.wrong_write);
    harmful
        .flat_map(blind_writes)
        .map(|exchange| exchange.call.name.as_str())
        .collect()
}
