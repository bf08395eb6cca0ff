//! Over an upstream of the client's own protocol, only the harness's changes show.

use serde_json::{Value, json};
use snaffle_wire::Protocol;

use crate::client::Client;
use crate::support::*;

fn native() -> Mock {
    Mock {
        native: true,
        ..Mock::default()
    }
}

fn message(rig: &Rig, stream: bool, tag: &str, command: &str) -> Value {
    let input = json!({"command": command});
    let blocks = json!([
        {"type": "thinking", "thinking": format!("thought {tag}"), "signature": format!("sig-{tag}")},
        {"type": "text", "text": format!("Text {tag}.\n")},
        {"type": "tool_use", "id": format!("toolu_{tag}"), "name": "bash", "input": input, "caller": {"type": "direct"}},
    ]);
    let usage = json!({"input_tokens": 3, "cache_read_input_tokens": 90, "output_tokens": 7});
    if !stream {
        rig.respond(axum::Json(json!({"id": "msg_1", "type": "message", "content": blocks, "stop_reason": "tool_use", "usage": usage, "new": 1})));
        return blocks;
    }
    let start = |index: usize, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index: usize, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let stop = |index: usize| json!({"type": "content_block_stop", "index": index});
    rig.respond(events(&[
        json!({"type": "message_start", "message": {"id": "msg_1", "type": "message", "content": [], "usage": usage, "new": 1}}),
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        delta(0, json!({"type": "thinking_delta", "thinking": blocks[0]["thinking"]})),
        delta(0, json!({"type": "signature_delta", "signature": blocks[0]["signature"]})),
        stop(0),
        start(1, json!({"type": "text", "text": ""})),
        delta(1, json!({"type": "text_delta", "text": blocks[1]["text"]})),
        stop(1),
        start(2, json!({"type": "tool_use", "id": blocks[2]["id"], "name": "bash", "input": {}, "caller": {"type": "direct"}})),
        delta(2, json!({"type": "input_json_delta", "partial_json": input.to_string()})),
        stop(2),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}}),
        json!({"type": "message_stop"}),
    ]));
    blocks
}

#[tokio::test]
async fn signed_thinking_goes_back_exactly_as_it_came_even_across_a_veto() {
    for stream in [false, true] {
        let rules = format!(
            "{NO_RM}\n[[rule]]\nuse = 'prompt_note'\ntext = 'Take care.'\n[[rule]]\nuse = 'result_hint'\ntext = 'Good.'"
        );
        let rig = Rig::with(harness(&rules), native(), |_| {}).await;
        let mut client = Client::new(Protocol::Messages, stream);
        let system = json!([{"type": "text", "text": "x-anthropic-billing-header: 1"}, {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]);
        client.body["system"] = system.clone();
        let sent = [("a", "rm x"), ("b", "ls"), ("c", "pwd")]
            .map(|(tag, command)| message(&rig, stream, tag, command));
        client.turn(&rig, "a.txt").await;
        client.ask(&rig).await;
        assert_eq!(
            (
                &untagged(&client.response["content"]),
                &client.response["new"]
            ),
            (&sent[2], &json!(1))
        );
        assert_eq!(client.response["usage"]["cache_read_input_tokens"], 90);

        assert_each_extends_the_last(&rig.requests(), "messages");
        let request = rig.last_request();
        assert_eq!(
            request["system"],
            json!([system[0], system[1], {"type": "text", "text": "Take care."}])
        );
        assert_eq!(
            (
                &request["messages"][1]["content"],
                &request["messages"][3]["content"]
            ),
            (&sent[0], &sent[1])
        );
        assert_eq!(
            request["messages"][4]["content"][0]["content"],
            "a.txt\n\n[harness note] Good."
        );
    }
}

fn response(rig: &Rig, stream: bool, tag: &str, arguments: &str) -> Value {
    let items = json!([
        {"type": "reasoning", "id": format!("rs_{tag}"), "summary": [], "encrypted_content": format!("secret-{tag}")},
        {"type": "message", "id": format!("msg_{tag}"), "role": "assistant", "phase": "commentary", "content": [{"type": "output_text", "text": "On it.", "annotations": []}]},
        {"type": "function_call", "id": format!("fc_{tag}"), "call_id": format!("call_{tag}"), "name": "bash", "arguments": arguments},
    ]);
    let whole = json!({"id": "resp_1", "status": "completed", "output": items, "usage": {"input_tokens": 9, "output_tokens": 2}});
    let mut all =
        vec![json!({"type": "response.created", "response": {"id": "resp_1", "output": []}})];
    for (index, item) in items.as_array().unwrap().iter().enumerate() {
        all.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": item}),
        );
        all.extend((index == 1).then(
            || json!({"type": "response.output_text.delta", "output_index": 1, "delta": "On it."}),
        ));
        all.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    all.push(json!({"type": "response.completed", "response": whole}));
    if stream {
        rig.respond(events(&all))
    } else {
        rig.respond(axum::Json(whole))
    }
    items
}

#[tokio::test]
async fn encrypted_reasoning_survives_a_veto_and_a_repair_changes_only_the_arguments() {
    for stream in [false, true] {
        let rig = Rig::with(harness(NO_RM), native(), |_| {}).await;
        let mut client = Client::new(Protocol::Responses, stream);
        let mut sent = [
            ("a", r#"{"command": "rm x"}"#),
            ("b", r#"{"command": "ls"}"#),
            ("c", "{'command': 'pwd'}"),
        ]
        .map(|(tag, arguments)| response(&rig, stream, tag, arguments));
        client.turn(&rig, "a.txt").await;
        client.ask(&rig).await;
        sent[2][2]["arguments"] = json!(r#"{"command":"pwd"}"#);
        assert_eq!(untagged(&client.response["output"]), sent[2]);

        assert_each_extends_the_last(&rig.requests(), "input");
        let input = rig.last_request()["input"].as_array().unwrap().clone();
        assert_eq!(
            (json!(input[1..4]), json!(input[5..8])),
            (sent[0].clone(), sent[1].clone())
        );
        assert_eq!(input[4]["call_id"], "call_a");
    }
}
