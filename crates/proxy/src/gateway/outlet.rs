//! The client's end of one request. Nothing is sent before an upstream has accepted, so its refusals keep their status.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use snaffle_wire::{Delta, Emitter, ErrorKind, Protocol};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use crate::failure::Failure;
use crate::headers;

/// The writing half of a streamed response.
pub(crate) struct Stream {
    /// Until the response has begun: where it goes, and its body.
    unopened: Option<Unopened>,
    /// The headers of a response that could have begun, and waits in case a refusal has to add one.
    postponed: Option<HeaderMap>,
    chunks: mpsc::Sender<Bytes>,
    emitter: Emitter,
    silence: Duration,
    last_write: Instant,
}

struct Unopened {
    response: oneshot::Sender<Response>,
    body: mpsc::Receiver<Bytes>,
}

impl Stream {
    pub fn new(emitter: Emitter, silence: Duration, response: oneshot::Sender<Response>) -> Self {
        let (chunks, body) = mpsc::channel(16);
        Self {
            unopened: Some(Unopened { response, body }),
            postponed: None,
            chunks,
            emitter,
            silence,
            last_write: Instant::now(),
        }
    }

    /// Begins the response when the turn is over, or when the client is due a sign of life.
    pub fn open_later(&mut self, headers: HeaderMap) {
        if self.unopened.is_some() {
            self.postponed = Some(headers);
        }
    }

    pub fn open(&mut self, added: HeaderMap) {
        let Some(Unopened { response, mut body }) = self.unopened.take() else {
            return;
        };
        let mut headers = self.postponed.take().unwrap_or_default();
        headers.extend(added);
        headers::set_type(&mut headers, "text/event-stream");
        headers.insert(
            "x-accel-buffering",
            "no".try_into().expect("a valid header"),
        );
        let chunks = futures::stream::poll_fn(move |context| {
            body.poll_recv(context)
                .map(|chunk| chunk.map(Ok::<_, Infallible>))
        });
        let _ = response.send((headers, Body::from_stream(chunks)).into_response());
        self.last_write = Instant::now();
    }

    pub fn has_begun(&self) -> bool {
        self.unopened.is_none()
    }

    pub fn delta(&mut self, delta: Delta) {
        self.emitter.delta(delta);
    }

    pub async fn flush(&mut self) {
        if self.unopened.is_none() {
            let written = self.emitter.take();
            self.send(written.into()).await;
        }
    }

    pub async fn send(&mut self, bytes: Bytes) {
        if !bytes.is_empty() {
            // A client that has left is noticed at the next wait.
            let _ = self.chunks.send(bytes).await;
            self.last_write = Instant::now();
        }
    }

    /// Waits for `work`, with signs of life if `keeps_alive`. It fails once the client has left.
    pub async fn wait<T>(
        &mut self,
        work: impl Future<Output = T>,
        keeps_alive: bool,
    ) -> Result<T, Failure> {
        let mut work = std::pin::pin!(work);
        loop {
            let due = self.last_write + self.silence;
            let keeps_alive = keeps_alive && (self.unopened.is_none() || self.postponed.is_some());
            let left = async {
                match &mut self.unopened {
                    Some(Unopened { response, .. }) => response.closed().await,
                    None => self.chunks.closed().await,
                }
            };
            tokio::select! {
                biased;
                () = left => return Err(Failure::own(StatusCode::REQUEST_TIMEOUT, "the client has left")),
                () = tokio::time::sleep_until(due), if keeps_alive => {}
                done = &mut work => return Ok(done),
            }
            self.open(HeaderMap::new());
            self.emitter.keep_alive();
            self.flush().await;
        }
    }

    pub async fn finish(mut self, response: Value) {
        self.emitter.finish(response);
        self.flush().await;
    }

    pub async fn fail(mut self, failure: Failure, protocol: Protocol) {
        // Codex compacts only when a stream tells it of the overflow, as OpenAI's does.
        if protocol == Protocol::Responses && failure.error.kind == ErrorKind::ContextFull {
            self.open(HeaderMap::new());
        }
        match self.unopened.take() {
            Some(Unopened { response, .. }) => drop(response.send(failure.response(protocol))),
            None => {
                self.emitter.fail(failure.event(protocol));
                self.flush().await;
            }
        }
    }
}

/// Waits for `work` on behalf of a client that may be streaming.
pub(crate) async fn wait<T>(
    stream: &mut Option<Stream>,
    work: impl Future<Output = T>,
) -> Result<T, Failure> {
    match stream {
        Some(stream) => stream.wait(work, true).await,
        None => Ok(work.await),
    }
}
