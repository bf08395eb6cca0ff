//! Kernels for AVX-512 with its byte dot products, and its bfloat16 ones where the processor has those too.
//!
//! Candle's kernels unpack 4 or 6 bits again for every four rows. Whole bytes need no unpacking, so a
//! batch keeps the multipliers busy, at the price of more memory.
//! Loops go by index, since closures with target features are not inlined into iterators.
#![expect(unsafe_code)]

mod attention;
mod lanes;
mod matrix;

use super::kernels::{Kernels, Visits, Weights};
use super::portable::Portable;
use super::quantize::{Precision, Slot};
use crate::Error;
use std::path::Path;

/// Proof that the processor has the byte instructions.
pub struct Avx512 {
    /// Without it, attention is the portable one.
    has_bfloat16: bool,
}

impl Avx512 {
    pub fn detect() -> Option<&'static Avx512> {
        match (
            is_x86_feature_detected!("avx512vnni"),
            is_x86_feature_detected!("avx512bf16"),
        ) {
            (true, true) => Some(&Avx512 { has_bfloat16: true }),
            (true, false) => Some(&Avx512 {
                has_bfloat16: false,
            }),
            (false, _) => None,
        }
    }
}

impl Kernels for Avx512 {
    fn precision(&self) -> Precision {
        Precision::Bytes
    }

    fn attention_mark(&self) -> &'static str {
        if self.has_bfloat16 {
            ".bf16"
        } else {
            Portable.attention_mark()
        }
    }

    fn batch_rows(&self) -> usize {
        20 * matrix::PASS_ROWS
    }

    fn row_cost(&self, rows: usize) -> f32 {
        // Reading the weights hides the arithmetic of a small step.
        if rows < 2 * matrix::PASS_ROWS {
            0.15
        } else {
            0.4
        }
    }

    fn load(&self, path: &Path, slot: &Slot) -> Result<Box<dyn Weights>, Error> {
        Ok(Box::new(matrix::ByteWeights::load(self, path, slot)?))
    }

    fn remember(&self, block: &mut [u16], slot: usize, key: &[f32], value: &[f32]) {
        if self.has_bfloat16 {
            attention::remember(block, slot, key, value);
        } else {
            Portable.remember(block, slot, key, value);
        }
    }

    fn attend(&self, queries: Vec<f32>, size: usize, visits: &mut Visits) -> Vec<f32> {
        if self.has_bfloat16 {
            // SAFETY: `detect` has seen that the instructions are there.
            unsafe { attention::attend(queries, size, visits) }
        } else {
            Portable.attend(queries, size, visits)
        }
    }
}
