//! Models that stand in front of another.

use async_trait::async_trait;
use axum::http::HeaderMap;
use serde_json::Value;

use crate::{Abilities, Model, ModelError, ModelInfo, Outgoing, Response};

/// A [`Model`] that differs from the one inside it only in how a request is sent.
#[async_trait]
pub trait Wrapper: Send + Sync {
    fn inner(&self) -> &dyn Model;

    async fn handle(&self, request: Outgoing) -> Result<Response, ModelError>;
}

#[async_trait]
impl<W: Wrapper> Model for W {
    fn info(&self) -> &ModelInfo {
        self.inner().info()
    }

    async fn abilities(&self, name: &str, credentials: &HeaderMap) -> Abilities {
        self.inner().abilities(name, credentials).await
    }

    fn count_tokens(&self, body: &Value) -> Option<u64> {
        self.inner().count_tokens(body)
    }

    async fn render(&self, body: &Value, credentials: &HeaderMap) -> Option<String> {
        self.inner().render(body, credentials).await
    }

    async fn send(&self, request: Outgoing) -> Result<Response, ModelError> {
        self.handle(request).await
    }
}
