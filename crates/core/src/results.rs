//! Telling a failed or empty tool result from its text, where the client does not flag it.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Message;
use crate::pattern::Pattern;

/// Tools announce failure at the top; further down, the word "error" is usually data.
const HEAD_BYTES: usize = 300;

static FAILED: LazyLock<Regex> = LazyLock::new(|| {
    let opening = r#"^\s*(?:(?:[a-z]*error|[a-z]*exception|fatal)(?::| \w)|traceback \(|invalid |<tool_use_error>|\{\s*"error"\s*:\s*(?:["{]|true)|[0-9]{3,5} \([0-9a-z]{5}\):)"#;
    let exit_status = r#""returncode":\s*-?[1-9]|<returncode>-?[1-9]|(?m:^(?:process )?exit(?:ed with)? code:? -?[1-9])"#;
    let says_no = r#"^\s*\{\s*"(?:ok|success)"\s*:\s*false|^(?:[\w#-]+ ){0,3}not found\.?\s*$"#;
    Regex::new(&format!("(?i-u){opening}|{exit_status}|{says_no}")).expect("a valid pattern")
});

/// How a tool call turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResultKind {
    Content,
    Empty,
    Failed,
}

impl Message {
    /// How the call that this answers turned out: by its flag, or else by the look of its text.
    pub fn result_kind(&self) -> ResultKind {
        match self {
            Self::Tool { is_error: true, .. } => ResultKind::Failed,
            other => ResultKind::of(&other.to_text()),
        }
    }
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
    /// Matches the results of failed calls, in place of the built-in test. That knows an opening such as `Error:`,
    /// `{"error": ...}` or `{"ok": false`, an exit status other than 0, and a bare "not found".
    failed: Option<Pattern>,
    /// Matches empty results, in place of the built-in test.
    empty: Option<Pattern>,
}

impl ResultPatterns {
    /// Whether the harness has its own test of failure, which replaces all that are built in.
    pub(crate) fn knows_failure(&self) -> bool {
        self.failed.is_some()
    }

    pub(crate) fn classify(&self, result: &str) -> ResultKind {
        let head = &result[..result.floor_char_boundary(HEAD_BYTES)];
        let blank = || matches!(result.trim(), "" | "[]" | "{}" | "()" | "null" | "None");
        if self
            .failed
            .as_ref()
            .map_or_else(|| FAILED.is_match(head), |failed| failed.is_match(result))
        {
            ResultKind::Failed
        } else if self
            .empty
            .as_ref()
            .map_or_else(blank, |empty| empty.is_match(result))
        {
            ResultKind::Empty
        } else {
            ResultKind::Content
        }
    }
}
