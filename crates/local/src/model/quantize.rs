//! The file of quantised weights: what it holds where, and how it is made.

use super::safetensors::{self, Shards};
use super::{Config, threads};
use crate::{Error, files};
use candle_core::quantized::{GgmlDType, QTensor};
use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

/// Below this many parameters, four bits cost too much accuracy.
const SMALL_MODEL: usize = 500_000_000;
/// Rows quantised at a time, which bounds the memory of a first load.
const CHUNK_ROWS: usize = 256;
/// Candle's fast path takes tiles of this many rows by `TILE_COLUMNS`.
pub const TILE_ROWS: usize = 16;
const TILE_COLUMNS: usize = 256;

#[derive(Clone, Copy)]
pub enum Precision {
    /// Four or six bits a weight.
    Compact,
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    Bytes,
}

/// Names the layout and the number formats. Change it whenever either changes.
pub fn scheme(config: &Config, precision: Precision) -> &'static str {
    match precision {
        Precision::Bytes => "q8.1",
        Precision::Compact if config.parameters() < SMALL_MODEL => "q6k.1",
        Precision::Compact => "q4k.1",
    }
}

/// One matrix in the file: checkpoint tensors stacked by rows, and padded with zeros.
pub struct Slot {
    /// Each tensor's name and number of rows.
    sources: Vec<(String, usize)>,
    pub columns: usize,
    pub dtype: GgmlDType,
    pub offset: u64,
}

impl Slot {
    pub fn rows(&self) -> usize {
        self.sources.iter().map(|(_, rows)| rows).sum()
    }

    pub fn padded_shape(&self) -> (usize, usize) {
        match self.dtype {
            GgmlDType::F32 => (self.rows(), self.columns),
            _ => (
                self.rows().next_multiple_of(TILE_ROWS),
                self.columns.next_multiple_of(TILE_COLUMNS),
            ),
        }
    }

    pub fn row_bytes(&self) -> usize {
        self.padded_shape().1 / self.dtype.block_size() * self.dtype.type_size()
    }

    pub fn bytes(&self) -> usize {
        self.padded_shape().0 * self.row_bytes()
    }

    /// A run of rows for each thread, cut at multiples of `step`. Where they are cut changes no result.
    pub fn bands(&self, step: usize) -> impl Iterator<Item = Range<usize>> {
        let rows = self.padded_shape().0;
        let height = rows.div_ceil(threads::count()).next_multiple_of(step);
        (0..rows)
            .step_by(height)
            .map(move |top| top..rows.min(top + height))
    }

    pub fn read_rows(&self, path: &Path, rows: Range<usize>) -> Result<Vec<u8>, Error> {
        safetensors::read_at(
            path,
            self.offset + (rows.start * self.row_bytes()) as u64,
            rows.len() * self.row_bytes(),
        )
    }
}

/// The file has no header: the config alone says where everything is.
pub struct Layout {
    pub embedding: Slot,
    /// Absent when the embedding doubles as the output matrix.
    pub head: Option<Slot>,
    pub final_norm: Slot,
    /// Attention norm, q/k/v, attention output, MLP norm, gate/up, down.
    pub layers: Vec<[Slot; 6]>,
    bytes: u64,
}

impl Layout {
    pub fn new(config: &Config, precision: Precision) -> Layout {
        use GgmlDType::{F32, Q4K, Q6K, Q8_0};
        let hidden = config.hidden_size;
        let inner = config.intermediate_size;
        let depth = config.num_hidden_layers;
        let queries = config.query_width();
        let keys = config.kv_width();
        let (body, fine) = match precision {
            Precision::Bytes => (Q8_0, Q8_0),
            Precision::Compact if config.parameters() < SMALL_MODEL => (Q6K, Q6K),
            Precision::Compact => (Q4K, Q6K),
        };
        let mut bytes = 0;
        let mut slot = |prefix: &str, sources: &[(&str, usize)], columns, dtype| {
            let sources = sources
                .iter()
                .map(|(name, rows)| (format!("{prefix}{name}.weight"), *rows))
                .collect();
            let slot = Slot {
                sources,
                columns,
                dtype,
                offset: bytes,
            };
            bytes += slot.bytes() as u64;
            slot
        };
        let embedding = slot(
            "model.",
            &[("embed_tokens", config.vocab_size)],
            hidden,
            fine,
        );
        let head = (!config.tie_word_embeddings)
            .then(|| slot("", &[("lm_head", config.vocab_size)], hidden, fine));
        let final_norm = slot("model.", &[("norm", 1)], hidden, F32);
        let layers = (0..depth)
            .map(|index| {
                let at = format!("model.layers.{index}.");
                // The down projections at either end of the stack suffer most from rounding.
                let outer = index.min(depth - 1 - index) < depth / 8;
                let qkv = [
                    ("self_attn.q_proj", queries),
                    ("self_attn.k_proj", keys),
                    ("self_attn.v_proj", keys),
                ];
                [
                    slot(&at, &[("input_layernorm", 1)], hidden, F32),
                    slot(&at, &qkv, hidden, body),
                    slot(&at, &[("self_attn.o_proj", hidden)], queries, body),
                    slot(&at, &[("post_attention_layernorm", 1)], hidden, F32),
                    slot(
                        &at,
                        &[("mlp.gate_proj", inner), ("mlp.up_proj", inner)],
                        hidden,
                        body,
                    ),
                    slot(
                        &at,
                        &[("mlp.down_proj", hidden)],
                        inner,
                        if outer { fine } else { body },
                    ),
                ]
            })
            .collect();
        Layout {
            embedding,
            head,
            final_norm,
            layers,
            bytes,
        }
    }

    fn slots(&self) -> impl Iterator<Item = &Slot> {
        [&self.embedding, &self.final_norm]
            .into_iter()
            .chain(&self.head)
            .chain(self.layers.iter().flatten())
    }

    /// Makes the file at `path` from the checkpoint in `folder`, unless it is there already.
    pub fn ensure_file(&self, folder: &Path, path: &Path) -> Result<(), Error> {
        let is_complete = || fs::metadata(path).is_ok_and(|file| file.len() == self.bytes);
        if is_complete() {
            return Ok(());
        }
        let _lock = files::lock(&path.with_added_extension("lock"))?;
        if is_complete() {
            return Ok(());
        }
        let partial = path.with_added_extension("part");
        self.write(&Shards::open(folder)?, &partial)?;
        fs::rename(&partial, path).map_err(Error::io(path))
    }

    fn write(&self, shards: &Shards, path: &Path) -> Result<(), Error> {
        let mut chunks = Vec::new();
        for slot in self.slots() {
            let mut offset = slot.offset;
            for (name, rows) in &slot.sources {
                shards.expect(name, *rows, slot.columns)?;
                for start in (0..*rows).step_by(CHUNK_ROWS) {
                    let rows = start..(start + CHUNK_ROWS).min(*rows);
                    chunks.push((slot, name, rows.clone(), offset));
                    offset += (rows.len() * slot.row_bytes()) as u64;
                }
            }
        }
        let file = File::create(path).map_err(Error::io(path))?;
        // Padding rows stay zero bytes, which decode to zeros.
        file.set_len(self.bytes).map_err(Error::io(path))?;
        let writer = Mutex::new(&file);
        let bar = files::progress("quantising the model, once".into(), self.bytes);
        threads::try_map(&chunks, |(slot, name, rows, offset)| {
            let values = shards.read_rows(name, rows.clone(), slot.columns)?;
            let padded = values.pad_with_zeros(1, 0, slot.padded_shape().1 - slot.columns)?;
            let quantized = QTensor::quantize(&padded, slot.dtype)?;
            let bytes = quantized.data()?;
            bar.inc(bytes.len() as u64);
            let mut file = writer.lock().expect("writing does not panic");
            file.seek(SeekFrom::Start(*offset))
                .and_then(|_| file.write_all(&bytes))
                .map_err(Error::io(path))
        })?;
        file.sync_all().map_err(Error::io(path))
    }
}
