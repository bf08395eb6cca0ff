//! What is known of test runners, as `profiles/tests.toml` gives it.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Command;
use crate::pattern::LazyPattern;

pub(crate) static TESTS: LazyLock<Tests> = LazyLock::new(|| {
    toml::from_str(include_str!("../../profiles/tests.toml")).expect("the shipped table loads")
});

/// The file explains each key.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tests {
    runner: LazyPattern,
    pub test_program: LazyPattern,
    pub idle_option: LazyPattern,
    pub runs_code: LazyPattern,
    pub failed: LazyPattern,
    pub none_ran: LazyPattern,
    pub passed: LazyPattern,
    pub crashed: LazyPattern,
    pub not_installed: LazyPattern,
    pub instruction_files: Vec<String>,
    pub instruction_headings: Vec<String>,
    pub instruction_cue: LazyPattern,
    pub naming_cue: LazyPattern,
    pub warning_cue: LazyPattern,
    pub prose: LazyPattern,
    pub source: LazyPattern,
    pub test_path: LazyPattern,
    #[serde(rename = "manifest")]
    pub manifests: Vec<Manifest>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    pub file: LazyPattern,
    pub has: Option<LazyPattern>,
    pub command: String,
}

/// The test runner that a command starts.
pub(crate) fn runner_of(command: &Command) -> Option<String> {
    let line = command.line();
    let runner = TESTS
        .runner
        .captures(&line)?
        .iter()
        .skip(1)
        .flatten()
        .next()?;
    if TESTS.idle_option.is_match(&line) {
        None
    } else {
        Some(runner.as_str().to_owned())
    }
}
