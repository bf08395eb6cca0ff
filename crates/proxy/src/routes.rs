//! Which request goes where.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;
use snaffle_core::{Message, Steering, View};
use snaffle_wire::{Protocol, parse_json};

use crate::exchange::Exchange;
use crate::failure::Failure;
use crate::marks::session_hash;
use crate::{MAX_BODY_BYTES, Outgoing, Shared, access, headers};

/// The path after `/v1`. Clients disagree on whether a base URL includes that.
fn route(path: &str) -> Option<&str> {
    path.strip_prefix("/v1").map(|rest| rest.trim_start_matches("/v1")).filter(|rest| rest.starts_with('/'))
}

fn protocol_of(path: &str) -> Protocol {
    let is_under = |protocol: &Protocol| route(path).is_some_and(|route| route.starts_with(protocol.path()));
    Protocol::ALL.into_iter().find(is_under).unwrap_or(Protocol::Chat)
}

/// Stands in front of every route.
pub(crate) async fn guard(State(proxy): State<Arc<Shared>>, mut request: Request, next: Next) -> Response {
    let origin = request.headers().get("origin").cloned();
    let is_preflight = request.method() == Method::OPTIONS && origin.is_some();
    let is_open = is_preflight || request.uri().path() == "/health";
    if let Err(failure) = access::admit(&proxy.settings, request.headers_mut(), is_open) {
        return failure.response(protocol_of(request.uri().path()));
    }
    let asked = request.headers().get("access-control-request-headers").cloned();
    let mut response = if is_preflight { StatusCode::NO_CONTENT.into_response() } else { next.run(request).await };
    if let Some(origin) = origin {
        response.headers_mut().insert("access-control-allow-origin", origin);
        response.headers_mut().insert("access-control-allow-headers", asked.unwrap_or(HeaderValue::from_static("*")));
    }
    response
}

pub(crate) async fn dispatch(State(proxy): State<Arc<Shared>>, request: Request) -> Response {
    let protocol = protocol_of(request.uri().path());
    answer(proxy, protocol, request).await.unwrap_or_else(|failure| failure.response(protocol))
}

async fn answer(proxy: Arc<Shared>, protocol: Protocol, request: Request) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    let Some(route) = route(head.uri.path()) else {
        return match head.uri.path() {
            "/health" => Ok(Json(json!({"status": "ok", "store_fails": proxy.metrics.store_fails()})).into_response()),
            "/metrics" => Ok(([("content-type", "text/plain; version=0.0.4")], proxy.metrics.render()).into_response()),
            "/" => Ok("Snaffle is running. Point an agent at /v1.\n".into_response()),
            _ => Err(Failure::own(StatusCode::NOT_FOUND, "there is no such route; the base URL ends in /v1")),
        };
    };
    let too_large = || {
        Failure::own(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is over {MAX_BODY_BYTES} bytes, or was cut short"),
        )
    };
    if headers::text(&head.headers, "content-length").and_then(|length| length.parse().ok()) > Some(MAX_BODY_BYTES) {
        return Err(too_large());
    }
    let bytes = axum::body::to_bytes(body, MAX_BODY_BYTES).await.map_err(|_| too_large())?;
    let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    match route.trim_end_matches('/') {
        _ if head.method != Method::POST => forward(&proxy, &head, format!("{route}{query}"), bytes).await,
        "/snaffle/outcome" => outcome(&proxy, &bytes).await,
        "/messages/count_tokens" if !proxy.settings.backend.speaks(protocol) => count_tokens(&proxy, &bytes),
        route if route == protocol.path() => {
            let exchange = Exchange::read(proxy.clone(), protocol, head.headers.clone(), query.clone(), bytes)?;
            let response = match exchange.as_plain() {
                Some(bytes) => forward(&proxy, &head, format!("{route}{query}"), bytes).await?,
                None => exchange.respond().await,
            };
            proxy.metrics.add(
                "requests_total",
                &[("protocol", protocol.name()), ("status", response.status().as_str())],
                1,
            );
            Ok(response)
        }
        _ => forward(&proxy, &head, format!("{route}{query}"), bytes).await,
    }
}

async fn forward(proxy: &Shared, head: &Parts, path: String, body: Bytes) -> Result<Response, Failure> {
    let backend = &proxy.settings.backend;
    let headers = if backend.speaks(Protocol::Messages) {
        headers::passed(&head.headers)
    } else {
        headers::translated(&head.headers)
    };
    let outgoing = Outgoing { method: head.method.clone(), path, headers, body, steering: Steering::default() };
    let mut response = backend.send(outgoing).await.map_err(Failure::bad_gateway)?;
    *response.headers_mut() = headers::passed(response.headers());
    *response.version_mut() = head.version;
    Ok(response)
}

fn count_tokens(proxy: &Shared, bytes: &[u8]) -> Result<Response, Failure> {
    let read = |body| snaffle_wire::Request::read(Protocol::Messages, body)?.to_chat();
    let request = parse_json(bytes).and_then(read).map_err(Failure::bad_request)?;
    let estimate = || {
        let preamble = View::new(request.system(), request.tools().to_vec(), Vec::new()).estimate_preamble_tokens();
        preamble + request.messages().map(Message::estimate_tokens).sum::<u64>()
    };
    Ok(Json(json!({"input_tokens": proxy.settings.backend.count_tokens(request.body()).unwrap_or_else(estimate)}))
        .into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Outcome {
    episode: Option<String>,
    session: Option<String>,
    reward: f64,
}

async fn outcome(proxy: &Shared, bytes: &[u8]) -> Result<Response, Failure> {
    let Outcome { episode, session, reward } = serde_json::from_slice(bytes).map_err(Failure::bad_request)?;
    if !(0.0..=1.0).contains(&reward) || episode.is_some() == session.is_some() {
        return Err(Failure::bad_request("give a `reward` from 0 to 1, and either `episode` or `session`"));
    }
    let unavailable = |cause: String| Failure::own(StatusCode::SERVICE_UNAVAILABLE, cause);
    let store = proxy.settings.store.clone().ok_or_else(|| unavailable("the proxy has no store".into()))?;
    proxy.journal.flush().await;
    let work =
        move || store.reward_proxied(episode.as_deref(), session.as_deref().map(session_hash).as_deref(), reward);
    match tokio::task::spawn_blocking(work).await.map_err(|error| unavailable(error.to_string()))? {
        Ok(0) => Err(Failure::own(StatusCode::NOT_FOUND, "no episode has that name or session")),
        Ok(episodes) => Ok(Json(json!({"episodes": episodes})).into_response()),
        Err(error) => Err(unavailable(error.to_string())),
    }
}
