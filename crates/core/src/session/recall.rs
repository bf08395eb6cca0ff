//! The harness's own tool, which gives back what a saver has removed.

use std::sync::Arc;

use serde_json::json;

use super::Session;
use crate::harness::rule::PlacedRule;
use crate::mechanisms::savers::result_id;
use crate::{Call, Tool, shorten};

const PAGE_BYTES: usize = 8000;
const MAX_HITS: usize = 30;
const HIT_CHARS: usize = 200;

#[derive(Clone, Default)]
pub(super) struct Archive {
    pub tool: Option<RecallTool>,
    /// The text of the turns that each compaction removed.
    pub turns: Vec<Arc<str>>,
    pub recalls_this_turn: u32,
}

#[derive(Clone)]
pub(super) struct RecallTool {
    pub name: String,
    /// The rule that it is credited to.
    pub rule: usize,
}

impl Session {
    /// Declares the tool from the first turn, since adding it later would spoil the prefix cache.
    pub(super) fn offer_recall(&mut self, tools: &mut Vec<Tool>) -> bool {
        let mut rules = self.harness.placed_rules();
        let remover =
            rules.find(|rule| rule.behaviour.removes_text() && self.recorder.is_live(*rule));
        // A text-only agent could not call it.
        if self.harness.text_actions().is_some() {
            return false;
        }
        let Some(PlacedRule { place, .. }) = remover else {
            return false;
        };
        let name = if tools.iter().any(|tool| tool.name == "recall") {
            "harness_recall"
        } else {
            "recall"
        };
        let properties = json!({"id": {"type": "string"}, "offset": {"type": "integer"}, "search": {"type": "string"}});
        let description = "Reads text that was left out of this conversation, by its id, or finds lines in it with search.";
        tools.push(Tool::new(
            name,
            description,
            json!({"type": "object", "properties": properties}),
        ));
        self.archive.tool = Some(RecallTool {
            name: name.to_owned(),
            rule: place,
        });
        true
    }

    pub(super) fn is_recall(&self, call: &Call) -> bool {
        self.archive
            .tool
            .as_ref()
            .is_some_and(|tool| tool.name == call.name)
    }

    pub(super) fn recall(&self, call: &Call) -> String {
        let text_argument = |name| {
            call.argument(name)
                .and_then(|value| value.as_str())
                .filter(|text| !text.is_empty())
        };
        let id = text_argument("id");
        let search = text_argument("search");
        if let Some(tool) = id.and_then(|id| self.facts.tool(id)) {
            return format!("{}\n\nArguments: {}", tool.description, tool.parameters);
        }
        let results = self
            .facts
            .exchanges
            .iter()
            .enumerate()
            .map(|(place, exchange)| (result_id(place), &exchange.result));
        let turns = self
            .archive
            .turns
            .iter()
            .enumerate()
            .map(|(place, text)| (format!("t{}", place + 1), text));
        let mut texts = results
            .chain(turns)
            .filter(|(other, _)| id.is_none_or(|id| id == other))
            .peekable();
        match (texts.peek(), id, search) {
            (None, ..) | (_, None, None) => {
                "Error: give an `id` that this conversation shows, such as r1, or a `search`."
                    .into()
            }
            (_, _, Some(search)) => find(texts, search),
            (Some((_, text)), ..) => page(
                text,
                call.argument("offset")
                    .and_then(|offset| offset.as_u64())
                    .unwrap_or(0),
            ),
        }
    }
}

fn page(text: &str, offset: u64) -> String {
    let start = text.floor_char_boundary(offset.try_into().unwrap_or(usize::MAX));
    match text.floor_char_boundary(start + PAGE_BYTES) {
        end if end == text.len() => text[start..].to_owned(),
        end => format!(
            "{}\n[{end} of {} bytes; go on with offset {end}]",
            &text[start..end],
            text.len()
        ),
    }
}

fn find<'t>(texts: impl Iterator<Item = (String, &'t Arc<str>)>, search: &str) -> String {
    let search = search.to_ascii_lowercase();
    let mut hits = Vec::new();
    for (id, text) in texts {
        let lower = text.to_ascii_lowercase();
        let mut shown_to = 0;
        for (at, _) in lower.match_indices(&search) {
            if at < shown_to || hits.len() > MAX_HITS {
                continue;
            }
            let line_start = text[..at].rfind('\n').map_or(0, |end| end + 1);
            let start = line_start.max(text.floor_char_boundary(at.saturating_sub(HIT_CHARS / 2)));
            let line = shorten(text[start..].lines().next().unwrap_or_default(), HIT_CHARS);
            shown_to = start + line.len();
            hits.push(format!("{id} at offset {start}: {line}"));
        }
    }
    if hits.len() > MAX_HITS {
        hits[MAX_HITS] = "There are more; search for something longer.".into();
    }
    if hits.is_empty() {
        "Nothing matches.".into()
    } else {
        hits.join("\n")
    }
}
