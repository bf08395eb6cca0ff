//! Errors, as each client expects to read them. An upstream's status, words and `Retry-After` all get through.

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use snaffle_wire::chat::{ApiError, ErrorKind, decode_error};
use snaffle_wire::{Protocol, StreamError};

use crate::headers;

pub(crate) struct Failure {
    pub status: StatusCode,
    headers: Box<HeaderMap>,
    pub error: ApiError,
    /// The upstream's own body, and the protocol that it is in.
    original: Option<(Protocol, Bytes)>,
}

impl Failure {
    pub fn own(status: StatusCode, message: impl std::fmt::Display) -> Self {
        let error = ApiError::new(ErrorKind::Other, format!("snaffle: {message}"));
        Self { status, headers: Box::default(), error, original: None }
    }

    pub fn bad_request(message: impl std::fmt::Display) -> Self {
        Self::own(StatusCode::BAD_REQUEST, message)
    }

    pub fn bad_gateway(message: impl std::fmt::Display) -> Self {
        Self::own(StatusCode::BAD_GATEWAY, message)
    }

    pub fn relayed(protocol: Protocol, status: StatusCode, headers: HeaderMap, body: Bytes) -> Self {
        let error = decode_error(&String::from_utf8_lossy(&body));
        Self { status, headers: Box::new(headers), error, original: Some((protocol, body)) }
    }

    pub fn in_stream(protocol: Protocol, error: StreamError) -> Self {
        match error {
            StreamError::Reported(event) => {
                Self::relayed(protocol, StatusCode::BAD_GATEWAY, HeaderMap::new(), event.to_string().into())
            }
            StreamError::Broken(cause) => Self::bad_gateway(format!("the upstream broke off: {cause}")),
        }
    }

    fn original(&self, client: Protocol) -> Option<&Bytes> {
        self.original.as_ref().filter(|(protocol, _)| *protocol == client).map(|(_, body)| body)
    }

    /// For a stream that has begun.
    pub fn event(&self, client: Protocol) -> Value {
        let original = self.original(client).and_then(|body| serde_json::from_slice::<Value>(body).ok());
        let is_sound =
            |event: &Value| event["error"].is_object() && (client != Protocol::Messages || event["type"] == "error");
        original.filter(is_sound).unwrap_or_else(|| client.write_error(self.status.as_u16(), &self.error))
    }

    pub fn response(self, client: Protocol) -> Response {
        let mut headers = (*self.headers).clone();
        let body = self.original(client).cloned().unwrap_or_else(|| {
            headers::set_type(&mut headers, "application/json");
            client.write_error(self.status.as_u16(), &self.error).to_string().into()
        });
        (self.status, headers, body).into_response()
    }
}
