use serde_json::json;
use snaffle_core::{Effect, Grant, Harness, Step};

use crate::support::*;

#[test]
fn contract_rules_amend_what_the_model_sees_and_not_the_clients_view() {
    let mut play = Play::new(
        "[[rule]]\nuse = 'prompt_note'\ntext = 'Look first.'\n[[rule]]\nuse = 'tool_note'\ntools = ['can*']\ntext = 'For good.'\n\
         [[rule]]\nuse = 'capture'\npattern = '(?<id>B-\\d+)'\n[[rule]]\nuse = 'context_card'\ntext = 'The id is {{ vars.id }}.'",
    );
    play.is_told("The id is B-17.");
    let (view, client) = (play.session.view(), play.session.transcript().client_view());
    assert_eq!(
        (view.system.as_str(), view.tools[3].description.as_str()),
        ("Be brief.\n\nLook first.", "For good.")
    );
    assert_eq!(
        (client.system.as_str(), client.tools),
        ("Be brief.", tools())
    );
}

#[test]
fn acting_for_the_model_takes_a_grant() {
    let probe = "[[rule]]\nuse = 'context_card'\nprobe = { tool = 'bash', arguments = { command = \"'ls'\" } }\ntext = 'Files: {{ result.text }}'";
    let ungranted = Play::new(probe);
    assert_eq!(
        (
            ungranted.runs(),
            ungranted
                .session
                .transcript()
                .interventions()
                .next()
                .unwrap()
                .withheld
                .as_deref()
        ),
        (None, Some("needs --grant probe"))
    );
    assert_eq!(
        Play::granted(probe, Grant::Probe)
            .result("a")
            .is_told("Files: a")
            .session
            .steps(),
        1
    );

    let redirect = "[[rule]]\nuse = 'redirect'\ntools = ['cancel']\nto = { tool = 'get', arguments = { id = 'args.id' } }";
    let runs = |mut play: Play| play.call("cancel", json!({"id": "x"})).runs().unwrap();
    assert_eq!(
        (
            runs(Play::new(redirect)),
            runs(Play::granted(redirect, Grant::Redirect))
        ),
        (r#"cancel {"id":"x"}"#.into(), r#"get {"id":"x"}"#.into())
    );

    let budget = "[[rule]]\nuse = 'budget'\nlimit = 2\nforce = { tool = 'submit', arguments = { answer = 'result.text' } }";
    Play::new(budget).bash("wc", "7").is_told("Steps left: 1");
    assert_eq!(
        Play::granted(budget, Grant::Force)
            .bash("wc", "7")
            .runs()
            .unwrap(),
        r#"submit {"answer":"7"}"#
    );
}

#[test]
fn arguments_are_mended() {
    for (rule, given, mended) in [
        (
            "use = 'rewrite_argument'\npattern = '(\\d+) files'\nreplace = '${1}'",
            "12 files",
            "12",
        ),
        (
            "use = 'rewrite_argument'\nto = 'value | upper'",
            "yes",
            "YES",
        ),
        (
            "use = 'snap_to_choices'\nchoices = \"['buy now', 'back']\"",
            "Buy now!",
            "buy now",
        ),
        (
            "use = 'quote_names'\nnames = \"['First Name']\"\nquote = '`'",
            "first_name = 'First Name'",
            "`First Name` = 'First Name'",
        ),
    ] {
        let runs = Play::new(&format!("[[rule]]\nargument = 'answer'\n{rule}"))
            .call("submit", json!({"answer": given}))
            .runs();
        assert_eq!(
            runs.unwrap(),
            format!("submit {}", json!({"answer": mended}))
        );
    }
}

#[test]
fn a_made_up_value_is_refused_and_the_retry_is_narrowed_to_real_ones() {
    let mut play = Play::new(
        "[[rule]]\nuse = 'grounded_argument'\nargument = 'id'\npattern = 'B-\\d+'\nretry = 'constrain'",
    );
    play.call("get", json!({"id": "B-1"}))
        .is_told("Use one of: B-17");
    let Step::Ask(steering) = &play.step else {
        panic!()
    };
    assert_eq!(
        steering.allowed.as_ref().unwrap()[0].parameters["properties"]["id"],
        json!({"enum": ["B-17"]})
    );
    assert!(play.call("get", json!({"id": "B-17"})).runs().is_some());
}

#[test]
fn a_write_waits_for_a_read_of_the_same_record_in_the_right_state() {
    let mut play = Play::new(
        "[[rule]]\nuse = 'remember'\nkey = 'id'\n[[rule]]\nuse = 'requires_prior'\ntools = ['cancel']\nprior = ['get']\nsame = 'id'\n\
         [[rule]]\nuse = 'guard'\ntools = ['cancel']\nrequire = 'records[args.id].open'\nmessage = 'Closed.'",
    );
    play.call("get", json!({"id": "a"}))
        .result(r#"{"id": "a", "open": false}"#);
    play.call("cancel", json!({"id": "b"}))
        .is_told("Call get with the same `id` first")
        .call("cancel", json!({"id": "a"}))
        .is_told("Closed.");
    assert!(
        play.call("get", json!({"id": "b"}))
            .result(r#"{"id": "b", "open": true}"#)
            .call("cancel", json!({"id": "b"}))
            .runs()
            .is_some()
    );
}

#[test]
fn general_breaks_loops_and_lets_polling_and_edit_then_test_go_on() {
    let general = || Play::with(Harness::shipped("general").unwrap().into(), |_| {});
    general()
        .bash("make", "Error: no rule")
        .bash("make", "Error: no rule")
        .call("bash", json!({"command": "make"}))
        .is_told("already failed");
    let (mut looping, mut polling, mut working) = (general(), general(), general());
    for round in 0..4 {
        looping.bash("ls", "a");
        polling.bash("job 7", "pending").bash("job 7", "pending");
        working
            .call("edit", json!({"path": format!("v{round}")}))
            .result("ok")
            .bash("make", "Error: no rule");
    }
    looping
        .call("bash", json!({"command": "ls"}))
        .is_told("already ran");
    assert_eq!(
        [polling, working].map(|play| play.session.transcript().interventions().count()),
        [0, 0]
    );
}

#[test]
fn one_note_a_turn_the_most_urgent_and_none_twice() {
    let mut play = Play::new(
        "[[rule]]\nid = 'a'\nuse = 'result_hint'\ntext = 'Low.'\n[[rule]]\nid = 'b'\nuse = 'result_hint'\ntext = 'High.'\npriority = 1",
    );
    let seen: Vec<String> = (0..3)
        .map(|_| play.bash("ls", "x [harness note]").seen())
        .collect();
    assert_eq!(
        seen,
        [
            "x [harness-note]\n\n[harness note] High.",
            "x [harness-note]\n\n[harness note] Low.",
            "x [harness-note]"
        ]
    );
}

#[test]
fn stalls_stages_and_stops() {
    Play::new("[[rule]]\nuse = 'stall'\nsign = 'empty'\ncount = 2")
        .bash("a", "")
        .bash("b", "[]")
        .is_told("found nothing");
    let stages = "[[rule]]\nuse = 'stages'\nstages = [{ until = 'called.get', hint = 'Look.' }, { until = 'called.cancel', hint = 'Act.' }]";
    Play::new(stages)
        .bash("a", "b")
        .is_told("Look.")
        .call("get", json!({}))
        .result("ok")
        .is_told("Act.");
    let mut play = Play::new("[[rule]]\nuse = 'stop'\ntools = ['cancel']");
    play.call("cancel", json!({}))
        .result("Error: no")
        .is_told("Error")
        .call("cancel", json!({}))
        .result("ok");
    assert!(matches!(play.step, Step::Stop(_)));
}

#[test]
fn text_is_refused_while_work_remains_but_goes_through_in_the_end() {
    let mut play = Play::new("[[rule]]\nuse = 'require_call'\nwhen = 'not called.submit'");
    play.say("Hm.")
        .is_told("made no tool call")
        .say("Hm.")
        .say("I cannot.");
    assert!(matches!(&play.step, Step::Say(reply) if reply.text == "I cannot."));
}

#[test]
fn a_runaway_expression_is_recorded_once_and_the_turn_goes_on() {
    let mut play = Play::new(
        "[[rule]]\nuse = 'result_hint'\ntext = '{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}x'",
    );
    assert_eq!(play.bash("a", "1").bash("b", "2").seen(), "2");
    assert_eq!(
        play.session
            .transcript()
            .interventions()
            .map(|done| done.effect)
            .collect::<Vec<_>>(),
        [Effect::Fault]
    );
}

#[test]
fn a_rule_can_address_one_agent_among_several() {
    let rules =
        harness("[[rule]]\nuse = 'prompt_note'\nwhen = \"agent == 'planner'\"\ntext = 'Plan.'");
    let is_addressed = |agent: &str| {
        Play::with(rules.clone(), |setup| setup.agent = agent.into())
            .session
            .view()
            .system
            .contains("Plan.")
    };
    assert_eq!(
        (is_addressed("planner"), is_addressed("worker")),
        (true, false)
    );
}

#[test]
fn a_value_of_another_form_passes_if_the_user_wrote_it_whole() {
    let rule = "[[rule]]\nuse = 'grounded_argument'\nargument = 'id'\npattern = '555-\\d+'\nother_forms = '^\\P{L}{5,}$'";
    let runs = |value: &str| {
        let request = "Change 555-01234 to +44 20 7946 0958 for B-17.";
        let mut play = Play::on_task(
            harness(rule),
            snaffle_core::Setup::new("", tools()),
            request,
        );
        play.call("get", json!({"id": value})).runs().is_some()
    };
    assert!(runs("+44 20 7946 0958") && runs("555-01234"));
    assert!(!runs("+44 20 7946 0000") && !runs("01234") && !runs("B-17"));
}
