//! What `general` makes of replies that do nothing, stutter, repeat themselves or miss their schema.

use serde_json::{Value, json};
use snaffle_core::{Call, Input, Message, Reply, Step};

use crate::support::*;

fn general(task: &str) -> Play {
    let names = ["fetch", "store", "pressKey", "scroll_view"];
    Play::shipped(
        "general",
        names.map(|name| strict_tool(name, &["what"])).into(),
        task,
    )
}

fn is_asked_again(text: &str) -> bool {
    matches!(general("Go.").say(text).step, Step::Ask(_))
}

#[test]
fn a_silent_reply_is_asked_again_twice_and_no_empty_turn_reaches_the_server() {
    let mut thought = Reply::text(" ");
    thought.reasoning = Some("The shelf comes first.".into());
    let mut spent = Reply::text(format!("<think>{}so the shelf", "Hm, ".repeat(5000)));
    spent.cut_off = true;
    for (reply, words) in [
        (Reply::text("\n"), "was empty"),
        (thought, "shelf comes first"),
        (spent, "ran out of tokens"),
    ] {
        let mut play = general("Go.");
        play.give(Input::Reply(reply.clone()))
            .is_told(words)
            .give(Input::Reply(reply.clone()))
            .is_told(words);
        let lengths: Vec<usize> = play
            .session
            .view()
            .messages
            .iter()
            .map(|turn| turn.to_text().trim().len())
            .collect();
        assert!(
            lengths.iter().all(|length| (1..1200).contains(length)),
            "{lengths:?}"
        );
        assert_eq!(
            play.give(Input::Reply(reply.clone())).step,
            Step::Say(reply)
        );
    }
}

#[test]
fn a_reply_that_holds_what_snaffle_does_not_read_is_not_empty() {
    let mut reply = Reply::text("");
    reply.has_unread = true;
    assert!(matches!(
        general("Go.").give(Input::Reply(reply)).step,
        Step::Say(_)
    ));
}

#[test]
fn an_announced_action_is_asked_for() {
    for text in [
        "The log points at the parser. Let me open it.",
        "Now I'll renew both loans.",
        "I’m going to check whether the port is free. One moment, please.",
        "Found it. Here is what I will change:",
        "The cause is clear. Now running the tests...",
        "I need to read the config first.",
        "I'll run this:\n```sh\nmake\n```",
        "<think>Hm?</think>Let's look at the `a?.b` line.",
        "问题在配置里。让我打开文件。",
    ] {
        assert!(is_asked_again(text), "{text}");
    }
}

#[test]
fn answers_questions_and_promises_are_left_alone() {
    for text in [
        "It is fixed. Let me know how it goes.",
        "Which room? I'll book it.",
        "I'll book it once I have a date.",
        "Please send the number, and I will look it up.",
        "I need to verify your identity first.",
        "Understood. I'll keep that in mind.",
        "I will not delete it.",
        "If the build breaks again, I'll revert it.",
        "Running the tests shows no failure.",
        "Let me write it out:\n```sh\nmake\n```",
        "The sign says \"I'll return at noon.\"",
    ] {
        assert!(!is_asked_again(text), "{text}");
    }
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
fn recorded_announcements_are_asked_again_and_proper_ends_are_not() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../../shared/data/edits/stops.jsonl"
    );
    let lines = std::fs::read_to_string(path).unwrap();
    let cases: Vec<Value> = lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let (announcements, ends): (Vec<_>, Vec<_>) =
        cases.iter().partition(|case| case["label"] == "announces");
    let asked = |cases: &[&Value]| {
        cases
            .iter()
            .filter(|case| is_asked_again(case["text"].as_str().unwrap()))
            .count()
    };
    let (caught, disturbed) = (asked(&announcements), asked(&ends));
    println!(
        "{caught} of {} announcements, {disturbed} of {} proper ends",
        announcements.len(),
        ends.len()
    );
    assert!(caught * 5 >= announcements.len() * 4 && disturbed * 100 <= ends.len());
}

/// Each letter is a call: `k` presses a key, and any other fetches that letter.
fn calls_that_run(task: &str, letters: &str, cut_off: bool) -> String {
    let call = |(place, letter): (usize, char)| {
        Call::new(
            format!("c{place}"),
            if letter == 'k' { "pressKey" } else { "fetch" },
            json!({"what": letter}),
        )
    };
    let mut reply = Reply::calls(letters.chars().enumerate().map(call).collect());
    reply.cut_off = cut_off;
    let mut play = general(task);
    let Step::Execute(reply) = &play.give(Input::Reply(reply)).step else {
        return String::new();
    };
    reply
        .calls
        .iter()
        .map(|call| call.argument("what").unwrap().as_str().unwrap())
        .collect()
}

#[test]
fn a_stutter_runs_once_and_a_meant_repeat_stays() {
    for (written, run) in [
        ("aa", "a"),
        ("ababa", "ab"),
        ("abbbc", "abc"),
        ("aba", "aba"),
        ("kkk", "kkk"),
    ] {
        assert_eq!(calls_that_run("Go.", written, false), run);
    }
    assert_eq!(calls_that_run("Get three of them.", "aaa", false), "aaa");
    assert_eq!(calls_that_run("Get three of them.", "aaaaa", false), "a");
    assert_eq!(
        (
            calls_that_run("Go.", "aaaa", true),
            calls_that_run("Go.", "aabc", true)
        ),
        ("a".into(), String::new())
    );
}

fn repeats_that_run(task: &str, tool: &str, result: &str) -> usize {
    let mut play = general(task);
    for made in 0..12 {
        if play.call(tool, json!({"what": "x"})).runs().is_none() {
            return made;
        }
        play.result(result);
    }
    assert_eq!(play.session.transcript().interventions().count(), 0);
    12
}

#[test]
fn scrolling_key_presses_and_polling_are_no_loop() {
    for (task, tool, result, runs) in [
        ("Go.", "scroll_view", "ok", 12),
        ("Go.", "pressKey", "ok", 12),
        ("Go.", "fetch", r#"{"isReady": false}"#, 12),
        ("Keep checking the oven.", "fetch", "180", 12),
        ("Store it 20 times.", "store", "ok", 12),
        ("Go.", "scroll_view", "Already at the bottom.", 4),
        ("Go.", "fetch", "180", 4),
    ] {
        assert_eq!(
            repeats_that_run(task, tool, result),
            runs,
            "{task} {tool} {result}"
        );
    }
}

#[test]
fn a_call_that_fails_only_the_schema_goes_on_as_written_and_an_accepted_habit_is_not_fought_again()
{
    let (mut play, habit) = (general("Go."), json!({"what": "x", "why": "to see"}));
    play.call("fetch", habit.clone())
        .is_told("no parameter")
        .call("fetch", habit.clone())
        .is_told("no parameter");
    assert_eq!(
        play.call("fetch", habit.clone()).runs(),
        Some(format!("fetch {habit}"))
    );
    assert!(
        play.result("fine")
            .call("fetch", json!({"what": "y", "why": "again"}))
            .runs()
            .is_some()
    );
    play.result("Error: no `why`")
        .call("fetch", habit)
        .is_told("no parameter");
}

#[test]
fn a_cut_off_call_and_a_proven_loop_still_end_the_turn() {
    let mut play = general("Go.");
    for _ in 0..3 {
        play.give(Input::Reply(Reply::calls(vec![Call::from_text(
            "c",
            "store",
            r#"{"what": "half of i"#,
        )])));
    }
    assert!(play.session.cause_of_refusal().unwrap().contains("cut off"));
    play.give(Input::Messages(vec![Message::user("Again.")]));
    for _ in 0..7 {
        if play.call("fetch", json!({"what": "x"})).runs().is_some() {
            play.result("same");
        }
    }
    assert!(
        play.session
            .cause_of_refusal()
            .unwrap()
            .contains("already ran")
    );
}
