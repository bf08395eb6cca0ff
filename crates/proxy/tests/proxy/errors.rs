//! Errors, silences and departures.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use serde_json::json;
use snaffle_proxy::Deployment;
use snaffle_wire::Protocol;

use crate::client::{Client, every_way};
use crate::support::*;

#[tokio::test]
async fn an_upstreams_refusal_keeps_its_status_its_words_and_its_wait() {
    let body = r#"{"error": {"message": "Slow down.", "type": "rate"}}"#;
    for client in every_way() {
        let rig = Rig::start(harness("")).await;
        rig.respond((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "7")], body));
        let response = client.send(&rig).await;
        assert_eq!(
            (
                response.status().as_u16(),
                response.headers()["retry-after"].to_str().unwrap()
            ),
            (429, "7")
        );
        let text = response.text().await.unwrap();
        assert!(
            if client.protocol == Protocol::Chat {
                text == body
            } else {
                text.contains("Slow down.")
            },
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_full_context_is_worded_as_each_client_recognises_it() {
    for (protocol, words) in [
        (Protocol::Messages, "prompt is too long"),
        (Protocol::Responses, "context_length_exceeded"),
    ] {
        let rig = Rig::start(harness("")).await;
        rig.respond((
            StatusCode::BAD_REQUEST,
            r#"{"error": {"type": "exceed_context_size_error", "message": "Too big."}}"#,
        ));
        assert!(
            Client::new(protocol, true)
                .send(&rig)
                .await
                .text()
                .await
                .unwrap()
                .contains(words)
        );
    }
}

#[tokio::test]
async fn a_broken_stream_is_an_error_and_its_half_call_is_never_sent() {
    for (protocol, error) in [
        (Protocol::Chat, r#"{"error""#),
        (Protocol::Messages, "event: error"),
        (Protocol::Responses, "response.failed"),
    ] {
        let rig = Rig::start(harness("")).await;
        rig.respond(events(&[chunk(json!({"tool_calls": [{"id": "a", "function": {"name": "bash", "arguments": r#"{"command": "halfway"}"#}}]}), json!(null))]));
        let text = Client::new(protocol, true)
            .send(&rig)
            .await
            .text()
            .await
            .unwrap();
        assert!(text.contains(error), "{text}");
        assert!(
            ["halfway", "[DONE]", "message_stop", "response.completed"]
                .iter()
                .all(|ending| !text.contains(ending)),
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_cut_off_answer_stays_cut_off() {
    for mut client in every_way() {
        let rig = Rig::start(harness("")).await;
        rig.script([json!({"content": "It goes on and", "finish_reason": "length"})]);
        assert!(client.ask(&rig).await.cut_off);
    }
}

#[tokio::test]
async fn text_flows_at_once_silence_is_filled_and_a_client_that_leaves_stops_the_upstream() {
    for (protocol, sign) in [
        (Protocol::Chat, ": keep-alive"),
        (Protocol::Messages, "event: ping"),
        (Protocol::Responses, "event: response.in_progress"),
    ] {
        let rig = Rig::with(harness(""), Mock::default(), |settings| {
            settings.keep_alive = Duration::from_millis(20)
        })
        .await;
        let (upstream, mut chunks) =
            tokio::sync::mpsc::unbounded_channel::<Result<String, Infallible>>();
        rig.respond((
            [("content-type", "text/event-stream")],
            Body::from_stream(futures::stream::poll_fn(move |context| {
                chunks.poll_recv(context)
            })),
        ));
        upstream
            .send(Ok(format!(
                "data: {}\n\n",
                chunk(json!({"content": "Hello there "}), json!(null))
            )))
            .unwrap();
        let (mut response, mut text) =
            (Client::new(protocol, true).send(&rig).await, String::new());
        while !text
            .split_once("Hello there")
            .is_some_and(|(_, later)| later.contains(sign))
        {
            text += &String::from_utf8_lossy(&response.chunk().await.unwrap().unwrap());
        }
        drop(response);
        tokio::time::timeout(Duration::from_secs(60), upstream.closed())
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn bad_requests_and_garbage_answers_get_clear_errors() {
    let rig = Rig::start(harness("")).await;
    let deep = format!(
        r#"{{"messages": {}{}}}"#,
        "[".repeat(5000),
        "]".repeat(5000)
    );
    for (body, words) in [
        ("{", "not JSON"),
        ("[]", "`messages` must be"),
        (r#"{"messages": [7]}"#, "`messages` must be"),
        (&deep, "128 levels"),
    ] {
        let response = rig
            .http
            .post(format!("{}/v1/messages", rig.url))
            .body(body.to_owned())
            .send()
            .await
            .unwrap();
        assert_eq!(response.status(), 400);
        assert!(response.text().await.unwrap().contains(words), "{words}");
    }
    for client in every_way() {
        rig.respond("<html>");
        assert_eq!(client.send(&rig).await.status(), 502);
    }
    rig.script([say("Fine.")]);
    let halved = r#"{"messages": [{"role": "user", "content": "cut \ud83d"}], "tools": [{"name": "t", "input_schema": {}}]}"#;
    assert_eq!(
        rig.http
            .post(format!("{}/v1/messages", rig.url))
            .body(halved)
            .send()
            .await
            .unwrap()
            .status(),
        200
    );
}

#[tokio::test]
async fn the_probe_names_each_fault_of_a_server() {
    let answer = |message, prompt_tokens: u32| {
        Scripted::Response(axum::response::IntoResponse::into_response(axum::Json(
            json!({"choices": [{"message": message}], "usage": {"prompt_tokens": prompt_tokens}}),
        )))
    };
    let leaked =
        say(r#"<tool_call>{"name": "get_weather", "arguments": {"city": "Lisbon"}}</tool_call>"#);
    for (reply, with_tools, long, problems) in [
        (call("a", "get_weather", "{}"), 90, 5020, vec![]),
        (
            say("I cannot."),
            20,
            4096,
            vec!["drops the `tools`", "silently cut"],
        ),
        (leaked, 90, 5020, vec!["no parser"]),
    ] {
        let mock = Mock::default();
        mock.script.lock().unwrap().extend([
            answer(say("I"), 20),
            answer(reply, with_tools),
            answer(say("w"), long),
        ]);
        let bare = Deployment::bare(Arc::new(mock), Arc::new(|_| {}));
        let findings = snaffle_proxy::probe(&Deployment {
            model_name: Some("m".into()),
            ..bare
        })
        .await
        .unwrap();
        assert_eq!(findings.len(), problems.len(), "{findings:?}");
        assert!(
            findings
                .iter()
                .zip(problems)
                .all(|(finding, problem)| finding.problem.contains(problem)),
            "{findings:?}"
        );
    }
}
