//! Which headers cross the proxy, and what it reads from them.

use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue};
use snaffle_model::ModelInfo;
use snaffle_wire::Protocol;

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
const SESSION: [&str; 4] = [
    "x-snaffle-session",
    "x-claude-code-session-id",
    "session-id",
    "session_id",
];
const AGENT: [&str; 2] = ["x-snaffle-agent", "x-claude-code-agent-id"];
pub(crate) const KEYS: [&str; 3] = ["authorization", "x-api-key", "api-key"];
pub(crate) const EPISODE: &str = "x-snaffle-episode";
const REFUSAL: &str = "x-snaffle-refusal";
const MAX_CAUSE_CHARS: usize = 300;

pub(crate) fn text<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok()
}

pub(crate) fn session(headers: &HeaderMap) -> Option<&str> {
    SESSION.iter().find_map(|name| text(headers, name))
}

pub(crate) fn agent(headers: &HeaderMap) -> &str {
    AGENT
        .iter()
        .find_map(|name| text(headers, name))
        .unwrap_or_default()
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
    if let Some(key) = headers.remove("x-api-key")
        && !headers.contains_key(AUTHORIZATION)
        && let Ok(bearer) = HeaderValue::from_bytes(&[b"Bearer ", key.as_bytes()].concat())
    {
        headers.insert(AUTHORIZATION, bearer);
    }
    headers
}

/// The headers of a request that is forwarded unread.
pub(crate) fn forwarded(headers: &HeaderMap, upstream: &ModelInfo) -> HeaderMap {
    if upstream.speaks(Protocol::Messages) {
        passed(headers)
    } else {
        translated(headers)
    }
}

/// Messages wants its key in a header of its own.
pub(crate) fn bearer_as_api_key(headers: &mut HeaderMap) {
    if let Some(bearer) = headers.remove(AUTHORIZATION)
        && let Some(Ok(key)) = bearer
            .as_bytes()
            .strip_prefix(b"Bearer ")
            .map(HeaderValue::from_bytes)
    {
        headers.insert("x-api-key", key);
    }
}

pub(crate) fn set_type(headers: &mut HeaderMap, content_type: &'static str) {
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
}

/// Tells the agent, but not its user, why a reply is the harness's refusal.
pub(crate) fn set_refusal(headers: &mut HeaderMap, cause: Option<&str>) {
    let Some(cause) = cause else { return };
    let mut value = String::new();
    for letter in snaffle_core::shorten(cause.trim(), MAX_CAUSE_CHARS).chars() {
        if letter == ' ' || letter.is_ascii_graphic() {
            value.push(letter);
        } else {
            value.extend(letter.escape_default());
        }
    }
    headers.insert(
        REFUSAL,
        HeaderValue::from_str(&value).expect("it is printable ASCII"),
    );
}
