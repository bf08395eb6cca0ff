//! A matrix of weights, and the shapes of what goes in and comes out.

use super::Rows;
use super::kernels::{Kernels, Weights};
use super::quantize::Slot;
use crate::Error;
use std::path::Path;

pub struct Matrix {
    weights: Box<dyn Weights>,
    rows: usize,
    columns: usize,
    padded_columns: usize,
}

impl Matrix {
    pub fn load(kernels: &dyn Kernels, path: &Path, slot: &Slot) -> Result<Matrix, Error> {
        let weights = kernels.load(path, slot)?;
        Ok(Matrix {
            weights,
            rows: slot.rows(),
            columns: slot.columns,
            padded_columns: slot.padded_shape().1,
        })
    }

    pub fn resident_bytes(&self) -> usize {
        self.weights.resident_bytes()
    }

    /// Zeroed rows of the shape that `times` takes.
    pub fn input(&self, count: usize) -> Rows {
        Rows {
            numbers: vec![0.0; count * self.padded_columns],
            width: self.columns,
            stride: self.padded_columns,
        }
    }

    pub fn times(&self, input: Rows) -> Result<Rows, Error> {
        let count = input.len();
        if count == 0 {
            return Ok(Rows {
                numbers: Vec::new(),
                width: self.rows,
                stride: self.rows,
            });
        }
        let numbers = match <[_; 1]>::try_from(self.weights.times(input)?) {
            Ok([whole]) => whole,
            Err(bands) => {
                let parts = |row| {
                    bands
                        .iter()
                        .map(move |band| &band[row * (band.len() / count)..][..band.len() / count])
                };
                (0..count).flat_map(parts).collect::<Vec<_>>().concat()
            }
        };
        Ok(Rows {
            width: self.rows,
            stride: numbers.len() / count,
            numbers,
        })
    }
}
