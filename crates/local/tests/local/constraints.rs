//! A model that writes noise still makes valid calls.

use crate::chat::*;
use crate::tiny::{FAMILIES, Family, Tiny};
use serde_json::{Value, json};
use std::collections::HashSet;

fn varied_tools() -> Vec<Value> {
    let string = json!({"type": "string"});
    let list =
        json!({"type": "array", "items": {"enum": [1, 10, "é"]}, "minItems": 1, "maxItems": 3});
    vec![
        tool("get", object(json!({"id": string}))),
        tool("get_all", json!({"type": "object", "properties": {}})),
        tool(
            "count",
            object(
                json!({"n": {"type": "integer"}, "x": {"type": "number"}, "on": {"type": "boolean"}}),
            ),
        ),
        tool(
            "nest",
            object(json!({"list": list, "inner": object(json!({"kind": {"const": "a\"b"}}))})),
        ),
        tool(
            "maybe",
            json!({"properties": {"a": {"type": ["null", "integer"]}, "b": string, "c": list}, "required": ["b"]}),
        ),
        tool(
            "either",
            object(
                json!({"value": {"anyOf": [{"type": "boolean"}, {"type": "array", "items": string}]}}),
            ),
        ),
        tool("free", object(json!({"anything": {}}))),
    ]
}

/// A validator for the keywords above that shares nothing with the grammar.
fn fits(value: &Value, schema: &Value) -> bool {
    let is = |name: &Value| match name.as_str().unwrap() {
        "string" => value.is_string(),
        "integer" => value.is_i64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => value.is_null(),
    };
    let items = value.as_array().map_or(&[][..], Vec::as_slice);
    schema.as_object().unwrap().iter().all(|(keyword, rule)| {
        let rules = rule
            .as_array()
            .map_or(std::slice::from_ref(rule), Vec::as_slice);
        match keyword.as_str() {
            "type" => rules.iter().any(is),
            "const" | "enum" => rules.contains(value),
            "anyOf" => rules.iter().any(|option| fits(value, option)),
            "items" => items.iter().all(|item| fits(item, rule)),
            "minItems" => items.len() as u64 >= rule.as_u64().unwrap(),
            "maxItems" => items.len() as u64 <= rule.as_u64().unwrap(),
            "required" => rules
                .iter()
                .all(|key| value.get(key.as_str().unwrap()).is_some()),
            "properties" => value.as_object().is_some_and(|fields| {
                fields
                    .iter()
                    .all(|(key, field)| rule.get(key).is_some_and(|schema| fits(field, schema)))
            }),
            other => panic!("unknown keyword {other}"),
        }
    })
}

#[tokio::test]
async fn a_required_call_always_fits_its_schema() {
    let tools = varied_tools();
    for family in FAMILIES {
        let engine = Tiny::random(family).engine().await;
        let mut seen = HashSet::new();
        for seed in 0..16 {
            for offered in tools.chunks(1).chain([&tools[..]]) {
                let request = with(
                    demand_call("Go.", offered),
                    "temperature",
                    if seed == 0 { 0.0 } else { 1.0 },
                );
                let response = engine.chat(&with(request, "seed", seed)).await.unwrap();
                // Noise can stay inside a string until the token limit.
                if finish_reason(&response) == "length" {
                    assert_eq!(calls(&response), Vec::<Value>::new());
                    continue;
                }
                let call = only_call(&response);
                let called = offered
                    .iter()
                    .find(|tool| tool["function"]["name"] == call["name"])
                    .unwrap();
                assert!(
                    fits(&call["arguments"], &called["function"]["parameters"]),
                    "{family:?}: {call}"
                );
                assert_eq!(
                    (content(&response), finish_reason(&response)),
                    ("", "tool_calls")
                );
                seen.insert(call.to_string());
            }
        }
        assert!(seen.len() > 50, "only {} different calls", seen.len());
    }
}

#[tokio::test]
async fn a_named_tool_or_an_allowed_list_narrows_the_call() {
    let engine = Tiny::random(Family::SmolLm2).engine().await;
    let request = demand_call("Go.", &varied_tools());
    for name in ["nest", "get_all", "count"] {
        let named = with(
            request.clone(),
            "tool_choice",
            json!({"type": "function", "function": {"name": name}}),
        );
        assert_eq!(only_call(&engine.chat(&named).await.unwrap())["name"], name);
    }
    let narrowed = tool("get", object(json!({"id": {"enum": ["W7"]}})));
    let allowed = with(
        request.clone(),
        "snaffle",
        json!({"allowed_tools": [narrowed]}),
    );
    assert_eq!(
        only_call(&engine.chat(&allowed).await.unwrap()),
        json!({"name": "get", "arguments": {"id": "W7"}})
    );
    assert_eq!(
        engine.render_prompt(&allowed).unwrap(),
        engine.render_prompt(&request).unwrap()
    );
}

#[tokio::test]
async fn each_avoided_call_leads_to_a_new_one() {
    let tools = varied_tools();
    for family in FAMILIES {
        let engine = Tiny::random(family).engine().await;
        for offered in [&tools[2..3], &tools[3..4], &tools[1..4]] {
            let mut avoid = Vec::new();
            for _ in 0..6 {
                let request = with(
                    demand_call("Go.", offered),
                    "snaffle",
                    json!({"avoid": avoid}),
                );
                let call = only_call(&engine.chat(&request).await.unwrap());
                assert!(!avoid.contains(&call), "{family:?} repeats {call}");
                avoid.push(call);
            }
        }
    }
}

#[tokio::test]
async fn avoiding_finds_the_last_call_left_and_ends_when_there_is_none() {
    let ids = ["W1", "W10", "W100", "W2", "W3", "W4", "W5", "W6", "W7"];
    let tools = [tool("get", object(json!({"id": {"enum": ids}})))];
    let all = ids.map(|id| json!({"name": "get", "arguments": {"id": id}}));
    for family in FAMILIES {
        let engine = Tiny::random(family).engine().await;
        let avoiding = async |avoid: Vec<&Value>| {
            let request = with(
                demand_call("Go.", &tools),
                "snaffle",
                json!({"avoid": avoid}),
            );
            only_call(&engine.chat(&request).await.unwrap())
        };
        for left in &all {
            assert_eq!(
                avoiding(all.iter().filter(|&call| call != left).collect()).await,
                *left,
                "{family:?}"
            );
        }
        assert!(all.contains(&avoiding(all.iter().collect()).await));
    }
}

#[tokio::test]
async fn a_call_that_meets_the_token_limit_is_not_completed() {
    let engine = Tiny::random(Family::SmolLm2).engine().await;
    let request = demand_call("Go.", &varied_tools()[2..3]);
    let needed = engine.chat(&request).await.unwrap()["usage"]["completion_tokens"]
        .as_u64()
        .unwrap();
    for limit in 1..needed {
        let response = engine
            .chat(&with(request.clone(), "max_tokens", limit))
            .await
            .unwrap();
        assert_eq!(
            (finish_reason(&response), calls(&response)),
            ("length", vec![]),
            "{limit} tokens"
        );
    }
    assert_eq!(
        finish_reason(
            &engine
                .chat(&with(request, "max_tokens", needed))
                .await
                .unwrap()
        ),
        "tool_calls"
    );
}

#[tokio::test]
async fn a_call_that_cannot_be_made_is_a_bad_request() {
    let engine = Tiny::random(Family::SmolLm2).engine().await;
    let impossible = tool("never", object(json!({"id": {"enum": []}})));
    let endless = tool(
        "huge",
        object(json!({"list": {"type": "array", "minItems": u64::MAX}})),
    );
    for (tools, reason) in [
        (vec![], "no tool"),
        (vec![impossible], "no tool"),
        (vec![endless], "too large"),
    ] {
        let error = engine
            .chat(&demand_call("Go.", &tools))
            .await
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("bad request") && error.contains(reason),
            "{error}"
        );
    }
}
