//! A sentence encoder of the BERT family, such as all-MiniLM-L6-v2: texts in, vectors of length one out.

mod bert;

use std::path::Path;

use tokenizers::{Tokenizer, TruncationParams};

use self::bert::Bert;
use crate::files::{self, Purpose};
use crate::{Error, Options};

pub(crate) use self::bert::Config;

/// Turns texts into vectors whose dot product says how close they are in meaning.
pub struct Encoder {
    tokenizer: Tokenizer,
    bert: Bert,
    identity: String,
}

impl Encoder {
    /// Loads a folder, or a hub repository (`OWNER/NAME`), which is downloaded on first use.
    pub async fn load(name: &str, options: &Options) -> Result<Encoder, Error> {
        let cache = files::cache_dir(options)?;
        let found = files::locate(name, Purpose::Encoding, &cache, options).await?;
        crate::blocking(move || Encoder::read(&found.folder, found.identity)).await
    }

    fn read(folder: &Path, identity: String) -> Result<Encoder, Error> {
        let damaged = |error| Error::Weights(format!("{}: {error}", files::TOKENIZER));
        let config = Config::read(folder)?;
        let mut tokenizer =
            Tokenizer::from_bytes(files::read(folder, files::TOKENIZER)?).map_err(damaged)?;
        let truncation = TruncationParams {
            max_length: config.max_position_embeddings,
            ..Default::default()
        };
        tokenizer
            .with_padding(None)
            .with_truncation(Some(truncation))
            .map_err(damaged)?;
        Ok(Encoder {
            tokenizer,
            bert: Bert::read(folder, config)?,
            identity,
        })
    }

    /// Differs whenever the vectors may differ.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// One vector for each text, from at most its first `max_tokens` tokens. A few dozen texts at once are fastest.
    pub fn encode(&self, texts: &[&str], max_tokens: usize) -> Result<Vec<Vec<f32>>, Error> {
        let mut sequences = Vec::new();
        for text in texts {
            let encoding = self
                .tokenizer
                .encode_fast(*text, true)
                .map_err(|error| Error::Inference(error.to_string()))?;
            let mut tokens = encoding.get_ids().to_vec();
            if tokens.len() > max_tokens {
                // The last token marks the end, and stays.
                tokens.drain(max_tokens.saturating_sub(1)..tokens.len() - 1);
            }
            sequences.push(tokens);
        }
        self.bert.encode(&sequences)
    }
}
