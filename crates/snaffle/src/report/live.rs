//! The report as a route of `serve`.
//!
//! It shows every client's transcripts, so a client's token does not open it, and nor does an account on the machine.

use axum::Router;
use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use sha2::{Digest, Sha256};
use snaffle_store::Store;

#[derive(Clone)]
pub struct LiveReport {
    store: Store,
    /// The query that opens it. It is new at each start, and is never stored.
    query: String,
}

impl LiveReport {
    pub fn new(store: Store) -> Self {
        let mut random = [0; 16];
        getrandom::fill(&mut random).expect("the system has a source of randomness");
        Self {
            store,
            query: format!("key={:032x}", u128::from_le_bytes(random)),
        }
    }

    /// `address` is the server's, without a path.
    pub fn url(&self, address: &str) -> String {
        format!("{address}/report?{}", self.query)
    }

    pub fn into_router(self) -> Router {
        Router::new()
            .route("/report", axum::routing::get(answer))
            .with_state(self)
    }
}

async fn answer(State(report): State<LiveReport>, RawQuery(query): RawQuery) -> Response {
    // Comparing hashes takes no longer for a guess that is nearly right.
    if Sha256::digest(query.unwrap_or_default()) != Sha256::digest(&report.query) {
        return (
            StatusCode::FORBIDDEN,
            "Open the report by the address that `snaffle serve` printed.\n",
        )
            .into_response();
    }
    let page = tokio::task::spawn_blocking(move || super::page(&report.store, None)).await;
    match page.map_err(anyhow::Error::from).flatten() {
        Ok(page) => (
            [
                ("cache-control", "no-store"),
                ("referrer-policy", "no-referrer"),
            ],
            Html(page),
        )
            .into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
