//! The arithmetic that depends on the processor.
//!
//! Each kind gives a row the same result whatever else is in its batch. Two kinds round differently.

use super::Rows;
use super::attention::Reader;
use super::portable::Portable;
use super::quantize::{Precision, Slot};
use crate::Error;
use std::path::Path;

/// One head's blocks of keys and values, in order of depth, each with its readers in order of query.
pub type Visits<'a> = dyn Iterator<Item = (&'a [u16], &'a [Reader])> + 'a;

pub trait Kernels: Sync {
    /// Part of the model's fingerprint, so that replies which were rounded in another way are not reused.
    fn precision(&self) -> Precision;

    /// Also part of the fingerprint: how attention rounds. Empty for half floats.
    fn attention_mark(&self) -> &'static str;

    /// How many rows in a step make good use of one pass over the weights.
    fn batch_rows(&self) -> usize;

    /// What one more row costs a step of `rows` rows, as a share of what a decoded token costs.
    fn row_cost(&self, rows: usize) -> f32;

    fn load(&self, path: &Path, slot: &Slot) -> Result<Box<dyn Weights>, Error>;

    /// Stores one token in a head's block.
    fn remember(&self, block: &mut [u16], slot: usize, key: &[f32], value: &[f32]);

    /// The mix of values for each of the scaled `queries`, which have `size` numbers each.
    fn attend(&self, queries: Vec<f32>, size: usize, visits: &mut Visits) -> Vec<f32>;
}

pub trait Weights: Send + Sync {
    fn resident_bytes(&self) -> usize;

    /// For each band of the matrix, its part of every row's product. `input` is not empty.
    fn times(&self, input: Rows) -> Result<Vec<Vec<f32>>, Error>;
}

pub fn choose(allow_avx512: bool) -> &'static dyn Kernels {
    if allow_avx512 {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = super::avx512::Avx512::detect() {
            return avx512;
        }
    }
    &Portable
}
