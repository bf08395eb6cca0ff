//! Keys and values, kept as half floats in pages of a fixed number of tokens.

use super::Config;
use half::f16;
use half::slice::HalfFloatSliceExt;

/// Tokens a page. Page `n` of a sequence always holds its positions from `n * PAGE` on.
pub const PAGE: usize = 32;

pub type PageId = usize;

/// Within a page, each layer and head has its keys as `[dimension][token]` and then its values as
/// `[token][dimension]`, so that both of attention's products run along rows.
pub struct KvStore {
    pages: Vec<Vec<f16>>,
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
        self.page_len() * size_of::<f16>()
    }

    /// Memory is taken only when a page is first used.
    fn grow_to(&mut self, page: PageId) {
        while self.pages.len() <= page {
            self.pages.push(vec![f16::ZERO; self.page_len()]);
        }
    }

    pub fn copy(&mut self, from: PageId, to: PageId) {
        self.grow_to(to);
        // The two are the same when the source was evicted to make room for its own copy.
        if let Ok([from, to]) = self.pages.get_disjoint_mut([from, to]) {
            to.copy_from_slice(from);
        }
    }

    /// Stores one token's keys, followed by its values, for all heads of a layer.
    pub fn write(&mut self, page: PageId, slot: usize, layer: usize, keys_values: &mut [f32]) {
        self.grow_to(page);
        // An infinity left in a page would spoil later sequences even where it is masked.
        for value in keys_values.iter_mut() {
            *value = if value.is_nan() { 0.0 } else { value.clamp(-65_000.0, 65_000.0) };
        }
        let mut halves = vec![f16::ZERO; keys_values.len()];
        halves.convert_from_f32_slice(keys_values);
        let (size, block_len) = (self.head_size, self.block_len());
        let (keys, values) = halves.split_at(self.heads * size);
        let blocks = self.pages[page][layer * self.heads * block_len..].chunks_exact_mut(block_len);
        for ((block, key), value) in blocks.zip(keys.chunks_exact(size)).zip(values.chunks_exact(size)) {
            let (all_keys, all_values) = block.split_at_mut(PAGE * size);
            for (row, &number) in all_keys.as_chunks_mut::<PAGE>().0.iter_mut().zip(key) {
                row[slot] = number;
            }
            all_values[slot * size..][..size].copy_from_slice(value);
        }
    }

    /// Widens one head's keys and values into `out`.
    pub fn read(&self, page: PageId, layer: usize, head: usize, out: &mut [f32]) {
        let start = (layer * self.heads + head) * self.block_len();
        self.pages[page][start..][..self.block_len()].convert_to_f32_slice(out);
    }
}
