//! How much each signal counts. `tools/fit_handbook.py` writes `weights.toml`.

use std::collections::HashMap;

use super::signals::{Signal, Signals};

/// For each signal, the four columns of `weights.toml`.
#[derive(serde::Serialize)]
pub(crate) struct Weights(Vec<[f32; 4]>);

impl Weights {
    pub fn fitted() -> Self {
        Self::parse(include_str!("weights.toml")).expect("weights.toml has every signal")
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let table: HashMap<String, [f32; 4]> =
            toml::from_str(text).map_err(|error| error.message().to_owned())?;
        let row = |name: &&str| {
            table
                .get(*name)
                .copied()
                .ok_or_else(|| format!("the signal `{name}` has no weights"))
        };
        Signal::NAMES
            .iter()
            .map(row)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// The weights for one request. `looseness` is 0 if the code has all of its words in one place, and 1 if it has none.
    pub(super) fn blend(&self, has_embeddings: bool, looseness: f32) -> Signals {
        Signals(std::array::from_fn(|signal| {
            let [plain_literal, plain_loose, embedded_literal, embedded_loose] = self.0[signal];
            let (literal, loose) = if has_embeddings {
                (embedded_literal, embedded_loose)
            } else {
                (plain_literal, plain_loose)
            };
            literal + looseness * (loose - literal)
        }))
    }
}
