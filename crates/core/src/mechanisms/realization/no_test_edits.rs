use schemars::JsonSchema;
use serde::Deserialize;

use super::project_guard::{ProjectGuard, ProjectPolicy};
use crate::facts::Facts;
use crate::file_change::{ChangeKind, FileChange};
use crate::following::Activity;
use crate::mechanisms::{Behaviour, Mechanism};
use crate::pattern::{Globs, Pattern};
use crate::shell::TESTS;
use crate::shell::{COMMANDS, readable};
use crate::workspace::Workspace;
use crate::{mentions, paths};

/// A wildcard that matches one of these could match a test.
const SAMPLE_TESTS: [&str; 8] = [
    "test_a.py",
    "a_test.go",
    "a.test.js",
    "a.test.ts",
    "a.test.tsx",
    "a_spec.rb",
    "ATest.java",
    "tests",
];

/// Refuses to change, overwrite or delete the project's tests, by a tool or through the shell. The agent may add a test
/// file, and go on editing that one. See [Guards](edits.md#guards).
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct NoTestEdits {
    /// Matches the paths of tests. By default, the usual names of test files and folders.
    paths: Option<Pattern>,
    /// Let the agent write a test file whose name the conversation has never shown.
    allow_new: bool,
}

impl Default for NoTestEdits {
    fn default() -> Self {
        Self {
            paths: None,
            allow_new: true,
        }
    }
}

impl Mechanism for NoTestEdits {
    const NAME: &str = "no_test_edits";
    const EXAMPLE: &str = "";

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(ProjectGuard(self))))
    }
}

impl ProjectPolicy for NoTestEdits {
    fn objection(
        &self,
        facts: &Facts,
        workspace: &Workspace,
        activity: &Activity,
    ) -> Option<String> {
        for (place, change) in activity.changes.iter().enumerate() {
            let path = workspace.relative(&change.path);
            let is_scratch = workspace.root.is_some() && paths::is_temporary(&path);
            let is_made_again = change.kind == ChangeKind::Remove
                && COMMANDS.disposable.is_match(paths::file_name(&path));
            if is_scratch
                || is_made_again
                || matches!(change.kind, ChangeKind::Touch | ChangeKind::Restore)
            {
                continue;
            }
            let shown = readable(&path);
            if paths::is_unknown(&path) || could_cover_tests(&path, change.kind) {
                return Some(format!(
                    "`{shown}` could include tests, which may not be changed. Name each file."
                ));
            }
            let is_test = self
                .paths
                .as_deref()
                .unwrap_or(&TESTS.test_path)
                .is_match(&path);
            if is_test && !(self.allow_new && is_agents_own(facts, &activity.changes[..=place])) {
                return Some(format!(
                    "`{shown}` is a test, and may not be changed. Fix the code instead. If the test is wrong, tell the user."
                ));
            }
        }
        None
    }
}

fn could_cover_tests(path: &str, kind: ChangeKind) -> bool {
    let name = paths::file_name(path);
    if !paths::has_wildcard(name) {
        return kind == ChangeKind::Remove && matches!(name, "." | "..");
    }
    let matches_sample = |glob: Globs| SAMPLE_TESTS.iter().any(|sample| glob.matches(sample));
    name.contains(['?', '{']) || Globs::try_from(vec![name.to_owned()]).is_ok_and(matches_sample)
}

/// Whether the file of the last of `changes` first appears in the conversation by being written.
fn is_agents_own(facts: &Facts, changes: &[FileChange]) -> bool {
    let Some(FileChange { path, .. }) = changes.last() else {
        return false;
    };
    let name = paths::file_name(path);
    // A new `conftest.py` can switch the other tests off.
    if name == "conftest.py" || paths::has_wildcard(name) || paths::extension(name).is_empty() {
        return false;
    }
    let is_written_first = |changes: &[FileChange]| {
        let first = changes.iter().find(|change| {
            paths::file_name(&change.path) == name && change.kind != ChangeKind::Touch
        });
        first.is_some_and(|first| {
            first.kind == ChangeKind::Overwrite && is_same_file(&first.path, path)
        })
    };
    if mentions(&facts.system, name) || facts.user_turns.iter().any(|text| mentions(text, name)) {
        return false;
    }
    let first_mention = facts.exchanges.iter().find(|exchange| {
        mentions(&exchange.result, name)
            || mentions(&exchange.call.arguments.to_text().replace("\\n", " "), name)
    });
    match first_mention {
        Some(exchange) => Activity::of(&facts.profile, &exchange.call, "")
            .is_some_and(|earlier| is_written_first(&earlier.changes)),
        None => is_written_first(changes),
    }
}

/// One of the two may be relative.
fn is_same_file(one: &str, other: &str) -> bool {
    one == other || one.ends_with(&format!("/{other}")) || other.ends_with(&format!("/{one}"))
}
