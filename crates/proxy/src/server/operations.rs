//! The routes by which a proxy's owner reloads it, and follows a candidate.

use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use crate::Shared;
use crate::failure::Failure;

type Status = Result<Option<Value>, snaffle_store::Error>;

fn unavailable(cause: impl ToString) -> Failure {
    Failure::own(StatusCode::SERVICE_UNAVAILABLE, cause.to_string())
}

pub(super) async fn reload(proxy: Arc<Shared>) -> Result<Response, Failure> {
    let log = proxy.settings.log.clone();
    match tokio::task::spawn_blocking(move || proxy.reload())
        .await
        .map_err(unavailable)?
    {
        Ok(versions) => {
            log(&format!("reloaded: {versions}"));
            Ok(Json(versions).into_response())
        }
        Err(cause) => {
            let message =
                format!("nothing was reloaded, and the old harness still serves: {cause}");
            log(&format!("error: {message}"));
            Err(Failure::bad_request(message))
        }
    }
}

pub(super) async fn canary(proxy: Arc<Shared>) -> Result<Response, Failure> {
    answer(
        move || proxy.canary_status(),
        "no canary runs here; see `serve --canary`",
    )
    .await
}

pub(super) async fn shadow(proxy: Arc<Shared>) -> Result<Response, Failure> {
    proxy.journal.flush().await;
    answer(
        move || proxy.shadow_status(),
        "no harness is in shadow here; see `serve --shadow`",
    )
    .await
}

async fn answer(
    read: impl FnOnce() -> Status + Send + 'static,
    absent: &str,
) -> Result<Response, Failure> {
    let status = tokio::task::spawn_blocking(read)
        .await
        .map_err(unavailable)?
        .map_err(unavailable)?;
    Ok(Json(status.ok_or_else(|| Failure::own(StatusCode::NOT_FOUND, absent))?).into_response())
}
