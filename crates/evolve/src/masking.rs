//! Keeping keys and passwords from proposers, which send what they read to a model or write it into a harness.

use serde::Serialize;
use serde::de::DeserializeOwned;
use snaffle_core::{mask_json, mask_secrets};

use crate::Episode;

/// The episodes as a proposer may see them.
pub(crate) fn masked(mut episodes: Vec<Episode>) -> Vec<Episode> {
    for episode in &mut episodes {
        for text in [&mut episode.system, &mut episode.request]
            .into_iter()
            .chain(&mut episode.closing)
            .chain(&mut episode.feedback)
        {
            mask_text(text);
        }
        for exchange in &mut episode.exchanges {
            mask_text(&mut exchange.result);
            mask_fields(&mut exchange.call);
        }
        mask_fields(&mut episode.tools);
        mask_fields(&mut episode.ending);
        episode.transcript = episode.transcript.masked();
    }
    episodes
}

fn mask_text(text: &mut String) {
    *text = mask_secrets(text).into_owned();
}

fn mask_fields<T: Serialize + DeserializeOwned>(value: &mut T) {
    let mut fields = serde_json::json!(value);
    mask_json(&mut fields);
    *value = serde_json::from_value(fields).expect("none of its own fields is named as a secret");
}
