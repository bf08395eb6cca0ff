//! Which request goes where.

use std::sync::Arc;
use std::time::Instant;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use snaffle_core::{Message, Steering, View};
use snaffle_model::Outgoing;
use snaffle_wire::{Protocol, parse_json};

use super::{access, azure, operations, outcome, oversize};
use crate::failure::Failure;
use crate::gateway::compact;
use crate::gateway::exchange::{Exchange, without_tags};
use crate::{MAX_BODY_BYTES, Shared, headers};

/// The path after `/v1`. Clients disagree on whether a base URL includes that.
fn route(path: &str) -> Option<&str> {
    path.strip_prefix("/v1")
        .map(|rest| rest.trim_start_matches("/v1"))
        .filter(|rest| rest.starts_with('/'))
}

fn protocol_of(path: &str) -> Protocol {
    let is_under =
        |protocol: &Protocol| route(path).is_some_and(|route| route.starts_with(protocol.path()));
    Protocol::ALL
        .into_iter()
        .find(is_under)
        .unwrap_or(Protocol::Chat)
}

/// Stands in front of every route.
pub(crate) async fn guard(
    State(proxy): State<Arc<Shared>>,
    mut request: Request,
    next: Next,
) -> Response {
    let origin = request.headers().get("origin").cloned();
    let is_preflight = request.method() == Method::OPTIONS && origin.is_some();
    // A browser has no token. The report has a secret of its own.
    let is_open = is_preflight || ["/health", "/report"].contains(&request.uri().path());
    if let Err(failure) = access::admit(&proxy.settings, request.headers_mut(), is_open) {
        return failure.response(protocol_of(request.uri().path()));
    }
    let asked = request
        .headers()
        .get("access-control-request-headers")
        .cloned();
    let mut response = if is_preflight {
        StatusCode::NO_CONTENT.into_response()
    } else {
        next.run(request).await
    };
    if let Some(origin) = origin {
        response
            .headers_mut()
            .insert("access-control-allow-origin", origin);
        response.headers_mut().insert(
            "access-control-allow-headers",
            asked.unwrap_or(HeaderValue::from_static("*")),
        );
    }
    response
}

pub(crate) async fn dispatch(State(proxy): State<Arc<Shared>>, mut request: Request) -> Response {
    azure::rewrite_path(
        &mut request,
        &proxy.settings.deployment.model.info().location,
    );
    let protocol = protocol_of(request.uri().path());
    answer(proxy, protocol, request)
        .await
        .unwrap_or_else(|failure| failure.response(protocol))
}

async fn answer(
    proxy: Arc<Shared>,
    protocol: Protocol,
    request: Request,
) -> Result<Response, Failure> {
    let (arrived, (head, body)) = (Instant::now(), request.into_parts());
    let Some(route) = route(head.uri.path()) else {
        return match head.uri.path() {
            "/health" => Ok(Json(
                json!({"status": "ok", "store_fails": proxy.metrics.store_fails()}),
            )
            .into_response()),
            "/metrics" => Ok((
                [("content-type", "text/plain; version=0.0.4")],
                proxy.metrics.render(),
            )
                .into_response()),
            "/" => Ok("Snaffle is running. Point an agent at /v1.\n".into_response()),
            _ => Err(Failure::own(
                StatusCode::NOT_FOUND,
                "there is no such route; the base URL ends in /v1",
            )),
        };
    };
    if headers::text(&head.headers, "upgrade")
        .is_some_and(|upgrade| upgrade.eq_ignore_ascii_case("websocket"))
    {
        // On this status Codex falls back to HTTP at once.
        return Err(Failure::own(
            StatusCode::UPGRADE_REQUIRED,
            "there is no WebSocket here; post the request over HTTP",
        ));
    }
    let too_large = || {
        Failure::own(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is over {MAX_BODY_BYTES} bytes, or was cut short"),
        )
    };
    if headers::text(&head.headers, "content-length").and_then(|length| length.parse().ok())
        > Some(MAX_BODY_BYTES)
    {
        return Err(too_large());
    }
    let bytes = axum::body::to_bytes(body, MAX_BODY_BYTES)
        .await
        .map_err(|_| too_large())?;
    let query = head
        .uri
        .query()
        .map(|query| format!("?{query}"))
        .unwrap_or_default();
    if route.starts_with(protocol.path()) && oversize::has_too_many_values(&bytes) {
        let body = oversize::unread_body(&proxy, protocol, bytes)?;
        return forward(&proxy, &head, format!("{route}{query}"), body).await;
    }
    let bytes = azure::with_model(&head, bytes);
    let proxy = choose_gateway(proxy, Protocol::at(route).is_some(), &bytes)?;
    match route.trim_end_matches('/') {
        "/snaffle/lessons" => Ok(Json(proxy.settings.deployment.lessons.report()).into_response()),
        "/snaffle/canary" if head.method == Method::GET => operations::canary(proxy).await,
        "/snaffle/shadow" if head.method == Method::GET => operations::shadow(proxy).await,
        "/snaffle/reload" if head.method == Method::POST => operations::reload(proxy).await,
        _ if head.method != Method::POST => {
            forward_unread(&proxy, &head, route, &query, bytes).await
        }
        "/snaffle/outcome" => outcome::receive(proxy, &head.headers, &bytes).await,
        "/messages/count_tokens" if !proxy.settings.deployment.model.info().speaks(protocol) => {
            count_tokens(&proxy, &without_tags(bytes).0)
        }
        "/responses/compact" if !proxy.settings.deployment.model.info().speaks(protocol) => {
            compact(proxy, head.headers, &bytes).await
        }
        "/messages/count_tokens" | "/responses/input_tokens" | "/responses/compact" => {
            forward_unread(
                &proxy,
                &head,
                route,
                &query,
                for_deployed_model(&proxy, bytes),
            )
            .await
        }
        route if route == protocol.path() => {
            let read = Exchange::read(
                proxy.clone(),
                protocol,
                head.headers.clone(),
                query.clone(),
                bytes,
            )
            .await;
            if let (Err(failure), Some(on_refusal)) = (&read, &proxy.settings.on_refusal) {
                on_refusal(&failure.error.message);
            }
            let exchange = read?;
            let response = match exchange.as_plain() {
                Some(bytes) => exchange.forward(bytes).await?,
                None => exchange.respond().await,
            };
            proxy.metrics.add(
                "requests_total",
                &[
                    ("protocol", protocol.name()),
                    ("status", response.status().as_str()),
                ],
                1,
            );
            proxy.metrics.observe(
                "request_seconds",
                &[("protocol", protocol.name())],
                arrived.elapsed(),
            );
            Ok(response)
        }
        _ => forward_unread(&proxy, &head, route, &query, bytes).await,
    }
}

fn choose_gateway(
    own: Arc<Shared>,
    asks_for_reply: bool,
    bytes: &[u8],
) -> Result<Arc<Shared>, Failure> {
    let Some(router) = &own.settings.router else {
        return Ok(own);
    };
    let body = parse_json(bytes).unwrap_or_default();
    let Some(model) = body["model"].as_str() else {
        return Ok(own);
    };
    let other = router(model, asks_for_reply).map_err(Failure::bad_request)?;
    Ok(other.map_or(own, |gateway| gateway.0))
}

/// Tokens are counted for the model that will answer.
fn for_deployed_model(proxy: &Shared, bytes: Bytes) -> Bytes {
    let Some(name) = &proxy.settings.deployment.model_name else {
        return bytes;
    };
    let Ok(Value::Object(mut body)) = parse_json(&bytes) else {
        return bytes;
    };
    body.insert("model".into(), name.as_str().into());
    Value::Object(body).to_string().into()
}

/// Forwards a request to a route that Snaffle does not read.
async fn forward_unread(
    proxy: &Shared,
    head: &Parts,
    route: &str,
    query: &str,
    body: Bytes,
) -> Result<Response, Failure> {
    proxy.check_route(&head.method, route)?;
    // An upload is the user's file, and must arrive as it is.
    let is_json = body.trim_ascii_start().starts_with(b"{");
    let body = if is_json { without_tags(body).0 } else { body };
    forward(proxy, head, format!("{route}{query}"), body).await
}

async fn forward(
    proxy: &Shared,
    head: &Parts,
    path: String,
    body: Bytes,
) -> Result<Response, Failure> {
    let model = &proxy.settings.deployment.model;
    let headers = headers::forwarded(&head.headers, model.info());
    let outgoing = Outgoing {
        method: head.method.clone(),
        path,
        headers,
        body,
        steering: Steering::default(),
    };
    let mut response = model.send(outgoing).await?;
    *response.headers_mut() = headers::passed(response.headers());
    *response.version_mut() = head.version;
    Ok(response)
}

fn count_tokens(proxy: &Shared, bytes: &[u8]) -> Result<Response, Failure> {
    let read =
        |body| snaffle_wire::Request::read(Protocol::Messages, body)?.translate(Protocol::Chat);
    let request = parse_json(bytes)
        .and_then(read)
        .map_err(Failure::bad_request)?;
    let estimate = || {
        let preamble = View::new(request.system(), request.tools().to_vec(), Vec::new())
            .estimate_preamble_tokens();
        preamble
            + request
                .messages()
                .map(Message::estimate_tokens)
                .sum::<u64>()
    };
    Ok(Json(
        json!({"input_tokens": proxy.settings.deployment.model.count_tokens(request.body()).unwrap_or_else(estimate)}),
    )
    .into_response())
}
