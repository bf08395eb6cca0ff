//! Errors, as each client expects to read them. An upstream's status, words and `Retry-After` all get through.

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use snaffle_model::{Fault, ModelError};
use snaffle_wire::{ApiError, ErrorKind, Protocol, StreamError, decode_error, reported_status};

use crate::headers;

pub(crate) struct Failure {
    pub status: StatusCode,
    headers: Box<HeaderMap>,
    pub error: Box<ApiError>,
    /// The upstream's own body, and the protocol that it is in.
    original: Option<(Protocol, Bytes)>,
    /// What the model's side made of it, for a caller in this process.
    cause: Option<Box<ModelError>>,
}

impl Failure {
    pub fn own(status: StatusCode, message: impl std::fmt::Display) -> Self {
        let error = Box::new(ApiError::new(
            ErrorKind::Other,
            format!("snaffle: {message}"),
        ));
        Self {
            status,
            headers: Box::default(),
            error,
            original: None,
            cause: None,
        }
    }

    pub fn bad_request(message: impl std::fmt::Display) -> Self {
        Self::own(StatusCode::BAD_REQUEST, message)
    }

    pub fn bad_gateway(message: impl std::fmt::Display) -> Self {
        Self::own(StatusCode::BAD_GATEWAY, message)
    }

    pub fn overflow(message: impl std::fmt::Display) -> Self {
        Self {
            error: Box::new(ApiError::new(ErrorKind::ContextFull, &message)),
            ..Self::bad_request(message)
        }
    }

    /// An error that came under a status of 200.
    pub fn inside(protocol: Protocol, headers: HeaderMap, body: &Value) -> Self {
        let status = StatusCode::from_u16(reported_status(body)).unwrap_or(StatusCode::BAD_GATEWAY);
        // Only where the error is at the top would a client look for it.
        let is_usual = !body["error"].is_null();
        let mut failure = Self::relayed(protocol, status, headers, body.to_string().into());
        if !is_usual {
            failure.original = Some((
                protocol,
                protocol
                    .write_error(status.as_u16(), &failure.error)
                    .to_string()
                    .into(),
            ));
        }
        failure
    }

    /// Gives a full context the status and the words on which a client compacts, where the upstream has used others.
    pub fn with_usual_overflow(mut self) -> Self {
        if self.error.kind == ErrorKind::ContextFull {
            self.status = StatusCode::BAD_REQUEST;
            self.original.take_if(|(protocol, body)| {
                !protocol.words_overflow(&serde_json::from_slice(body).unwrap_or_default())
            });
        }
        self
    }

    pub fn relayed(
        protocol: Protocol,
        status: StatusCode,
        headers: HeaderMap,
        body: Bytes,
    ) -> Self {
        let error = Box::new(decode_error(&String::from_utf8_lossy(&body)));
        Self {
            status,
            headers: Box::new(headers),
            error,
            original: Some((protocol, body)),
            cause: None,
        }
    }

    pub fn caused_by(self, cause: Option<ModelError>) -> Self {
        Self {
            cause: cause.map(Box::new),
            ..self
        }
    }

    /// The upstream itself said no.
    pub fn is_refusal(&self) -> bool {
        self.original.is_some()
    }

    pub fn in_stream(protocol: Protocol, error: StreamError) -> Self {
        match error {
            StreamError::Reported(event) => Self::inside(protocol, HeaderMap::new(), &event),
            StreamError::Broken(cause) => {
                Self::bad_gateway(format!("the upstream broke off: {cause}"))
            }
        }
    }

    fn original(&self, client: Protocol) -> Option<&Bytes> {
        self.original
            .as_ref()
            .filter(|(protocol, _)| *protocol == client)
            .map(|(_, body)| body)
    }

    /// For a stream that has begun.
    pub fn event(&self, client: Protocol) -> Value {
        let original = self
            .original(client)
            .and_then(|body| serde_json::from_slice::<Value>(body).ok());
        let is_sound = |event: &Value| {
            event["error"].is_object() && (client != Protocol::Messages || event["type"] == "error")
        };
        original
            .filter(is_sound)
            .unwrap_or_else(|| client.write_error(self.status.as_u16(), &self.error))
    }

    pub fn response(self, client: Protocol) -> Response {
        let mut headers = (*self.headers).clone();
        let body = self.original(client).cloned().unwrap_or_else(|| {
            headers::set_type(&mut headers, "application/json");
            client
                .write_error(self.status.as_u16(), &self.error)
                .to_string()
                .into()
        });
        (self.status, headers, body).into_response()
    }
}

impl From<ModelError> for Failure {
    fn from(cause: ModelError) -> Self {
        let failure = match &cause {
            ModelError::ContextFull => Self::overflow(&cause),
            ModelError::Refused(fault) => Self::bad_request(fault),
            other => Self::bad_gateway(other),
        };
        failure.caused_by(Some(cause))
    }
}

impl From<Failure> for ModelError {
    fn from(failure: Failure) -> Self {
        match failure.cause {
            Some(cause) => *cause,
            None if failure.error.kind == ErrorKind::ContextFull => Self::ContextFull,
            None if failure.error.kind == ErrorKind::Unparsed => {
                Self::Unparsed(Fault::new(failure.error.message))
            }
            None => Self::Failed(Fault::new(failure.error.message)),
        }
    }
}
