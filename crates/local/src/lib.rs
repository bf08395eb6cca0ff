//! Snaffle's embedded language model: Chat Completions on the CPU, with no server.
//!
//! A request passes through `request` (checking), `prompt` (template and tools), `schedule`
//! (batching and the prefix cache), `model` (arithmetic), `decode` (choosing tokens) and `response`.
//! `encoder` is apart from all that: a small embedding model, which shares the downloader.

mod decode;
mod encoder;
mod engine;
mod error;
mod files;
mod model;
mod prompt;
mod request;
mod response;
mod schedule;
mod vocabulary;

pub use encoder::Encoder;
pub use engine::Engine;
pub use error::Error;
#[doc(hidden)]
pub use {error::causes, files::variable};

/// Settings for [`Engine::load`]. Start from the default, and set what you need.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Where downloads and quantised weights are kept. Default: `$SNAFFLE_CACHE`, else `snaffle`
    /// in the user's cache folder.
    pub cache_dir: Option<std::path::PathBuf>,
    /// The hub's address. Default: `$HF_ENDPOINT`, else `https://huggingface.co`.
    pub hub: Option<String>,
    /// How long the hub may stay silent before an attempt fails. Default: `$HF_HUB_DOWNLOAD_TIMEOUT`
    /// seconds, else a minute.
    pub stall_timeout: Option<std::time::Duration>,
    /// The most tokens in a prompt and its reply. The model and `cache_tokens` also limit it.
    pub context: Option<usize>,
    /// How many tokens' keys and values are kept. Default: what fits with the weights in
    /// `$SNAFFLE_MEMORY` GiB, else in 4.
    pub cache_tokens: Option<usize>,
    /// The most known tokens that one step computes. Default: 64, or 120 with `avx512`.
    pub batch_rows: Option<usize>,
    /// Whether greedy replies guess ahead from the prompt. It changes only speed. Default: true.
    pub speculate: Option<bool>,
    /// Whether to keep weights as whole bytes, where AVX-512 can multiply those. Batches are then
    /// faster, and a large model takes more memory. Default: whether `$SNAFFLE_AVX512` is 1.
    pub avx512: Option<bool>,
}

/// Runs slow work without holding up the async runtime.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| Error::Stopped)?
}
