//! What is behind the proxy.

use std::net::IpAddr;
use std::time::Duration;

use async_trait::async_trait;
use axum::body::{Body, Bytes};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, Method};
use axum::response::Response;
use reqwest::{Client, ClientBuilder, Url};
use serde_json::Value;
use snaffle_core::Steering;
use snaffle_wire::Protocol;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A request on its way to the model's server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outgoing {
    pub method: Method,
    /// What follows the base URL, with any query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub steering: Steering,
}

impl Outgoing {
    pub(crate) fn chat(body: &Value) -> Self {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let (path, steering) = (Protocol::Chat.path().to_owned(), Steering::default());
        Self { method: Method::POST, path, headers, body: body.to_string().into(), steering }
    }
}

#[async_trait]
pub trait Backend: Send + Sync {
    fn speaks(&self, protocol: Protocol) -> bool {
        protocol == Protocol::Chat
    }

    /// It makes a retry differ by itself, from [`Outgoing::steering`], so the temperature can stay.
    fn steers(&self) -> bool {
        false
    }

    /// The exact length of a Chat Completions request's prompt, if it can tell.
    fn count_tokens(&self, _body: &Value) -> Option<u64> {
        None
    }

    /// Dropping the future, or the response, cancels the request. An error's text is shown to the client.
    async fn send(&self, request: Outgoing) -> Result<Response, String>;
}

/// An HTTP client's settings for talking to `url`.
pub fn client_for(url: &Url) -> ClientBuilder {
    // This fails only if a provider is installed already.
    #[allow(deprecated, reason = "ring is the provider that builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A proxy would take a loopback address for its own.
    let builder = Client::builder().connect_timeout(CONNECT_TIMEOUT);
    if is_loopback(url.host_str().unwrap_or_default()) { builder.no_proxy() } else { builder }
}

pub(crate) fn is_loopback(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// A server at a base URL.
pub struct Upstream {
    client: Client,
    base: Url,
    protocols: Vec<Protocol>,
    key: Option<String>,
}

impl Upstream {
    /// `key` replaces whatever key a client sends. The server may stay silent for `timeout`.
    pub fn new(
        base_url: &str,
        protocols: Vec<Protocol>,
        key: Option<String>,
        timeout: Duration,
    ) -> Result<Self, String> {
        let mut base = Url::parse(base_url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or("the upstream is not an http or https URL, such as http://localhost:11434/v1")?;
        let path = Protocol::ALL
            .iter()
            .fold(base.path().trim_end_matches('/'), |path, known| path.trim_end_matches(known.path()));
        let path = if path.is_empty() { "/v1" } else { path }.to_owned();
        base.set_path(&path);
        if key.as_deref().is_some_and(|key| HeaderValue::from_str(key).is_err()) {
            return Err("the API key holds characters that HTTP does not allow".into());
        }
        // A redirect would carry the client's key to another host.
        let client = client_for(&base).redirect(reqwest::redirect::Policy::none()).read_timeout(timeout).build();
        Ok(Self {
            client: client.map_err(|error| format!("cannot set up an HTTP client: {error}"))?,
            base,
            protocols,
            key,
        })
    }

    /// The base URL without user, password or query.
    pub fn shown_url(&self) -> String {
        format!("{}{}", self.base.origin().ascii_serialization(), self.base.path())
    }

    fn url(&self, path_and_query: &str) -> Option<Url> {
        let (path, query) =
            path_and_query.split_once('?').map_or((path_and_query, None), |(path, query)| (path, Some(query)));
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path()));
        let query: Vec<&str> = self.base.query().into_iter().chain(query).collect();
        url.set_query((!query.is_empty()).then(|| query.join("&")).as_deref());
        // Dot segments must not climb out of the base.
        url.path().strip_prefix(self.base.path())?.starts_with('/').then_some(url)
    }
}

#[async_trait]
impl Backend for Upstream {
    fn speaks(&self, protocol: Protocol) -> bool {
        self.protocols.contains(&protocol)
    }

    async fn send(&self, mut request: Outgoing) -> Result<Response, String> {
        let url = self.url(&request.path).ok_or("the path leaves the upstream's base URL")?;
        if let Some(key) = &self.key {
            let headers = &mut request.headers;
            headers.remove("x-api-key");
            headers.remove(AUTHORIZATION);
            let is_anthropic = headers.contains_key("anthropic-version");
            let (name, value) =
                if is_anthropic { ("x-api-key", key.clone()) } else { ("authorization", format!("Bearer {key}")) };
            headers.insert(name, HeaderValue::try_from(value).map_err(|error| error.to_string())?);
        }
        let sent = self.client.request(request.method, url).headers(request.headers).body(request.body).send().await;
        let response = sent.map_err(|error| {
            format!("the upstream at {} gave no answer: {}", self.shown_url(), root_cause(&error.without_url()))
        })?;
        Ok(axum::http::Response::from(response).map(Body::new))
    }
}

/// The innermost cause says the most, and holds no URL.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
