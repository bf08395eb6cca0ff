//! Streams as real servers frame them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use snaffle_core::Reply;
use snaffle_wire::{Assembler, CycleWatch, Delta, Protocol};

fn event(delta: Value) -> String {
    format!("data: {}\n\n", json!({"choices": [{"delta": delta}]}))
}

fn assemble(deltas: impl IntoIterator<Item = Value>) -> Reply {
    let stream = deltas.into_iter().map(event).collect::<String>() + "data: [DONE]\n\n";
    Protocol::Chat
        .read_response(
            &Assembler::whole(Protocol::Chat, stream.as_bytes()).unwrap(),
            None,
        )
        .unwrap()
}

fn fragment(index: Option<usize>, id: &str, name: &str, arguments: &str) -> Value {
    json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})
}

fn calls(fragments: &[(usize, &str, &str, &str)]) -> Vec<String> {
    let deltas = fragments
        .iter()
        .map(|(index, id, name, arguments)| fragment(Some(*index), id, name, arguments));
    assemble(deltas)
        .calls
        .iter()
        .map(ToString::to_string)
        .collect()
}

#[test]
fn one_call_stays_one_however_it_is_framed() {
    let whole = r#"{"n":1}"#;
    for fragments in [
        &[
            (0, "a", "get", ""),
            (0, "", "", "{"),
            (0, "", "", r#"{"n""#),
            (0, "", "", whole),
        ][..],
        &[
            (0, "a", "get", r#"{"n""#),
            (0, "", "", ":1}"),
            (0, "a", "get", whole),
        ],
        &[
            (0, "a", "get", "{}"),
            (0, "", "", r#"{"n""#),
            (0, "", "", ":1}"),
        ],
        &[(0, "a", "get", whole), (1, "a", "get", whole)],
        &[(0, "a", "ge", ""), (0, "", "t", whole)],
        &[(0, "a", "get", whole), (0, "", "get", ""), (1, "", "", "")],
    ] {
        assert_eq!(calls(fragments), [r#"get {"n":1}"#], "{fragments:?}");
    }
}

#[test]
fn two_calls_stay_two() {
    for fragments in [
        &[(0, "a", "get", r#"{"n":1}"#), (0, "b", "get", r#"{"n":2}"#)][..],
        &[(0, "", "get", r#"{"n":1}"#), (0, "", "get", r#"{"n":2}"#)],
        &[(0, "a", "get", r#"{"n":1}"#), (1, "a", "get", r#"{"n":2}"#)],
        &[
            (0, "a", "get", r#"{"n""#),
            (1, "b", "get", r#"{"n""#),
            (0, "", "", ":1}"),
            (1, "", "", ":2}"),
        ],
        &[
            (0, "a", "get", r#"{"n":1}"#),
            (0, "b", "", ""),
            (0, "", "get", r#"{"n":2}"#),
        ],
    ] {
        assert_eq!(
            calls(fragments),
            [r#"get {"n":1}"#, r#"get {"n":2}"#],
            "{fragments:?}"
        );
    }
}

#[test]
fn content_in_parts_keeps_its_text_and_its_thought() {
    let thought = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]});
    let reply = assemble([
        json!({"content": [thought, {"type": "text", "text": "Do not"}]}),
        json!({"content": " go."}),
    ]);
    assert_eq!(
        (reply.text.as_str(), reply.reasoning.as_deref()),
        ("Do not go.", Some("Hm."))
    );
}

#[test]
fn a_streamed_thought_can_be_translated_from_every_protocol() {
    let block = json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}});
    let thinking = json!({"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm."}});
    let summary = json!({"type": "response.reasoning_summary_text.delta", "delta": "Hm."});
    for (protocol, stream) in [
        (Protocol::Chat, event(json!({"reasoning_content": "Hm."}))),
        (
            Protocol::Messages,
            format!("data: {block}\n\ndata: {thinking}\n\n"),
        ),
        (Protocol::Responses, format!("data: {summary}\n\n")),
    ] {
        let mut deltas = Vec::new();
        Assembler::new(protocol)
            .push(stream.as_bytes(), &mut deltas)
            .unwrap();
        let is_thought =
            |delta: &Delta| matches!(delta, Delta::Reasoning(thought) if thought == "Hm.");
        assert!(deltas.iter().any(is_thought), "{deltas:?}");
    }
}

#[test]
fn a_summary_of_reasoning_counts_as_the_thought() {
    let item = json!({"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]});
    let response = json!({"status": "completed", "output": [item]});
    let reply = Protocol::Responses.read_response(&response, None).unwrap();
    assert_eq!(reply.reasoning.as_deref(), Some("Hm."));
}

#[test]
fn a_legacy_call_is_held_and_put_together() {
    let pieces = [
        json!({"function_call": {"name": "get", "arguments": "{\"n\""}}),
        json!({"function_call": {"arguments": ":1}"}}),
    ];
    let mut deltas: Vec<Delta> = Vec::new();
    Assembler::new(Protocol::Chat)
        .push(event(pieces[0].clone()).as_bytes(), &mut deltas)
        .unwrap();
    assert!(!format!("{deltas:?}").contains("get"), "{deltas:?}");
    assert_eq!(assemble(pieces).calls[0].to_string(), r#"get {"n":1}"#);
}

#[test]
fn only_an_exact_and_long_repetition_is_a_cycle() {
    let pieces_until_cycle = |piece: &dyn Fn(usize) -> String, count: usize| {
        let mut assembler = Assembler::new(Protocol::Chat).watching(Some(CycleWatch::new(1)));
        (0..count).find(|number| {
            assembler
                .push(
                    event(json!({"content": piece(*number)})).as_bytes(),
                    &mut Vec::new(),
                )
                .unwrap();
            assembler.has_cycle()
        })
    };
    assert!(pieces_until_cycle(&|_| "!".into(), 700).is_some());
    assert!(
        pieces_until_cycle(
            &|_| "Wait, let me look at the shelf once more. ".into(),
            400
        )
        .is_some()
    );
    assert_eq!(
        pieces_until_cycle(&|number| format!("| row {number} | - |\n"), 1500),
        None
    );
    assert_eq!(pieces_until_cycle(&|_| "| | | |\n".into(), 300), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_call_survives_any_cuts_and_labels(text in "[a{}\"]{0,12}", size in 1..6usize, new_ids: bool, new_indexes: bool, names: bool) {
        let arguments = json!({"text": text}).to_string();
        let pieces = arguments.as_bytes().chunks(size).enumerate().map(|(number, piece)| {
            // A new index together with a name is how the protocol opens another call.
            let name = if number == 0 || (names && !new_indexes) { "put" } else { "" };
            let id = if new_ids { format!("id{number}") } else { "id".into() };
            fragment(Some(if new_indexes { number } else { 0 }), &id, name, str::from_utf8(piece).unwrap())
        });
        let calls = assemble(pieces.collect::<Vec<_>>()).calls;
        // With a new id and a name, a piece that is an object by itself is another call.
        prop_assume!(!(new_ids && names && text.contains("{}")));
        prop_assert_eq!(calls.iter().map(|call| call.arguments_text()).collect::<Vec<_>>(), [arguments]);
    }
}
