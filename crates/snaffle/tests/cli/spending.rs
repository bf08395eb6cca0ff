//! What a run is said to cost, before and after, and the limits on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::{Json, Router, routing::get};
use serde_json::{Value, json};

use crate::depot::*;
use crate::support::*;

/// At these, each of the depot's replies costs 0.01.
const PRICES: &str = "--prices 9,10,0,0";

#[track_caller]
fn assert_amount(found: &Value, expected: f64) {
    assert!(
        found
            .as_f64()
            .is_some_and(|found| (found - expected).abs() < 1e-9),
        "{found} is not {expected}"
    );
}

#[test]
fn a_run_stops_under_its_cap_and_resumes() {
    let depot = Depot::open(12, |_, _| "right");
    let command = format!("run --split all --json --max-cost 0.085 {PRICES}");
    let stopped = depot.run(&command);
    assert!(
        stopped.status == Some(1) && stopped.stderr.contains("the same command resumes"),
        "{stopped:?}"
    );
    assert!(
        stopped
            .stderr
            .lines()
            .last()
            .unwrap()
            .starts_with("Spent $0.0800."),
        "{stopped:?}"
    );
    assert_eq!(depot.requests(), 8);

    let resumed = depot.run(&command).json();
    assert_eq!([&resumed["successes"], &resumed["errors"]], [12, 0]);
    assert_amount(&resumed["cost"], 0.12);
    assert_amount(
        &resumed["spent"]["cost"],
        0.01 * (depot.requests() - 8) as f64,
    );
}

#[test]
fn one_cap_holds_for_the_agent_and_the_proposer_together() {
    let depot = Depot::open(6, |_, _| "no");
    let proposer = depot.model.replace("mock", "writer");
    let ran = depot.run(&format!(
        "evolve --out out --budget 6 --proposer model:{proposer} --max-cost 0.1 {PRICES}"
    ));
    assert!(
        ran.status == Some(1) && ran.stderr.contains("mock, ") && ran.stderr.contains("writer, "),
        "{ran:?}"
    );
    assert!(depot.requests() <= 10, "{ran:?}");
}

#[test]
fn requests_are_spaced_to_the_limit() {
    let depot = Depot::open(4, |_, _| "right");
    let started = Instant::now();
    assert_eq!(
        depot
            .run("run --split all --max-requests-per-minute 60")
            .status,
        Some(0)
    );
    assert!(started.elapsed() >= Duration::from_secs(3));
}

#[test]
fn a_plan_estimates_from_a_few_trial_episodes_and_then_from_the_store() {
    let depot = Depot::open(40, |_, _| "right");
    for (command, episodes) in [
        ("run --split all", 40),
        ("compare --harness noted", 56),
        ("evolve --budget 10", 194),
    ] {
        let estimate = depot
            .run(&format!("{command} --plan --json {PRICES}"))
            .json()["estimate"]
            .clone();
        assert_eq!(
            [&estimate["episodes"], &estimate["input_tokens"]],
            [episodes, 1000 * episodes],
            "{command}"
        );
        assert_amount(&estimate["cost"], 0.01 * episodes as f64);
        assert!(estimate["seconds"].as_u64().unwrap() > 0);
    }
    assert_eq!(depot.requests(), 3);
}

#[test]
fn a_verdict_sets_money_beside_tokens_and_an_unknown_model_shows_tokens_only() {
    let depot = Depot::open(2, |_, _| "right");
    let priced = depot.run(&format!("certify --harness noted {PRICES}"));
    assert!(
        priced.stdout.contains("cost/task") && priced.stdout.contains("$0.0100"),
        "{priced:?}"
    );
    let unknown = depot.run("certify --harness noted --no-cache");
    assert!(
        !unknown.stdout.contains('$') && unknown.stderr.contains("no known price"),
        "{unknown:?}"
    );
}

#[test]
fn prices_come_from_the_public_table_once_a_day_unless_the_user_has_their_own() {
    let fetches = Arc::new(AtomicUsize::new(0));
    let count = fetches.clone();
    let table = move || async move {
        count.fetch_add(1, Relaxed);
        Json(json!({
            "painter": {"output_cost_per_image": 0.06},
            "mock": {"input_cost_per_token": 1e-6, "output_cost_per_token": 5e-6, "cache_read_input_token_cost": 1e-7},
            "long": {"input_cost_per_token": 1e-6, "output_cost_per_token": 0, "input_cost_per_token_above_2k_tokens": 3e-6},
        }))
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let url = format!("http://{}/prices.json", listener.local_addr().unwrap());
    runtime.spawn(
        axum::serve(listener, Router::new().route("/prices.json", get(table))).into_future(),
    );
    let server = Server::start(|_| {
        let usage = json!({"prompt_tokens": 3000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 2000}});
        Some((
            200,
            json!({"choices": [{"message": {"content": "Done."}}], "usage": usage}),
        ))
    });
    let project = Project::new();
    let run = |name: &str, more: &str| {
        let model = server.model.replace("mock", name);
        let mut command = project.command(&format!(
            "run --env shop --limit 1 --no-cache --json --model {model} {more}"
        ));
        Ran::of(
            command
                .env("SNAFFLE_PRICES_URL", &url)
                .env("SNAFFLE_CACHE", project.path("cache")),
        )
    };

    assert_amount(
        &run("mock", "").json()["spent"]["cost"],
        0.001 + 0.0002 + 0.0005,
    );
    assert_amount(&run("long", "").json()["cost"], 0.009);
    project.write(
        "own.json",
        "\u{feff}{\"mock\": {\"input_cost_per_token\": 0, \"output_cost_per_token\": 1e-3}}\r\n",
    );
    assert_amount(&run("mock", "--price-table own.json").json()["cost"], 0.1);
    assert_eq!(run("painter", "").json()["cost"], Value::Null);
    let uncapped = run("painter", "--max-cost 1");
    assert!(
        uncapped.status == Some(2) && uncapped.stderr.contains("no known price"),
        "{uncapped:?}"
    );
    assert_eq!(fetches.load(Relaxed), 1);

    project.write("own.json", r#"{"mock": {"input": 3}}"#);
    assert!(
        run("mock", "--price-table own.json")
            .stderr
            .contains("own.json: \"mock\" needs")
    );
}
