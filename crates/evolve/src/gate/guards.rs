//! The guards that a user wrote. They are policy, so a search may add to them but never takes one away.

use snaffle_core::Harness;
use toml::{Table, Value};

/// The ids of the guards, other than those that the miner wrote.
pub(crate) fn own_guards(harness: &Harness) -> Vec<String> {
    let manifest = manifest(harness);
    let is_mined = |id: &str| {
        let evidence = rule(&manifest, id).and_then(|rule| rule.get("evidence")?.as_str());
        evidence.is_some_and(crate::miner::is_own_evidence)
    };
    harness
        .rules()
        .filter(|rule| rule.is_guard && !is_mined(&rule.id))
        .map(|rule| rule.id)
        .collect()
}

/// The first of the baseline's own guards that the candidate removes, rewrites or may switch off.
pub(super) fn weakened_guard(baseline: &Harness, candidate: &Harness) -> Option<String> {
    let before = manifest(baseline);
    let after = manifest(candidate);
    let has_same_switches = before.get("switch") == after.get("switch");
    let is_intact = |id: &str| {
        let is_on = candidate.parts().any(|(part, _)| part == id);
        let has_same_script = hook_file(id)
            .is_none_or(|file| baseline.files().get(&file) == candidate.files().get(&file));
        is_on && has_same_script && has_same_switches && rule(&before, id) == rule(&after, id)
    };
    own_guards(baseline).into_iter().find(|id| !is_intact(id))
}

fn manifest(harness: &Harness) -> Table {
    harness
        .files()
        .get("harness.toml")
        .and_then(|text| text.parse().ok())
        .unwrap_or_default()
}

fn rule<'m>(manifest: &'m Table, id: &str) -> Option<&'m Value> {
    let has_id =
        |rule: &&Value| rule.get("id").or(rule.get("use")).and_then(Value::as_str) == Some(id);
    manifest.get("rule")?.as_array()?.iter().find(has_id)
}

/// A hook's id is `hook:FILE.FUNCTION`.
fn hook_file(id: &str) -> Option<String> {
    let (file, _function) = id.strip_prefix("hook:")?.rsplit_once('.')?;
    Some(format!("hooks/{file}.js"))
}
