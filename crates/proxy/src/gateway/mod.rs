//! One turn of a client, from its request to its reply.

mod attempt;
mod compaction;
mod context;
mod dropped_tools;
pub(crate) mod exchange;
mod guarding;
mod history;
mod inline_thought;
mod outlet;
mod plain;
mod prepare;
mod reading;
mod remedies;
mod shown;
mod stored_responses;
mod turn;
mod unparsed;

use std::sync::Arc;

use axum::http::HeaderMap;
use serde_json::Value;
use snaffle_core::{Reply, StopReason, Transcript};
use snaffle_model::ModelError;
use snaffle_wire::{DecodeError, Protocol, chat};

pub(crate) use self::compaction::compact;
pub use self::context::HOW_TO_RAISE;
use self::exchange::Exchange;
pub use self::exchange::MAX_TOOLS;
use crate::journal::Journal;
use crate::metrics::Metrics;
use crate::{Settings, Shared};

/// A deployment, and the episodes that it is in. Clones share them.
#[derive(Clone)]
pub struct Gateway(pub(crate) Arc<Shared>);

/// What a client in this process gets.
pub struct Turn {
    /// The body that a client would get over HTTP.
    pub response: Value,
    /// Why the harness ended the episode, if it did.
    pub stop: Option<StopReason>,
    /// The model's name in the server's own response.
    pub reported_model: String,
}

impl Turn {
    /// Reads the response to `request`.
    pub fn reply(&self, request: &Value) -> Result<Reply, DecodeError> {
        let cap = request["max_tokens"]
            .as_u64()
            .and_then(|cap| cap.try_into().ok());
        chat::decode_response(&self.response, cap)
    }
}

pub struct Conversation {
    pub transcript: Transcript,
    /// A retry or a fork starts with this many events that an earlier conversation has too.
    pub inherited: usize,
}

impl Gateway {
    pub fn new(settings: Settings) -> Self {
        let metrics = Arc::<Metrics>::default();
        for name in [
            "upstream_requests_total",
            "cold_starts_total",
            "store_failures_total",
        ] {
            metrics.add(name, &[], 0);
        }
        let serving = crate::release::Serving::new(settings.deployment.harness.clone());
        Self(Arc::new(Shared {
            serving,
            journal: Journal::new(&settings, &metrics),
            settings,
            metrics,
        }))
    }

    /// Answers a Chat Completions request as the server would, with no socket. `failed_calls` are the ids of the calls
    /// whose results are errors, for which that protocol has no field.
    pub async fn turn(&self, body: &Value, failed_calls: &[String]) -> Result<Turn, ModelError> {
        let exchange = self.exchange(body, failed_calls).await?;
        let mut ending = exchange.take_turn(&mut None).await?;
        let stop = ending.stop.take();
        let reported = ending
            .answer
            .as_ref()
            .and_then(|answer| answer.response["model"].as_str());
        let reported_model = reported.unwrap_or_default().to_owned();
        Ok(Turn {
            response: exchange.response(ending),
            stop,
            reported_model,
        })
    }

    /// Records the results that end a conversation, without asking the model what follows them.
    pub async fn finish(&self, body: &Value, failed_calls: &[String]) -> Result<(), ModelError> {
        Ok(self
            .exchange(body, failed_calls)
            .await?
            .take_last_messages()
            .await?)
    }

    async fn exchange(
        &self,
        body: &Value,
        failed_calls: &[String],
    ) -> Result<Exchange, ModelError> {
        let shared = self.0.clone();
        let bytes = body.to_string().into();
        let mut exchange = Exchange::read(
            shared,
            Protocol::Chat,
            HeaderMap::new(),
            String::new(),
            bytes,
        )
        .await?;
        exchange.is_in_process = true;
        exchange.flag_failures(failed_calls);
        Ok(exchange)
    }

    /// The sum of one of the counters at `/metrics`, over the series that have these labels.
    pub fn total(&self, counter: &str, labels: &[(&str, &str)]) -> usize {
        self.0.metrics.total(counter, labels) as usize
    }

    /// The conversations that are in memory, oldest first.
    pub fn conversations(&self) -> Vec<Conversation> {
        self.0.journal.conversations()
    }
}
