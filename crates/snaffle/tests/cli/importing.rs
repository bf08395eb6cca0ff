//! Logs read truly: sessions that grow, branch and are copied, and each format. The logs here are invented.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::*;

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn exported(project: &Project) -> Vec<Value> {
    project
        .run("export")
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn input_tokens(project: &Project) -> u64 {
    exported(project)
        .iter()
        .map(|run| {
            run["final_metrics"]["total_prompt_tokens"]
                .as_u64()
                .unwrap()
        })
        .sum()
}

/// A line of Claude Code's. The user speaks on odd numbers, and each reply costs 100 tokens.
fn claude(session: &str, number: u32, parent: u32) -> Value {
    let reply = json!({"id": format!("msg{number}"), "role": "assistant", "content": [{"type": "text", "text": format!("reply {number}")}], "usage": {"input_tokens": 100}});
    let message = if number % 2 == 1 {
        json!({"role": "user", "content": format!("request {number}")})
    } else {
        reply
    };
    let parent = (parent > 0).then(|| format!("{session}{parent}"));
    json!({"type": message["role"], "sessionId": session, "uuid": format!("{session}{number}"), "parentUuid": parent, "message": message})
}

fn claude_session(session: &str, length: u32) -> Vec<Value> {
    (1..=length)
        .map(|number| claude(session, number, number - 1))
        .collect()
}

#[test]
fn a_session_that_has_grown_is_one_episode_and_an_old_copy_does_not_shrink_it() {
    let project = Project::new();
    for length in [2, 4, 6] {
        project.write("s.jsonl", &lines(&claude_session("s", length)));
        let imported = project.run("import s.jsonl --json").json();
        assert_eq!(
            (&imported["added"], &imported["updated"]),
            (&json!(u8::from(length == 2)), &json!(u8::from(length > 2)))
        );
    }
    project.write("backup.jsonl", &lines(&claude_session("s", 4)));
    project.run("import backup.jsonl");
    assert_eq!((exported(&project).len(), input_tokens(&project)), (1, 300));
}

#[test]
fn a_run_that_is_saved_after_every_step_is_one_episode() {
    let project = Project::new();
    let mut messages = vec![json!({"role": "user", "content": "Go."})];
    for step in 0..3 {
        messages.push(json!({"role": "assistant", "content": format!("Step {step}.")}));
        project.write("run.json", &json!({"messages": messages}).to_string());
        project.run("import run.json");
    }
    assert_eq!(
        exported(&project)
            .iter()
            .map(|run| run["final_metrics"]["total_steps"].clone())
            .collect::<Vec<_>>(),
        [4]
    );
}

#[test]
fn a_fork_pays_for_its_own_turns_whichever_is_imported_first() {
    for order in [["a.jsonl", "b.jsonl"], ["b.jsonl", "a.jsonl"]] {
        let project = Project::new();
        project.write("a.jsonl", &lines(&claude_session("a", 6)));
        project.write(
            "b.jsonl",
            &lines(
                &[
                    claude_session("b", 4),
                    vec![claude("b", 11, 4), claude("b", 12, 11)],
                ]
                .concat(),
            ),
        );
        for file in order.iter().cycle().take(4) {
            project.run(&format!("import {file}"));
        }
        assert_eq!((exported(&project).len(), input_tokens(&project)), (2, 400));
    }
}

#[test]
fn a_rewind_after_an_import_leaves_two_branches_and_each_reply_once() {
    let project = Project::new();
    let mut log = claude_session("s", 4);
    for added in [vec![], vec![claude("s", 11, 2), claude("s", 12, 11)]] {
        log.extend(added);
        project.write("s.jsonl", &lines(&log));
        project.run("import s.jsonl");
    }
    let runs: Vec<String> = exported(&project).iter().map(Value::to_string).collect();
    assert_eq!(
        runs.iter()
            .map(|run| (run.contains("reply 4"), run.contains("reply 12")))
            .collect::<Vec<_>>(),
        [(false, true), (true, false)]
    );
    assert_eq!(input_tokens(&project), 300);
}

#[test]
fn results_of_parallel_calls_are_no_branches() {
    let part = |id: &str, parent: &str| {
        let message = json!({"id": "m", "role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "sh", "input": {}}]});
        json!({"type": "assistant", "sessionId": "s", "uuid": id, "parentUuid": parent, "message": message})
    };
    let result = |id: &str, call: &str| {
        let message = json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": call, "content": id}]});
        json!({"type": "user", "sessionId": "s", "uuid": id, "parentUuid": call, "message": message})
    };
    let project = Project::new();
    project.write(
        "s.jsonl",
        &lines(&[
            claude("s", 1, 0),
            part("a", "s1"),
            part("b", "a"),
            result("s3", "b"),
            result("s5", "a"),
            claude("s", 6, 3),
        ]),
    );
    project.run("import s.jsonl");
    let [run] = &exported(&project)[..] else {
        panic!("not one episode")
    };
    assert_eq!(
        run["steps"][1]["observation"]["results"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn a_codex_fork_and_a_rollback_count_each_reply_once() {
    let item = |role: &str, text: &str| json!({"type": "response_item", "payload": {"type": "message", "role": role, "content": [{"type": "output_text", "text": text}]}});
    let count = |total: u32| json!({"type": "event_msg", "payload": {"type": "token_count", "info": {"last_token_usage": {"input_tokens": 100}, "total_token_usage": {"input_tokens": total}}}});
    let turn = |text: &str, total| {
        vec![
            item("user", text),
            item("assistant", &format!("did {text}")),
            count(total),
            count(total),
        ]
    };
    let meta = |payload: Value| vec![json!({"type": "session_meta", "payload": payload})];
    let undo = vec![
        json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}),
    ];
    let project = Project::new();
    project.write(
        "l/a.jsonl",
        &lines(
            &[
                meta(json!({"id": "a"})),
                turn("one", 100),
                turn("two", 200),
                undo,
                turn("three", 300),
            ]
            .concat(),
        ),
    );
    project.write(
        "l/b.jsonl",
        &lines(
            &[
                meta(json!({"id": "b", "forked_from_id": "a"})),
                turn("one", 100),
                turn("four", 200),
            ]
            .concat(),
        ),
    );
    project.write(
        "l/c.jsonl",
        &lines(&[meta(json!({"id": "c"})), turn("one", 100)].concat()),
    );
    project.run("import l");
    assert_eq!((exported(&project).len(), input_tokens(&project)), (4, 500));
    assert!(
        !exported(&project)
            .iter()
            .map(Value::to_string)
            .any(|run| run.contains("did two") && run.contains("did three"))
    );
}

/// pi's log of a session that reads 4,000 bytes in each of 24 turns, and compacts after every fourth.
fn compacting_session() -> Vec<Value> {
    let message = |message: Value| json!({"type": "message", "message": message});
    let mut log = vec![
        json!({"type": "session", "id": "s"}),
        message(json!({"role": "user", "content": "Read."})),
    ];
    for turn in 0..24 {
        let call = json!({"type": "toolCall", "id": format!("c{turn}"), "name": "read", "arguments": {"page": turn}});
        log.push(message(
            json!({"role": "assistant", "content": [call], "usage": {"input": 9000 + 1300 * (turn % 4)}}),
        ));
        log.push(message(
            json!({"role": "toolResult", "toolCallId": format!("c{turn}"), "content": "a b ".repeat(1000)}),
        ));
        if turn % 4 == 3 {
            log.push(json!({"type": "compaction", "summary": "Pages were read."}));
        }
    }
    log
}

#[test]
fn replay_saves_nothing_of_a_fixed_prompt_or_of_what_the_agent_compacted_itself() {
    let project = Project::new();
    project.write("s.jsonl", &lines(&compacting_session()));
    project.run("import s.jsonl");
    project.run("export --out atif");
    project.run("--store second import atif");
    for store in [".snaffle", "second"] {
        let cost = project
            .run(&format!("--store {store} replay --harness lean --json"))
            .json()["cost"]
            .clone();
        let number = |path: &str| cost.pointer(path).and_then(Value::as_f64).unwrap();
        assert_eq!(number("/before/usage/input"), input_tokens(&project) as f64);
        assert!(
            (number("/fit/rebuilt") / number("/fit/logged") - 1.0).abs() < 0.02,
            "{cost}"
        );
        assert!(number("/after/usage/input") >= 24.0 * 8900.0, "{cost}");
    }
}

#[test]
fn each_format_keeps_its_request_its_call_and_its_result() {
    let arguments = json!({"path": "ARGUMENT"});
    let user = json!({"role": "user", "content": "REQUEST"});
    let parts = |role: &str, part: Value| json!({"role": role, "parts": [part]});
    let response = json!({"functionResponse": {"name": "open", "response": {"output": "RESULT"}}});
    let gemini = [
        parts("user", json!({"text": "REQUEST"})),
        parts(
            "model",
            json!({"functionCall": {"name": "open", "args": arguments}}),
        ),
        parts("user", response.clone()),
    ];
    let qwen = |(number, kind): (usize, &str)| json!({"uuid": number.to_string(), "sessionId": "s", "type": kind, "message": gemini[number]});
    let cli_user = json!({"id": "1", "type": "user", "content": [{"text": "REQUEST"}]});
    let cli_reply = json!({"id": "2", "type": "gemini", "content": "", "toolCalls": [{"id": "c", "name": "open", "args": arguments, "result": [response]}]});
    let spoken = [
        parts("user", json!({"type": "text", "content": "REQUEST"})),
        parts(
            "assistant",
            json!({"type": "tool_call", "id": "c", "name": "open", "arguments": arguments}),
        ),
        parts(
            "tool",
            json!({"type": "tool_call_response", "id": "c", "response": "RESULT"}),
        ),
    ];
    let span = |time: u32, input: &[Value], output: &Value| {
        let attribute = |key: &str, value: Value| json!({"key": key, "value": {"stringValue": value.to_string()}});
        json!({"traceId": "t", "startTimeUnixNano": time.to_string(), "attributes": [attribute("gen_ai.input.messages", json!(input)), attribute("gen_ai.output.messages", json!([output]))]})
    };
    let spans = [
        span(
            10,
            &spoken,
            &parts("assistant", json!({"type": "text", "content": "Done."})),
        ),
        span(9, &spoken[..1], &spoken[1]),
    ];
    let class = |name: &str, kwargs: Value| json!({"lc": 1, "type": "constructor", "id": ["langchain", name], "kwargs": kwargs});
    let lang_call = json!([{"id": "c", "name": "open", "args": arguments}]);
    let logs = [
        (
            "chat",
            vec![
                json!({"messages": [user, {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "open", "input": arguments}]}, {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "RESULT"}]}]}),
            ],
        ),
        (
            "chat",
            vec![
                json!({"messages": [user, {"role": "assistant", "function_call": {"name": "open", "arguments": arguments.to_string()}}, {"role": "function", "name": "open", "content": "RESULT"}]}),
            ],
        ),
        (
            "chat",
            vec![
                json!([{"type": "human", "data": {"content": "REQUEST"}}, {"type": "ai", "data": {"content": "", "tool_calls": lang_call}}, {"type": "tool", "data": {"tool_call_id": "c", "content": "RESULT"}}]),
            ],
        ),
        (
            "chat",
            vec![
                json!({"messages": [class("HumanMessage", json!({"content": "REQUEST"})), class("AIMessage", json!({"content": "", "tool_calls": lang_call})), class("ToolMessage", json!({"tool_call_id": "c", "content": "RESULT"}))]}),
            ],
        ),
        (
            "chat",
            vec![
                json!({"input": [user, {"type": "function_call", "call_id": "c", "name": "open", "arguments": arguments.to_string()}, {"type": "function_call_output", "call_id": "c", "output": "RESULT"}]}),
            ],
        ),
        ("chat", vec![json!({"contents": gemini})]),
        (
            "qwen-code",
            ["user", "assistant", "tool_result"]
                .into_iter()
                .enumerate()
                .map(qwen)
                .collect(),
        ),
        (
            "gemini-cli",
            vec![json!({"sessionId": "s", "projectHash": "p", "messages": [cli_user, cli_reply]})],
        ),
        (
            "gemini-cli",
            vec![
                json!({"sessionId": "s", "projectHash": "p"}),
                cli_user.clone(),
                json!({"id": "2", "type": "gemini", "content": ""}),
                cli_reply.clone(),
                json!({"$set": {"lastUpdated": "now"}}),
            ],
        ),
        (
            "opencode",
            vec![
                json!({"info": {"id": "s"}, "messages": [{"info": {"id": "1", "role": "user"}, "parts": [{"type": "text", "text": "REQUEST"}]}, {"info": {"id": "2", "role": "assistant"}, "parts": [{"type": "tool", "tool": "open", "callID": "c", "state": {"input": arguments, "output": "RESULT"}}]}]}),
            ],
        ),
        (
            "opentelemetry",
            vec![json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})],
        ),
    ];
    for (format, log) in logs {
        let project = Project::new();
        project.write("log", &lines(&log));
        let ran = project.run("import log --json");
        assert_eq!(
            (
                &ran.json()["files"][0]["format"],
                &ran.json()["episodes"],
                ran.stderr.as_str()
            ),
            (&json!(format), &json!(1), ""),
            "{log:?}"
        );
        let steps = exported(&project)[0]["steps"].clone();
        let kept = (
            &steps[0]["message"],
            &steps[1]["tool_calls"][0]["arguments"],
            &steps[1]["observation"]["results"][0]["content"],
        );
        assert_eq!(
            kept,
            (&json!("REQUEST"), &arguments, &json!("RESULT")),
            "{log:?}"
        );
    }
}

#[test]
fn a_harbor_job_gives_each_trial_its_task_and_reward() {
    let project = Project::new();
    let trajectory = json!({"schema_version": "ATIF-v1.8", "agent": {}, "steps": [{"source": "user", "message": "Go."}, {"source": "agent", "message": "Done."}]});
    for file in ["config.json", "result.json", "sort__a/config.json"] {
        project.write(&format!("job/{file}"), "{}");
    }
    for trial in ["sort__a", "sort__b"] {
        project.write(
            &format!("job/{trial}/agent/trajectory.json"),
            &trajectory.to_string(),
        );
    }
    project.write(
        "job/sort__a/result.json",
        &json!({"task_name": "sort", "verifier_result": {"rewards": {"reward": 1}}}).to_string(),
    );
    project.write("job/sort__b/verifier/reward.txt", "0\r\n");
    assert_eq!(project.run("import job --json").json()["damaged"], 0);
    let scores: Vec<Value> = exported(&project)
        .iter()
        .map(|run| json!([run["extra"]["task"], run["extra"]["reward"]]))
        .collect();
    assert_eq!(scores, [json!(["sort", 1.0]), json!(["sort", 0.0])]);
}

fn chat(score: u32) -> Value {
    json!({"id": "t", "score": score, "messages": [{"role": "user", "content": "Grüß dich."}, {"role": "assistant", "content": "Hi."}]})
}

#[test]
fn identical_trials_stay_apart_and_are_not_added_again() {
    let project = Project::new();
    project.write("log.jsonl", &lines(&[chat(0), chat(0), chat(0)]));
    assert_eq!(
        project.run("import log.jsonl ./log.jsonl --json").json()["added"],
        3
    );
    assert_eq!(project.run("import log.jsonl --json").json()["added"], 0);
}

#[test]
fn scores_on_another_scale_are_left_out_until_the_scale_is_given() {
    let project = Project::new();
    project.write("log.jsonl", &lines(&[1, 3, 5].map(chat)));
    assert!(
        project
            .run("import log.jsonl")
            .stderr
            .contains("--score-range")
    );
    assert_eq!(project.run("diagnose --json").json()["unscored"], 3);
    project.run("import log.jsonl --score-range 1,5");
    assert_eq!(
        exported(&project)
            .iter()
            .map(|run| run["extra"]["reward"].clone())
            .collect::<Vec<_>>(),
        [0.0, 0.5, 1.0]
    );
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_does_not_stop_its_folder() {
    let project = Project::new();
    let wide: Vec<u8> = format!("\u{feff}{}\r\n", chat(1))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let bad = [
        ("empty.jsonl", ""),
        ("none.json", "{\"messages\": []}"),
        (
            "role.jsonl",
            "{\"messages\": [{\"role\": \"narrator\", \"content\": \"x\"}]}",
        ),
        ("settings.json", "{\"type\": \"module\"}"),
        ("spans.json", "{\"resourceSpans\": []}"),
    ];
    for (name, text) in bad {
        project.write(&format!("logs/{name}"), text);
    }
    std::fs::write(
        project.path("logs/latin.jsonl"),
        b"{\"messages\": [{\"role\": \"user\", \"content\": \"Gr\xfc\xdf\"}]}",
    )
    .unwrap();
    std::fs::write(project.path("logs/wide.jsonl"), wide).unwrap();
    let ran = project.run("import logs --json");
    assert_eq!(
        (&ran.json()["episodes"], &ran.json()["damaged"]),
        (&json!(1), &json!(6)),
        "{ran:?}"
    );
    assert!(
        bad.iter().all(|(name, _)| ran.stderr.contains(name))
            && ran.stderr.contains("latin.jsonl, line 1"),
        "{ran:?}"
    );
    assert_eq!(exported(&project)[0]["steps"][0]["message"], "Grüß dich.");
}

#[test]
fn with_no_argument_it_offers_only_this_projects_logs() {
    let project = Project::new();
    let here = project.path("").canonicalize().unwrap();
    for (id, folder) in [("ours", here.to_str().unwrap()), ("theirs", "/elsewhere")] {
        let request = json!({"type": "response_item", "payload": {"type": "message", "role": "user", "content": id}});
        let log = [
            json!({"type": "session_meta", "payload": {"id": id, "cwd": folder}}),
            request,
        ];
        project.write(&format!("home/.codex/sessions/1/{id}.jsonl"), &lines(&log));
    }
    let import = |arguments: &str| {
        Ran::of(
            project
                .command(arguments)
                .env_clear()
                .env("HOME", project.path("home")),
        )
    };
    assert!(import("import").stderr.contains("Codex: 1 log") && !project.path(".snaffle").exists());
    assert_eq!(import("import --yes --json").json()["episodes"], 1);
    assert_eq!(exported(&project)[0]["extra"]["task"], "ours");
}

#[test]
fn commands_that_read_change_nothing_in_a_store_that_is_read_only() {
    let project = Project::new();
    project.write("log.jsonl", &lines(&[chat(0), chat(1)]));
    project.run("import log.jsonl");
    std::fs::remove_file(project.path(".snaffle/.gitignore")).unwrap();
    let database = project.path(".snaffle/snaffle.db");
    let before = std::fs::read(&database).unwrap();
    let allow = |path: &std::path::Path, mode| {
        std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap()
    };
    allow(&database, 0o400);
    allow(&project.path(".snaffle"), 0o500);
    for command in [
        "diagnose --suggest",
        "replay --harness general",
        "export",
        "report --out report.html",
    ] {
        let ran = project.run(command);
        assert_eq!(ran.status, Some(0), "{ran:?}");
    }
    allow(&project.path(".snaffle"), 0o700);
    assert!(
        std::fs::read(&database).unwrap() == before
            && project.path(".snaffle").read_dir().unwrap().count() == 1
    );
}

#[test]
fn check_names_the_files_that_it_would_ignore_and_takes_an_ordinary_pattern() {
    let project = Project::new();
    project.write(
        "h/harness.toml",
        "format = 1\n[[rule]]\nuse = 'capture'\npattern = '(?<word>\\w{1,100})'",
    );
    project.write(
        "h/skills/b/SKILL.md",
        "---\nname: b\ndescription: b\n---\nb\n",
    );
    for file in [
        "README.md",
        "hooks/cap.ts",
        "skills/a/skill.md",
        "skills/b/notes.md",
    ] {
        project.write(&format!("h/{file}"), "");
    }
    let ignored = project.run("check h --json").json()["ignored"].clone();
    assert_eq!(
        ignored
            .as_array()
            .unwrap()
            .iter()
            .map(|file| file["file"].clone())
            .collect::<Vec<_>>(),
        ["hooks/cap.ts", "skills/a/skill.md"]
    );
}
