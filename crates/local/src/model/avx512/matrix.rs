//! A matrix of bytes, in square blocks with a scale for each of a block's rows.

use super::Avx512;
use super::lanes::{LANES, bytes, floats, to_floats};
use crate::Error;
use crate::model::kernels::Weights;
use crate::model::quantize::Slot;
use crate::model::{Rows, pool};
use half::f16;
use std::arch::x86_64::*;
use std::ops::Range;
use std::path::Path;

/// A block's rows and columns.
const SIDE: usize = 64;
const VECTORS: usize = SIDE / LANES;
/// One instruction takes four columns.
const STEPS: usize = SIDE / 4;
/// Rows of input that share one load of the weights. Their sums fill 24 of the 32 registers.
pub const PASS_ROWS: usize = 6;
/// The instruction wants unsigned weights, so this is added to each.
const BIAS: i32 = 128;
/// Q8_0 on disk: a half-float scale, then 32 signed bytes.
const STORED_RUN: usize = 2 + SIDE / 2;

pub struct ByteWeights {
    /// Each band's blocks, along the columns first.
    bands: Vec<Vec<Block>>,
    blocks_a_row: usize,
}

#[repr(C, align(64))]
struct Block {
    /// For each step and each 16 rows, the four weights of every row.
    codes: [[[u8; 4 * LANES]; VECTORS]; STEPS],
    scales: [[f32; LANES]; VECTORS],
}

/// A block's worth of one row of input.
#[derive(Clone, Copy)]
struct Input {
    /// Four signed bytes each.
    codes: [i32; STEPS],
    scale: f32,
    /// Takes `BIAS` out of the sums again.
    start: i32,
}

type Sums = [__m512; VECTORS];

impl ByteWeights {
    pub fn load(_: &Avx512, path: &Path, slot: &Slot) -> Result<ByteWeights, Error> {
        let blocks_a_row = slot.columns.div_ceil(SIDE);
        let band = |rows: Range<usize>| {
            let mut blocks = Vec::with_capacity(rows.len().div_ceil(SIDE) * blocks_a_row);
            for panel in slot.read_rows(path, rows)?.chunks(SIDE * slot.row_bytes()) {
                let runs = |column| {
                    panel
                        .chunks(slot.row_bytes())
                        .map(move |row| &row[2 * STORED_RUN * column..])
                };
                blocks.extend((0..blocks_a_row).map(|column| Block::parse(runs(column))));
            }
            Ok(blocks)
        };
        Ok(ByteWeights {
            bands: slot.bands(SIDE).map(band).collect::<Result<_, Error>>()?,
            blocks_a_row,
        })
    }
}

impl Weights for ByteWeights {
    fn resident_bytes(&self) -> usize {
        self.bands.iter().map(|band| size_of_val(&band[..])).sum()
    }

    fn times(&self, input: Rows) -> Result<Vec<Vec<f32>>, Error> {
        let column = |column| {
            input
                .numbers
                .chunks_exact(input.stride)
                .map(move |row| &row.as_chunks().0[column])
        };
        // SAFETY: `load` was shown that the instructions are there.
        let inputs: Vec<_> = (0..self.blocks_a_row)
            .flat_map(column)
            .map(|run| unsafe { Input::new(run) })
            .collect();
        Ok(pool::map(&self.bands, |band| unsafe {
            multiply(band, &inputs, input.len())
        }))
    }
}

impl Block {
    /// Each row starts with two stored runs. They get the larger one's scale.
    fn parse<'a>(rows: impl Iterator<Item = &'a [u8]>) -> Block {
        let mut block = Block {
            codes: [[[0; 4 * LANES]; VECTORS]; STEPS],
            scales: [[0.0; LANES]; VECTORS],
        };
        for (row, stored) in rows.enumerate() {
            let runs = &stored.as_chunks::<STORED_RUN>().0[..2];
            let scales =
                [0, 1].map(|run| f16::from_le_bytes([runs[run][0], runs[run][1]]).to_f32());
            let scale = scales[0].max(scales[1]).max(f32::MIN_POSITIVE);
            let mut codes = [0; SIDE];
            for ((codes, run), own) in codes.chunks_exact_mut(SIDE / 2).zip(runs).zip(scales) {
                let factor = (own / scale * 65536.0) as i32;
                for (code, &byte) in codes.iter_mut().zip(&run[2..]) {
                    *code = (((i32::from(byte as i8) * factor + (1 << 15)) >> 16) + BIAS) as u8;
                }
            }
            block.scales[row / LANES][row % LANES] = scale;
            for (step, four) in block.codes.iter_mut().zip(codes.as_chunks::<4>().0) {
                step[row / LANES].as_chunks_mut().0[row % LANES] = *four;
            }
        }
        block
    }

    /// Adds this block's product with `R` rows. With `FETCH`, it asks memory for a later block meanwhile.
    #[inline]
    #[target_feature(enable = "avx512vnni")]
    fn add<const R: usize, const FETCH: bool>(&self, inputs: &[Input], sums: &mut [Sums]) {
        let inputs = &inputs[..R];
        let sums = &mut sums[..R];
        let later = std::ptr::from_ref(self)
            .wrapping_add(2)
            .cast::<[[u8; 64]; VECTORS]>();
        let mut dots = [[_mm512_setzero_si512(); VECTORS]; R];
        for row in 0..R {
            dots[row] = [_mm512_set1_epi32(inputs[row].start); VECTORS];
        }
        for (step, codes) in self.codes.iter().enumerate() {
            for line in 0..if FETCH { VECTORS } else { 0 } {
                _mm_prefetch::<_MM_HINT_T0>(
                    later
                        .wrapping_add(step)
                        .cast::<i8>()
                        .wrapping_add(64 * line),
                );
            }
            let weights = [
                bytes(&codes[0]),
                bytes(&codes[1]),
                bytes(&codes[2]),
                bytes(&codes[3]),
            ];
            for row in 0..R {
                let four = _mm512_set1_epi32(inputs[row].codes[step]);
                for vector in 0..VECTORS {
                    dots[row][vector] =
                        _mm512_dpbusd_epi32(dots[row][vector], weights[vector], four);
                }
            }
        }
        for row in 0..R {
            for vector in 0..VECTORS {
                let scales = _mm512_mul_ps(
                    floats(&self.scales[vector]),
                    _mm512_set1_ps(inputs[row].scale),
                );
                sums[row][vector] = _mm512_fmadd_ps(
                    _mm512_cvtepi32_ps(dots[row][vector]),
                    scales,
                    sums[row][vector],
                );
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx512vnni")]
    fn add_pass<const FETCH: bool>(&self, inputs: &[Input], sums: &mut [Sums]) {
        match inputs.len() {
            1 => self.add::<1, FETCH>(inputs, sums),
            2 => self.add::<2, FETCH>(inputs, sums),
            3 => self.add::<3, FETCH>(inputs, sums),
            4 => self.add::<4, FETCH>(inputs, sums),
            5 => self.add::<5, FETCH>(inputs, sums),
            _ => self.add::<PASS_ROWS, FETCH>(inputs, sums),
        }
    }
}

impl Input {
    #[target_feature(enable = "avx512vnni")]
    fn new(numbers: &[f32; SIDE]) -> Input {
        let vectors = numbers.as_chunks().0;
        let mut largest = _mm512_set1_ps(1e-30);
        for vector in vectors {
            largest = _mm512_max_ps(_mm512_abs_ps(floats(vector)), largest);
        }
        let scale = _mm512_reduce_max_ps(largest) / 127.0;
        let mut codes = [0; STEPS];
        let mut total = _mm512_setzero_si512();
        for (codes, vector) in codes.as_chunks_mut::<4>().0.iter_mut().zip(vectors) {
            let rounded =
                _mm512_cvtps_epi32(_mm512_mul_ps(floats(vector), _mm512_set1_ps(scale.recip())));
            total = _mm512_add_epi32(total, rounded);
            // SAFETY: both are 16 bytes of plain integers.
            *codes =
                unsafe { std::mem::transmute::<__m128i, [i32; 4]>(_mm512_cvtsepi32_epi8(rounded)) };
        }
        Input {
            codes,
            scale,
            start: _mm512_reduce_add_epi32(total).wrapping_mul(-BIAS),
        }
    }
}

/// `inputs` holds `count` rows for each block along the columns.
#[target_feature(enable = "avx512vnni")]
fn multiply(band: &[Block], inputs: &[Input], count: usize) -> Vec<f32> {
    let panels = band.chunks_exact(inputs.len() / count);
    let width = panels.len() * SIDE;
    let mut product = vec![0.0; count * width];
    let mut sums = vec![[_mm512_setzero_ps(); VECTORS]; count];
    for (panel, blocks) in panels.enumerate() {
        for (block, inputs) in blocks.iter().zip(inputs.chunks_exact(count)) {
            for (pass, (inputs, sums)) in inputs
                .chunks(PASS_ROWS)
                .zip(sums.chunks_mut(PASS_ROWS))
                .enumerate()
            {
                match pass {
                    0 => block.add_pass::<true>(inputs, sums),
                    _ => block.add_pass::<false>(inputs, sums),
                }
            }
        }
        for (row, sums) in product.chunks_exact_mut(width).zip(&mut sums) {
            for (place, sum) in row[panel * SIDE..].as_chunks_mut().0.iter_mut().zip(sums) {
                *place = to_floats(std::mem::replace(sum, _mm512_setzero_ps()));
            }
        }
    }
    product
}
