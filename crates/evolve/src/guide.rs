//! The handbooks that a proposer gets.

use std::collections::BTreeMap;

use snaffle_core::Harness;

use crate::{Episode, Evolution};

pub(crate) fn files(_evolution: &Evolution, harness: &Harness, _runs: &[Episode]) -> BTreeMap<String, String> {
    BTreeMap::from([(
        "parts.md".to_owned(),
        harness.parts().map(|(id, layer)| format!("- {id} ({layer})\n")).collect(),
    )])
}
