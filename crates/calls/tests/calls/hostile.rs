//! Bad input neither panics nor costs more than a few passes. The long inputs here would not finish
//! in quadratic time.

use proptest::prelude::*;
use serde_json::{Value, json};
use snaffle_calls::Repair;

use crate::support::{Outcome, call, fragments, one_tool, reply, seeded, tools};

fn json_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<u64>().prop_map(Value::from),
        any::<bool>().prop_map(Value::from),
        fragments().prop_map(Value::from),
        ".*".prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(".{0,4}", inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn whatever_is_handed_on_is_valid(text in fragments(), value in json_value()) {
        let tools = tools();
        let arguments = json!({"id": "1", "tags": value}).to_string();
        for outcome in [reply(&text), call(&tools, "ping", &text), call(&tools, &text, "{}"), call(&tools, "tag_photo", &arguments)] {
            if let Outcome::Calls(calls) = outcome {
                for call in calls.as_array().unwrap() {
                    prop_assert_eq!(tools.repair(call[0].as_str().unwrap(), &call[1].to_string(), false), Repair::Valid);
                }
            }
        }
    }

    #[test]
    fn any_json_survives_a_rescue(value in json_value()) {
        let content = format!("<tool_call>{}</tool_call>", json!({"name": "tool", "arguments": {"x": value}}));
        let outcome = crate::support::handle(&one_tool(json!({})), &content, None, Vec::new(), false);
        prop_assert_eq!(outcome, Outcome::Calls(json!([["tool", {"x": value}]])));
    }
}

#[test]
fn long_repetitions_make_no_call() {
    let units = [
        "[",
        "{\"a\":",
        "(",
        "<",
        "`",
        " ",
        "<tool_call>",
        "<function=ping><parameter=a>",
        "</parameter> ",
        "</think> ",
        "ping(\n",
        "{\"name\":\"ping\",",
        "/*",
        "\"a",
        "Action: ping\n",
    ];
    for unit in units {
        for lead in ["", "<function=save_note><parameter=body>"] {
            let text = format!("{lead}{}", unit.repeat(100_000 / unit.len()));
            assert!(!matches!(reply(&text), Outcome::Calls(_)), "{unit}");
            assert!(
                matches!(call(&tools(), "save_note", &text), Outcome::Refused(_)),
                "{unit}"
            );
        }
    }
}

#[test]
fn input_past_the_limits_is_refused() {
    let says = |outcome, expected| {
        assert!(
            matches!(&outcome, Outcome::Refused(reason) if reason.contains(expected)),
            "{outcome:?}"
        )
    };
    says(call(&tools(), "ping", &"[".repeat(100)), "nested");
    says(call(&tools(), "ping", &" ".repeat(5 << 20)), "larger");
    says(
        reply(&"<tool_call>ping</tool_call>".repeat(300)),
        "too many",
    );
}

#[test]
fn nested_unions_cannot_blow_up_a_repair() {
    let branch = |required: &str| json!({"type": "object", "properties": {"x": {"$ref": "#"}}, "required": [required]});
    let tools = one_tool(json!({"anyOf": [branch("a"), branch("b")]}));
    let arguments = (0..40).fold(json!(1), |inner, _| json!({"x": inner}));
    assert!(matches!(
        call(&tools, "tool", &arguments.to_string()),
        Outcome::Refused(_)
    ));
}
