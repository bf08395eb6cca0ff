//! The reply cache. The caller's key covers everything that decides a reply.

use rusqlite::OptionalExtension;
use snaffle_core::Reply;

use crate::{Error, Store};

impl Store {
    pub fn cached_reply(&self, key: &str) -> Result<Option<Reply>, Error> {
        let sql = "SELECT reply FROM replies WHERE key = ?";
        let text: Option<String> = self.connection().query_row(sql, [key], |row| row.get(0)).optional()?;
        Ok(text.map(|text| serde_json::from_str(&text)).transpose()?)
    }

    /// Replaces any earlier reply under this key.
    pub fn cache_reply(&self, key: &str, reply: &Reply) -> Result<(), Error> {
        let text = serde_json::to_string(reply)?;
        self.connection().execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", [key, &text])?;
        Ok(())
    }
}
