//! Two-layer models that are made on the spot: one with random weights, and one that recites.

use crate::tiny_tokenizer::{self, END};
use serde_json::{Map, Value, json};
use snaffle_local::{Engine, Error, Options};
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use tempfile::TempDir;

pub const HIDDEN: usize = 72;
pub const HEAD_SIZE: usize = 32;
pub const HEADS: usize = 4;
pub const KV_HEADS: usize = 2;
pub const LAYERS: usize = 2;
const INNER: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    SmolLm2,
    SmolLm3,
    Granite,
}

pub const FAMILIES: [Family; 3] = [Family::SmolLm2, Family::SmolLm3, Family::Granite];

/// Each family, with AVX-512 allowed and without it.
pub fn families_and_kernels() -> impl Iterator<Item = (Family, bool)> {
    FAMILIES
        .into_iter()
        .flat_map(|family| [(family, true), (family, false)])
}

pub type Matrix = Vec<Vec<f32>>;

pub struct Tiny {
    root: TempDir,
    avx512: Option<bool>,
    pub config: Value,
    /// By name, without `.weight`.
    pub weights: BTreeMap<String, Matrix>,
    pub token_texts: Vec<String>,
}

impl Tiny {
    /// Writes noise that depends on the whole prompt. It never ends its turn, and soon closes a string or list.
    pub fn random(family: Family) -> Tiny {
        let mut tiny = Tiny::blank(family, &[]);
        let mut state = 1_u64;
        let mut uniform = || {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            (state >> 40) as f32 / (1 << 23) as f32 - 1.0
        };
        for (name, matrix) in &mut tiny.weights {
            let (centre, spread) = match name.as_str() {
                "model.embed_tokens" => (0.0, 1.0),
                _ if name.ends_with("norm") => (1.0, 0.3),
                _ => (0.0, 0.3),
            };
            matrix
                .iter_mut()
                .flatten()
                .for_each(|weight| *weight = centre + spread * uniform());
            // No layer writes to dimension 0, so the head can use it as a bias.
            if name.ends_with("o_proj") || name.ends_with("down_proj") {
                matrix[0].fill(0.0);
            }
        }
        for (token, text) in tiny.token_texts.clone().iter().enumerate() {
            tiny.row("model.embed_tokens", token)[0] = 4.0;
            tiny.row("lm_head", token)[0] = match text.as_str() {
                END => -8.0,
                "\"" | "]" | "}" => 1.5,
                _ => 0.0,
            };
        }
        tiny.saved()
    }

    /// Answers any prompt with these distinct pieces, a token each, and then ends its turn.
    pub fn reciting(family: Family, pieces: &[&str]) -> Tiny {
        let mut tiny = Tiny::blank(family, pieces);
        tiny.row("model.norm", 0).fill(1.0);
        for (token, text) in tiny.token_texts.clone().iter().enumerate() {
            let place = pieces.iter().chain(&[END]).position(|piece| piece == text);
            tiny.row("model.embed_tokens", token)[place.map_or(0, |place| place + 1)] = 1.0;
            if let Some(place) = place {
                tiny.row("lm_head", token)[place] = 1.0;
            }
        }
        tiny.saved()
    }

    pub fn with_avx512(self, allowed: bool) -> Tiny {
        Tiny {
            avx512: Some(allowed),
            ..self
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.root.path().join("model")
    }

    pub fn cache(&self) -> PathBuf {
        self.root.path().join("cache")
    }

    /// An engine that has computed nothing yet.
    pub async fn engine(&self) -> Engine {
        self.load(|_| {}).await.unwrap()
    }

    pub async fn load(&self, adjust: impl FnOnce(&mut Options)) -> Result<Engine, Error> {
        let mut options = Options::default();
        options.cache_dir = Some(self.cache());
        options.avx512 = self.avx512;
        adjust(&mut options);
        Engine::load(self.folder().to_str().unwrap(), options).await
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.folder().join(name), contents).unwrap();
    }

    /// A safetensors file of the weights whose names pass.
    pub fn safetensors(&self, keep: impl Fn(&str) -> bool) -> Vec<u8> {
        let (mut header, mut data) = (Map::new(), Vec::new());
        for (name, matrix) in self.weights.iter().filter(|(name, _)| keep(name)) {
            let start = data.len();
            data.extend(
                matrix
                    .iter()
                    .flatten()
                    .flat_map(|weight| weight.to_le_bytes()),
            );
            let shape = if matrix.len() == 1 {
                json!([matrix[0].len()])
            } else {
                json!([matrix.len(), matrix[0].len()])
            };
            let entry =
                json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]});
            header.insert(format!("{name}.weight"), entry);
        }
        let header = Value::Object(header).to_string();
        [
            &(header.len() as u64).to_le_bytes(),
            header.as_bytes(),
            &data,
        ]
        .concat()
    }

    fn blank(family: Family, extra_tokens: &[&str]) -> Tiny {
        let (token_texts, tokenizer) = tiny_tokenizer::build(family, extra_tokens);
        let (config, weights) = (
            config(family, token_texts.len()),
            zero_weights(token_texts.len()),
        );
        let tiny = Tiny {
            root: TempDir::new().unwrap(),
            avx512: None,
            config,
            weights,
            token_texts,
        };
        fs::create_dir(tiny.folder()).unwrap();
        tiny.write("config.json", tiny.config.to_string());
        tiny.write("tokenizer.json", tokenizer.to_string());
        let mut settings = json!({"eos_token": END});
        match family {
            Family::SmolLm3 => tiny.write("chat_template.jinja", tiny_tokenizer::template(family)),
            _ => settings["chat_template"] = tiny_tokenizer::template(family).into(),
        }
        tiny.write("tokenizer_config.json", settings.to_string());
        tiny
    }

    fn row(&mut self, name: &str, index: usize) -> &mut [f32] {
        &mut self.weights.get_mut(name).unwrap()[index]
    }

    fn saved(self) -> Tiny {
        self.write("model.safetensors", self.safetensors(|_| true));
        self
    }
}

fn config(family: Family, vocab_size: usize) -> Value {
    let mut config = match family {
        Family::SmolLm2 => json!({"model_type": "llama"}),
        Family::SmolLm3 => json!({"model_type": "smollm3", "no_rope_layers": [0, 1]}),
        Family::Granite => json!({
            "model_type": "granite", "attention_multiplier": 0.3, "embedding_multiplier": 0.7,
            "residual_multiplier": 0.5, "logits_scaling": 1.25,
        }),
    };
    let Value::Object(shape) = json!({
        "vocab_size": vocab_size, "hidden_size": HIDDEN, "intermediate_size": INNER, "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS, "num_key_value_heads": KV_HEADS, "head_dim": HEAD_SIZE,
        "max_position_embeddings": 4096, "rms_norm_eps": 1e-5, "rope_theta": 1000.0,
    }) else {
        unreachable!()
    };
    config.as_object_mut().unwrap().extend(shape);
    config
}

fn zero_weights(vocab_size: usize) -> BTreeMap<String, Matrix> {
    let (queries, keys) = (HEADS * HEAD_SIZE, KV_HEADS * HEAD_SIZE);
    let outer = [
        ("model.embed_tokens", vocab_size, HIDDEN),
        ("lm_head", vocab_size, HIDDEN),
        ("model.norm", 1, HIDDEN),
    ];
    let layer = [
        ("input_layernorm", 1, HIDDEN),
        ("self_attn.q_proj", queries, HIDDEN),
        ("self_attn.k_proj", keys, HIDDEN),
        ("self_attn.v_proj", keys, HIDDEN),
        ("self_attn.o_proj", HIDDEN, queries),
        ("post_attention_layernorm", 1, HIDDEN),
        ("mlp.gate_proj", INNER, HIDDEN),
        ("mlp.up_proj", INNER, HIDDEN),
        ("mlp.down_proj", HIDDEN, INNER),
    ];
    let zeros = |prefix: &str, (name, rows, columns): (&str, usize, usize)| {
        (format!("{prefix}{name}"), vec![vec![0.0; columns]; rows])
    };
    let layers = (0..LAYERS)
        .flat_map(|index| layer.map(|shape| zeros(&format!("model.layers.{index}."), shape)));
    layers.chain(outer.map(|shape| zeros("", shape))).collect()
}
