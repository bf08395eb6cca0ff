//! pi's session logs: a header, then entries that each name their parent.

use serde_json::{Value, json};
use snaffle_core::Message;

use super::tree::Tree;
use crate::messages::{read_reply, read_result, text_of};
use crate::run::Entry;
use crate::{Run, count, hash, name, string};

pub(crate) fn read(lines: &[Value]) -> Vec<Run> {
    let mut tree = Tree::default();
    let mut session = "";
    for (number, line) in lines.iter().enumerate() {
        if line["type"] == "session" {
            session = string(&line["id"]);
            continue;
        }
        tree.enter(session, "");
        // The first version has no ids, and refers to an entry by its place.
        let id = name(&line["id"]).unwrap_or(format!("#{number}"));
        let parent = tree.parent_named(line.get("parentId"));
        match string(&line["type"]) {
            "message" => add_message(&mut tree, &id, parent, line),
            "compaction" => {
                let first_kept = name(&line["firstKeptEntryId"]);
                let first_kept =
                    first_kept.unwrap_or(format!("#{}", count(&line["firstKeptEntryIndex"])));
                let mut context = vec![Message::user(string(&line["summary"]))];
                context.extend(tree.messages_between(tree.turn_of(&first_kept), parent));
                tree.add(&id, parent, vec![Entry::Compaction(context)]);
            }
            "branch_summary" => {
                tree.add_messages(&id, parent, vec![Message::user(string(&line["summary"]))])
            }
            "custom_message" => {
                tree.add_messages(&id, parent, vec![Message::user(text_of(&line["content"]))])
            }
            _ => tree.attach(&id, parent),
        }
    }
    tree.into_runs("pi")
}

fn add_message(tree: &mut Tree, id: &str, parent: Option<usize>, line: &Value) {
    let message = &line["message"];
    match string(&message["role"]) {
        "assistant" => {
            // A fork copies its entries as they are.
            let reply_name = line
                .get("timestamp")
                .map(|time| hash(&json!([id, time, message["content"]])));
            tree.add_reply(id, parent, read_reply(message), reply_name);
            let conversation = tree.conversation();
            conversation.model = conversation.model.take().or(name(&message["model"]));
        }
        "toolResult" => tree.add_messages(id, parent, vec![read_result(message)]),
        "bashExecution" if message["excludeFromContext"] == true => tree.attach(id, parent),
        "bashExecution" => {
            let text = format!(
                "Ran `{}`\n{}",
                string(&message["command"]),
                string(&message["output"])
            );
            tree.add_messages(id, parent, vec![Message::user(text)]);
        }
        _ => tree.add_messages(
            id,
            parent,
            vec![Message::user(text_of(&message["content"]))],
        ),
    }
}
