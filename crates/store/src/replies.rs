//! What lets work be reused: the reply cache, and the key of a finished episode. A key covers all that decides its value.

use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use crate::{EpisodeId, Error, Store};

/// A server's response, as it came.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CachedReply {
    pub content_type: String,
    pub body: String,
}

impl Store {
    pub fn cached_reply(&self, key: &str) -> Result<Option<CachedReply>, Error> {
        let sql = "SELECT reply FROM replies WHERE key = ?";
        let text: Option<String> = self
            .connection()
            .query_row(sql, [key], |row| row.get(0))
            .optional()?;
        Ok(text.map(|text| serde_json::from_str(&text)).transpose()?)
    }

    /// Replaces any earlier reply under this key.
    pub fn cache_reply(&self, key: &str, reply: &CachedReply) -> Result<(), Error> {
        let text = serde_json::to_string(reply)?;
        self.connection()
            .execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", [key, &text])?;
        Ok(())
    }

    /// Which model played an episode may be known only once it has been played.
    pub fn set_episode_key(&self, episode: EpisodeId, key: &str) -> Result<(), Error> {
        self.connection().execute(
            "UPDATE episodes SET key = ? WHERE id = ?",
            params![key, episode.0],
        )?;
        Ok(())
    }
}
