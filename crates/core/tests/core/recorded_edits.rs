//! Edits that real agents made, played through `general`.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use serde_json::Value;
use snaffle_core::{Call, Harness, Input, Message, Reply, Session, Setup, Step, Tool};

const NEEDS_NO_LINES: [&str; 4] = [
    "no change",
    "patch without + or -",
    "empty old text",
    "invented text",
];

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn message(message: &Value) -> Message {
    let call = |call: &Value| {
        Call::from_text(
            text(&call["id"]),
            text(&call["function"]["name"]),
            text(&call["function"]["arguments"]),
        )
    };
    match text(&message["role"]) {
        "tool" => Message::tool(text(&message["tool_call_id"]), text(&message["content"])),
        "assistant" => Message::Assistant(Reply::calls(
            list(&message["tool_calls"]).iter().map(call).collect(),
        )),
        _ => Message::user(text(&message["content"])),
    }
}

/// The known text after a replacement, without blank lines and blanks at line ends. `None` for a patch.
fn applied(case: &Value, arguments: &Value) -> Option<Vec<String>> {
    let known = list(&case["known"])
        .iter()
        .map(text)
        .collect::<Vec<_>>()
        .join("\n\0\n");
    let suffix = ["string", "str", "text"]
        .into_iter()
        .find(|suffix| arguments[format!("old_{suffix}")].is_string())?;
    let (old, new) = (
        text(&arguments[format!("old_{suffix}")]),
        text(&arguments[format!("new_{suffix}")]),
    );
    let after = if known.matches(old).count() == 1 {
        known.replace(old, new)
    } else {
        String::new()
    };
    Some(
        after
            .lines()
            .map(|line| line.trim_end().to_owned())
            .filter(|line| !line.is_empty())
            .collect(),
    )
}

fn verdict(harness: &Arc<Harness>, case: &Value) -> &'static str {
    let tool = |tool: &Value| {
        Tool::new(
            text(&tool["function"]["name"]),
            "",
            tool["function"]["parameters"].clone(),
        )
    };
    let mut session = Session::new(
        Arc::clone(harness),
        Setup::new("", list(&case["tools"]).iter().map(tool).collect()),
    );
    session
        .advance(Input::Messages(
            list(&case["messages"]).iter().map(message).collect(),
        ))
        .unwrap();
    let call = Call::new(
        "edit",
        text(&case["call"]["name"]),
        case["call"]["arguments"].clone(),
    );
    let step = session
        .advance(Input::Reply(Reply::calls(vec![call.clone()])))
        .unwrap();
    let has_failed = case["outcome"] == "failed";
    match step {
        Step::Execute(reply) if reply.calls[0] == call => "unchanged",
        _ if !has_failed => "harmed",
        Step::Execute(reply) => {
            match (
                applied(case, reply.calls[0].arguments.value().unwrap()),
                applied(case, &case["truth"]),
            ) {
                (Some(after), _) if after.is_empty() => "still fails",
                (Some(after), Some(truth)) if after != truth => "mended wrongly",
                _ => "mended",
            }
        }
        _ => {
            let note = session.view().messages.last().unwrap().to_text();
            let shows_lines = note.len() <= 4000
                && list(&case["show"])
                    .iter()
                    .any(|line| note.contains(text(line)));
            if shows_lines || NEEDS_NO_LINES.contains(&text(&case["kind"])) {
                "shown"
            } else {
                "held back"
            }
        }
    }
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
fn failed_edits_are_mended_or_explained_and_good_ones_are_untouched() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../../shared/data/edits/dev.jsonl.gz"
    );
    let file = std::fs::File::open(path).unwrap();
    let harness = Arc::new(Harness::shipped("general").unwrap());
    let mut ids: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    let mut failed = 0;
    for line in BufReader::new(flate2::read::GzDecoder::new(file)).lines() {
        let case: Value = serde_json::from_str(&line.unwrap()).unwrap();
        failed += usize::from(case["outcome"] == "failed");
        ids.entry(verdict(&harness, &case))
            .or_default()
            .push(text(&case["id"]).to_owned());
    }
    let count = |verdict: &str| ids.get(verdict).map_or(0, Vec::len);
    println!(
        "of {failed} failed edits, {} were mended and {} explained",
        count("mended"),
        count("shown")
    );
    assert_eq!((ids.get("harmed"), ids.get("mended wrongly")), (None, None));
    assert!(
        count("mended") * 100 >= failed * 15
            && (count("mended") + count("shown")) * 100 >= failed * 75
    );
}
