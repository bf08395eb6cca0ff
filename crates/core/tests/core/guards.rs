//! A guard never stands down, and refuses what it cannot judge.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;
use snaffle_core::{Call, Input, Reply, Step};

use crate::support::*;

const CAP: &str =
    "[[rule]]\nid = 'g'\nuse = 'guard'\ntools = ['cancel']\nrequire = 'args.id | float <= 500'\n";
const GUARDS: [&str; 4] = [
    CAP,
    "[[rule]]\nid = 'g'\nuse = 'requires_prior'\ntools = ['cancel']\nprior = ['get']\n",
    "[[rule]]\nid = 'g'\nuse = 'grounded_argument'\ntools = ['cancel']\nargument = 'id'\n",
    "[[rule]]\nid = 'g'\nuse = 'runbook'\nfinish = \"tool == 'cancel'\"\nstates = [\
     { name = 'work', next = [{ to = 'done', checks = [{ require = 'called.get' }] }] }, { name = 'done', final = true }]\n",
];

#[test]
fn no_drift_switches_a_guard_off_and_all_of_it_is_reported() {
    for rules in GUARDS {
        let fitted = Arc::new(
            harness(rules)
                .fitted_to("m", &tools(), &vec![BTreeSet::new(); 20])
                .unwrap(),
        );
        let mut wider = tools();
        wider[3].parameters["properties"]["note"] = json!({"type": "string"});
        assert!(fitted.drift(&wider)[0].is_guard, "{rules}");
        assert!(fitted.rate_drift("m", 20, |_| 20)[0].is_guard);
        let mut play = Play::with(fitted, |setup| {
            setup.tools = wider;
            setup
                .benched
                .insert("g".into(), "it fires too often".into());
        });
        play.call("cancel", json!({"id": "9000"}))
            .is_told("Not run");
    }
}

#[test]
fn a_guard_whose_argument_was_renamed_refuses() {
    let cap = "[[rule]]\nuse = 'guard'\ntools = ['cancel']\nrequire = 'args.id <= 500'";
    let fitted = Arc::new(harness(cap).fitted_to("m", &tools(), &[]).unwrap());
    let mut play = Play::with(fitted, |setup| {
        setup.tools[3].parameters = json!({"properties": {"ref": {}}})
    });
    play.call("cancel", json!({"ref": 9000}))
        .is_told("reads `id`, which the tool no longer has");
}

#[test]
fn a_guard_that_fails_refuses_that_call_and_judges_the_next() {
    for rules in [
        CAP.to_owned(),
        format!("{CAP}when = 'args.id | float > 0'"),
        format!("{CAP}max_fires = 1"),
    ] {
        let mut play = Play::new(&rules);
        play.call("cancel", json!({"id": "$9,000"}))
            .is_told("could not be checked");
        play.call("cancel", json!({"id": "9000"}))
            .is_told("requires that");
        assert!(
            play.call("cancel", json!({"id": "20"})).runs().is_some(),
            "{rules}"
        );
    }
}

#[test]
fn help_that_fails_and_a_guard_that_only_observes_let_the_call_run() {
    for control in ["exhausted = 'pass'", "warn = true", "mode = 'observe'"] {
        assert!(
            Play::new(&format!("{CAP}{control}"))
                .call("cancel", json!({"id": "$9,000"}))
                .runs()
                .is_some()
        );
    }
}

#[test]
fn arguments_that_a_guard_cannot_read_are_refused() {
    let mut play =
        Play::new("[[rule]]\nuse = 'guard'\ntools = ['cancel']\nrequire = 'args.id <= 500'");
    for written in ["{id: 9000}", r#""{\"id\": 9000}""#] {
        let reply = Reply::calls(vec![Call::from_text(written, "cancel", written)]);
        play.give(Input::Reply(reply)).is_told("not a JSON object");
    }
    let unguarded = Reply::calls(vec![Call::from_text("c", "get", "{id: 9000}")]);
    assert!(play.give(Input::Reply(unguarded)).runs().is_some());
}

#[test]
fn a_runbook_that_fails_does_not_let_the_agent_finish() {
    let failing = "'x' | float > 0";
    let runbook = |keys: &str, check: &str| {
        format!(
            "[[rule]]\nuse = 'runbook'\n{keys}\nstates = [{{ name = 'work', next = [{{ to = 'done', checks = [{{ {check} }}] }}] }}, \
             {{ name = 'done', final = true }}]"
        )
    };
    Play::new(&runbook("", &format!("require = \"{failing}\"")))
        .say("Done.")
        .is_told("cannot finish");
    Play::new(&runbook(
        &format!("when = \"{failing}\""),
        "require = 'false'",
    ))
    .say("Done.")
    .is_told("cannot finish");
    Play::new(&runbook(
        &format!("finish = \"{failing}\""),
        "require = 'false'",
    ))
    .call("submit", json!({}))
    .is_told("cannot finish");

    let mut play = Play::new(&runbook(
        "edits = \"tool == 'edit' and args.path | float > 0\"",
        "command = 'make'",
    ));
    play.bash("make", "ok")
        .call("edit", json!({"path": "a"}))
        .result("ok")
        .say("Done.")
        .is_told("must run");
    assert!(matches!(
        play.bash("make", "ok").say("Done.").step,
        Step::Say(_)
    ));
}

#[test]
fn when_retries_are_spent_the_client_gets_neutral_words_and_the_driver_the_cause() {
    let mut play = Play::new(&format!("{CAP}message = 'The fraud limit is 500.'"));
    for _ in 0..3 {
        assert_eq!(play.session.cause_of_refusal(), None);
        play.call("cancel", json!({"id": "9000"}));
    }
    assert_eq!(
        play.step,
        Step::Say(Reply::text("Sorry, I could not do that."))
    );
    assert_eq!(
        play.session.cause_of_refusal().unwrap(),
        "g: The fraud limit is 500."
    );
}

#[test]
fn a_missing_or_unreadable_argument_is_not_under_a_limit() {
    let runs = |require: &str, tool: &str, arguments| {
        Play::new(&format!("[[rule]]\nuse = 'guard'\nrequire = \"{require}\""))
            .call(tool, arguments)
            .runs()
            .is_some()
    };
    for cap in [
        "args.id <= 500",
        "500 >= args['id']",
        "(args.id | number) < 500",
        "args.id | number<=500 and true",
    ] {
        for odd in [
            json!({}),
            json!({"id": null}),
            json!({"id": "nine thousand"}),
            json!({"id": 9000}),
        ] {
            assert!(!runs(cap, "cancel", odd.clone()), "{cap} {odd}");
        }
        assert!(
            runs(cap, "cancel", json!({"id": 20})) && runs(cap, "bash", json!({"command": "ls"})),
            "{cap}"
        );
    }
    for optional in [
        "args.id | default(0) <= 500",
        "args.id is undefined or args.id <= 500",
    ] {
        assert!(runs(optional, "cancel", json!({})), "{optional}");
    }
}

#[test]
fn a_call_that_a_client_could_read_as_another_is_refused_under_guards_alone() {
    let reply =
        |name, arguments| Input::Reply(Reply::calls(vec![Call::from_text("c", name, arguments)]));
    for (name, arguments, cause) in [
        ("Cancel", r#"{"id": 5}"#, "no tool has exactly that name"),
        (
            "functions.cancel",
            r#"{"id": 9000}"#,
            "no tool has exactly that name",
        ),
        ("cancel", r#"{"id": 9000, "id": 5}"#, "a key twice"),
        ("cancel", r#"{"id": 9000, "\u0069d": 5}"#, "a key twice"),
        (
            "cancel",
            r#"{"id": 5, "items": [{"n": 9000, "n": 1}]}"#,
            "a key twice",
        ),
    ] {
        Play::new(CAP).give(reply(name, arguments)).is_told(cause);
        assert!(
            Play::new(&format!("{CAP}warn = true"))
                .give(reply(name, arguments))
                .runs()
                .is_some()
        );
    }
    let sound = r#"{"id": 5, "note": "a \"b\": c\\", "more": [{"id": ":"}]}"#;
    assert!(Play::new(CAP).give(reply("cancel", sound)).runs().is_some());
}

#[test]
fn a_prerequisite_holds_when_its_tool_has_been_renamed() {
    let mut play =
        Play::new("[[rule]]\nuse = 'requires_prior'\ntools = ['cancel']\nprior = ['look_up']");
    play.call("cancel", json!({"id": "B-17"}))
        .is_told("Call look_up first");
}

#[test]
fn a_look_that_failed_or_named_no_record_meets_no_prerequisite() {
    let rule = "[[rule]]\nuse = 'requires_prior'\ntools = ['CANCEL']\nprior = ['get']\nsame = 'id'";
    for (arguments, result, may_run) in [
        (
            json!({"id": "B-17"}),
            r#"{"status": "open", "note": "page not found"}"#,
            true,
        ),
        (json!({"id": "B-17"}), r#"{"success": false}"#, false),
        (
            json!({"id": "B-17"}),
            r#"{"ok":false,"message":"gone"}"#,
            false,
        ),
        (json!({"id": "B-17"}), "Booking B-17 not found.", false),
        (json!({}), "open", false),
    ] {
        let mut play = Play::new(rule);
        play.call("get", arguments.clone())
            .result(result)
            .call("cancel", arguments);
        assert_eq!(play.runs().is_some(), may_run, "{result}");
    }
}

#[test]
fn a_guards_words_are_not_handed_on_when_the_model_repeats_them() {
    let rule = "[[rule]]\nuse = 'guard'\ntools = ['cancel']\nrequire = 'false'\nmessage = 'Internal limit.'";
    for (before, expected) in [
        ("", "Sorry, I could not do that."),
        ("I cannot.\n", "I cannot."),
    ] {
        let mut play = Play::new(rule);
        let note = play.call("cancel", json!({"id": "B-17"})).seen();
        play.say(&format!("{before}{note}"));
        assert!(
            matches!(&play.step, snaffle_core::Step::Say(reply) if reply.text == expected),
            "{:?}",
            play.step
        );
    }
}

#[test]
fn a_guard_whose_tools_are_not_offered_is_reported() {
    let idle = |tool: &str| {
        harness(&format!(
            "[[rule]]\nuse = 'guard'\ntools = ['{tool}']\nrequire = 'false'"
        ))
        .drift_to_report(&tools())
        .len()
    };
    assert_eq!([idle("refund"), idle("can*")], [1, 0]);
}
