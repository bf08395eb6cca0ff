//! The quantised table that turns tokens into vectors.

use super::quantize::Slot;
use super::{Rows, safetensors};
use crate::Error;
use candle_core::quantized::{QStorage, QTensor};
use candle_core::{Device, Tensor};
use std::path::Path;

pub struct Embedding {
    tensor: QTensor,
    width: usize,
    stride: usize,
}

impl Embedding {
    pub fn load(path: &Path, slot: &Slot) -> Result<Embedding, Error> {
        let bytes = safetensors::read_at(path, slot.offset, slot.bytes())?;
        let tensor = QTensor::new(
            QStorage::Cpu(slot.dtype.from_data(bytes.into())),
            slot.padded_shape(),
        )?;
        Ok(Embedding {
            tensor,
            width: slot.columns,
            stride: slot.padded_shape().1,
        })
    }

    pub fn resident_bytes(&self) -> usize {
        self.tensor.storage_size_in_bytes()
    }

    pub fn lookup(&self, tokens: Vec<u32>) -> Result<Rows, Error> {
        let found = self.tensor.embedding(&Tensor::new(tokens, &Device::Cpu)?)?;
        Ok(Rows {
            numbers: found.flatten_all()?.to_vec1()?,
            width: self.width,
            stride: self.stride,
        })
    }
}
