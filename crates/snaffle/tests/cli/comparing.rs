//! `compare` as a gate for pull requests.

use serde_json::json;

use crate::depot::*;

#[test]
fn more_wrong_writes_fail_the_gate_even_where_the_score_rises() {
    let depot = Depot::open(30, |task, noted| match (noted, task % 6) {
        (false, _) => "no",
        (true, 0) => "harm",
        (true, _) => "right",
    });
    let ran = depot.run("compare --harness noted --split all --json");
    let cell = &ran.json()["cells"][0];
    assert!(
        ran.status == Some(1) && cell["score_points"].as_f64().unwrap() > 0.0,
        "{ran:?}"
    );
    assert_eq!(cell["failures"], json!(["more_wrong_writes"]));
}

#[test]
fn too_little_ran_when_errors_or_the_limit_leave_few_tasks() {
    let paused = Depot::open(8, |_, _| "outage").run("compare --harness noted");
    assert!(paused.status != Some(0), "{paused:?}");
    assert!(
        format!("{}{}", paused.stdout, paused.stderr).contains("this deployment is paused"),
        "{paused:?}"
    );

    let depot = Depot::open(12, |task, _| if task < 3 { "outage" } else { "right" });
    for arguments in ["--split all", "--split all --limit 2"] {
        let ran = depot.run(&format!("compare --harness noted {arguments}"));
        assert!(
            ran.status == Some(1) && ran.stdout.contains("too little ran to tell"),
            "{ran:?}"
        );
    }
}

#[test]
fn two_models_or_two_versions_of_the_agent_are_paired_by_task() {
    let depot = Depot::open(
        10,
        |_, is_decisive| if is_decisive { "right" } else { "low" },
    );
    let better = depot.model.replace("mock", "decisive");
    let ran = depot.run(&format!("compare --baseline-model {better} --json"));
    assert_eq!(
        (ran.status, &ran.json()["cells"][0]["failures"]),
        (Some(1), &json!(["worse"])),
        "{ran:?}"
    );

    depot
        .project
        .write("old/suite.toml", &depot.read("suite.toml"));
    depot
        .project
        .write("old/tasks.jsonl", &depot.read("tasks.jsonl"));
    depot
        .project
        .write("old/agent.sh", r#"echo '{"reward": 0}'"#);
    depot.write_tasks((0..11).map(task));
    let ran = depot.run("compare --baseline-env old/suite.toml --split all");
    assert!(
        ran.status == Some(0) && ran.stdout.contains("10/0") && ran.stdout.contains("Passed"),
        "{ran:?}"
    );
    assert!(
        ran.stderr
            .contains("left out 1 task that old/suite.toml lacks"),
        "{ran:?}"
    );
}

#[test]
fn the_markdown_summary_is_appended_and_keeps_ids_as_text() {
    let depot = Depot::open(0, |_, noted| if noted { "no" } else { "right" });
    depot.write_tasks((0..6).map(|number| {
        let mut task = task(number);
        task["id"] = json!(format!("<b>[{number}](x)|"));
        task
    }));
    depot.project.write("summary.md", "An earlier step.\n");
    assert_eq!(
        depot
            .run("compare --harness noted --split all --markdown summary.md")
            .status,
        Some(1)
    );
    let summary = depot.read("summary.md");
    assert!(
        summary.starts_with("An earlier step.\n### mock on suite.toml\n"),
        "{summary}"
    );
    assert!(
        summary.contains("| noted | 6 → 0 of 6 | -100.0 |") && summary.contains("Failed: noted"),
        "{summary}"
    );
    assert!(summary.contains(r"\<b\>\[0\](x)\|"), "{summary}");
}

#[test]
fn an_agent_that_crashes_on_every_task_fails_the_gate() {
    let with_the_harness: Script = |_, noted| if noted { "garbled" } else { "right" };
    let always: Script = |_, _| "garbled";
    for script in [with_the_harness, always] {
        let ran = Depot::open(6, script).run("compare --harness noted --split all");
        assert!(
            ran.status == Some(1) && ran.stdout.contains("ValueError"),
            "{ran:?}"
        );
    }
}
