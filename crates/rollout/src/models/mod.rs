//! What the runner needs from a model, and the models that Snaffle has.

mod backoff;
mod http;
mod idle;
mod local;
mod served;

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use snaffle_core::{Reply, Steering, View};

pub use self::served::{load_backend, load_upstream};
use crate::Fault;

/// A frozen model.
#[async_trait]
pub trait Model: Send + Sync {
    fn name(&self) -> &str;

    /// Changes whenever the replies might. Stored results are keyed on it, so it holds no secret.
    fn fingerprint(&self) -> String;

    /// The `--model` by which another machine loads it, if it is meant to.
    fn spec(&self) -> Option<&str> {
        None
    }

    async fn reply(&self, request: &Request<'_>) -> Result<Reply, ModelError>;
}

/// One question to a model.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub view: &'a View,
    pub steering: &'a Steering,
    pub sampling: Sampling,
}

/// How to draw a reply.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    pub temperature: f64,
    pub max_tokens: u32,
    /// Tells repeats of an episode apart, and seeds them.
    pub trial: u32,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { temperature: 0.0, max_tokens: 256, trial: 0 }
    }
}

/// Why a model gave no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The episode ends, and is scored as it stands.
    #[error("the conversation does not fit in the model's context")]
    ContextFull,
    /// This request failed; others may work.
    #[error(transparent)]
    Failed(Fault),
    /// No request can work, so the run ends.
    #[error(transparent)]
    Fatal(Fault),
}

/// Loads `local:REPO_OR_FOLDER`, `NAME@BASE_URL`, or the control `idle`.
pub async fn load_model(spec: &str) -> Result<Arc<dyn Model>, Fault> {
    if spec == "idle" {
        return Ok(Arc::new(idle::Idle));
    }
    if let Some(repo_or_folder) = spec.strip_prefix("local:") {
        return Ok(Arc::new(local::Local::load(repo_or_folder).await?));
    }
    let (name, base_url) = split_spec(spec)?;
    Ok(Arc::new(http::Http::new(name, base_url)?))
}

fn split_spec(spec: &str) -> Result<(&str, &str), Fault> {
    // Both the name and the URL may hold an `@` of their own.
    match ["@http://", "@https://"].iter().filter_map(|marker| spec.find(marker)).min() {
        Some(at) if at > 0 => Ok((&spec[..at], &spec[at + 1..])),
        _ => {
            // Whatever looks like an address may hold a password, so it is not repeated.
            let shown = if spec.contains(['@', '?']) { "that".to_owned() } else { format!("`{spec}`") };
            Err(Fault::new(format!("{shown} does not name a model"))
                .with_hint("write local:REPO_OR_FOLDER, or NAME@BASE_URL as in qwen3:4b@http://localhost:11434/v1"))
        }
    }
}

/// Greedy decoding would repeat a refused reply, so a retry is drawn at least this hot.
const RETRY_TEMPERATURE: f64 = 0.7;

impl Request<'_> {
    /// The Chat Completions body that every back end starts from.
    fn chat_body(&self, model: &str, sample_retry: bool) -> Map<String, Value> {
        let Sampling { temperature, max_tokens, trial } = self.sampling;
        let retry = self.steering.retry;
        let temperature = if retry > 0 && sample_retry { temperature.max(RETRY_TEMPERATURE) } else { temperature };
        // Distinct for each trial and retry in practice, and within what a signed 32-bit seed holds.
        let seed = trial.wrapping_add(retry.wrapping_mul(1_000_003)) & 0x7fff_ffff;

        let mut body = Map::from_iter([("model".to_owned(), model.into())]);
        body.extend(snaffle_wire::chat::encode_request(self.view));
        body.insert("temperature".into(), temperature.into());
        body.insert("max_tokens".into(), max_tokens.into());
        body.insert("seed".into(), seed.into());
        body.extend(self.steering.options.clone());
        if self.steering.must_call && !self.view.tools.is_empty() {
            body.insert("tool_choice".into(), "required".into());
        }
        body
    }
}
