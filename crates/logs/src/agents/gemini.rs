//! Gemini CLI's session logs: one document, or lines in which a message is written again whenever it changes.

use std::collections::HashSet;

use serde_json::{Value, json};
use snaffle_core::Message;

use super::tree::Tree;
use crate::messages::{read_reply, read_result, read_user_turn};
use crate::run::Entry;
use crate::{Run, list, name, string};

pub(crate) fn read(records: &[Value]) -> Vec<Run> {
    let mut tree = Tree::default();
    let session = records
        .iter()
        .find_map(|record| record["sessionId"].as_str())
        .unwrap_or_default();
    // A sub-agent may share its parent's session id.
    let sub_agent = records
        .iter()
        .find(|record| record["kind"] == "subagent")
        .map_or("", |header| string(&header["startTime"]));
    for record in records {
        tree.enter(session, sub_agent);
        if let Some(undone) = record["$rewindTo"].as_str() {
            tree.conversation().tip = tree
                .turn_of(undone)
                .and_then(|turn| tree.turns[turn].parent);
        } else if let Some(history) = record["$set"]["messages"].as_array() {
            replace_history(&mut tree, history);
        } else if let Some(messages) = record["messages"].as_array() {
            for message in messages {
                tree.enter(session, sub_agent);
                add(&mut tree, message);
            }
        } else {
            add(&mut tree, record);
        }
    }
    tree.into_runs("gemini-cli")
}

/// A reply holds the results of its own calls.
fn messages_in(record: &Value) -> Vec<Message> {
    match string(&record["type"]) {
        "user" => read_user_turn(record),
        "gemini" | "qwen" => {
            let answered = list(&record["toolCalls"])
                .iter()
                .filter(|call| !call["result"].is_null());
            [Message::Assistant(read_reply(record))]
                .into_iter()
                .chain(answered.map(result_of))
                .collect()
        }
        _ => Vec::new(),
    }
}

fn result_of(call: &Value) -> Message {
    let responses: Vec<&Value> = list(&call["result"])
        .iter()
        .filter_map(|part| part.get("functionResponse"))
        .collect();
    let own = responses
        .iter()
        .find(|response| response["id"] == call["id"])
        .or(responses.first());
    match own {
        Some(own) => read_result(
            &json!({"id": call["id"], "response": own["response"], "status": call["status"]}),
        ),
        None => read_result(call),
    }
}

fn add(tree: &mut Tree, record: &Value) {
    let id = string(&record["id"]);
    let tip = tree.tip();
    let mut messages = messages_in(record);
    // Recent versions log results a second time, as the user's.
    if record["type"] == "user" {
        let entries = tip.map_or(&[][..], |tip| &tree.turns[tip].entries);
        let is_known = |id: &String| {
            entries.iter().any(|entry| matches!(entry, Entry::Message(Message::Tool { call_id, .. }) if call_id == id))
        };
        messages.retain(
            |message| !matches!(message, Message::Tool { call_id, .. } if is_known(call_id)),
        );
    }
    let is_reply = matches!(messages.first(), Some(Message::Assistant(_)));
    if messages.is_empty() || (tree.has_line(id) && !is_reply) {
        return;
    }
    if !is_reply {
        return tree.add_messages(id, tip, messages);
    }
    let entries = messages.into_iter().map(Entry::Message).collect();
    match tree.turn_of(id) {
        Some(turn) => tree.turns[turn].entries = entries,
        None => drop(tree.add(id, tip, entries)),
    }
    let conversation = tree.conversation();
    conversation.model = conversation.model.take().or(name(&record["model"]));
}

/// The whole history is written again after any change to it. If replies have gone from it, that was a compression.
fn replace_history(tree: &mut Tree, history: &[Value]) {
    let kept: HashSet<usize> = history
        .iter()
        .filter_map(|record| tree.turn_of(string(&record["id"])))
        .collect();
    let first_entry = |turn: &usize| tree.turns[*turn].entries.first();
    let has_lost_a_reply = tree
        .ancestry(tree.tip())
        .take_while(|turn| !matches!(first_entry(turn), Some(Entry::Compaction(_))))
        .any(|turn| {
            matches!(
                first_entry(&turn),
                Some(Entry::Message(Message::Assistant(_)))
            ) && !kept.contains(&turn)
        });
    if has_lost_a_reply {
        let context = history.iter().flat_map(messages_in).collect();
        let turn = tree.add("", tree.tip(), vec![Entry::Compaction(context)]);
        for record in history {
            if !tree.has_line(string(&record["id"])) {
                tree.attach(string(&record["id"]), Some(turn));
            }
        }
        return;
    }
    for record in history {
        if !tree.has_line(string(&record["id"])) {
            add(tree, record);
        }
    }
}
