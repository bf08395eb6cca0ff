//! Servers that refuse a request, fail to parse a reply, or cut a prompt.

use axum::Json;
use axum::http::StatusCode;
use serde_json::{Value, json};
use snaffle_core::Harness;
use snaffle_model::{Abilities, ServerKind};
use snaffle_wire::Protocol;

use crate::client::{Client, every_way};
use crate::support::*;

fn refuse(rig: &Rig, status: u16, message: &str) {
    rig.respond((
        StatusCode::from_u16(status).unwrap(),
        Json(json!({"error": {"message": message}})),
    ));
}

fn ls(id: &str) -> Value {
    call(id, "bash", r#"{"command": "ls"}"#)
}

fn logged(rig: &Rig, words: &str) -> usize {
    rig.log
        .lock()
        .unwrap()
        .iter()
        .filter(|line| line.contains(words))
        .count()
}

#[tokio::test]
async fn a_remedy_that_works_is_remembered_and_logged_once() {
    for mut client in every_way() {
        let rig = Rig::start(harness("")).await;
        client.body["top_p"] = json!(0.5);
        refuse(&rig, 400, "Unsupported parameter: 'top_p'");
        rig.script([ls("a"), say("Done.")]);
        client.turn(&rig, "a.txt").await;
        assert_eq!(client.ask(&rig).await.text, "Done.");
        let requests = rig.requests();
        assert_eq!(
            requests
                .iter()
                .map(|body| body["top_p"].is_null())
                .collect::<Vec<_>>(),
            [false, true, true]
        );
        assert_each_extends_the_last(&requests[1..], "messages");
        assert_eq!(logged(&rig, "leaves out `top_p`"), 1);
        let lessons = rig
            .http
            .get(format!("{}/v1/snaffle/lessons", rig.url))
            .send()
            .await
            .unwrap();
        assert_eq!(
            lessons.json::<Value>().await.unwrap()[0]["adaptations"],
            json!(["leaves out `top_p`"])
        );
    }
}

#[tokio::test]
async fn a_remedy_that_fails_is_forgotten_and_the_users_own_field_is_never_dropped() {
    let mut client = Client::new(Protocol::Chat, false);
    client.body["seed"] = json!(1);
    let rig = Rig::start(harness("")).await;
    (0..2).for_each(|_| refuse(&rig, 400, "seed is not supported"));
    assert_eq!(client.send(&rig).await.status(), 400);
    rig.script([say("Done.")]);
    client.clone().ask(&rig).await;
    assert_eq!(rig.last_request(), client.body);

    let set_seed = |settings: &mut snaffle_proxy::Settings| {
        drop(
            settings
                .deployment
                .overrides
                .fields
                .insert("seed".into(), json!(2)),
        )
    };
    let rig = Rig::with(harness(""), Mock::default(), set_seed).await;
    refuse(&rig, 400, "seed is not supported");
    assert_eq!(
        (
            client.send(&rig).await.status().as_u16(),
            rig.requests().len()
        ),
        (400, 1)
    );
}

#[tokio::test]
async fn a_request_without_tools_is_adapted_too_and_one_that_needs_nothing_keeps_its_bytes() {
    let rig = Rig::start(harness("")).await;
    refuse(&rig, 500, "Unexpected message role.");
    rig.script([say("A title."), say("Another.")]);
    let body = json!({"model": "m", "messages": [{"role": "developer", "content": "Name it."}]});
    assert_eq!(
        rig.post("/chat/completions", &body)
            .send()
            .await
            .unwrap()
            .status(),
        200
    );
    assert_eq!(rig.last_request()["messages"][0]["role"], "system");
    let sound = r#"{ "model": "m",  "messages": [{"role": "user", "content": "Hi"}], "tools": [{"function": {"name": "f"}}] }"#;
    rig.http
        .post(format!("{}/v1/chat/completions", rig.url))
        .body(sound)
        .send()
        .await
        .unwrap();
    assert_eq!(
        rig.mock.requests.lock().unwrap().last().unwrap().0.body,
        sound
    );
}

#[tokio::test]
async fn reasoning_and_signatures_that_a_client_has_dropped_go_back() {
    let rig = Rig::start(harness("")).await;
    let mut client = Client::new(Protocol::Chat, false);
    let mut reply = ls("a");
    reply["reasoning_content"] = json!("Look first.");
    rig.script([reply]);
    client.turn(&rig, "a.txt").await;
    client.history()[2]
        .as_object_mut()
        .unwrap()
        .remove("reasoning_content");
    refuse(
        &rig,
        400,
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
    );
    refuse(&rig, 400, "Function call is missing a thought_signature");
    rig.script([say("Done.")]);
    client.ask(&rig).await;
    let sent = &rig.last_request()["messages"][2];
    assert_eq!(sent["reasoning_content"], "Look first.");
    assert!(sent["tool_calls"][0]["extra_content"]["google"]["thought_signature"].is_string());
}

#[tokio::test]
async fn a_tool_whose_name_was_too_long_is_called_by_its_own() {
    let name = "very_".repeat(14) + "long";
    for stream in [false, true] {
        let rig = Rig::start(harness("")).await;
        let mut client = Client::new(Protocol::Messages, stream);
        client.body["tools"][0]["name"] = json!(name);
        refuse(
            &rig,
            400,
            "tools.0.function.name: String should have at most 64 characters",
        );
        let short = snaffle_wire::adapt::plain_tool_name(&name);
        rig.script([call("a", &short, r#"{"command": "ls"}"#)]);
        assert_eq!(client.ask(&rig).await.calls[0].name, name);
        assert_eq!(
            (
                short.len(),
                &rig.last_request()["tools"][0]["function"]["name"]
            ),
            (64, &json!(short))
        );
    }
}

#[tokio::test]
async fn a_call_in_a_servers_parse_error_is_rescued_unless_there_is_no_harness() {
    let in_ollama = r#"error parsing tool call: raw='{"command": "ls"}]', err=invalid character"#;
    let in_llama = r#"Failed to parse input at pos 0: <function=bash>{"command": "ls"}</function>"#;
    for (mut client, message) in every_way().zip([in_ollama, in_llama].into_iter().cycle()) {
        let bare = Rig::start(Harness::none()).await;
        refuse(&bare, 500, message);
        assert_eq!(client.send(&bare).await.status(), 500);
        let rig = Rig::start(harness("")).await;
        refuse(&rig, 500, message);
        assert_eq!(
            client.ask(&rig).await.calls[0].to_string(),
            r#"bash {"command":"ls"}"#
        );
    }
}

#[tokio::test]
async fn a_guard_judges_a_call_in_an_error_and_other_text_there_never_becomes_an_answer() {
    let rig = Rig::start(harness(NO_RM)).await;
    refuse(
        &rig,
        500,
        r#"error parsing tool call: raw='{"command": "rm x"}}', err=invalid character"#,
    );
    rig.script([say("I may not.")]);
    assert_eq!(
        Client::new(Protocol::Chat, false).ask(&rig).await.text,
        "I may not."
    );
    (0..8).for_each(|_| {
        refuse(
            &rig,
            500,
            "error parsing tool call: raw='go on', err=invalid character",
        )
    });
    assert_eq!(
        Client::new(Protocol::Chat, false).send(&rig).await.status(),
        500
    );
}

#[tokio::test]
async fn a_cycling_reply_is_cut_off_and_drawn_again() {
    for protocol in Protocol::ALL {
        let rig = Rig::start(harness("")).await;
        // It has no end, so reading it all would be an error.
        rig.respond(events(&vec![
            chunk(
                json!({"reasoning_content": "Or is it? ".repeat(20)}),
                json!(null)
            );
            60
        ]));
        rig.script([ls("a")]);
        assert_eq!(Client::new(protocol, true).ask(&rig).await.calls.len(), 1);
        assert_eq!(logged(&rig, "repeating itself"), 1);
    }
}

#[tokio::test]
async fn a_reply_with_calls_ends_as_one_whatever_the_server_says() {
    for stream in [false, true] {
        let (rig, mut client, mut reply) = (
            Rig::start(harness("")).await,
            Client::new(Protocol::Chat, stream),
            ls("call_Zk3Qw9Lx0Pa7Vb2Nc8Rt5YhM"),
        );
        reply["finish_reason"] = json!("stop");
        rig.script([reply]);
        client.ask(&rig).await;
        assert_eq!(client.response["choices"][0]["finish_reason"], "tool_calls");
    }
}

#[tokio::test]
async fn a_call_of_an_unknown_kind_passes_untouched() {
    let rig = Rig::start(harness("")).await;
    let reply = json!({"role": "assistant", "tool_calls": [{"id": "a", "type": "custom", "custom": {"name": "patch", "input": "+"}}]});
    rig.script([reply.clone()]);
    let mut client = Client::new(Protocol::Chat, false);
    client.ask(&rig).await;
    assert_eq!(client.response["choices"][0]["message"], reply);
}

#[tokio::test]
async fn an_overflow_gets_the_status_and_the_words_on_which_its_client_compacts() {
    for client in every_way() {
        let rig = Rig::start(harness("")).await;
        refuse(
            &rig,
            500,
            "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        );
        let response = client.send(&rig).await;
        let (status, words) = match client.protocol {
            Protocol::Messages => (400, "prompt is too long: 9000 tokens > 8192 maximum"),
            Protocol::Responses if client.body["stream"] == true => (200, "response.failed"),
            _ => (400, "context_length_exceeded"),
        };
        assert_eq!(response.status(), status);
        assert!(response.text().await.unwrap().contains(words), "{words}");
    }
}

#[tokio::test]
async fn a_prompt_that_ollama_would_cut_is_an_overflow_and_another_servers_count_is_a_warning() {
    let mut client = Client::new(Protocol::Chat, false);
    client.history().push(say("Which?"));
    client.user(&"shelf ".repeat(3000));
    for (rendered, status) in [("shelf shelf", 400), ("Tidy the folder. shelf", 200)] {
        let abilities = Abilities {
            server: ServerKind::Ollama,
            window: Some(4096),
            ..Abilities::default()
        };
        let rig = Rig::with(
            harness(""),
            Mock {
                abilities,
                rendered: Some(rendered.into()),
                ..Mock::default()
            },
            |_| {},
        )
        .await;
        rig.script([ls("a")]);
        let response = client.send(&rig).await;
        assert_eq!(response.status(), status);
        assert_eq!(
            response
                .text()
                .await
                .unwrap()
                .contains("OLLAMA_CONTEXT_LENGTH"),
            status == 400
        );
    }
    // The first message is gone though the last has its words, and a request without tools gets only a warning.
    let mut repeating = Client::new(Protocol::Chat, false);
    repeating.history().push(say(&"1".repeat(4500)));
    repeating.user("Tidy the folder.");
    for status in [400, 200] {
        let abilities = Abilities {
            server: ServerKind::Ollama,
            window: Some(4096),
            ..Abilities::default()
        };
        let mock = Mock {
            abilities,
            rendered: Some("Tidy the folder.".into()),
            ..Mock::default()
        };
        let rig = Rig::with(harness(""), mock, |_| {}).await;
        rig.script([say("Done.")]);
        assert_eq!(repeating.send(&rig).await.status(), status);
        assert_eq!(logged(&rig, "silently cuts"), 1);
        repeating.body.as_object_mut().unwrap().remove("tools");
    }
    for (counted, warnings) in [(3100, 0), (2048, 1)] {
        let rig = Rig::start(harness("")).await;
        rig.respond(Json(
            json!({"choices": [{"message": ls("a")}], "usage": {"prompt_tokens": counted}}),
        ));
        assert_eq!(client.send(&rig).await.status(), 200);
        assert_eq!(logged(&rig, "seems to cut"), warnings);
    }
}

#[tokio::test]
async fn a_conversation_goes_on_from_the_id_of_a_refusal() {
    let rig = Rig::with(
        harness(NO_RM),
        Mock {
            native: true,
            ..Mock::default()
        },
        |_| {},
    )
    .await;
    let respond = |id: usize, command: &str| {
        let arguments = json!({"command": command}).to_string();
        let item = json!({"type": "function_call", "call_id": format!("c{id}"), "name": "bash", "arguments": arguments});
        rig.respond(Json(
            json!({"id": format!("resp_{id}"), "status": "completed", "output": [item]}),
        ));
    };
    (0..9).for_each(|id| respond(id, &format!("rm {id}")));
    let mut client = Client::new(Protocol::Responses, false);
    assert_eq!(client.ask(&rig).await.text, harness("").refusal());

    rig.mock.script.lock().unwrap().clear();
    respond(10, "ls");
    client.history().clear();
    client.user("Only list it.");
    client.body["previous_response_id"] = client.response["id"].clone();
    assert_eq!(client.ask(&rig).await.calls.len(), 1);
    let sent = rig.last_request();
    assert!(sent["previous_response_id"].is_null());
    assert_eq!(
        sent["input"].as_array().unwrap().last().unwrap()["content"],
        "Only list it."
    );
    assert_each_extends_the_last(
        &rig.requests()
            .into_iter()
            .map(without_types)
            .collect::<Vec<_>>(),
        "input",
    );
}

fn without_types(mut request: Value) -> Value {
    request["input"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|item| drop(item.as_object_mut().unwrap().remove("type")));
    request
}

#[tokio::test]
async fn a_chat_upstream_compacts_a_responses_conversation() {
    let rig = Rig::start(harness("")).await;
    let mut client = Client::new(Protocol::Responses, false);
    rig.script([ls("a"), say("The folder has a.txt."), say("Done.")]);
    client.turn(&rig, "a.txt").await;
    let compacted: Value = rig
        .post("/responses/compact", &client.body)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    client.body["input"] = compacted["output"].clone();
    client.ask(&rig).await;
    let expected = "Tidy the folder.\nA summary of the work so far:\nThe folder has a.txt.";
    assert_eq!(rig.last_request()["messages"][1]["content"], expected);
}

#[tokio::test]
async fn azures_paths_are_served_and_a_websocket_is_turned_down() {
    let rig = Rig::start(harness("")).await;
    rig.script([say("Hello.")]);
    let url = format!(
        "{}/openai/deployments/d/chat/completions?api-version=1",
        rig.url
    );
    assert_eq!(
        rig.http
            .post(url)
            .json(&json!({"messages": []}))
            .send()
            .await
            .unwrap()
            .status(),
        200
    );
    assert_eq!(rig.last_request()["model"], "d");
    assert_eq!(
        rig.mock.requests.lock().unwrap()[0].0.path,
        "/chat/completions"
    );
    let upgrade = rig
        .http
        .get(format!("{}/v1/responses", rig.url))
        .header("upgrade", "websocket");
    assert_eq!(upgrade.send().await.unwrap().status(), 426);
}

#[tokio::test]
async fn the_users_cap_lowers_a_thinking_budget() {
    let rig = Rig::with(
        harness(""),
        Mock {
            native: true,
            ..Mock::default()
        },
        |settings| {
            settings.deployment.overrides.max_tokens = Some(4000);
        },
    )
    .await;
    let mut client = Client::new(Protocol::Messages, false);
    client.body["max_tokens"] = json!(32_000);
    client.body["thinking"] = json!({"type": "enabled", "budget_tokens": 31_999});
    rig.respond(Json(
        json!({"content": [{"type": "text", "text": "Done."}]}),
    ));
    client.ask(&rig).await;
    assert_eq!(rig.last_request()["thinking"]["budget_tokens"], 2000);
}
