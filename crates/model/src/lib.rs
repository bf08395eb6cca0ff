//! The one way to reach a model. A [`Model`] takes a request as it goes over the wire, and gives the response.
//!
//! It does not change a conversation, and knows nothing of harnesses or episodes.

mod abilities;
pub mod backoff;
mod cache_folder;
mod digest;
mod discovery;
#[cfg(feature = "local")]
mod embedded;
mod fault;
mod http;
mod keys;
mod loader;
mod retry;
mod scripted;
mod spending;
mod wrapper;

use async_trait::async_trait;
use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue, Method};
pub use axum::response::Response;
use serde_json::Value;
use snaffle_core::Steering;
use snaffle_wire::Protocol;

pub use abilities::{Abilities, Identity, ServerKind, ToolSupport};
pub use cache_folder::cache_folder;
pub use digest::digest;
pub use fault::Fault;
pub use http::{client_for, is_loopback, root_cause};
pub use keys::{PLACEHOLDER_KEY, Role, key_variables, variable};
pub use loader::{Loaded, Loader};
pub use retry::{Retry, WholeResponse};
pub use scripted::{Question, Scripted};
pub use spending::{Charge, Meter, ModelSpent, Price, PriceList, Spent};
pub use wrapper::Wrapper;

/// The most bytes in a request, or in a response that is not streamed.
pub const MAX_BODY_BYTES: usize = 32 << 20;

/// A frozen model, or a server of several.
#[async_trait]
pub trait Model: Send + Sync {
    fn info(&self) -> &ModelInfo;

    /// What the server says of the model of this name. Asking costs no tokens. `credentials` are the client's headers.
    async fn abilities(&self, _name: &str, _credentials: &HeaderMap) -> Abilities {
        Abilities::default()
    }

    /// The exact length of a Chat Completions request's prompt, if it can tell.
    fn count_tokens(&self, _body: &Value) -> Option<u64> {
        None
    }

    /// The prompt that the server would make of a Chat Completions request, if it can show that without running the model.
    async fn render(&self, _body: &Value, _credentials: &HeaderMap) -> Option<String> {
        None
    }

    /// A server's refusal is a response like any other. Dropping the future, or the response, cancels the request.
    async fn send(&self, request: Outgoing) -> Result<Response, ModelError>;
}

/// What is known of a model before anything is asked of it.
#[derive(Clone)]
pub struct ModelInfo {
    /// Where it is, such as a base URL without credentials. It is shown and stored.
    pub location: String,
    pub protocols: Vec<Protocol>,
    /// The user's own headers, which go with each request.
    pub header_names: Vec<String>,
    /// A hash of their values, which may be secret.
    pub headers_digest: String,
    /// What to do when the server wants a key, or another one.
    pub key_hint: String,
    /// The `--model` by which another machine loads it, if it is meant to.
    pub spec: Option<String>,
    secrets: Vec<String>,
}

impl ModelInfo {
    pub fn new(location: impl Into<String>, protocols: Vec<Protocol>) -> Self {
        Self {
            location: location.into(),
            protocols,
            spec: None,
            header_names: Vec::new(),
            headers_digest: String::new(),
            key_hint: String::new(),
            secrets: Vec::new(),
        }
    }

    pub fn speaks(&self, protocol: Protocol) -> bool {
        self.protocols.contains(&protocol)
    }

    /// A server's words on one short line, without control characters or keys: some servers repeat a wrong key.
    pub fn quote(&self, words: &str) -> String {
        const MAX_CHARS: usize = 400;
        let mut words = words.to_owned();
        for secret in &self.secrets {
            words = words.replace(secret, "[hidden]");
        }
        snaffle_core::shorten(&words, MAX_CHARS).replace(char::is_control, " ")
    }
}

/// A request on its way to the model.
#[derive(Clone, Debug)]
pub struct Outgoing {
    pub method: Method,
    /// What follows the base URL, with any query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The constraints that no body can express. No server gets them.
    pub steering: Steering,
}

impl Outgoing {
    pub fn post(path: &str, body: &Value) -> Self {
        let headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let body = body.to_string().into();
        Self {
            method: Method::POST,
            path: path.to_owned(),
            headers,
            body,
            steering: Steering::default(),
        }
    }

    pub fn get(path: &str) -> Self {
        let (headers, body, steering) = Default::default();
        Self {
            method: Method::GET,
            path: path.to_owned(),
            headers,
            body,
            steering,
        }
    }

    /// The protocol in which it asks for a reply. `None` for any other route, such as embeddings.
    pub fn protocol(&self) -> Option<Protocol> {
        if self.method == Method::POST {
            Protocol::at(&self.path)
        } else {
            None
        }
    }
}

/// Why a model gave no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The episode ends, and is scored as it stands.
    #[error("the conversation does not fit in the model's context")]
    ContextFull,
    /// The server could not parse what the model wrote. That is the model's failure, and no fault of the server.
    #[error(transparent)]
    Unparsed(Fault),
    /// The server will not take this request, and may take others.
    #[error(transparent)]
    Refused(Fault),
    /// Nothing answers at the address.
    #[error(transparent)]
    Unreachable(Fault),
    /// The connection broke.
    #[error(transparent)]
    Broken(Fault),
    /// This request failed for a reason that has nothing to do with it, and trying again at once will not help.
    #[error(transparent)]
    Failed(Fault),
    /// No request can work, so the run ends.
    #[error(transparent)]
    Fatal(Fault),
}

impl From<ModelError> for Fault {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::ContextFull => Self::new(error),
            ModelError::Unparsed(fault)
            | ModelError::Refused(fault)
            | ModelError::Unreachable(fault)
            | ModelError::Broken(fault)
            | ModelError::Failed(fault)
            | ModelError::Fatal(fault) => fault,
        }
    }
}
