use serde_json::json;
use snaffle_core::{Grant, Harness, Input, Reply, Step};

use crate::support::*;

fn runbook(check: &str, more: &str) -> String {
    format!(
        r#"[[rule]]
use = "runbook"
edits = "tool == 'edit'"
finish = "tool == 'submit'"
{more}
states = [
  {{ name = "work", instructions = "Do it.", next = [{{ to = "done", otherwise = "repair", checks = [{{ {check} }}] }}] }},
  {{ name = "repair", instructions = "Mend it.", max_visits = 2, exhausted = "quit", next = [{{ to = "work" }}] }},
  {{ name = "quit", instructions = "Own up.", final = true }},
  {{ name = "done", final = true }},
]
"#
    )
}

fn has_finished(play: &Play) -> bool {
    matches!(&play.step, Step::Say(reply) if reply.text == "Done.")
}

#[test]
fn finishing_needs_a_passing_check_that_is_newer_than_the_last_edit() {
    let mut play = Play::new(&runbook("command = 'make test'", ""));
    play.is_told("Do it.")
        .call("submit", json!({}))
        .is_told("`make test` must run");
    play.bash("echo make test", "make test")
        .say("Done.")
        .is_told("must run");
    play.bash("make test", "Error: 1 failed")
        .say("Done.")
        .is_told("`make test` failed. Runbook step `repair`: Mend it.");
    play.bash("make test", "ok")
        .call("edit", json!({}))
        .result("ok")
        .say("Done.")
        .is_told("must run");
    assert!(has_finished(play.bash("make test", "ok").say("Done.")));
}

#[test]
fn with_the_grant_the_harness_runs_the_check_through_the_agents_shell() {
    let mut play = Play::granted(&runbook("command = 'make test'", ""), Grant::Force);
    assert_eq!(
        play.say("Done.").runs().unwrap(),
        r#"bash {"command":"make test"}"#
    );
    assert!(has_finished(play.result("ok").say("Done.")));
}

#[test]
fn an_agent_that_only_insists_never_gets_its_finishing_call_through() {
    let mut play = Play::new(&runbook("command = 'make test'", ""));
    play.call("submit", json!({}))
        .call("submit", json!({}))
        .call("submit", json!({}));
    assert!(matches!(&play.step, Step::Say(reply) if reply.calls.is_empty()));
    assert!(
        play.session
            .cause_of_refusal()
            .unwrap()
            .contains("cannot finish yet")
    );
}

#[test]
fn spent_visits_and_the_deadline_both_lead_out() {
    let mut play = Play::new(&runbook("require = 'called.get'", ""));
    play.say("Done.")
        .is_told("Mend it.")
        .bash("a", "b")
        .say("Done.")
        .is_told("Mend it.")
        .bash("a", "b")
        .say("Done.")
        .is_told("Own up.");
    assert!(has_finished(play.say("Done.")));
    let mut late = Play::new(&runbook(
        "require = 'called.get'",
        "deadline = { steps = 2, to = 'quit' }",
    ));
    assert!(has_finished(
        late.bash("a", "b")
            .bash("c", "d")
            .is_told("Own up.")
            .say("Done.")
    ));
}

#[test]
fn a_checklist_is_put_once_and_a_review_must_pass() {
    assert!(has_finished(
        Play::new(&runbook("checklist = ['Docs updated']", ""))
            .say("Done.")
            .is_told("- Docs updated")
            .say("Done.")
    ));
    let reviewed = runbook("review = 'Is it whole?'", "");
    let mut play = Play::with(harness(&reviewed), |setup| setup.has_helper = true);
    assert!(
        matches!(&play.say("Done.").step, Step::Consult(question) if question.contains("Is it whole?"))
    );
    play.give(Input::Advice(Some(Reply::text("FAIL: no test"))))
        .is_told("no test")
        .bash("make", "ok")
        .say("Done.");
    assert!(has_finished(
        play.give(Input::Advice(Some(Reply::text("PASS"))))
    ));
    Play::new(&reviewed).say("Done.").is_told("no helper model");
}

#[test]
fn the_present_step_survives_compaction() {
    let mut play =
        Play::new(&(runbook("require = 'called.get'", "") + "[[rule]]\nuse = 'compact'"));
    play.say("Done.");
    (0..16).for_each(|turn| {
        drop(
            play.bash(&format!("cat {turn}"), &"words ".repeat(500))
                .seen(),
        )
    });
    let texts: Vec<String> = play
        .session
        .view()
        .messages
        .iter()
        .map(|message| message.to_text().into_owned())
        .collect();
    assert!(
        !texts.iter().any(|text| text.contains("cannot finish"))
            && texts.iter().any(|text| text.contains("Mend it."))
    );
}

#[test]
fn faults_of_the_graph_are_named_and_a_sound_one_is_drawn() {
    let states = "[{ name = 'a', next = [{ to = 'b' }, { to = 'z' }] }, { name = 'b' }, { name = 'c', final = true }]";
    let problems = Harness::from_manifest(&format!(
        "format = 1\n[[rule]]\nuse = 'runbook'\nstates = {states}"
    ))
    .unwrap_err()
    .to_string();
    for expected in [
        "there is no state `z`",
        "state `b` is a dead end",
        "state `c` is unreachable",
    ] {
        assert!(problems.contains(expected), "{problems}");
    }
    let (_, graph) = harness(&runbook("require = 'true'", ""))
        .runbook_graphs()
        .map(|(id, graph)| (id.len(), graph))
        .next()
        .unwrap();
    assert!(
        graph.starts_with("stateDiagram-v2") && graph.contains("s0 --> s1: a check fails"),
        "{graph}"
    );
}
