//! `/responses/compact`, where the upstream does not speak Responses.

use std::sync::Arc;

use axum::Json;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use snaffle_wire::{Protocol, compaction, parse_json};

use crate::Shared;
use crate::failure::Failure;
use crate::gateway::exchange::Exchange;

pub(crate) async fn compact(
    proxy: Arc<Shared>,
    headers: HeaderMap,
    bytes: &[u8],
) -> Result<Response, Failure> {
    let body = parse_json(bytes).map_err(Failure::bad_request)?;
    let asked = compaction::request_for_summary(&body).to_string().into();
    let exchange =
        Exchange::read(proxy, Protocol::Responses, headers, String::new(), asked).await?;
    let ending = exchange.pass(&Default::default(), &mut None).await?;
    let summary = ending.reply.text.trim().to_owned();
    // The client would throw its conversation away for nothing.
    if summary.is_empty() {
        return Err(Failure::bad_gateway("the model wrote no summary"));
    }
    Ok(Json(compaction::compacted(
        &body,
        &exchange.response(ending),
        &summary,
    ))
    .into_response())
}
