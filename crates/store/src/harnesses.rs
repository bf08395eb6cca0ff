//! Every harness that has run, by version, so that an episode can be read beside the rules it had.

use rusqlite::OptionalExtension;
use snaffle_core::Harness;

use crate::{Error, Store};

impl Store {
    pub fn save_harness(&self, harness: &Harness) -> Result<(), Error> {
        let files = serde_json::to_string(harness.files())?;
        self.connection().execute(
            "INSERT OR IGNORE INTO harnesses VALUES (?, ?)",
            [harness.version(), &files],
        )?;
        Ok(())
    }

    /// A harness's files, without compiling them.
    pub fn harness_files(
        &self,
        version: &str,
    ) -> Result<Option<std::collections::BTreeMap<String, String>>, Error> {
        let sql = "SELECT files FROM harnesses WHERE version = ?";
        let files: Option<String> = self
            .connection()
            .query_row(sql, [version], |row| row.get(0))
            .optional()?;
        Ok(files
            .map(|files| serde_json::from_str(&files))
            .transpose()?)
    }

    pub fn harness(&self, version: &str) -> Result<Option<Harness>, Error> {
        let Some(files) = self.harness_files(version)? else {
            return Ok(None);
        };
        Harness::from_files(files)
            .map(Some)
            .map_err(|problems| Error::Record(format!("harness {version}: {problems}")))
    }
}
