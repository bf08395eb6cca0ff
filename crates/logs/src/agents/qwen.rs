//! qwen-code's session logs: lines that name their parent as Claude Code's do, with messages in Gemini's form.

use serde_json::Value;

use super::tree::Tree;
use crate::messages::{read_conversation, read_reply, read_usage, read_user_turn};
use crate::run::Entry;
use crate::{Run, hash, list, name, string};

pub(crate) fn is_message(line: &Value) -> bool {
    line["message"]["parts"].is_array()
}

pub(crate) fn read(lines: &[Value]) -> Vec<Run> {
    let mut tree = Tree::default();
    for line in lines {
        let id = string(&line["uuid"]);
        tree.enter(string(&line["sessionId"]), string(&line["agentId"]));
        if tree.has_line(id) {
            continue;
        }
        let parent = tree.parent_named(line.get("parentUuid"));
        let compressed = &line["systemPayload"]["compressedHistory"];
        if compressed.is_array() {
            let context = read_conversation(list(compressed))
                .unwrap_or_default()
                .messages;
            tree.add(id, parent, vec![Entry::Compaction(context)]);
        } else if !is_message(line) {
            tree.attach(id, parent);
        } else if line["type"] == "assistant" {
            let mut reply = read_reply(&line["message"]);
            reply.usage = read_usage(&line["usageMetadata"]);
            // A fork keeps the ids of the lines that it copies.
            let reply_name =
                (!id.is_empty()).then(|| hash(&serde_json::json!([id, line["message"]])));
            tree.add_reply(id, parent, reply, reply_name);
            let conversation = tree.conversation();
            conversation.model = conversation.model.take().or(name(&line["model"]));
        } else {
            tree.add_messages(id, parent, read_user_turn(&line["message"]));
        }
    }
    tree.into_runs("qwen-code")
}
