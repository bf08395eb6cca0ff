//! Models as the proxy's back ends.

use std::convert::Infallible;
use std::sync::Arc;

use async_trait::async_trait;
use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde_json::{Value, json};
use snaffle_local::Error;
use snaffle_proxy::{Backend, Outgoing, Upstream};
use snaffle_wire::chat::{ApiError, ErrorKind};
use snaffle_wire::{Delta, Protocol, Request, Stamp, parse_json};
use tokio::sync::mpsc::unbounded_channel;

use super::local::{Local, constrain};
use super::{http, split_spec};
use crate::Fault;

/// A server at a base URL, with the time limit from the environment. `key` replaces the clients' own.
pub fn load_upstream(base_url: &str, protocols: Vec<Protocol>, key: Option<String>) -> Result<Arc<dyn Backend>, Fault> {
    Ok(Arc::new(Upstream::new(base_url, protocols, key, http::timeout()?).map_err(Fault::new)?))
}

/// The back end and the name of `local:REPO_OR_FOLDER` or `NAME@BASE_URL`.
pub async fn load_backend(spec: &str, protocols: Vec<Protocol>) -> Result<(Arc<dyn Backend>, String), Fault> {
    if let Some(name) = spec.strip_prefix("local:") {
        return Ok((Arc::new(Local::load(name).await?), name.to_owned()));
    }
    let (name, base_url) = split_spec(spec)?;
    Ok((load_upstream(base_url, protocols, http::key())?, name.to_owned()))
}

fn explain(error: &Error) -> (StatusCode, Value) {
    let (status, kind) = match error {
        Error::ContextFull { .. } => (StatusCode::BAD_REQUEST, ErrorKind::ContextFull),
        Error::BadRequest(_) => (StatusCode::BAD_REQUEST, ErrorKind::Other),
        Error::NotFound(_) => (StatusCode::NOT_FOUND, ErrorKind::Other),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, ErrorKind::Other),
    };
    (status, Protocol::Chat.write_error(status.as_u16(), &ApiError::new(kind, error)))
}

impl Local {
    async fn answer(&self, outgoing: Outgoing) -> Result<Response, Error> {
        match outgoing.path.split('?').next().unwrap_or_default() {
            "/models" => {
                return Ok(Json(
                    json!({"object": "list", "data": [{"id": self.name, "object": "model", "owned_by": "snaffle"}]}),
                )
                .into_response());
            }
            "/chat/completions" => {}
            _ => return Err(Error::NotFound("the embedded model has no such route".into())),
        }
        let request = parse_json(&outgoing.body).and_then(|body| Request::read(Protocol::Chat, body));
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
        let mut emitter =
            request.emitter(&Stamp { id: format!("{:x}", created.as_nanos()), created: created.as_secs() });
        let (chunks, mut written) = unbounded_channel();
        tokio::spawn(async move {
            let mut done = if let std::task::Poll::Ready(Some(response)) = early { Some(Ok(response)) } else { None };
            while done.is_none() {
                tokio::select! {
                    () = chunks.closed() => return,
                    Some(text) = texts.recv() => emitter.delta(Delta::Text(text)),
                    result = &mut answer => done = Some(result),
                }
                let _ = chunks.send(emitter.take());
            }
            std::iter::from_fn(|| texts.try_recv().ok()).for_each(|text| emitter.delta(Delta::Text(text)));
            match done {
                Some(Err(error)) => emitter.fail(explain(&error).1),
                Some(Ok(response)) => emitter.finish(response),
                None => {}
            }
            let _ = chunks.send(emitter.take());
        });
        let events = futures::stream::poll_fn(move |context| written.poll_recv(context)).map(Ok::<_, Infallible>);
        Ok(([("content-type", "text/event-stream")], Body::from_stream(events)).into_response())
    }
}

#[async_trait]
impl Backend for Local {
    fn steers(&self) -> bool {
        true
    }

    fn count_tokens(&self, body: &Value) -> Option<u64> {
        self.engine.count_tokens(body).ok().map(|count| count as u64)
    }

    async fn send(&self, outgoing: Outgoing) -> Result<Response, String> {
        Ok(self.answer(outgoing).await.unwrap_or_else(|error| {
            let (status, body) = explain(&error);
            (status, Json(body)).into_response()
        }))
    }
}
