//! Which headers cross the proxy, and what it reads from them.

use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue};

/// They describe one connection or one encoding of the body, or are meant for the proxy.
const LOCAL: [&str; 14] = [
    "accept-encoding",
    "connection",
    "content-length",
    "cookie",
    "expect",
    "host",
    "keep-alive",
    "origin",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
const SESSION: [&str; 4] = ["x-snaffle-session", "x-claude-code-session-id", "session-id", "session_id"];
const AGENT: [&str; 2] = ["x-snaffle-agent", "x-claude-code-agent-id"];
pub(crate) const KEYS: [&str; 3] = ["authorization", "x-api-key", "api-key"];
pub(crate) const EPISODE: &str = "x-snaffle-episode";

pub(crate) fn text<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok()
}

pub(crate) fn session(headers: &HeaderMap) -> Option<&str> {
    SESSION.iter().find_map(|name| text(headers, name))
}

pub(crate) fn agent(headers: &HeaderMap) -> &str {
    AGENT.iter().find_map(|name| text(headers, name)).unwrap_or_default()
}

/// The headers to pass on, in either direction.
pub(crate) fn passed(headers: &HeaderMap) -> HeaderMap {
    let crosses = |name: &str| !LOCAL.contains(&name) && !name.starts_with("x-snaffle-");
    headers
        .iter()
        .filter(|(name, _)| crosses(name.as_str()))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// The same for an upstream of another protocol, which wants its key as a bearer token.
pub(crate) fn translated(headers: &HeaderMap) -> HeaderMap {
    let mut headers = passed(headers);
    headers.remove("anthropic-version");
    headers.remove("anthropic-beta");
    if let Some(key) = headers.remove("x-api-key").filter(|_| !headers.contains_key(AUTHORIZATION))
        && let Ok(bearer) = HeaderValue::from_bytes(&[b"Bearer ", key.as_bytes()].concat())
    {
        headers.insert(AUTHORIZATION, bearer);
    }
    headers
}

pub(crate) fn set_type(headers: &mut HeaderMap, content_type: &'static str) {
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
}
