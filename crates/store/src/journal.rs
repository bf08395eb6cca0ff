//! A proxy's episodes, written turn by turn.
//!
//! Each turn names the one that it follows. It is appended only if that one is still its episode's last, and forks
//! otherwise, so proxies that share a store never interleave two branches in one episode.

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use serde_json::Value;
use snaffle_core::Event;

use crate::{EpisodeId, Error, Store, events};

/// A hash of a client's history.
pub type Mark = [u8; 16];
/// Random, and so unique among proxies.
pub type TurnName = [u8; 12];

/// One request of a client, and all that came of it.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub name: TurnName,
    /// The turn that it follows, unless its events start an episode or are not kept.
    pub parent: Option<TurnName>,
    /// The name of its episode. With a parent in another episode, a new name starts a fork.
    pub episode: String,
    pub model: String,
    /// A harness's version.
    pub harness: String,
    /// A hash of the client's own name for its session.
    pub session: Option<String>,
    /// Replaces the episode's details.
    pub details: Value,
    pub events: Vec<Event>,
    /// The histories that lead to the end of this turn.
    pub marks: Vec<Mark>,
    /// Its events were given up while the store was failing.
    pub is_lost: bool,
}

/// What the store knew that the writer of some turns may not.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Corrections {
    /// Episodes whose turn went to a fork or followed a gap, so that the writer's copy of them is wrong.
    pub diverged: Vec<String>,
    /// Marks that another turn had given already.
    pub ambiguous: Vec<Mark>,
}

/// The end of a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TurnEnd {
    pub turn: TurnName,
    pub episode: EpisodeId,
    /// How many of the episode's events had happened by then.
    pub position: usize,
}

impl Store {
    /// Saves all of the turns or none.
    pub fn write_turns<'t>(
        &self,
        turns: impl IntoIterator<Item = &'t Turn>,
    ) -> Result<Corrections, Error> {
        let mut connection = self.connection();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut corrections = Corrections::default();
        for turn in turns {
            write_turn(&transaction, turn, &mut corrections)?;
        }
        transaction.commit()?;
        Ok(corrections)
    }

    /// Where a history leads, unless it is unknown or ambiguous.
    pub fn follow_mark(&self, mark: &Mark) -> Result<Option<TurnEnd>, Error> {
        let connection = self.connection();
        let mut select = connection.prepare_cached("SELECT turn FROM marks WHERE mark = ?")?;
        let turn: Option<TurnName> = select
            .query_row([mark], |row| row.get(0))
            .optional()?
            .flatten();
        turn.map_or(Ok(None), |turn| end_of(&connection, turn))
    }

    /// Whether the turn's episode has gone on since.
    pub fn has_turn_after(&self, turn: TurnName) -> Result<bool, Error> {
        let connection = self.connection();
        end_of(&connection, turn)?.map_or(Ok(false), |end| Ok(!is_last(&connection, end)?))
    }

    /// How many events a proxy's episode of this name has, if it is in the store.
    pub fn count_events_of(&self, name: &str) -> Result<Option<usize>, Error> {
        let connection = self.connection();
        let Some(episode) = episode_named(&connection, name)? else {
            return Ok(None);
        };
        Ok(Some(events::count(&connection, episode)? as usize))
    }

    /// Whether a proxy's episode of this name is in the store.
    pub fn has_proxied(&self, name: &str) -> Result<bool, Error> {
        Ok(episode_named(&self.connection(), name)?.is_some())
    }
}

fn write_turn(
    connection: &Connection,
    turn: &Turn,
    corrections: &mut Corrections,
) -> Result<(), Error> {
    // A commit that reported a failure may still have taken effect, and is then sent again.
    if end_of(connection, turn.name)?.is_some() {
        return Ok(());
    }
    let parent = turn
        .parent
        .map_or(Ok(None), |parent| end_of(connection, parent))?;
    let has_gap = turn.is_lost || (turn.parent.is_some() && parent.is_none());
    let episode = match (episode_named(connection, &turn.episode)?, parent) {
        (None, parent) => insert_episode(connection, turn, &turn.episode, parent)?,
        (Some(named), None) => named,
        (Some(_), Some(parent)) if is_last(connection, parent)? => parent.episode,
        (Some(_), Some(parent)) => {
            corrections.diverged.push(turn.episode.clone());
            let name: String = turn.name.iter().map(|byte| format!("{byte:02x}")).collect();
            insert_episode(connection, turn, &name, Some(parent))?
        }
    };
    connection
        .prepare_cached(
            "UPDATE episodes SET model = ?, details = ?, has_gap = has_gap OR ?, ended = unixepoch() WHERE id = ?",
        )?
        .execute(params![turn.model, turn.details.to_string(), has_gap, episode.0])?;
    let position = events::append(connection, episode, &turn.events)?;
    if has_gap {
        // No session can be rebuilt across a gap, so nothing may lead here.
        corrections.diverged.push(turn.episode.clone());
        return Ok(());
    }
    if turn.events.is_empty() {
        return Ok(());
    }
    connection
        .prepare_cached("INSERT INTO turns VALUES (?, ?, ?)")?
        .execute(params![turn.name, episode.0, position])?;
    let mut insert = connection.prepare_cached(
        "INSERT INTO marks VALUES (?, ?) ON CONFLICT DO UPDATE SET turn = NULL RETURNING turn IS NULL",
    )?;
    for mark in &turn.marks {
        if insert.query_row(params![mark, turn.name], |row| row.get(0))? {
            corrections.ambiguous.push(*mark);
        }
    }
    Ok(())
}

fn end_of(connection: &Connection, turn: TurnName) -> Result<Option<TurnEnd>, Error> {
    let mut select =
        connection.prepare_cached("SELECT episode, position FROM turns WHERE name = ?")?;
    let end = select.query_row([turn], |row| {
        Ok(TurnEnd {
            turn,
            episode: EpisodeId(row.get(0)?),
            position: row.get::<_, u32>(1)? as usize,
        })
    });
    Ok(end.optional()?)
}

fn is_last(connection: &Connection, end: TurnEnd) -> Result<bool, Error> {
    Ok(events::count(connection, end.episode)? == end.position as i64)
}

fn episode_named(connection: &Connection, name: &str) -> Result<Option<EpisodeId>, Error> {
    let mut select = connection
        .prepare_cached("SELECT id FROM episodes WHERE key = ? AND source != 'runner'")?;
    Ok(select
        .query_row([name], |row| row.get(0))
        .optional()?
        .map(EpisodeId))
}

fn insert_episode(
    connection: &Connection,
    turn: &Turn,
    name: &str,
    parent: Option<TurnEnd>,
) -> Result<EpisodeId, Error> {
    let mut insert = connection.prepare_cached(
        "INSERT INTO episodes (source, key, model, harness, session, parent, inherited)
         VALUES ('proxy', ?, ?, ?, ?, ?, ?)",
    )?;
    let inherited = parent.map_or(0, |parent| parent.position as i64);
    let parent = parent.map(|parent| parent.episode.0);
    Ok(EpisodeId(insert.insert(params![
        name,
        turn.model,
        turn.harness,
        turn.session,
        parent,
        inherited
    ])?))
}
