//! import, export, diagnose and replay.

use serde_json::{Value, json};

use crate::support::*;

pub const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data");

fn import(project: &Project, arguments: &[String]) -> Value {
    Ran::of(project.command("import --json").args(arguments)).json()
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
fn every_shared_file_imports_with_its_published_count_and_mean() {
    let (project, readme) = (
        Project::new(),
        std::fs::read_to_string(format!("{DATA}/trajectories/README.md")).unwrap(),
    );
    let imported = import(&project, &[format!("{DATA}/trajectories")]);
    assert_eq!(
        (
            &imported["episodes"],
            &imported["added"],
            &imported["damaged"]
        ),
        (&json!(3059), &json!(3059), &json!(0))
    );
    let (coding, others): (Vec<&Value>, _) = imported["files"]
        .as_array()
        .unwrap()
        .iter()
        .partition(|file| file["format"] == "mini-swe-agent");
    assert_eq!(
        (
            coding.len(),
            coding
                .iter()
                .filter(|file| file["mean_reward"] == 1.0)
                .count()
        ),
        (79, 48)
    );
    for file in others {
        let name = file["file"]
            .as_str()
            .unwrap()
            .rsplit('/')
            .next()
            .unwrap()
            .split(".json")
            .next()
            .unwrap();
        let published = format!(
            "{name}: {}, {:.2}",
            file["episodes"],
            file["mean_reward"].as_f64().unwrap()
        );
        assert!(readme.contains(&published), "{published}");
    }
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
fn general_leaves_successful_tau_runs_alone() {
    let project = Project::new();
    for domain in ["airline", "retail"] {
        import(
            &project,
            &[
                format!("{DATA}/trajectories/tau2/{domain}"),
                format!("--tools={DATA}/tau/{domain}/tools.json"),
            ],
        );
    }
    // Solo runs give the agent the user's tools too, and tau1's tools differ.
    import(
        &project,
        &["tau2/telecom", "tau1"].map(|folder| format!("{DATA}/trajectories/{folder}")),
    );
    let replayed = project.run("replay --harness general --json").json();
    let count = |row: &str| replayed[row]["successes"].as_u64().unwrap();
    println!(
        "an accepted call is changed or held in {} of {} successful runs",
        count("disturbed"),
        count("episodes")
    );
    assert!(
        count("episodes") > 300 && 100 * count("disturbed") <= count("episodes"),
        "{}",
        replayed["disturbed"]
    );
}

fn looping(task: usize) -> String {
    let call = json!({"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "sh", "arguments": "{}"}}]});
    let result = json!({"role": "tool", "tool_call_id": "a", "content": format!("Error: no such file 'f{task}'")});
    format!(
        "{}\r\n",
        json!({"id": task, "messages": [{"role": "user", "content": "=cmd()"}, call, result, call, result, call, result]})
    )
}

#[test]
fn a_damaged_line_is_named_the_rest_is_kept_and_a_second_import_adds_nothing() {
    let project = Project::new();
    project.write(
        "log.jsonl",
        &format!(
            "\u{feff}{{\"messages\": [\n{}\n{{\"what\": 1}}\n{}",
            looping(1),
            looping(2)
        ),
    );
    let ran = project.run("import log.jsonl --json");
    assert!(
        ran.json()["added"] == 2
            && ran.stderr.contains("log.jsonl, line 1: ")
            && ran.stderr.contains("line 4: "),
        "{ran:?}"
    );
    assert_eq!(project.run("import log.jsonl --json").json()["added"], 0);
}

#[test]
fn a_reward_may_be_a_number_a_boolean_or_a_number_in_quotes() {
    let project = Project::new();
    let line = |reward| {
        format!(
            "{}\n",
            json!({"reward": reward, "messages": [{"role": "user", "content": "Hi"}]})
        )
    };
    project.write(
        "log.jsonl",
        &[json!(0), json!(true), json!("0.5"), json!("NaN")]
            .map(line)
            .concat(),
    );
    assert_eq!(
        project.run("import log.jsonl --json").json()["files"][0]["mean_reward"],
        0.5
    );
}

#[test]
fn logs_without_a_score_are_diagnosed_and_give_an_observing_harness() {
    let project = Project::new();
    project.write("log.jsonl", &(0..5).map(looping).collect::<String>());
    project.run("import log.jsonl");
    let diagnosed = project.run("diagnose --suggest --out h --json").json();
    assert_eq!(
        (
            &diagnosed["groups"][0]["kind"],
            &diagnosed["groups"][0]["tasks"]
        ),
        (&json!("sh failed: no such file"), &json!(5))
    );
    let manifest = std::fs::read_to_string(project.path("h/harness.toml")).unwrap();
    assert_eq!(
        manifest.matches("[[rule]]").count(),
        manifest.matches("mode = \"observe\"").count()
    );
    assert_eq!(
        project.run("replay --harness h --json").json()["rules"]["repeated-failure"]["unscored"],
        5
    );
    assert!(
        project
            .run("export --format csv")
            .stdout
            .contains(",\"'=cmd()\"")
    );
}

#[test]
fn claude_code_and_codex_logs_survive_a_round_trip_through_atif() {
    let line =
        |kind: &str, message: Value| json!({"type": kind, "sessionId": "s", "message": message});
    let part = |block: Value| {
        line(
            "assistant",
            json!({"id": "m1", "role": "assistant", "model": "m", "content": [block], "usage": {"input_tokens": 4, "cache_read_input_tokens": 6}}),
        )
    };
    let claude = vec![
        json!({"type": "summary"}),
        line("user", json!({"role": "user", "content": "List."})),
        part(json!({"type": "text", "text": "Sure."})),
        part(json!({"type": "tool_use", "id": "t", "name": "sh", "input": {"c": "ls"}})),
        line(
            "user",
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "a"}]}),
        ),
    ];
    let item = |payload: Value| json!({"type": "response_item", "payload": payload});
    let codex = vec![
        json!({"type": "session_meta", "payload": {"id": "s"}}),
        item(
            json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "List."}]}),
        ),
        item(
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Sure."}]}),
        ),
        item(
            json!({"type": "function_call", "call_id": "t", "name": "sh", "arguments": "{\"c\": \"ls\"}"}),
        ),
        json!({"type": "event_msg", "payload": {"info": {"last_token_usage": {"input_tokens": 10, "cached_input_tokens": 6}}}}),
        item(json!({"type": "function_call_output", "call_id": "t", "output": "a"})),
    ];
    for (format, lines) in [("claude-code", claude), ("codex", codex)] {
        let project = Project::new();
        project.write(
            "log",
            &lines
                .iter()
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
        );
        assert_eq!(
            project.run("import log --json").json()["files"][0]["format"],
            format
        );
        project.run("export --out atif");
        project.run("--store second import atif");
        let steps = project.run("--store second export").json()["steps"].clone();
        assert_eq!(steps, project.run("export").json()["steps"]);
        assert_eq!(
            (&steps[1]["message"], &steps[1]["metrics"]["prompt_tokens"]),
            (&json!("Sure."), &json!(10))
        );
        assert_eq!(
            steps[1]["observation"]["results"],
            json!([{"source_call_id": "t", "content": "a"}])
        );
        assert_eq!(
            project.run("export --format otlp").json()["resourceSpans"][0]["scopeSpans"][0]["spans"]
                [2]["name"],
            "execute_tool sh"
        );
    }
}

#[test]
fn replay_counts_a_call_that_needs_a_removed_name_unless_the_digest_lists_it() {
    let turn = |id: usize, command: &str, result: &str| {
        let function = json!({"name": "sh", "arguments": json!({"command": command}).to_string()});
        [
            json!({"role": "assistant", "tool_calls": [{"id": id.to_string(), "function": function}]}),
            json!({"role": "tool", "tool_call_id": id.to_string(), "content": result}),
        ]
    };
    let mut messages = vec![json!({"role": "user", "content": "Tidy up."})];
    messages.extend(turn(
        0,
        "ls",
        &format!("src/early_file.py{}", " words".repeat(30)),
    ));
    messages.extend((1..20).flat_map(|id| turn(id, &format!("look {id}"), &"words ".repeat(300))));
    messages.extend(turn(20, "cat src/early_file.py", ""));
    let project = Project::new();
    project.write("log.jsonl", &json!({"messages": messages}).to_string());
    project.run("import log.jsonl");
    for (names, blind) in [(0, 1), (1000, 0)] {
        project.write(
            "h/harness.toml",
            &format!("format = 1\n[[rule]]\nuse = 'compact'\nnames = {names}"),
        );
        let printed = project.run("replay --harness h").stdout;
        assert!(
            printed.contains(&format!("{blind} of 21 calls use a name")),
            "{printed}"
        );
    }
}
