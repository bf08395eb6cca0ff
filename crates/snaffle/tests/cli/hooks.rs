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
    let ran = project.run(&format!(
        "run --env dbbench --data data --limit 1 --harness h --show 1 --json --model {}",
        server.model
    ));
    (ran.json(), ran.stderr)
}

#[test]
fn hooks_share_state_across_layers_and_can_veto_or_rewrite() {
    let veto = "export function contract(c, state) { state.tools = c.tools.length; return {system: 'Hello'}; }
                export const skills = () => 'A tip.';
                export function realize(c, state) { if (c.args.answers[0] === '2') return {veto: `Not with ${state.tools} tools.`}; }";
    let (summary, shown) = play("", veto);
    assert!(
        summary["successes"] == 1 && shown.contains("Not with 2 tools."),
        "{shown}"
    );
    assert_eq!(summary["rules"].as_object().unwrap().len(), 3);
    assert_eq!(
        play(
            "",
            "export const realize = () => ({args: {answers: ['1']}});"
        )
        .0["tasks"][0]["steps"],
        1
    );
}

#[test]
fn a_hook_has_no_clock_randomness_files_or_network() {
    let hook = "export const realize = (c) => c.step === 1 && {veto: 'found: ' + [typeof Date, typeof Math.random, typeof performance, typeof fetch, typeof require, typeof std]};";
    assert!(
        play("", hook)
            .1
            .contains(&format!("found: {}", ["undefined"; 6].join(",")))
    );
}

#[test]
fn a_runaway_or_failing_hook_is_named_refuses_that_call_and_is_asked_about_the_next() {
    for body in [
        "for (;;) {}",
        "const text = 'a'.repeat(2e7); for (;;) text.indexOf('ab');",
        "const all = []; for (;;) all.push('x'.repeat(1e6) + all.length);",
        "const again = () => again() + 1; again();",
        "throw new Error('no');",
        "return {vto: 1};",
        "state.total = 1 + c.args.nothing;",
    ] {
        let (summary, shown) = play(
            "",
            &format!("export function realize(c, state) {{ if (c.step === 1) {{ {body} }} }}"),
        );
        assert_eq!(
            (&summary["tasks"][0]["steps"], &summary["successes"]),
            (&json!(2), &json!(1)),
            "{body}: {shown}"
        );
        assert!(
            shown.contains("hooks/mine.js, in realize"),
            "{body}: {shown}"
        );
    }
    let fails_then_vetoes =
        "export function realize(c) { if (c.step === 1) throw 1; return {veto: 'Asked again.'}; }";
    assert!(play("", fails_then_vetoes).1.contains("Asked again."));
    let fails_once = "export function realize(c) { if (c.step === 1) throw 1; }";
    assert_eq!(
        play("[hooks]\nfail_closed = true", fails_once).0["successes"],
        0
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
        assert!(
            ran.status == Some(1)
                && ran.stdout.contains("hooks/mine.js")
                && ran.stdout.contains(words),
            "{ran:?}"
        );
    }
}

#[test]
fn a_hooks_running_total_counts_the_calls_in_a_history_that_the_proxy_has_not_seen() {
    let project = Project::new();
    project.write("h/harness.toml", "format = 1");
    let hook = "export function realize({tool}, state) { if (tool && state.refunded) return {veto: 'Once.'}; state.refunded = true; }";
    project.write("h/hooks/once.js", hook);
    let server = Server::start(|_| {
        completion(json!({"tool_calls": [{"id": "b", "function": {"name": "refund"}}]}))
    });
    let messages = json!([
        {"role": "user", "content": "Refund me."},
        {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "refund", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "a", "content": "Refunded."},
    ]);
    project.write(
        "body.json",
        &json!({"messages": messages, "tools": [{"function": {"name": "refund"}}]}).to_string(),
    );
    let agent = "import os, urllib.request as web; print(web.urlopen(web.Request(os.environ['OPENAI_BASE_URL'] + '/chat/completions', open('body.json', 'rb').read())).read())";
    let ran = Ran::of(
        project
            .command(&format!(
                "wrap --harness h --model {} -- python3 -c",
                server.model
            ))
            .arg(agent),
    );
    assert!(
        ran.stdout.contains("Sorry") && ran.stderr.contains("Once."),
        "{ran:?}"
    );
}

#[test]
fn a_hooks_total_leaves_out_a_refused_reply_but_its_count_of_vetoes_stays() {
    let guard = "[[rule]]\nuse = 'guard'\nrequire = 'args.amount >= 80'";
    // The hook itself refuses the first reply, or the guard does after the hook has passed all of it.
    for (rules, cause) in [("", "Veto 1."), (guard, "requires that")] {
        let project = Project::new();
        project.write("h/harness.toml", &format!("format = 1\n{rules}"));
        let hook = "export function realize({args}, state) {
            const total = (state.refunded ?? 0) + args.amount;
            if (total > 150 && args.amount >= LEAST) return {veto: `Veto ${state.vetoes = (state.vetoes ?? 0) + 1}.`};
            state.refunded = total;
            return {args: {amount: args.amount, vetoes: state.vetoes ?? 0}};
        }";
        project.write(
            "h/hooks/total.js",
            &hook.replace("LEAST", if rules.is_empty() { "0" } else { "80" }),
        );
        let server = Server::start(|earlier| {
            let refund = |id, amount| json!({"id": id, "function": {"name": "refund", "arguments": {"amount": amount}}});
            let both = vec![refund("a", 90), refund("b", 70)];
            completion(
                json!({"tool_calls": if earlier == 0 { both } else { vec![refund("retry", 90)] }}),
            )
        });
        let body = json!({"messages": [{"role": "user", "content": "Refund me."}], "tools": [{"function": {"name": "refund"}}]});
        project.write("body.json", &body.to_string());
        let agent = "import os, urllib.request as web; print(web.urlopen(web.Request(os.environ['OPENAI_BASE_URL'] + '/chat/completions', open('body.json', 'rb').read())).read().decode())";
        let ran = Ran::of(
            project
                .command(&format!(
                    "wrap --harness h --model {} -- python3 -c",
                    server.model
                ))
                .arg(agent),
        );
        let handed = format!(r#"\"amount\":90,\"vetoes\":{}"#, u8::from(rules.is_empty()));
        assert!(
            ran.stderr.contains(cause)
                && ran.stdout.contains("retry")
                && ran.stdout.contains(&handed),
            "{ran:?}"
        );
    }
}
