//! What can go wrong, in words that a user can act on.

use std::path::{Path, PathBuf};

/// A failure to load a model or to answer a request.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The prompt leaves no room for a reply.
    #[error("the prompt has {prompt_tokens} tokens, but the model's context holds {limit}")]
    ContextFull { prompt_tokens: usize, limit: usize },
    /// The request is not a Chat Completions request that can be answered.
    #[error("bad request: {0}")]
    BadRequest(String),
    /// The repository, folder or one of its files is missing or off limits.
    #[error("{0}")]
    NotFound(String),
    /// The model is of a kind that this engine does not run.
    #[error("unsupported model: {0}")]
    Unsupported(String),
    /// The hub could not be reached, or sent the wrong bytes.
    #[error("download failed: {0}")]
    Download(String),
    /// The model's files are damaged or do not agree with each other.
    #[error("bad model files: {0}")]
    Weights(String),
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        path: PathBuf,
        cause: std::io::Error,
    },
    /// An environment variable has a value that makes no sense.
    #[error("{0}")]
    Setting(String),
    /// The model failed while it computed a reply.
    #[error("inference failed: {0}")]
    Inference(String),
    /// The engine's thread has ended.
    #[error("the embedded model has stopped")]
    Stopped,
}

impl Error {
    /// For `map_err`: names the file that an IO error is about.
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Error + '_ {
        move |cause| Error::Io {
            path: path.to_owned(),
            cause,
        }
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Error {
        Error::Inference(error.to_string())
    }
}

/// An error with all its causes. The reason for a network fault (a certificate, a refusal, a time-out) comes last.
pub fn causes(error: &dyn std::error::Error) -> String {
    let mut causes: Vec<_> = std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect();
    causes.dedup();
    causes.join(": ")
}
