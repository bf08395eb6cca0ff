//! Replies that do nothing, and thoughts in a reply's text, as each protocol's client gets them.

use serde_json::json;
use snaffle_wire::Protocol;

use crate::client::{Client, every_way};
use crate::support::*;

#[tokio::test]
async fn an_idle_reply_is_asked_again_and_its_words_are_not_taken_back() {
    for idle in ["", "Let me list the folder."] {
        for mut client in every_way() {
            let rig = Rig::start(harness("")).await;
            rig.script([
                say(idle),
                call("a", "bash", r#"{"command": "ls"}"#),
                say("Done."),
            ]);
            let reply = client.turn(&rig, "a.txt").await;
            let expected = if client.body["stream"] == true {
                idle
            } else {
                ""
            };
            assert_eq!((reply.calls.len(), reply.text.as_str()), (1, expected));
            assert_eq!(client.ask(&rig).await.text, "Done.");
            assert_each_extends_the_last(&rig.requests(), "messages");
        }
    }
}

#[tokio::test]
async fn a_providers_refusal_is_no_empty_reply() {
    let rig = Rig::start(harness("")).await;
    rig.script([json!({"role": "assistant", "content": null, "refusal": "No."})]);
    let mut client = Client::new(Protocol::Chat, false);
    client.ask(&rig).await;
    assert_eq!(
        (
            rig.requests().len(),
            &client.response["choices"][0]["message"]["refusal"]
        ),
        (1, &json!("No."))
    );
}

#[tokio::test]
async fn in_translation_a_leading_thought_leaves_the_answer() {
    let written = "<think>It is tidy.</think>\nNothing to do.";
    for mut client in every_way() {
        let rig = Rig::start(harness("")).await;
        rig.script([say(written)]);
        let reply = client.ask(&rig).await;
        if client.protocol == Protocol::Chat {
            assert_eq!(reply.text, written);
        } else {
            assert_eq!(reply.text, "Nothing to do.");
            assert!(
                client.response.to_string().contains(r#""It is tidy.""#),
                "{}",
                client.response
            );
        }
    }
}
