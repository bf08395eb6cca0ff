//! A Messages request as a Chat Completions one.

use serde_json::{Value, json};

use super::{added_tools, ids, is_reminder, is_result, read_reply};
use crate::Request;
use crate::chat::{Conversation, finish_translation, image_part, missing_part};
use crate::json::{carry, list, string, text_of};

pub(super) fn to_chat(request: &Request) -> Value {
    let body = &request.body;
    let mut conversation = Conversation::default();
    conversation.system(request.system());
    for item in list(&body["messages"]) {
        match string(&item["role"]) {
            "assistant" => {
                let reply = read_reply(&item["content"]);
                conversation.assistant(&reply.text, reply.calls);
            }
            "user" if list(&item["content"]).iter().any(is_result) => {
                results(&mut conversation, list(&item["content"]))
            }
            "user" => conversation.user(parts(&item["content"])),
            _ => conversation.system(&text_of(&item["content"])),
        }
    }

    let mut chat = json!({"model": body["model"], "messages": conversation.messages});
    let same = ["max_tokens", "temperature", "top_p", "stream"].map(|name| (name, name));
    carry(&mut chat, body, &same);
    carry(&mut chat, body, &[("stop_sequences", "stop")]);
    let choice = &body["tool_choice"];
    match string(&choice["type"]) {
        "any" => chat["tool_choice"] = json!("required"),
        "none" => chat["tool_choice"] = json!("none"),
        "tool" => {
            chat["tool_choice"] = json!({"type": "function", "function": {"name": choice["name"]}})
        }
        _ => {}
    }
    if choice["disable_parallel_tool_use"] == true {
        chat["parallel_tool_calls"] = json!(false);
    }
    if let schema @ Value::Object(_) = &body["output_config"]["format"]["schema"] {
        chat["response_format"] =
            json!({"type": "json_schema", "json_schema": {"name": "output", "schema": schema}});
    }
    // A tool without a schema is one that only Anthropic's models know, or that its servers run.
    let definitions = || list(&body["tools"]).iter().chain(added_tools(body));
    let has_schema = |name: &str| {
        definitions().any(|tool| tool["name"] == name && tool["input_schema"].is_object())
    };
    finish_translation(
        chat,
        request.tools().iter().filter(|tool| has_schema(&tool.name)),
    )
}

fn results(conversation: &mut Conversation, blocks: &[Value]) {
    for block in blocks.iter().filter(|block| is_result(block)) {
        let mut parts = parts(&block["content"]);
        // Chat Completions has no flag for a failure.
        if block["is_error"] == true
            && snaffle_core::ResultKind::of(&text_of(&block["content"]))
                != snaffle_core::ResultKind::Failed
        {
            parts.insert(0, json!({"type": "text", "text": "Error:"}));
        }
        conversation.result(&ids::restore(string(&block["tool_use_id"])), parts);
    }
    for block in blocks.iter().filter(|block| !is_result(block)) {
        if is_reminder(block) {
            conversation.system(string(&block["text"]));
        } else {
            conversation.user(vec![part(block)]);
        }
    }
}

fn parts(content: &Value) -> Vec<Value> {
    let text = content
        .as_str()
        .map(|text| json!({"type": "text", "text": text}));
    text.into_iter()
        .chain(list(content).iter().map(part))
        .collect()
}

fn part(block: &Value) -> Value {
    let source = &block["source"];
    match (string(&block["type"]), string(&source["type"])) {
        ("text", _) => json!({"type": "text", "text": block["text"]}),
        ("document", "text") => json!({"type": "text", "text": source["data"]}),
        ("image", "url") => image_part(string(&source["url"])),
        ("image", "base64") => image_part(&format!(
            "data:{};base64,{}",
            string(&source["media_type"]),
            string(&source["data"])
        )),
        (kind, _) => missing_part(kind),
    }
}
