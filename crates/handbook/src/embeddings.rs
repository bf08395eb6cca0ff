//! The units' meanings as vectors, cached by content. The model that makes them is the caller's.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::words::{FastMap, hash};
use crate::{Error, Handbook, text};

/// How many texts a model gets at once.
const BATCH: usize = 24;
/// How much of a unit the model reads. In a tree too large for the budget, the shorter units get the smaller share,
/// which holds a name and a summary. The budget takes about 80 seconds on two cores.
const UNIT_TOKENS: usize = 64;
const BRIEF_UNIT_TOKENS: usize = 20;
const TREE_TOKENS: usize = 750_000;
const MIN_FULL_UNITS: usize = 2000;
const REQUEST_TOKENS: usize = 128;
/// A vector's record starts with its text's hash, and ends with a checksum.
const HASH_BYTES: usize = 8;

/// A model that turns texts into vectors of length one.
pub trait Encoder: Send + Sync {
    /// Differs whenever the vectors may differ.
    fn identity(&self) -> &str;

    /// One vector for each text, from at most its first `max_tokens` tokens.
    fn encode(&self, texts: &[&str], max_tokens: usize) -> Result<Vec<Vec<f32>>, String>;
}

/// A vector in whole numbers, scaled to fill a byte. Only its direction matters.
struct Vector {
    numbers: Box<[i8]>,
    length: f32,
}

impl Vector {
    fn new(numbers: Box<[i8]>) -> Self {
        Self {
            length: (dot(&numbers, &numbers) as f32).sqrt().max(1.0),
            numbers,
        }
    }

    fn rounded(exact: &[f32]) -> Self {
        let largest = exact
            .iter()
            .fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        Self::new(
            exact
                .iter()
                .map(|value| (value / largest * 127.0).round() as i8)
                .collect(),
        )
    }

    fn cosine(&self, other: &Self) -> f32 {
        dot(&self.numbers, &other.numbers) as f32 / (self.length * other.length)
    }

    fn write_record(&self, key: u64, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        bytes.extend(key.to_le_bytes());
        bytes.extend(self.numbers.iter().map(|number| *number as u8));
        bytes.extend(hash(&bytes[start..]).to_le_bytes());
    }

    /// `None` if the record is damaged.
    fn read_record(record: &[u8]) -> Option<(u64, Self)> {
        let (content, checksum) = record.split_last_chunk::<HASH_BYTES>()?;
        let (key, numbers) = content.split_first_chunk::<HASH_BYTES>()?;
        let numbers = numbers.iter().map(|byte| *byte as i8).collect();
        (hash(content) == u64::from_le_bytes(*checksum))
            .then(|| (u64::from_le_bytes(*key), Self::new(numbers)))
    }
}

fn dot(a: &[i8], b: &[i8]) -> i32 {
    a.iter()
        .zip(b)
        .map(|(a, b)| i32::from(*a) * i32::from(*b))
        .sum()
}

/// What an embedding model is to read of a tree. It can be worked on while the handbook answers other questions.
pub struct UnitTexts {
    /// The longest unit's first.
    texts: Vec<Box<str>>,
}

impl Handbook {
    pub fn unit_texts(&self) -> UnitTexts {
        let mut units = self.ranked_units();
        units.sort_by_cached_key(|id| std::cmp::Reverse(self.unit(*id).length));
        UnitTexts {
            texts: units
                .into_iter()
                .map(|id| self.unit(id).gist.clone())
                .collect(),
        }
    }

    /// The vectors that `encoder` has made for this tree so far.
    pub fn embeddings(&self, encoder: Box<dyn Encoder>) -> Result<Embeddings, Error> {
        let name = format!("vectors-{:016x}.bin", hash(encoder.identity().as_bytes()));
        let path = self.folder.as_ref().map(|folder| folder.join(name));
        let mut embeddings = Embeddings {
            encoder,
            path,
            vectors: FastMap::default(),
            records: 0,
        };
        embeddings.load()?;
        Ok(embeddings)
    }
}

/// A model, and its vectors for one tree.
pub struct Embeddings {
    encoder: Box<dyn Encoder>,
    /// Each batch is appended to this file, so an interrupted run loses little.
    path: Option<PathBuf>,
    /// By the hash of their text.
    vectors: FastMap<u64, Vector>,
    /// How many records the file has, whole or not.
    records: usize,
}

impl Embeddings {
    fn encode(&self, texts: &[&str], max_tokens: usize) -> Result<Vec<Vector>, Error> {
        let vectors = self
            .encoder
            .encode(texts, max_tokens)
            .map_err(|cause| Error::at(self.encoder.identity().as_ref(), cause))?;
        Ok(vectors
            .iter()
            .map(|vector| Vector::rounded(vector))
            .collect())
    }

    fn load(&mut self) -> Result<(), Error> {
        let Some(bytes) = self.path.as_ref().and_then(|path| std::fs::read(path).ok()) else {
            return Ok(());
        };
        let width = self
            .encode(&["width"], UNIT_TOKENS)?
            .first()
            .map_or(0, |vector| vector.numbers.len());
        let records = bytes.par_chunks(width + 2 * HASH_BYTES);
        self.records = records.len();
        let whole: Vec<(u64, Vector)> = records.filter_map(Vector::read_record).collect();
        let is_damaged = whole.len() < self.records;
        self.vectors = whole.into_iter().collect();
        if is_damaged {
            self.rewrite();
        }
        Ok(())
    }

    fn rewrite(&mut self) {
        let mut bytes = Vec::new();
        for (key, vector) in &self.vectors {
            vector.write_record(*key, &mut bytes);
        }
        self.records = self.vectors.len();
        if let Some(path) = &self.path {
            // A cache that cannot be written costs only time.
            let _ = text::write_whole(path, &bytes);
        }
    }

    /// Embeds the texts that are new, and tells `progress` how many of how many are done.
    pub fn update(
        &mut self,
        texts: &UnitTexts,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<(), Error> {
        let spare_tokens = TREE_TOKENS.saturating_sub(BRIEF_UNIT_TOKENS * texts.texts.len());
        let full_count = (spare_tokens / (UNIT_TOKENS - BRIEF_UNIT_TOKENS)).max(MIN_FULL_UNITS);
        let mut wanted = HashSet::new();
        let mut full = Vec::new();
        let mut brief = Vec::new();
        for (rank, text) in texts.texts.iter().enumerate() {
            let key = hash(text.as_bytes());
            if wanted.insert(key) && !self.vectors.contains_key(&key) {
                let texts = if rank < full_count {
                    &mut full
                } else {
                    &mut brief
                };
                texts.push(&**text);
            }
        }
        // Vectors of other branches stay, until they outnumber those in use.
        if self.records > 2 * wanted.len() + BATCH {
            self.vectors.retain(|key, _| wanted.contains(key));
            self.rewrite();
        }
        let count = full.len() + brief.len();
        if count == 0 {
            return Ok(());
        }
        progress(0, count);
        let file = self.path.as_ref().and_then(|path| {
            std::fs::File::options()
                .create(true)
                .append(true)
                .open(path)
                .ok()
        });
        let done = Mutex::new(Vec::new());
        let full_batches = full.par_chunks(BATCH).map(|batch| (batch, UNIT_TOKENS));
        let batches = full_batches.chain(
            brief
                .par_chunks(BATCH)
                .map(|batch| (batch, BRIEF_UNIT_TOKENS)),
        );
        batches.try_for_each(|(batch, max_tokens)| -> Result<(), Error> {
            let keys = batch.iter().map(|text| hash(text.as_bytes()));
            let vectors: Vec<(u64, Vector)> = keys.zip(self.encode(batch, max_tokens)?).collect();
            let mut bytes = Vec::new();
            for (key, vector) in &vectors {
                vector.write_record(*key, &mut bytes);
            }
            let mut done = done.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(mut file) = file.as_ref() {
                let _ = file.write_all(&bytes);
            }
            done.extend(vectors);
            progress(done.len(), count);
            Ok(())
        })?;
        self.records += count;
        self.vectors
            .extend(done.into_inner().unwrap_or_else(PoisonError::into_inner));
        Ok(())
    }

    /// How close each text is to the request, from -1 to 1. One that has not been embedded counts as unrelated.
    pub(crate) fn closeness(&self, request: &str, texts: &[&str]) -> Result<Vec<f32>, Error> {
        let request = self.encode(&[request], REQUEST_TOKENS)?;
        let cosine = |text: &&str| {
            Some(
                self.vectors
                    .get(&hash(text.as_bytes()))?
                    .cosine(request.first()?),
            )
        };
        Ok(texts
            .par_iter()
            .map(|text| cosine(text).unwrap_or(0.0))
            .collect())
    }
}
