//! What a tool does, as far as its name tells. Logs say no more than that.

use std::sync::LazyLock;

use regex::Regex;
use snaffle_core::Call;

const READING_VERBS: [&str; 27] = [
    "get",
    "list",
    "search",
    "find",
    "read",
    "check",
    "look",
    "lookup",
    "query",
    "fetch",
    "show",
    "view",
    "describe",
    "calculate",
    "think",
    "can",
    "is",
    "has",
    "count",
    "inspect",
    "grep",
    "glob",
    "ls",
    "verify",
    "test",
    "retrieve",
    "ping",
];
const READING_NOUNS: [&str; 6] = ["test", "tests", "check", "search", "lookup", "fetch"];
const ENDING_WORDS: [&str; 5] = ["done", "finish", "submit", "answer", "completion"];
const HANDING_OVER_WORDS: [&str; 3] = ["human", "handoff", "escalate"];
const DECLINING_TOOLS: [&str; 3] = ["decline", "refuse", "reject"];
const EDITING_WORDS: [&str; 4] = ["edit", "patch", "replace", "write"];

static SHELL_EDIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"sed +-i|apply_patch|git apply|(^|[^2&>])>>? *[\w./-]+\.(py|rs|[jt]sx?|go|c|h|cpp|java|rb)\b")
        .expect("a valid pattern")
});
static SHELL_CHECK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"test|check|lint|build|\b(python3?|node|cargo|go|make|npm)\b|\./")
        .expect("a valid pattern")
});

/// One shell command that only looks, or a pipe of them, with no redirection.
static SHELL_READ: LazyLock<Regex> = LazyLock::new(|| {
    let command = r"\s*(cd|ls|cat|head|tail|grep|rg|wc|pwd|stat|nl|sed -n|git (status|diff|log|show))\b[^;&|>\n]*";
    Regex::new(&format!(r"^{command}((&&|\||;){command})*$")).expect("a valid pattern")
});
static SQL_READ: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^\s*(select|show|describe|explain)\s[^;]*;?\s*$").expect("a valid pattern")
});
static SQL_WRITE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^\s*(insert\s+into|update\s.+\sset|delete\s+from|(drop|alter|create|truncate)\s+table)\s")
        .expect("a valid pattern")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ToolKind {
    Reads,
    /// It submits the work, or hands it to a person.
    Ends,
    /// It may change something.
    Writes,
}

pub(crate) fn kind_of(tool: &str) -> ToolKind {
    let words = words_of(tool);
    let is_among = |word: Option<&String>, known: &[&str]| {
        word.is_some_and(|word| known.contains(&word.as_str()))
    };
    if is_among(words.first(), &READING_VERBS) || is_among(words.last(), &READING_NOUNS) {
        ToolKind::Reads
    } else if words.iter().any(|word| {
        is_among(Some(word), &ENDING_WORDS) || is_among(Some(word), &HANDING_OVER_WORDS)
    }) {
        ToolKind::Ends
    } else {
        ToolKind::Writes
    }
}

/// Whether the call only looks. One tool may take any SQL or shell command, so the command counts before the name.
pub(super) fn only_reads(call: &Call) -> bool {
    let sql = ["sql", "query", "statement"]
        .into_iter()
        .find_map(|name| call.argument(name)?.as_str());
    if sql.is_some_and(|sql| SQL_WRITE.is_match(sql)) {
        return false;
    }
    kind_of(&call.name) == ToolKind::Reads
        || sql.is_some_and(|sql| SQL_READ.is_match(sql))
        || command_of(call)
            .is_some_and(|command| command == "view" || SHELL_READ.is_match(&command))
}

/// Whether a tool turns the request down. A longer name, such as `reject_claim`, may well change a record.
pub(super) fn declines(tool: &str) -> bool {
    matches!(words_of(tool).as_slice(), [word] if DECLINING_TOOLS.contains(&word.as_str()))
}

/// Whether a tool turns the request down, or hands it to a person.
pub(crate) fn is_named_as_way_out(tool: &str) -> bool {
    let hands_over = |word: &String| HANDING_OVER_WORDS.contains(&word.as_str());
    declines(tool) || words_of(tool).iter().any(hands_over)
}

/// Whether the call changes a file.
pub(crate) fn edits(call: &Call) -> bool {
    let words = words_of(&call.name);
    let is_editor = words
        .iter()
        .any(|word| EDITING_WORDS.contains(&word.as_str()))
        && !words.contains(&"todo".into());
    let names_a_file = call
        .arguments
        .value()
        .and_then(|arguments| arguments.as_object())
        .is_some_and(|arguments| {
            arguments.keys().any(|name| {
                ["path", "file", "input", "patch"]
                    .iter()
                    .any(|part| name.to_lowercase().contains(part))
            })
        });
    let only_views = call
        .argument("command")
        .is_some_and(|command| command == "view");
    (is_editor && names_a_file && !only_views)
        || command_of(call).is_some_and(|command| SHELL_EDIT.is_match(&command))
}

/// Whether the call runs tests, or the code itself.
pub(crate) fn verifies(call: &Call) -> bool {
    let is_test_tool = words_of(&call.name)
        .iter()
        .any(|word| word.starts_with("test"));
    is_test_tool || command_of(call).is_some_and(|command| SHELL_CHECK.is_match(&command))
}

fn command_of(call: &Call) -> Option<String> {
    let command = ["command", "cmd", "script"]
        .into_iter()
        .find_map(|name| call.argument(name))?;
    Some(crate::episode::scalars(command).join(" "))
}

/// The words of a name in snake or camel case, without the prefix of an MCP server or a namespace.
fn words_of(tool: &str) -> Vec<String> {
    let own = tool
        .rsplit("__")
        .next()
        .and_then(|name| name.rsplit('.').next())
        .unwrap_or(tool);
    snaffle_core::words_of(own)
}
