use serde_json::{Value, json};

use crate::support::*;

/// Plays one task whose right answer is 1, with a model that answers 2 and then 1.
fn play(manifest: &str, hook: &str) -> (Value, String) {
    let project = Project::new();
    project.write("h/harness.toml", &format!("format = 1\n{manifest}"));
    project.write("h/hooks/mine.js", hook);
    let server = Server::start(|earlier| match earlier {
        0 => completion(
            json!({"tool_calls": [{"id": "a", "function": {"name": "commit_final_answer", "arguments": r#"{"answers": ["2"]}"#}}]}),
        ),
        _ => right_answer(),
    });
    let ran = project
        .run(&format!("run --env dbbench --data data --limit 1 --harness h --show 1 --json --model {}", server.model));
    (ran.json(), ran.stderr)
}

#[test]
fn hooks_share_state_across_layers_and_can_veto_or_rewrite() {
    let veto = "export function contract(c, state) { state.tools = c.tools.length; return {system: 'Hello'}; }
                export const skills = () => 'A tip.';
                export function realize(c, state) { if (c.args.answers[0] === '2') return {veto: `Not with ${state.tools} tools.`}; }";
    let (summary, shown) = play("", veto);
    assert!(summary["successes"] == 1 && shown.contains("Not with 2 tools."), "{shown}");
    assert_eq!(summary["rules"].as_object().unwrap().len(), 3);
    assert_eq!(play("", "export const realize = () => ({args: {answers: ['1']}});").0["tasks"][0]["steps"], 1);
}

#[test]
fn a_hook_has_no_clock_randomness_files_or_network() {
    let hook = "export const realize = (c) => c.step === 1 && {veto: 'found: ' + [typeof Date, typeof Math.random, typeof performance, typeof fetch, typeof require, typeof std]};";
    assert!(play("", hook).1.contains(&format!("found: {}", ["undefined"; 6].join(","))));
}

#[test]
fn a_runaway_or_failing_hook_is_named_and_the_turn_goes_on_unless_it_must_fail_closed() {
    for body in [
        "for (;;) {}",
        "const text = 'a'.repeat(2e7); for (;;) text.indexOf('ab');",
        "const all = []; for (;;) all.push('x'.repeat(1e6) + all.length);",
        "const again = () => again() + 1; again();",
        "throw new Error('no');",
        "return {vto: 1};",
    ] {
        let (summary, shown) = play("", &format!("export function realize() {{ {body} }}"));
        assert!(summary["tasks"][0]["steps"] == 1 && shown.contains("hooks/mine.js, in realize"), "{body}: {shown}");
    }
    assert_eq!(
        play("[hooks]\nfail_closed = true", "export function realize() { throw 1; }").0["endings"]["out_of_steps"],
        1
    );
}

#[test]
fn check_loads_hooks() {
    let project = Project::new();
    project.write("h/harness.toml", "format = 1");
    for (source, words) in [
        ("\nexport function realize( {", "line 2"),
        ("export const other = () => 1;", "exports none"),
        ("import 'fs';", "fs"),
        ("for (;;) {}", ""),
    ] {
        project.write("h/hooks/mine.js", source);
        let ran = project.run("check h");
        assert!(ran.status == Some(1) && ran.stdout.contains("hooks/mine.js") && ran.stdout.contains(words), "{ran:?}");
    }
}
