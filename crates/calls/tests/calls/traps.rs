//! Replies that come close to a call and must not become one.

use crate::support::{Outcome, assert_replies, handle, tools};

#[test]
fn mentions_and_data_are_text() {
    assert_replies(
        &[
            "Qwen wraps each call in <tool_call> and </tool_call> tags.",
            "Mistral starts with [TOOL_CALLS] followed by a name.",
            "ping() returns at once.",
            "Action: book the train before Friday.",
            "Action: None\nAction Input: None",
            "```python\nping()\n```",
            "```\nping()\nprint('done')\n```",
            r#"{"name": "ping"}"#,
            r#"{"name": "Ada", "arguments": {"for": 1}}"#,
            r#"{"name": "ping", "parameters": {"type": "object", "properties": {}}}"#,
            "{\"history\": [\n{\"name\": \"ping\", \"arguments\": {}}\n]}",
            "Action:\n```json\n{\"action\": \"Final Answer\", \"action_input\": \"Noon.\"}\n```",
            "<!-- <tool_call>{\"name\": \"ping\"}</tool_call> -->",
            "<tool_response>\n<tool_call>{\"name\": \"ping\"}</tool_call>\n</tool_response>",
        ],
        |outcome| *outcome == Outcome::Text,
    );
}

#[test]
fn unreadable_attempts_are_refused() {
    assert_replies(
        &[
            "<tool_call>\nfind me a train\n</tool_call>",
            r#"<tool_call>{"arguments": {"to": "Graz"}}</tool_call>"#,
            r#"<tool_call>{"name": "ping"}</tool_call><tool_call>{"name": "find_train", "arguments": {"to": "Gr"#,
            r#"<tool_call>{"name": "find_train", "arguments": {"to": "Graz"}, "seats": 2}</tool_call>"#,
            r#"<tool_call>{"name": "find_train", "arguments": {"to": "Graz"}}, "seats": 2}</tool_call>"#,
            "<function=find_train><parameter=to>Graz</parameter><parameter=to>Linz</parameter></function>",
            "<function=find_train><parameter=to>Graz</parameter>",
            "<|python_start|>[find_train(to=city)]<|python_end|>",
            r#"<|python_start|>[save_note("a", "b")]<|python_end|>"#,
        ],
        |outcome| matches!(outcome, Outcome::Refused(_)),
    );
}

#[test]
fn reasoning_counts_only_when_it_ends_in_a_call_and_nothing_is_said() {
    let call = r#"<tool_call>{"name": "ping"}</tool_call>"#;
    let outcome =
        |content, reasoning: &str| handle(&tools(), content, Some(reasoning), Vec::new(), false);
    assert!(matches!(outcome("", call), Outcome::Calls(_)));
    assert_eq!(outcome("It is up.", call), Outcome::Text);
    assert_eq!(
        outcome("", &format!("{call} Hm, that is useless.")),
        Outcome::Text
    );
}
