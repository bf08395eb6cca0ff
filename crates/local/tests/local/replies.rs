//! How a reply ends, is read and is streamed, and which requests are refused.

use crate::chat::*;
use crate::tiny::{Family, Tiny};
use serde_json::{Value, json};
use snaffle_local::{Engine, Error};

const CALL: &str = r#"{"name": "get", "arguments": {"id": 1}}"#;
const OTHER_CALL: &str = r#"{"name": "get", "arguments": {"id": 2}}"#;

fn offering_tools() -> Value {
    with(
        ask("Go.", 30),
        "tools",
        [tool("get", object(json!({"id": {"type": "integer"}})))],
    )
}

fn parsed(calls: &[&str]) -> Vec<Value> {
    calls
        .iter()
        .map(|call| serde_json::from_str(call).unwrap())
        .collect()
}

/// Also checks that the streamed pieces add up to the content.
async fn streamed(engine: &Engine, request: &Value) -> (Value, Vec<String>) {
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    let response = engine.chat_streaming(request, sender).await.unwrap();
    let pieces: Vec<_> = std::iter::from_fn(|| receiver.try_recv().ok()).collect();
    assert_eq!(pieces.concat(), content(&response));
    (response, pieces)
}

#[tokio::test]
async fn a_reply_ends_at_its_end_token_the_limit_or_a_stop_string() {
    let engine = Tiny::reciting(Family::SmolLm2, &["One", " two", " thr", "ee."])
        .engine()
        .await;
    for (request, expected) in [
        (ask("Go.", 30), ("One two three.", "stop")),
        (ask("Go.", 2), ("One two", "length")),
        (with(ask("Go.", 30), "stop", "three"), ("One two ", "stop")),
    ] {
        let (response, pieces) = streamed(&engine, &request).await;
        assert_eq!((content(&response), finish_reason(&response)), expected);
        assert_eq!(pieces[0], "One");
    }
}

#[tokio::test]
async fn streaming_never_splits_a_character() {
    let engine = Tiny::random(Family::SmolLm2).engine().await;
    let (response, _) = streamed(
        &engine,
        &with(with(ask("Go.", 600), "temperature", 2), "seed", 1),
    )
    .await;
    assert!(content(&response).chars().any(|c| c.len_utf8() == 2));
}

#[tokio::test]
async fn each_familys_calls_are_read_and_kept_out_of_the_text() {
    let list = format!("[{CALL}, {OTHER_CALL}]");
    let (first, second) = (
        format!("\n{CALL}\n"),
        format!("\n<tool_call>\n{OTHER_CALL}\n</tool_call>"),
    );
    for (family, pieces) in [
        (
            Family::SmolLm2,
            vec!["Looking.", "\n<tool", "_call>", &list, "</tool_call>"],
        ),
        (
            Family::SmolLm3,
            vec!["Looking.", "<tool_call>", &first, "</tool_call>", &second],
        ),
        (Family::Granite, vec!["Looking.", "<|tool_call|>", &list]),
    ] {
        let engine = Tiny::reciting(family, &pieces).engine().await;
        let (response, _) = streamed(&engine, &offering_tools()).await;
        assert_eq!(
            (content(&response), finish_reason(&response)),
            ("Looking.", "tool_calls"),
            "{family:?}"
        );
        assert_eq!(calls(&response), parsed(&[CALL, OTHER_CALL]));

        let one = engine
            .chat(&with(offering_tools(), "parallel_tool_calls", false))
            .await
            .unwrap();
        assert_eq!(calls(&one), parsed(&[CALL]));
        let none = engine
            .chat(&with(offering_tools(), "tool_choice", "none"))
            .await
            .unwrap();
        assert_eq!(
            (content(&none), calls(&none)),
            (pieces.concat().as_str(), vec![])
        );
    }
}

#[tokio::test]
async fn a_malformed_call_stays_text_for_the_harness_to_repair() {
    let pieces = ["<tool_call>", "[{'name': 'get'}]", "</tool_call>"];
    let engine = Tiny::reciting(Family::SmolLm2, &pieces).engine().await;
    let (response, _) = streamed(&engine, &offering_tools()).await;
    assert_eq!(
        (content(&response), finish_reason(&response)),
        (pieces.concat().as_str(), "stop")
    );
}

#[tokio::test]
async fn a_seed_decides_a_sampled_reply() {
    let engine = Tiny::random(Family::SmolLm2).engine().await;
    let sample = async |seed: u64, top_p: f64| {
        let request = with(
            with(with(ask("Go.", 20), "temperature", 1), "seed", seed),
            "top_p",
            top_p,
        );
        outcome(&engine.chat(&request).await.unwrap())
    };
    assert_eq!(sample(1, 1.0).await, sample(1, 1.0).await);
    assert_ne!(sample(1, 1.0).await, sample(u64::MAX, 1.0).await);
    assert_eq!(
        sample(1, 0.0).await,
        outcome(&engine.chat(&ask("Go.", 20)).await.unwrap())
    );
}

#[tokio::test]
async fn a_full_context_is_a_clear_error_and_the_engine_goes_on() {
    let tiny = Tiny::random(Family::SmolLm2);
    for (context, cache_tokens) in [(Some(64), None), (None, Some(64))] {
        let engine = tiny
            .load(|options| (options.context, options.cache_tokens) = (context, cache_tokens))
            .await
            .unwrap();
        let overhead = engine.count_tokens(&ask("", 1)).unwrap();
        let of_length = |tokens: usize| ask(&"x".repeat(tokens - overhead), 100);

        let error = engine.chat(&of_length(64)).await.unwrap_err();
        assert!(matches!(
            error,
            Error::ContextFull {
                prompt_tokens: 64,
                limit: 64
            }
        ));
        assert_eq!(
            error.to_string(),
            "the prompt has 64 tokens, but the model's context holds 64"
        );
        for tokens in [63, 40] {
            let response = engine.chat(&of_length(tokens)).await.unwrap();
            assert_eq!(
                (finish_reason(&response), &response["usage"]["total_tokens"]),
                ("length", &json!(64))
            );
        }
    }
}

#[tokio::test]
async fn a_bad_request_names_its_fault() {
    let engine = Tiny::random(Family::SmolLm2).engine().await;
    for (field, value, reason) in [
        ("messages", json!([]), "at least one message"),
        ("messages", json!("hello"), "must be a list"),
        ("messages", json!([{"role": "narrator"}]), "unknown role"),
        (
            "messages",
            json!([{"role": "user", "content": [{"type": "image_url"}]}]),
            "only text",
        ),
        ("max_tokens", json!(0), "`max_tokens`"),
        ("temperature", json!(-1), "`temperature`"),
        ("top_p", json!("high"), "`top_p`"),
        ("tools", json!([{"type": "function"}]), "`function.name`"),
        (
            "tool_choice",
            json!({"function": {"name": "absent"}}),
            "`absent`",
        ),
    ] {
        let error = engine
            .chat(&with(ask("Go.", 1), field, value))
            .await
            .unwrap_err();
        assert!(
            matches!(&error, Error::BadRequest(text) if text.contains(reason)),
            "{error}"
        );
    }
}
