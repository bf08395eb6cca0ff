//! What proxies add to a request, and how Snaffle's holds up under load.
//!
//! `proxy_cost SNAFFLE_BINARY [NAME=BASE_URL ...]`. It serves a scripted upstream at http://127.0.0.1:18900/v1. Start
//! the other proxies in front of that first; they are sent the key in `PEER_KEY`.

use std::io::BufRead;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use serde_json::{Value, json};
use tokio::task::JoinSet;

const UPSTREAM: &str = "127.0.0.1:18900";
const STREAMS: usize = 1000;

fn request(tools: usize, turns: usize, tag: usize) -> Value {
    let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}});
    let about = "Reads it. ".repeat(if turns > 0 { 40 } else { 1 });
    let tools = (0..tools).map(|number| json!({"type": "function", "function": {"name": format!("t{number}"), "description": about, "parameters": schema}}));
    let mut messages = vec![
        json!({"role": "user", "content": format!("Please read the file, and say what is in it. #{tag}#")}),
    ];
    for turn in 0..turns {
        messages.push(json!({"role": "assistant", "content": null, "tool_calls": [call(turn)]}));
        messages.push(json!({"role": "tool", "tool_call_id": format!("c{turn}"), "content": format!("line {turn} of the file\n").repeat(116)}));
    }
    json!({"model": "m", "messages": messages, "tools": tools.collect::<Value>()})
}

fn call(turn: usize) -> Value {
    json!({"id": format!("c{turn}"), "type": "function", "function": {"name": "t0", "arguments": format!("{{\"path\": \"f{turn}\"}}")}})
}

/// Answers with the conversation's next call, or streams its tag once all streams are open.
async fn serve_upstream() -> anyhow::Result<()> {
    let barrier = Arc::new(tokio::sync::Barrier::new(STREAMS));
    let answer = move |body: Bytes| async move {
        let text = String::from_utf8_lossy(&body);
        if !text.ends_with("\"stream\":true}") {
            let message = json!({"role": "assistant", "content": null, "tool_calls": [call(text.matches("tool_call_id").count())]});
            let usage = json!({"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2});
            return axum::Json(json!({"id": "r", "object": "chat.completion", "created": 1, "model": "m", "usage": usage, "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}]})).into_response();
        }
        let chunk = format!(
            "data: {}\n\n",
            json!({"choices": [{"delta": {"content": format!("#{}# ", text.split('#').nth(1).unwrap_or_default())}}]})
        );
        let rest = async move {
            barrier.wait().await;
            Ok::<_, std::io::Error>(chunk.repeat(20) + "data: [DONE]\n\n")
        };
        (
            [("content-type", "text/event-stream")],
            Body::from_stream(futures::stream::once(rest)),
        )
            .into_response()
    };
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(UPSTREAM.parse()?)?;
    let listener = socket
        .listen(4096)?
        .tap_io(|connection| drop(connection.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    Ok(())
}

async fn post(client: &reqwest::Client, url: &str, body: String) -> anyhow::Result<String> {
    let request = client
        .post(format!("{url}/chat/completions"))
        .bearer_auth(std::env::var("PEER_KEY").unwrap_or("k".into()));
    Ok(request
        .header("content-type", "application/json")
        .body(body)
        .send()
        .await?
        .error_for_status()?
        .text()
        .await?)
}

/// The median time of a conversation's request after `turns` turns. The turn before it is sent too, as an agent would.
async fn median(
    client: &reqwest::Client,
    url: &str,
    tools: usize,
    turns: usize,
) -> anyhow::Result<Duration> {
    let mut times = Vec::new();
    for tag in 0..101 {
        if turns > 0 {
            post(client, url, request(tools, turns - 1, tag).to_string()).await?;
        }
        let (body, started) = (request(tools, turns, tag).to_string(), Instant::now());
        post(client, url, body).await?;
        times.push(started.elapsed());
    }
    Ok(*times.select_nth_unstable(50).1)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (arguments, store): (Vec<String>, _) =
        (std::env::args().skip(1).collect(), tempfile::tempdir()?);
    serve_upstream().await?;
    let direct = format!("http://{UPSTREAM}/v1");
    let mut command = Command::new(
        arguments
            .first()
            .ok_or_else(|| anyhow::anyhow!("name the snaffle binary"))?,
    );
    let mut server = command
        .args([
            "serve",
            "--json",
            "--listen",
            "127.0.0.1:0",
            "--upstream",
            &direct,
            "--store",
        ])
        .arg(store.path())
        .stdout(Stdio::piped())
        .spawn()?;
    let line = server
        .stdout
        .take()
        .and_then(|out| std::io::BufReader::new(out).lines().next())
        .transpose()?;
    let url = serde_json::from_str::<Value>(&line.unwrap_or_default())?["base_url"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    let measured = measure(&url, &direct, &arguments[1..], server.id()).await;
    server.kill().and_then(|()| server.wait())?;
    measured
}

async fn measure(url: &str, direct: &str, peers: &[String], pid: u32) -> anyhow::Result<()> {
    let client = snaffle_model::client_for(&url.parse()?).build()?;
    let memory = |field: &str| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        status
            .lines()
            .find_map(|line| {
                line.strip_prefix(field)?
                    .split_whitespace()
                    .next()?
                    .parse::<u64>()
                    .ok()
            })
            .unwrap_or(0)
            / 1024
    };
    let mut streams = JoinSet::new();
    for tag in 0..STREAMS {
        let (client, url, mut body) = (client.clone(), url.to_owned(), request(1, 0, tag));
        body["stream"] = json!(true);
        let is_whole = move |text: String| {
            text.matches(&format!("#{tag}#")).count() == 20
                && text.matches('#').count() == 40
                && text.ends_with("[DONE]\n\n")
        };
        streams.spawn(async move {
            post(&client, &url, body.to_string())
                .await
                .is_ok_and(is_whole)
        });
    }
    println!(
        "{} of {STREAMS} streams whole, in {} MiB at most",
        streams
            .join_all()
            .await
            .into_iter()
            .filter(|is_whole| *is_whole)
            .count(),
        memory("VmHWM:")
    );
    for (tools, turns) in [(1, 0), (20, 40)] {
        let base = median(&client, direct, tools, turns).await?;
        for (name, url) in [("snaffle", url)]
            .into_iter()
            .chain(peers.iter().filter_map(|peer| peer.split_once('=')))
        {
            let added = median(&client, url, tools, turns)
                .await?
                .saturating_sub(base);
            println!(
                "{} bytes: {name} adds {added:.2?}",
                request(tools, turns, 0).to_string().len()
            );
        }
    }
    for tag in 1..=100_000 {
        post(&client, url, request(1, 0, tag).to_string()).await?;
        if tag % 20_000 == 0 {
            println!("after {tag} requests: {} MiB", memory("VmRSS:"));
        }
    }
    Ok(())
}
