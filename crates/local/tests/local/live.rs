//! A real model, from the hub.

use crate::chat::*;
use serde_json::json;
use snaffle_local::{Engine, Options};

#[tokio::test]
#[ignore = "downloads SmolLM2-135M-Instruct (270 MB)"]
async fn live_135m() {
    let engine = Engine::load("HuggingFaceTB/SmolLM2-135M-Instruct", Options::default())
        .await
        .unwrap();
    let answer = engine
        .chat(&ask("What is the capital of France?", 16))
        .await
        .unwrap();
    assert!(content(&answer).contains("Paris"), "{answer}");

    let tools = [tool(
        "get_order",
        object(json!({"order_id": {"type": "string"}})),
    )];
    let request = with(
        demand_call("Look up the order with the id W1042.", &tools),
        "max_tokens",
        64,
    );
    let call = only_call(&engine.chat(&request).await.unwrap());
    assert_eq!(
        call,
        json!({"name": "get_order", "arguments": {"order_id": "W1042"}})
    );

    let retry = engine
        .chat(&with(request, "snaffle", json!({"avoid": [call]})))
        .await
        .unwrap();
    assert_ne!(only_call(&retry), call);
    assert!(cached_tokens(&retry) > 0);
}
