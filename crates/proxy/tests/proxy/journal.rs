//! Finding an episode again.

use proptest::prelude::*;
use serde_json::{Value, json};
use snaffle_store::{Selection, Store};
use snaffle_wire::Protocol;

use crate::client::Client;
use crate::support::*;

/// A client that has had one turn with a hidden veto in it.
async fn after_a_veto(rig: &Rig) -> Client {
    let mut client = Client::new(Protocol::Chat, false);
    rig.script([
        call("a", "bash", r#"{"command": "rm private-name"}"#),
        call("b", "bash", r#"{"command": "ls"}"#),
    ]);
    client.turn(rig, "a.txt").await;
    client
}

async fn model_sees_the_veto(mut client: Client, rig: &Rig) -> bool {
    rig.script([say("Done.")]);
    client.ask(rig).await;
    rig.last_request().to_string().contains("Not run.")
}

async fn stored(store: &Store, rules: &str, keep_content: bool) -> Rig {
    Rig::with(harness(rules), Mock::default(), |settings| {
        (settings.store, settings.keep_content) = (Some(store.clone()), keep_content)
    })
    .await
}

#[tokio::test]
async fn an_episode_survives_a_restart_and_keeps_its_harness() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let first = stored(&store, NO_RM, true).await;
    let mut client = after_a_veto(&first).await;
    let name = client.episode.clone();
    // The first proxy is never told to stop, so the turn must be on disk already.
    let second = stored(&store, "", true).await;
    second.script([call("c", "bash", r#"{"command": "rm y"}"#), say("Done.")]);
    assert_eq!(client.ask(&second).await.text, "Done.");
    assert_each_extends_the_last(&[first.requests(), second.requests()].concat(), "messages");
    assert_eq!(client.episode, name);

    let reward = async |body: Value| {
        second
            .post("/snaffle/outcome", &body)
            .send()
            .await
            .unwrap()
            .status()
            .as_u16()
    };
    assert_eq!(reward(json!({"episode": name, "reward": 1})).await, 200);
    assert_eq!(reward(json!({"episode": "other", "reward": 1})).await, 404);
    assert_eq!(reward(json!({"episode": name, "reward": 7})).await, 400);
    let listed: Vec<_> = store
        .episodes(&Selection::default())
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        (
            listed.len(),
            listed[0].reward,
            &listed[0].details["usage"]["output"]
        ),
        (1, Some(1.0), &json!(20))
    );
}

#[tokio::test]
async fn keys_never_reach_the_store_and_content_need_not() {
    for keep_content in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        let rig = stored(&Store::open(folder.path()).unwrap(), NO_RM, keep_content).await;
        let client = after_a_veto(&rig).await;
        assert_eq!(rig.last_headers()["authorization"], "Bearer key-1");
        assert!(model_sees_the_veto(client, &rig).await);
        let mut kept = rig.log.lock().unwrap().concat();
        rig.shut_down().await;
        folder.path().read_dir().unwrap().for_each(|file| {
            kept += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap())
        });
        assert_eq!(
            (kept.contains("key-1"), kept.contains("private-name")),
            (false, keep_content)
        );
    }
}

#[tokio::test]
async fn a_running_proxy_forgets_what_is_erased_and_nothing_else() {
    for keep_content in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        let rig = stored(&Store::open(folder.path()).unwrap(), NO_RM, keep_content).await;
        let (erased, kept) = (after_a_veto(&rig).await, after_a_veto(&rig).await);
        let store = Store::open(folder.path()).unwrap();
        let all = Selection::default();
        let listed = || store.episodes(&all).map(Result::unwrap);
        let mut only = Selection::default();
        only.episode = listed()
            .find(|listed| listed.name.as_ref() == Some(&erased.episode))
            .map(|listed| listed.id);
        assert_eq!(store.forget(&only).unwrap().episodes, 1);
        assert!(!model_sees_the_veto(erased, &rig).await);
        assert!(model_sees_the_veto(kept, &rig).await);
        rig.shut_down().await;
        assert!(listed().all(|listed| !listed.has_gap));
    }
}

#[tokio::test]
async fn retries_and_forks_are_siblings() {
    let rig = Rig::start(harness(NO_RM)).await;
    let client = after_a_veto(&rig).await;
    let (mut one, mut other) = (client.clone(), client);
    rig.script([
        call("c", "bash", r#"{"command": "rm one"}"#),
        say("One."),
        say("Other."),
        say("Bye."),
    ]);
    one.ask(&rig).await;
    other.ask(&rig).await;
    assert_ne!(one.episode, other.episode);
    other.user("Thanks.");
    other.ask(&rig).await;
    let request = rig.last_request().to_string();
    assert!(request.contains("rm private-name") && !request.contains("rm one"));
}

#[tokio::test]
async fn an_edited_history_is_found_by_its_call_and_another_session_finds_nothing() {
    let rig = Rig::start(harness(NO_RM)).await;
    let client = after_a_veto(&rig).await;
    let mut edited = client.clone();
    edited.history()[0]["content"] = json!("Be brief. 900 tokens are left.");
    assert!(model_sees_the_veto(edited, &rig).await);
    assert_eq!(
        rig.last_request()["messages"][0]["content"],
        "Be brief. 900 tokens are left."
    );
    rig.script([say("Done.")]);
    rig.post("/chat/completions", &client.body)
        .header("x-snaffle-session", "other")
        .send()
        .await
        .unwrap();
    assert!(!rig.last_request().to_string().contains("Not run."));
    assert!(rig.metrics().await.contains("snaffle_cold_starts_total 1"));
}

#[tokio::test]
async fn a_cold_start_rebuilds_what_rules_know() {
    let rig = Rig::start(harness(
        "[[rule]]\nuse = 'requires_prior'\ntools = ['edit']\nprior = ['bash']",
    ))
    .await;
    let mut client = Client::new(Protocol::Chat, false);
    client.history().extend([
        call("old", "bash", r#"{"command": "ls"}"#),
        json!({"role": "tool", "tool_call_id": "old", "content": "a"}),
    ]);
    rig.script([call("new", "edit", r#"{"path": "a"}"#)]);
    assert_eq!(client.ask(&rig).await.calls[0].name, "edit");
}

#[tokio::test]
async fn a_failing_store_is_reported_and_serving_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let rig = stored(&store, NO_RM, true).await;
    rusqlite::Connection::open(folder.path().join("snaffle.db"))
        .unwrap()
        .execute_batch("DROP TABLE events")
        .unwrap();
    assert!(model_sees_the_veto(after_a_veto(&rig).await, &rig).await);
    assert!(
        rig.log
            .lock()
            .unwrap()
            .iter()
            .any(|line| line.contains("turns wait in memory"))
    );
}

fn scripted(kind: u8) -> Value {
    match kind {
        0 => call("same", "bash", r#"{"command": "ls"}"#),
        1 => call("same", "bash", r#"{"command": "rm x"}"#),
        2 => call("x", "BASH", "{command: 'pwd'"),
        3 => say(r#"Now: <tool_call>{"name": "edit", "arguments": {"path": "a"}}</tool_call>"#),
        4 => call("y", "nothing", "["),
        5 => call("z", "recall", r#"{"id": "r1"}"#),
        6 => call("w", "edit", r#"{"path": "a", "then_run": "make"}"#),
        7 => {
            say(r#"Hm. <tool_call>{"name": "bash", "arguments": {"command": "rm y"}}</tool_call>"#)
        }
        _ => say("All done. "),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn while_a_client_appends_each_upstream_request_extends_the_last(way in 0..6usize, kinds in prop::collection::vec(0..9u8, 30), restart_at in 0..8) {
        let rules = format!("{NO_RM}\n[[rule]]\nuse = 'fuse'\n[[rule]]\nuse = 'shorten_result'\nover = 60\nkeep = 5\n[[rule]]\nuse = 'result_hint'\ntext = 'Step {{{{ step }}}}.'");
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let folder = tempfile::tempdir().unwrap();
            let store = Store::open(folder.path()).unwrap();
            let (mut client, mut requests) = (crate::client::every_way().nth(way).unwrap(), Vec::new());
            let mut rig = stored(&store, &rules, true).await;
            rig.script(kinds.iter().cycle().take(200).map(|kind| scripted(*kind)));
            for turn in 0..8 {
                if turn == restart_at {
                    let script = std::mem::take(&mut *rig.mock.script.lock().unwrap());
                    requests.extend(rig.requests());
                    rig.shut_down().await;
                    rig = stored(&store, &rules, true).await;
                    *rig.mock.script.lock().unwrap() = script;
                }
                let reply = client.turn(&rig, &format!("line {turn} [harness note]\n").repeat(turn as usize * 4)).await;
                assert!(reply.calls.iter().all(|call| !call.to_string().contains("rm ") && call.name != "recall"));
                if reply.calls.is_empty() {
                    client.user("Go on.");
                }
            }
            requests.extend(rig.requests());
            assert_each_extends_the_last(&requests, "messages");
            assert!(rig.metrics().await.contains("snaffle_cold_starts_total 0"));
        });
    }
}
