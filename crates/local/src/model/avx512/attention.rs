//! Attention over bfloat16 numbers, which the processor multiplies in pairs.
//!
//! A block holds its keys as `[pair of dimensions][token]`, and then, for each 32 dimensions, its
//! values as `[pair of tokens][dimension]`. So both products run along lines of 32 pairs.

use super::lanes::{LANES, floats, halves, repeated_pair, to_floats, to_pairs};
use crate::model::attention::Reader;
use crate::model::kernels::Visits;
use crate::model::kv::PAGE;
use half::bf16;
use std::arch::x86_64::*;

const _: () = assert!(PAGE == 2 * LANES, "two registers hold a page's scores");
/// A query's sums are scaled down only when a score is this many doublings above their reference.
const HEADROOM: f32 = 8.0;

type Line = [[u16; 2 * LANES]; 2];

pub fn remember(block: &mut [u16], slot: usize, key: &[f32], value: &[f32]) {
    let narrow = |number: f32| bf16::from_f32(number).to_bits();
    let (keys, values) = block
        .as_chunks_mut::<2>()
        .0
        .as_chunks_mut::<PAGE>()
        .0
        .split_at_mut(key.len() / 2);
    for (line, pair) in keys.iter_mut().zip(key.as_chunks::<2>().0) {
        line[slot] = pair.map(narrow);
    }
    for (lines, part) in values
        .chunks_exact_mut(PAGE / 2)
        .zip(value.chunks_exact(PAGE))
    {
        for (pair, &number) in lines[slot / 2].iter_mut().zip(part) {
            pair[slot % 2] = narrow(number);
        }
    }
}

#[target_feature(enable = "avx512bf16")]
pub fn attend(mut queries: Vec<f32>, size: usize, visits: &mut Visits) -> Vec<f32> {
    let mut softmax = RunningSoftmax::new(&queries, size);
    let mut visits = visits.peekable();
    while let Some((block, readers)) = visits.next() {
        if let Some((next, _)) = visits.peek() {
            for line in next.chunks(2 * LANES) {
                _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast());
            }
        }
        softmax.add_page(block.as_chunks().0.as_chunks().0, readers);
    }
    for (query, row) in queries.chunks_exact_mut(size).enumerate() {
        let total = _mm512_set1_ps(_mm512_reduce_add_ps(softmax.totals[query]));
        for (place, &sum) in row
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(softmax.sums_of(query).as_flattened())
        {
            *place = to_floats(_mm512_div_ps(sum, total));
        }
    }
    queries
}

/// For each query: a score near its highest so far, and sums that are weighted relative to it.
struct RunningSoftmax {
    /// A head's dimensions, in 32s.
    parts: usize,
    queries: Vec<[u32; LANES]>,
    references: Vec<f32>,
    totals: Vec<__m512>,
    sums: Vec<[__m512; 2]>,
}

impl RunningSoftmax {
    #[target_feature(enable = "avx512bf16")]
    fn new(queries: &[f32], size: usize) -> Self {
        let count = queries.len() / size;
        let zero = _mm512_setzero_ps();
        // Scores are then powers of two, which are cheaper to raise.
        let scaled =
            |numbers| _mm512_mul_ps(floats(numbers), _mm512_set1_ps(std::f32::consts::LOG2_E));
        let pairs = queries
            .as_chunks()
            .0
            .as_chunks()
            .0
            .iter()
            .map(|[low, high]| narrow([scaled(low), scaled(high)]));
        Self {
            parts: size / PAGE,
            queries: pairs.collect(),
            references: vec![f32::MIN; count],
            totals: vec![zero; count],
            sums: vec![[zero; 2]; queries.len() / PAGE],
        }
    }

    fn sums_of(&mut self, query: usize) -> &mut [[__m512; 2]] {
        &mut self.sums[query * self.parts..][..self.parts]
    }

    #[target_feature(enable = "avx512bf16")]
    fn add_page(&mut self, block: &[Line], readers: &[Reader]) {
        let (keys, values) = block.as_chunks().0.split_at(self.parts);
        let (eights, rest) = readers.as_chunks::<8>();
        for eight in eights {
            self.add(keys, values, eight);
        }
        let (fours, rest) = rest.as_chunks::<4>();
        for four in fours {
            self.add(keys, values, four);
        }
        match *rest {
            [a] => self.add(keys, values, &[a]),
            [a, b] => self.add(keys, values, &[a, b]),
            [a, b, c] => self.add(keys, values, &[a, b, c]),
            _ => {}
        }
    }

    #[target_feature(enable = "avx512bf16")]
    fn add<const R: usize>(
        &mut self,
        keys: &[[Line; LANES]],
        values: &[[Line; LANES]],
        readers: &[Reader; R],
    ) {
        let mut scores = [[_mm512_setzero_ps(); 2]; R];
        let mut queries = [&[0; LANES]; R];
        for (part, keys) in keys.iter().enumerate() {
            for row in 0..R {
                queries[row] = &self.queries[readers[row].query * self.parts + part];
            }
            scores = product(queries, keys, scores);
        }
        let mut weights = [[0; LANES]; R];
        for row in 0..R {
            weights[row] = self.weigh(readers[row], scores[row]);
        }
        for (part, values) in values.iter().enumerate() {
            let mut sums = [[_mm512_setzero_ps(); 2]; R];
            for row in 0..R {
                sums[row] = self.sums[readers[row].query * self.parts + part];
            }
            sums = product(weights.each_ref(), values, sums);
            for row in 0..R {
                self.sums[readers[row].query * self.parts + part] = sums[row];
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx512bf16")]
    fn weigh(
        &mut self,
        Reader { query, visible }: Reader,
        [early, late]: [__m512; 2],
    ) -> [u32; LANES] {
        let seen = u32::MAX >> (PAGE - visible);
        let sees_early = seen as u16;
        let sees_late = (seen >> LANES) as u16;
        let highest = _mm512_mask_mov_ps(_mm512_set1_ps(f32::MIN), sees_early, early);
        let highest = _mm512_mask_max_ps(highest, sees_late, highest, late);
        if _mm512_cmplt_ps_mask(_mm512_set1_ps(self.references[query] + HEADROOM), highest) != 0 {
            self.raise_reference(query, _mm512_reduce_max_ps(highest));
        }
        let reference = _mm512_set1_ps(self.references[query]);
        let early = _mm512_maskz_mov_ps(sees_early, two_to_the(_mm512_sub_ps(early, reference)));
        let late = _mm512_maskz_mov_ps(sees_late, two_to_the(_mm512_sub_ps(late, reference)));
        self.totals[query] = _mm512_add_ps(self.totals[query], _mm512_add_ps(early, late));
        narrow([early, late])
    }

    #[inline]
    #[target_feature(enable = "avx512bf16")]
    fn raise_reference(&mut self, query: usize, score: f32) {
        let fade = two_to_the(_mm512_set1_ps(
            std::mem::replace(&mut self.references[query], score) - score,
        ));
        self.totals[query] = _mm512_mul_ps(self.totals[query], fade);
        for sum in self.sums_of(query).as_flattened_mut() {
            *sum = _mm512_mul_ps(*sum, fade);
        }
    }
}

/// Adds to `sums` the product of `R` rows of 16 pairs with 16 lines.
#[inline]
#[target_feature(enable = "avx512bf16")]
fn product<const R: usize>(
    rows: [&[u32; LANES]; R],
    lines: &[Line; LANES],
    mut sums: [[__m512; 2]; R],
) -> [[__m512; 2]; R] {
    for (index, [left, right]) in lines.iter().enumerate() {
        let left = halves(left);
        let right = halves(right);
        for row in 0..R {
            let pair = repeated_pair(rows[row][index]);
            sums[row] = [
                _mm512_dpbf16_ps(sums[row][0], left, pair),
                _mm512_dpbf16_ps(sums[row][1], right, pair),
            ];
        }
    }
    sums
}

#[inline]
#[target_feature(enable = "avx512bf16")]
fn narrow([low, high]: [__m512; 2]) -> [u32; LANES] {
    to_pairs(_mm512_cvtne2ps_pbh(high, low))
}

/// By Taylor's series around the nearest whole power, which is closer than bfloat16 can tell.
#[inline]
#[target_feature(enable = "avx512bf16")]
fn two_to_the(powers: __m512) -> __m512 {
    use std::f32::consts::LN_2;
    // Lower weights add nothing, and could make slow subnormal numbers.
    let powers = _mm512_max_ps(powers, _mm512_set1_ps(-60.0));
    let whole = _mm512_roundscale_ps::<0>(powers);
    let rest = _mm512_sub_ps(powers, whole);
    let mut series = _mm512_set1_ps(LN_2 * LN_2 * LN_2 / 6.0);
    for term in [LN_2 * LN_2 / 2.0, LN_2, 1.0] {
        series = _mm512_fmadd_ps(series, rest, _mm512_set1_ps(term));
    }
    _mm512_scalef_ps(series, whole)
}
