//! One call, written in every family's way.

use serde_json::json;
use snaffle_calls::Rescue;

use crate::support::{Outcome, assert_replies, handle, reply, tools};

/// `@` stands for the arguments as JSON.
const FORMS: &[&str] = &[
    r#"<tool_call>{"name": "find_train", "arguments": @}</tool_call>"#,
    r#"<tool_call>[{"name": "find_train", "arguments": @}]</tool_call>"#,
    r#"<|tool_call|>[{"name": "find_train", "arguments": @}]"#,
    r#"<function_call> {"name": "find_train", "arguments": @}"#,
    r#"functools[{"name": "find_train", "arguments": @}]"#,
    r#"<|START_THINKING|>Trains.<|END_THINKING|><|START_ACTION|>[{"tool_call_id": "0", "tool_name": "find_train", "parameters": @}]<|END_ACTION|>"#,
    "Action: ```json\n[{\"tool_name\": \"find_train\", \"parameters\": @}]\n```",
    r#"<|action_start|><|plugin|>{"name": "find_train", "parameters": @}<|action_end|>"#,
    r#"<tool_calls>[{"name": "find_train", "arguments": @}]</tool_calls>"#,
    r#"<TOOLCALL>[{"name": "find_train", "arguments": @}]</TOOLCALL>"#,
    r#"<|tools_prefix|>[{"find_train": @}]<|tools_suffix|>"#,
    r#"<longcat_tool_call>{"name": "find_train", "arguments": @}</longcat_tool_call>"#,
    r#"<tools>{"name": "find_train", "arguments": @}</tools>"#,
    r#"[TOOL_REQUEST]{"name": "find_train", "arguments": @}[END_TOOL_REQUEST]"#,
    r#"{"type": "tool_use", "id": "toolu_1", "name": "find_train", "input": @}"#,
    r#"{"type": "function", "function": {"name": "find_train", "arguments": @}}"#,
    r#"{"tool_uses": [{"recipient_name": "functions.find_train", "parameters": @}]}"#,
    "[TOOL_CALLS]find_train@",
    "find_train[ARGS]@",
    "find_train\n@",
    "find_train(@)",
    ">>>find_train\n@",
    "<function=find_train>@</function>",
    "<|start|>assistant to=functions.find_train<|channel|>commentary json<|message|>@<|call|>",
    "<|channel|>analysis<|message|>Trains.<|end|><|start|>assistant<|channel|>commentary to=functions.find_train<|message|>@",
    "<tool_calls><tool_call>find_train\n```json\n@\n```</tool_call></tool_calls>",
    "<tool_call><name>find_train</name><arguments>@</arguments></tool_call>",
    r#"<minimax:tool_call><invoke name="find_train"><parameter name="to">Graz</parameter><parameter name="seats">2</parameter></invoke></minimax:tool_call>"#,
    "<function_calls>\n<invoke>\n<tool_name>find_train</tool_name>\n<parameters>\n<to>Graz</to>\n<seats>2</seats>\n</parameters>\n</invoke>\n</function_calls>",
    "<seed:tool_call><function=find_train><parameter=to>Graz</parameter><parameter=seats>2</parameter></function></seed:tool_call>",
    r#"<｜tool_calls_begin｜><｜tool_call_begin｜>function<｜tool_sep｜><steptml:invoke name="find_train"><steptml:parameter name="to">Graz</steptml:parameter><steptml:parameter name="seats">2</steptml:parameter></steptml:invoke><｜tool_call_end｜><｜tool_calls_end｜>"#,
    "<tool_call>find_train<arg_key>to</arg_key><arg_value>Graz</arg_value><arg_key>seats</arg_key><arg_value>2</arg_value></tool_call>",
    "<find_train>\n<to>Graz</to>\n<seats>2</seats>\n</find_train>",
    r#"<function_calls>find_train(to="Graz", seats=2)</function_calls>"#,
    r#"<|tool_call_start|>[find_train(to='Graz', seats=2)]<|tool_call_end|>"#,
    r#"<|python_tag|>find_train.call(to="Graz", seats=2)"#,
    "```tool_code\nprint(default_api.find_train(to=\"Graz\", seats=2))\n```",
    r#"<|tool_call>call:find_train{to:<|"|>Graz<|"|>,seats:2}<tool_call|>"#,
    r#"<|open|>tools<|sep|><|open|>call tool="find_train" index="1"<|sep|><|open|>argument key="to" type="string"<|sep|>Graz<|close|>argument<|sep|><|open|>argument key="seats" type="number"<|sep|>2<|close|>argument<|sep|><|close|>call<|sep|><|close|>tools<|sep|><|close|>message<|sep|>"#,
    r#"]<]minimax[>[<tool_call>]<]minimax[>[<invoke name="find_train">]<]minimax[>[<to>Graz]<]minimax[>[</to>]<]minimax[>[<seats>2]<]minimax[>[</seats>]<]minimax[>[</invoke>]<]minimax[>[</tool_call>"#,
    r#"<｜DSML｜ calls><｜DSML｜ invoke name="find_train"><｜DSML｜ parameter name="to" string="true">Graz</｜DSML｜ parameter><｜DSML｜ parameter name="seats" string="false">2</｜DSML｜ parameter></｜DSML｜ invoke></｜DSML｜ calls>"#,
    r#"<｜GCML｜tool_calls><｜GCML｜invoke name="find_train"><｜GCML｜parameter name="to" string="true">Graz</｜GCML｜parameter><｜GCML｜parameter name="seats" string="false">2</｜GCML｜parameter></｜GCML｜invoke></｜GCML｜tool_calls>"#,
    "<tool_calls:a1><tool_call:a1>find_train<tool_sep:a1><arg_key:a1>to</arg_key:a1><arg_value:a1>Graz</arg_value:a1><arg_key:a1>seats</arg_key:a1><arg_value:a1>2</arg_value:a1></tool_call:a1></tool_calls:a1>",
    "<ifm|tool_calls><ifm|tool_call>find_train\n<ifm|arg_key>to</ifm|arg_key><ifm|arg_type>string</ifm|arg_type><ifm|arg_value>Graz</ifm|arg_value><ifm|arg_key>seats</ifm|arg_key><ifm|arg_value>2</ifm|arg_value></ifm|tool_call></ifm|tool_calls>",
    r#"<dots_function_call><invoke name="find_train"><parameter name="to">Graz</parameter><parameter name="seats">2</parameter></invoke></dots_function_call>"#,
    r#"<function name="find_train"><param name="to"><![CDATA[Graz]]></param><param name="seats">2</param></function>"#,
    "<|begin|>assistant<|tool_calls|><|tool_call:begin|>a7<|tool_call:name|>find_train<|tool_call:args|>@<|tool_call:end|><|calls|>",
    "<|plamo:begin_tool_requests:plamo|><|plamo:begin_tool_request:plamo|><|plamo:begin_tool_name:plamo|>find_train<|plamo:end_tool_name:plamo|><|plamo:begin_tool_arguments:plamo|><|plamo:constrain|>json<|plamo:msg|>@<|plamo:end_tool_arguments:plamo|><|plamo:end_tool_request:plamo|><|plamo:end_tool_requests:plamo|>",
    r#"<|start|>assistant to=find_train<|message|><atem:function_calls><atem:invoke name="find_train"><atem:parameter name="to">Graz</atem:parameter><atem:parameter name="seats">2</atem:parameter></atem:invoke></atem:function_calls><|eom|>"#,
    r#"<|message_model|>find_train<|content_invoke_tool_json|>{"name": "find_train", "args": @}<|end_message|>"#,
    r#"find_train<|content_invoke_tool_json|>{"name": "find_train", "args": @}<|end_message|>"#,
    "<|message_sep|>\n\nfunction call<|role_sep|>\n{\"name\": \"find_train\", \"arguments\": @}",
    r#"[unused11][{"name": "find_train", "arguments": @}][unused12]"#,
    "<|start_header_id|>assistant<|end_header_id|>\n\n[find_train(to='Graz', seats=2)]",
    r"[find\_train(to='Graz', seats=2)]",
    r#"['find_train(to="Graz", seats=2)']"#,
    "[find_train('Graz', 2)]",
    "**Action:** find_train\n**Action Input:** @",
];

pub fn forms() -> Vec<String> {
    FORMS
        .iter()
        .map(|form| form.replace('@', r#"{"to": "Graz", "seats": 2}"#))
        .collect()
}

fn assert_each_form(dress: impl Fn(&str) -> String, times: usize) {
    let contents: Vec<String> = forms().iter().map(|form| dress(form)).collect();
    let expected =
        Outcome::Calls(vec![json!(["find_train", {"to": "Graz", "seats": 2}]); times].into());
    assert_replies(
        &contents.iter().map(String::as_str).collect::<Vec<_>>(),
        |outcome| *outcome == expected,
    );
}

#[test]
fn every_form_is_read_alone() {
    assert_each_form(str::to_owned, 1);
}

#[test]
fn every_form_is_read_after_prose_or_a_thought() {
    assert_each_form(|form| format!("Let me check the timetable.\n\n{form}\n"), 1);
    assert_each_form(|form| format!("<think>A train, maybe?</think>{form}"), 1);
}

#[test]
fn every_form_is_read_twice_over() {
    assert_each_form(|form| format!("{form}\n{form}"), 2);
}

#[test]
fn no_form_is_read_from_a_quotation_or_a_dropped_thought() {
    // Forms with a thought of their own would end the outer one.
    for form in forms().iter().filter(|form| !form.contains("Trains.")) {
        let quoted = format!("The page says\n> {}", form.replace('\n', "\n> "));
        let fenced = format!("````text\n{form}\n````");
        let example = format!("For example:\n{form}");
        let dropped = format!("<think>\n{form}\n</think>No trains run today.");
        assert_replies(&[&quoted, &fenced, &example, &dropped], |outcome| {
            *outcome == Outcome::Text
        });
    }
}

#[test]
fn no_cut_of_any_form_changes_a_value() {
    let tools = tools();
    for form in forms() {
        for (end, _) in form.char_indices() {
            let cut = &form[..end];
            assert!(
                !matches!(
                    handle(&tools, cut, None, Vec::new(), true),
                    Outcome::Calls(_)
                ),
                "{cut}"
            );
            // Unreported, a cut just after a whole value looks like a forgotten brace.
            if let Outcome::Calls(calls) = handle(&tools, cut, None, Vec::new(), false) {
                assert!(
                    calls == json!([["find_train", {"to": "Graz", "seats": 2}]])
                        || cut.trim_end().ends_with("\"Graz\"")
                        || cut.ends_with("Graz<|\"|>"),
                    "{cut}"
                );
            }
        }
    }
}

#[test]
fn prose_stays_and_an_invented_result_goes() {
    let content = "One moment.\n<tool_call>{\"name\": \"ping\"}</tool_call>\n<tool_response>up</tool_response>\nIt is up.";
    let Rescue::Calls { text, format, .. } = tools().rescue(content, None, false) else {
        panic!("no call");
    };
    assert_eq!((text.as_str(), format), ("One moment.", "hermes"));
}

#[test]
fn a_tagged_value_may_hold_markup_and_whole_calls() {
    for body in [
        "a </parameter> b",
        "<b>x &amp; y</b>",
        "<function=ping>\n<parameter=title>\nx\n</parameter>\n</function>",
        "\n x\n",
        "null",
    ] {
        let content = format!(
            "<function=save_note>\n<parameter=body>\n{body}\n</parameter>\n<parameter=title>\n1.10\n</parameter>\n</function>"
        );
        assert_eq!(
            reply(&content),
            Outcome::Calls(json!([["save_note", {"title": "1.10", "body": body}]]))
        );
    }
}

fn text_beside_calls(content: &str) -> String {
    let Rescue::Calls { text, .. } = tools().rescue(content, None, false) else {
        panic!("no call in {content}")
    };
    text
}

#[test]
fn no_form_leaves_markup_in_the_text() {
    for form in forms() {
        let expected = if form.contains("Trains.") {
            "Trains."
        } else {
            ""
        };
        assert_eq!(text_beside_calls(&form), expected, "{form}");
    }
    let call = r#"<|message_model|>ping<|content_invoke_tool_json|>{"name": "ping", "args": {}}<|end_message|>"#;
    assert_eq!(
        text_beside_calls(&format!(
            "<|message_model|><|content_text|>One moment.<|end_message|>{call}"
        )),
        "One moment."
    );
}

#[test]
fn an_explanation_may_follow_a_call_but_advice_to_the_reader_may_not() {
    assert_each_form(
        |form| format!("{form}\n\nExplanation: `find_train` looks the timetable up."),
        1,
    );
    assert_replies(
        &[
            "[ping()]\n\nNote: you can run this yourself.",
            "[ping()]\n\nThis will do. Or not?",
        ],
        |outcome| *outcome == Outcome::Text,
    );
}

#[test]
fn nested_elements_become_lists_and_cdata_quotes_any_text() {
    let nested =
        "<invoke name=\"tag_photo\"><id>4</id><tags><item>7</item><item>sea</item></tags></invoke>";
    assert_eq!(
        reply(nested),
        Outcome::Calls(json!([["tag_photo", {"id": 4, "tags": ["7", "sea"]}]]))
    );
    for (written, body) in [
        ("<![CDATA[</param></function>]]>", "</param></function>"),
        ("<![CDATA[a]]]]><![CDATA[>b]]>", "a]]>b"),
        (
            "<![CDATA[a]]> and <![CDATA[b]]>",
            "<![CDATA[a]]> and <![CDATA[b]]>",
        ),
    ] {
        let content = format!(
            r#"<function name="save_note"><param name="title">t</param><param name="body">{written}</param></function>"#
        );
        assert_eq!(
            reply(&content),
            Outcome::Calls(json!([["save_note", {"title": "t", "body": body}]]))
        );
    }
}
