//! Attention over paged keys and values.
//!
//! A page is read once for all the rows that see it, so a prefix that many sequences share costs
//! one pass over memory. Each row folds in its pages in order with a running softmax, so its result
//! does not depend on which other rows are there.

use super::kv::{KvStore, PAGE, PageId};
use super::math::{self, fma};
use super::{Config, Row, Rows, pool, threads};
use std::collections::BTreeMap;
use std::ops::Range;

/// Two vector registers' worth: with four queries, enough separate sums to keep the adders busy.
const COLUMNS: usize = if cfg!(target_feature = "avx512f") { 32 } else { 16 };

/// Which rows read which pages in one step. It is the same for every layer.
pub struct Plan {
    /// Ranges of rows that threads take separately.
    parts: Vec<Part>,
}

struct Part {
    rows: Range<usize>,
    /// Keyed by depth first, which puts each row's pages in order.
    visits: BTreeMap<(usize, PageId), Vec<Reader>>,
}

#[derive(Clone, Copy)]
struct Reader {
    /// Counts query heads: those that share a key head are adjacent.
    query: usize,
    /// How many of the page's tokens are not in its future.
    visible: usize,
}

impl Plan {
    pub fn new(config: &Config, rows: &[Row]) -> Plan {
        let group = config.num_attention_heads / config.kv_heads();
        let heads_divide_well = config.kv_heads().is_multiple_of(threads::count());
        let part_len = rows.len().div_ceil(if heads_divide_well { 1 } else { threads::count() }).max(1);
        let parts = rows.chunks(part_len).enumerate().map(|(number, rows)| {
            let mut visits = BTreeMap::<_, Vec<_>>::new();
            for (index, row) in rows.iter().enumerate() {
                for (depth, &page) in row.pages[..=row.position / PAGE].iter().enumerate() {
                    let visible = (row.position + 1 - depth * PAGE).min(PAGE);
                    let readers = (index * group..(index + 1) * group).map(|query| Reader { query, visible });
                    visits.entry((depth, page)).or_default().extend(readers);
                }
            }
            Part { rows: number * part_len..number * part_len + rows.len(), visits }
        });
        Plan { parts: parts.collect() }
    }

    /// Attends with the queries at the start of each row of `queries`.
    pub fn attend(&self, config: &Config, kv: &KvStore, layer: usize, queries: &Rows, out: &mut Rows) {
        let (size, scale) = (config.head_size(), config.attention_scale());
        let width = config.query_width() / config.kv_heads();
        let tasks: Vec<_> =
            (0..config.kv_heads()).flat_map(|head| self.parts.iter().map(move |part| (head, part))).collect();
        let results = pool::map(&tasks, |&(head, part)| {
            let mut scaled = Vec::with_capacity(part.rows.len() * width);
            for row in part.rows.clone() {
                scaled.extend(queries.row(row)[head * width..][..width].iter().map(|value| value * scale));
            }
            let mut softmax = RunningSoftmax::new(scaled, size);
            let mut block = vec![0.0; 2 * PAGE * size];
            for (&(_, page), readers) in &part.visits {
                kv.read(page, layer, head, &mut block);
                softmax.add_page(&block, readers);
            }
            softmax.finish()
        });
        for ((head, part), result) in tasks.into_iter().zip(results) {
            for (row, values) in part.rows.clone().zip(result.chunks_exact(width)) {
                out.row_mut(row)[head * width..][..width].copy_from_slice(values);
            }
        }
    }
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
        Self { size, peaks: vec![f32::MIN; count], totals: vec![0.0; count], sums: vec![0.0; queries.len()], queries }
    }

    fn add_page(&mut self, block: &[f32], readers: &[Reader]) {
        let (keys, values) = block.split_at(PAGE * self.size);
        let (fours, rest) = readers.as_chunks::<4>();
        for &four in fours {
            self.add::<4, COLUMNS>(keys, values, four);
        }
        match *rest {
            [a] => self.add::<1, 32>(keys, values, [a]),
            [a, b] => self.add::<2, 32>(keys, values, [a, b]),
            [a, b, c] => self.add::<3, COLUMNS>(keys, values, [a, b, c]),
            _ => {}
        }
    }

    /// Works on `R` queries and `W` columns at a time: as many sums as fit in vector registers.
    fn add<const R: usize, const W: usize>(&mut self, keys: &[f32], values: &[f32], readers: [Reader; R]) {
        let size = self.size;
        let queries = readers.map(|reader| &self.queries[reader.query * size..][..size]);
        let mut weights = [[0.0; PAGE]; R];
        for column in (0..PAGE).step_by(W) {
            let scores = product::<R, W>(queries, keys, PAGE, column);
            for (row, scores) in weights.iter_mut().zip(&scores) {
                row[column..column + W].copy_from_slice(scores);
            }
        }
        let fades: [f32; R] = std::array::from_fn(|row| self.weigh(readers[row], &mut weights[row]));
        for column in (0..size).step_by(W) {
            let mixed = product::<R, W>(weights.each_ref().map(|row| &row[..]), values, size, column);
            for row in 0..R {
                let sums = &mut self.sums[readers[row].query * size + column..][..W];
                for (sum, &new) in sums.iter_mut().zip(&mixed[row]) {
                    *sum = fma(*sum, fades[row], new);
                }
            }
        }
    }

    /// Turns scores into weights, and returns the factor by which earlier pages now count less.
    #[inline(never)]
    fn weigh(&mut self, Reader { query, visible }: Reader, scores: &mut [f32; PAGE]) -> f32 {
        // Weights below this add nothing, and could make slow subnormal numbers.
        const FLOOR: f32 = -40.0;
        if visible < PAGE {
            scores[visible..].fill(f32::MIN);
        }
        let (before, here) = (self.peaks[query], math::max(scores));
        let (peak, fade) = if here > before { (here, math::exp((before - here).max(FLOOR))) } else { (before, 1.0) };
        for score in scores.iter_mut() {
            let relative = *score - peak;
            *score = if relative > FLOOR { math::exp(relative) } else { 0.0 };
        }
        self.peaks[query] = peak;
        self.totals[query] = fma(self.totals[query], fade, math::sum(scores));
        fade
    }

    fn finish(mut self) -> Vec<f32> {
        for (sums, total) in self.sums.chunks_exact_mut(self.size).zip(self.totals) {
            sums.iter_mut().for_each(|sum| *sum /= total);
        }
        self.sums
    }
}

/// `rows` times the `W` columns from `column` on of a matrix that is `width` wide.
#[inline(never)]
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
                *sum = fma(factor, value, *sum);
            }
        }
    }
    sums
}
