//! opencode's sessions: in its database, or as `opencode export` prints one.

use std::path::Path;

use serde_json::{Value, json};
use snaffle_core::{Call, Message, Reply};

use super::tree::Tree;
use crate::messages::read_usage;
use crate::run::Entry;
use crate::{Run, first, hash, list, name, string};

/// `session` is `{info, messages: [{info, parts}]}`.
pub(crate) fn read(session: &Value) -> Vec<Run> {
    let mut tree = Tree::default();
    let messages = list(&session["messages"]);
    let id = session["info"]["id"]
        .as_str()
        .unwrap_or(string(&session["messages"][0]["info"]["sessionID"]));
    // The turns that the compaction under way is to keep.
    let mut kept = Vec::new();
    for message in messages {
        tree.enter(id, "");
        let info = &message["info"];
        let parts = list(&message["parts"]);
        let tip = tree.tip();
        let message_id = string(&info["id"]);
        if let Some(compaction) = parts.iter().find(|part| part["type"] == "compaction") {
            kept = tree.messages_between(tree.turn_of(string(&compaction["tail_start_id"])), tip);
        } else if info["role"] == "user" {
            tree.add_messages(message_id, tip, vec![Message::user(text_in(parts))]);
        } else {
            add_steps(&mut tree, info, parts);
            if info["summary"] == true && info["error"].is_null() {
                let mut context = vec![Message::user(text_in(parts))];
                context.append(&mut kept);
                tree.add("", tree.tip(), vec![Entry::Compaction(context)]);
            }
        }
    }
    // An undo deletes messages, so their number may fall while the session goes on.
    if let Some(updated) = session["info"]["time"]["updated"].as_u64() {
        tree.conversation().revision = updated;
    }
    tree.into_runs("opencode")
}

fn text_in(parts: &[Value]) -> String {
    let texts = parts
        .iter()
        .filter(|part| part["type"] == "text" && part["ignored"] != true);
    texts
        .map(|part| string(&part["text"]))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Older versions put several model calls in one message, each ended by a `step-finish`.
fn add_steps(tree: &mut Tree, info: &Value, parts: &[Value]) {
    for (number, step) in parts
        .split_inclusive(|part| part["type"] == "step-finish")
        .enumerate()
    {
        let finish = step.last().filter(|part| part["type"] == "step-finish");
        let mut reply = Reply::text(text_in(step));
        let mut results = Vec::new();
        for part in step.iter().filter(|part| part["type"] == "tool") {
            let call_id = string(&part["callID"]);
            let state = &part["state"];
            reply.calls.push(Call::new(
                call_id,
                string(&part["tool"]),
                state["input"].clone(),
            ));
            if let Some(text) = first(state, &["output", "error"]).as_str() {
                let has_failed = state["status"] == "error"
                    || state["metadata"]["exit"].as_i64().unwrap_or(0) != 0;
                results.push(Message::tool(call_id, text).with_error(has_failed));
            }
        }
        if finish.is_none() && reply.text.is_empty() && reply.calls.is_empty() {
            continue;
        }
        let own_count = finish.and_then(|finish| finish.get("tokens"));
        reply.usage = read_usage(match own_count {
            Some(count) => count,
            None if number == 0 => &info["tokens"],
            None => &Value::Null,
        });
        reply.cut_off = finish.is_some_and(|finish| finish["reason"] == "length");
        // A fork gives its copies new ids, and keeps their times.
        let reply_name = info["time"]
            .get("created")
            .map(|time| hash(&json!([time, number, reply.text, reply.calls])));
        let id = if number == 0 {
            string(&info["id"]).to_owned()
        } else {
            format!("{} {number}", info["id"])
        };
        let turn = tree.add_reply(&id, tree.tip(), reply, reply_name);
        tree.turns[turn]
            .entries
            .extend(results.into_iter().map(Entry::Message));
    }
    let conversation = tree.conversation();
    conversation.model = conversation.model.take().or(name(&info["modelID"]));
}

/// Gives the sessions of a database, or only those that ran in `project` or under it.
#[cfg(feature = "sqlite")]
pub(crate) fn read_database(
    path: &Path,
    project: Option<&Path>,
    give: &mut dyn FnMut(Run),
) -> std::io::Result<()> {
    let mut read_all = || -> rusqlite::Result<()> {
        let database = rusqlite::Connection::open_with_flags(
            path,
            rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY,
        )?;
        let mut sessions = database
            .prepare("SELECT id, directory, time_updated FROM session ORDER BY time_created")?;
        let mut rows = sessions.query([])?;
        while let Some(row) = rows.next()? {
            let (id, directory, updated): (String, String, i64) =
                (row.get(0)?, row.get(1)?, row.get(2)?);
            if project.is_none_or(|project| Path::new(&directory).starts_with(project)) {
                let session = json!({"info": {"id": id, "time": {"updated": updated}}, "messages": messages_of(&database, &id)?});
                for record in read(&session) {
                    give(record);
                }
            }
        }
        Ok(())
    };
    read_all().map_err(|error| {
        std::io::Error::other(format!("it cannot be read as opencode's database: {error}"))
    })
}

#[cfg(feature = "sqlite")]
fn messages_of(database: &rusqlite::Connection, session: &str) -> rusqlite::Result<Vec<Value>> {
    let parse = |text: String| {
        snaffle_wire::parse_json(text.as_bytes())
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
    };
    let mut select_messages = database.prepare_cached(
        "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id",
    )?;
    let mut select_parts =
        database.prepare_cached("SELECT data FROM part WHERE message_id = ? ORDER BY id")?;
    let mut messages = Vec::new();
    let mut rows = select_messages.query([session])?;
    while let Some(row) = rows.next()? {
        let (id, mut info): (String, Value) = (row.get(0)?, parse(row.get(1)?)?);
        let parts = select_parts
            .query_map([&id], |row| parse(row.get(0)?))?
            .collect::<Result<Vec<_>, _>>()?;
        if let Some(fields) = info.as_object_mut() {
            fields.insert("id".into(), id.into());
        }
        messages.push(json!({"info": info, "parts": parts}));
    }
    Ok(messages)
}

#[cfg(not(feature = "sqlite"))]
pub(crate) fn read_database(
    _: &Path,
    _: Option<&Path>,
    _: &mut dyn FnMut(Run),
) -> std::io::Result<()> {
    Err(std::io::Error::other(
        "this build reads no database; use `opencode export`",
    ))
}
