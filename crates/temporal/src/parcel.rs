//! Values of any size, within Temporal's limit of 2 MB for one payload.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use snaffle_runner::{Fault, digest};

use crate::Queue;

/// Under the size at which the server starts to warn.
const PIECE_BYTES: usize = 480 << 10;
const MAX_BYTES: u64 = 256 << 20;

/// Zipped JSON as text, or the ids of the workflows that hold its pieces.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Parcel {
    Whole(String),
    Pieces(Vec<String>),
}

impl Queue {
    pub(crate) async fn pack(&self, value: &impl Serialize) -> Result<Parcel, Fault> {
        let json = serde_json::to_vec(value).map_err(Fault::new)?;
        let mut zipped = Vec::new();
        if json.len() as u64 > MAX_BYTES {
            return Err(Fault::new(format!(
                "an episode of over {MAX_BYTES} bytes cannot be sent"
            )));
        }
        GzEncoder::new(json.as_slice(), Compression::fast())
            .read_to_end(&mut zipped)
            .map_err(Fault::new)?;
        let text = STANDARD.encode(zipped);
        if text.len() <= PIECE_BYTES {
            return Ok(Parcel::Whole(text));
        }
        let mut ids = Vec::new();
        for start in (0..text.len()).step_by(PIECE_BYTES) {
            let piece = &text[start..text.len().min(start + PIECE_BYTES)];
            let id = format!("{}-piece-{}", self.name, digest(piece));
            self.shelve(&id, piece).await?;
            ids.push(id);
        }
        Ok(Parcel::Pieces(ids))
    }

    pub(crate) async fn unpack<T: DeserializeOwned>(&self, parcel: Parcel) -> Result<T, Fault> {
        let (mut text, ids) = match parcel {
            Parcel::Whole(text) => (text, Vec::new()),
            Parcel::Pieces(ids) => (String::new(), ids),
        };
        for id in ids {
            text += &self.unshelve(&id).await?;
        }
        let unreadable = |cause: &dyn std::fmt::Display| {
            Fault::new(format!("cannot read a message from Temporal: {cause}"))
                .with_hint("run the same version of Snaffle everywhere")
        };
        let zipped = STANDARD.decode(text).map_err(|error| unreadable(&error))?;
        let mut json = Vec::new();
        GzDecoder::new(zipped.as_slice())
            .take(MAX_BYTES)
            .read_to_end(&mut json)
            .map_err(|error| unreadable(&error))?;
        serde_json::from_slice(&json).map_err(|error| unreadable(&error))
    }
}
