//! The paths under which Azure OpenAI's clients post: `/openai/deployments/NAME/…`, `/openai/v1/…` and `/openai/…`.

use axum::body::Bytes;
use axum::extract::Request;
use axum::http::request::Parts;
use serde_json::Value;
use snaffle_wire::parse_json;

/// The deployment that a path has named.
#[derive(Clone)]
struct DeploymentName(String);

/// Moves such a request under `/v1`. `upstream` is the base URL that it will go to.
pub(super) fn rewrite_path(request: &mut Request, upstream: &str) {
    let uri = request.uri().clone();
    let Some(mut route) = uri.path().strip_prefix("/openai/") else {
        return;
    };
    if let Some((name, rest)) = route
        .strip_prefix("deployments/")
        .and_then(|rest| rest.split_once('/'))
    {
        request
            .extensions_mut()
            .insert(DeploymentName(name.to_owned()));
        route = rest;
    }
    // Only Azure's dated API wants its version, and other servers may refuse it.
    let is_dated = upstream.contains("/openai/deployments/") || upstream.ends_with("/openai");
    let pairs = uri.query().into_iter().flat_map(|query| query.split('&'));
    let query: Vec<&str> = pairs
        .filter(|pair| is_dated || !pair.starts_with("api-version="))
        .collect();
    let separator = if query.is_empty() { "" } else { "?" };
    if let Ok(moved) = format!("/v1/{route}{separator}{}", query.join("&")).parse() {
        *request.uri_mut() = moved;
    }
}

/// A body that names no model asks for the deployment in its path.
pub(super) fn with_model(head: &Parts, bytes: Bytes) -> Bytes {
    let Some(DeploymentName(name)) = head.extensions.get() else {
        return bytes;
    };
    match parse_json(&bytes) {
        Ok(Value::Object(mut body)) if !body.contains_key("model") => {
            body.insert("model".into(), name.as_str().into());
            Value::Object(body).to_string().into()
        }
        _ => bytes,
    }
}
