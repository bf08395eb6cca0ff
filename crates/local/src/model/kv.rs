//! Keys and values, kept as 16-bit floats in pages of a fixed number of tokens.

use super::{Config, Kernels, Row};
use std::ops::Range;

/// Tokens a page. Page `n` of a sequence always holds its positions from `n * PAGE` on.
pub const PAGE: usize = 32;

pub type PageId = usize;

/// Vector loads that straddle two of these take twice as long.
const CACHE_LINE: usize = 64;

/// Within a page, each layer and head has a block, which the kernels lay out as suits them.
pub struct KvStore {
    pages: Vec<Vec<u16>>,
    layers: usize,
    heads: usize,
    head_size: usize,
}

impl KvStore {
    pub fn new(config: &Config) -> KvStore {
        KvStore {
            pages: Vec::new(),
            layers: config.num_hidden_layers,
            heads: config.kv_heads(),
            head_size: config.head_size(),
        }
    }

    fn block_len(&self) -> usize {
        2 * PAGE * self.head_size
    }

    fn page_len(&self) -> usize {
        self.layers * self.heads * self.block_len()
    }

    pub fn page_bytes(&self) -> usize {
        self.page_len() * size_of::<u16>()
    }

    /// Memory is taken only when a page is first used.
    fn grow_to(&mut self, page: PageId) {
        while self.pages.len() <= page {
            self.pages.push(vec![0; self.page_len() + CACHE_LINE]);
        }
    }

    /// Where a page's blocks lie in its vector.
    fn span(&self, page: PageId) -> Range<usize> {
        let start = self.pages[page].as_ptr().align_offset(CACHE_LINE);
        start..start + self.page_len()
    }

    pub fn copy(&mut self, from: PageId, to: PageId) {
        self.grow_to(to);
        let source = self.span(from);
        let target = self.span(to);
        // The two are the same when the source was evicted to make room for its own copy.
        if let Ok([from, to]) = self.pages.get_disjoint_mut([from, to]) {
            to[target].copy_from_slice(&from[source]);
        }
    }

    /// Stores one token's keys, followed by its values, for all heads of a layer.
    pub fn write(
        &mut self,
        kernels: &dyn Kernels,
        row: &Row,
        layer: usize,
        keys_values: &mut [f32],
    ) {
        let page = row.pages[row.position / PAGE];
        let slot = row.position % PAGE;
        self.grow_to(page);
        // An infinity left in a page would spoil later sequences even where it is masked.
        for value in keys_values.iter_mut() {
            *value = if value.is_nan() {
                0.0
            } else {
                value.clamp(-65_000.0, 65_000.0)
            };
        }
        let size = self.head_size;
        let block_len = self.block_len();
        let span = self.span(page);
        let (keys, values) = keys_values.split_at(self.heads * size);
        let blocks =
            self.pages[page][span][layer * self.heads * block_len..].chunks_exact_mut(block_len);
        for ((block, key), value) in blocks
            .zip(keys.chunks_exact(size))
            .zip(values.chunks_exact(size))
        {
            kernels.remember(block, slot, key, value);
        }
    }

    pub fn block(&self, page: PageId, layer: usize, head: usize) -> &[u16] {
        &self.pages[page][self.span(page)][(layer * self.heads + head) * self.block_len()..]
            [..self.block_len()]
    }
}
