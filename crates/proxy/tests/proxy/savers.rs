//! Savers through the proxy: the client keeps everything, and the model's requests shrink.

use serde_json::json;
use snaffle_core::Harness;

use crate::client::every_way;
use crate::support::*;

#[tokio::test]
async fn a_fused_command_reaches_the_client_with_no_model_call_between() {
    for mut client in every_way() {
        let rig = Rig::start(Harness::shipped("lean").unwrap()).await;
        rig.script([
            call("a", "edit", r#"{"path": "x", "then_run": "make"}"#),
            say("Done."),
        ]);
        assert_eq!(
            client.turn(&rig, "edited").await.calls[0].to_string(),
            r#"edit {"path":"x"}"#
        );
        assert_eq!(
            client.turn(&rig, "built").await.calls[0].to_string(),
            r#"bash {"command":"make"}"#
        );
        assert_eq!(rig.requests().len(), 1);
        client.ask(&rig).await;
        let messages = rig.last_request()["messages"].as_array().unwrap().clone();
        assert_eq!(
            messages[3..],
            [
                json!({"role": "tool", "tool_call_id": "a", "content": "edited\n\n[then_run gave:]\n\nbuilt"})
            ]
        );
    }
}

#[tokio::test]
async fn a_long_run_is_compacted_and_a_removed_result_is_recalled_exactly() {
    let output = |turn: usize| format!("result {turn}: {}\n", "ünïcode words ".repeat(150));
    for mut client in every_way() {
        let rig = Rig::start(Harness::shipped("lean").unwrap()).await;
        for turn in 1..=20 {
            rig.script([call(
                &format!("c{turn}"),
                "bash",
                &format!(r#"{{"command": "cat {turn}"}}"#),
            )]);
            client.turn(&rig, &output(turn)).await;
        }
        rig.script([call("r", "recall", r#"{"id": "r2"}"#), say("Done.")]);
        assert_eq!(client.ask(&rig).await.text, "Done.");
        let mut messages = rig.last_request()["messages"].as_array().unwrap().clone();
        assert_eq!(messages.pop().unwrap()["content"], output(2));
        let text = json!(messages).to_string();
        assert!(
            text.contains("Tidy the folder.")
                && text.contains("result 20:")
                && !text.contains("result 2:"),
            "{text}"
        );
        for pair in messages
            .windows(2)
            .filter(|pair| pair[0]["tool_calls"].is_array())
        {
            assert_eq!(pair[0]["tool_calls"][0]["id"], pair[1]["tool_call_id"]);
        }
    }
}
