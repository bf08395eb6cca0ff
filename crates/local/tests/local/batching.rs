//! Batching, the prefix cache and guessing ahead change no reply.

use crate::chat::*;
use crate::tiny::{Family, Tiny, families_and_kernels};
use futures::FutureExt;
use futures::future::try_join_all;
use serde_json::{Value, json};
use snaffle_local::Engine;
use std::collections::HashSet;
use std::time::Duration;

const PREAMBLE: &str =
    "These rules are the same in every request, and they fill more than two pages of the cache. ";

/// Greedy, sampled, constrained and rewound replies, to prompts that share prefixes of many lengths.
fn mixed_requests() -> Vec<Value> {
    let tools = [tool(
        "pick",
        object(json!({"yes": {"type": "boolean"}, "count": {"type": "integer"}})),
    )];
    let flags = [tool(
        "flag",
        object(json!({"a": {"type": "boolean"}, "b": {"type": "boolean"}})),
    )];
    let flag = |a, b| json!({"name": "flag", "arguments": {"a": a, "b": b}});
    let avoid = json!({"avoid": [flag(true, true), flag(true, false), flag(false, false)]});
    let requests = (0..16).map(|number| {
        let text = format!(
            "{}Question {number}",
            &PREAMBLE[..PREAMBLE.len() - 5 * number]
        );
        match number % 4 {
            0 => ask(&text, 70),
            1 => with(with(ask(&text, 40), "temperature", 0.8), "seed", number),
            2 => demand_call(&text, &tools),
            _ => with(demand_call(&text, &flags), "snaffle", avoid.clone()),
        }
    });
    requests.collect()
}

/// Each on a new engine, with no guessing.
async fn alone(tiny: &Tiny, requests: &[Value]) -> Vec<Value> {
    let mut outcomes = Vec::new();
    for request in requests {
        let engine = tiny
            .load(|options| options.speculate = Some(false))
            .await
            .unwrap();
        outcomes.push(outcome(&engine.chat(request).await.unwrap()));
    }
    outcomes
}

async fn together(engine: &Engine, requests: &[Value]) -> Vec<Value> {
    let responses = try_join_all(requests.iter().map(|request| engine.chat(request)));
    let responses = tokio::time::timeout(Duration::from_secs(60), responses)
        .await
        .expect("the scheduler is stuck");
    responses.unwrap().iter().map(outcome).collect()
}

#[tokio::test]
async fn batched_replies_equal_lone_ones() {
    for (family, avx512) in families_and_kernels() {
        let (tiny, requests) = (Tiny::random(family).with_avx512(avx512), mixed_requests());
        let expected = alone(&tiny, &requests).await;
        let texts: HashSet<_> = expected
            .iter()
            .step_by(4)
            .map(|outcome| outcome[1].to_string())
            .collect();
        assert_eq!(texts.len(), 4, "the model must be sensitive to its prompt");
        for rows in [1, 7, 40, 128] {
            let engine = tiny
                .load(|options| options.batch_rows = Some(rows))
                .await
                .unwrap();
            assert_eq!(
                together(&engine, &requests).await,
                expected,
                "{family:?}, {rows} rows, cold"
            );
            assert_eq!(
                together(&engine, &requests).await,
                expected,
                "{family:?}, {rows} rows, warm"
            );
        }
    }
}

#[tokio::test]
async fn a_cache_too_small_for_all_requests_changes_no_reply() {
    let (tiny, mut requests) = (Tiny::random(Family::Granite), mixed_requests());
    // Long replies outgrow the room that they were admitted with.
    requests.extend((0..6).map(|number| ask(&number.to_string(), 300)));
    let expected = alone(&tiny, &requests).await;
    for tokens in [512, 700, 1100] {
        let engine = tiny
            .load(|options| options.cache_tokens = Some(tokens))
            .await
            .unwrap();
        assert_eq!(
            together(&engine, &requests).await,
            expected,
            "{tokens} tokens"
        );
    }
}

#[tokio::test]
async fn a_reused_prefix_gives_the_cold_reply() {
    let tiny = Tiny::random(Family::SmolLm2);
    let engine = tiny.engine().await;
    assert_eq!(
        cached_tokens(&engine.chat(&ask(PREAMBLE, 8)).await.unwrap()),
        0
    );
    // The prompts part from the cached one at every place in a page.
    let mut reused = Vec::new();
    for length in 40..80 {
        let request = [ask(&format!("{}#", &PREAMBLE[..length]), 12)];
        let warm = engine.chat(&request[0]).await.unwrap();
        assert_eq!(
            outcome(&warm),
            alone(&tiny, &request).await[0],
            "after {length} bytes"
        );
        reused.push(cached_tokens(&warm));
    }
    assert!(reused[0] > 32 && reused[39] > reused[0] + 32, "{reused:?}");
}

#[tokio::test]
async fn requests_made_together_compute_their_common_prefix_once() {
    let tiny = Tiny::random(Family::SmolLm2);
    let engine = tiny.engine().await;
    let request = ask(PREAMBLE, 4);
    let responses = try_join_all((0..3).map(|_| engine.chat(&request)))
        .await
        .unwrap();
    let all_but_last = engine.count_tokens(&request).unwrap() - 1;
    assert_eq!(
        responses.iter().map(cached_tokens).collect::<Vec<_>>(),
        [0, all_but_last, all_but_last]
    );
}

#[tokio::test]
async fn guessing_ahead_changes_no_reply() {
    let tiny = Tiny::reciting(Family::SmolLm2, &["ka", "ke", "ki", "ko", "ku"]);
    let engine = tiny.engine().await;
    // Guesses from these prompts hold to the end, fail midway, and run past the limit.
    for (text, limit, expected) in [
        ("kakekikoku and on", 20, "kakekikoku"),
        ("kakekikuko", 20, "kakekikoku"),
        ("kakekikoku", 3, "kakeki"),
    ] {
        assert_eq!(
            content(&engine.chat(&ask(text, limit)).await.unwrap()),
            expected
        );
    }
}

#[tokio::test]
async fn cancelled_requests_give_their_pages_back() {
    let tiny = Tiny::random(Family::SmolLm2);
    let engine = tiny
        .load(|options| options.cache_tokens = Some(2048))
        .await
        .unwrap();
    for number in 0..4 {
        let (sender, mut pieces) = tokio::sync::mpsc::unbounded_channel();
        let request = ask(&number.to_string().repeat(200), 1800);
        let mut reply = Box::pin(engine.chat_streaming(&request, sender));
        let _ = reply.as_mut().now_or_never();
        pieces.recv().await.unwrap();
    }
    let fills_the_cache = [ask(&"x".repeat(2020), 4)];
    assert_eq!(
        together(&engine, &fills_the_cache).await,
        alone(&tiny, &fills_the_cache).await
    );
}
