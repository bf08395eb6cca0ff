//! Where a harness in shadow would have stepped in.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Error, Store};

/// Counts of episodes, by their reward.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ShadowCounts {
    pub failures: u32,
    pub successes: u32,
    pub unscored: u32,
}

impl Store {
    /// Notes that the harness of this version has watched an episode, and that these rules would have fired.
    pub fn note_shadow(&self, harness: &str, episode: &str, rules: &[&str]) -> Result<(), Error> {
        let connection = self.connection();
        let mut insert =
            connection.prepare_cached("INSERT OR IGNORE INTO shadow_firings VALUES (?, ?, ?)")?;
        for rule in rules.iter().chain(&[""]) {
            insert.execute([harness, episode, rule])?;
        }
        Ok(())
    }

    /// The episodes that it has watched, and for each rule those in which it would have fired.
    pub fn shadow_counts(
        &self,
        harness: &str,
    ) -> Result<(ShadowCounts, BTreeMap<String, ShadowCounts>), Error> {
        let connection = self.connection();
        let mut select = connection.prepare_cached(
            "SELECT rule, count(*) FILTER (WHERE reward < 1), count(*) FILTER (WHERE reward >= 1),
                    count(*) FILTER (WHERE reward IS NULL)
             FROM shadow_firings AS fired JOIN episodes ON key = fired.episode AND source != 'runner'
             WHERE fired.harness = ? GROUP BY rule",
        )?;
        let rows = select.query_map([harness], |row| {
            Ok((
                row.get(0)?,
                ShadowCounts {
                    failures: row.get(1)?,
                    successes: row.get(2)?,
                    unscored: row.get(3)?,
                },
            ))
        })?;
        let mut rules: BTreeMap<String, ShadowCounts> = rows.collect::<Result<_, _>>()?;
        Ok((rules.remove("").unwrap_or_default(), rules))
    }
}
