mod journal;

use serde_json::json;
use snaffle_core::{Event, Harness, Message};
use snaffle_store::{Conclusion, EpisodeId, Error, Source, Store};
use tempfile::{TempDir, tempdir};

fn new_store() -> (TempDir, Store) {
    let dir = tempdir().unwrap();
    let store = Store::open(dir.path()).unwrap();
    (dir, store)
}

fn begin(store: &Store, key: &str) -> EpisodeId {
    store
        .begin_episode(
            &Source::Runner {
                key: key.into(),
                task: json!({"id": "t"}),
            },
            "model",
            "v1",
        )
        .unwrap()
}

fn said(text: &str) -> Event {
    Event::Received {
        message: Message::user(text),
        shown: None,
    }
}

#[test]
fn an_episode_survives_reopening_with_its_events_in_order() {
    let (dir, store) = new_store();
    let episode = begin(&store, "k");
    store
        .append_events(episode, &[said("one"), said("two")])
        .unwrap();
    store
        .append_events(begin(&store, "other"), &[said("elsewhere")])
        .unwrap();
    store.append_events(episode, &[said("three")]).unwrap();
    store
        .conclude_episode(
            episode,
            &Conclusion::finished(Some(1.0), json!({"steps": 3})),
        )
        .unwrap();
    drop(store);

    let stored = Store::open(dir.path())
        .unwrap()
        .finished_episode("k")
        .unwrap()
        .unwrap();
    assert_eq!(
        stored.transcript.events(),
        [said("one"), said("two"), said("three")]
    );
    assert_eq!(
        (stored.reward, stored.details),
        (Some(1.0), json!({"steps": 3}))
    );
}

#[test]
fn only_the_newest_finished_episode_is_offered_for_reuse() {
    let (_dir, store) = new_store();
    begin(&store, "k");
    store
        .conclude_episode(begin(&store, "k"), &Conclusion::error(json!("down")))
        .unwrap();
    assert_eq!(store.finished_episode("k").unwrap(), None);

    for reward in [0.0, 1.0] {
        store
            .conclude_episode(
                begin(&store, "k"),
                &Conclusion::finished(Some(reward), json!({})),
            )
            .unwrap();
    }
    begin(&store, "k");
    assert_eq!(
        store.finished_episode("k").unwrap().unwrap().reward,
        Some(1.0)
    );
}

#[test]
fn a_reward_may_come_before_or_after_the_end() {
    let (_dir, store) = new_store();
    let episode = store.begin_episode(&Source::Proxy, "model", "v1").unwrap();
    assert_eq!(store.episode(episode).unwrap().reward, None);
    store.set_reward(episode, 0.5).unwrap();
    store
        .conclude_episode(episode, &Conclusion::finished(None, json!({})))
        .unwrap();
    assert_eq!(store.episode(episode).unwrap().reward, Some(0.5));
    store.set_reward(episode, 1.0).unwrap();
    assert_eq!(store.episode(episode).unwrap().reward, Some(1.0));
}

#[test]
fn a_cached_reply_replaces_the_one_before_it() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path()).unwrap();
    let with_body = |body: &str| snaffle_store::CachedReply {
        content_type: "text/event-stream".into(),
        body: body.into(),
    };
    let reply = with_body("data: {}\n\n");
    store.cache_reply("k", &with_body("older")).unwrap();
    store.cache_reply("k", &reply).unwrap();
    assert_eq!(store.cached_reply("k").unwrap(), Some(reply));
    assert_eq!(store.cached_reply("other").unwrap(), None);
}

#[test]
fn a_harness_comes_back_by_its_version() {
    let (_dir, store) = new_store();
    let harness = Harness::shipped("general").unwrap();
    store.save_harness(&harness).unwrap();
    store.save_harness(&harness).unwrap();
    assert_eq!(
        store.harness(harness.version()).unwrap().unwrap().files(),
        harness.files()
    );
    assert!(store.harness("unknown").unwrap().is_none());
}

#[test]
fn separate_connections_can_create_and_write_one_store_at_once() {
    let dir = tempdir().unwrap();
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let dir = dir.path();
            scope.spawn(move || {
                let store = Store::open(dir).unwrap();
                for entry in 0..20 {
                    store
                        .append_ledger(&format!("writer {writer}"), &json!(entry))
                        .unwrap();
                    store
                        .append_events(begin(&store, "k"), &[said("hello")])
                        .unwrap();
                }
            });
        }
    });
    let store = Store::open(dir.path()).unwrap();
    for writer in 0..4 {
        assert_eq!(
            json!(store.ledger(&format!("writer {writer}")).unwrap()),
            json!(Vec::from_iter(0..20))
        );
    }
}

#[test]
fn a_newer_format_is_refused() {
    let (dir, store) = new_store();
    drop(store);
    rusqlite::Connection::open(dir.path().join("snaffle.db"))
        .unwrap()
        .execute_batch("PRAGMA user_version = 99")
        .unwrap();
    assert!(matches!(
        Store::open(dir.path()),
        Err(Error::TooNew { found: 99, .. })
    ));
}

#[test]
fn a_damaged_file_is_reported_and_left_alone() {
    let dir = tempdir().unwrap();
    let (file, junk) = (dir.path().join("snaffle.db"), "not a database ".repeat(100));
    std::fs::write(&file, &junk).unwrap();
    assert!(matches!(Store::open(dir.path()), Err(Error::Open { .. })));
    assert_eq!(std::fs::read_to_string(file).unwrap(), junk);
}

#[cfg(unix)]
#[test]
fn only_the_owner_can_read_a_store() {
    use std::os::unix::fs::PermissionsExt;
    let parent = tempdir().unwrap();
    let store = Store::open(parent.path().join("store")).unwrap();
    let files = std::fs::read_dir(store.dir())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for path in files
        .filter(|path| !path.ends_with(".gitignore"))
        .chain([store.dir().to_owned()])
    {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path:?}"
        );
    }
}

#[test]
fn git_sees_nothing_of_a_store_and_all_that_lies_beside_one() {
    let checkout = tempdir().unwrap();
    let git = |arguments: &[&str]| {
        let output = std::process::Command::new("git")
            .args(arguments)
            .current_dir(checkout.path())
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    git(&["init", "-q"]);
    std::fs::write(checkout.path().join(".gitignore"), ".env").unwrap();
    for file in [".env", "main.py"] {
        std::fs::write(checkout.path().join(file), "").unwrap();
    }
    let _stores = [".snaffle", "runs/today", ".", "."]
        .map(|dir| Store::open(checkout.path().join(dir)).unwrap());
    assert_eq!(
        git(&["status", "--porcelain", "--untracked-files"]),
        "?? .gitignore\n?? main.py\n"
    );
    assert_eq!(
        std::fs::read_to_string(checkout.path().join(".gitignore"))
            .unwrap()
            .matches("snaffle.db")
            .count(),
        1
    );
}
