//! `doctor`, and the other servers that the command talks to: a collector and the hub.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::support::*;

/// Takes any request, and keeps its path, headers and body.
struct Listener {
    url: String,
    heard: Arc<Mutex<Vec<(String, HeaderMap, String)>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Listener {
    /// `answer` gets the number of earlier requests, and the body.
    fn start(answer: fn(usize, &Value) -> (u16, Value)) -> Self {
        let heard = Arc::new(Mutex::new(Vec::new()));
        let log = heard.clone();
        let handle = move |uri: Uri, headers: HeaderMap, body: String| async move {
            let mut log = log.lock().unwrap();
            let (status, answer) =
                answer(log.len(), &serde_json::from_str(&body).unwrap_or_default());
            log.push((uri.path().to_owned(), headers, body));
            (
                StatusCode::from_u16(status).unwrap(),
                [("retry-after-ms", "1")],
                Json(answer),
            )
        };
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, Router::new().fallback(handle)).into_future());
        Self {
            url,
            heard,
            _runtime: runtime,
        }
    }
}

#[test]
fn doctor_shows_what_it_has_learned_and_what_to_change() {
    let server = Listener::start(|_, body| {
        let refuse = |message: &str| (400, json!({"error": {"message": message}}));
        match body.to_string() {
            _ if body.is_null() => (404, json!({})),
            text if text.contains("developer") => refuse("Unexpected message role."),
            text if text.len() > 20_000 => {
                refuse("This model's maximum context length is 4096 tokens.")
            }
            _ => right_answer().unwrap(),
        }
    });
    let ran = Project::new().run(&format!("doctor --model m@{}/v1 --json", server.url));
    let report = ran.json();
    assert_eq!((ran.status, &report["window"]), (Some(1), &json!(4096)));
    assert_eq!(
        report["adaptations"],
        json!(["sends developer messages as system messages"])
    );
    assert_eq!(report["problems"].as_array().unwrap().len(), 1);
    assert!(
        report["problems"][0]["fix"]
            .as_str()
            .unwrap()
            .contains("--max-model-len")
    );
}

#[test]
fn traces_go_under_the_collectors_path_with_its_headers_and_are_sent_again_when_it_is_busy() {
    let (project, model) = (Project::new(), Server::start(|_| right_answer()));
    project.run(&format!(
        "run --env dbbench --data data --limit 1 --model {}",
        model.model
    ));
    let collector = Listener::start(|earlier, _| match earlier {
        0 => (429, json!({})),
        _ => (
            200,
            json!({"partialSuccess": {"rejectedSpans": "2", "errorMessage": "too old"}}),
        ),
    });
    let mut command = project.command(&format!(
        "export --format otlp --endpoint {}/otel",
        collector.url
    ));
    let ran = Ran::of(command.env("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Basic%20abc=="));
    assert!(
        ran.status == Some(0) && ran.stderr.contains("rejected 2 spans: too old"),
        "{ran:?}"
    );
    let (path, headers, body) = collector.heard.lock().unwrap().remove(1);
    assert_eq!(
        (path.as_str(), headers["authorization"].to_str().unwrap()),
        ("/otel/v1/traces", "Basic abc==")
    );
    assert!(body.contains("gen_ai.provider.name"));
}

#[cfg(feature = "local")]
#[test]
fn the_hubs_own_token_cache_and_offline_switch_are_heeded() {
    let (project, hub) = (Project::new(), Listener::start(|_, _| (401, json!({}))));
    let run = |offline: &str| {
        let mut command = project.command("run --env shop --model local:maker/tiny");
        command
            .env_clear()
            .env("HOME", project.path("home"))
            .env("HF_HOME", project.path("hf"));
        Ran::of(
            command
                .env("HF_ENDPOINT", &hub.url)
                .env("HF_HUB_OFFLINE", offline),
        )
        .stderr
    };
    project.write("hf/token", "hf_made_up\n");
    run("0");
    assert_eq!(
        hub.heard.lock().unwrap().remove(0).1["authorization"],
        "Bearer hf_made_up"
    );
    assert!(run("1").contains("HF_HUB_OFFLINE"));

    project.write("hf/hub/models--maker--tiny/refs/main", "abc");
    for name in [
        "config.json",
        "generation_config.json",
        "tokenizer.json",
        "tokenizer_config.json",
        "chat_template.jinja",
        "model.safetensors",
    ] {
        project.write(
            &format!("hf/hub/models--maker--tiny/snapshots/abc/{name}"),
            "not a model",
        );
    }
    assert!(run("0").contains("config.json"));
    assert!(hub.heard.lock().unwrap().is_empty());
}
