//! A function in the place of a model, for controls and tests.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use async_trait::async_trait;
use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use serde_json::json;
use snaffle_core::{Reply, Steering};
use snaffle_wire::{Delta, Protocol, Request, Stamp, parse_json};

use crate::{
    Abilities, Fault, Identity, Loaded, Model, ModelError, ModelInfo, Outgoing, Response,
    ServerKind, ToolSupport,
};

/// What a script is asked.
pub struct Question<'q> {
    pub request: &'q Request,
    pub steering: &'q Steering,
    /// How many requests came before this one.
    pub earlier: usize,
}

type Script = dyn Fn(&Question) -> Result<Reply, ModelError> + Send + Sync;

/// Speaks Chat Completions, whole and streamed.
pub struct Scripted {
    info: ModelInfo,
    script: Box<Script>,
    requests: AtomicUsize,
}

impl Scripted {
    /// Results are stored under `label`.
    pub fn new(
        label: &str,
        script: impl Fn(&Question) -> Result<Reply, ModelError> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let mut info = ModelInfo::new(format!("control:{label}"), vec![Protocol::Chat]);
        info.spec = Some(label.to_owned());
        Arc::new(Self {
            info,
            script: Box::new(script),
            requests: AtomicUsize::new(0),
        })
    }

    /// A control that does nothing. A task that it passes is too easy to measure anything.
    pub fn idle() -> Arc<Self> {
        Self::new("idle", |_| Ok(Reply::text("I have nothing to add.")))
    }

    /// The script under this name.
    pub fn named(self: &Arc<Self>, name: &str) -> Loaded {
        Loaded {
            model: self.clone(),
            name: name.to_owned(),
        }
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Relaxed)
    }
}

#[async_trait]
impl Model for Scripted {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn abilities(&self, _name: &str, _credentials: &HeaderMap) -> Abilities {
        let identity = Some(Identity::named(&self.info.location));
        Abilities {
            server: ServerKind::Scripted,
            tools: ToolSupport::Works,
            identity,
            ..Abilities::default()
        }
    }

    async fn send(&self, outgoing: Outgoing) -> Result<Response, ModelError> {
        if outgoing.path.starts_with("/models") {
            let listed = json!({"id": self.info.location, "object": "model"});
            return Ok(Json(json!({"object": "list", "data": [listed]})).into_response());
        }
        if outgoing.protocol() != Some(Protocol::Chat) {
            let error = json!({"error": {"message": "a control has no such route"}});
            return Ok((StatusCode::NOT_FOUND, Json(error)).into_response());
        }
        let request =
            parse_json(&outgoing.body).and_then(|body| Request::read(Protocol::Chat, body));
        let request = request.map_err(|error| ModelError::Refused(Fault::new(error)))?;
        let earlier = self.requests.fetch_add(1, Relaxed);
        // As a real model would, it lets other episodes go on.
        tokio::task::yield_now().await;
        let reply = (self.script)(&Question {
            request: &request,
            steering: &outgoing.steering,
            earlier,
        })?;

        let stamp = Stamp {
            id: earlier.to_string(),
            created: 0,
        };
        let response = request.respond(&reply, None, &stamp);
        if !request.is_streamed() {
            return Ok(Json(response).into_response());
        }
        let mut emitter = request.emitter(&stamp);
        emitter.delta(Delta::Text(reply.text));
        emitter.finish(response);
        Ok(([("content-type", "text/event-stream")], emitter.take()).into_response())
    }
}
