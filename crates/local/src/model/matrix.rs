//! A quantised matrix, multiplied by candle's tiled kernels.

use super::quantize::Slot;
use super::{Rows, safetensors};
use crate::Error;
use candle_core::quantized::{GgmlDType, QStorage, QTensor, QuantizedType};
use candle_core::{CpuStorage, CustomOp1, Device, Layout, Tensor};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, RwLock, RwLockReadGuard};

pub struct Matrix {
    tensor: QTensor,
    blocks: Arc<Blocks>,
    rows: usize,
    columns: usize,
    padded: (usize, usize),
}

impl Matrix {
    pub fn load(path: &Path, slot: &Slot) -> Result<Matrix, Error> {
        let bytes = safetensors::read_at(path, slot.offset, slot.bytes())?;
        let blocks = Arc::new(Blocks {
            data: RwLock::new(slot.dtype.from_data(bytes.into())),
            multiplied: AtomicBool::new(false),
        });
        let padded = slot.padded_shape();
        let tensor = QTensor::new(QStorage::Cpu(Box::new(SharedBlocks(blocks.clone()))), padded)?;
        Ok(Matrix { tensor, blocks, rows: slot.rows(), columns: slot.columns, padded })
    }

    /// On x86, candle copies a matrix into tiles at its first product and never reads the original
    /// again. Freeing that saves 40% of a model's memory, but rules out `lookup`.
    pub fn for_products_only(self) -> Result<Matrix, Error> {
        #[cfg(target_arch = "x86_64")]
        {
            self.times(self.input(2))?;
            if is_x86_feature_detected!("avx512vnni") {
                // Processors with AMX have a second tiling, for this many rows or more.
                self.times(self.input(32))?;
            }
            if !self.blocks.multiplied.load(Ordering::Relaxed) {
                *self.blocks.data.write().expect("readers cannot poison the lock") = self.tensor.dtype().cpu_zeros(0);
            }
        }
        Ok(self)
    }

    pub fn resident_bytes(&self) -> usize {
        let tile_bits = if self.tensor.dtype() == GgmlDType::Q4K { 6 } else { 10 };
        self.tensor.storage_size_in_bytes() + self.padded.0 * self.padded.1 * tile_bits / 8
    }

    /// Zeroed rows of the shape that `times` takes.
    pub fn input(&self, count: usize) -> Rows {
        Rows { numbers: vec![0.0; count * self.padded.1], width: self.columns, stride: self.padded.1 }
    }

    pub fn times(&self, mut input: Rows) -> Result<Rows, Error> {
        let count = input.len();
        let mut numbers = Vec::new();
        if count > 0 {
            // A lone Q6K row takes another kernel, which rounds differently and reads the original.
            let computed = if self.tensor.dtype() == GgmlDType::Q6K { count.max(2) } else { count };
            input.numbers.resize(computed * input.stride, 0.0);
            let layout = Layout::contiguous((computed, input.stride));
            let (CpuStorage::F32(product), _) = self.tensor.cpu_fwd(&CpuStorage::F32(input.numbers), &layout)? else {
                return Err(Error::Inference("a product changed its number type".into()));
            };
            numbers = product;
            numbers.truncate(count * self.padded.0);
        }
        Ok(Rows { numbers, width: self.rows, stride: self.padded.0 })
    }

    pub fn lookup(&self, rows: Vec<u32>) -> Result<Rows, Error> {
        let found = self.tensor.embedding(&Tensor::new(rows, &Device::Cpu)?)?;
        Ok(Rows { numbers: found.flatten_all()?.to_vec1()?, width: self.columns, stride: self.padded.1 })
    }
}

/// The quantised blocks as stored on disk.
struct Blocks {
    /// Replaced only while the matrix is owned exclusively, so never during a product.
    data: RwLock<Box<dyn QuantizedType>>,
    /// Whether candle has multiplied by them directly, as it does where it has no tiled kernel.
    multiplied: AtomicBool,
}

struct SharedBlocks(Arc<Blocks>);

impl SharedBlocks {
    fn data(&self) -> RwLockReadGuard<'_, Box<dyn QuantizedType>> {
        self.0.data.read().expect("writers do not panic")
    }
}

impl QuantizedType for SharedBlocks {
    fn matmul_t(&self, mkn: (usize, usize, usize), lhs: &[f32], dst: &mut [f32]) -> candle_core::Result<()> {
        self.0.multiplied.store(true, Ordering::Relaxed);
        self.data().matmul_t(mkn, lhs, dst)
    }
    fn matmul_t_f16(
        &self,
        mkn: (usize, usize, usize),
        lhs: &[half::f16],
        dst: &mut [half::f16],
    ) -> candle_core::Result<()> {
        self.0.multiplied.store(true, Ordering::Relaxed);
        self.data().matmul_t_f16(mkn, lhs, dst)
    }
    fn dtype(&self) -> GgmlDType {
        self.data().dtype()
    }
    fn embedding(&self, ids: &[u32], rows: usize, hidden: usize) -> candle_core::Result<CpuStorage> {
        self.data().embedding(ids, rows, hidden)
    }
    fn dequantize(&self, count: usize) -> candle_core::Result<CpuStorage> {
        self.data().dequantize(count)
    }
    fn storage_size_in_bytes(&self) -> usize {
        self.data().storage_size_in_bytes()
    }
    fn as_ptr(&self) -> *const u8 {
        self.data().as_ptr()
    }
    fn block_size(&self) -> usize {
        self.data().block_size()
    }
    fn size(&self) -> usize {
        self.data().size()
    }
    fn from_float(&mut self, _: &[f32]) {
        unreachable!("loaded weights are never quantised again")
    }
    fn from_float_imatrix(&mut self, _: &[f32], _: &[f32], _: usize) {
        unreachable!("loaded weights are never quantised again")
    }
}
