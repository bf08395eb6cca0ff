//! Trying again after a passing fault, for callers that have no client to leave that to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::IntoResponse;
use serde_json::Value;
use snaffle_wire::adapt::blames_request;
use snaffle_wire::{
    Assembler, ErrorKind, Protocol, StreamError, decode_error, parse_json, reported_error,
    reported_status,
};

use crate::{
    Fault, MAX_BODY_BYTES, Model, ModelError, Outgoing, Response, Wrapper, backoff, root_cause,
};

const URL_HINT: &str =
    "check that the server is running, and that the base URL is right; it usually ends in /v1";

/// A response that has been read to its end.
#[derive(Clone, Debug)]
pub struct WholeResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl WholeResponse {
    pub async fn read(response: Response) -> Result<Self, ModelError> {
        let (head, body) = response.into_parts();
        // A stream repeats its envelope in every event.
        let read = axum::body::to_bytes(body, 2 * MAX_BODY_BYTES).await;
        let body = read.map_err(|error| {
            ModelError::Broken(Fault::new(format!(
                "the server's answer cannot be read: {}",
                root_cause(&error)
            )))
        })?;
        Ok(Self {
            status: head.status,
            headers: head.headers,
            body,
        })
    }

    pub fn content_type(&self) -> &str {
        self.headers
            .get("content-type")
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    }

    /// The body as JSON. A stream is put together.
    pub fn to_json(&self, protocol: Protocol) -> Result<Value, StreamError> {
        if self.content_type().contains("event-stream") {
            return Assembler::whole(protocol, &self.body);
        }
        let body = parse_json(&self.body)?;
        if reported_error(&body).is_none() {
            Ok(body)
        } else {
            Err(StreamError::Reported(body))
        }
    }

    pub fn into_response(self) -> Response {
        (self.status, self.headers, self.body).into_response()
    }
}

/// A model whose requests for a reply are sent again, unchanged, after a passing fault.
///
/// It reads each reply to its end first, so that a broken stream can be tried again too. A response that holds no
/// reply is handed on as it came, with the [`ModelError`] that it amounts to among its extensions.
pub struct Retry {
    inner: Arc<dyn Model>,
    /// Until the server has answered once, not reaching it means a wrong URL and not an outage.
    has_answered: AtomicBool,
}

/// What to make of an attempt that gave no reply.
enum Judgement {
    TryAgain {
        fault: Fault,
        asked_wait: Option<Duration>,
    },
    GiveUp(ModelError),
}

impl Retry {
    pub fn around(inner: Arc<dyn Model>) -> Arc<dyn Model> {
        Arc::new(Self {
            inner,
            has_answered: AtomicBool::new(false),
        })
    }

    fn fault(&self, what: &str, words: &str) -> Fault {
        let info = self.inner.info();
        let separator = if words.is_empty() { "" } else { ": " };
        Fault::new(format!(
            "the server at {} {what}{separator}{}",
            info.location,
            info.quote(words)
        ))
    }

    fn wrong_url_or_outage(&self, fault: Fault) -> Judgement {
        if self.has_answered.load(Relaxed) {
            Judgement::TryAgain {
                fault,
                asked_wait: None,
            }
        } else {
            Judgement::GiveUp(ModelError::Fatal(fault.with_hint(URL_HINT)))
        }
    }

    fn judge_error(&self, error: ModelError) -> Judgement {
        match error {
            ModelError::Unreachable(fault) => self.wrong_url_or_outage(fault),
            ModelError::Broken(fault) => Judgement::TryAgain {
                fault,
                asked_wait: None,
            },
            other => Judgement::GiveUp(other),
        }
    }

    /// `None` for a response that holds a reply.
    fn judge_response(&self, protocol: Protocol, response: &WholeResponse) -> Option<Judgement> {
        let text = || String::from_utf8_lossy(&response.body);
        if !response.status.is_success() {
            return Some(self.judge_refusal(response.status, &response.headers, &text()));
        }
        match response.to_json(protocol) {
            Ok(body) if protocol.read_response(&body, None).is_ok() => None,
            Err(StreamError::Reported(event)) => {
                let status = StatusCode::from_u16(reported_status(&event))
                    .unwrap_or(StatusCode::BAD_GATEWAY);
                Some(self.judge_refusal(status, &response.headers, &event.to_string()))
            }
            Err(StreamError::Broken(cause)) if response.content_type().contains("event-stream") => {
                Some(Judgement::TryAgain {
                    fault: self.fault("broke off", &cause.to_string()),
                    asked_wait: None,
                })
            }
            _ => Some(self.wrong_url_or_outage(
                self.fault(&format!("did not answer in {}", protocol.name()), &text()),
            )),
        }
    }

    fn judge_refusal(&self, status: StatusCode, headers: &HeaderMap, body: &str) -> Judgement {
        let info = self.inner.info();
        let error = decode_error(body);
        let fault = self.fault(&format!("answered {status}"), &error.message);
        let hint = match (error.kind, status.as_u16()) {
            (ErrorKind::Unparsed, _) => return Judgement::GiveUp(ModelError::Unparsed(fault)),
            (ErrorKind::ContextFull, _) => return Judgement::GiveUp(ModelError::ContextFull),
            (_, 401 | 403) => info.key_hint.clone(),
            (ErrorKind::UnknownModel, _) => {
                format!("check that the model is listed at {}/models", info.location)
            }
            (ErrorKind::OutOfQuota, _) | (_, 402) => {
                "once the account has credit, the same command resumes".into()
            }
            // The gateway may find another way to ask.
            (_, 404 | 500..=502) if blames_request(&error) => {
                return Judgement::GiveUp(ModelError::Refused(fault));
            }
            (_, 300..=399 | 404 | 405 | 501) if !self.has_answered.load(Relaxed) => {
                format!("{URL_HINT}. --upstream-api says what the server speaks")
            }
            _ if backoff::is_transient(status) => {
                return Judgement::TryAgain {
                    fault,
                    asked_wait: backoff::asked_wait(headers),
                };
            }
            _ => return Judgement::GiveUp(ModelError::Refused(fault)),
        };
        Judgement::GiveUp(ModelError::Fatal(fault.with_hint(hint)))
    }

    async fn attempt(&self, request: Outgoing) -> Result<WholeResponse, ModelError> {
        WholeResponse::read(self.inner.send(request).await?).await
    }
}

#[async_trait]
impl Wrapper for Retry {
    fn inner(&self) -> &dyn Model {
        self.inner.as_ref()
    }

    async fn handle(&self, request: Outgoing) -> Result<Response, ModelError> {
        let Some(protocol) = request.protocol() else {
            return self.inner.send(request).await;
        };
        let mut retries = 0;
        let (response, error) = loop {
            let (response, judgement) = match self.attempt(request.clone()).await {
                Err(error) => (None, self.judge_error(error)),
                Ok(response) => match self.judge_response(protocol, &response) {
                    Some(judgement) => (Some(response), judgement),
                    None => {
                        self.has_answered.store(true, Relaxed);
                        return Ok(response.into_response());
                    }
                },
            };
            match judgement {
                Judgement::GiveUp(error) => break (response, error),
                Judgement::TryAgain { fault, asked_wait } => {
                    match backoff::next_wait(retries, asked_wait) {
                        Some(wait) => tokio::time::sleep(wait).await,
                        None => break (response, ModelError::Failed(fault)),
                    }
                }
            }
            retries += 1;
        };
        let Some(response) = response else {
            return Err(error);
        };
        let mut response = response.into_response();
        // The OpenAI and Anthropic SDKs would otherwise begin their own retries.
        response
            .headers_mut()
            .insert("x-should-retry", HeaderValue::from_static("false"));
        response.extensions_mut().insert(error);
        Ok(response)
    }
}
