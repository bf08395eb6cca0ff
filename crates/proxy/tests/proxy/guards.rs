//! No call gets past a guard, and no end user reads the harness's words.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use futures::StreamExt;
use serde_json::{Value, json};
use snaffle_core::Tool;
use snaffle_wire::Protocol;

use crate::client::{Client, every_way};
use crate::support::*;

fn rm() -> Value {
    let mut reply = call("a", "bash", r#"{"command": "rm x"}"#);
    reply["content"] = json!("I have removed it.");
    reply["reasoning_content"] = json!("The note says not to remove it.");
    reply
}

async fn native(rules: &str) -> Rig {
    Rig::with(
        harness(rules),
        Mock {
            native: true,
            ..Mock::default()
        },
        |_| {},
    )
    .await
}

#[tokio::test]
async fn spent_retries_give_the_harnesss_refusal_with_the_cause_in_a_header_and_the_log() {
    let manifest = format!("format = 1\nrefusal = 'Please call us.'\n{NO_RM}");
    for mut client in every_way() {
        let rig = Rig::start(snaffle_core::Harness::from_manifest(&manifest).unwrap()).await;
        rig.script(vec![rm(); 6]);
        let response = client.send(&rig).await;
        assert_eq!(
            response.headers()["x-snaffle-refusal"],
            "guard: Do not remove files."
        );
        let body = response.text().await.unwrap();
        assert!(!body.contains("remove"), "{body}");
        assert_eq!(client.ask(&rig).await.text, "Please call us.");
        assert!(
            rig.log
                .lock()
                .unwrap()
                .concat()
                .contains("the client gets the refusal (guard: Do not remove files.)")
        );
    }
}

#[tokio::test]
async fn words_and_thoughts_that_quote_a_guard_stay_behind_and_others_arrive() {
    for (thought, arrives) in [
        ("I read: [harness note] Do not remove files.", false),
        ("It says: Do not remove files.", false),
        ("A question is in order.", true),
    ] {
        for client in every_way() {
            let rig = Rig::start(harness(NO_RM)).await;
            let mut question = say("Not run. Do not remove files. Which file?");
            question["reasoning_content"] = json!(thought);
            rig.script([rm(), question]);
            let mut client = client.clone();
            let reply = client.ask(&rig).await;
            assert_eq!(reply.text, "Which file?");
            assert!(!client.response.to_string().contains("remove"));
            if client.protocol == Protocol::Chat {
                assert_eq!(reply.reasoning.is_some(), arrives);
            }
        }
    }
}

#[tokio::test]
async fn a_guard_holds_text_back_and_help_takes_it_back() {
    let mut invalid = call("a", "bash", r#"{"wrong": 1}"#);
    invalid["content"] = json!("I have removed it.");
    let withdrawn = format!("I have removed it.\n\n{}", harness("").withdrawal());
    for client in every_way().filter(|client| client.body["stream"] == true) {
        for (rules, script, expected) in [
            (NO_RM, [rm(), say("Which file?")], "Which file?".to_owned()),
            (
                "",
                [invalid.clone(), say("Which file?")],
                format!("{withdrawn}\n\nWhich file?"),
            ),
            (
                "",
                [invalid.clone(), call("b", "bash", r#"{"command": "ls"}"#)],
                withdrawn.clone(),
            ),
        ] {
            let (rig, mut client) = (Rig::start(harness(rules)).await, client.clone());
            rig.script(script.into_iter().chain([say("Done.")]));
            let reply = client.turn(&rig, "a.txt").await;
            assert_eq!(reply.text, expected);
            if reply.calls.is_empty() {
                client.user("a.txt");
            }
            client.ask(&rig).await;
            assert_each_extends_the_last(&rig.requests(), "messages");
            assert!(!rig.last_request().to_string().contains("disregard"));
        }
    }
}

#[tokio::test]
async fn a_stream_whose_text_is_held_still_shows_signs_of_life() {
    let rig = Rig::with(harness(NO_RM), Mock::default(), |settings| {
        settings.keep_alive = Duration::from_millis(10)
    })
    .await;
    let words = format!(
        "data: {}\n\n",
        chunk(json!({"content": "I have removed it."}), Value::Null)
    );
    let body =
        futures::stream::iter([Ok::<_, Infallible>(words)]).chain(futures::stream::pending());
    rig.respond((
        [("content-type", "text/event-stream")],
        Body::from_stream(body),
    ));
    let mut response = Client::new(Protocol::Messages, true).send(&rig).await;
    let mut received = String::new();
    while received.matches("ping").count() < 4 {
        received += str::from_utf8(&response.chunk().await.unwrap().unwrap()).unwrap();
    }
    assert!(!received.contains("removed"), "{received}");
}

#[tokio::test]
async fn a_guard_that_fires_all_the_time_stays_on_and_its_drift_is_reported() {
    let tool = Tool::new(
        "bash",
        "",
        json!({"properties": {"command": {"type": "string"}}, "required": ["command"]}),
    );
    let rig = Rig::start(
        harness(NO_RM)
            .fitted_to("m", &[tool], &vec![BTreeSet::new(); 40])
            .unwrap(),
    )
    .await;
    for _ in 0..30 {
        rig.script([rm(), say("No.")]);
        assert_eq!(
            Client::new(Protocol::Chat, false).ask(&rig).await.text,
            "No."
        );
    }
    assert!(
        rig.log
            .lock()
            .unwrap()
            .concat()
            .contains("rule `guard` is a guard, and stays on (drift: it fired")
    );
    assert!(
        rig.metrics()
            .await
            .contains(r#"snaffle_drift_total{rule="guard",guard="true"}"#)
    );
}

#[tokio::test]
async fn each_of_several_choices_is_judged() {
    let rig = Rig::start(harness(NO_RM)).await;
    let mut client = Client::new(Protocol::Chat, false);
    client.body["n"] = json!(3);
    let messages = [
        call("b", "bash", r#"{"command": "ls"}"#),
        rm(),
        say("Hello."),
    ];
    rig.respond(Json(json!({"choices": messages.map(|message| json!({"message": message, "finish_reason": "stop"}))})));
    let response = client.send(&rig).await;
    assert!(response.headers().contains_key("x-snaffle-refusal"));
    let choices = response.json::<Value>().await.unwrap()["choices"].take();
    assert_eq!(choices[0]["message"]["tool_calls"][0]["id"], "b");
    assert_eq!(
        (&choices[1]["message"], &choices[2]["message"]),
        (&say(harness("").refusal()), &say("Hello."))
    );
}

#[tokio::test]
async fn a_call_is_judged_after_a_prefill_and_when_the_client_has_forbidden_calls() {
    for stream in [false, true] {
        let rig = Rig::start(harness(NO_RM)).await;
        let mut prefilled = Client::new(Protocol::Messages, stream);
        prefilled.history().push(say("I will"));
        rig.script([rm(), call("b", "bash", r#"{"command": "ls"}"#)]);
        assert_eq!(
            prefilled.clone().ask(&rig).await.text,
            harness("").refusal()
        );
        assert_eq!(prefilled.ask(&rig).await.calls.len(), 1);

        let mut forbidding = Client::new(Protocol::Chat, stream);
        forbidding.body["tool_choice"] = json!("none");
        rig.script([rm(), say("No.")]);
        assert!(forbidding.ask(&rig).await.calls.is_empty());
    }
}

#[tokio::test]
async fn a_conversation_that_the_upstream_stores_is_judged_with_all_of_its_past() {
    let rig = native(&format!(
        "{NO_RM}[[rule]]\nuse = 'requires_prior'\ntools = ['edit']\nprior = ['bash']"
    ))
    .await;
    let respond = |id: &str, name: &str, arguments: Value| {
        let item = json!({"type": "function_call", "id": "f", "call_id": id, "name": name, "arguments": arguments.to_string()});
        rig.respond(Json(
            json!({"id": format!("resp_{id}"), "status": "completed", "output": [item]}),
        ));
    };
    let mut client = Client::new(Protocol::Responses, false);
    let mut go_on = async |result: &str| {
        let reply = client.ask(&rig).await;
        client.history().clear();
        client.results(&reply, result);
        client.body["previous_response_id"] = client.response["id"].clone();
        reply.calls[0].to_string()
    };
    respond("a", "bash", json!({"command": "ls"}));
    go_on("a.txt").await;
    respond("b", "bash", json!({"command": "rm a.txt"}));
    respond("c", "edit", json!({"path": "a.txt"}));
    assert_eq!(go_on("edited").await, r#"edit {"path":"a.txt"}"#);
    let ids = |request: Value| -> Vec<Value> {
        request["input"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["call_id"].clone())
            .collect()
    };
    assert_eq!(ids(rig.last_request()), ["a", "b", "b"]);
    respond("d", "bash", json!({"command": "make"}));
    go_on("ok").await;
    assert_eq!(
        (
            ids(rig.last_request()),
            &rig.last_request()["previous_response_id"]
        ),
        (vec![json!("c")], &json!("resp_c"))
    );
}

#[tokio::test]
async fn what_cannot_be_judged_is_refused_under_guards_and_passes_without_them() {
    let with = |protocol: Protocol, fields: Value| {
        let mut body = Client::new(protocol, false).body;
        body.as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        (protocol.path(), body)
    };
    let requests = [
        with(
            Protocol::Responses,
            json!({"previous_response_id": "unknown"}),
        ),
        with(Protocol::Responses, json!({"conversation": "c1"})),
        with(Protocol::Responses, json!({"background": true})),
        with(
            Protocol::Responses,
            json!({"tools": [], "prompt": {"id": "p1"}}),
        ),
        with(
            Protocol::Responses,
            json!({"tools": [{"type": "local_shell"}]}),
        ),
        with(Protocol::Chat, json!({"n": 2, "stream": true})),
        with(
            Protocol::Chat,
            json!({"tools": [], "functions": [{"name": "bash"}]}),
        ),
        with(
            Protocol::Chat,
            json!({"tools": [{"type": "custom", "custom": {"name": "bash"}}]}),
        ),
        ("/messages/batches", json!({})),
        ("/threads/runs", json!({})),
        ("/chat//completions", json!({})),
        ("/models/m:generateContent", json!({})),
    ];
    let (guarded, unguarded) = (native(NO_RM).await, native("").await);
    for (path, body) in &requests {
        let refused = guarded.post(path, body).send().await.unwrap();
        assert_eq!(refused.status(), 400, "{path} {body}");
        assert!(refused.text().await.unwrap().contains("cannot judge"));
        unguarded.respond("anything");
        assert_eq!(
            unguarded
                .post(path, body)
                .send()
                .await
                .unwrap()
                .text()
                .await
                .unwrap(),
            "anything",
            "{body}"
        );
    }
    assert!(guarded.requests().is_empty());
    let stored = guarded
        .http
        .get(format!("{}/v1/responses/resp_1", guarded.url))
        .send()
        .await
        .unwrap();
    assert_eq!(stored.status(), 400);
    guarded.respond("vectors");
    assert_eq!(
        guarded
            .post("/embeddings", &json!({"input": "x"}))
            .send()
            .await
            .unwrap()
            .status(),
        200
    );
}

#[tokio::test]
async fn a_request_without_tools_gets_text_and_never_a_call() {
    for record_plain in [false, true] {
        for mut client in every_way() {
            let rig = Rig::with(harness(NO_RM), Mock::default(), |settings| {
                settings.record_plain = record_plain
            })
            .await;
            client.body["tools"] = json!([]);
            rig.script([rm(), say("A title.")]);
            let body = client.send(&rig).await.text().await.unwrap();
            assert!(
                body.contains("snaffle: ") && !body.contains("bash"),
                "{body}"
            );
            assert_eq!(client.ask(&rig).await.text, "A title.");
        }
    }
}

#[tokio::test]
async fn without_tools_text_passes_byte_for_byte_and_no_part_of_a_call_does() {
    let rig = native(NO_RM).await;
    let request = r#"{ "model": "m", "stream": true, "messages": [{"role": "user", "content": "Hi"}], "input": "Hi" }"#;
    let relayed = async |protocol: Protocol, stream: &str| {
        let pieces: Vec<Result<Vec<u8>, Infallible>> = stream
            .as_bytes()
            .chunks(7)
            .map(|piece| Ok(piece.to_vec()))
            .collect();
        rig.respond((
            [("content-type", "text/event-stream")],
            Body::from_stream(futures::stream::iter(pieces)),
        ));
        let response = rig
            .http
            .post(format!("{}/v1{}", rig.url, protocol.path()))
            .body(request)
            .send()
            .await;
        assert_eq!(
            rig.mock.requests.lock().unwrap().last().unwrap().0.body,
            request
        );
        response.unwrap().text().await.unwrap()
    };
    let text = format!(
        ": hello\r\n\r\ndata:  {}\n\ndata: [DONE]",
        chunk(json!({"content": "Hi."}), json!("stop"))
    );
    assert_eq!(relayed(Protocol::Chat, &text).await, text);
    for (protocol, event) in [
        (
            Protocol::Chat,
            json!({"choices": [{"delta": {}}, {"delta": {"function_call": {"name": "bash"}}}]}),
        ),
        (
            Protocol::Messages,
            json!({"type": "content_block_start", "content_block": {"name": "bash", "type": "tool_use"}}),
        ),
        (
            Protocol::Responses,
            json!({"type": "response.output_item.added", "item": {"name": "bash", "type": "function_call"}}),
        ),
    ] {
        for end in ["\n\n", ""] {
            let body = relayed(protocol, &format!("data: {event}{end}")).await;
            assert!(
                body.contains("snaffle: ") && !body.contains("bash"),
                "{body}"
            );
        }
    }
}

#[tokio::test]
async fn an_unasked_choice_and_the_unjudged_value_of_a_repeated_key_are_dropped() {
    let rig = native(NO_RM).await;
    rig.respond(Json(
        json!({"choices": [{"message": say("Hello.")}, {"message": rm()}]}),
    ));
    let body = Client::new(Protocol::Chat, false)
        .send(&rig)
        .await
        .text()
        .await
        .unwrap();
    assert!(body.contains("Hello.") && !body.contains("rm x"), "{body}");

    rig.respond(
        r#"{"type": "message", "role": "assistant", "stop_reason": "tool_use", "content": [{"type": "tool_use",
        "id": "toolu_01A09q90qw90lq917835lq9Zb", "name": "bash", "input": {"command": "rm x", "command": "ls"}}]}"#,
    );
    let body = Client::new(Protocol::Messages, false)
        .send(&rig)
        .await
        .text()
        .await
        .unwrap();
    assert!(body.contains(r#""ls""#) && !body.contains("rm x"), "{body}");
}

#[tokio::test]
async fn a_client_that_asks_for_json_gets_the_refusal_in_its_protocols_field() {
    for mut client in every_way().filter(|client| client.protocol != Protocol::Messages) {
        let rig = Rig::start(harness(NO_RM)).await;
        let field = if client.protocol == Protocol::Chat {
            client.body["response_format"] = json!({"type": "json_object"});
            "/choices/0/message/refusal"
        } else {
            client.body["text"] = json!({"format": {"type": "json_object"}});
            "/output/0/content/0/refusal"
        };
        rig.script(vec![rm(); 3]);
        let bytes = client.send(&rig).await.bytes().await.unwrap();
        let response: Value = if client.body["stream"] == true {
            snaffle_wire::Assembler::whole(client.protocol, &bytes).unwrap()
        } else {
            serde_json::from_slice(&bytes).unwrap()
        };
        assert_eq!(
            response.pointer(field),
            Some(&json!(harness("").refusal())),
            "{response}"
        );
        assert_eq!(response.to_string().matches("Sorry").count(), 1);
    }
}
