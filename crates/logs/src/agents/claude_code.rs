//! Claude Code's session logs. Each line names its parent, one reply may span several lines, and each sub-agent has a
//! conversation of its own.

use std::collections::HashMap;

use serde_json::{Value, json};
use snaffle_core::Message;

use super::tree::Tree;
use crate::messages::{extend_reply, read_reply, read_tools, read_user_turn, text_of};
use crate::run::Entry;
use crate::{Run, hash, list, name, string};

/// The model of a message that Claude Code wrote itself, such as a report of an API error.
const NO_MODEL: &str = "<synthetic>";

#[derive(Default)]
struct Reader<'l> {
    tree: Tree,
    /// The API's id for the reply of each turn.
    reply_ids: HashMap<usize, &'l Value>,
    /// The turns that the latest compaction keeps after its summary.
    kept: Vec<Message>,
}

pub(crate) fn read(lines: &[Value]) -> Vec<Run> {
    let mut reader = Reader::default();
    for line in lines {
        // History is written again after some compactions and forks.
        if !reader.tree.has_line(string(&line["uuid"])) {
            reader.add(line);
        }
    }
    let mut runs = reader.tree.into_runs("claude-code");
    // Recent versions log the system text and the tools. Requests for titles have no tools.
    let shapes: Vec<&Value> = lines
        .iter()
        .map(|line| &line["shape"])
        .filter(|shape| !list(&shape["tools"]).is_empty())
        .collect();
    if let Some(first) = shapes.first() {
        let mut tools = Vec::new();
        for tool in shapes.iter().flat_map(|shape| read_tools(&shape["tools"])) {
            if !tools
                .iter()
                .any(|known: &snaffle_core::Tool| known.name == tool.name)
            {
                tools.push(tool);
            }
        }
        for run in &mut runs {
            run.system = text_of(&first["system"]);
            run.tools.clone_from(&tools);
        }
    }
    runs
}

impl<'l> Reader<'l> {
    fn add(&mut self, line: &'l Value) {
        let id = string(&line["uuid"]);
        let message = &line["message"];
        let sub_agent = if line["isSidechain"] == true {
            line["agentId"].as_str().unwrap_or("sidechain")
        } else {
            ""
        };
        self.tree.enter(string(&line["sessionId"]), sub_agent);
        let named = if id.is_empty() {
            None
        } else {
            line.get("parentUuid")
        };
        let parent = self.tree.parent_named(named);
        match string(&line["type"]) {
            "system" if line["subtype"] == "compact_boundary" => {
                let segment = &line["compactMetadata"]["preservedSegment"];
                let [head, tail] =
                    ["headUuid", "tailUuid"].map(|end| self.tree.turn_of(string(&segment[end])));
                self.kept = self.tree.messages_between(head, tail);
                self.tree
                    .add(id, self.tree.tip(), vec![Entry::Compaction(Vec::new())]);
            }
            "user" if line["isCompactSummary"] == true => {
                self.add_summary(id, text_of(&message["content"]))
            }
            "user" if message.is_object() && line["isMeta"] != true => {
                self.tree
                    .add_messages(id, self.after_compaction(parent), read_user_turn(message));
            }
            "assistant" if message.is_object() && message["model"] != NO_MODEL => {
                self.add_reply(line, parent)
            }
            _ => self.tree.attach(id, parent),
        }
    }

    /// The line after a compaction may name the last kept turn as its parent, which is no rewind.
    fn after_compaction(&self, parent: Option<usize>) -> Option<usize> {
        let tip = self.tree.tip().map(|tip| &self.tree.turns[tip]);
        let follows_compaction = tip.is_some_and(|tip| {
            matches!(tip.entries.first(), Some(Entry::Compaction(_))) && tip.parent == parent
        });
        if follows_compaction {
            self.tree.tip()
        } else {
            parent
        }
    }

    fn add_summary(&mut self, id: &str, summary: String) {
        let mut context = vec![Message::user(summary)];
        context.append(&mut self.kept);
        let tip = self.tree.tip();
        match tip.and_then(|tip| self.tree.turns[tip].entries.first_mut()) {
            Some(Entry::Compaction(empty)) if empty.is_empty() => {
                *empty = context;
                self.tree.attach(id, tip);
            }
            // Early versions write no boundary.
            _ => drop(self.tree.add(id, tip, vec![Entry::Compaction(context)])),
        }
    }

    fn add_reply(&mut self, line: &'l Value, parent: Option<usize>) {
        let id = string(&line["uuid"]);
        let message = &line["message"];
        let part = read_reply(message);
        let is_same_reply = |turn: &usize| {
            message["id"].is_string() && self.reply_ids.get(turn) == Some(&&message["id"])
        };
        if let Some(turn) = [parent, self.tree.tip()]
            .into_iter()
            .flatten()
            .find(is_same_reply)
        {
            if let Some(reply) = self.tree.reply_in(Some(turn)) {
                extend_reply(reply, part);
            }
            return self.tree.attach(id, Some(turn));
        }
        // A fork gives its copies new line ids, and keeps the API's.
        let is_named = message["id"].is_string() && !id.is_empty();
        let reply_name = is_named.then(|| hash(&json!([message["id"], message["content"]])));
        let turn = self
            .tree
            .add_reply(id, self.after_compaction(parent), part, reply_name);
        self.reply_ids.insert(turn, &message["id"]);
        let conversation = self.tree.conversation();
        conversation.model = conversation.model.take().or(name(&message["model"]));
    }
}
