//! A control that does nothing. A task that it passes is too easy to measure anything.

use async_trait::async_trait;
use snaffle_core::Reply;

use super::{Model, ModelError, Request};

pub(super) struct Idle;

#[async_trait]
impl Model for Idle {
    fn name(&self) -> &str {
        "idle"
    }

    fn fingerprint(&self) -> String {
        "control:idle".into()
    }

    fn spec(&self) -> Option<&str> {
        Some("idle")
    }

    async fn reply(&self, _request: &Request<'_>) -> Result<Reply, ModelError> {
        Ok(Reply::text("I have nothing to add."))
    }
}
