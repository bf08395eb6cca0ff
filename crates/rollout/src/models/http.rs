//! Any server that speaks Chat Completions.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Client, Response, StatusCode, Url};
use serde_json::{Map, Value, json};
use snaffle_core::Reply;
use snaffle_wire::chat::{self, ErrorKind};

use super::{Model, ModelError, Request, backoff};
use crate::Fault;

const KEY_VARIABLES: [&str; 2] = ["SNAFFLE_API_KEY", "OPENAI_API_KEY"];
const TIMEOUT_VARIABLE: &str = "SNAFFLE_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_QUOTED_CHARS: usize = 400;
const URL_HINT: &str = "check that the server is running, and that the base URL is right; it usually ends in /v1";

pub(super) struct Http {
    name: String,
    client: Client,
    endpoint: Url,
    /// The base URL without user, password or query: the only form that is shown or stored.
    shown_url: String,
    /// Struck from whatever the server says, since some repeat a wrong key.
    secrets: Vec<String>,
    /// Until the server has answered once, not reaching it means a wrong URL and not an outage.
    has_answered: AtomicBool,
    /// The server refuses `max_tokens` and wants its newer name.
    renames_cap: AtomicBool,
}

/// Why one attempt gave no reply.
enum Setback {
    Transient { fault: Fault, asked_wait: Option<Duration> },
    Final(ModelError),
}

impl Setback {
    fn transient(fault: Fault) -> Self {
        Self::Transient { fault, asked_wait: None }
    }

    fn fatal(fault: Fault, hint: &str) -> Self {
        Self::Final(ModelError::Fatal(fault.with_hint(hint)))
    }
}

impl Http {
    pub(super) fn new(name: &str, base_url: &str) -> Result<Self, Fault> {
        let mut endpoint = Url::parse(base_url).map_err(|error| {
            Fault::new(format!("the model's base URL is not valid: {error}"))
                .with_hint("a base URL looks like http://localhost:11434/v1")
        })?;
        let base_path = endpoint.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
        endpoint.set_path(&format!("{base_path}/chat/completions"));

        let key = key();
        let in_url = endpoint.query_pairs().map(|(_, value)| value.into_owned());
        let secrets = key.iter().cloned().chain(endpoint.password().map(str::to_owned)).chain(in_url);
        Ok(Self {
            name: name.to_owned(),
            client: client(&endpoint, key.as_deref())?,
            shown_url: format!("{}{base_path}", endpoint.origin().ascii_serialization()),
            // Placeholder keys such as "x" would blot out ordinary words.
            secrets: secrets.filter(|secret| secret.len() >= 6).collect(),
            endpoint,
            has_answered: AtomicBool::new(false),
            renames_cap: AtomicBool::new(false),
        })
    }

    fn body(&self, request: &Request<'_>) -> Map<String, Value> {
        let mut body = request.chat_body(&self.name, true);
        if let (Some(choice), Some([only])) = (body.get_mut("tool_choice"), request.steering.allowed.as_deref()) {
            *choice = json!({"type": "function", "function": {"name": only.name}});
        }
        if self.renames_cap.load(Relaxed)
            && let Some(cap) = body.shift_remove("max_tokens")
        {
            body.insert("max_completion_tokens".into(), cap);
        }
        body
    }

    async fn attempt(&self, request: &Request<'_>) -> Result<Reply, Setback> {
        let body = self.body(request);
        let sent = self.client.post(self.endpoint.clone()).json(&body).send().await;
        let response = sent.map_err(|error| self.transport_setback(error))?;
        let (status, asked_wait) = (response.status(), backoff::asked_wait(response.headers()));
        let text = self.read_body(response).await?;

        let parsed: Value = serde_json::from_str(&text).unwrap_or_default();
        if !status.is_success() || !parsed["error"].is_null() {
            if status == StatusCode::BAD_REQUEST
                && body.contains_key("max_tokens")
                && parsed["error"]["code"] == "unsupported_parameter"
                && text.contains("max_completion_tokens")
            {
                self.renames_cap.store(true, Relaxed);
                return Box::pin(self.attempt(request)).await;
            }
            return Err(self.refusal_setback(status, asked_wait, &text));
        }
        let reply = chat::decode_response(&parsed, Some(request.sampling.max_tokens))
            .map_err(|_| self.wrong_url_or_outage(self.fault("did not answer with a chat completion", &text)))?;
        self.has_answered.store(true, Relaxed);
        Ok(reply)
    }

    async fn read_body(&self, mut response: Response) -> Result<String, Setback> {
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.transport_setback(error))? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_BODY_BYTES {
                let fault = self.fault("sent too much", &format!("over {MAX_BODY_BYTES} bytes"));
                return Err(Setback::Final(ModelError::Failed(fault)));
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn transport_setback(&self, error: reqwest::Error) -> Setback {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        if error.is_connect() || error.is_redirect() {
            self.wrong_url_or_outage(self.fault("cannot be reached", &cause))
        } else if error.is_timeout() {
            // Waiting as long again, several times over, would look like a hang.
            let fault = self.fault("did not answer in time", &format!("{TIMEOUT_VARIABLE} sets the limit"));
            Setback::Final(ModelError::Failed(fault))
        } else {
            Setback::transient(self.fault("broke off", &cause))
        }
    }

    fn wrong_url_or_outage(&self, fault: Fault) -> Setback {
        if self.has_answered.load(Relaxed) { Setback::transient(fault) } else { Setback::fatal(fault, URL_HINT) }
    }

    fn refusal_setback(&self, status: StatusCode, asked_wait: Option<Duration>, body: &str) -> Setback {
        let error = chat::decode_error(body);
        let fault = self.fault(&format!("answered {status}"), &error.message);
        match (error.kind, status.as_u16()) {
            (ErrorKind::ContextFull, _) => Setback::Final(ModelError::ContextFull),
            (_, 401 | 403) => Setback::fatal(fault, "put the server's key in SNAFFLE_API_KEY or OPENAI_API_KEY"),
            (ErrorKind::UnknownModel, _) => {
                Setback::fatal(fault, &format!("check that `{}` is listed at {}/models", self.name, self.shown_url))
            }
            (ErrorKind::OutOfQuota, _) | (_, 402) => {
                Setback::fatal(fault, "once the account has credit, the same command resumes")
            }
            (_, 300..=399 | 404 | 405 | 501) => Setback::fatal(fault, URL_HINT),
            _ if backoff::is_transient(status) => Setback::Transient { fault, asked_wait },
            _ => Setback::Final(ModelError::Failed(fault)),
        }
    }

    /// Quotes the server on one short line, without secrets or control characters.
    fn fault(&self, what: &str, detail: &str) -> Fault {
        let detail = self.secrets.iter().fold(detail.to_owned(), |detail, secret| detail.replace(secret, "[hidden]"));
        let detail: String =
            detail.chars().take(MAX_QUOTED_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
        let separator = if detail.is_empty() { "" } else { ": " };
        Fault::new(format!("the server at {} {what}{separator}{detail}", self.shown_url))
    }
}

fn client(endpoint: &Url, key: Option<&str>) -> Result<Client, Fault> {
    let mut headers = HeaderMap::new();
    if let Some(key) = key {
        let mut value = HeaderValue::from_str(&format!("Bearer {key}")).map_err(|_| {
            Fault::new("the API key holds characters that HTTP does not allow")
                .with_hint("check SNAFFLE_API_KEY and OPENAI_API_KEY")
        })?;
        value.set_sensitive(true);
        headers.insert(AUTHORIZATION, value);
    }
    snaffle_proxy::client_for(endpoint)
        .user_agent(concat!("snaffle/", env!("CARGO_PKG_VERSION")))
        .default_headers(headers)
        .timeout(timeout()?)
        .build()
        .map_err(|error| Fault::new(format!("cannot set up an HTTP client: {error}")))
}

pub(super) fn key() -> Option<String> {
    KEY_VARIABLES
        .into_iter()
        .find_map(|name| Some(std::env::var(name).ok()?.trim().to_owned()).filter(|key| !key.is_empty()))
}

pub(super) fn timeout() -> Result<Duration, Fault> {
    let Ok(text) = std::env::var(TIMEOUT_VARIABLE) else {
        return Ok(DEFAULT_TIMEOUT);
    };
    match text.trim().parse::<u32>() {
        Ok(seconds @ 1..) => Ok(Duration::from_secs(seconds.into())),
        _ => {
            Err(Fault::new(format!("{TIMEOUT_VARIABLE} is `{text}`")).with_hint("set it to a whole number of seconds"))
        }
    }
}

#[async_trait]
impl Model for Http {
    fn name(&self) -> &str {
        &self.name
    }

    fn fingerprint(&self) -> String {
        format!("{}@{}", self.name, self.shown_url)
    }

    async fn reply(&self, request: &Request<'_>) -> Result<Reply, ModelError> {
        let mut retries = 0;
        loop {
            match self.attempt(request).await {
                Ok(reply) => return Ok(reply),
                Err(Setback::Final(error)) => return Err(error),
                Err(Setback::Transient { fault, asked_wait }) => match backoff::next_wait(retries, asked_wait) {
                    Some(wait) => tokio::time::sleep(wait).await,
                    None => return Err(ModelError::Failed(fault)),
                },
            }
            retries += 1;
        }
    }
}
