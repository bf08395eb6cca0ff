//! The HTTP model, against a server on the loopback address.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};
use snaffle_core::{Message, Reply, Steering, Tool, View};
use snaffle_rollout::{Model, ModelError, Request, Sampling, load_model};

type Answer = (u16, (&'static str, &'static str), &'static str);

const NO_WAIT: (&str, &str) = ("retry-after", "0");
const HELLO: Answer = (200, NO_WAIT, r#"{"choices": [{"message": {"content": "Hello"}}]}"#);

struct Server {
    address: String,
    bodies: Arc<Mutex<Vec<Value>>>,
}

impl Server {
    /// Gives these answers in order, and the last one from then on.
    async fn start(answers: &[Answer]) -> Self {
        let bodies = Arc::new(Mutex::new(Vec::new()));
        let (seen, answers) = (bodies.clone(), answers.to_vec());
        let answer = move |Json(body): Json<Value>| async move {
            let mut seen = seen.lock().unwrap();
            let (status, header, text) = answers[seen.len().min(answers.len() - 1)];
            seen.push(body);
            (StatusCode::from_u16(status).unwrap(), [header], text)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        tokio::spawn(axum::serve(listener, Router::new().route("/v1/chat/completions", post(answer))).into_future());
        Self { address, bodies }
    }

    async fn ask(&self, steering: &Steering) -> Result<Reply, ModelError> {
        ask(load_model(&format!("m@http://{}/v1/", self.address)).await.unwrap(), steering).await
    }

    fn bodies(&self) -> Vec<Value> {
        self.bodies.lock().unwrap().clone()
    }
}

fn tool(name: &str) -> Tool {
    Tool::new(name, "", json!({}))
}

async fn ask(model: Arc<dyn Model>, steering: &Steering) -> Result<Reply, ModelError> {
    let mut view = View::default();
    view.tools = vec![tool("a"), tool("b")];
    view.messages = vec![Message::user("Hi")];
    model.reply(&Request { view: &view, steering, sampling: Sampling::default() }).await
}

#[tokio::test]
async fn steering_becomes_tool_choice_temperature_and_seed() {
    let server = Server::start(&[HELLO]).await;
    let mut steering = Steering::default();
    assert_eq!(server.ask(&steering).await.unwrap().text, "Hello");
    (steering.must_call, steering.retry) = (true, 1);
    server.ask(&steering).await.unwrap();
    (steering.allowed, steering.retry) = (Some(vec![tool("b")]), 2);
    server.ask(&steering).await.unwrap();

    let bodies = server.bodies();
    let field = |name: &str| Value::from_iter(bodies.iter().map(|body| body[name].clone()));
    assert_eq!(field("tool_choice"), json!([null, "required", {"type": "function", "function": {"name": "b"}}]));
    assert_eq!(field("temperature"), json!([0.0, 0.7, 0.7]));
    assert_eq!(field("max_tokens"), json!([256, 256, 256]));
    assert_ne!(bodies[1]["seed"], bodies[2]["seed"]);
    assert_eq!(bodies[0]["tools"], bodies[2]["tools"]);
}

#[tokio::test]
async fn transient_statuses_are_retried() {
    let server = Server::start(&[
        (429, ("retry-after-ms", "1.5"), ""),
        (503, ("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), ""),
        (408, NO_WAIT, ""),
        (409, NO_WAIT, ""),
        HELLO,
    ])
    .await;
    assert_eq!(server.ask(&Steering::default()).await.unwrap().text, "Hello");
    assert_eq!(server.bodies().len(), 5);
}

#[tokio::test]
async fn each_refusal_is_sorted_and_retries_are_bounded() {
    for (answer, expected, requests) in [
        ((500, NO_WAIT, "oops"), "failed", 6),
        ((429, ("retry-after", "86400"), ""), "failed", 1),
        ((429, ("retry-after", "Tue, 01 Jan 2999 00:00:00 GMT"), ""), "failed", 1),
        ((400, NO_WAIT, "bad template"), "failed", 1),
        ((400, NO_WAIT, r#"{"error": {"code": "context_length_exceeded"}}"#), "full", 1),
        ((500, NO_WAIT, r#"{"error": {"type": "exceed_context_size_error"}}"#), "full", 1),
        ((401, NO_WAIT, ""), "fatal", 1),
        ((404, NO_WAIT, r#"{"error": {"message": "model 'm' not found"}}"#), "fatal", 1),
        ((429, NO_WAIT, r#"{"error": {"code": "insufficient_quota"}}"#), "fatal", 1),
        ((200, NO_WAIT, "<html>Welcome</html>"), "fatal", 1),
    ] {
        let server = Server::start(&[answer]).await;
        let sorted = match server.ask(&Steering::default()).await {
            Err(ModelError::Failed(_)) => "failed",
            Err(ModelError::ContextFull) => "full",
            Err(ModelError::Fatal(fault)) if fault.hint().is_some() => "fatal",
            other => panic!("{other:?}"),
        };
        assert_eq!((sorted, server.bodies().len()), (expected, requests), "{answer:?}");
    }
}

#[tokio::test]
async fn the_token_cap_is_renamed_for_a_server_that_asks() {
    let refusal = r#"{"error": {"code": "unsupported_parameter", "message": "Use max_completion_tokens."}}"#;
    let server = Server::start(&[(400, NO_WAIT, refusal), HELLO]).await;
    server.ask(&Steering::default()).await.unwrap();
    let body = &server.bodies()[1];
    assert_eq!((&body["max_tokens"], &body["max_completion_tokens"]), (&json!(null), &json!(256)));
}

#[tokio::test]
async fn credentials_in_the_url_are_never_shown() {
    let server = Server::start(&[(401, NO_WAIT, "hunter22 and sesame99 are wrong")]).await;
    let model = load_model(&format!("org@m@http://me:hunter22@{}/v1?key=sesame99", server.address)).await.unwrap();
    assert_eq!(model.fingerprint(), format!("org@m@http://{}/v1", server.address));
    let error = ask(model, &Steering::default()).await.unwrap_err().to_string();
    assert!(error.ends_with("[hidden] and [hidden] are wrong"), "{error}");
}
