//! Append-only lists of facts that must outlive a process, such as the attempts made on a test.

use serde_json::Value;

use crate::{Error, Store};

impl Store {
    pub fn append_ledger(&self, key: &str, entry: &Value) -> Result<(), Error> {
        self.connection().execute(
            "INSERT INTO ledger (key, entry) VALUES (?, ?)",
            [key, &entry.to_string()],
        )?;
        Ok(())
    }

    /// The keys that start with `prefix`, in the order of their first entries.
    pub fn ledger_keys(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let connection = self.connection();
        let mut select = connection
            .prepare("SELECT key FROM ledger WHERE substr(key, 1, length(?1)) = ?1 GROUP BY key ORDER BY min(id)")?;
        Ok(select
            .query_map([prefix], |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    }

    /// The entries under `key`, oldest first.
    pub fn ledger(&self, key: &str) -> Result<Vec<Value>, Error> {
        let connection = self.connection();
        let mut select =
            connection.prepare("SELECT entry FROM ledger WHERE key = ? ORDER BY id")?;
        let entries = select.query_map([key], |row| row.get::<_, String>(0))?;
        entries
            .map(|entry| Ok(serde_json::from_str(&entry?)?))
            .collect()
    }
}
