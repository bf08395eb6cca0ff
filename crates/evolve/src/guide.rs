//! The handbooks that a proposer gets: of the harness, and of the agent's source where the suite names it.

use std::collections::BTreeMap;
use std::path::Path;

use snaffle_core::Harness;
use snaffle_handbook::{Handbook, Without};

use crate::{Episode, Evolution, group_failures};

const LINKED_GROUPS: usize = 8;
const TOKENS_PER_GROUP: usize = 400;

/// A handbook as files under `handbook/NAME/`, and each group of failures with its sites there.
fn describe(name: &str, root: &Path, runs: &[Episode]) -> Option<BTreeMap<String, String>> {
    let handbook = Handbook::open(root, None).ok()?;
    let mut sites = format!("# Where each group of failures may come from, in `{name}/`\n");
    for group in group_failures(runs).into_iter().take(LINKED_GROUPS) {
        let details: Vec<&str> = group
            .examples
            .iter()
            .map(|example| example.detail.as_str())
            .collect();
        let mut located = handbook.locate(
            &format!("{} {}", group.kind, details.join(" ").replace(". ", " ")),
            Without::default(),
        );
        located.fit(TOKENS_PER_GROUP);
        sites += &format!(
            "\n## {}: {} ({} tasks)\n\n{located}\n",
            group.cause, group.kind, group.tasks
        );
    }
    let pages = handbook
        .skill(name)
        .into_iter()
        .chain([("failures.md".to_owned(), sites)]);
    Some(
        pages
            .map(|(path, text)| (format!("handbook/{name}/{path}"), text))
            .collect(),
    )
}

pub(crate) fn files(
    evolution: &Evolution,
    harness: &Harness,
    runs: &[Episode],
) -> BTreeMap<String, String> {
    let folder = tempfile::tempdir()
        .ok()
        .map(|scratch| (scratch.path().join("harness"), scratch));
    let written = folder
        .as_ref()
        .filter(|(path, _)| snaffle_harness::write_harness(harness, path).is_ok());
    let own = written.and_then(|(path, _)| describe("harness", path, runs));
    own.into_iter()
        .chain(
            evolution
                .env
                .source()
                .and_then(|source| describe("source", source, runs)),
        )
        .flatten()
        .collect()
}
