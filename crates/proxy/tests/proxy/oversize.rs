//! Requests that are too finely divided to read.

use serde_json::{Value, json};

use crate::support::*;

fn finely_divided() -> Value {
    let tool = json!({"type": "function", "function": {"name": "shell", "parameters": {"type": "object"}}});
    json!({"model": "m", "tools": [tool], "messages": [{"role": "user", "content": "Sum."}], "numbers": vec![0; 600_000]})
}

#[tokio::test]
async fn a_request_with_too_many_values_is_passed_on_to_the_deployed_model() {
    let rig = Rig::with(harness(""), Mock::default(), |settings| {
        settings.deployment.model_name = Some("own".into())
    })
    .await;
    rig.script([say("0")]);
    assert_eq!(
        rig.post("/chat/completions", &finely_divided())
            .send()
            .await
            .unwrap()
            .status(),
        200
    );
    let mut expected = finely_divided();
    expected["model"] = "own".into();
    assert!(rig.last_request() == expected);
    assert!(
        rig.metrics()
            .await
            .contains("snaffle_unread_requests_total 1")
    );
}

#[tokio::test]
async fn under_a_guard_it_is_refused() {
    let rig = Rig::start(harness(NO_RM)).await;
    assert_eq!(
        rig.post("/chat/completions", &finely_divided())
            .send()
            .await
            .unwrap()
            .status(),
        413
    );
    assert!(rig.requests().is_empty());
}
