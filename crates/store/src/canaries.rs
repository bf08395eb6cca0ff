//! Trials of a candidate harness on live traffic. Proxies that share a store share each trial.

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use serde::Serialize;
use serde_json::Value;

use crate::{Error, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CanaryId(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CanaryState {
    Running,
    Promoted,
    RolledBack,
}

impl CanaryState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Promoted => "promoted",
            Self::RolledBack => "rolled_back",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Canary {
    pub id: CanaryId,
    /// The versions of the two harnesses.
    pub live: String,
    pub candidate: String,
    /// Whatever else must stay the same for the trial to be the same one.
    pub conditions: Value,
    /// How many trials there have been against this live harness, this one included.
    pub attempt: u32,
    pub state: CanaryState,
    /// What the rewards have come to. Null before the first.
    pub tally: Value,
    pub live_sessions: u32,
    pub candidate_sessions: u32,
    /// Seconds since 1970.
    pub started: i64,
    pub decided: Option<i64>,
}

/// The arm that a session is in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Assignment {
    pub is_candidate: bool,
    /// The chance that it had of getting the candidate.
    pub share: f64,
}

impl Store {
    /// Begins the trial, or finds it as it was left.
    pub fn open_canary(
        &self,
        live: &str,
        candidate: &str,
        conditions: &Value,
    ) -> Result<Canary, Error> {
        let connection = self.connection();
        let identity = params![live, candidate, conditions.to_string()];
        connection.execute(
            "INSERT OR IGNORE INTO canaries (live, candidate, conditions, attempt)
             VALUES (?1, ?2, ?3, 1 + (SELECT count(*) FROM canaries WHERE live = ?1 AND tally IS NOT NULL))",
            identity,
        )?;
        let sql = "SELECT id FROM canaries WHERE live = ? AND candidate = ? AND conditions = ?";
        read(
            &connection,
            CanaryId(connection.query_row(sql, identity, |row| row.get(0))?),
        )
    }

    pub fn canary(&self, id: CanaryId) -> Result<Canary, Error> {
        read(&self.connection(), id)
    }

    /// Puts a new member in an arm, while the trial runs. One that it knows stays where it was, and one whose `session`
    /// began before the trial stays out of it. Gives the trial's state, and whether the member has the candidate.
    pub fn join_canary(
        &self,
        id: CanaryId,
        member: &str,
        session: Option<&str>,
        assignment: Assignment,
    ) -> Result<(CanaryState, bool), Error> {
        let mut connection = self.connection();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let state = read(&transaction, id)?.state;
        if state != CanaryState::Running {
            return Ok((state, state == CanaryState::Promoted));
        }
        let sql = "SELECT is_candidate FROM canary_sessions WHERE member = ? AND canary = ?";
        if let Some(is_candidate) = transaction
            .query_row(sql, params![member, id.0], |row| row.get(0))
            .optional()?
        {
            return Ok((state, is_candidate));
        }
        let sql = "SELECT 1 FROM episodes WHERE session = ? AND started < (SELECT started FROM canaries WHERE id = ?)";
        if transaction
            .prepare_cached(sql)?
            .exists(params![session, id.0])?
        {
            return Ok((state, false));
        }
        transaction.execute(
            "INSERT INTO canary_sessions (member, canary, is_candidate, share) VALUES (?, ?, ?, ?)",
            params![member, id.0, assignment.is_candidate, assignment.share],
        )?;
        transaction.execute(
            "UPDATE canaries SET candidate_sessions = candidate_sessions + ?1, live_sessions = live_sessions + 1 - ?1
             WHERE id = ?2",
            params![assignment.is_candidate, id.0],
        )?;
        transaction.commit()?;
        Ok((state, assignment.is_candidate))
    }

    /// Counts the first outcome of a member in each running trial that it is in. It is given by its own name, or else by
    /// that of its episode. `count` updates the trial's tally and state.
    pub fn score_canaries(
        &self,
        episode: Option<&str>,
        member: Option<&str>,
        mut count: impl FnMut(&mut Canary, Assignment),
    ) -> Result<(), Error> {
        let mut connection = self.connection();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // An episode with no session is known to the trial by the name of the one that it is a fork of.
        let mut take = transaction.prepare_cached(
            "WITH RECURSIVE line (name, parent) AS (
                 SELECT key, parent FROM episodes WHERE key = ?1 AND source != 'runner'
                 UNION SELECT key, episodes.parent FROM episodes JOIN line ON id = line.parent
             )
             UPDATE canary_sessions SET is_scored = 1
             WHERE member IN (SELECT name FROM line UNION SELECT ?2)
               AND NOT is_scored AND canary IN (SELECT id FROM canaries WHERE state = 'running')
             RETURNING canary, is_candidate, share",
        )?;
        let rows = take.query_map(params![episode, member], |row| {
            Ok((
                CanaryId(row.get(0)?),
                Assignment {
                    is_candidate: row.get(1)?,
                    share: row.get(2)?,
                },
            ))
        })?;
        let scored: Vec<_> = rows.collect::<Result<_, _>>()?;
        drop(take);
        for (id, assignment) in scored {
            let mut canary = read(&transaction, id)?;
            count(&mut canary, assignment);
            transaction.execute(
                "UPDATE canaries SET tally = ?1, state = ?2, decided = iif(?2 = 'running', NULL, unixepoch())
                 WHERE id = ?3 AND state = 'running'",
                params![canary.tally.to_string(), canary.state.name(), id.0],
            )?;
        }
        Ok(transaction.commit()?)
    }
}

fn read(connection: &Connection, id: CanaryId) -> Result<Canary, Error> {
    let mut select = connection.prepare_cached(
        "SELECT live, candidate, conditions, attempt, state, coalesce(tally, 'null'), live_sessions, candidate_sessions,
                started, decided
         FROM canaries WHERE id = ?",
    )?;
    let mut rows = select.query([id.0])?;
    let row = rows
        .next()?
        .ok_or_else(|| Error::Record(format!("canary {} is missing", id.0)))?;
    let state = match row.get::<_, String>(4)?.as_str() {
        "promoted" => CanaryState::Promoted,
        "rolled_back" => CanaryState::RolledBack,
        _ => CanaryState::Running,
    };
    Ok(Canary {
        id,
        live: row.get(0)?,
        candidate: row.get(1)?,
        conditions: serde_json::from_str(&row.get::<_, String>(2)?)?,
        attempt: row.get(3)?,
        state,
        tally: serde_json::from_str(&row.get::<_, String>(5)?)?,
        live_sessions: row.get(6)?,
        candidate_sessions: row.get(7)?,
        started: row.get(8)?,
        decided: row.get(9)?,
    })
}
