//! A quantised matrix, multiplied by candle's tiled kernels.

use crate::Error;
use crate::model::kernels::Weights;
use crate::model::quantize::{Slot, TILE_ROWS};
use crate::model::{Rows, pool};
use candle_core::quantized::{GgmlDType, QStorage, QTensor, QuantizedType};
use candle_core::{CpuStorage, CustomOp1, Layout};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, RwLock, RwLockReadGuard};

pub struct CandleWeights {
    bands: Vec<QTensor>,
    dtype: GgmlDType,
}

impl CandleWeights {
    pub fn load(path: &Path, slot: &Slot) -> Result<CandleWeights, Error> {
        let bands = slot
            .bands(TILE_ROWS)
            .map(|rows| load_band(path, slot, rows))
            .collect::<Result<_, _>>()?;
        Ok(CandleWeights {
            bands,
            dtype: slot.dtype,
        })
    }
}

impl Weights for CandleWeights {
    fn resident_bytes(&self) -> usize {
        let tile_bits = if self.dtype == GgmlDType::Q4K { 6 } else { 10 };
        self.bands
            .iter()
            .map(|band| band.storage_size_in_bytes() + band.shape().elem_count() * tile_bits / 8)
            .sum()
    }

    fn times(&self, mut input: Rows) -> Result<Vec<Vec<f32>>, Error> {
        let count = input.len();
        // A lone Q6K row takes another kernel, which rounds differently and reads the original.
        let computed = if self.dtype == GgmlDType::Q6K {
            count.max(2)
        } else {
            count
        };
        input.numbers.resize(computed * input.stride, 0.0);
        let storage = CpuStorage::F32(input.numbers);
        let products = pool::map(&self.bands, |band| {
            let mut product = multiply(band, &storage, (computed, input.stride))?;
            product.truncate(product.len() / computed * count);
            Ok(product)
        });
        products.into_iter().collect()
    }
}

fn multiply(band: &QTensor, input: &CpuStorage, shape: (usize, usize)) -> Result<Vec<f32>, Error> {
    match band.cpu_fwd(input, &Layout::contiguous(shape))? {
        (CpuStorage::F32(product), _) => Ok(product),
        _ => Err(Error::Inference("a product changed its number type".into())),
    }
}

fn load_band(path: &Path, slot: &Slot, rows: Range<usize>) -> Result<QTensor, Error> {
    let bytes = slot.read_rows(path, rows.clone())?;
    let data = RwLock::new(slot.dtype.from_data(bytes.into()));
    let blocks = Arc::new(Blocks {
        data,
        multiplied: AtomicBool::new(false),
    });
    let columns = slot.padded_shape().1;
    let band = QTensor::new(
        QStorage::Cpu(Box::new(SharedBlocks(blocks.clone()))),
        (rows.len(), columns),
    )?;

    // On x86, candle copies a matrix into tiles at its first product and never reads the original
    // again. Freeing that saves 40% of a model's memory.
    #[cfg(target_arch = "x86_64")]
    {
        // Processors with AMX have a second tiling, for 32 rows or more.
        for count in [2]
            .into_iter()
            .chain(is_x86_feature_detected!("avx512vnni").then_some(32))
        {
            multiply(
                &band,
                &CpuStorage::F32(vec![0.0; count * columns]),
                (count, columns),
            )?;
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
    fn matmul_t(
        &self,
        mkn: (usize, usize, usize),
        lhs: &[f32],
        dst: &mut [f32],
    ) -> candle_core::Result<()> {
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
    fn embedding(
        &self,
        ids: &[u32],
        rows: usize,
        hidden: usize,
    ) -> candle_core::Result<CpuStorage> {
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
