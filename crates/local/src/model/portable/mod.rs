//! Kernels for any processor.

mod attention;
mod matrix;

use super::kernels::{Kernels, Visits, Weights};
use super::quantize::{Precision, Slot};
use crate::Error;
use std::path::Path;

/// Candle multiplies this many rows in one pass over the weights.
const PASS_ROWS: usize = 4;

pub struct Portable;

impl Kernels for Portable {
    fn precision(&self) -> Precision {
        Precision::Compact
    }

    fn attention_mark(&self) -> &'static str {
        ""
    }

    fn batch_rows(&self) -> usize {
        64
    }

    fn row_cost(&self, rows: usize) -> f32 {
        // Reading the weights dominates a small step.
        match rows {
            ..PASS_ROWS => 0.25,
            _ if !rows.is_multiple_of(PASS_ROWS) => 0.55,
            PASS_ROWS..12 => 0.65,
            _ => 0.8,
        }
    }

    fn load(&self, path: &Path, slot: &Slot) -> Result<Box<dyn Weights>, Error> {
        Ok(Box::new(matrix::CandleWeights::load(path, slot)?))
    }

    fn remember(&self, block: &mut [u16], slot: usize, key: &[f32], value: &[f32]) {
        attention::remember(block, slot, key, value);
    }

    fn attend(&self, queries: Vec<f32>, size: usize, visits: &mut Visits) -> Vec<f32> {
        attention::attend(queries, size, visits)
    }
}
