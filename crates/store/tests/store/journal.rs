//! Turns, forks, gaps and forgetting.

use std::time::Duration;

use serde_json::json;
use snaffle_core::{Event, Tool};
use snaffle_store::{Corrections, EpisodeId, Selection, Store, Turn};

use crate::{new_store, said};

fn turn(number: u8, parent: Option<u8>, episode: &str, text: &str) -> Turn {
    Turn {
        name: [number; 12],
        parent: parent.map(|parent| [parent; 12]),
        episode: episode.into(),
        events: vec![said(text)],
        marks: vec![[number; 16]],
        ..Turn::default()
    }
}

fn texts(store: &Store) -> Vec<String> {
    let text = |id| {
        let messages = store.episode(id).unwrap().transcript.client_view().messages;
        messages
            .iter()
            .map(|message| message.to_text())
            .collect::<Vec<_>>()
            .join(" ")
    };
    store
        .episodes(&Selection::default())
        .map(|listed| text(listed.unwrap().id))
        .collect()
}

fn only(id: i64) -> Selection {
    let mut selection = Selection::default();
    selection.episode = Some(EpisodeId(id));
    selection
}

fn bytes_on_disk(store: &Store) -> String {
    let files = store
        .dir()
        .read_dir()
        .unwrap()
        .map(|entry| std::fs::read(entry.unwrap().path()).unwrap());
    String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into_owned()
}

#[test]
fn two_writers_that_go_on_from_one_turn_do_not_interleave() {
    let (_dir, store) = new_store();
    let sound = [turn(1, None, "e", "start"), turn(2, Some(1), "e", "left")];
    assert_eq!(store.write_turns(&sound).unwrap(), Corrections::default());
    let rival = [
        turn(3, Some(1), "e", "right"),
        turn(4, Some(3), "e", "right-2"),
        turn(5, Some(2), "e", "left-2"),
    ];
    assert_eq!(store.write_turns(&rival).unwrap().diverged, ["e"]);
    store.write_turns(&rival).unwrap();
    assert_eq!(texts(&store), ["start left left-2", "start right right-2"]);
}

#[test]
fn a_mark_that_two_turns_give_leads_nowhere_for_good() {
    let (_dir, store) = new_store();
    store.write_turns(&[turn(1, None, "a", "alice")]).unwrap();
    assert_eq!(store.follow_mark(&[1; 16]).unwrap().unwrap().position, 1);
    for (number, name) in [(2, "b"), (3, "c")] {
        let twin = Turn {
            marks: vec![[1; 16]],
            ..turn(number, None, name, "bob")
        };
        assert_eq!(store.write_turns(&[twin]).unwrap().ambiguous, [[1; 16]]);
        store.forget(&only(1)).unwrap();
        assert_eq!(store.follow_mark(&[1; 16]).unwrap(), None);
    }
}

#[test]
fn a_turn_after_a_missing_one_is_kept_and_its_episode_is_marked() {
    let (_dir, store) = new_store();
    store
        .write_turns(&[turn(1, None, "e", "one"), turn(3, Some(2), "e", "three")])
        .unwrap();
    assert_eq!(texts(&store), ["one three"]);
    assert!(store.episodes(&only(1)).next().unwrap().unwrap().has_gap);
    assert_eq!(store.follow_mark(&[3; 16]).unwrap(), None);
}

#[test]
fn tools_and_large_events_are_kept_once() {
    let (_dir, store) = new_store();
    let tools = vec![Tool::new("t", "a-long-schema", json!({}))];
    let events = |number: u8| {
        let start = Event::Start {
            agent: String::new(),
            system: format!("User {number}"),
            tools: tools.clone(),
        };
        vec![start, said(&format!("a-long-text{}", ".".repeat(2000)))]
    };
    for number in 1..=5 {
        store
            .write_turns(&[Turn {
                events: events(number),
                ..turn(number, None, &number.to_string(), "")
            }])
            .unwrap();
    }
    // This also empties the write-ahead log.
    store.forget(&only(1)).unwrap();
    assert_eq!(
        store.episode(EpisodeId(5)).unwrap().transcript.events(),
        events(5)
    );
    let bytes = bytes_on_disk(&store);
    assert_eq!(
        (
            bytes.matches("a-long-schema").count(),
            bytes.matches("a-long-text").count()
        ),
        (1, 1)
    );
}

#[test]
fn forgetting_leaves_forks_whole_and_no_byte_of_the_rest() {
    let (_dir, store) = new_store();
    let secret = "private-words ".repeat(200);
    let turns = [
        turn(1, None, "root", "one"),
        turn(2, Some(1), "root", "two"),
        turn(3, Some(2), "root", &secret),
        turn(4, Some(2), "fork", "three"),
        turn(5, Some(4), "fork", "private-words"),
        turn(6, Some(4), "leaf", "four"),
    ];
    store.write_turns(&turns).unwrap();
    assert_eq!(
        store.forget(&only(2)).unwrap().relatives,
        [EpisodeId(1), EpisodeId(3)]
    );
    store.forget(&only(1)).unwrap();
    assert_eq!(texts(&store), ["one two three four"]);
    assert!(!bytes_on_disk(&store).contains("private-words"));
    assert!(
        store.follow_mark(&[3; 16]).unwrap().is_none()
            && store.follow_mark(&[6; 16]).unwrap().is_some()
    );
}

#[test]
fn nothing_expires_until_the_store_is_given_a_retention() {
    let (dir, store) = new_store();
    store
        .write_turns(&[turn(1, None, "old", "old"), turn(2, None, "new", "new")])
        .unwrap();
    let connection = rusqlite::Connection::open(dir.path().join("snaffle.db")).unwrap();
    connection
        .execute(
            "UPDATE episodes SET ended = ended - 400 * 86400 WHERE key = 'old'",
            [],
        )
        .unwrap();
    for (days, expired) in [(None, 0), (Some(500), 0), (Some(0), 0), (Some(30), 1)] {
        if let Some(days) = days {
            store.set_retention_days(days).unwrap();
        }
        assert_eq!(store.forget_expired().unwrap().episodes, expired);
    }
    let mut idle = Selection::default();
    idle.idle_for = Some(Duration::MAX);
    assert_eq!(
        (store.forget(&idle).unwrap().episodes, texts(&store)),
        (0, vec!["new".to_owned()])
    );
}

#[test]
fn a_proxy_knows_when_it_has_company() {
    let (_dir, store) = new_store();
    let first = store.announce_proxy().unwrap();
    assert!(!first.has_company());
    let second = store.announce_proxy().unwrap();
    assert!(first.has_company() && second.has_company());
    drop((first, second));
    assert!(!store.announce_proxy().unwrap().has_company());
}
