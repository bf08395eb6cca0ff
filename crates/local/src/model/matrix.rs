//! A quantised matrix, multiplied by candle's tiled kernels.

use super::quantize::{Slot, TILE_ROWS};
use super::{Rows, pool, safetensors, threads};
use crate::Error;
use candle_core::quantized::{GgmlDType, QStorage, QTensor, QuantizedType};
use candle_core::{CpuStorage, CustomOp1, Layout};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, RwLock, RwLockReadGuard};

pub struct Matrix {
    /// A run of rows for each thread. Where they are cut changes no result.
    bands: Vec<QTensor>,
    dtype: GgmlDType,
    rows: usize,
    columns: usize,
    padded: (usize, usize),
}

impl Matrix {
    pub fn load(path: &Path, slot: &Slot) -> Result<Matrix, Error> {
        let padded = slot.padded_shape();
        let height = padded.0.div_ceil(threads::count()).next_multiple_of(TILE_ROWS);
        let bands = (0..padded.0).step_by(height).map(|top| load_band(path, slot, top..padded.0.min(top + height)));
        let bands = bands.collect::<Result<_, _>>()?;
        Ok(Matrix { bands, dtype: slot.dtype, rows: slot.rows(), columns: slot.columns, padded })
    }

    pub fn resident_bytes(&self) -> usize {
        let tile_bits = if self.dtype == GgmlDType::Q4K { 6 } else { 10 };
        let originals: usize = self.bands.iter().map(QTensor::storage_size_in_bytes).sum();
        originals + self.padded.0 * self.padded.1 * tile_bits / 8
    }

    /// Zeroed rows of the shape that `times` takes.
    pub fn input(&self, count: usize) -> Rows {
        Rows { numbers: vec![0.0; count * self.padded.1], width: self.columns, stride: self.padded.1 }
    }

    pub fn times(&self, mut input: Rows) -> Result<Rows, Error> {
        let count = input.len();
        let mut numbers = Vec::with_capacity(count * self.padded.0);
        if count > 0 {
            // A lone Q6K row takes another kernel, which rounds differently and reads the original.
            let computed = if self.dtype == GgmlDType::Q6K { count.max(2) } else { count };
            input.numbers.resize(computed * input.stride, 0.0);
            let storage = CpuStorage::F32(input.numbers);
            let products = pool::map(&self.bands, |band| multiply(band, &storage, (computed, input.stride)));
            let products = products.into_iter().collect::<Result<Vec<_>, _>>()?;
            for row in 0..count {
                for product in &products {
                    let width = product.len() / computed;
                    numbers.extend_from_slice(&product[row * width..][..width]);
                }
            }
        }
        Ok(Rows { numbers, width: self.rows, stride: self.padded.0 })
    }
}

fn multiply(band: &QTensor, input: &CpuStorage, shape: (usize, usize)) -> Result<Vec<f32>, Error> {
    match band.cpu_fwd(input, &Layout::contiguous(shape))? {
        (CpuStorage::F32(product), _) => Ok(product),
        _ => Err(Error::Inference("a product changed its number type".into())),
    }
}

fn load_band(path: &Path, slot: &Slot, rows: Range<usize>) -> Result<QTensor, Error> {
    let offset = slot.offset + (rows.start * slot.row_bytes()) as u64;
    let bytes = safetensors::read_at(path, offset, rows.len() * slot.row_bytes())?;
    let data = RwLock::new(slot.dtype.from_data(bytes.into()));
    let blocks = Arc::new(Blocks { data, multiplied: AtomicBool::new(false) });
    let columns = slot.padded_shape().1;
    let band = QTensor::new(QStorage::Cpu(Box::new(SharedBlocks(blocks.clone()))), (rows.len(), columns))?;

    // On x86, candle copies a matrix into tiles at its first product and never reads the original
    // again. Freeing that saves 40% of a model's memory.
    #[cfg(target_arch = "x86_64")]
    {
        // Processors with AMX have a second tiling, for 32 rows or more.
        for count in [2].into_iter().chain(is_x86_feature_detected!("avx512vnni").then_some(32)) {
            multiply(&band, &CpuStorage::F32(vec![0.0; count * columns]), (count, columns))?;
        }
        if !blocks.multiplied.load(Ordering::Relaxed) {
            *blocks.data.write().expect("readers cannot poison the lock") = slot.dtype.cpu_zeros(0);
        }
    }
    Ok(band)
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
