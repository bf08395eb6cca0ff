//! Snaffle's embedded language model.

mod error;

pub use error::Error;
use serde_json::Value;
use std::path::PathBuf;

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    pub cache_dir: Option<PathBuf>,
    pub hub: Option<String>,
    pub context: Option<usize>,
}

#[derive(Clone)]
pub struct Engine {
    fingerprint: String,
}

impl Engine {
    pub async fn load(_repo_or_folder: &str, _options: Options) -> Result<Engine, Error> {
        Err(Error::Stopped)
    }
    pub async fn chat(&self, _request: &Value) -> Result<Value, Error> {
        Err(Error::Stopped)
    }
    pub async fn chat_streaming(
        &self,
        _request: &Value,
        _text: tokio::sync::mpsc::UnboundedSender<String>,
    ) -> Result<Value, Error> {
        Err(Error::Stopped)
    }
    pub fn count_tokens(&self, _request: &Value) -> Result<usize, Error> {
        Err(Error::Stopped)
    }
    pub fn render_prompt(&self, _request: &Value) -> Result<String, Error> {
        Err(Error::Stopped)
    }
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }
}
