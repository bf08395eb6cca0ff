use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::result_id;
use super::{list_names, unescaped};
use crate::facts::{Context, Exchange, Facts};
use crate::mechanisms::{Answer, Behaviour, Guidance, Mechanism, Progress, Regulate};
use crate::profile::{Meaning, ToolRole};
use crate::{Call, names_in};

const POINTER: &str = "[The same as ";
/// Files that a program wrote, and that nobody reads line by line.
const BULK_EXTENSIONS: [&str; 7] = ["log", "out", "err", "csv", "tsv", "jsonl", "lock"];

/// A command that prints a file, which is how agents without a tool for that read one. It captures the extension.
static PRINTS_A_FILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:^|&&|;)\s*(?:cat|nl|bat|head|tail|sed +-n) [^|&>\n]*\.([A-Za-z]\w*)['"]?\s*(?:$|[|&;])"#)
        .expect("a valid pattern")
});

fn is_asked_for_whole(facts: &Facts, call: &Call) -> bool {
    let Some(used) = facts.profile.use_of(call) else {
        return false;
    };
    match used.role {
        ToolRole::Read | ToolRole::Delegate => true,
        ToolRole::Run => {
            let printed = used
                .text(Meaning::Command)
                .and_then(|command| PRINTS_A_FILE.captures(command));
            printed.is_some_and(|printed| !BULK_EXTENSIONS.contains(&&printed[1]))
        }
        ToolRole::Edit | ToolRole::Write | ToolRole::Patch => false,
    }
}

/// Whether a result, as the model sees it, only refers to an earlier one.
pub(crate) fn is_pointer(shown: &str) -> bool {
    shown.starts_with(POINTER)
}

/// Shortens a result when it first appears, so the prefix cache is never touched. A large one keeps its start, its
/// end and the names in between; a repeat of a recent one becomes a pointer. The `recall` tool has the original.
/// A file that the model asked to read, and a sub-agent's report, stay whole.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ShortenResult {
    /// A result of more bytes than this is shortened.
    over: usize,
    /// The bytes kept of its start, and again of its end.
    keep: usize,
    /// The most bytes of paths and identifiers kept from the part left out.
    names: usize,
    /// A result of more bytes than this is replaced if it repeats one of the last `repeat_window`.
    repeated_over: usize,
    /// How many results back a repeat is looked for.
    repeat_window: usize,
}

impl Default for ShortenResult {
    fn default() -> Self {
        Self {
            over: 6000,
            keep: 1500,
            names: 3000,
            repeated_over: 400,
            repeat_window: 3,
        }
    }
}

impl Mechanism for ShortenResult {
    const NAME: &str = "shorten_result";
    const EXAMPLE: &str = "over = 10000";

    fn build(self) -> Result<Behaviour, String> {
        if self.keep > self.over / 2 {
            return Err("`keep` may be at most half of `over`".into());
        }
        Ok(Behaviour::Regulation(Box::new(self)))
    }
}

impl Regulate for ShortenResult {
    fn removes_text(&self) -> bool {
        true
    }

    fn regulate(&self, context: &Context, exchange: &Exchange, _: Progress) -> Answer<Guidance> {
        if is_asked_for_whole(context.facts, &exchange.call) {
            return Ok(None);
        }
        let text = &*exchange.result;
        let place = context.facts.exchanges.len() - 1;
        let id = result_id(place);
        let mut recent = context.facts.exchanges[..place]
            .iter()
            .rev()
            .take(self.repeat_window);
        if text.len() > self.repeated_over
            && let Some(back) = recent.position(|earlier| earlier.result == exchange.result)
        {
            let which = if back == 0 {
                "the last result".to_owned()
            } else {
                format!("the result {} calls back", back + 1)
            };
            return Ok(Some(Guidance::Reshape(format!(
                "{POINTER}{which}. To read it again, recall id {id}.]"
            ))));
        }
        if text.len() <= self.over {
            return Ok(None);
        }
        let start = text.floor_char_boundary(self.keep);
        let end = text.ceil_char_boundary(text.len() - self.keep);
        // Cut at line ends where that costs little.
        let start = text[..start]
            .rfind('\n')
            .filter(|at| *at > self.keep / 2)
            .unwrap_or(start);
        let end = text[end..]
            .find('\n')
            .filter(|at| *at < self.keep / 2)
            .map_or(end, |at| end + at + 1);
        let head = unescaped(&text[..start]);
        let tail = unescaped(&text[end..]);
        let whole = unescaped(text);
        let mut known: HashSet<&str> = names_in(&head).chain(names_in(&tail)).collect();
        let names = list_names(
            names_in(&whole).filter(|name| known.insert(name)),
            self.names,
        );
        let names = if names.is_empty() {
            names
        } else {
            format!(" They name:{names}")
        };
        let gap = format!(
            "[{} bytes left out; recall id {id} with offset {start}, or with search.{names}]",
            end - start
        );
        let short = format!("{}\n{gap}\n{}", &text[..start], &text[end..]);
        Ok((short.len() < text.len()).then_some(Guidance::Reshape(short)))
    }
}
