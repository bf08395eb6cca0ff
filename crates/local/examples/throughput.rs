//! Measures a model on prompts like an agent's, and shows what it answers.
//!
//! `cargo run --release -p snaffle-local --example throughput -- MODEL [EPISODES]`
//!
//! With 0 episodes it only shows a few answers.

use futures::future::try_join_all;
use serde_json::{Value, json};
use snaffle_local::{Engine, Error, Options};
use std::time::Instant;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let model = arguments
        .next()
        .ok_or("usage: throughput MODEL [EPISODES]")?;
    let episodes = arguments.next().map_or(Ok(8), |count| count.parse())?;

    let start = Instant::now();
    let engine = Engine::load(&model, Options::default()).await?;
    println!("loaded {} in {:.1?}", engine.fingerprint(), start.elapsed());

    show_answers(&engine).await?;
    if episodes == 0 {
        return Ok(());
    }

    let rules: String = (1..=25)
        .map(|n| format!("Rule {n}: parcels for zone {n} leave within {n} days.\n"))
        .collect();
    let system = json!({"role": "system", "content": format!("You work for a shop.\n{rules}")});
    // Sampling turns guessing ahead off, so these rows measure plain decoding.
    let story = |seed: usize, max_tokens: usize| {
        let messages = [&system, &user("Tell me a long story about a horse.")];
        json!({"messages": messages, "max_tokens": max_tokens, "temperature": 0.3, "seed": seed})
    };
    measure("prompt", async {
        Ok(vec![engine.chat(&story(0, 1)).await?])
    })
    .await?;
    for count in [1, episodes] {
        let requests: Vec<_> = (0..count).map(|seed| story(seed, 32)).collect();
        measure(
            &format!("{count} stories"),
            try_join_all(requests.iter().map(|request| engine.chat(request))),
        )
        .await?;
    }
    let all = try_join_all((0..episodes).map(|number| episode(&engine, &system, number)));
    measure(&format!("{episodes} episodes"), async {
        Ok(all.await?.concat())
    })
    .await?;
    Ok(())
}

async fn show_answers(engine: &Engine) -> Result<(), Error> {
    let show = async |label: &str, request: &Value| {
        println!(
            "{label}: {}",
            engine.chat(request).await?["choices"][0]["message"]
        );
        Ok::<_, Error>(())
    };
    show(
        "text",
        &json!({"messages": [user("What is the capital of France?")], "max_tokens": 16}),
    )
    .await?;
    let mut request =
        json!({"messages": [user("Where is my order W1042?")], "tools": tools(), "max_tokens": 48});
    show("auto", &request).await?;
    request["tool_choice"] = "required".into();
    show("required", &request).await?;
    request["snaffle"] = json!({"allowed_tools": [tools()[1]]});
    show("only cancel_order", &request).await?;
    request["snaffle"] =
        json!({"avoid": [{"name": "get_order", "arguments": {"order_id": "W1042"}}]});
    show("avoiding get_order W1042", &request).await
}

/// Two constrained calls, each with its result.
async fn episode(engine: &Engine, system: &Value, number: usize) -> Result<Vec<Value>, Error> {
    let order = format!("W{}", 1000 + 37 * number);
    let mut messages = vec![
        system.clone(),
        user(&format!(
            "Look up order {order}, and cancel it if it is pending."
        )),
    ];
    let mut responses = Vec::new();
    for _ in 0..2 {
        let response = engine
            .chat(&json!({"messages": messages, "tools": tools(), "tool_choice": "required", "max_tokens": 64}))
            .await?;
        messages.push(response["choices"][0]["message"].clone());
        messages.push(json!({"role": "tool", "content": format!("Order {order} is pending.")}));
        responses.push(response);
    }
    Ok(responses)
}

async fn measure(
    label: &str,
    work: impl Future<Output = Result<Vec<Value>, Error>>,
) -> Result<(), Error> {
    let start = Instant::now();
    let responses = work.await?;
    let seconds = start.elapsed().as_secs_f64();
    let total = |path| {
        responses
            .iter()
            .filter_map(|response| response.pointer(path)?.as_f64())
            .sum::<f64>()
    };
    let cached = total("/usage/prompt_tokens_details/cached_tokens");
    let (read, written) = (
        total("/usage/prompt_tokens") - cached,
        total("/usage/completion_tokens"),
    );
    println!(
        "{label}: {cached} cached, {read} read, {written} written, {:.1} tokens a second",
        (read + written) / seconds
    );
    println!(
        "    {}",
        responses[responses.len() - 1]["choices"][0]["message"]
    );
    Ok(())
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn tools() -> Value {
    let parameters = json!({"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]});
    let tool = |name, description| json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}});
    json!([
        tool("get_order", "Get the status of an order."),
        tool("cancel_order", "Cancel a pending order.")
    ])
}
