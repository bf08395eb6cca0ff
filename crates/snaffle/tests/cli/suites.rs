//! Suite files, with shell scripts as agents and proposers.

use serde_json::json;

use crate::support::*;

fn suite(project: &Project, script: &str, more: &str) {
    project.write("agent/run.sh", script);
    project.write(
        "suite.toml",
        &format!("command = ['sh', 'agent/run.sh']\ntasks = 'tasks.jsonl'\n{more}"),
    );
    let task = |number: usize| {
        format!(
            "{}\n",
            json!({"id": number, "split": (["train", "confirm", "test"][number % 3]), "reference_replies": ["x"]})
        )
    };
    project.write("tasks.jsonl", &(0..42).map(task).collect::<String>());
}

#[test]
fn the_agent_gets_its_task_and_a_proxy_but_no_reference_and_no_key() {
    let project = Project::new();
    suite(
        &project,
        r#"echo "$(cat) $OPENAI_BASE_URL $ANTHROPIC_BASE_URL $OPENAI_API_KEY $SNAFFLE_API_KEY" > seen; echo noise; echo '{"reward": 1}'"#,
        "",
    );
    let ran = Ran::of(
        project
            .command("run --env suite.toml --model idle --limit 1 --json")
            .env("OPENAI_API_KEY", "real")
            .env("SNAFFLE_API_KEY", "real"),
    );
    assert_eq!(ran.json()["successes"], 1, "{ran:?}");
    let seen = std::fs::read_to_string(project.path("seen")).unwrap();
    assert!(
        seen.contains(r#""split":"test"} http://127.0.0.1:"#) && !seen.contains("real"),
        "{seen}"
    );
}

#[test]
fn an_agent_that_never_uses_its_proxy_draws_a_warning() {
    let project = Project::new();
    suite(&project, r#"echo '{"reward": 0}'"#, "");
    for command in ["run", "evolve --budget 8"] {
        let ran = project.run(&format!(
            "{command} --env suite.toml --model idle --limit 2"
        ));
        assert!(
            ran.stderr.contains("took no turn through Snaffle"),
            "{ran:?}"
        );
    }
    assert!(
        !project
            .run("run --env shop --model idle --limit 2")
            .stderr
            .contains("took no turn")
    );
}

#[test]
fn a_crash_and_a_time_out_are_failures_and_no_process_is_left() {
    let project = Project::new();
    suite(&project, "echo boom >&2; exit 3", "");
    let ran = project.run("run --env suite.toml --model idle --limit 2 --json");
    assert!(
        ran.json()["errors"] == 0
            && ran.json()["endings"]["crashed"] == 2
            && ran.stderr.contains("boom"),
        "{ran:?}"
    );

    suite(
        &project,
        "(setsid sh -c 'while :; do echo x >> beat; sleep 0.05; done' || :) & sleep 600",
        "timeout = 1",
    );
    let summary = project
        .run("run --env suite.toml --model idle --limit 1 --json")
        .json();
    assert_eq!(
        (&summary["errors"], &summary["endings"]["timed_out"]),
        (&json!(0), &json!(1))
    );
    let beats = || {
        std::fs::read(project.path("beat"))
            .unwrap_or_default()
            .len()
    };
    let before = beats();
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert_eq!(beats(), before);
}

#[test]
fn a_bad_suite_or_tasks_file_is_named_with_its_line() {
    let project = Project::new();
    suite(&project, r#"echo '{"reward": 1}'"#, "");
    for (tasks, words) in [
        (
            "{\"id\": 1}\n\n{\"id\": 1}",
            "tasks.jsonl:3: the id `1` is used twice",
        ),
        (
            "{\"id\": 1}\n{\"id\": 2,",
            "tasks.jsonl:2: this is not JSON",
        ),
        ("{\"id\": 1, \"split\": \"eval\"}", "`eval` is not a split"),
        ("{}", "tasks.jsonl:1: the task has no `id`"),
        ("", "there are no tasks"),
    ] {
        project.write("tasks.jsonl", tasks);
        let ran = project.run("run --env suite.toml --model idle");
        assert!(
            ran.status == Some(2) && ran.stderr.contains(words),
            "{ran:?}"
        );
    }
    project.write(
        "tasks.jsonl",
        "\u{feff}{\"id\": 1}\r\n\r\n{\"id\": \"b\"}\r\n",
    );
    assert_eq!(
        project
            .run("run --env suite.toml --model idle --split all --json")
            .json()["successes"],
        2
    );
    project.write(
        "suite.toml",
        "command = ['no-such-program']\ntasks = 'tasks.jsonl'",
    );
    let ran = project.run("run --env suite.toml --model idle --split all");
    assert!(
        ran.status == Some(2) && ran.stderr.contains("cannot start `no-such-program`"),
        "{ran:?}"
    );
}

#[test]
fn a_command_proposer_edits_only_the_harness_and_under_bubblewrap_reads_no_tasks() {
    let project = Project::new();
    suite(&project, r#"echo '{"reward": 0}'"#, "");
    let (tasks, store) = (
        project.path("tasks.jsonl"),
        project.path(".snaffle/snaffle.db"),
    );
    let (tasks, store) = (tasks.display(), store.display());
    let script = format!(
        "set -e; test -s INSTRUCTIONS.md -a -s harness.schema.json -a -s handbook/harness/SKILL.md; ./snaffle check harness
         echo '# mine' >> harness/harness.toml; mkdir harness/hooks; ln -s {tasks} harness/hooks/leak.js
         echo read $(cat {tasks} {store} | wc -c)"
    );
    project.write("propose.sh", &script);
    let ran = Ran::of(
        project
            .command("evolve --env suite.toml --model idle --out out --no-test --no-references --budget 20 --json")
            .args(["--proposer", "command:sh propose.sh"]),
    );
    let trial = &ran.json()["search"]["trials"][0];
    assert!(
        trial["reason"]
            .as_str()
            .unwrap()
            .contains("fewer than 2 tasks"),
        "{ran:?}"
    );
    assert_eq!(trial["title"], "read 0", "{ran:?}");

    let version = trial["version"].as_str().unwrap();
    assert!(
        project
            .run(&format!("history {version}"))
            .stdout
            .contains("+# mine")
    );
    project.run(&format!("history {version} --out back"));
    assert_eq!(project.run("check back --json").json()["version"], version);
}

#[test]
fn an_outage_or_a_full_disk_is_an_error_and_a_run_of_only_errors_does_not_pass() {
    let project = Project::new();
    for (script, cause) in [
        (
            r#"echo '{"outage": "the test database is down"}'"#,
            "database is down",
        ),
        (
            "echo 'OSError: [Errno 28] No space left on device' >&2; exit 1",
            "No space left",
        ),
    ] {
        suite(&project, script, "");
        let ran = project.run("run --env suite.toml --model idle --limit 2 --json");
        assert!(
            ran.status == Some(1) && ran.json()["errors"] == 2 && ran.stderr.contains(cause),
            "{ran:?}"
        );
    }
}

#[test]
fn a_model_proposer_is_shown_its_mistake_and_mends_it() {
    let project = Project::new();
    let server = Server::start(|earlier| match earlier {
        0 => completion(json!({"content": "Add a tip\n```toml\n[[rule]]\nuse = 'no_such'\n```"})),
        _ => completion(
            json!({"content": "Add a tip\n````file skills/tip/SKILL.md\n---\nname: tip\ndescription: order\nmetadata: {always: 'true'}\n---\nLook first.\n````"}),
        ),
    });
    let ran = project.run(&format!(
        "evolve --env shop --model idle --no-test --no-references --proposer model:{} --proposer-tokens 9000 --json",
        server.model
    ));
    let trial = &ran.json()["search"]["trials"][0];
    assert_eq!(
        (&trial["title"], &trial["reason"]),
        (
            &json!("Add a tip"),
            &json!("it wins no more tasks than it loses")
        ),
        "{ran:?}"
    );
    assert!(server.requests.try_iter().count() < 10);
}

#[test]
fn compare_exits_with_1_on_a_significant_regression() {
    let project = Project::new();
    project.write(
        "bad/harness.toml",
        "format = 1\n[[rule]]\nuse = 'guard'\nrequire = 'false'",
    );
    let server = Server::start(|_| right_answer());
    let compare = |harness: &str| {
        project.run(&format!(
            "compare --env dbbench --data data --split all --model {} --harness {harness}",
            server.model
        ))
    };
    let (fine, bad) = (compare("general"), compare("bad"));
    assert_eq!((fine.status, bad.status), (Some(0), Some(1)), "{bad:?}");
    assert!(
        bad.stdout.contains("-100.0") && bad.stdout.contains("bad lost: "),
        "{bad:?}"
    );
}
