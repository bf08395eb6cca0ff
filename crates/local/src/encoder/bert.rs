//! BERT's arithmetic. The tokens of all texts are the rows of one matrix, so nothing is spent on padding.
//!
//! Candle multiplies the matrices. The steps between are plain loops, which are several times faster than its own.

use std::path::Path;

use candle_core::{Device, Tensor};
use multiversion::multiversion;
use serde::Deserialize;

use crate::model::{Shards, math};
use crate::{Error, files};

#[derive(Deserialize)]
pub(crate) struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    pub max_position_embeddings: usize,
    vocab_size: usize,
    layer_norm_eps: f32,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Config, Error> {
        let document = files::read_json(folder, files::CONFIG)?;
        if document["model_type"] != "bert" || document["hidden_act"] != "gelu" {
            return Err(Error::Unsupported(
                "an embedding model must be a BERT with GELU".into(),
            ));
        }
        let damaged =
            |cause: &dyn std::fmt::Display| Error::Weights(format!("{}: {cause}", files::CONFIG));
        let config = Config::deserialize(document).map_err(|error| damaged(&error))?;
        if config.hidden_size == 0
            || !config
                .hidden_size
                .is_multiple_of(config.num_attention_heads)
        {
            return Err(damaged(
                &"hidden_size must be a multiple of num_attention_heads",
            ));
        }
        Ok(config)
    }
}

struct Linear {
    /// One row for each output.
    weights: Tensor,
    bias: Vec<f32>,
}

impl Linear {
    fn apply(&self, rows: &[f32]) -> Result<Vec<f32>, Error> {
        let width = self.weights.dim(1)?;
        let input = Tensor::from_slice(rows, (rows.len() / width, width), &Device::Cpu)?;
        let mut output: Vec<f32> = input.matmul(&self.weights.t()?)?.flatten_all()?.to_vec1()?;
        for row in output.chunks_exact_mut(self.bias.len()) {
            add(row, &self.bias);
        }
        Ok(output)
    }
}

struct Norm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    fn apply(&self, rows: &mut [f32]) {
        let mut scaled = vec![0.0; self.scale.len()];
        for row in rows.chunks_exact_mut(self.scale.len()) {
            let mean = math::sum(row) / row.len() as f32;
            for value in row.iter_mut() {
                *value -= mean;
            }
            math::rms_norm(row, &self.scale, self.epsilon, &mut scaled);
            row.copy_from_slice(&scaled);
            add(row, &self.bias);
        }
    }
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    mix: Linear,
    attention_norm: Norm,
    widen: Linear,
    narrow: Linear,
    output_norm: Norm,
}

pub(super) struct Bert {
    config: Config,
    words: Vec<f32>,
    positions: Vec<f32>,
    /// What marks a token as part of the first, and only, sentence.
    first_sentence: Vec<f32>,
    input_norm: Norm,
    layers: Vec<Layer>,
}

impl Bert {
    pub fn read(folder: &Path, config: Config) -> Result<Bert, Error> {
        let shards = Shards::open(folder)?;
        let hidden = config.hidden_size;
        let matrix = |name: &str, rows: usize, columns: usize| {
            shards.expect(name, rows, columns)?;
            shards.read_rows(name, 0..rows, columns)
        };
        let numbers = |name: &str, rows: usize, columns: usize| -> Result<Vec<f32>, Error> {
            Ok(matrix(name, rows, columns)?.flatten_all()?.to_vec1()?)
        };
        let linear = |name: &str, outputs: usize, inputs: usize| -> Result<Linear, Error> {
            let weights = matrix(&format!("{name}.weight"), outputs, inputs)?;
            Ok(Linear {
                weights,
                bias: numbers(&format!("{name}.bias"), 1, outputs)?,
            })
        };
        let norm = |name: &str| -> Result<Norm, Error> {
            let scale = numbers(&format!("{name}.LayerNorm.weight"), 1, hidden)?;
            let bias = numbers(&format!("{name}.LayerNorm.bias"), 1, hidden)?;
            Ok(Norm {
                scale,
                bias,
                epsilon: config.layer_norm_eps,
            })
        };
        let mut layers = Vec::new();
        for number in 0..config.num_hidden_layers {
            let name = |part: &str| format!("encoder.layer.{number}.{part}");
            layers.push(Layer {
                query: linear(&name("attention.self.query"), hidden, hidden)?,
                key: linear(&name("attention.self.key"), hidden, hidden)?,
                value: linear(&name("attention.self.value"), hidden, hidden)?,
                mix: linear(&name("attention.output.dense"), hidden, hidden)?,
                attention_norm: norm(&name("attention.output"))?,
                widen: linear(
                    &name("intermediate.dense"),
                    config.intermediate_size,
                    hidden,
                )?,
                narrow: linear(&name("output.dense"), hidden, config.intermediate_size)?,
                output_norm: norm(&name("output"))?,
            });
        }
        let mut first_sentence = numbers("embeddings.token_type_embeddings.weight", 2, hidden)?;
        first_sentence.truncate(hidden);
        Ok(Bert {
            words: numbers(
                "embeddings.word_embeddings.weight",
                config.vocab_size,
                hidden,
            )?,
            positions: numbers(
                "embeddings.position_embeddings.weight",
                config.max_position_embeddings,
                hidden,
            )?,
            first_sentence,
            input_norm: norm("embeddings")?,
            layers,
            config,
        })
    }

    /// For each sequence, the mean of its tokens' outputs, scaled to length one.
    pub fn encode(&self, sequences: &[Vec<u32>]) -> Result<Vec<Vec<f32>>, Error> {
        if sequences.is_empty() {
            return Ok(Vec::new());
        }
        let hidden = self.config.hidden_size;
        let mut rows = self.look_up(sequences)?;
        for layer in &self.layers {
            let attended = layer.mix.apply(&self.attend(layer, &rows, sequences)?)?;
            add(&mut rows, &attended);
            layer.attention_norm.apply(&mut rows);
            let mut wide = layer.widen.apply(&rows)?;
            gelu(&mut wide);
            add(&mut rows, &layer.narrow.apply(&wide)?);
            layer.output_norm.apply(&mut rows);
        }
        let mut outputs = rows.chunks_exact(hidden);
        let mut vectors = Vec::new();
        for sequence in sequences {
            let mut vector = vec![0.0; hidden];
            for row in outputs.by_ref().take(sequence.len()) {
                add(&mut vector, row);
            }
            let length = vector
                .iter()
                .map(|value| value * value)
                .sum::<f32>()
                .sqrt()
                .max(f32::MIN_POSITIVE);
            vectors.push(vector.iter().map(|value| value / length).collect());
        }
        Ok(vectors)
    }

    fn look_up(&self, sequences: &[Vec<u32>]) -> Result<Vec<f32>, Error> {
        let hidden = self.config.hidden_size;
        let mut rows = Vec::new();
        for sequence in sequences {
            for (token, position) in sequence.iter().zip(self.positions.chunks_exact(hidden)) {
                let Some(word) = self.words.chunks_exact(hidden).nth(*token as usize) else {
                    return Err(Error::Weights(format!(
                        "the tokenizer's token {token} has no embedding"
                    )));
                };
                let start = rows.len();
                rows.extend_from_slice(word);
                add(&mut rows[start..], position);
                add(&mut rows[start..], &self.first_sentence);
            }
        }
        self.input_norm.apply(&mut rows);
        Ok(rows)
    }

    /// Each token's mix of the values of its own sequence.
    fn attend(
        &self,
        layer: &Layer,
        rows: &[f32],
        sequences: &[Vec<u32>],
    ) -> Result<Vec<f32>, Error> {
        let hidden = self.config.hidden_size;
        let size = hidden / self.config.num_attention_heads;
        let scale = (size as f32).sqrt().recip();
        let queries = layer.query.apply(rows)?;
        let keys = layer.key.apply(rows)?;
        let values = layer.value.apply(rows)?;
        let mut mixed = vec![0.0; rows.len()];
        let mut first_token = 0;
        for count in sequences.iter().map(Vec::len) {
            // A head's keys, with a row for each of their numbers, and its values, with a row for each token.
            let key_stride = count.next_multiple_of(LANES);
            let value_stride = size.next_multiple_of(LANES);
            let mut head_keys = vec![0.0; size * key_stride];
            let mut head_values = vec![0.0; count * value_stride];
            let mut shares = vec![0.0; key_stride];
            let mut mix = vec![0.0; value_stride];
            for head in (0..hidden).step_by(size) {
                let start_of = |token: usize| (first_token + token) * hidden + head;
                for token in 0..count {
                    for (number, key) in keys[start_of(token)..][..size].iter().enumerate() {
                        head_keys[number * key_stride + token] = key * scale;
                    }
                    head_values[token * value_stride..][..size]
                        .copy_from_slice(&values[start_of(token)..][..size]);
                }
                for token in 0..count {
                    weighted_sum(&queries[start_of(token)..][..size], &head_keys, &mut shares);
                    softmax(&mut shares[..count]);
                    weighted_sum(&shares[..count], &head_values, &mut mix);
                    mixed[start_of(token)..][..size].copy_from_slice(&mix[..size]);
                }
            }
            first_token += count;
        }
        Ok(mixed)
    }
}

/// How many sums `weighted_sum` keeps in registers.
const LANES: usize = 32;

/// Sets `output` to the sum of `rows`, each times its weight. A row is as long as `output`: a multiple of `LANES`.
#[multiversion(targets("x86_64+avx2+fma"))]
fn weighted_sum(weights: &[f32], rows: &[f32], output: &mut [f32]) {
    let width = output.len();
    for (part, output) in output.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let mut sums = [0.0; LANES];
        for (weight, row) in weights.iter().zip(rows.chunks_exact(width)) {
            for (sum, value) in sums.iter_mut().zip(&row.as_chunks::<LANES>().0[part]) {
                *sum = weight.mul_add(*value, *sum);
            }
        }
        *output = sums;
    }
}

fn add(sums: &mut [f32], values: &[f32]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value;
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn softmax(scores: &mut [f32]) {
    let largest = math::max(scores);
    for score in scores.iter_mut() {
        *score = math::exp(*score - largest);
    }
    let scale = math::sum(scores).recip();
    for score in scores {
        *score *= scale;
    }
}

/// GELU by its usual approximation with tanh, here written with `exp`. It is within 0.001 of the exact one.
#[multiversion(targets("x86_64+avx2+fma"))]
fn gelu(values: &mut [f32]) {
    for value in values {
        let x = *value;
        *value = x / (1.0 + math::exp(-1.595_769 * (x + 0.044_715 * x * x * x)));
    }
}
