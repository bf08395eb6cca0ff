//! What survives translation, and a harness's changes.

use serde_json::{Value, json};
use snaffle_core::{Call, Message, Outline, Piece, Reply, Tool};
use snaffle_wire::{Protocol, Request, Stamp};

fn translated(from: Protocol, to: Protocol, mut body: Value) -> Value {
    body["messages"] = json!([]);
    Request::read(from, body)
        .unwrap()
        .translate(to)
        .unwrap()
        .body()
        .clone()
}

#[test]
fn the_reasoning_effort_is_carried_over() {
    use Protocol::{Chat, Messages, Responses};
    assert_eq!(
        translated(Responses, Chat, json!({"reasoning": {"effort": "low"}}))["reasoning_effort"],
        "low"
    );
    assert_eq!(
        translated(
            Messages,
            Chat,
            json!({"thinking": {"budget_tokens": 31999}})
        )["reasoning_effort"],
        "high"
    );
    assert_eq!(
        translated(
            Messages,
            Responses,
            json!({"thinking": {"type": "disabled"}})
        )["reasoning"]["effort"],
        "none"
    );
    assert_eq!(
        translated(Chat, Messages, json!({"reasoning_effort": "high"}))["output_config"]["effort"],
        "high"
    );
    assert!(translated(Messages, Chat, json!({}))["reasoning_effort"].is_null());
}

#[test]
fn a_search_for_tools_is_a_tool_and_what_it_finds_can_be_called() {
    let found = json!({"type": "function", "name": "weigh", "parameters": {}});
    let body = json!({"tools": [{"type": "tool_search", "execution": "client"}], "input": [
        {"type": "tool_search_call", "execution": "client", "call_id": "s", "arguments": {"query": "scales"}},
        {"type": "tool_search_output", "execution": "client", "call_id": "s", "tools": [found]},
    ]});
    let request = Request::read(Protocol::Responses, body).unwrap();
    let chat = request.translate(Protocol::Chat).unwrap();
    assert_eq!(
        chat.tools()
            .iter()
            .map(|tool| &tool.name)
            .collect::<Vec<_>>(),
        ["tool_search", "weigh"]
    );
    assert_eq!(
        chat.messages().last(),
        Some(&Message::tool("s", "You can now call: weigh"))
    );

    let reply = Reply::calls(vec![Call::new(
        "t",
        "tool_search",
        json!({"query": "more"}),
    )]);
    let item = &request.respond(
        &reply,
        None,
        &Stamp {
            id: "1".into(),
            created: 0,
        },
    )["output"][0];
    assert_eq!(
        (&item["type"], &item["arguments"]),
        (&json!("tool_search_call"), &json!({"query": "more"}))
    );
}

#[test]
fn a_tool_that_is_added_later_is_known() {
    let added = json!({"type": "tool_addition", "tool": {"definition": {"name": "weigh", "input_schema": {}}}});
    let request = Request::read(
        Protocol::Messages,
        json!({"messages": [{"role": "system", "content": [added]}]}),
    )
    .unwrap();
    assert_eq!(
        request.translate(Protocol::Chat).unwrap().tools()[0].name,
        "weigh"
    );
}

#[test]
fn a_replaced_result_keeps_its_cache_mark_and_a_strict_tool_stays_strict() {
    let mark = json!({"type": "ephemeral"});
    let result =
        json!({"type": "tool_result", "tool_use_id": "a", "content": "x", "cache_control": mark});
    let tool = json!({"name": "edit", "strict": true, "input_schema": {"properties": {"path": {}}, "required": ["path"]}});
    let body = json!({"tools": [tool], "messages": [{"role": "user", "content": [result]}]});
    let mut outline = Outline::default();
    outline.pieces = vec![Piece::Dropped, Piece::Own(Message::tool("b", "y"))];
    outline.tools = vec![Tool::new(
        "edit",
        "",
        json!({"properties": {"path": {}, "then_run": {}}, "required": ["path"]}),
    )];
    let amended = Request::read(Protocol::Messages, body)
        .unwrap()
        .amended(&outline);
    assert_eq!(amended["messages"][0]["content"][0]["cache_control"], mark);
    assert_eq!(
        amended["tools"][0]["input_schema"]["required"],
        json!(["path", "then_run"])
    );
}
