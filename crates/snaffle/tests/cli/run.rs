use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::{Project, Ran, Server, completion, right_answer};

const RUN: &str = "run --env dbbench --data data";

fn counts(summary: &Value) -> Value {
    json!([summary["episodes"], summary["successes"], summary["errors"]])
}

#[test]
fn json_is_one_document_even_with_episodes_shown() {
    let server = Server::start(|_| right_answer());
    let ran = Project::new().run(&format!(
        "{RUN} --model {} --limit 3 --trials 2 --show 1 --json",
        server.model
    ));
    let summary = ran.json();
    assert_eq!((ran.status, counts(&summary)), (Some(0), json!([6, 6, 0])));
    assert_eq!(
        (
            &summary["tokens"]["input"],
            &summary["families"]["read"]["successes"]
        ),
        (&json!(60), &json!(6))
    );
    assert!(ran.stderr.contains("commit_final_answer"), "{ran:?}");
}

#[test]
fn shop_needs_no_files() {
    let summary = Project::new()
        .run("run --env shop --seed 3 --model reference --json")
        .json();
    assert_eq!(
        (counts(&summary), &summary["wrong_writes"]),
        (json!([48, 48, 0]), &json!(0))
    );
}

#[test]
fn tasks_can_be_chosen_by_id_from_any_split() {
    let run =
        |ids: &str| Project::new().run(&format!("run --env shop --model reference --json {ids}"));
    let tasks = &run("--task test-3 --task train-7 --task test-3").json()["tasks"];
    assert_eq!(
        json!([tasks[0]["id"], tasks[1]["id"], tasks[2]]),
        json!(["train-7", "test-3", null])
    );
    assert!(
        run("--task nine")
            .stderr
            .contains("shop has no task `nine`")
    );
}

#[test]
fn controls_are_labelled() {
    let project = Project::new();
    for (control, solved) in [("reference", "4/4"), ("idle", "0/4")] {
        let ran = project.run(&format!("{RUN} --model {control}"));
        assert!(
            ran.stdout.contains("a control") && ran.stdout.contains(solved),
            "{ran:?}"
        );
    }
}

/// A run that has finished two episodes, and waits for ever on the third.
fn stalled_run(project: &Project) -> (Server, String, Child) {
    let server = Server::start(|earlier| if earlier == 2 { None } else { right_answer() });
    let arguments = format!("{RUN} --model {} --concurrency 1 --json", server.model);
    let child = project
        .command(&arguments)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    for _ in 0..3 {
        server
            .requests
            .recv_timeout(std::time::Duration::from_secs(120))
            .unwrap();
    }
    (server, arguments, child)
}

#[test]
fn a_killed_run_loses_no_finished_episode() {
    let project = Project::new();
    let (server, arguments, mut child) = stalled_run(&project);
    child.kill().unwrap();
    child.wait().unwrap();

    let summary = project.run(&arguments).json();
    assert_eq!(
        (counts(&summary), &summary["reused"]),
        (json!([4, 4, 0]), &json!(2))
    );
    // One request asks which model answers now, and two play the episodes that are left.
    assert_eq!(server.requests.try_iter().count(), 3);
}

#[cfg(unix)]
#[test]
fn ctrl_c_loses_no_finished_episode_and_says_how_to_resume() {
    let project = Project::new();
    let (_server, arguments, child) = stalled_run(&project);
    std::process::Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(String::from_utf8_lossy(&output.stderr).contains("the same command resumes"));

    let summary = project.run(&arguments).json();
    assert_eq!(
        (counts(&summary), &summary["reused"]),
        (json!([4, 4, 0]), &json!(2))
    );
}

#[test]
fn bad_input_gets_a_message_and_a_hint() {
    let project = Project::new();
    project.write("broken/harness.toml", "format = ");
    project.write("cut/dev.jsonl", "{\"description\"");
    project.write("cut/standard.jsonl", "");
    let server = Server::start(|_| {
        Some((
            404,
            json!({"error": {"message": "The model `mock` does not exist"}}),
        ))
    });
    // Bound but not listening: the port is ours, and refuses connections.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();

    for (arguments, expected) in [
        (
            format!("{RUN} --model idle --harness broken"),
            "harness.toml",
        ),
        (
            format!("{RUN} --model idle --harness missing"),
            "`missing` is neither",
        ),
        (
            format!("{RUN} --model idle --store data/dev.jsonl"),
            "cannot open the store",
        ),
        (
            format!("{RUN} --model reference --harness general"),
            "no harness",
        ),
        (
            "run --env dbbench --data cut --model idle".into(),
            "dev.jsonl:1: ",
        ),
        (
            "run --env chess --model idle".into(),
            "`chess` is not an environment",
        ),
        (format!("{RUN} --model gpt"), "`gpt` does not name a model"),
        (
            format!("{RUN} --model m@http://"),
            "base URL is not a valid",
        ),
        (
            format!("{RUN} --model local:./data"),
            "cannot load the model",
        ),
        (format!("{RUN} --model {}", server.model), "does not exist"),
        (format!("{RUN} --model {}/wrong", server.model), "404"),
        (
            format!("{RUN} --model m@http://{}/v1", closed.local_addr().unwrap()),
            "cannot be reached",
        ),
    ] {
        let ran = project.run(&arguments);
        assert_eq!(
            (ran.status, ran.stdout.as_str()),
            (Some(2), ""),
            "{arguments}: {ran:?}"
        );
        assert!(
            ran.stderr.contains(expected) && ran.stderr.contains("\nhint: "),
            "{arguments}: {ran:?}"
        );
    }
    for flag in [
        "--limit 0",
        "--concurrency 0",
        "--temperature NaN",
        "--grant all",
        "--split dev",
    ] {
        assert_eq!(
            project.run(&format!("{RUN} --model idle {flag}")).status,
            Some(2),
            "{flag}"
        );
    }
}

#[test]
fn a_senseless_setting_is_named_before_any_model_is_read() {
    let project = Project::new();
    let limits = ["lots", "0", "3.5"].map(|limit| ("SNAFFLE_MEMORY", limit));
    for (name, value) in limits.into_iter().chain([("SNAFFLE_AVX512", "yes")]) {
        let ran = Ran::of(
            project
                .command(&format!("{RUN} --model local:./data"))
                .env(name, value),
        );
        assert!(
            ran.status == Some(2) && ran.stderr.contains(&format!("{name} is \"{value}\"")),
            "{ran:?}"
        );
    }
}

#[test]
fn a_full_context_is_a_scored_outcome() {
    let server =
        Server::start(|_| Some((400, json!({"error": {"code": "context_length_exceeded"}}))));
    let summary = Project::new()
        .run(&format!("{RUN} --model {} --json", server.model))
        .json();
    assert_eq!(
        (counts(&summary), &summary["endings"]),
        (json!([4, 0, 0]), &json!({"context_full": 4}))
    );
}

#[test]
fn a_runaway_query_is_an_error_for_the_model_and_the_episode_goes_on() {
    let server = Server::start(|earlier| {
        let query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT COUNT(*) FROM n";
        let call = json!({"function": {"name": "execute_sql", "arguments": {"query": query}}});
        if earlier == 0 {
            completion(json!({"tool_calls": [call]}))
        } else {
            right_answer()
        }
    });
    let ran = Project::new().run(&format!(
        "{RUN} --model {} --limit 1 --show 1",
        server.model
    ));
    assert!(
        ran.stdout.contains("3024 (HY000)") && ran.stdout.contains("2 steps): solved"),
        "{ran:?}"
    );
}

#[test]
fn a_server_on_this_machine_is_not_reached_through_a_proxy() {
    let (project, server, proxy) = (
        Project::new(),
        Server::start(|_| right_answer()),
        Server::start(|_| Some((403, json!({})))),
    );
    let mut command = project.command(&format!("{RUN} --model {} --json", server.model));
    command
        .env_remove("NO_PROXY")
        .env_remove("no_proxy")
        .env("HTTP_PROXY", proxy.model.trim_start_matches("mock@"));
    assert_eq!(counts(&Ran::of(&mut command).json()), json!([4, 4, 0]));
}

#[test]
fn a_silent_server_is_an_error_and_not_a_hang() {
    let (project, server) = (Project::new(), Server::start(|_| None));
    let ran = Ran::of(
        project
            .command(&format!("{RUN} --model {} --json", server.model))
            .env("SNAFFLE_TIMEOUT", "1"),
    );
    assert_eq!(counts(&ran.json()), json!([4, 0, 4]));
    assert!(ran.stderr.contains("did not answer in time"), "{ran:?}");
}

#[test]
fn the_key_is_sent_but_neither_shown_nor_stored() {
    const KEY: &str = "made-up-key-123";
    let project = Project::new();
    let server =
        Server::start(|_| Some((400, json!({"error": format!("Bad request from {KEY}")}))));
    let mut command = project.command(&format!("{RUN} --model {} --show 4", server.model));
    let ran = Ran::of(
        command
            .env("SNAFFLE_API_KEY", KEY)
            .env("OPENAI_API_KEY", "second-choice"),
    );
    assert_eq!(server.requests.try_recv().unwrap(), format!("Bearer {KEY}"));
    assert!(
        ran.stderr.contains("[hidden]") && !format!("{ran:?}").contains(KEY),
        "{ran:?}"
    );
    for file in std::fs::read_dir(project.path(".snaffle")).unwrap() {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).contains(KEY)
        );
    }
}

#[test]
fn shown_episodes_are_short_and_cannot_drive_the_terminal() {
    let server = Server::start(|earlier| match earlier {
        0 => completion(json!({"content": format!("\u{1b}[2J{}", "long ".repeat(500))})),
        _ => right_answer(),
    });
    let ran = Project::new().run(&format!(
        "{RUN} --model {} --limit 1 --show 1",
        server.model
    ));
    assert!(
        ran.stdout.contains("2 steps): solved") && ran.stdout.contains(r"\u{1b}[2J"),
        "{ran:?}"
    );
    assert!(!ran.stdout.contains('\u{1b}') && ran.stdout.lines().all(|line| line.len() < 400));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = Ran::of(
        Project::new()
            .command(&format!("{RUN} --model reference"))
            .stdout(writer),
    );
    assert_eq!((ran.status, ran.stderr.as_str()), (Some(0), ""));
}
