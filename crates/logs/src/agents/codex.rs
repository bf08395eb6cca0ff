//! Codex's rollout logs: the items of a Responses conversation, with events between them.

use serde_json::{Value, json};
use snaffle_core::{Message, Reply, Usage};

use super::tree::Tree;
use crate::messages::{
    Item, add_paragraph, extend_reply, read_conversation, read_item, read_usage,
};
use crate::run::Entry;
use crate::{Run, count, first, hash, name, string};

/// Codex sends these in the user's name. They are part of its fixed prompt.
const PREAMBLES: [&str; 3] = [
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
];

#[derive(Default)]
struct Reader<'l> {
    tree: Tree,
    system: String,
    /// The session that the first of this one's ancestors began as. A fork copies its parent's lines.
    family: String,
    /// Whether further items of the model belong to the newest reply.
    is_in_reply: bool,
    last_count: Option<&'l Value>,
    /// Older versions log a reply's tokens before the reply.
    early_usage: Option<Usage>,
}

pub(crate) fn read(lines: &[Value]) -> Result<Vec<Run>, String> {
    let sessions: Vec<&Value> = lines
        .iter()
        .filter(|line| line["type"] == "session_meta")
        .map(|line| &line["payload"])
        .collect();
    let own = sessions.first().copied().unwrap_or(&Value::Null);
    let oldest = sessions.last().copied().unwrap_or(&Value::Null);
    let mut reader = Reader {
        system: string(
            own.pointer("/base_instructions/text")
                .unwrap_or(&own["instructions"]),
        )
        .to_owned(),
        family: string(first(oldest, &["forked_from_id", "id"])).to_owned(),
        ..Reader::default()
    };
    for (number, line) in (1..).zip(lines) {
        reader.tree.enter(string(&own["id"]), "");
        reader.add(&number.to_string(), line)?;
    }
    reader.name_replies();
    let mut runs = reader.tree.into_runs("codex");
    for run in &mut runs {
        run.system.clone_from(&reader.system);
    }
    Ok(runs)
}

fn is_preamble(message: &Message) -> bool {
    matches!(message, Message::User { text } if PREAMBLES.iter().any(|opening| text.starts_with(opening)))
}

impl<'l> Reader<'l> {
    fn add(&mut self, id: &str, line: &'l Value) -> Result<(), String> {
        let payload = &line["payload"];
        match (string(&line["type"]), string(&payload["type"])) {
            ("response_item", _) => self.add_item(id, payload),
            ("compacted", _) => self.compact(id, payload)?,
            ("event_msg", "thread_rolled_back") => self.roll_back(count(&payload["num_turns"])),
            ("event_msg", _) if payload["info"]["last_token_usage"].is_object() => {
                self.count(&payload["info"])
            }
            ("turn_context", _) => {
                let conversation = self.tree.conversation();
                conversation.model = conversation.model.take().or(name(&payload["model"]));
            }
            _ => {}
        }
        Ok(())
    }

    fn add_item(&mut self, id: &str, item: &Value) {
        let tip = self.tree.tip();
        match read_item(item) {
            Ok(Item::PartOfReply(part)) => self.add_to_reply(id, part),
            Ok(Item::System(text)) => self.add_to_system(&text),
            Ok(Item::Messages(mut messages)) => {
                match messages
                    .pop_if(|last| matches!(last, Message::Assistant(_)) || is_preamble(last))
                {
                    Some(Message::Assistant(part)) => self.add_to_reply(id, part),
                    Some(preamble) => self.add_to_system(&preamble.to_text()),
                    None => {
                        self.is_in_reply = false;
                        self.tree.add_messages(id, tip, messages);
                    }
                }
            }
            // Codex keeps items of its own among the model's, such as snapshots of the work tree.
            Err(_) => {}
        }
    }

    fn add_to_system(&mut self, text: &str) {
        if self.tree.tip().is_none() {
            add_paragraph(&mut self.system, text);
        }
    }

    fn add_to_reply(&mut self, id: &str, mut part: Reply) {
        let tip = self.tree.tip();
        match self.tree.reply_in(tip) {
            Some(reply) if self.is_in_reply => extend_reply(reply, part),
            _ => {
                part.usage = self.early_usage.take().unwrap_or_default();
                self.tree.add_reply(id, tip, part, None);
                self.is_in_reply = true;
            }
        }
    }

    /// A count is repeated until the next model call changes it.
    fn count(&mut self, info: &'l Value) {
        let usage = read_usage(&info["last_token_usage"]);
        let is_repeat = self.last_count.replace(info).is_some_and(|last| {
            ["last_token_usage", "total_token_usage"]
                .iter()
                .all(|field| last[field] == info[field])
        });
        if is_repeat || usage.input == 0 {
            return;
        }
        self.is_in_reply = false;
        match self
            .tree
            .reply_in(self.tree.tip())
            .filter(|reply| reply.usage.input == 0)
        {
            Some(reply) => reply.usage = usage,
            None => self.early_usage = Some(usage),
        }
    }

    fn compact(&mut self, id: &str, payload: &Value) -> Result<(), String> {
        let tip = self.tree.tip();
        let mut context = match payload["replacement_history"].as_array() {
            Some(items) => {
                let is_turn = |item: &&Value| {
                    read_item(item).is_ok_and(|item| !matches!(item, Item::System(_)))
                };
                read_conversation(&items.iter().filter(is_turn).cloned().collect::<Vec<_>>())?
                    .messages
            }
            // Older versions keep the user's messages, and add the summary.
            None => {
                let mut kept = self.tree.messages_between(Some(0), tip);
                kept.retain(|message| matches!(message, Message::User { .. }));
                kept.push(Message::user(string(&payload["message"])));
                kept
            }
        };
        context.retain(|message| !is_preamble(message));
        // The call that wrote the summary has a count and, in older versions, no item.
        if let Some(usage) = self.early_usage.take() {
            let mut summary = Reply::text(string(&payload["message"]));
            summary.usage = usage;
            self.tree
                .add_reply(&format!("{id} summary"), tip, summary, None);
        }
        self.is_in_reply = false;
        self.tree
            .add(id, self.tree.tip(), vec![Entry::Compaction(context)]);
        Ok(())
    }

    /// Takes back the user's last turns, with all that followed them.
    fn roll_back(&mut self, user_turns: u64) {
        let is_users = |turn: &usize| {
            matches!(
                self.tree.turns[*turn].entries.first(),
                Some(Entry::Message(Message::User { .. }))
            )
        };
        let undone = self
            .tree
            .ancestry(self.tree.tip())
            .filter(is_users)
            .take(user_turns as usize)
            .last();
        if let Some(turn) = undone {
            self.tree.conversation().tip = self.tree.turns[turn].parent;
            self.is_in_reply = false;
        }
    }

    /// Items may have no ids, so a reply is known by its family, and by all that led to it.
    fn name_replies(&mut self) {
        if self.family.is_empty() {
            return;
        }
        let mut chain: Vec<String> = Vec::new();
        for turn in &mut self.tree.turns {
            let before = turn.parent.map_or(&self.family, |parent| &chain[parent]);
            let words = match turn.entries.first() {
                Some(Entry::Message(Message::Assistant(reply))) => json!([reply.text, reply.calls]),
                Some(Entry::Message(message)) => json!(message),
                _ => Value::Null,
            };
            let link = hash(&json!([before, words]));
            turn.reply_name = Some(link.clone());
            chain.push(link);
        }
    }
}
