//! A proxy on loopback, in front of a scripted upstream.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use axum::body::Body;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use snaffle_core::Harness;
use snaffle_model::{Abilities, Fault, Model, ModelError, ModelInfo, Outgoing, client_for};
use snaffle_proxy::{Deployment, Gateway, Log, Settings};
use snaffle_wire::Protocol;

pub enum Scripted {
    /// A Chat Completions message, sent whole or in pieces as the request asks.
    Message(Value),
    Response(Response),
}

#[derive(Default)]
pub struct Mock {
    pub script: Mutex<VecDeque<Scripted>>,
    pub requests: Mutex<Vec<(Outgoing, Value)>>,
    /// Streams are cut into pieces of this many characters.
    pub piece: Mutex<usize>,
    pub native: bool,
    /// It speaks only this, and not Chat Completions.
    pub only: Option<Protocol>,
    pub abilities: Abilities,
    /// It answers nothing while a test holds this.
    pub gate: tokio::sync::RwLock<()>,
    /// The prompt that it shows beforehand, as Ollama does.
    pub rendered: Option<String>,
    pub info: std::sync::OnceLock<ModelInfo>,
}

pub fn say(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

pub fn call(id: &str, name: &str, arguments: &str) -> Value {
    json!({"role": "assistant", "content": null, "tool_calls": [{"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}]})
}

pub fn events(events: &[Value]) -> Response {
    let text: String = events
        .iter()
        .map(|event| format!("data: {event}\r\n\r\n"))
        .collect();
    // Cut anywhere, even inside a character.
    let pieces: Vec<Result<Vec<u8>, Infallible>> = text
        .as_bytes()
        .chunks(61)
        .map(|piece| Ok(piece.to_vec()))
        .collect();
    (
        [("content-type", "text/event-stream")],
        Body::from_stream(futures::stream::iter(pieces)),
    )
        .into_response()
}

pub fn chunk(delta: Value, finish: Value) -> Value {
    json!({"id": "c1", "object": "chat.completion.chunk", "model": "m", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
}

fn in_pieces(message: &Value, finish: &str, usage: Value, size: usize) -> Response {
    let pieces = |text: &Value| {
        text.as_str()
            .unwrap_or_default()
            .chars()
            .collect::<Vec<_>>()
            .chunks(size)
            .map(String::from_iter)
            .collect::<Vec<_>>()
    };
    let mut deltas = vec![json!({"role": "assistant"})];
    for field in ["reasoning_content", "content"] {
        deltas.extend(
            pieces(&message[field])
                .into_iter()
                .map(|piece| json!({field: piece})),
        );
    }
    for (index, call) in message["tool_calls"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
    {
        deltas.push(
            json!({"tool_calls": [{"index": index, "id": call["id"], "function": {"name": call["function"]["name"]}}]}),
        );
        let arguments = &call["function"]["arguments"];
        let arguments = if arguments.is_object() {
            &json!(arguments.to_string())
        } else {
            arguments
        };
        deltas.extend(pieces(arguments).into_iter().map(
            |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}),
        ));
    }
    let mut chunks: Vec<Value> = deltas
        .into_iter()
        .map(|delta| chunk(delta, Value::Null))
        .collect();
    chunks.extend([
        chunk(json!({}), json!(finish)),
        json!({"choices": [], "usage": usage}),
    ]);
    events(&chunks)
}

#[async_trait]
impl Model for Mock {
    fn info(&self) -> &ModelInfo {
        let protocols = if self.native {
            Protocol::ALL.into()
        } else {
            vec![self.only.unwrap_or(Protocol::Chat)]
        };
        self.info
            .get_or_init(|| ModelInfo::new("the mock", protocols))
    }

    async fn abilities(&self, _: &str, _: &HeaderMap) -> Abilities {
        self.abilities.clone()
    }

    async fn render(&self, _: &Value, _: &HeaderMap) -> Option<String> {
        self.rendered.clone()
    }

    async fn send(&self, outgoing: Outgoing) -> Result<Response, ModelError> {
        let body: Value = serde_json::from_slice(&outgoing.body).unwrap_or_default();
        self.requests.lock().unwrap().push((outgoing, body.clone()));
        drop(self.gate.read().await);
        let mut message = match self
            .script
            .lock()
            .unwrap()
            .pop_front()
            .ok_or(ModelError::Failed(Fault::new("the script has run out")))?
        {
            Scripted::Message(message) => message,
            Scripted::Response(response) => return Ok(response),
        };
        let given = message
            .as_object_mut()
            .unwrap()
            .shift_remove("finish_reason");
        let finish =
            given
                .as_ref()
                .and_then(Value::as_str)
                .unwrap_or(if message["tool_calls"].is_array() {
                    "tool_calls"
                } else {
                    "stop"
                });
        let usage = json!({"prompt_tokens": 100 * body["messages"].as_array().unwrap().len(), "completion_tokens": 5});
        Ok(if body["stream"] == true {
            in_pieces(
                &message,
                finish,
                usage,
                (*self.piece.lock().unwrap()).max(1),
            )
        } else {
            axum::Json(json!({"id": "c1", "choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage})).into_response()
        })
    }
}

pub struct Rig {
    pub mock: Arc<Mock>,
    pub url: String,
    pub log: Arc<Mutex<Vec<String>>>,
    pub http: reqwest::Client,
    stop: tokio::sync::oneshot::Sender<()>,
    server: tokio::task::JoinHandle<std::io::Result<()>>,
}

pub fn harness(rules: &str) -> Harness {
    Harness::shipped("general")
        .unwrap()
        .extended(rules)
        .unwrap()
}

pub const NO_RM: &str = r#"
[[rule]]
use = "guard"
require = "'rm ' not in args.command | string"
message = "Do not remove files."
"#;

impl Rig {
    pub async fn start(harness: Harness) -> Self {
        Self::with(harness, Mock::default(), |_| {}).await
    }

    pub async fn with(harness: Harness, mock: Mock, adjust: impl FnOnce(&mut Settings)) -> Self {
        let (mock, log) = (Arc::new(mock), Arc::new(Mutex::new(Vec::new())));
        let lines = log.clone();
        let write: Log = Arc::new(move |line| lines.lock().unwrap().push(line.to_owned()));
        let mut settings = Settings::new(Deployment {
            harness: Arc::new(harness),
            ..Deployment::bare(mock.clone(), write.clone())
        });
        settings.log = write;
        adjust(&mut settings);
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (stop, stopped) = tokio::sync::oneshot::channel();
        let server = tokio::spawn(async move {
            Gateway::new(settings)
                .serve(listener, axum::Router::new(), async { drop(stopped.await) })
                .await
        });
        let http = client_for(&url.parse().unwrap())
            .tls_certs_only([])
            .build()
            .unwrap();
        Self {
            mock,
            url,
            log,
            http,
            stop,
            server,
        }
    }

    pub async fn shut_down(self) {
        drop(self.stop);
        self.server.await.unwrap().unwrap();
    }

    pub fn script(&self, messages: impl IntoIterator<Item = Value>) {
        self.mock
            .script
            .lock()
            .unwrap()
            .extend(messages.into_iter().map(Scripted::Message));
    }

    pub fn respond(&self, response: impl IntoResponse) {
        self.mock
            .script
            .lock()
            .unwrap()
            .push_back(Scripted::Response(response.into_response()));
    }

    pub fn requests(&self) -> Vec<Value> {
        self.mock
            .requests
            .lock()
            .unwrap()
            .iter()
            .map(|(_, body)| body.clone())
            .collect()
    }

    pub fn last_request(&self) -> Value {
        self.requests().pop().unwrap()
    }

    pub fn last_headers(&self) -> HeaderMap {
        self.mock
            .requests
            .lock()
            .unwrap()
            .last()
            .unwrap()
            .0
            .headers
            .clone()
    }

    pub fn post(&self, path: &str, body: &Value) -> reqwest::RequestBuilder {
        self.http.post(format!("{}/v1{path}", self.url)).json(body)
    }

    pub async fn metrics(&self) -> String {
        self.http
            .get(format!("{}/metrics", self.url))
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    }
}

/// Each request starts with the whole of the one before it.
pub fn assert_each_extends_the_last(requests: &[Value], field: &str) {
    for pair in requests.windows(2) {
        let (before, after) = (
            pair[0][field].as_array().unwrap(),
            pair[1][field].as_array().unwrap(),
        );
        assert_eq!(before[..], after[..before.len().min(after.len())]);
        assert_eq!(
            (&pair[0]["tools"], &pair[0]["system"]),
            (&pair[1]["tools"], &pair[1]["system"])
        );
    }
}

/// What a client has, with its calls' ids as the upstream gave them.
pub fn untagged(value: &Value) -> Value {
    let stripped = snaffle_wire::tags::strip_tags(value.to_string().as_bytes());
    stripped.map_or_else(
        || value.clone(),
        |(json, _)| serde_json::from_slice(&json).unwrap(),
    )
}
