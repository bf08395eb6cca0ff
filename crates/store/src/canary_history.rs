//! Reading past and running canaries, with the episodes of their sessions.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Canary, CanaryId, EpisodeId, Error, Store};

/// One session in one arm of a canary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CanarySession {
    pub is_candidate: bool,
    /// Its reward came while the canary ran, and so has counted.
    pub is_scored: bool,
    /// Oldest first.
    pub episodes: Vec<EpisodeId>,
}

impl Store {
    /// Oldest first.
    pub fn canaries(&self) -> Result<Vec<Canary>, Error> {
        let ids: Vec<i64> = {
            let connection = self.connection();
            let mut select = connection.prepare("SELECT id FROM canaries ORDER BY id")?;
            select
                .query_map([], |row| row.get(0))?
                .collect::<Result<_, _>>()?
        };
        ids.into_iter()
            .map(|id| self.canary(CanaryId(id)))
            .collect()
    }

    /// The canary's sessions in the order in which they began, without those whose episodes have been erased.
    pub fn canary_sessions(&self, id: CanaryId) -> Result<Vec<CanarySession>, Error> {
        let connection = self.connection();
        // A member is the owner of a named session, or else the name of an episode. A fork belongs with its parent.
        let mut select = connection.prepare(
            "WITH RECURSIVE members (member, is_candidate, is_scored, episode) AS (
                 SELECT member, is_candidate, is_scored, id
                 FROM episodes CROSS JOIN canary_sessions
                     ON member = coalesce(json_extract(details, '$.owner'), key) AND canary = ?1
                 WHERE source = 'proxy' AND started >= (SELECT started FROM canaries WHERE id = ?1)
                 UNION
                 SELECT member, is_candidate, is_scored, id FROM members JOIN episodes ON parent = episode
             )
             SELECT member, is_candidate, is_scored, episode FROM members ORDER BY episode",
        )?;
        let mut sessions: Vec<CanarySession> = Vec::new();
        let mut places: BTreeMap<String, usize> = BTreeMap::new();
        let mut rows = select.query([id.0])?;
        while let Some(row) = rows.next()? {
            let place = *places.entry(row.get(0)?).or_insert(sessions.len());
            if place == sessions.len() {
                sessions.push(CanarySession {
                    is_candidate: row.get(1)?,
                    is_scored: row.get(2)?,
                    episodes: Vec::new(),
                });
            }
            sessions[place].episodes.push(EpisodeId(row.get(3)?));
        }
        Ok(sessions)
    }
}
