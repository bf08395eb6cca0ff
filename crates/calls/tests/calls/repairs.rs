//! Structured calls: what is repaired, what is refused, and what the model is told.

use serde_json::{Value, json};
use snaffle_calls::{Repair, Toolset};

use crate::support::{Outcome, call, one_tool, tools};

fn with_value(schema: Value, value: &str) -> Option<Value> {
    let tools = one_tool(json!({"properties": {"x": schema}, "required": ["x"]}));
    match call(&tools, "tool", &format!(r#"{{"x": {value}}}"#)) {
        Outcome::Calls(calls) => Some(calls[0][1]["x"].clone()),
        _ => None,
    }
}

#[test]
fn values_are_converted_only_without_loss() {
    let typed = |name: &str| json!({"type": name});
    let strings = json!({"type": "array", "items": typed("string")});
    for (schema, value, expected) in [
        (
            typed("integer"),
            r#""9007199254740993""#,
            Some(json!(9007199254740993u64)),
        ),
        (typed("integer"), r#""5.0""#, Some(json!(5))),
        (typed("integer"), r#""9007199254740993.0""#, None),
        (
            typed("integer"),
            r#""123456789012345678901234567890""#,
            None,
        ),
        (typed("integer"), r#""1,000""#, None),
        (typed("integer"), r#""010""#, None),
        (typed("integer"), "true", None),
        (typed("number"), r#""NaN""#, None),
        (typed("boolean"), "1", None),
        (typed("string"), "2.5", Some(json!("2.5"))),
        (typed("string"), "3.10", None),
        (typed("string"), r#""cd "//host" now""#, None),
        (typed("string"), r#"{"a": 1}"#, None),
        (typed("string"), r#"["a"]"#, Some(json!("a"))),
        (
            typed("string"),
            r#""say "hi" twice""#,
            Some(json!("say \"hi\" twice")),
        ),
        (typed("string"), r#""\d+""#, Some(json!("\\d+"))),
        (typed("string"), r#""C:\data\new""#, None),
        (strings.clone(), r#""a, b""#, None),
        (strings.clone(), r#""[\"a\", \"b""#, None),
        (strings, r#""['a', 'b']""#, Some(json!(["a", "b"]))),
        (json!({"enum": ["-1", "C++"]}), r#""1""#, None),
        (
            json!({"anyOf": [typed("integer"), typed("null")]}),
            r#""3""#,
            Some(json!(3)),
        ),
        (
            json!({"anyOf": [{"enum": ["ON"]}, {"enum": ["On"]}]}),
            r#""on""#,
            None,
        ),
    ] {
        assert_eq!(with_value(schema, value), expected, "{value}");
    }
}

#[test]
fn a_name_is_corrected_only_if_it_cannot_be_another_word() {
    let offered = [
        "get_user",
        "lock_door",
        "export_v1",
        "mcp__wiki__search",
        "delete_branch",
    ];
    let tools = Toolset::new(offered.map(|name| (name.to_owned(), json!({}))));
    for (given, meant) in [
        ("get_usre", "get_user"),
        ("get_user<|channel|>commentary", "get_user"),
        ("search", "mcp__wiki__search"),
        ("get_userget_user", "get_user"),
    ] {
        assert_eq!(
            call(&tools, given, "{}"),
            Outcome::Calls(json!([[meant, {}]]))
        );
    }
    for given in [
        "set_user",
        "get_users",
        "look_door",
        "block_door",
        "export_v2",
        "mcp__mail__search",
        "delete",
        "admin.get_user",
    ] {
        assert!(
            matches!(call(&tools, given, "{}"), Outcome::Refused(_)),
            "{given}"
        );
    }
}

#[test]
fn refusals_say_what_was_wrong() {
    for (name, arguments, expected) in [
        ("find_train", "{}", "`to` is required"),
        (
            "find_train",
            r#"{"to": "a", "seats": "two"}"#,
            r#"`seats` must be of type integer, not "two""#,
        ),
        (
            "find_train",
            r#"{"to": "a", "class": 1}"#,
            "no parameter `class`. Its parameters are: to, seats.",
        ),
        (
            "find_train",
            r#"{"to": "a", "to": "b"}"#,
            "`to` is given twice",
        ),
        (
            "find_train",
            r#"{"to": "a"}{"to": "b"}"#,
            "two argument objects",
        ),
        ("find_train", r#"{"to": "a", "seats": 1"#, "cut off"),
        ("tag_photo", r#"{"id": 1, "tags": ["a""#, "cut off"),
        (
            "drop_photo",
            "{}",
            "The tools are: tag_photo, find_train, save_note, ping.",
        ),
    ] {
        let outcome = call(&tools(), name, arguments);
        assert!(
            matches!(&outcome, Outcome::Refused(reason) if reason.contains(expected)),
            "{outcome:?}"
        );
    }
}

#[test]
fn a_valid_call_is_untouched_unless_it_was_cut_off() {
    let arguments = r#"{"id": 123456789012345678901234567890}"#;
    assert_eq!(tools().repair("tag_photo", arguments, false), Repair::Valid);
    assert!(matches!(
        tools().repair("tag_photo", arguments, true),
        Repair::Refused { .. }
    ));
}

#[test]
fn an_unusable_schema_lets_calls_pass() {
    let deep = (0..100).fold(json!({}), |inner, _| json!({"properties": {"x": inner}}));
    let doubling: Value = (0..40)
        .map(|n| {
            (
                n.to_string(),
                json!({"allOf": vec![json!({"$ref": format!("#/$defs/{}", n + 1)}); 2]}),
            )
        })
        .collect();
    for mut schema in [
        json!({"type": "dict"}),
        json!({"$ref": "https://schemas.invalid/tool.json"}),
        json!({"$ref": "#"}),
        json!({"$ref": "#/$defs/0", "$defs": doubling}),
        deep,
    ] {
        schema["required"] = json!(["absent"]);
        assert_eq!(
            one_tool(schema).repair("tool", r#"{"x": 1}"#, false),
            Repair::Valid
        );
    }
}

#[test]
fn a_recursive_schema_is_followed() {
    let tools = one_tool(json!({"properties": {"n": {"type": "integer"}, "next": {"$ref": "#"}}}));
    assert_eq!(
        call(&tools, "tool", r#"{"next": {"next": {"n": "4"}}}"#),
        Outcome::Calls(json!([["tool", {"next": {"next": {"n": 4}}}]]))
    );
}
