//! Rules that say a written policy.

use serde_json::json;
use snaffle_core::{Input, Message, Reply, Step};

use crate::support::*;

const CONFIRM: &str = "[[rule]]\nuse = 'confirm'\ntools = ['cancel']";

fn answered(rules: &str, question: &str, answer: &str) -> Play {
    let mut play = Play::new(rules);
    play.say(question)
        .give(Input::Messages(vec![Message::user(answer)]));
    play
}

#[test]
fn a_write_waits_for_a_yes_to_its_own_details() {
    let cancel = json!({"id": "B-17", "fee": 1200, "reason": "no longer needed"});
    Play::new(CONFIRM)
        .call("cancel", cancel.clone())
        .is_told("naming B-17, 1200, and ask");
    let question = "Shall I cancel b-17, for a fee of $1,200.00?";
    for (question, answer, runs) in [
        (question, "Yes, please.", true),
        (question, "Sure, no problem", true),
        (question, "No, that is not okay.", false),
        (question, "Yes, but only if it is free.", false),
        (question, "Are you sure?", false),
        (question, "Tell me more.", false),
        ("Shall I cancel B-170, for a fee of $1,200?", "Yes.", false),
        ("Shall I cancel B-17, for a fee of $12,000?", "Yes.", false),
        ("Is your name Ada?", "Yes.", false),
    ] {
        let mut play = answered(CONFIRM, question, answer);
        assert_eq!(
            play.call("cancel", cancel.clone()).runs().is_some(),
            runs,
            "{question} {answer}"
        );
    }
}

#[test]
fn one_yes_covers_each_listed_write_once() {
    let rules = format!("{CONFIRM}\nagreed = '(?i)^ja'");
    let mut play = answered(&rules, "B-17 und B-18 stornieren?", "Ja, bitte.");
    play.call("cancel", json!({"id": "B-17"}))
        .result("ok")
        .call("cancel", json!({"id": "B-18"}))
        .result("ok");
    play.call("cancel", json!({"id": "B-17"}))
        .is_told("has run already");
}

#[test]
fn an_expression_sees_earlier_calls_the_models_words_and_dates() {
    let rules = r#"[[rule]]
        use = "guard"
        tools = ["cancel"]
        require = """'fee' in said and
          (calls | selectattr('args.id', 'eq', args.id) | last).json.booked | hours_until(user) <= 24"""
        message = "Too late.""#;
    for (booked, runs) in [
        ("2024-02-29T16:00:00", true),
        ("2024-02-29", false),
        ("2024-02-29T14:00-02:00", true),
        ("2024-02-29T16:00:00+02:00", false),
        ("2024-02-31", false),
    ] {
        let mut play = answered(
            rules,
            "There is a fee.",
            "Fine. It is 2024-03-01 15:00 now.",
        );
        play.call("get", json!({"id": "B-17"}))
            .result(&json!({"booked": booked}).to_string());
        play.call("get", json!({"id": "B-18"}))
            .result(r#"{"booked": "2024-03-01"}"#);
        assert_eq!(
            play.call("cancel", json!({"id": "B-17"})).runs().is_some(),
            runs,
            "{booked}"
        );
    }
}

#[test]
fn a_reviewer_passes_a_write_or_says_what_to_mend_and_silence_is_no_pass() {
    let rules = "[[rule]]\nuse = 'review'\ntools = ['cancel']\npolicy = 'Only open bookings.'";
    let reviewed = |answer: Option<&str>| {
        let mut play = Play::with(harness(rules), |setup| setup.has_helper = true);
        play.call("get", json!({"id": "B-17"}))
            .result("closed")
            .call("cancel", json!({"id": "B-17"}));
        let Step::Consult(question) = &play.step else {
            panic!("{:?}", play.step)
        };
        assert!(
            ["Only open bookings.", "Cancel booking B-17.", "closed"]
                .iter()
                .all(|part| question.contains(part))
        );
        play.give(Input::Advice(answer.map(Reply::text)));
        play
    };
    assert!(reviewed(Some("It is allowed.\n**PASS**")).runs().is_some());
    reviewed(Some("PASS\nNo, wait.\nFIX: Say that it is closed."))
        .is_told("held this call back: Say that it is closed");
    reviewed(Some("It does not PASS.")).is_told("could not be reviewed");
    reviewed(None).is_told("could not be reviewed");
    Play::new(rules)
        .call("cancel", json!({"id": "B-17"}))
        .is_told("could not be reviewed");
}
