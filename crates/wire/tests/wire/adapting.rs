//! From a server's refusal to the request that it gets next.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use snaffle_wire::adapt::{Adaptation, Adaptations, Context, Refusal};
use snaffle_wire::{Protocol, decode_error};

/// The body after the first remedy that changes it.
fn remedied_in(protocol: Protocol, message: &str, sent: &Value) -> Option<Value> {
    let error = decode_error(&json!({"error": {"message": message}}).to_string());
    Refusal {
        status: 400,
        error: &error,
        protocol,
        sent,
    }
    .remedies()
    .into_iter()
    .find_map(|remedy| {
        let mut adapted = sent.clone();
        remedy.apply(
            &mut adapted,
            Context {
                protocol,
                past_replies: &[],
            },
        );
        (adapted != *sent).then_some(adapted)
    })
}

fn remedied(message: &str, sent: Value) -> Value {
    remedied_in(Protocol::Chat, message, &sent)
        .unwrap_or_else(|| panic!("no remedy for: {message}"))
}

fn turn(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

fn call(id: &str, arguments: &str) -> Value {
    json!({"role": "assistant", "content": "", "tool_calls": [{"id": id, "function": {"name": "f", "arguments": arguments}}]})
}

fn result(id: &str, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

#[test]
fn a_refused_field_is_left_out_or_renamed() {
    let sent = json!({"seed": 1, "store": false, "temperature": 0, "max_tokens": 9, "reasoning_effort": "low", "messages": []});
    for (message, gone) in [
        (
            "Invalid JSON payload received. Unknown name \"seed\": Cannot find field.",
            "seed",
        ),
        ("property 'store' is unsupported", "store"),
        (
            "Unsupported value: 'temperature' does not support 0 with this model.",
            "temperature",
        ),
        ("\"tiny:1b\" does not support thinking", "reasoning_effort"),
        (
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            "max_tokens",
        ),
    ] {
        let adapted = remedied(message, sent.clone());
        let missing: Vec<_> = sent
            .as_object()
            .unwrap()
            .keys()
            .filter(|name| adapted[name].is_null())
            .collect();
        assert_eq!(missing, [gone], "{message}");
    }
    for message in [
        "temperature must be between 0 and 2",
        "The key is not valid.",
        "messages is not supported",
    ] {
        assert_eq!(
            remedied_in(Protocol::Chat, message, &sent),
            None,
            "{message}"
        );
    }
    let thinker =
        json!({"messages": [{"role": "assistant", "content": "a", "reasoning_content": "b"}]});
    let adapted = remedied(
        "messages.0.assistant.reasoning_content: property is unsupported",
        thinker,
    );
    assert_eq!(adapted["messages"][0], turn("assistant", "a"));
}

#[test]
fn a_cap_is_lowered_if_the_prompt_fits() {
    let sent = json!({"max_tokens": 32000, "messages": [turn("user", &"word ".repeat(1000))]});
    for (message, least, most) in [
        (
            "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
            8192,
            8192,
        ),
        (
            "max_tokens: 32000 > 4096, which is the maximum allowed number of output tokens for m-20240229",
            4096,
            4096,
        ),
        (
            "maximum context length is 8000 tokens. However, you requested 33000 tokens (1000 in the messages, 32000 in the completion).",
            6900,
            7000,
        ),
        (
            "input length and `max_tokens` exceed context limit: 1000 + 32000 > 8000",
            6900,
            7000,
        ),
        (
            "`inputs` tokens + `max_new_tokens` must be <= 8000. Given: 1000 `inputs` tokens and 32000 `max_new_tokens`",
            6900,
            7000,
        ),
        (
            "max_tokens=32000 cannot be greater than max_model_len=8000",
            6000,
            7000,
        ),
    ] {
        let cap = remedied(message, sent.clone())["max_tokens"]
            .as_u64()
            .unwrap();
        assert!((least..=most).contains(&cap), "{cap}: {message}");
    }
    for message in [
        "maximum context length is 8000 tokens. However, your request has 7900 input tokens.",
        "prompt is too long",
    ] {
        assert_eq!(
            remedied_in(Protocol::Chat, message, &sent),
            None,
            "{message}"
        );
    }
    let thinking =
        json!({"max_tokens": 32000, "thinking": {"type": "enabled", "budget_tokens": 31999}});
    let adapted = remedied_in(Protocol::Messages, "max_tokens: 32000 > 8192", &thinking).unwrap();
    assert_eq!(adapted["thinking"]["budget_tokens"], 4096);
}

#[test]
fn a_history_is_put_in_order() {
    let (hello, reply) = (turn("user", "a"), turn("assistant", "b"));
    for (message, before, after) in [
        (
            "Unexpected message role.",
            json!([turn("developer", "s"), hello]),
            json!([turn("system", "s"), hello]),
        ),
        (
            "System message must be at the beginning.",
            json!([hello, turn("system", "s")]),
            json!([turn("user", "a\n\ns")]),
        ),
        (
            "System role not supported",
            json!([turn("system", "s"), hello]),
            json!([turn("user", "s\n\na")]),
        ),
        (
            "Conversation roles must alternate",
            json!([hello, hello, reply, reply]),
            json!([turn("user", "a\n\na"), turn("assistant", "b\n\nb")]),
        ),
        (
            "Unexpected role 'user' after role 'tool'",
            json!([hello, call("1", "{}"), result("1", "r"), hello]),
            json!([
                hello,
                call("1", "{}"),
                result("1", "r"),
                turn("assistant", "(I have the results.)"),
                hello
            ]),
        ),
        (
            "in words that no table has",
            json!([call("1", "{}"), hello, result("1", "r"), call("2", "{}")]),
            json!([
                call("1", "{}"),
                result("1", "r"),
                hello,
                call("2", "{}"),
                result("2", "[This call got no result.]")
            ]),
        ),
        (
            "Failed to parse tool call arguments as JSON",
            json!([call("1", "{"), result("1", "r")]),
            json!([
                call("1", r#"{"malformed_arguments":"{"}"#),
                result("1", "r")
            ]),
        ),
        (
            "Assistant message must have either content or tool_calls",
            json!([turn("assistant", "")]),
            json!([turn("assistant", "(empty)")]),
        ),
    ] {
        assert_eq!(
            remedied(message, json!({"messages": before}))["messages"],
            after,
            "{message}"
        );
    }
    let long_ids =
        json!({"messages": [call("call_0123456789", "{}"), result("call_0123456789", "r")]});
    let adapted = remedied(
        "Tool call id was call_0123456789 but must be a-z, A-Z, 0-9, with a length of 9.",
        long_ids,
    );
    let id = &adapted["messages"][1]["tool_call_id"];
    assert_eq!(
        (id.as_str().unwrap().len(), id),
        (9, &adapted["messages"][0]["tool_calls"][0]["id"])
    );
}

#[test]
fn results_are_paired_in_the_other_protocols_too() {
    let calls = json!({"role": "assistant", "content": [{"type": "tool_use", "id": "1"}, {"type": "tool_use", "id": "2"}]});
    let answer = json!({"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "tool_result", "tool_use_id": "1"}]});
    let sent = json!({"messages": [calls, answer]});
    let adapted = remedied_in(
        Protocol::Messages,
        "`tool_use` ids were found without `tool_result` blocks",
        &sent,
    )
    .unwrap();
    let kinds: Vec<_> = adapted["messages"][1]["content"]
        .as_array()
        .unwrap()
        .iter()
        .map(|block| &block["type"])
        .collect();
    assert_eq!(kinds, ["tool_result", "tool_result", "text"]);

    let sent = json!({"input": [{"type": "function_call", "call_id": "1"}, turn("user", "a")]});
    let adapted = remedied_in(
        Protocol::Responses,
        "No tool output found for function call 1.",
        &sent,
    )
    .unwrap();
    assert_eq!(adapted["input"][1]["type"], "function_call_output");
}

#[test]
fn void_thoughts_are_left_out_and_earlier_ones_stay() {
    let reply = |signature| json!({"role": "assistant", "content": [{"type": "thinking", "signature": signature}, {"type": "text", "text": "a"}]});
    let sent = json!({"messages": [reply("x"), reply("y"), reply("z")]});
    let adapted = remedied_in(
        Protocol::Messages,
        "messages.1.content.0: Invalid `signature` in `thinking` block",
        &sent,
    )
    .unwrap();
    let blocks = |place: usize| {
        adapted["messages"][place]["content"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!([blocks(0), blocks(1), blocks(2)], [2, 1, 1]);
}

#[test]
fn a_schema_is_made_plainer() {
    let object = |property: Value| json!({"type": "object", "properties": {"pattern": property}});
    let tree = json!({"properties": {"a": {"$ref": "#/$defs/t"}}, "$defs": {"t": {"properties": {"b": {"$ref": "#/$defs/t"}}}}});
    for (message, before, after) in [
        (
            "failed to parse grammar",
            object(json!({"type": "string", "maxLength": 9000})),
            object(json!({"type": "string"})),
        ),
        (
            "parameters.items: missing field.",
            object(json!({"type": "array"})),
            object(json!({"type": "array", "items": {}})),
        ),
        (
            "Unknown name \"$ref\" at parameters",
            tree,
            json!({"properties": {"a": {"properties": {"b": {"type": "object"}}}}}),
        ),
        (
            "Unknown name \"const\" at parameters",
            object(json!({"type": "string", "const": "a"})),
            object(json!({"type": "string"})),
        ),
        (
            "Unrecognized schema",
            object(json!({"anyOf": [{"type": "null"}, {"type": "integer"}]})),
            object(json!({"type": "integer"})),
        ),
    ] {
        let adapted = remedied(
            message,
            json!({"tools": [{"function": {"name": "f", "parameters": before}}]}),
        );
        assert_eq!(
            adapted["tools"][0]["function"]["parameters"], after,
            "{message}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_history_ends_up_in_order_with_all_its_words(kinds in prop::collection::vec((0..6, 0..3), 1..12)) {
        let message = |(place, (kind, id)): (usize, &(i32, i32))| match *kind {
            0 => call(&id.to_string(), "{}"),
            1 => result(&id.to_string(), &format!("<{place}>")),
            _ => turn(["user", "assistant", "system", "developer"][*kind as usize - 2], &format!("<{place}>")),
        };
        let body = json!({"messages": kinds.iter().enumerate().map(message).collect::<Value>()});
        let mut adaptations = Adaptations::default();
        for adaptation in [Adaptation::AlternateRoles, Adaptation::SystemFirst, Adaptation::PairResults] {
            adaptations.insert(adaptation);
        }
        let context = Context { protocol: Protocol::Chat, past_replies: &[] };
        let adapted = adaptations.applied_to(&body, context).unwrap_or(body);
        for (place, _) in kinds.iter().enumerate().filter(|(_, (kind, _))| *kind != 0) {
            let words = format!("<{place}>");
            prop_assert!(adapted.to_string().contains(&words));
        }
        for pair in adapted["messages"].as_array().unwrap().windows(2) {
            prop_assert_eq!(&pair[0]["tool_calls"][0]["id"], &pair[1]["tool_call_id"]);
            prop_assert!(pair[0]["role"] != pair[1]["role"] && pair[1]["role"] != "system");
        }
        prop_assert_eq!(adaptations.applied_to(&adapted, context), None);
    }
}

#[test]
fn stop_words_are_left_out_only_for_an_agent_that_has_tools() {
    let message = "Unsupported parameter: 'stop' is not supported with this model.";
    let mut sent = json!({"stop": ["Observation:"], "messages": []});
    assert_eq!(remedied_in(Protocol::Chat, message, &sent), None);
    sent["tools"] = json!([{"type": "function", "function": {"name": "f"}}]);
    assert!(remedied(message, sent)["stop"].is_null());
}
