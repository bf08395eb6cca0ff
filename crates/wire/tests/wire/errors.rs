//! Servers' errors, in their own words.

use serde_json::json;
use snaffle_wire::{ErrorKind, decode_error, reported_error, reported_status};

fn error(message: &str) -> snaffle_wire::ApiError {
    decode_error(&json!({"error": {"message": message}}).to_string())
}

#[test]
fn an_overflow_is_recognised_with_its_window() {
    for (message, window) in [
        (
            "prompt is too long: 210000 tokens > 200000 maximum",
            Some(200_000),
        ),
        (
            "input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000",
            Some(200_000),
        ),
        (
            "The input token count (1200000) exceeds the maximum number of tokens allowed (1048575).",
            Some(1_048_575),
        ),
        (
            "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
            Some(131_072),
        ),
        (
            "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
            Some(8192),
        ),
        (
            "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
            Some(32_768),
        ),
        (
            "The model is loaded with context length of only 4096 tokens, which is not enough.",
            Some(4096),
        ),
        (
            "`inputs` tokens + `max_new_tokens` must be <= 8193. Given: 9000 `inputs` tokens",
            Some(8193),
        ),
        (
            "Your request exceeded model token limit: 262,144",
            Some(262_144),
        ),
        ("the input length exceeds the context length", None),
        ("Context size has been exceeded.", None),
        (
            "Please reduce the length of the messages or completion.",
            None,
        ),
        ("Input is too long for requested model.", None),
    ] {
        let error = error(message);
        assert_eq!(
            (error.kind, error.sizes().window),
            (ErrorKind::ContextFull, window),
            "{message}"
        );
    }
}

#[test]
fn other_limits_are_no_overflow() {
    for message in [
        "This request would exceed your rate limit of 30,000 input tokens per minute.",
        "Too many tokens, please wait before trying again.",
        "`max_tokens` must be less than or equal to `8192`, which is less than the `context_window` for this model",
        "Invalid 'tools[0].function.name': string too long.",
    ] {
        assert_eq!(error(message).kind, ErrorKind::Other, "{message}");
    }
}

#[test]
fn a_gateway_does_not_hide_its_providers_words() {
    let raw = json!({"error": {"message": "prompt is too long"}}).to_string();
    let body = json!({"error": {"message": "Provider returned error", "metadata": {"raw": raw}}});
    let error = decode_error(&body.to_string());
    assert_eq!(
        (error.kind, &*error.message),
        (
            ErrorKind::ContextFull,
            "Provider returned error: prompt is too long"
        )
    );
    assert_eq!(
        decode_error(r#"[{"error": {"message": "No."}}]"#).message,
        "No."
    );
}

#[test]
fn what_a_server_could_not_parse_is_read_from_its_error() {
    for (body, written) in [
        (
            json!({"error": "error parsing tool call: raw='prompt is too long', err=bad"}),
            Some("prompt is too long"),
        ),
        (
            json!({"error": {"message": "Failed to parse input at pos 7: <call>: x"}}),
            Some("<call>: x"),
        ),
        (
            json!({"error": {"code": "tool_use_failed", "failed_generation": "<f>"}}),
            Some("<f>"),
        ),
        (
            json!({"error": {"message": "unexpected tokens remaining in message header"}}),
            None,
        ),
    ] {
        let error = decode_error(&body.to_string());
        assert_eq!(
            (error.kind, error.generation.as_deref()),
            (ErrorKind::Unparsed, written)
        );
    }
}

#[test]
fn an_error_is_found_inside_a_response() {
    assert_eq!(
        reported_status(&json!({"choices": [{"message": {}, "error": {"code": 429}}]})),
        429
    );
    assert!(reported_error(&json!({"choices": [{"finish_reason": "error"}]})).is_some());
    assert!(reported_error(&json!({"error": null, "output": []})).is_none());
}
