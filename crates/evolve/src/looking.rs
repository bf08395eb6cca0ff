//! Telling a call that was made after a look at the facts from one that was made blind.

use std::collections::BTreeSet;

use snaffle_core::{Tool, mentions};

use crate::diagnosis::tools::{ToolKind, kind_of};
use crate::episode::scalars;
use crate::{Episode, Exchange};

/// Whether a tool's name says that it only reads.
pub(crate) fn only_reads(tool: &str) -> bool {
    kind_of(tool) == ToolKind::Reads
}

pub(crate) fn is_write(exchange: &Exchange) -> bool {
    !exchange.failed() && !only_reads(&exchange.call.name)
}

/// The tools that read one record, each with the one argument that it is found by.
pub(crate) fn look_ups(tools: &[Tool]) -> impl Iterator<Item = (&Tool, &str)> {
    let readers = tools.iter().filter(|tool| only_reads(&tool.name));
    readers.filter_map(
        |reader| match reader.parameters["required"].as_array()?.as_slice() {
            [key] => Some((reader, key.as_str()?)),
            _ => None,
        },
    )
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
        .filter(|(_, step)| is_write(step));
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
