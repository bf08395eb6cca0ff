//! Reads rows of tensors from safetensors shards, without holding a shard in memory.

use crate::{Error, files};
use candle_core::{DType, Device, Tensor};
use serde::Deserialize;
use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

const MAX_HEADER: u64 = 100 << 20;

pub struct Shards(HashMap<String, Entry>);

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: [u64; 2],
    #[serde(skip)]
    path: PathBuf,
    #[serde(skip)]
    data_start: u64,
}

impl Shards {
    pub fn open(folder: &Path) -> Result<Shards, Error> {
        let mut entries = HashMap::new();
        for name in files::shard_names(folder)? {
            let path = folder.join(&name);
            let damaged =
                || Error::Weights(format!("{} is not a safetensors file", path.display()));
            let length =
                u64::from_le_bytes(read_at(&path, 0, 8)?.try_into().map_err(|_| damaged())?);
            if length > MAX_HEADER {
                return Err(damaged());
            }
            let header: serde_json::Map<_, _> =
                serde_json::from_slice(&read_at(&path, 8, length as usize)?)
                    .map_err(|_| damaged())?;
            for (tensor, entry) in header
                .into_iter()
                .filter(|(name, _)| name != "__metadata__")
            {
                let entry = Entry::deserialize(entry).map_err(|_| damaged())?;
                entries.insert(
                    tensor,
                    Entry {
                        path: path.clone(),
                        data_start: 8 + length,
                        ..entry
                    },
                );
            }
        }
        Ok(Shards(entries))
    }

    /// Fails unless the tensor is there with this shape. A vector counts as one row.
    pub fn expect(&self, name: &str, rows: usize, columns: usize) -> Result<(), Error> {
        let shape = &self.entry(name)?.shape;
        if *shape == [rows, columns] || (rows == 1 && *shape == [columns]) {
            return Ok(());
        }
        Err(Error::Weights(format!(
            "{name} has the shape {shape:?}, but the config implies [{rows}, {columns}]"
        )))
    }

    pub fn read_rows(
        &self,
        name: &str,
        rows: Range<usize>,
        columns: usize,
    ) -> Result<Tensor, Error> {
        let entry = self.entry(name)?;
        let dtype = match entry.dtype.as_str() {
            "BF16" => DType::BF16,
            "F16" => DType::F16,
            "F32" => DType::F32,
            other => return Err(Error::Unsupported(format!("{name} is stored as {other}"))),
        };
        let row_bytes = columns * dtype.size_in_bytes();
        let offset = entry.data_offsets[0]
            .saturating_add(entry.data_start + (rows.start * row_bytes) as u64);
        let bytes = read_at(&entry.path, offset, rows.len() * row_bytes)?;
        Ok(
            Tensor::from_raw_buffer(&bytes, dtype, &[rows.len(), columns], &Device::Cpu)?
                .to_dtype(DType::F32)?,
        )
    }

    fn entry(&self, name: &str) -> Result<&Entry, Error> {
        self.0
            .get(name)
            .ok_or_else(|| Error::Weights(format!("the tensor {name} is missing")))
    }
}

pub fn read_at(path: &Path, offset: u64, length: usize) -> Result<Vec<u8>, Error> {
    let mut file = File::open(path).map_err(Error::io(path))?;
    file.seek(SeekFrom::Start(offset))
        .map_err(Error::io(path))?;
    let mut bytes = Vec::with_capacity(length);
    file.take(length as u64)
        .read_to_end(&mut bytes)
        .map_err(Error::io(path))?;
    if bytes.len() < length {
        return Err(Error::Weights(format!("{} is cut short", path.display())));
    }
    Ok(bytes)
}
