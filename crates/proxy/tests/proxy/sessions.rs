//! Sessions that their clients name.

use std::time::Duration;

use serde_json::json;
use snaffle_store::{Selection, Store};
use snaffle_wire::Protocol;

use crate::client::{Client, every_way};
use crate::support::{Mock, Rig, call, harness, say};

const TWO_EDITS: &str = r#"
[[rule]]
use = "guard"
tools = ["edit"]
require = "called.edit < 2"
message = "That is enough."
"#;

async fn stored(store: &Store) -> Rig {
    Rig::with(harness(TWO_EDITS), Mock::default(), |settings| {
        settings.store = Some(store.clone())
    })
    .await
}

/// A request whose history is only `text`. Says whether the edit that the model then tries reaches the client.
async fn may_edit(rig: &Rig, client: &Client, text: &str) -> bool {
    let mut client = client.clone();
    client.user(text);
    rig.mock.script.lock().unwrap().clear();
    rig.script([call("e", "edit", r#"{"path": "a"}"#), say("I cannot.")]);
    !client.ask(rig).await.calls.is_empty()
}

#[tokio::test]
async fn a_guards_count_outlives_a_trimmed_history_and_a_restart() {
    for mut client in every_way() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        let rig = stored(&store).await;
        client.session = Some("ticket-1");
        assert!(may_edit(&rig, &client, "One.").await);
        // Retries of a request count once.
        for _ in 0..3 {
            assert!(may_edit(&rig, &client, "Two.").await);
        }
        assert!(!may_edit(&rig, &client, "Three.").await);
        assert!(
            may_edit(
                &rig,
                &Client {
                    key: "key-2",
                    ..client.clone()
                },
                "Three."
            )
            .await
        );
        assert!(
            may_edit(
                &rig,
                &Client {
                    session: Some("ticket-2"),
                    ..client.clone()
                },
                "Three."
            )
            .await
        );
        rig.shut_down().await;
        assert!(!may_edit(&stored(&store).await, &client, "Four.").await);
    }
}

#[tokio::test]
async fn requests_that_are_in_flight_at_once_cannot_pass_a_cap_together() {
    for texts in [["One.", "Two.", "Three.", "Four."], ["Same."; 4]] {
        for mut start in every_way() {
            let rig = Rig::start(harness(TWO_EDITS)).await;
            start.session = Some("ticket-1");
            rig.script(vec![call("e", "edit", r#"{"path": "a"}"#); 12]);
            let asking = futures::future::join_all(texts.map(async |text| {
                let mut client = start.clone();
                client.user(text);
                client.ask(&rig).await.calls.len()
            }));
            let gate = rig.mock.gate.write().await;
            let opening = async {
                tokio::time::sleep(Duration::from_millis(300)).await;
                drop(gate);
            };
            let (calls, ()) = tokio::join!(asking, opening);
            assert_eq!(calls.iter().sum::<usize>(), 2, "{texts:?}");
        }
    }
}

/// The model tries an edit, which the client runs if it gets it.
async fn edits(rig: &Rig, client: &mut Client) -> bool {
    rig.mock.script.lock().unwrap().clear();
    rig.script([call("e", "edit", r#"{"path": "a"}"#), say("I cannot.")]);
    !client.turn(rig, "Edited.").await.calls.is_empty()
}

#[tokio::test]
async fn a_guards_count_stays_when_a_client_goes_back_or_changes_branch() {
    for restarts in [false, true] {
        for mut client in every_way() {
            let folder = tempfile::tempdir().unwrap();
            let store = Store::open(folder.path()).unwrap();
            let mut rig = stored(&store).await;
            client.session = Some("ticket-1");
            rig.script([say("Which file?")]);
            client.ask(&rig).await;
            let [mut first, mut second, mut third] = ["a", "b", "c"].map(|file| {
                let mut branch = client.clone();
                branch.user(file);
                branch
            });

            assert!(edits(&rig, &mut first).await);
            for _lost_answer in 0..2 {
                assert!(edits(&rig, &mut second.clone()).await);
            }
            assert!(edits(&rig, &mut second).await);
            if restarts {
                rig.shut_down().await;
                rig = stored(&store).await;
            }
            assert!(!edits(&rig, &mut first).await);
            assert!(!edits(&rig, &mut third).await);
        }
    }
}

#[tokio::test]
async fn a_call_counts_once_its_result_has_come_although_that_request_fails() {
    for mut start in every_way() {
        let rig = Rig::start(harness(TWO_EDITS)).await;
        start.session = Some("ticket-1");
        for _ in 0..2 {
            let mut client = start.clone();
            assert!(edits(&rig, &mut client).await);
            rig.mock.script.lock().unwrap().clear();
            rig.respond(axum::http::StatusCode::SERVICE_UNAVAILABLE);
            assert_eq!(client.send(&rig).await.status(), 503);
        }
        assert!(!edits(&rig, &mut start).await);
    }
}

#[tokio::test]
async fn an_outcome_by_session_stays_with_its_own_client() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let rig = stored(&store).await;
    let client = Client {
        session: Some("1"),
        ..Client::new(Protocol::Chat, false)
    };
    let send = async |key: &str, reward: f64| {
        let request = rig.post(
            "/snaffle/outcome",
            &json!({"session": "1", "reward": reward}),
        );
        request
            .bearer_auth(key)
            .send()
            .await
            .unwrap()
            .status()
            .as_u16()
    };
    let rewards = || {
        Vec::from_iter(
            store
                .episodes(&Selection::default())
                .map(|listed| listed.unwrap().reward),
        )
    };

    may_edit(&rig, &client, "One.").await;
    assert_eq!(
        [
            send("grader", 1.0).await,
            send("grader", 1.0).await,
            send("stranger", 0.0).await
        ],
        [200, 200, 409]
    );
    assert_eq!(rewards(), [Some(1.0)]);

    may_edit(
        &rig,
        &Client {
            key: "key-2",
            ..client.clone()
        },
        "One.",
    )
    .await;
    assert_eq!(
        [
            send("grader", 1.0).await,
            send("key-2", 0.0).await,
            send("key-1", 0.5).await
        ],
        [409, 200, 200]
    );
    assert_eq!(rewards(), [Some(0.5), Some(0.0)]);
}
