//! What `diagnose` names and suggests: on invented logs, and on the recorded runs.

use serde_json::{Value, json};

use crate::logs::DATA;
use crate::support::*;

/// A call, and its result.
type Step<'s> = (&'s str, Value, &'s str);

fn run(task: usize, reward: Option<bool>, steps: &[Step]) -> Value {
    let mut messages = vec![json!({"role": "user", "content": format!("Task {task}.")})];
    for (id, (name, arguments, result)) in steps.iter().enumerate() {
        messages.push(json!({"role": "assistant", "tool_calls": [{"id": id, "function": {"name": name, "arguments": arguments}}]}));
        messages.push(json!({"role": "tool", "tool_call_id": id, "content": result}));
    }
    messages.push(json!({"role": "assistant", "content": "Finished."}));
    json!({"id": task, "reward": reward, "messages": messages})
}

fn imported(runs: impl IntoIterator<Item = Value>) -> Project {
    let project = Project::new();
    project.write(
        "log.jsonl",
        &runs
            .into_iter()
            .map(|run| format!("{run}\n"))
            .collect::<String>(),
    );
    assert_eq!(project.run("import log.jsonl --json").json()["damaged"], 0);
    project
}

fn kinds(diagnosis: &Value) -> Vec<&str> {
    diagnosis["groups"]
        .as_array()
        .unwrap()
        .iter()
        .map(|group| group["kind"].as_str().unwrap())
        .collect()
}

#[test]
fn an_error_that_successes_have_too_is_not_blamed() {
    let project = imported((0..40).map(|task| {
        let watered = if task % 4 == 0 {
            "Error: the tank is empty"
        } else {
            "done"
        };
        let steps = [
            ("look", json!({"bed": "long"}), "Error: use the short name"),
            ("water", json!({"bed": task}), watered),
            ("look", json!({"bed": task}), "seen"),
        ];
        run(task, Some(task % 2 == 1), &steps)
    }));
    let diagnosis = project.run("diagnose --json").json();
    assert_eq!(kinds(&diagnosis), ["water failed: the tank is empty"]);
    let group = &diagnosis["groups"][0];
    assert_eq!(
        json!([
            group["episodes"],
            group["successes"],
            group["examples"][0]["step"],
            diagnosis["unexplained"]
        ]),
        json!([10, 0, 2, 10])
    );
}

#[test]
fn many_trials_of_one_task_count_as_one_task() {
    let stuck = (0..30).map(|_| {
        run(
            0,
            Some(false),
            &[
                ("open", json!({"a": 1}), "Error: jammed"),
                ("look", json!({}), ""),
            ],
        )
    });
    let spread = (1..9).map(|task| {
        run(
            task,
            Some(false),
            &[
                ("open", json!({"a": 1}), "Error: locked"),
                ("look", json!({}), ""),
            ],
        )
    });
    let solved = (9..19).map(|task| run(task, Some(true), &[("open", json!({"a": 1}), "open")]));
    assert_eq!(
        kinds(
            &imported(stuck.chain(spread).chain(solved))
                .run("diagnose --json")
                .json()
        ),
        ["open failed: locked"]
    );
}

#[test]
fn the_logs_ending_expected_actions_and_feedback_are_used() {
    let with = |task, field: &str, value: Value| {
        let mut record = run(
            task,
            Some(false),
            &[("book", json!({"seats": 2}), "booked")],
        );
        record[field] = value;
        record
    };
    let project = imported([
        with(0, "status", "max_steps".into()),
        with(
            1,
            "expected_actions",
            json!([{"name": "book", "arguments": {"seats": 3}}]),
        ),
        with(
            2,
            "expected_actions",
            json!([{"name": "book", "arguments": {"seats": 2.0}}, {"name": "pay"}, {"name": "get_map"}]),
        ),
        with(3, "expected_actions", json!([])),
        with(4, "feedback", "the price was not given: 12".into()),
    ]);
    let diagnosis = project.run("diagnose --json").json();
    let mut named = kinds(&diagnosis);
    named.sort_unstable();
    assert_eq!(
        named,
        [
            "left out a change that the task expected",
            "made a change that the task did not expect",
            "made an expected change with wrong arguments",
            "ran out of steps or time",
            "the scorer says: the price was not given",
        ]
    );
}

#[test]
fn without_rewards_signs_are_ranked_by_waste() {
    let (edit, bulk) = (json!({"path": "a.py", "old": "x"}), "line\n".repeat(20_000));
    let steps = [
        ("read", json!({"path": "a.py"}), bulk.as_str()),
        ("edit", json!({"path": "a.py"}), "Error: no match"),
        ("edit", edit, "edited"),
    ];
    let diagnosis = imported([run(0, None, &steps)])
        .run("diagnose --json")
        .json();
    assert_eq!(
        kinds(&diagnosis),
        [
            "carried a bulky result through later requests",
            "ended with an edit that nothing had verified",
            "an edit failed"
        ]
    );
}

#[test]
fn a_judges_labels_are_marked_as_a_models_and_paid_for_once() {
    let server = Server::start(|earlier| {
        let label = json!({"reason": "It did not greet.", "passes": earlier > 0, "criterion": 1});
        completion(
            json!({"content": if earlier == 2 { "Hard to say.".into() } else { label.to_string() }}),
        )
    });
    let project = imported((0..3).map(|task| run(task, None, &[("look", json!({}), "seen")])));
    project.write("criteria.txt", "\u{feff}Greets the user\r\n\r\n");
    let command = format!("diagnose --judge {} --criteria criteria.txt", server.model);
    let diagnosis = project.run(&format!("{command} --json")).json();
    assert_eq!(
        json!([
            diagnosis["failures"],
            diagnosis["successes"],
            diagnosis["unscored"],
            diagnosis["labelled_by"]["model"]
        ]),
        json!([1, 1, 1, "mock"])
    );
    assert_eq!(
        kinds(&diagnosis),
        ["the scorer says: by a model it breaks Greets the user"]
    );
    assert!(
        project
            .run(&command)
            .stdout
            .contains("model-labelled, by mock")
    );
    assert_eq!(server.requests.try_iter().count(), 4);
    assert_eq!(project.run("diagnose --json").json()["unscored"], 3);
}

#[test]
fn a_check_that_successes_get_past_is_suggested_and_no_records_value_is() {
    let project = imported((0..30).map(|task| {
        let mut steps = vec![
            (
                "get_card",
                json!({"card_id": if task % 3 == 0 { "K10" } else { "K11" }}),
                "Ann, 555-0111",
            ),
            ("check_pump", json!({}), "Pressure is low: 3 bar."),
            ("prime", json!({"strokes": task}), "primed"),
        ];
        steps.push((
            "check_pump",
            json!({}),
            if task % 3 == 0 {
                "Pressure is low: 4.5 bar."
            } else {
                "Pressure is fine."
            },
        ));
        run(task, Some(task % 3 > 0), &steps)
    }));
    let diagnosis = project.run("diagnose --suggest --out h --json").json();
    assert_eq!(kinds(&diagnosis), ["ended while a check still failed"]);
    assert_eq!(
        diagnosis["suggestions"]["held_out"],
        json!({"failures": 10, "successes": 0, "unscored": 0})
    );
    assert_eq!(
        project.run("replay --harness h --json").json()["touched"],
        diagnosis["suggestions"]["held_out"]
    );
    let manifest = std::fs::read_to_string(project.path("h/harness.toml")).unwrap();
    assert!(
        !manifest.contains("K1") && !manifest.contains("555") && manifest.contains("observe"),
        "{manifest}"
    );
}

#[test]
fn a_template_that_disturbs_successes_is_not_suggested() {
    for (careless_successes, rules) in [(0, 1), (5, 0)] {
        let project = imported((0..40).map(|task| {
            let steps = [
                ("get_order", json!({"order_id": task}), "open"),
                ("cancel", json!({"order_id": task}), "cancelled"),
            ];
            run(
                task,
                Some(task >= 10),
                &steps[usize::from(task < 10 + careless_successes)..],
            )
        }));
        let suggested =
            project.run("diagnose --suggest --out h --json").json()["suggested"].clone();
        assert_eq!(suggested.as_array().unwrap().len(), rules, "{suggested}");
        // A candidate for a canary must not lose what the live harness does.
        project.run("diagnose --suggest --active --out active");
        assert!(
            project
                .run("check ./active")
                .stdout
                .contains("schema_check")
        );
    }
}

fn recorded(files: &[&str], command: &str) -> Value {
    let project = Project::new();
    Ran::of(
        project.command("import").args(
            files
                .iter()
                .map(|file| format!("{DATA}/trajectories/{file}")),
        ),
    );
    project.run(command).json()
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
fn the_recorded_runs_known_faults_are_among_the_first_three_signs() {
    for (folder, sign) in [
        (
            "agentbench/webshop",
            "finished with no option chosen of those on offer",
        ),
        ("agentbench/os", "called a tool with no arguments"),
        ("tau2/telecom", "ended while a check still failed"),
    ] {
        let diagnosis = recorded(&[folder], "diagnose --json");
        assert!(
            kinds(&diagnosis)[..3].contains(&sign),
            "{folder}: {:?}",
            kinds(&diagnosis)
        );
    }
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
fn under_a_quarter_of_taus_failures_are_unexplained() {
    let diagnosis = recorded(&["tau1", "tau2"], "diagnose --json");
    println!(
        "{} of {} failures are unexplained",
        diagnosis["unexplained"], diagnosis["failures"]
    );
    assert!(
        4 * diagnosis["unexplained"].as_u64().unwrap() < diagnosis["failures"].as_u64().unwrap()
    );
    assert!(
        diagnosis["groups"]
            .as_array()
            .unwrap()
            .iter()
            .all(|group| group["failure_rate"].as_f64() > group["success_rate"].as_f64())
    );
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
fn suggestions_hold_on_the_recorded_tasks_that_they_were_not_fitted_on() {
    let solo = [
        "tau2/telecom/gpt-4.1_solo.json",
        "tau2/telecom/gpt-4.1-sft_solo.json",
    ];
    for (files, flagged) in [
        (&solo[..], 0.5),
        (&["tau1", "tau2/airline"], 0.1),
        (&["tau2/retail"], 0.0),
    ] {
        let found = recorded(files, "diagnose --suggest --json")["suggestions"].clone();
        println!("{files:?}: {} of {}", found["held_out"], found["episodes"]);
        let share = |side: &str| {
            found["held_out"][side].as_f64().unwrap() / found["episodes"][side].as_f64().unwrap()
        };
        assert!(
            share("failures") >= flagged && share("successes") <= 0.02,
            "{found}"
        );
    }
}
