use serde_json::json;
use snaffle_core::{Effect, Input, Message, Prices, Reply, Setup, Step, Tool};

use crate::support::*;

fn log(middle: &str) -> String {
    let lines = |range: std::ops::Range<u32>| {
        range
            .map(|line| format!("step {line} went well, ünd so on\n"))
            .collect::<String>()
    };
    format!("{}{middle}\n{}", lines(0..300), lines(300..600))
}

#[test]
fn a_shortened_result_keeps_its_names_and_is_recalled_page_by_page_or_searched() {
    let (mut play, whole) = (
        Play::new("[[rule]]\nuse = 'shorten_result'"),
        log("the key is in secret_path/key.txt"),
    );
    assert!(
        play.bash("cat log", &whole)
            .is_told("secret_path/key.txt")
            .seen()
            .len()
            < 3500
    );
    let mut pages = String::new();
    while pages.len() < whole.len() {
        let page = play
            .call("recall", json!({"id": "r1", "offset": pages.len()}))
            .seen();
        pages += page
            .rsplit_once("\n[")
            .map_or(page.as_str(), |(text, _)| text);
    }
    assert_eq!(pages, whole);
    play.call("recall", json!({"search": "THE KEY"}))
        .is_told("the key is in")
        .call("recall", json!({"id": "r9"}))
        .is_told("Error");
    play.bash("cat log", &whole)
        .is_told("The same as the last result");
    assert_eq!(play.session.transcript().client_view().messages.len(), 5);
}

#[test]
fn a_recall_beside_a_real_call_is_answered_in_order_and_endless_recalling_is_ended() {
    let mut play = Play::new("[[rule]]\nuse = 'shorten_result'");
    let calls = [
        ("x", "bash", json!({})),
        ("y", "recall", json!({"id": "r1"})),
    ]
    .map(|(id, name, arguments)| snaffle_core::Call::new(id, name, arguments));
    play.bash("a", "first")
        .give(Input::Reply(Reply::calls(calls.into())))
        .result("second");
    assert_eq!(
        play.session.view().messages[4..],
        [Message::tool("x", "second"), Message::tool("y", "first")]
    );
    let rounds = (0..100)
        .take_while(|_| matches!(play.call("recall", json!({"id": "r1"})).step, Step::Ask(_)))
        .count();
    assert_eq!(rounds, 14);
}

#[test]
fn a_fused_command_is_skipped_after_a_failed_edit_and_must_pass_the_guards() {
    let mut play = Play::new(
        "[[rule]]\nuse = 'fuse'\ntools = ['edit']\n[[rule]]\nuse = 'guard'\ntools = ['bash']\nrequire = \"'rm' not in args.command\"",
    );
    play.call("edit", json!({"path": "a", "then_run": "make"}))
        .result("Error: no such file")
        .is_told("then_run was skipped");
    play.call("edit", json!({"path": "a", "then_run": "rm a"}))
        .is_told("Not run.");
}

#[test]
fn a_helpers_quotes_are_used_only_if_they_are_in_the_log_and_still_show_the_failure() {
    let whole = log("FAILED test_sum: 3 != 4");
    for (answer, is_used) in [
        (Some("FAILED test_sum\nstep 599 went well"), true),
        (Some("<log>\nFAILED test_sum\n</log>"), true),
        (
            Some(&*format!("{}and so on", "FAILED test_sum\n".repeat(12))),
            true,
        ),
        (
            Some(&*format!(
                "{}FAILED test_sum",
                "step 599 went well\n".repeat(12)
            )),
            true,
        ),
        (Some("step 599 went well"), false),
        (Some("FAILED test_sum: 3 != 5"), false),
        (Some("Here you are:\nFAILED test_sum"), false),
        (Some(""), false),
        (None, false),
    ] {
        let mut play = Play::with(harness("[[rule]]\nuse = 'delegate_reading'"), |setup| {
            setup.has_helper = true
        });
        let seen = play
            .bash("pytest", &whole)
            .give(Input::Advice(answer.map(Reply::text)))
            .seen();
        let is_reduced = seen.len() < 200
            && seen.contains("3 != 4")
            && seen.ends_with(whole.lines().last().unwrap());
        assert!(
            if is_used { is_reduced } else { seen == whole },
            "{answer:?}"
        );
    }
}

fn compactions(rule: &str, turns: usize, max_steps: Option<u32>) -> (Play, usize) {
    let mut play = Play::with(
        harness(&format!("[[rule]]\nuse = 'compact'\n{rule}")),
        |setup| setup.max_steps = max_steps,
    );
    for turn in 0..turns {
        play.bash(
            &format!("cat {turn}"),
            &format!("name_{turn} {}", "words ".repeat(300)),
        );
        if turn == 3 {
            play.say("Shall I go on?")
                .give(Input::Messages(vec![Message::user(
                    "Yes, but keep the logs.",
                )]));
        }
    }
    let count = play
        .session
        .transcript()
        .interventions()
        .filter(|done| done.effect == Effect::Compact)
        .count();
    (play, count)
}

#[test]
fn compaction_is_rare_keeps_the_users_words_and_waits_until_it_pays() {
    let (play, count) = compactions("", 40, None);
    let text: String = play
        .session
        .view()
        .messages
        .iter()
        .map(|message| message.to_text())
        .collect();
    assert!((2..=5).contains(&count), "{count}");
    assert!(
        ["Cancel booking", "keep the logs", "name_0", "name_39 words"]
            .iter()
            .all(|kept| text.contains(kept))
            && !text.contains("name_0 words")
    );
    assert_eq!(
        (compactions("", 8, None).1, compactions("", 13, Some(15)).1),
        (0, 0)
    );
    assert_eq!(
        compactions("prices = { cache_read = 0.001 }", 40, None).1,
        0
    );
}

#[test]
fn a_nearly_full_window_is_compacted_whatever_the_cost() {
    let (play, _) = compactions("prices = { cache_read = 0.001 }\nwindow = 4000", 100, None);
    assert!(
        play.session
            .view()
            .messages
            .iter()
            .map(Message::estimate_tokens)
            .sum::<u64>()
            < 4000
    );
}

#[test]
fn bulky_results_do_not_crowd_an_early_name_out_of_a_small_digest() {
    let mut play = Play::with(
        harness("[[rule]]\nuse = 'compact'\nkeep_turns = 1\nwindow = 600"),
        |_| {},
    );
    play.bash(
        "cat notes",
        &format!("The key is early_key.{}", " And so on.".repeat(12)),
    );
    for turn in 0..3 {
        play.bash(
            "make test",
            &(0..150)
                .map(|test| format!("test_{turn}_{test} ok\n"))
                .collect::<String>(),
        );
    }
    let text: String = play
        .session
        .view()
        .messages
        .iter()
        .map(|message| message.to_text())
        .collect();
    assert!(
        text.contains("early_key") && !text.contains("The key is") && !text.contains("test_0_149"),
        "{text}"
    );
}

#[test]
fn a_brief_result_and_a_logs_first_failure_outlast_digest_after_digest() {
    let mut play = Play::with(
        harness("[[rule]]\nuse = 'compact'\nkeep_turns = 1\nwindow = 600"),
        |_| {},
    );
    let passes = "it passed\n".repeat(200);
    play.bash("cat notes", "The key is\nblue.");
    play.bash(
        "make test",
        &format!("{passes}sorting ... FAILED\n{passes}"),
    );
    play.bash("cat source", &format!("raise ValueError\n{passes}"));
    for _ in 0..3 {
        play.bash("make", &passes);
    }
    let text: String = play
        .session
        .view()
        .messages
        .iter()
        .map(|message| message.to_text())
        .collect();
    let lines = "r1 bash cat notes -> The key is blue.\nr2 bash make test -> sorting ... FAILED\nr3 bash cat source\n";
    assert_eq!(text.matches(lines).count(), 1, "{text}");
}

#[test]
fn names_are_paths_and_compound_identifiers_and_never_start_in_an_escape() {
    let text = r#"print("\nTesting\tDone") \nrel_path = self.maxSize + open('./src/a.py')"#;
    assert_eq!(
        snaffle_core::names_in(text).collect::<Vec<_>>(),
        ["rel_path", "maxSize", "src/a.py"]
    );
}

fn coding_tools() -> Vec<Tool> {
    let mut tools = vec![
        strict_tool("Read", &["file_path"]),
        strict_tool("Bash", &["command"]),
    ];
    tools[1].description = "Runs a command. ".repeat(100);
    for number in 0..8 {
        let mut tool = strict_tool(&format!("Rare{number}"), &["description"]);
        tool.description = format!(
            "Does a rare thing.\n\n{}The last rule.",
            "A rule to follow. ".repeat(80)
        );
        tool.parameters["properties"]["description"]["description"] = "What to do.".into();
        tools.push(tool);
    }
    tools
}

#[test]
fn rare_tools_are_shown_briefly_and_recalled_whole_and_the_prefix_stays() {
    let mut play = Play::shipped("lean", coding_tools(), "Fix it.");
    let shown = play.session.view().tools.clone();
    assert_eq!(shown[..2], coding_tools()[..2]);
    assert_eq!(
        shown[2].description,
        "Does a rare thing. (Before using it, recall id Rare0 for the rest.)"
    );
    assert_eq!(
        shown[2].parameters,
        strict_tool("", &["description"]).parameters
    );
    play.call("recall", json!({"id": "Rare0"}))
        .is_told("The last rule.")
        .is_told("What to do.");
    assert!(
        play.call("Rare0", json!({"description": "x"}))
            .runs()
            .is_some()
    );
    assert_eq!(play.session.view().tools, shown);
    assert_eq!(
        Play::shipped("lean", coding_tools()[..3].into(), "Fix it.")
            .session
            .view()
            .tools[2],
        coding_tools()[2]
    );
}

#[test]
fn a_file_that_the_model_asked_for_stays_whole_and_a_log_does_not() {
    let whole = log("the middle");
    for (tool, arguments, stays) in [
        ("Read", json!({"file_path": "a.py"}), true),
        (
            "Bash",
            json!({"command": "cd src && nl -ba a.py | sed -n '1,600p'"}),
            true,
        ),
        ("Bash", json!({"command": "sed -n '1,600p' a.py"}), true),
        ("Bash", json!({"command": "cat build.log"}), false),
        ("Bash", json!({"command": "pytest test_a.py"}), false),
    ] {
        let mut play = Play::shipped("lean", coding_tools(), "Fix it.");
        for _ in 0..2 {
            assert_eq!(
                play.call(tool, arguments.clone()).result(&whole).seen() == whole,
                stays,
                "{arguments}"
            );
        }
    }
}

fn count_compactions(adjust: impl FnOnce(&mut Setup), steps: usize) -> usize {
    let mut play = Play::with(harness("[[rule]]\nuse = 'compact'"), adjust);
    for step in 0..steps {
        play.bash(&format!("look {step}"), &"some words ".repeat(100));
    }
    play.session
        .transcript()
        .interventions()
        .filter(|done| done.effect == Effect::Compact)
        .count()
}

#[test]
fn compaction_goes_by_the_drivers_prices_and_window() {
    let dear_misses = Some(Prices {
        input: 1.0,
        output: 2.0,
        cache_read: 0.002,
        cache_write: 1.0,
    });
    assert!(count_compactions(|_| {}, 30) > 0);
    assert_eq!(count_compactions(|setup| setup.prices = dear_misses, 30), 0);
    let small = |setup: &mut Setup| (setup.prices, setup.window) = (dear_misses, Some(6000));
    assert!(count_compactions(small, 30) > 0);
    // The prompt alone fills three quarters of the window, and that is no reason to compact at every turn.
    let crowded = |setup: &mut Setup| {
        (setup.prices, setup.window) = (dear_misses, Some(32_000));
        setup.system = "rule ".repeat(19_500);
    };
    assert!((1..=4).contains(&count_compactions(crowded, 30)));
}

#[test]
fn a_repeat_is_never_left_pointing_at_a_result_that_compaction_removed() {
    for repeat_at in 8..24 {
        let mut play = Play::new(
            "[[rule]]\nuse = 'shorten_result'\n[[rule]]\nuse = 'compact'\nkeep_turns = 2",
        );
        for step in 0..30 {
            let number = if step == repeat_at { step - 1 } else { step };
            play.bash(
                &format!("look {step}"),
                &format!("page {number}: {}", "some words ".repeat(100)),
            );
            let seen: String = play
                .session
                .view()
                .messages
                .iter()
                .map(|message| message.to_text())
                .collect();
            let has_pointer = play
                .session
                .view()
                .messages
                .iter()
                .any(|message| message.to_text().starts_with("[The same"));
            assert!(
                !has_pointer || seen.contains(&format!("page {}: some", repeat_at - 1)),
                "{repeat_at} {step}"
            );
        }
    }
}
