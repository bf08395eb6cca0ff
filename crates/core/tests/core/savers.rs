use serde_json::json;
use snaffle_core::{Effect, Input, Message, Reply, Step};

use crate::support::*;

fn log(middle: &str) -> String {
    let lines = |range: std::ops::Range<u32>| {
        range.map(|line| format!("step {line} went well, ünd so on\n")).collect::<String>()
    };
    format!("{}{middle}\n{}", lines(0..300), lines(300..600))
}

#[test]
fn a_shortened_result_keeps_its_names_and_is_recalled_page_by_page_or_searched() {
    let (mut play, whole) = (Play::new("[[rule]]\nuse = 'shorten_result'"), log("the key is in secret_path/key.txt"));
    assert!(play.bash("cat log", &whole).is_told("secret_path/key.txt").seen().len() < 3500);
    let mut pages = String::new();
    while pages.len() < whole.len() {
        let page = play.call("recall", json!({"id": "r1", "offset": pages.len()})).seen();
        pages += page.rsplit_once("\n[").map_or(page.as_str(), |(text, _)| text);
    }
    assert_eq!(pages, whole);
    play.call("recall", json!({"search": "THE KEY"}))
        .is_told("the key is in")
        .call("recall", json!({"id": "r9"}))
        .is_told("Error");
    play.bash("cat log", &whole).is_told("The same as the last result");
    assert_eq!(play.session.transcript().client_view().messages.len(), 5);
}

#[test]
fn a_recall_beside_a_real_call_is_answered_in_order_and_endless_recalling_is_ended() {
    let mut play = Play::new("[[rule]]\nuse = 'shorten_result'");
    let calls = [("x", "bash", json!({})), ("y", "recall", json!({"id": "r1"}))]
        .map(|(id, name, arguments)| snaffle_core::Call::new(id, name, arguments));
    play.bash("a", "first").give(Input::Reply(Reply::calls(calls.into()))).result("second");
    assert_eq!(play.session.view().messages[4..], [Message::tool("x", "second"), Message::tool("y", "first")]);
    let rounds = (0..100).take_while(|_| matches!(play.call("recall", json!({"id": "r1"})).step, Step::Ask(_))).count();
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
    play.call("edit", json!({"path": "a", "then_run": "rm a"})).is_told("Not run.");
}

#[test]
fn a_helpers_quotes_are_used_only_if_they_are_in_the_log_and_still_show_the_failure() {
    let whole = log("FAILED test_sum: 3 != 4");
    for (answer, is_used) in [
        (Some("FAILED test_sum\nstep 599 went well"), true),
        (Some("<log>\nFAILED test_sum\n</log>"), true),
        (Some(&*format!("{}and so on", "FAILED test_sum\n".repeat(12))), true),
        (Some(&*format!("{}FAILED test_sum", "step 599 went well\n".repeat(12))), true),
        (Some("step 599 went well"), false),
        (Some("FAILED test_sum: 3 != 5"), false),
        (Some("Here you are:\nFAILED test_sum"), false),
        (Some(""), false),
        (None, false),
    ] {
        let mut play = Play::with(harness("[[rule]]\nuse = 'delegate_reading'"), |setup| setup.has_helper = true);
        let seen = play.bash("pytest", &whole).give(Input::Advice(answer.map(Reply::text))).seen();
        let is_reduced = seen.len() < 200 && seen.contains("3 != 4") && seen.ends_with(whole.lines().last().unwrap());
        assert!(if is_used { is_reduced } else { seen == whole }, "{answer:?}");
    }
}

fn compactions(rule: &str, turns: usize, max_steps: Option<u32>) -> (Play, usize) {
    let mut play =
        Play::with(harness(&format!("[[rule]]\nuse = 'compact'\n{rule}")), |setup| setup.max_steps = max_steps);
    for turn in 0..turns {
        play.bash(&format!("cat {turn}"), &format!("name_{turn} {}", "words ".repeat(300)));
        if turn == 3 {
            play.say("Shall I go on?").give(Input::Messages(vec![Message::user("Yes, but keep the logs.")]));
        }
    }
    let count = play.session.transcript().interventions().filter(|done| done.effect == Effect::Compact).count();
    (play, count)
}

#[test]
fn compaction_is_rare_keeps_the_users_words_and_waits_until_it_pays() {
    let (play, count) = compactions("", 40, None);
    let text: String = play.session.view().messages.iter().map(|message| message.to_text()).collect();
    assert!((2..=5).contains(&count), "{count}");
    assert!(
        ["Cancel booking", "keep the logs", "name_0", "name_39 words"].iter().all(|kept| text.contains(kept))
            && !text.contains("name_0 words")
    );
    assert_eq!((compactions("", 8, None).1, compactions("", 13, Some(15)).1), (0, 0));
    assert_eq!(compactions("prices = { cache_read = 0.001 }", 40, None).1, 0);
}

#[test]
fn a_nearly_full_window_is_compacted_whatever_the_cost() {
    let (play, _) = compactions("prices = { cache_read = 0.001 }\nwindow = 4000", 100, None);
    assert!(play.session.view().messages.iter().map(Message::estimate_tokens).sum::<u64>() < 4000);
}

#[test]
fn bulky_results_do_not_crowd_an_early_name_out_of_a_small_digest() {
    let mut play = Play::with(harness("[[rule]]\nuse = 'compact'\nkeep_turns = 1\nwindow = 600"), |_| {});
    play.bash("cat notes", &format!("The key is early_key.{}", " And so on.".repeat(12)));
    for turn in 0..3 {
        play.bash("make test", &(0..150).map(|test| format!("test_{turn}_{test} ok\n")).collect::<String>());
    }
    let text: String = play.session.view().messages.iter().map(|message| message.to_text()).collect();
    assert!(text.contains("early_key") && !text.contains("The key is") && !text.contains("test_0_149"), "{text}");
}

#[test]
fn a_brief_result_and_a_logs_first_failure_outlast_digest_after_digest() {
    let mut play = Play::with(harness("[[rule]]\nuse = 'compact'\nkeep_turns = 1\nwindow = 600"), |_| {});
    let passes = "it passed\n".repeat(200);
    play.bash("cat notes", "The key is\nblue.");
    play.bash("make test", &format!("{passes}sorting ... FAILED\n{passes}"));
    play.bash("cat source", &format!("raise ValueError\n{passes}"));
    for _ in 0..3 {
        play.bash("make", &passes);
    }
    let text: String = play.session.view().messages.iter().map(|message| message.to_text()).collect();
    let lines = "r1 bash cat notes -> The key is blue.\nr2 bash make test -> sorting ... FAILED\nr3 bash cat source\n";
    assert_eq!(text.matches(lines).count(), 1, "{text}");
}

#[test]
fn names_are_paths_and_compound_identifiers_and_never_start_in_an_escape() {
    let text = r#"print("\nTesting\tDone") \nrel_path = self.maxSize + open('./src/a.py')"#;
    assert_eq!(snaffle_core::names_in(text).collect::<Vec<_>>(), ["rel_path", "maxSize", "src/a.py"]);
}
