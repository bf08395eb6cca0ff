//! The HTTP model, against a server on the loopback address.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};
use snaffle_model::{Loader, ModelError, Outgoing, Retry, Role};

type Answer = (u16, (&'static str, &'static str), &'static str);

const NO_WAIT: (&str, &str) = ("retry-after", "0");
const HELLO: Answer = (
    200,
    NO_WAIT,
    r#"{"choices": [{"message": {"content": "Hello"}}]}"#,
);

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
        tokio::spawn(
            axum::serve(
                listener,
                Router::new().route("/v1/chat/completions", post(answer)),
            )
            .into_future(),
        );
        Self { address, bodies }
    }

    async fn ask(&self) -> Result<(), ModelError> {
        ask(&format!("m@http://{}/v1/", self.address)).await
    }

    fn bodies(&self) -> Vec<Value> {
        self.bodies.lock().unwrap().clone()
    }
}

async fn ask(spec: &str) -> Result<(), ModelError> {
    let model = Retry::around(
        Loader::default()
            .load(spec, Role::Agent)
            .await
            .unwrap()
            .model,
    );
    let response = model
        .send(Outgoing::post(
            "/chat/completions",
            &json!({"messages": []}),
        ))
        .await?;
    response
        .extensions()
        .get::<ModelError>()
        .cloned()
        .map_or(Ok(()), Err)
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
    server.ask().await.unwrap();
    assert_eq!(server.bodies().len(), 5);
}

#[tokio::test]
async fn each_refusal_is_sorted_and_retries_are_bounded() {
    for (answer, expected, requests) in [
        ((500, NO_WAIT, "oops"), "failed", 6),
        ((429, ("retry-after", "86400"), ""), "failed", 1),
        (
            (429, ("retry-after", "Tue, 01 Jan 2999 00:00:00 GMT"), ""),
            "failed",
            1,
        ),
        ((400, NO_WAIT, "bad template"), "refused", 1),
        (
            (
                400,
                NO_WAIT,
                r#"{"error": {"code": "context_length_exceeded"}}"#,
            ),
            "full",
            1,
        ),
        (
            (
                500,
                NO_WAIT,
                r#"{"error": {"type": "exceed_context_size_error"}}"#,
            ),
            "full",
            1,
        ),
        ((401, NO_WAIT, ""), "fatal", 1),
        (
            (
                404,
                NO_WAIT,
                r#"{"error": {"message": "model 'm' not found"}}"#,
            ),
            "fatal",
            1,
        ),
        (
            (429, NO_WAIT, r#"{"error": {"code": "insufficient_quota"}}"#),
            "fatal",
            1,
        ),
        ((200, NO_WAIT, "<html>Welcome</html>"), "fatal", 1),
    ] {
        let server = Server::start(&[answer]).await;
        let sorted = match server.ask().await {
            Err(ModelError::Failed(_)) => "failed",
            Err(ModelError::Refused(_)) => "refused",
            Err(ModelError::ContextFull) => "full",
            Err(ModelError::Fatal(fault)) if fault.hint().is_some() => "fatal",
            other => panic!("{other:?}"),
        };
        assert_eq!(
            (sorted, server.bodies().len()),
            (expected, requests),
            "{answer:?}"
        );
    }
}

#[tokio::test]
async fn credentials_in_the_url_are_never_shown() {
    let server = Server::start(&[(401, NO_WAIT, "hunter22 and sesame99 are wrong")]).await;
    let spec = format!(
        "org@m@http://me:hunter22@{}/v1?key=sesame99",
        server.address
    );
    let loaded = Loader::default().load(&spec, Role::Agent).await.unwrap();
    assert_eq!(
        (loaded.name, &loaded.model.info().location),
        ("org@m".into(), &format!("http://{}/v1", server.address))
    );
    let error = ask(&spec).await.unwrap_err().to_string();
    assert!(
        error.ends_with("[hidden] and [hidden] are wrong"),
        "{error}"
    );
}
