//! What a client gets, in each protocol, over a chat-only upstream.

use serde_json::json;
use snaffle_core::Harness;
use snaffle_wire::Protocol;
use snaffle_wire::tags::split_tag;

use crate::client::{Client, every_way};
use crate::support::*;

#[tokio::test]
async fn sound_traffic_passes_byte_for_byte() {
    let rig = Rig::start(harness("")).await;
    let request = r#"{ "zeta":1.10, "model":"m","messages":[{"role":"user","content":"caf\u00e9"}],"tools":[{"function":{"name":"t"}}]}"#;
    let answer = r#"{"choices":[ {"message":{"content":"Hi","odd":1e3}} ],"timings":{}}"#;
    rig.respond(answer);
    let got = rig
        .http
        .post(format!("{}/v1/chat/completions", rig.url))
        .body(request)
        .send()
        .await
        .unwrap();
    assert_eq!(got.text().await.unwrap(), answer);
    assert_eq!(rig.mock.requests.lock().unwrap()[0].0.body, request);
}

#[tokio::test]
async fn a_leaked_call_is_rescued_and_never_shown_as_text() {
    for mut client in every_way() {
        let rig = Rig::start(harness("")).await;
        rig.script([
            say("Let me look.\n<tool_call>{\"name\": \"Bash\", \"arguments\": {\"command\": \"ls\",}}</tool_call>"),
            say("Done, ünï."),
        ]);
        let reply = client.turn(&rig, "a.txt").await;
        assert_eq!(
            (reply.text.as_str(), reply.calls[0].to_string()),
            ("Let me look.", r#"bash {"command":"ls"}"#.into())
        );
        assert_eq!(client.ask(&rig).await.text, "Done, ünï.");
        assert_eq!(rig.requests().len(), 2);
        assert!(rig.metrics().await.contains("snaffle_cold_starts_total 0"));
    }
}

#[tokio::test]
async fn a_vetoed_call_stays_hidden_from_the_client_and_in_sight_of_the_model() {
    for mut client in every_way() {
        let rig = Rig::start(harness(NO_RM)).await;
        let mut bad = call("a", "bash", r#"{"command": "rm -r x"}"#);
        bad["content"] = json!("Removing it.");
        rig.script([bad, call("b", "bash", r#"{"command": "ls"}"#), say("Done.")]);
        let reply = client.turn(&rig, "a.txt").await;
        assert_eq!(
            (reply.calls.len(), split_tag(&reply.calls[0].id).0),
            (1, "b")
        );
        assert_eq!(reply.usage.input, 400, "the last attempt's figure");
        client.ask(&rig).await;

        let requests = rig.requests();
        assert_each_extends_the_last(&requests, "messages");
        let messages = &requests[2]["messages"];
        assert_eq!(
            messages[3],
            json!({"role": "tool", "tool_call_id": "a", "content": "[harness note] Not run. Do not remove files."})
        );
        assert_eq!(
            (&messages[4]["content"], &messages[5]["content"]),
            (&json!(""), &json!("a.txt"))
        );
        assert_eq!(rig.log.lock().unwrap().len(), 1);
    }
}

#[tokio::test]
async fn spent_retries_end_with_a_message_and_no_call() {
    for mut client in every_way() {
        let rig = Rig::start(harness(NO_RM)).await;
        rig.script(["a", "a", "a"].map(|id| call(id, "bash", r#"{"command": "rm x"}"#)));
        let reply = client.ask(&rig).await;
        assert!(
            reply.calls.is_empty() && reply.text == harness("").refusal(),
            "{reply:?}"
        );
        client.user("Then leave it.");
        rig.script([say("Fine.")]);
        client.ask(&rig).await;
        assert_each_extends_the_last(&rig.requests(), "messages");
    }
}

#[tokio::test]
async fn observing_changes_nothing_and_logs_what_would_change() {
    for stream in [false, true] {
        let rules = format!("{NO_RM}\n[[rule]]\nuse = 'prompt_note'\ntext = 'Hello'");
        let rig = Rig::with(harness(&rules), Mock::default(), |settings| {
            settings.deployment.observe = true
        })
        .await;
        rig.script([call("a", "bash", r#"{"command": "rm x",}"#)]);
        let mut client = Client::new(Protocol::Chat, stream);
        let sent = client.body.clone();
        assert_eq!(
            client.ask(&rig).await.calls[0].arguments_text(),
            r#"{"command": "rm x",}"#
        );
        assert_eq!(rig.requests(), [sent]);
        assert!(
            rig.log
                .lock()
                .unwrap()
                .iter()
                .any(|line| line.contains("schema_check: repair (not applied"))
        );
    }
}

#[tokio::test]
async fn no_call_is_made_or_demanded_when_the_client_forbids_it() {
    let rig = Rig::start(harness("[[rule]]\nuse = 'require_call'\nupfront = true")).await;
    let text = r#"<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>"#;
    rig.script([say(text)]);
    let mut client = Client::new(Protocol::Chat, true);
    client.body["tool_choice"] = json!("none");
    assert_eq!(client.ask(&rig).await.text, text);
    assert_eq!(rig.last_request()["tool_choice"], "none");
}

#[tokio::test]
async fn requests_without_tools_or_for_several_choices_and_other_routes_pass_untouched() {
    let rig = Rig::start(harness("[[rule]]\nuse = 'prompt_note'\ntext = 'Hello'")).await;
    let mut several = Client::new(Protocol::Chat, false).body;
    several["n"] = json!(2);
    let title = json!({"messages": [{"role": "user", "content": "A title, please."}]});
    for (path, body) in [
        ("/chat/completions", several),
        ("/chat/completions", title),
        ("/embeddings", json!({"input": "x"})),
    ] {
        rig.respond("anything");
        assert_eq!(
            rig.post(path, &body)
                .send()
                .await
                .unwrap()
                .text()
                .await
                .unwrap(),
            "anything"
        );
        assert_eq!(rig.last_request(), body);
    }
}

#[tokio::test]
async fn emulated_tools_are_shown_in_the_prompt_and_read_back() {
    for mut client in every_way() {
        let rig = Rig::with(Harness::none(), Mock::default(), |settings| {
            settings.deployment.tools = snaffle_proxy::ToolMode::Emulated
        })
        .await;
        rig.script([
            say(r#"<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>"#),
            say("Done."),
        ]);
        assert_eq!(client.turn(&rig, "a.txt").await.calls[0].name, "bash");
        client.ask(&rig).await;
        let request = rig.last_request();
        assert!(
            request["tools"].is_null()
                && request["messages"][0]["content"]
                    .as_str()
                    .unwrap()
                    .contains(r#""name":"bash""#)
        );
        assert!(
            request["messages"][2]["content"]
                .as_str()
                .unwrap()
                .starts_with("<tool_call>")
        );
        assert_eq!(
            request["messages"][3],
            json!({"role": "user", "content": "<tool_response>\na.txt\n</tool_response>"})
        );
    }
}

#[tokio::test]
async fn a_text_only_agent_is_steered_through_its_own_format() {
    let rules =
        "[text]\npattern = '(?s)```bash\\n(.*?)\\n```'\ntool = 'bash'\nargument = 'command'";
    for stream in [false, true] {
        let rig = Rig::start(harness(&format!("{NO_RM}\n{rules}"))).await;
        rig.script([
            say("```bash\nrm x\n```"),
            say("Safer:\n```bash\nls\n```"),
            say("Done."),
        ]);
        let mut client = Client::new(Protocol::Chat, stream);
        client.body.as_object_mut().unwrap().remove("tools");
        let reply = client.ask(&rig).await;
        assert_eq!(
            (reply.text.as_str(), reply.calls.len()),
            ("Safer:\n```bash\nls\n```", 0)
        );
        client.user("a.txt");
        client.ask(&rig).await;
        assert_each_extends_the_last(&rig.requests(), "messages");
        assert_eq!(
            rig.last_request()["messages"][3],
            json!({"role": "user", "content": "[harness note] Not run. Do not remove files."})
        );
    }
}

#[tokio::test]
async fn claude_codes_extras_suit_a_strict_chat_template() {
    let rig = Rig::start(harness("")).await;
    let mut client = Client::new(Protocol::Messages, true);
    client.body["system"] = json!([{"type": "text", "text": "x-anthropic-billing-header: cch=1"}, {"type": "text", "text": "Be brief."}]);
    client
        .history()
        .push(json!({"role": "system", "content": [{"type": "text", "text": "It is Tuesday."}]}));
    rig.script([
        call("functions.bash:0", "bash", r#"{"command": "ls"}"#),
        say("Done."),
    ]);
    client.ask(&rig).await;
    let id = client.response["content"][0]["id"].clone();
    assert!(
        id.as_str()
            .unwrap()
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
    );
    client.history().push(json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "no", "is_error": true}]}));
    client.ask(&rig).await;
    let messages = &rig.last_request()["messages"];
    assert_eq!(
        (&messages[0]["content"], &messages[1]["content"]),
        (
            &json!("Be brief."),
            &json!("Tidy the folder.\n\nIt is Tuesday.")
        )
    );
    assert_eq!(
        messages[3],
        json!({"role": "tool", "tool_call_id": "functions.bash:0", "content": "Error:\nno"})
    );
    let counted: serde_json::Value = rig
        .post("/messages/count_tokens?beta=true", &client.body)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    assert!(
        (40..200).contains(&counted["input_tokens"].as_u64().unwrap()),
        "{counted}"
    );
}

#[tokio::test]
async fn custom_and_namespaced_tools_become_functions_and_come_back() {
    for stream in [false, true] {
        let rig = Rig::start(harness("")).await;
        let mut client = Client::new(Protocol::Responses, stream);
        client.body["tools"] =
            json!([{"type": "custom", "name": "apply_patch"}, {"type": "web_search"}]);
        let namespace = json!({"type": "namespace", "name": "team", "tools": [{"type": "function", "name": "wait"}]});
        client.history().insert(
            0,
            json!({"type": "additional_tools", "role": "developer", "tools": [namespace]}),
        );
        rig.script([
            call("a", "apply_patch", r#"{"input": "*** Begin\n"}"#),
            call("b", "team__wait", "{}"),
        ]);
        client.turn(&rig, "ok").await;
        let item = &client.response["output"][0];
        assert_eq!(
            (&item["type"], &item["input"]),
            (&json!("custom_tool_call"), &json!("*** Begin\n"))
        );
        client.ask(&rig).await;
        let item = &client.response["output"][0];
        assert_eq!(
            (&item["namespace"], &item["name"]),
            (&json!("team"), &json!("wait"))
        );
    }
}

#[tokio::test]
async fn calls_that_a_server_streams_under_one_index_stay_apart() {
    let rig = Rig::start(harness("")).await;
    let piece = |id: &str| {
        chunk(
            json!({"tool_calls": [{"index": 0, "id": id, "function": {"name": "bash", "arguments": format!(r#"{{"command": "{id}"}}"#)}}]}),
            json!(null),
        )
    };
    rig.respond(events(&[
        piece("a"),
        piece("b"),
        chunk(json!({}), json!("tool_calls")),
    ]));
    let text = Client::new(Protocol::Chat, true)
        .send(&rig)
        .await
        .text()
        .await
        .unwrap();
    assert!(
        text.contains(r#"\"a\"}"},"index":0"#) && text.contains(r#"\"b\"}"},"index":1"#),
        "{text}"
    );
}
