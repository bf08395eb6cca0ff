//! The embedded engine as a Chat Completions server.

use std::convert::Infallible;

use async_trait::async_trait;
use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde_json::{Value, json};
use snaffle_core::{Call, Steering};
use snaffle_local::{Engine, Error, Options};
use snaffle_wire::{ApiError, ErrorKind, chat};
use snaffle_wire::{Delta, Protocol, Request, Stamp, parse_json};
use tokio::sync::mpsc::unbounded_channel;

use crate::{
    Abilities, Fault, Identity, Model, ModelError, ModelInfo, Outgoing, ServerKind, ToolSupport,
};

pub(crate) struct Embedded {
    info: ModelInfo,
    name: String,
    engine: Engine,
}

/// Adds the constraints that only this engine understands.
fn constrain(body: &mut Value, steering: &Steering) {
    let allowed: Vec<Value> = steering
        .allowed
        .iter()
        .flatten()
        .map(chat::encode_tool)
        .collect();
    let avoid: Vec<Value> = steering.avoid.iter().map(encode_avoided).collect();
    body["snaffle"] = json!({"allowed_tools": allowed, "avoid": avoid});
}

fn encode_avoided(call: &Call) -> Value {
    let arguments = call
        .arguments
        .value()
        .cloned()
        .unwrap_or_else(|| call.arguments_text().into());
    json!({"name": call.name, "arguments": arguments})
}

fn explain(error: &Error) -> (StatusCode, Value) {
    let (status, kind) = match error {
        Error::ContextFull { .. } => (StatusCode::BAD_REQUEST, ErrorKind::ContextFull),
        Error::BadRequest(_) => (StatusCode::BAD_REQUEST, ErrorKind::Other),
        Error::NotFound(_) => (StatusCode::NOT_FOUND, ErrorKind::Other),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, ErrorKind::Other),
    };
    (
        status,
        Protocol::Chat.write_error(status.as_u16(), &ApiError::new(kind, error)),
    )
}

impl Embedded {
    pub async fn load(repo_or_folder: &str) -> Result<Self, Fault> {
        let engine = Engine::load(repo_or_folder, Options::default()).await.map_err(|error| {
            let hint = match error {
                Error::Download(_) => "check the connection; the same command resumes the download",
                Error::Setting(_) => "correct the variable, or unset it",
                _ => "name a hub repository or a folder, as in local:HuggingFaceTB/SmolLM2-360M-Instruct",
            };
            Fault::new(format!("cannot load the model `{repo_or_folder}`: {error}")).with_hint(hint)
        })?;
        Ok(Self {
            info: ModelInfo::new("local", vec![Protocol::Chat]),
            name: repo_or_folder.to_owned(),
            engine,
        })
    }

    async fn answer(&self, outgoing: Outgoing) -> Result<Response, Error> {
        match outgoing.path.split('?').next().unwrap_or_default() {
            "/models" => {
                return Ok(Json(
                    json!({"object": "list", "data": [{"id": self.name, "object": "model", "owned_by": "snaffle"}]}),
                )
                .into_response());
            }
            "/chat/completions" => {}
            _ => {
                return Err(Error::NotFound(
                    "the embedded model has no such route".into(),
                ));
            }
        }
        let request =
            parse_json(&outgoing.body).and_then(|body| Request::read(Protocol::Chat, body));
        let request = request.map_err(|error| Error::BadRequest(error.to_string()))?;
        let mut body = request.body().clone();
        constrain(&mut body, &outgoing.steering);
        if !request.is_streamed() {
            return Ok(Json(self.engine.chat(&body).await?).into_response());
        }

        let (engine, (sender, mut texts)) = (self.engine.clone(), unbounded_channel());
        let mut answer = Box::pin(async move { engine.chat_streaming(&body, sender).await });
        // A request that cannot be answered fails at the first poll, in time for its status.
        let early = futures::poll!(answer.as_mut()).map(|done| done.map(Some))?;
        let created = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        let mut emitter = request.emitter(&Stamp {
            id: format!("{:x}", created.as_nanos()),
            created: created.as_secs(),
        });
        let (chunks, mut written) = unbounded_channel();
        tokio::spawn(async move {
            let mut done = if let std::task::Poll::Ready(Some(response)) = early {
                Some(Ok(response))
            } else {
                None
            };
            while done.is_none() {
                tokio::select! {
                    () = chunks.closed() => return,
                    Some(text) = texts.recv() => emitter.delta(Delta::Text(text)),
                    result = &mut answer => done = Some(result),
                }
                let _ = chunks.send(emitter.take());
            }
            for text in std::iter::from_fn(|| texts.try_recv().ok()) {
                emitter.delta(Delta::Text(text));
            }
            match done {
                Some(Err(error)) => emitter.fail(explain(&error).1),
                Some(Ok(response)) => emitter.finish(response),
                None => {}
            }
            let _ = chunks.send(emitter.take());
        });
        let events = futures::stream::poll_fn(move |context| written.poll_recv(context))
            .map(Ok::<_, Infallible>);
        Ok((
            [("content-type", "text/event-stream")],
            Body::from_stream(events),
        )
            .into_response())
    }
}

#[async_trait]
impl Model for Embedded {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn abilities(&self, _name: &str, _credentials: &HeaderMap) -> Abilities {
        let identity = Identity {
            label: self.name.clone(),
            fingerprint: self.engine.fingerprint().to_string(),
        };
        Abilities {
            server: ServerKind::Embedded,
            tools: ToolSupport::Works,
            identity: Some(identity),
            ..Abilities::default()
        }
    }

    fn count_tokens(&self, body: &Value) -> Option<u64> {
        self.engine
            .count_tokens(body)
            .ok()
            .map(|count| count as u64)
    }

    async fn send(&self, outgoing: Outgoing) -> Result<Response, ModelError> {
        match self.answer(outgoing).await {
            Ok(response) => Ok(response),
            Err(error @ Error::Stopped) => Err(ModelError::Fatal(Fault::new(error))),
            Err(error) => {
                let (status, body) = explain(&error);
                Ok((status, Json(body)).into_response())
            }
        }
    }
}
