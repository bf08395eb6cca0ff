//! An episode's events. What is large is kept once by its content, and a fork shares its parent's earlier events.

use rusqlite::{Connection, OptionalExtension, params};
use sha2::{Digest, Sha256};
use snaffle_core::{Event, Tool};

use crate::{EpisodeId, Error};

/// A smaller event stays in its row.
const LARGE_BYTES: usize = 1024;

fn tools_of(event: &mut Event) -> Option<&mut Vec<Tool>> {
    match event {
        Event::Start { tools, .. } | Event::Contract { tools, .. } | Event::Tools { tools } => {
            Some(tools)
        }
        _ => None,
    }
}

fn keep_content(connection: &Connection, json: &str) -> Result<i64, Error> {
    let hash = Sha256::digest(json).to_vec();
    let mut select = connection.prepare_cached("SELECT id FROM contents WHERE hash = ?")?;
    if let Some(id) = select.query_row([&hash], |row| row.get(0)).optional()? {
        return Ok(id);
    }
    Ok(connection
        .prepare_cached("INSERT INTO contents (hash, json) VALUES (?, ?)")?
        .insert(params![hash, json])?)
}

/// How many events the episode has, inherited ones included.
pub(crate) fn count(connection: &Connection, episode: EpisodeId) -> Result<i64, Error> {
    let mut select = connection.prepare_cached(
        "SELECT coalesce((SELECT max(position) + 1 FROM events WHERE episode = ?1), inherited)
         FROM episodes WHERE id = ?1",
    )?;
    Ok(select.query_row([episode.0], |row| row.get(0))?)
}

/// Returns how many events the episode has now.
pub(crate) fn append(
    connection: &Connection,
    episode: EpisodeId,
    events: &[Event],
) -> Result<i64, Error> {
    let mut position = count(connection, episode)?;
    let mut insert = connection.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?)")?;
    for event in events {
        let mut event = event.clone();
        let tools = match tools_of(&mut event).map(std::mem::take) {
            Some(tools) if !tools.is_empty() => {
                Some(keep_content(connection, &serde_json::to_string(&tools)?)?)
            }
            _ => None,
        };
        let mut json = serde_json::to_string(&event)?;
        let mut content = None;
        if json.len() > LARGE_BYTES {
            content = Some(keep_content(connection, &json)?);
            json.clear();
        }
        insert.execute(params![episode.0, position, json, content, tools])?;
        position += 1;
    }
    Ok(position)
}

pub(crate) fn read(connection: &Connection, episode: EpisodeId) -> Result<Vec<Event>, Error> {
    let mut select_parent =
        connection.prepare_cached("SELECT parent, inherited FROM episodes WHERE id = ?")?;
    let mut select_events = connection.prepare_cached(
        "SELECT coalesce((SELECT json FROM contents WHERE id = content), event),
                (SELECT json FROM contents WHERE id = tools)
         FROM events WHERE episode = ? AND position < ? ORDER BY position DESC",
    )?;
    let mut newest_first = Vec::new();
    let mut next = Some(episode.0);
    let mut end = i64::MAX;
    while let Some(id) = next {
        let mut rows = select_events.query([id, end])?;
        while let Some(row) = rows.next()? {
            let mut event: Event = serde_json::from_str(&row.get::<_, String>(0)?)?;
            if let (Some(tools), Some(json)) =
                (tools_of(&mut event), row.get::<_, Option<String>>(1)?)
            {
                *tools = serde_json::from_str(&json)?;
            }
            newest_first.push(event);
        }
        let (parent, inherited): (Option<i64>, i64) =
            select_parent.query_row([id], |row| Ok((row.get(0)?, row.get(1)?)))?;
        next = parent;
        end = end.min(inherited);
    }
    newest_first.reverse();
    Ok(newest_first)
}
