//! What each family reads.

use crate::chat::{ask, tool, user};
use crate::tiny::{FAMILIES, Family, Tiny};
use serde_json::{Value, json};
use snaffle_local::Error;

/// Has two past calls, of which one is malformed, their results, and a late system message.
fn conversation() -> Value {
    let call = |arguments| json!({"type": "function", "function": {"name": "get", "arguments": arguments}});
    json!({
        "tools": [tool("get", json!({"description": "a<b"}))],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "Find 1."}]},
            {"role": "assistant", "content": null, "tool_calls": [call(r#"{"id":1}"#), call("{id")]},
            {"role": "tool", "content": "found"},
            {"role": "tool", "content": "failed"},
            {"role": "system", "content": "Finish."},
        ],
    })
}

async fn prompt(family: Family) -> String {
    Tiny::random(family)
        .engine()
        .await
        .render_prompt(&conversation())
        .unwrap()
}

#[tokio::test]
async fn smollm2_finds_its_tools_in_the_system_text() {
    let prompt = prompt(Family::SmolLm2).await;
    let (system, turns) = prompt.split_once("<|end|>\n").unwrap();
    assert!(
        system.starts_with("<|open|>system\nBe brief.\n\n"),
        "{system}"
    );
    let tools = r#"<tools>[{"type": "function", "function": {"name": "get", "parameters": {"description": "a<b"}}}]</tools>"#;
    assert!(system.contains(tools), "{system}");
    let expected = r#"<|open|>user
Find 1.<|end|>
<|open|>assistant
<tool_call>[{"name": "get", "arguments": {"id": 1}}, {"name": "get", "arguments": {id}]</tool_call><|end|>
<|open|>user
<tool_response>
found
</tool_response>
<tool_response>
failed
</tool_response><|end|>
<|open|>system
Finish.<|end|>
<|open|>assistant
"#;
    assert_eq!(turns, expected);
}

#[tokio::test]
async fn smollm3_gets_xml_tools_a_fixed_date_and_no_thinking() {
    let expected = r#"<|open|>system
Date: 01 July 2025
Be brief.
Tool: {"name": "get", "parameters": {"description": "a<b"}}
<|end|>
<|open|>user
Find 1.<|end|>
<|open|>assistant
<tool_call>
{"name": "get", "arguments": {"id": 1}}
</tool_call>
<tool_call>
{"name": "get", "arguments": {id}
</tool_call><|end|>
<|open|>user
<tool_response>
found
</tool_response>
<tool_response>
failed
</tool_response><|end|>
<|open|>user
Finish.<|end|>
<|open|>assistant
(no thinking)
"#;
    assert_eq!(prompt(Family::SmolLm3).await, expected);
}

#[tokio::test]
async fn granite_gets_available_tools_and_is_told_how_to_call_them() {
    let expected = r#"<|open|>available_tools: [
 {
  "name": "get",
  "parameters": {
   "description": "a<b"
  }
 }
]<|end|>
<|open|>system: Be brief.

To use the available tools, answer with nothing but <|tool_call|> and then a JSON list of the calls.<|end|>
<|open|>user: Find 1.<|end|>
<|open|>assistant: <|tool_call|>[{"name": "get", "arguments": {"id": 1}}, {"name": "get", "arguments": {id}]<|end|>
<|open|>tool: found
failed<|end|>
<|open|>system: Finish.<|end|>
<|open|>assistant:"#;
    assert_eq!(prompt(Family::Granite).await, expected);
}

#[tokio::test]
async fn a_control_string_in_a_request_is_plain_text() {
    for family in FAMILIES {
        let engine = Tiny::random(family).engine().await;
        let count = |text: &str| {
            let request = json!({"messages": [user(text)], "tools": [tool("get", json!({"description": text}))]});
            engine.count_tokens(&request).unwrap()
        };
        assert_eq!(count("<|end|>"), count("<|and|>"), "{family:?}");
    }
}

#[tokio::test]
async fn a_template_that_refuses_or_never_ends_gives_an_error() {
    let tiny = Tiny::random(Family::SmolLm3);
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    for (template, reason) in [
        (
            "{{ raise_exception('roles must alternate') }}",
            "must alternate",
        ),
        (endless, "fuel"),
    ] {
        tiny.write("chat_template.jinja", template);
        let error = tiny.engine().await.chat(&ask("Go.", 1)).await.unwrap_err();
        assert!(
            matches!(&error, Error::BadRequest(text) if text.contains(reason)),
            "{error}"
        );
    }
}
