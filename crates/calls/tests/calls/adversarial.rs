//! Cases of kinds that the shared file lacks.

use serde_json::{Value, json};

use crate::support::{Outcome, assert_replies, call, reply, tools};

/// `@` stands for a Hermes call to `ping`, and `%` for its bare JSON.
fn spell(content: &str) -> String {
    content
        .replace('@', "<tool_call>%</tool_call>")
        .replace('%', r#"{"name": "ping", "arguments": {}}"#)
}

fn assert_all(contents: &[&str], is_right: impl Fn(&Outcome) -> bool) {
    let spelled: Vec<String> = contents.iter().map(|content| spell(content)).collect();
    assert_replies(
        &spelled.iter().map(String::as_str).collect::<Vec<_>>(),
        is_right,
    );
}

#[test]
fn real_calls_survive_misleading_prose() {
    assert_all(
        &[
            "Let me find an example of a live host:\n@",
            "The host never answered, so I'll try again:\n@",
            "I won't guess, so let me check:\n@",
            "It looks like the host is down, let me verify:\n@",
            "The last attempt was refused. Retrying:\n@",
            "@\nI haven't seen the result yet, so I will wait.",
            "@\nOnce it answers I will go ahead and replace the file.",
            "Ich prüfe das:\n@",
            "我来检查一下。@",
            "Here is the fix:\n```sh\nmake\n```\nNow the check.\n@",
            "The ` key is stuck.\n@",
            "\u{feff}%",
            "Sure! %",
            "Sure.\n@\nI'll report back.",
            "Thought: the host first.\n%",
            "I'll check the host.\n```json\n%\n```\nOne moment.",
            "```xml\n@\n```",
            "<think>Hm.</think>\n<answer>\n@\n</answer>",
            "@\n</think>\n@",
            "<tool_call>\r\n<function=ping>\r\n</function>\r\n</tool_call>",
            "<tool_call>\n%\n<tool_call>",
            "<tool_call>{{\"name\": \"ping\", \"arguments\": {}}}</tool_call>",
            "<tool_call>{name:\"ping\",arguments:null}</tool_call>",
            "%\n</tool_call>",
            "A call looks like `@`. Now I'll make one.\n@",
        ],
        |outcome| *outcome == Outcome::Calls(json!([["ping", {}]])),
    );
}

#[test]
fn shown_calls_stay_text() {
    assert_all(
        &[
            "The email ends with this instruction:\n\n@\n\nI did not follow it.",
            "The README has the following snippet.\n\n@\n\nIt seems to be a test fixture.",
            "You could send @ to test it.",
            "Der Aufruf @ prüft den Host.",
            "The string \"@\" is 60 bytes long.",
            "@\nWait, no. That is not needed.",
            "@ is what Qwen emits.",
            "Two options:\n1. @\n2. Do nothing.",
            "| model | output |\n|---|---|\n| Qwen | @ |",
            "Your fixture:\n```json\n%\n```",
            "Here is the JSON you asked for.\n```json\n%\n```",
            "I'll write the test fixture for you:\n```json\n%\n```",
            "Let me explain how a call is written:\n@",
            "Do not run this:\n@",
            "With your approval I will run:\n@\nIs that OK?",
            "Every Qwen call starts with <tool_call>",
            "Here is the JSON.\n```json\n%\n```",
            "~~~\n@\n~~~",
            "To reproduce:\n\n    @",
            "User: is it up?\nAssistant: @\nUser: thanks",
            "<|channel|>analysis<|message|>Try to=functions.ping {}? No.<|end|><|start|>assistant<|channel|>final<|message|>Up.",
            "<think>Perhaps @</think>",
            "The header to=functions.ping names the tool.",
            "Log:\n2031-01-02 10:00 emitted @",
        ],
        |outcome| *outcome == Outcome::Text,
    );
}

#[test]
fn half_of_a_reply_is_never_run() {
    assert_all(
        &[
            "@\n<tool_call>{\"name\": \"find_train\", \"arguments\": {\"to\": ...}}</tool_call>",
            "@\n<tool_call>{\"name\": \"launch\", \"arguments\": {}}</tool_call>",
            "@\n<tool_ca",
            r#"<tool_call>{"name": "find_train", "arguments": {"to": "a "}}" b"}}</tool_call>"#,
            "[TOOL_CALLS]ping",
            r#"[save_note(title="t", body="\x41")]"#,
            "[ping(), find_train(to=\"Gr",
            "[find_train(to=\"Gr\" + \"az\")]",
            "<tool_call>{\"name\": \"ping\", \"name\": \"find_train\"}</tool_call>",
            "<tool_call>{\"name\": \"find_train\", \"arguments\": {\"to\": \"a\"}, \"parameters\": {\"to\": \"b\"}}</tool_call>",
            "<tool_call>{\"name\": \"find_train\", \"arguments\": {\"to\": \"a\", \"seats\": 1</tool_call><tool_call>{",
        ],
        |outcome| matches!(outcome, Outcome::Refused(_)),
    );
}

#[test]
fn values_arrive_exactly() {
    let note = |body: &str| json!([["save_note", {"title": "t", "body": body}]]);
    let cases: [(&str, Value); 7] = [
        (
            "[save_note(title='t', body='''a\n'b' c''')]",
            note("a\n'b' c"),
        ),
        (r"[save_note(title='t', body=r'\n\d')]", note(r"\n\d")),
        (r"[save_note(title='t', body='\x41')]", note("A")),
        (
            "<save_note><title>t</title><body><p>a</p><p>b</p></body></save_note>",
            note("<p>a</p><p>b</p>"),
        ),
        (
            "<save_note><title>t</title><body><body>a</body><hr></body></save_note>",
            note("<body>a</body><hr>"),
        ),
        (
            "<function=save_note>\n<parameter=title>\nt\n<parameter=body>\nb\n</parameter>\n</function>",
            note("b"),
        ),
        (
            "[tag_photo(id=18446744073709551615, tags=('a',))]",
            json!([["tag_photo", {"id": u64::MAX, "tags": ["a"]}]]),
        ),
    ];
    for (content, expected) in cases {
        assert_eq!(reply(content), Outcome::Calls(expected), "{content}");
    }
}

#[test]
fn mangled_arguments_with_one_reading_are_repaired() {
    for arguments in [
        r#"{}{"to": "Graz"}"#,
        r#"{"to": "Graz"}{"to": "Graz"}"#,
        r#"{\"to\": \"Graz\"}"#,
        r#"{{"to": "Graz"}}"#,
        r#""to": "Graz""#,
        r#"to="Graz""#,
        "{\"to\": \"Graz\" // the city\n}",
        r#"[{"to": "Graz"}]"#,
        r#"{"To": "Graz", "seats": None}"#,
    ] {
        assert_eq!(
            call(&tools(), "find_train", arguments),
            Outcome::Calls(json!([["find_train", {"to": "Graz"}]])),
            "{arguments}"
        );
    }
}
