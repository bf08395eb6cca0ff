//! One Llama-style decoder for all supported families, run on a batch of unrelated rows.

mod attention;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod config;
mod embedding;
pub mod kernels;
mod kv;
pub mod math;
mod matrix;
mod pool;
mod portable;
mod quantize;
mod rows;
mod safetensors;
mod serial_candle;
mod threads;

pub use config::{Architecture, Config};
pub use kernels::Kernels;
pub use kv::{KvStore, PAGE, PageId};
pub use quantize::scheme;
pub use rows::Rows;
pub use safetensors::Shards;

use crate::Error;
use attention::Plan;
use embedding::Embedding;
use matrix::Matrix;
use quantize::{Layout, Slot};
use std::path::Path;

/// One token to compute.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub token: u32,
    pub position: usize,
    /// The pages of its sequence, at least up to `position`.
    pub pages: &'a [PageId],
    pub wants_logits: bool,
}

pub struct Model {
    pub config: Config,
    pub kernels: &'static dyn Kernels,
    embedding: Embedding,
    head: Matrix,
    final_norm: Vec<f32>,
    layers: Vec<Layer>,
    frequencies: Vec<f64>,
}

struct Layer {
    attention_norm: Vec<f32>,
    qkv: Matrix,
    output: Matrix,
    mlp_norm: Vec<f32>,
    gate_up: Matrix,
    down: Matrix,
}

impl Model {
    /// Loads the weights in `quantized`, after making that file from `folder` if need be.
    pub fn load(
        config: Config,
        kernels: &'static dyn Kernels,
        folder: &Path,
        quantized: &Path,
    ) -> Result<Model, Error> {
        let layout = Layout::new(&config, kernels.precision());
        layout.ensure_file(folder, quantized)?;
        let matrix = |slot: &Slot| Matrix::load(kernels, quantized, slot);
        let vector = |slot: &Slot| -> Result<Vec<f32>, Error> {
            let bytes = safetensors::read_at(quantized, slot.offset, slot.bytes())?;
            Ok(bytes
                .as_chunks()
                .0
                .iter()
                .map(|&number| f32::from_ne_bytes(number))
                .collect())
        };
        let layers = threads::try_map(
            &layout.layers,
            |[attention_norm, qkv, output, mlp_norm, gate_up, down]| {
                Ok(Layer {
                    attention_norm: vector(attention_norm)?,
                    qkv: matrix(qkv)?,
                    output: matrix(output)?,
                    mlp_norm: vector(mlp_norm)?,
                    gate_up: matrix(gate_up)?,
                    down: matrix(down)?,
                })
            },
        )?;
        let pairs = config.head_size() / 2;
        Ok(Model {
            kernels,
            embedding: Embedding::load(quantized, &layout.embedding)?,
            head: matrix(layout.head.as_ref().unwrap_or(&layout.embedding))?,
            final_norm: vector(&layout.final_norm)?,
            layers,
            frequencies: (0..pairs)
                .map(|pair| config.rope_theta.powf(-(pair as f64) / pairs as f64))
                .collect(),
            config,
        })
    }

    pub fn resident_bytes(&self) -> usize {
        let layers = self
            .layers
            .iter()
            .flat_map(|layer| [&layer.qkv, &layer.output, &layer.gate_up, &layer.down]);
        layers
            .chain([&self.head])
            .map(Matrix::resident_bytes)
            .sum::<usize>()
            + self.embedding.resident_bytes()
    }

    /// Stores every row's keys and values, and returns the logits of the rows that want them.
    pub fn forward(&self, rows: &[Row], kv: &mut KvStore) -> Result<Rows, Error> {
        let config = &self.config;
        let mut hidden = self
            .embedding
            .lookup(rows.iter().map(|row| row.token).collect())?;
        hidden.scale(config.embedding_multiplier);
        let angles: Vec<_> = rows.iter().map(|row| self.angles(row.position)).collect();
        let mut plan = Plan::new(config, rows);

        for (index, layer) in self.layers.iter().enumerate() {
            let mut qkv = self.normed_product(&hidden, &layer.attention_norm, &layer.qkv)?;
            for ((row, numbers), angles) in rows.iter().zip(qkv.iter_mut()).zip(&angles) {
                if config.has_rope(index) {
                    let queries_and_keys = &mut numbers[..config.query_width() + config.kv_width()];
                    for head in queries_and_keys.chunks_exact_mut(config.head_size()) {
                        math::rotate(head, angles);
                    }
                }
                kv.write(
                    self.kernels,
                    row,
                    index,
                    &mut numbers[config.query_width()..],
                );
            }
            if index + 1 == self.layers.len() {
                // From here on, a row matters only for its own logits.
                let wanted: Vec<_> = rows
                    .iter()
                    .copied()
                    .filter(|row| row.wants_logits)
                    .collect();
                plan = Plan::new(config, &wanted);
                hidden.retain(|row| rows[row].wants_logits);
                qkv.retain(|row| rows[row].wants_logits);
            }

            let mut mixed = layer.output.input(hidden.len());
            plan.attend(self, kv, index, &qkv, &mut mixed);
            hidden.add(&layer.output.times(mixed)?, config.residual_multiplier);

            let gate_up = self.normed_product(&hidden, &layer.mlp_norm, &layer.gate_up)?;
            let mut gated = layer.down.input(hidden.len());
            for (both, out) in gate_up.iter().zip(gated.iter_mut()) {
                let (gates, values) = both.split_at(config.intermediate_size);
                math::swiglu(gates, values, out);
            }
            hidden.add(&layer.down.times(gated)?, config.residual_multiplier);
        }

        let mut logits = self.normed_product(&hidden, &self.final_norm, &self.head)?;
        logits.scale(config.logits_scaling.recip());
        Ok(logits)
    }

    fn normed_product(&self, hidden: &Rows, norm: &[f32], matrix: &Matrix) -> Result<Rows, Error> {
        let mut input = matrix.input(hidden.len());
        for (row, out) in hidden.iter().zip(input.iter_mut()) {
            math::rms_norm(row, norm, self.config.rms_norm_eps, out);
        }
        matrix.times(input)
    }

    fn angles(&self, position: usize) -> Vec<(f32, f32)> {
        let angles = self
            .frequencies
            .iter()
            .map(|frequency| (frequency * position as f64).sin_cos());
        angles.map(|(sin, cos)| (sin as f32, cos as f32)).collect()
    }
}
