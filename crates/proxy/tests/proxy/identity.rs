//! Episodes are never mixed, and never lost track of.

use std::collections::HashMap;

use proptest::prelude::*;
use serde_json::{Value, json};
use snaffle_store::{Listed, Selection, Store};
use snaffle_wire::Protocol;
use snaffle_wire::tags::split_tag;

use crate::client::{Client, every_way};
use crate::support::*;

const LONG_ID: &str = "call_Xk3vQ9mTz0LpW7aRb2NcYd5E";

async fn on(store: &Store, rules: &str) -> Rig {
    Rig::with(harness(rules), Mock::default(), |settings| {
        settings.store = Some(store.clone())
    })
    .await
}

fn new_store() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    (folder, store)
}

fn listed(store: &Store) -> Vec<Listed> {
    store
        .episodes(&Selection::default())
        .map(Result::unwrap)
        .collect()
}

fn ls(id: &str) -> Value {
    call(id, "bash", r#"{"command": "ls"}"#)
}

/// A turn in which the model first tries a call that holds `secret`, which only it goes on seeing.
async fn with_hidden_turn(client: &mut Client, rig: &Rig, secret: &str, then: Value) {
    rig.script([
        call("bad", "bash", &format!(r#"{{"command": "rm {secret}"}}"#)),
        then,
    ]);
    if client.turn(rig, "a.txt").await.calls.is_empty() {
        client.user("Go on.");
    }
}

async fn next_prompt(client: &mut Client, rig: &Rig) -> String {
    rig.script([say("Done.")]);
    client.ask(rig).await;
    rig.last_request().to_string()
}

#[tokio::test]
async fn strangers_with_one_key_the_same_words_and_the_same_ids_share_nothing() {
    for id in ["call_0", "functions.bash:0", LONG_ID] {
        for client in every_way() {
            let rig = Rig::start(harness(NO_RM)).await;
            let (mut alice, mut bob) = (client.clone(), client);
            with_hidden_turn(&mut alice, &rig, "alice-card", ls(id)).await;
            with_hidden_turn(&mut bob, &rig, "bob-card", ls(id)).await;
            let prompt = next_prompt(&mut alice, &rig).await;
            assert!(
                !prompt.contains("bob-card") && (prompt.contains("alice-card") || id == LONG_ID),
                "{prompt}"
            );
            assert!(
                prompt.contains(&format!("\"{id}\"")) && !prompt.contains("snfl"),
                "{prompt}"
            );
            let prompt = next_prompt(&mut bob, &rig).await;
            assert!(
                prompt.contains("bob-card") && !prompt.contains("alice-card"),
                "{prompt}"
            );
        }
    }
}

#[tokio::test]
async fn without_a_call_all_that_the_model_saw_counts_and_twins_share_nothing() {
    let image = |url: &str| json!([{"type": "text", "text": "File it."}, {"type": "image_url", "image_url": {"url": url}}]);
    type Personalise<'a> = &'a dyn Fn(&mut Client, &str);
    let differences: [(Personalise, bool); 6] = [
        (
            &|client, name| client.history()[1]["content"] = image(name),
            true,
        ),
        (
            &|client, name| {
                client.history()[0]["content"] = json!(format!("At 10:30, serve {name}."))
            },
            true,
        ),
        (
            &|client, name| {
                client
                    .history()
                    .push(json!({"role": "system", "content": name}))
            },
            true,
        ),
        (
            &|client, name| client.body["tools"][0]["function"]["description"] = json!(name),
            true,
        ),
        (&|client, name| client.body["user"] = json!(name), true),
        (&|_, _| {}, false),
    ];
    for (personalise, can_be_told_apart) in differences {
        let rig = Rig::start(harness(NO_RM)).await;
        let [mut alice, mut bob] = ["1001", "1002"].map(|name| {
            let mut client = Client::new(Protocol::Chat, false);
            personalise(&mut client, name);
            client
        });
        with_hidden_turn(&mut alice, &rig, "alice-card", say("Filed.")).await;
        with_hidden_turn(&mut bob, &rig, "bob-card", say("Filed.")).await;
        let prompt = next_prompt(&mut alice, &rig).await;
        assert_eq!(
            (prompt.contains("alice-card"), prompt.contains("bob-card")),
            (can_be_told_apart, false),
            "{prompt}"
        );
    }
}

#[tokio::test]
async fn a_renewed_token_keeps_its_episode_and_another_user_or_a_copied_id_does_not() {
    let rig = Rig::start(harness(NO_RM)).await;
    let mut alice = Client::new(Protocol::Messages, false);
    alice.body["metadata"] = json!({"user_id": "alice"});
    with_hidden_turn(&mut alice, &rig, "alice-card", ls("a")).await;

    let mut other_user = alice.clone();
    other_user.body["metadata"] = json!({"user_id": "bob"});
    let mut copier = Client {
        key: "key-3",
        ..alice.clone()
    };
    copier.history()[0]["content"] = json!("Something else.");
    for mut stranger in [other_user, copier] {
        assert!(
            !next_prompt(&mut stranger, &rig)
                .await
                .contains("alice-card")
        );
    }
    let mut renewed = Client {
        key: "key-2",
        ..alice.clone()
    };
    assert!(next_prompt(&mut renewed, &rig).await.contains("alice-card"));
    assert_eq!(renewed.episode, alice.episode);
}

#[tokio::test]
async fn each_reward_stands_on_its_own_clients_transcript() {
    let (_folder, store) = new_store();
    let rig = on(&store, "").await;
    let mut trials = [("PASSED", 1.0), ("FAILED", 0.0)]
        .map(|result| (Client::new(Protocol::Chat, true), result));
    let mut names = Vec::new();
    for (client, (result, _)) in &mut trials {
        rig.script([ls("same")]);
        client.turn(&rig, result).await;
        names.push(client.episode.clone());
    }
    for ((client, (_, reward)), name) in trials.iter_mut().zip(names) {
        next_prompt(client, &rig).await;
        rig.post(
            "/snaffle/outcome",
            &json!({"episode": name, "reward": reward}),
        )
        .send()
        .await
        .unwrap();
    }
    let result = |episode: &Listed| {
        store
            .episode(episode.id)
            .unwrap()
            .transcript
            .client_view()
            .messages[2]
            .to_text()
            .into_owned()
    };
    let stored: Vec<_> = listed(&store)
        .iter()
        .map(|episode| (result(episode), episode.reward))
        .collect();
    assert_eq!(
        stored,
        [
            ("PASSED".to_owned(), Some(1.0)),
            ("FAILED".to_owned(), Some(0.0))
        ]
    );
}

#[tokio::test]
async fn a_servers_own_unique_id_is_left_alone_and_survives_an_edited_echo() {
    let rig = Rig::start(harness(NO_RM)).await;
    let mut client = Client::new(Protocol::Chat, false);
    with_hidden_turn(&mut client, &rig, "card", ls(LONG_ID)).await;
    let echoed = &mut client.history()[2]["tool_calls"][0];
    assert_eq!(echoed["id"], LONG_ID);
    echoed["function"]["arguments"] = json!(r#"{"command": "ls", "quiet": false}"#);
    assert!(next_prompt(&mut client, &rig).await.contains("rm card"));
}

#[tokio::test]
async fn a_client_that_writes_its_own_ids_is_followed_and_its_results_still_count() {
    let rig = Rig::start(harness(&format!(
        "{NO_RM}[[rule]]\nuse = 'requires_prior'\ntools = ['edit']\nprior = ['bash']"
    )))
    .await;
    let mut client = Client::new(Protocol::Chat, false);
    with_hidden_turn(&mut client, &rig, "card", ls("a")).await;
    let first = client.episode.clone();
    client.history()[2]["tool_calls"][0]["id"] = json!("mine");
    client.history()[3]["tool_call_id"] = json!("mine");
    rig.script([call("b", "edit", r#"{"path": "a"}"#)]);
    assert_eq!(client.ask(&rig).await.calls.len(), 1);
    let messages = &rig.last_request()["messages"];
    assert_eq!(
        (
            &messages[4]["tool_calls"][0]["id"],
            &messages[5]["tool_call_id"]
        ),
        (&json!("mine"), &json!("mine"))
    );
    assert!(client.episode == first && messages.to_string().contains("rm card"));
}

#[tokio::test]
async fn a_client_that_drops_its_first_turns_or_edits_a_reply_keeps_its_episode() {
    let rig = Rig::start(harness(NO_RM)).await;
    let mut client = Client::new(Protocol::Chat, false);
    with_hidden_turn(&mut client, &rig, "old", ls("a")).await;
    let first = client.episode.clone();
    with_hidden_turn(
        &mut client,
        &rig,
        "new",
        call("b", "edit", r#"{"path": "a"}"#),
    )
    .await;
    rig.script([say("<think>Hm.</think> Edited.")]);
    client.ask(&rig).await;
    client.history().last_mut().unwrap()["content"] = json!("Edited.");
    client.history().drain(1..4);
    client.user("Thanks.");
    let prompt = next_prompt(&mut client, &rig).await;
    assert!(
        client.episode == first && prompt.contains("rm new") && !prompt.contains("rm old"),
        "{prompt}"
    );
}

#[tokio::test]
async fn an_agent_may_load_a_tool_and_one_that_takes_over_starts_afresh() {
    let (_folder, store) = new_store();
    let rules = format!(
        "{NO_RM}[[rule]]\nuse = 'tool_note'\ntext = 'Noted.'\n[[rule]]\nuse = 'shorten_result'"
    );
    let rig = on(&store, &rules).await;
    let mut client = Client::new(Protocol::Chat, false);
    with_hidden_turn(&mut client, &rig, "card", ls("a")).await;
    let first = client.episode.clone();
    let search = json!({"type": "function", "function": {"name": "search", "description": "", "parameters": {"type": "object"}}});
    client.body["tools"].as_array_mut().unwrap().push(search);
    rig.script([call("b", "search", "{}")]);
    assert_eq!(client.turn(&rig, "found").await.calls[0].name, "search");
    let tools = rig.last_request()["tools"].clone();
    assert_eq!(
        (
            tools.to_string().matches("Noted.").count(),
            &tools[3]["function"]["name"]
        ),
        (3, &json!("recall"))
    );

    rig.shut_down().await;
    let rig = on(&store, &rules).await;
    let mut successor = client.clone();
    assert!(next_prompt(&mut client, &rig).await.contains("rm card"));
    assert_eq!(
        (&client.episode, &rig.last_request()["tools"]),
        (&first, &tools)
    );
    successor.body["tools"].as_array_mut().unwrap().remove(0);
    successor.history()[0]["content"] = json!("You are the reviewer.");
    assert!(!next_prompt(&mut successor, &rig).await.contains("rm card"));
}

#[tokio::test]
async fn a_clock_or_a_retry_in_every_turn_stores_each_message_once() {
    for (makes_calls, retries) in [(true, false), (false, false), (true, true)] {
        let (folder, store) = new_store();
        let rig = on(&store, "").await;
        let mut client = Client::new(Protocol::Chat, false);
        for turn in 0..20 {
            client.history()[0]["content"] = json!(format!("It is 2027-01-01 09:{turn:02}:00."));
            let reply = if makes_calls {
                call("c", "edit", &format!(r#"{{"path": "{turn}"}}"#))
            } else {
                say("Yes.")
            };
            if retries {
                rig.script([reply.clone()]);
                client.clone().ask(&rig).await;
            }
            rig.script([reply]);
            if client
                .turn(&rig, &format!("result {turn}"))
                .await
                .calls
                .is_empty()
            {
                client.user(&format!("And {turn}?"));
            }
        }
        rig.shut_down().await;
        let connection = rusqlite::Connection::open(folder.path().join("snaffle.db")).unwrap();
        let rows: u32 = connection
            .query_row("SELECT count(*) FROM events", [], |row| row.get(0))
            .unwrap();
        assert_eq!(
            (listed(&store).len(), rows),
            if retries { (21, 82) } else { (1, 41) }
        );
        assert_eq!(
            store
                .episode(listed(&store).last().unwrap().id)
                .unwrap()
                .transcript
                .events()
                .len(),
            41
        );
    }
}

#[tokio::test]
async fn turns_that_the_store_refused_are_written_once_it_recovers() {
    let (folder, store) = new_store();
    let rig = on(&store, NO_RM).await;
    let connection = rusqlite::Connection::open(folder.path().join("snaffle.db")).unwrap();
    connection
        .busy_timeout(std::time::Duration::from_secs(30))
        .unwrap();
    let mut client = Client::new(Protocol::Chat, false);
    let full = "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT raise(ABORT, 'the disk is full'); END";
    for (turn, change) in ["", full, "", "DROP TRIGGER full"].into_iter().enumerate() {
        connection.execute_batch(change).unwrap();
        with_hidden_turn(
            &mut client,
            &rig,
            "x",
            call("c", "edit", &format!(r#"{{"path": "{turn}"}}"#)),
        )
        .await;
    }
    let before = rig.requests();
    assert!(
        rig.log
            .lock()
            .unwrap()
            .concat()
            .contains("the disk is full")
    );
    rig.shut_down().await;
    let rig = on(&store, NO_RM).await;
    next_prompt(&mut client, &rig).await;
    assert_each_extends_the_last(&[before, rig.requests()].concat(), "messages");
    assert!(matches!(&listed(&store)[..], [only] if !only.has_gap));
}

#[derive(Clone, Copy, Debug)]
enum Move {
    Call,
    Say,
    /// The reply never arrives, and the request is sent again.
    Retry,
    /// The user is replaced by a copy of another, and both go on.
    Fork,
    Restart,
}

/// A client, and what the model has tried out of its sight.
#[derive(Clone)]
struct User {
    client: Client,
    hidden: Vec<String>,
    last_prompt: Vec<Value>,
}

impl User {
    async fn take_turn(&mut self, rig: &Rig, secret: String, reply: Value) {
        // The echo differs from what the client was given, and the system text from the last.
        self.client.history()[0]["content"] = json!(format!("Time: {}", self.hidden.len()));
        let asked_before = rig.requests().len();
        with_hidden_turn(&mut self.client, rig, &secret, reply).await;
        let echo = self
            .client
            .history()
            .iter_mut()
            .rfind(|message| message["role"] == "assistant")
            .unwrap();
        if let Some(arguments) = echo.pointer_mut("/tool_calls/0/function/arguments") {
            *arguments = json!(
                arguments
                    .as_str()
                    .unwrap()
                    .replace('{', r#"{"force": false, "#)
            );
        }
        let first_prompt =
            rig.requests()[asked_before]["messages"].as_array().unwrap()[1..].to_vec();
        assert!(
            first_prompt.starts_with(&self.last_prompt),
            "{first_prompt:?}"
        );
        assert_eq!(secrets_in(&json!(first_prompt).to_string()), self.hidden);
        self.last_prompt = rig.last_request()["messages"].as_array().unwrap()[1..].to_vec();
        self.hidden.push(secret);
    }
}

fn secrets_in(text: &str) -> Vec<String> {
    text.match_indices("secret-")
        .map(|(start, _)| text[start..start + 10].to_owned())
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, max_shrink_iters: 0, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Three users with one key, the same words, and a model that gives all of them the same calls.
    #[test]
    fn each_user_sees_all_of_their_own_hidden_turns_and_no_others(
        moves in prop::collection::vec((0..3usize, 0..2usize, prop::sample::select(vec![Move::Call, Move::Call, Move::Call, Move::Say, Move::Retry, Move::Fork, Move::Restart])), 20),
    ) {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let (folder, store) = new_store();
            let start = async || on(&Store::open(folder.path()).unwrap(), NO_RM).await;
            let mut rigs = vec![start().await, start().await];
            let user = |stream| User { client: Client::new(Protocol::Chat, stream), hidden: Vec::new(), last_prompt: Vec::new() };
            let mut users = [user(false), user(true), user(false)];
            // The newest hidden turns of each episode, by the name that its client was given.
            let mut expected: HashMap<String, Vec<String>> = HashMap::new();
            let mut branches = 0;
            for (number, (who, proxy, action)) in moves.into_iter().enumerate() {
                match action {
                    Move::Restart => {
                        rigs.remove(proxy).shut_down().await;
                        rigs.insert(proxy, start().await);
                    }
                    Move::Fork => users[who] = users[(who + 1) % 3].clone(),
                    Move::Call | Move::Say | Move::Retry => {
                        let mut user = users[who].clone();
                        let reply = match action {
                            Move::Say => say(&format!("Answer {number}.")),
                            _ => call("same", "edit", &format!(r#"{{"path": "{}"}}"#, user.hidden.len())),
                        };
                        let is_at_an_end = expected.values().any(|hidden| *hidden == user.hidden);
                        branches += usize::from(!is_at_an_end);
                        expected.retain(|_, hidden| *hidden != user.hidden);
                        user.take_turn(&rigs[proxy], format!("secret-{number:03}"), reply).await;
                        let id = user.client.response["choices"][0]["message"]["tool_calls"][0]["id"].as_str();
                        assert!(id.is_none_or(|id| id.len() <= 40 && !split_tag(id).1.is_empty()));
                        expected.insert(format!("{} {number}", user.client.episode), user.hidden.clone());
                        if !matches!(action, Move::Retry) {
                            users[who] = user;
                        }
                    }
                }
            }
            for rig in rigs {
                rig.shut_down().await;
            }
            let stored = listed(&store);
            assert_eq!(stored.len(), branches);
            for (name, hidden) in expected {
                let episode = stored.iter().find(|episode| episode.name.as_deref() == name.split(' ').next()).unwrap();
                let view = store.episode(episode.id).unwrap().transcript.model_view();
                let calls: String = view.messages.iter().map(|message| message.to_text()).collect();
                assert_eq!(secrets_in(&calls), hidden);
            }
        });
    }
}
