//! Telling a failed or empty tool result from its text, which is all that a proxy sees.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::language::Pattern;

/// Tools announce failure at the top; further down, the word "error" is usually data.
const HEAD_BYTES: usize = 300;

static FAILED: LazyLock<Regex> = LazyLock::new(|| {
    let opening = r#"^\s*(?:(?:[a-z]*error|[a-z]*exception|fatal)(?::| \w)|traceback \(|invalid |<tool_use_error>|\{\s*"error"\s*:\s*(?:["{]|true)|[0-9]{3,5} \([0-9a-z]{5}\):)"#;
    let exit_status =
        r#""returncode":\s*-?[1-9]|<returncode>-?[1-9]|(?m:^(?:process )?exit(?:ed with)? code:? -?[1-9])"#;
    Regex::new(&format!("(?i-u){opening}|{exit_status}")).expect("a valid pattern")
});

/// How a tool call turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResultKind {
    Content,
    Empty,
    Failed,
}

impl ResultKind {
    /// Judges by the ways in which tools commonly report errors and nothing.
    pub fn of(result: &str) -> Self {
        ResultPatterns::default().classify(result)
    }
}

/// The `[results]` table: an environment's own way of reporting errors and nothing.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ResultPatterns {
    /// Matches the results of failed calls, in place of the built-in test.
    failed: Option<Pattern>,
    /// Matches empty results, in place of the built-in test.
    empty: Option<Pattern>,
}

impl ResultPatterns {
    pub(crate) fn classify(&self, result: &str) -> ResultKind {
        let head = &result[..result.floor_char_boundary(HEAD_BYTES)];
        let blank = || matches!(result.trim(), "" | "[]" | "{}" | "()" | "null" | "None");
        if self.failed.as_ref().map_or_else(|| FAILED.is_match(head), |failed| failed.is_match(result)) {
            ResultKind::Failed
        } else if self.empty.as_ref().map_or_else(blank, |empty| empty.is_match(result)) {
            ResultKind::Empty
        } else {
            ResultKind::Content
        }
    }
}
