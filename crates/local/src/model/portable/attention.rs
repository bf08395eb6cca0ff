//! Attention in plain loops, over half floats.
//!
//! A block holds its keys as `[dimension][token]` and then its values as `[token][dimension]`, so
//! that both products run along rows.

use crate::model::attention::Reader;
use crate::model::kernels::Visits;
use crate::model::kv::PAGE;
use crate::model::math;
use half::f16;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use multiversion::multiversion;

/// Two of AVX2's registers: with four queries, enough separate sums to keep the adders busy.
const COLUMNS: usize = 16;

pub fn remember(block: &mut [u16], slot: usize, key: &[f32], value: &[f32]) {
    let (keys, values) = block
        .reinterpret_cast_mut::<f16>()
        .split_at_mut(PAGE * key.len());
    // The value's place serves to narrow the key all at once.
    let place = &mut values[slot * key.len()..][..key.len()];
    place.convert_from_f32_slice(key);
    for (row, &number) in keys.as_chunks_mut::<PAGE>().0.iter_mut().zip(&*place) {
        row[slot] = number;
    }
    place.convert_from_f32_slice(value);
}

pub fn attend(queries: Vec<f32>, size: usize, visits: &mut Visits) -> Vec<f32> {
    let mut softmax = RunningSoftmax::new(queries, size);
    let mut widened = vec![0.0; 2 * PAGE * size];
    for (block, readers) in visits {
        block
            .reinterpret_cast::<f16>()
            .convert_to_f32_slice(&mut widened);
        softmax.add_page(&widened, readers);
    }
    softmax.finish()
}

/// For each query: the highest score so far, and sums that are weighted relative to it.
struct RunningSoftmax {
    size: usize,
    queries: Vec<f32>,
    peaks: Vec<f32>,
    totals: Vec<f32>,
    sums: Vec<f32>,
}

impl RunningSoftmax {
    fn new(queries: Vec<f32>, size: usize) -> Self {
        let count = queries.len() / size;
        Self {
            size,
            peaks: vec![f32::MIN; count],
            totals: vec![0.0; count],
            sums: vec![0.0; queries.len()],
            queries,
        }
    }

    fn add_page(&mut self, block: &[f32], readers: &[Reader]) {
        let (keys, values) = block.split_at(PAGE * self.size);
        let (fours, rest) = readers.as_chunks::<4>();
        for &four in fours {
            add::<4, COLUMNS>(self, keys, values, four);
        }
        match *rest {
            [a] => add::<1, 32>(self, keys, values, [a]),
            [a, b] => add::<2, 32>(self, keys, values, [a, b]),
            [a, b, c] => add::<3, COLUMNS>(self, keys, values, [a, b, c]),
            _ => {}
        }
    }

    fn finish(mut self) -> Vec<f32> {
        for (sums, total) in self.sums.chunks_exact_mut(self.size).zip(self.totals) {
            for sum in sums.iter_mut() {
                *sum /= total;
            }
        }
        self.sums
    }
}

/// Works on `R` queries and `W` columns at a time: as many sums as fit in vector registers.
#[multiversion(targets("x86_64+avx2+fma"))]
fn add<const R: usize, const W: usize>(
    softmax: &mut RunningSoftmax,
    keys: &[f32],
    values: &[f32],
    readers: [Reader; R],
) {
    let size = softmax.size;
    let queries = readers.map(|reader| &softmax.queries[reader.query * size..][..size]);
    let mut weights = [[0.0; PAGE]; R];
    for column in (0..PAGE).step_by(W) {
        let scores = product::<R, W>(queries, keys, PAGE, column);
        for (row, scores) in weights.iter_mut().zip(&scores) {
            row[column..column + W].copy_from_slice(scores);
        }
    }
    let fades: [f32; R] =
        std::array::from_fn(|row| weigh(softmax, readers[row], &mut weights[row]));
    for column in (0..size).step_by(W) {
        let mixed = product::<R, W>(weights.each_ref().map(|row| &row[..]), values, size, column);
        for row in 0..R {
            let sums = &mut softmax.sums[readers[row].query * size + column..][..W];
            for (sum, &new) in sums.iter_mut().zip(&mixed[row]) {
                *sum = sum.mul_add(fades[row], new);
            }
        }
    }
}

/// Turns scores into weights, and returns the factor by which earlier pages now count less.
#[multiversion(targets("x86_64+avx2+fma"))]
fn weigh(softmax: &mut RunningSoftmax, reader: Reader, scores: &mut [f32; PAGE]) -> f32 {
    // Weights below this add nothing, and could make slow subnormal numbers.
    const FLOOR: f32 = -40.0;
    let Reader { query, visible } = reader;
    if visible < PAGE {
        scores[visible..].fill(f32::MIN);
    }
    let before = softmax.peaks[query];
    let here = math::max(scores);
    let (peak, fade) = if here > before {
        (here, math::exp((before - here).max(FLOOR)))
    } else {
        (before, 1.0)
    };
    for score in scores.iter_mut() {
        let relative = *score - peak;
        *score = if relative > FLOOR {
            math::exp(relative)
        } else {
            0.0
        };
    }
    softmax.peaks[query] = peak;
    softmax.totals[query] = softmax.totals[query].mul_add(fade, math::sum(scores));
    fade
}

/// `rows` times the `W` columns from `column` on of a matrix that is `width` wide.
#[multiversion(targets("x86_64+avx2+fma"))]
fn product<const R: usize, const W: usize>(
    rows: [&[f32]; R],
    matrix: &[f32],
    width: usize,
    column: usize,
) -> [[f32; W]; R] {
    let depth = rows[0].len();
    let rows = rows.map(|row| &row[..depth]);
    let mut sums = [[0.0; W]; R];
    for index in 0..depth {
        let line = &matrix[index * width + column..][..W];
        for (sums, row) in sums.iter_mut().zip(rows) {
            let factor = row[index];
            for (sum, &value) in sums.iter_mut().zip(line) {
                *sum = factor.mul_add(value, *sum);
            }
        }
    }
    sums
}
