//! The shape of a model, read from `config.json` and checked.

use crate::{Error, files};
use serde::Deserialize;
use serde_json::Value;
use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    Llama,
    SmolLm3,
    Granite,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Config {
    pub model_type: Architecture,
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    pub rope_theta: f64,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    /// Despite the name, 1 marks a layer that has rotary positions.
    #[serde(default)]
    no_rope_layers: Vec<u8>,
    attention_multiplier: Option<f32>,
    #[serde(default = "one")]
    pub embedding_multiplier: f32,
    #[serde(default = "one")]
    pub residual_multiplier: f32,
    #[serde(default = "one")]
    pub logits_scaling: f32,
}

fn one() -> f32 {
    1.0
}

impl Config {
    pub fn read(folder: &Path) -> Result<Config, Error> {
        let json = files::read_json(folder, files::CONFIG)?;
        if Architecture::deserialize(&json["model_type"]).is_err() {
            return Err(Error::Unsupported(format!(
                "its architecture is {}; the embedded engine runs llama (SmolLM2), smollm3 and granite. \
                 Serve it elsewhere and use NAME@BASE_URL",
                json["model_type"]
            )));
        }
        for feature in [
            "rope_scaling",
            "attention_bias",
            "mlp_bias",
            "use_sliding_window",
            "rope_interleaved",
            "quantization_config",
        ] {
            if !matches!(json[feature], Value::Null | Value::Bool(false)) {
                return Err(Error::Unsupported(format!("it uses `{feature}`")));
            }
        }
        if json["hidden_act"]
            .as_str()
            .is_some_and(|name| name != "silu")
        {
            return Err(Error::Unsupported(format!(
                "its activation is {}",
                json["hidden_act"]
            )));
        }
        let config = Config::deserialize(&json)
            .map_err(|error| Error::Weights(format!("{}: {error}", files::CONFIG)))?;
        config.check()?;
        Ok(config)
    }

    fn check(&self) -> Result<(), Error> {
        let sizes = [
            self.vocab_size,
            self.hidden_size,
            self.intermediate_size,
            self.num_attention_heads,
            self.kv_heads(),
            self.head_dim.unwrap_or(1),
        ];
        if !sizes.iter().all(|size| (1..=1 << 20).contains(size))
            || !(1..=1024).contains(&self.num_hidden_layers)
            || !self.num_attention_heads.is_multiple_of(self.kv_heads())
        {
            return Err(Error::Weights(format!(
                "{} holds impossible sizes",
                files::CONFIG
            )));
        }
        if self.head_size() == 0 || !self.head_size().is_multiple_of(32) {
            return Err(Error::Unsupported(
                "its head size is not a multiple of 32".into(),
            ));
        }
        Ok(())
    }

    pub fn kv_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn head_size(&self) -> usize {
        self.head_dim
            .unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    pub fn query_width(&self) -> usize {
        self.num_attention_heads * self.head_size()
    }

    pub fn kv_width(&self) -> usize {
        self.kv_heads() * self.head_size()
    }

    pub fn attention_scale(&self) -> f32 {
        self.attention_multiplier
            .unwrap_or((self.head_size() as f32).sqrt().recip())
    }

    pub fn has_rope(&self, layer: usize) -> bool {
        self.no_rope_layers.get(layer) != Some(&0)
    }

    pub fn parameters(&self) -> usize {
        let layer = 2 * (self.query_width() + self.kv_width()) + 3 * self.intermediate_size;
        (self.num_hidden_layers * layer + self.vocab_size) * self.hidden_size
    }
}
