//! Episodes that come whole, from another tool's log. A log that is read again changes only what is new in it.

use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};
use serde_json::Value;
use snaffle_core::{Event, Message, Transcript};

use crate::{EpisodeId, Error, Store, events, forgetting};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Record {
    /// Tells it from every other episode: its session's name, or else a hash of its content.
    pub name: String,
    /// A hash of its content.
    pub fingerprint: String,
    /// For a session: a number that rises as it goes on.
    pub revision: Option<u64>,
    /// Its file, and its place in that.
    pub place: String,
    pub task: Option<Value>,
    pub model: String,
    pub reward: Option<f64>,
    pub details: Value,
    pub events: Vec<Event>,
    /// For each `Generated` event in order, the name that its copies in other sessions share.
    pub reply_names: Vec<Option<String>>,
}

/// How many records were new to the store, and how many of its episodes had grown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Written {
    pub added: usize,
    pub updated: usize,
}

/// The episode that a record was imported as before. The released format 2 kept no fingerprint or revision.
struct Earlier {
    episode: EpisodeId,
    fingerprint: Option<String>,
    revision: i64,
}

impl Store {
    /// Saves all of the records or none.
    pub fn write_records(&self, records: &[Record]) -> Result<Written, Error> {
        let mut connection = self.connection();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut written = Written::default();
        for record in records {
            write_record(&transaction, record, &mut written)?;
        }
        transaction.commit()?;
        Ok(written)
    }

    /// Takes the rewards from these imported episodes.
    pub fn clear_rewards(&self, names: &[String]) -> Result<(), Error> {
        let sql = "UPDATE episodes SET reward = NULL WHERE key IN (SELECT value FROM json_each(?)) AND source = 'import'";
        self.connection()
            .execute(sql, [serde_json::to_string(names)?])?;
        Ok(())
    }
}

fn write_record(
    connection: &Connection,
    record: &Record,
    written: &mut Written,
) -> Result<(), Error> {
    let revision = record
        .revision
        .map_or(0, |revision| i64::try_from(revision).unwrap_or(i64::MAX));
    let earlier = find_earlier(connection, record)?;
    if let Some(earlier) = &earlier {
        let is_stale_copy = earlier.revision > revision;
        if is_stale_copy || earlier.fingerprint.as_ref() == Some(&record.fingerprint) {
            // A reward may lie beside the log, and come later. So may the tools.
            let mut update = connection
                .prepare_cached("UPDATE episodes SET reward = coalesce(?, reward) WHERE id = ?")?;
            update.execute(params![record.reward, earlier.episode.0])?;
            let has_other_tools = || {
                Ok::<_, Error>(
                    events::read(connection, earlier.episode)?.first() != record.events.first(),
                )
            };
            if is_stale_copy || record.details["declares_tools"] != true || !has_other_tools()? {
                return Ok(());
            }
        }
    }
    let earlier = earlier.map(|earlier| earlier.episode);
    let copied = count_copied_replies(connection, record, earlier)?;
    if copied > 0 && copied == record.reply_names.len() {
        return Ok(());
    }
    let transcript = with_copies_as_context(&record.events, copied);
    let mut details = record.details.clone();
    if let Some(fields) = details.as_object_mut() {
        fields.insert("usage".into(), serde_json::to_value(transcript.usage())?);
    }
    let task = record.task.as_ref().map(Value::to_string);
    let mut save = connection.prepare_cached(
        "INSERT INTO episodes (id, source, status, key, task, model, harness, reward, details, ended)
         VALUES (?1, 'import', 'finished', ?2, ?3, ?4, '', ?5, ?6, unixepoch())
         ON CONFLICT (id) DO UPDATE
         SET key = ?2, task = ?3, model = ?4, reward = coalesce(?5, reward), details = ?6, ended = unixepoch()
         RETURNING id",
    )?;
    let values = params![
        earlier.map(|id| id.0),
        record.name,
        task,
        record.model,
        record.reward,
        details.to_string()
    ];
    let id: i64 = save.query_row(values, |row| row.get(0))?;
    if earlier.is_some() {
        connection.execute("DELETE FROM events WHERE episode = ?", [id])?;
        connection.execute("DELETE FROM imported_replies WHERE episode = ?", [id])?;
        written.updated += 1;
    } else {
        written.added += 1;
    }
    events::append(connection, EpisodeId(id), transcript.events())?;
    connection
        .prepare_cached("INSERT OR REPLACE INTO imports VALUES (?, ?, ?, ?)")?
        .execute(params![id, record.place, record.fingerprint, revision])?;
    let mut claim =
        connection.prepare_cached("INSERT OR IGNORE INTO imported_replies VALUES (?, ?)")?;
    for name in record.reply_names[copied..].iter().flatten() {
        claim.execute(params![name, id])?;
    }
    Ok(())
}

fn find_earlier(connection: &Connection, record: &Record) -> Result<Option<Earlier>, Error> {
    const SELECT: &str = "SELECT id, fingerprint, coalesce(revision, 0) FROM episodes LEFT JOIN imports ON episode = id";
    let read = |row: &Row| {
        Ok(Earlier {
            episode: EpisodeId(row.get(0)?),
            fingerprint: row.get(1)?,
            revision: row.get(2)?,
        })
    };
    let mut by_name =
        connection.prepare_cached(&format!("{SELECT} WHERE key = ? AND source != 'runner'"))?;
    if let Some(named) = by_name.query_row([&record.name], read).optional()? {
        return Ok(Some(named));
    }
    if record.revision.is_some() {
        return adopt_snapshots(connection, record);
    }
    // An agent that saves its run after every step leaves a record with no name, which grows in its place.
    let mut by_place =
        connection.prepare_cached(&format!("{SELECT} WHERE place = ? AND reward IS NULL"))?;
    for earlier in by_place.query_map([&record.place], read)? {
        let earlier = earlier?;
        // The first event lists the tools that were called, and grows too.
        let stored = events::read(connection, earlier.episode)?;
        if stored.len() > 1 && record.events.get(1..stored.len()) == Some(&stored[1..]) {
            return Ok(Some(earlier));
        }
    }
    Ok(None)
}

/// Format 2 kept a snapshot of a session for each import. The newest becomes the session, and the others go.
fn adopt_snapshots(connection: &Connection, record: &Record) -> Result<Option<Earlier>, Error> {
    let mut select = connection.prepare_cached(
        "SELECT id, details ->> 'file' FROM episodes
         WHERE source = 'import' AND task = ? AND id NOT IN (SELECT episode FROM imports) ORDER BY id",
    )?;
    let own_file = Path::new(record.details["file"].as_str().unwrap_or_default()).file_name();
    let mut rows = select.query([record.task.as_ref().map(Value::to_string)])?;
    let mut snapshots = Vec::new();
    while let Some(row) = rows.next()? {
        let episode = EpisodeId(row.get(0)?);
        let file: Option<String> = row.get(1)?;
        let is_same_file = file.is_some_and(|file| Path::new(&file).file_name() == own_file);
        if is_same_file && is_held_by(record, &events::read(connection, episode)?) {
            snapshots.push(episode);
        }
    }
    let newest = snapshots.pop();
    for snapshot in snapshots {
        forgetting::erase(connection, snapshot)?;
    }
    Ok(newest.map(|episode| Earlier {
        episode,
        fingerprint: None,
        revision: 0,
    }))
}

/// Whether the record has each reply of a snapshot, so that nothing is lost with it.
fn is_held_by(record: &Record, snapshot: &[Event]) -> bool {
    let mut replies = record.events.iter().filter_map(Event::handed_reply);
    let words = |reply: &snaffle_core::Reply| reply.text.split_whitespace().collect::<String>();
    snapshot.iter().filter_map(Event::handed_reply).all(|old| {
        replies.any(|new| words(new) == words(old) && new.calls.len() == old.calls.len())
    })
}

/// How many of its replies, from the first on, are counted in another episode.
fn count_copied_replies(
    connection: &Connection,
    record: &Record,
    own: Option<EpisodeId>,
) -> Result<usize, Error> {
    let mut select = connection
        .prepare_cached("SELECT 1 FROM imported_replies WHERE name = ? AND episode IS NOT ?")?;
    let mut copied = 0;
    for name in record.reply_names.iter().map_while(Option::as_ref) {
        if !select.exists(params![name, own.map(|id| id.0)])? {
            break;
        }
        copied += 1;
    }
    Ok(copied)
}

/// The events, with the first `copied` replies and all around them turned into the context that the rest began with.
fn with_copies_as_context(events: &[Event], copied: usize) -> Transcript {
    let mut replies = events
        .iter()
        .enumerate()
        .filter(|(_, event)| matches!(event, Event::Generated { .. }));
    let Some((last_copy, _)) = copied.checked_sub(1).and_then(|place| replies.nth(place)) else {
        return events.to_vec().into();
    };
    let is_result = |event: &&Event| matches!(event.received_message(), Some(Message::Tool { .. }));
    let own_start = last_copy + 1 + events[last_copy + 1..].iter().take_while(is_result).count();
    let digest = Transcript::from(events[..own_start].to_vec())
        .model_view()
        .messages;
    let opening = [
        events[0].clone(),
        Event::Compacted {
            start: 0,
            end: 0,
            digest,
        },
    ];
    [&opening, &events[own_start..]].concat().into()
}
