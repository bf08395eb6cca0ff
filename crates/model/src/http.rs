//! A model behind a server.

use std::net::IpAddr;
use std::time::Duration;

use async_trait::async_trait;
use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue};
use reqwest::{Client, ClientBuilder, Url};
use serde_json::Value;
use snaffle_wire::Protocol;

use crate::discovery::Discovery;
use crate::keys::{Credentials, provider_at};
use crate::{Abilities, Fault, Model, ModelError, ModelInfo, Outgoing, Response, digest, variable};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TIMEOUT_VARIABLE: &str = "SNAFFLE_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const ANTHROPIC_VERSION: &str = "2023-06-01";
/// Shorter secrets are placeholders such as "x", and hiding them would blot out ordinary words.
const MIN_SECRET_CHARS: usize = 6;

/// An HTTP client's settings for talking to `url`.
pub fn client_for(url: &Url) -> ClientBuilder {
    // This fails only if a provider is installed already.
    #[allow(deprecated, reason = "ring is the provider that builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A proxy would take a loopback address for its own.
    let builder = Client::builder().connect_timeout(CONNECT_TIMEOUT);
    if is_loopback(url.host_str().unwrap_or_default()) {
        builder.no_proxy()
    } else {
        builder
    }
}

pub fn is_loopback(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost")
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The innermost cause says the most, and holds no URL.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

/// How long a server may stay silent.
fn timeout() -> Result<Duration, Fault> {
    let Some(text) = variable(TIMEOUT_VARIABLE) else {
        return Ok(DEFAULT_TIMEOUT);
    };
    match text.parse::<u32>() {
        Ok(seconds @ 1..) => Ok(Duration::from_secs(seconds.into())),
        _ => Err(Fault::new(format!("{TIMEOUT_VARIABLE} is `{text}`"))
            .with_hint("set it to a whole number of seconds")),
    }
}

pub(crate) struct Http {
    info: ModelInfo,
    client: Client,
    base: Url,
    credentials: Credentials,
    /// The user's own, which replace any of the same name.
    extra_headers: HeaderMap,
    discovery: Discovery,
}

impl Http {
    pub fn new(
        base: Url,
        protocols: Vec<Protocol>,
        credentials: Credentials,
        extra_headers: HeaderMap,
    ) -> Result<Self, Fault> {
        // A redirect would carry the key to another host.
        let client = client_for(&base)
            .user_agent(concat!("snaffle/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .read_timeout(timeout()?)
            .build()
            .map_err(|error| Fault::new(format!("cannot set up an HTTP client: {error}")))?;

        let mut info = ModelInfo::new(
            format!("{}{}", base.origin().ascii_serialization(), base.path()),
            protocols,
        );
        info.key_hint.clone_from(&credentials.hint);
        info.secrets.extend(credentials.keys().cloned());
        info.secrets.extend(base.password().map(str::to_owned));
        info.secrets
            .extend(base.query_pairs().map(|(_, value)| value.into_owned()));
        let mut header_lines = String::new();
        for (name, value) in &extra_headers {
            let value = value.to_str().unwrap_or_default();
            info.secrets
                .push(value.trim_start_matches("Bearer ").to_owned());
            info.header_names.push(name.to_string());
            header_lines += &format!("{name}: {value}\n");
        }
        info.secrets
            .retain(|secret| secret.len() >= MIN_SECRET_CHARS);
        if !header_lines.is_empty() {
            info.headers_digest = digest(&header_lines);
        }
        let discovery = Discovery::new(client.clone(), &base, provider_at(&base).is_some());
        Ok(Self {
            info,
            client,
            base,
            credentials,
            extra_headers,
            discovery,
        })
    }

    fn url(&self, path_and_query: &str) -> Option<Url> {
        let (path, query) = path_and_query
            .split_once('?')
            .map_or((path_and_query, None), |(path, query)| (path, Some(query)));
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path()));
        // Azure's clients send an `api-version`, which the base URL may have too.
        let is_new = |pair: &&str| {
            !self
                .base
                .query_pairs()
                .any(|(name, _)| pair.split('=').next() == Some(&name))
        };
        let pairs = query
            .into_iter()
            .flat_map(|query| query.split('&'))
            .filter(is_new);
        let query: Vec<&str> = self.base.query().into_iter().chain(pairs).collect();
        url.set_query((!query.is_empty()).then(|| query.join("&")).as_deref());
        // Dot segments must not climb out of the base.
        url.path()
            .strip_prefix(self.base.path())?
            .starts_with('/')
            .then_some(url)
    }

    fn signed(&self, mut headers: HeaderMap) -> HeaderMap {
        self.credentials.sign(&mut headers);
        headers.extend(self.extra_headers.clone());
        headers
    }

    fn explain(&self, error: reqwest::Error) -> ModelError {
        let error = error.without_url();
        let fault = |what: &str| Fault::new(format!("the server at {} {what}", self.info.location));
        if error.is_connect() {
            ModelError::Unreachable(fault(&format!("cannot be reached: {}", root_cause(&error))))
        } else if error.is_timeout() {
            ModelError::Failed(fault(&format!(
                "did not answer in time: {TIMEOUT_VARIABLE} sets the limit"
            )))
        } else {
            ModelError::Broken(fault(&format!("broke off: {}", root_cause(&error))))
        }
    }
}

fn keys_in(headers: &HeaderMap) -> HeaderMap {
    let mut keys = HeaderMap::new();
    for name in ["authorization", "x-api-key"] {
        if let Some(key) = headers.get(name) {
            keys.insert(name, key.clone());
        }
    }
    keys
}

#[async_trait]
impl Model for Http {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn abilities(&self, name: &str, credentials: &HeaderMap) -> Abilities {
        if let Some(abilities) = self.discovery.recall(name) {
            return abilities;
        }
        self.discovery
            .ask(name, self.signed(keys_in(credentials)))
            .await
    }

    async fn render(&self, body: &Value, credentials: &HeaderMap) -> Option<String> {
        self.discovery
            .render(body, self.signed(keys_in(credentials)))
            .await
    }

    async fn send(&self, mut request: Outgoing) -> Result<Response, ModelError> {
        let url = self.url(&request.path);
        let url = url.ok_or_else(|| {
            ModelError::Refused(Fault::new("the path leaves the upstream's base URL"))
        })?;
        if self.info.protocols == [Protocol::Messages]
            || request.protocol() == Some(Protocol::Messages)
        {
            request
                .headers
                .entry("anthropic-version")
                .or_insert(HeaderValue::from_static(ANTHROPIC_VERSION));
        }
        // A query may hold a key.
        tracing::debug!(
            path = url.path(),
            bytes = request.body.len(),
            "asking the server"
        );
        let started = std::time::Instant::now();
        let sent = self
            .client
            .request(request.method, url)
            .headers(self.signed(request.headers))
            .body(request.body);
        let response = sent.send().await.map_err(|error| self.explain(error))?;
        tracing::debug!(status = response.status().as_u16(), after = ?started.elapsed(), "the server answers");
        Ok(axum::http::Response::from(response).map(Body::new))
    }
}
