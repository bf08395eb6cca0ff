use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use snaffle_core::{Arguments, Call, Message, Reply, Tool, View};
use snaffle_wire::chat::{decode_response, encode_request};
use snaffle_wire::{ErrorKind, decode_error};

fn decode(message: Value) -> Reply {
    decode_response(&json!({"choices": [{"message": message}]}), None).unwrap()
}

fn encode(reply: Reply) -> Value {
    let mut view = View::default();
    view.messages.push(Message::Assistant(reply));
    encode_request(&view)["messages"][0].clone()
}

#[test]
fn a_view_becomes_a_request() {
    let mut view = View::default();
    view.system = "Be brief.".into();
    view.tools = vec![Tool::new("find", "Finds.", json!({"type": "object"}))];
    view.messages = vec![
        Message::user("Hi"),
        Message::Assistant(Reply::calls(vec![Call::from_text(
            "a",
            "find",
            r#"{"n": 1.50}"#,
        )])),
        Message::tool("a", "nothing"),
    ];
    let call = json!({"id": "a", "type": "function", "function": {"name": "find", "arguments": r#"{"n": 1.50}"#}});
    let expected = json!({
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "a", "content": "nothing"},
        ],
        "tools": [{"type": "function", "function": {"name": "find", "description": "Finds.", "parameters": {"type": "object"}}}],
    });
    assert_eq!(Value::from(encode_request(&view)), expected);
    assert_eq!(
        Value::from(encode_request(&View::default())),
        json!({"messages": []})
    );
}

#[test]
fn arguments_are_read_in_every_form_that_servers_send() {
    for (sent, expected) in [
        (json!(r#"{"a": 1}"#), Arguments::Parsed(json!({"a": 1}))),
        (json!({"a": 1}), Arguments::Parsed(json!({"a": 1}))),
        (json!(null), Arguments::Parsed(json!({}))),
        (json!(""), Arguments::Parsed(json!({}))),
        (json!(r#"{"a": "#), Arguments::Malformed(r#"{"a": "#.into())),
    ] {
        let reply = decode(
            json!({"content": null, "tool_calls": [{"function": {"name": "f", "arguments": sent}}]}),
        );
        assert_eq!(
            (reply.calls[0].id.as_str(), &reply.calls[0].arguments),
            ("call_0", &expected)
        );
    }
}

#[test]
fn reasoning_and_signatures_go_back_as_they_came() {
    for field in ["reasoning_content", "reasoning"] {
        let call = json!({"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}, "extra_content": {"signature": "s"}});
        let message =
            json!({"role": "assistant", "content": "", field: "Hmm.", "tool_calls": [call]});
        let reply = decode(message.clone());
        assert_eq!(reply.reasoning.as_deref(), Some("Hmm."));
        assert_eq!(encode(reply), message);
    }
}

#[test]
fn a_reply_is_cut_off_by_its_label_or_by_its_count() {
    let reply = |reason: &str, tokens: u32| {
        let usage = json!({"prompt_tokens": 9, "completion_tokens": tokens, "prompt_tokens_details": {"cached_tokens": 4}});
        let choice = json!({"message": {"content": [{"type": "text", "text": "Hi"}]}, "finish_reason": reason});
        decode_response(&json!({"choices": [choice], "usage": usage}), Some(16)).unwrap()
    };
    assert!(reply("length", 3).cut_off && reply("tool_calls", 16).cut_off);
    let whole = reply("stop", 15);
    assert_eq!(
        (
            whole.cut_off,
            whole.text.as_str(),
            whole.usage.input,
            whole.usage.cache_read
        ),
        (false, "Hi", 9, 4)
    );
}

#[test]
fn a_body_without_a_message_is_an_error() {
    for body in [
        json!(null),
        json!([]),
        json!({"choices": []}),
        json!({"choices": [{"message": "hi"}]}),
    ] {
        assert!(decode_response(&body, None).is_err(), "{body}");
    }
}

#[test]
fn errors_are_sorted_whoever_words_them() {
    for (body, kind) in [
        (
            r#"{"error": {"message": "Too long.", "code": "context_length_exceeded"}}"#,
            ErrorKind::ContextFull,
        ),
        (
            r#"{"object": "error", "message": "This model's maximum context length is 8 tokens."}"#,
            ErrorKind::ContextFull,
        ),
        (
            r#"{"error": {"code": 400, "message": "no", "type": "exceed_context_size_error"}}"#,
            ErrorKind::ContextFull,
        ),
        (
            r#"{"error": "model \"x\" not found"}"#,
            ErrorKind::UnknownModel,
        ),
        (
            r#"{"error": {"message": "Pay.", "type": "insufficient_quota"}}"#,
            ErrorKind::OutOfQuota,
        ),
        ("<html>Not Found</html>", ErrorKind::Other),
    ] {
        assert_eq!(decode_error(body).kind, kind, "{body}");
    }
    assert_eq!(
        decode_error(r#"{"detail": "No route."}"#).message,
        "No route."
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_sound_reply_survives_a_round_trip(text: String, arguments: Vec<(String, String, i64)>) {
        let mut reply = Reply::text(text);
        for (index, (key, word, number)) in arguments.into_iter().take(4).enumerate() {
            reply.calls.push(Call::new(format!("id{index}"), "tool", json!({key: [word, number]})));
        }
        prop_assert_eq!(decode(encode(reply.clone())), reply);
    }

    #[test]
    fn past_arguments_are_always_sent_as_an_object(written in r#"[{}\[\]":,a1 ]{0,8}"#) {
        let message = encode(Reply::calls(vec![Call::from_text("a", "f", &written)]));
        let sent: Value = serde_json::from_str(message["tool_calls"][0]["function"]["arguments"].as_str().unwrap()).unwrap();
        prop_assert!(sent.is_object());
        prop_assert!(sent["malformed_arguments"] == written || sent == serde_json::from_str::<Value>(&written).unwrap());
    }
}
