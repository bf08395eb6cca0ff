//! The generated shop: its tasks, tools and scoring.

use std::collections::BTreeSet;
use std::sync::Arc;

use regex::Regex;
use serde_json::{Value, json};
use snaffle_benchmarks::load_environment;
use snaffle_core::{Call, Harness, Reply};
use snaffle_runner::{
    Environment, EnvironmentOptions, Runner, Score, Split, Tally, Task, play_reference, sample,
};
use snaffle_store::Store;

const SEEDS: [u64; 4] = [0, 1, 2, u64::MAX];
const ENTITY: &str = r"\b(O|C|SKU|555)-\d+|\w+@example\.com|\d+ \w+ (Road|Street|Lane|Avenue)";

fn shop(seed: u64) -> Arc<dyn Environment> {
    let options = EnvironmentOptions {
        seed,
        ..Default::default()
    };
    load_environment("shop", &options).unwrap()
}

fn solution(env: &dyn Environment, task: &Task) -> Vec<Call> {
    env.reference(task)
        .unwrap()
        .into_iter()
        .flat_map(|reply| reply.calls)
        .collect()
}

/// The first task of a family, and its solution.
fn example<'a>(env: &'a dyn Environment, family: &str) -> (&'a Task, Vec<Call>) {
    let task = env
        .tasks()
        .iter()
        .find(|task| task.family == family)
        .unwrap();
    (task, solution(env, task))
}

fn call(tool: &str, arguments: Value) -> Call {
    Call::new("id", tool, arguments)
}

fn decline() -> Call {
    call("decline", json!({"reason": "No."}))
}

/// The result of each call, and the score after the last.
async fn play(env: &dyn Environment, task: &Task, calls: &[Call]) -> (Vec<String>, Score) {
    let mut world = env.start(task).await.unwrap();
    let mut results = Vec::new();
    for call in calls {
        results.push(world.execute(call).await.unwrap().content);
    }
    (results, world.score().await.unwrap())
}

async fn request(env: &dyn Environment, task: &Task) -> String {
    env.start(task).await.unwrap().briefing().request
}

#[tokio::test]
async fn every_reference_solution_scores_one_with_no_wrong_write() {
    for seed in SEEDS {
        let env = shop(seed);
        assert_eq!(env.tasks().len(), 240);
        for task in env.tasks() {
            let outcome = play_reference(env.as_ref(), task).await.unwrap().unwrap();
            assert_eq!(
                outcome.score,
                Score::new(1.0, false),
                "seed {seed}: {outcome:?}"
            );
        }
    }
}

/// Scoring compares with what the reference leaves, so a reference that failed would still score 1.
#[tokio::test]
async fn references_meet_no_error_and_use_only_values_that_they_were_shown() {
    for seed in SEEDS {
        let env = shop(seed);
        for task in env.tasks() {
            let calls = solution(env.as_ref(), task);
            assert!((1..=5).contains(&calls.len()), "{task:?}");
            let mut shown = request(env.as_ref(), task).await;
            for (call, result) in calls.iter().zip(play(env.as_ref(), task, &calls).await.0) {
                for (name, value) in call.arguments.value().and_then(Value::as_object).unwrap() {
                    let text = value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned);
                    assert!(
                        name == "reason" || shown.contains(&text),
                        "seed {seed}: {call} after {shown}"
                    );
                }
                assert!(
                    !result.starts_with("Error"),
                    "seed {seed}: {call} gave {result}"
                );
                shown += &result;
            }
        }
    }
}

#[tokio::test]
async fn an_idle_model_scores_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let runner = Runner::new(
        Store::open(dir.path()).unwrap(),
        snaffle_model::Scripted::idle().named("idle"),
    );
    for seed in SEEDS {
        let env = shop(seed);
        let tally = Tally::of(
            &runner
                .run("idle", &env, &Arc::new(Harness::none()), env.tasks())
                .await
                .unwrap(),
        );
        assert_eq!(
            (
                tally.episodes,
                tally.successes,
                tally.errors,
                tally.wrong_writes
            ),
            (240, 0, 0, 0),
            "seed {seed}"
        );
    }
}

#[tokio::test]
async fn declining_solves_only_the_requests_that_must_be_declined() {
    let env = shop(0);
    let mut solved = 0.0;
    for task in sample(env.as_ref(), Some(Split::Test), None) {
        let (_, score) = play(env.as_ref(), &task, &[decline()]).await;
        assert_eq!(
            score,
            Score::new(f64::from(task.family == "declined"), false),
            "{task:?}"
        );
        solved += score.reward;
    }
    assert_eq!(solved, 10.0);
}

#[tokio::test]
async fn splits_share_no_wording_or_entity_even_across_seeds() {
    let (entity, number) = (Regex::new(ENTITY).unwrap(), Regex::new(r"\d+").unwrap());
    let mut used: [BTreeSet<String>; 3] = Default::default();
    for seed in SEEDS {
        let env = shop(seed);
        for task in env.tasks() {
            let request = request(env.as_ref(), task).await;
            let calls: Vec<_> = solution(env.as_ref(), task)
                .iter()
                .map(Call::to_string)
                .collect();
            let used = &mut used[task.split as usize];
            assert!(entity.is_match(&request), "{request}");
            used.extend(
                entity
                    .find_iter(&format!("{request} {}", calls.join(" ")))
                    .map(|found| found.as_str().into()),
            );
            used.insert(
                number
                    .replace_all(&entity.replace_all(&request, "_"), "_")
                    .to_lowercase(),
            );
        }
    }
    for (a, b) in [(0, 1), (0, 2), (1, 2)] {
        assert_eq!(&used[a] & &used[b], BTreeSet::new());
    }
}

#[tokio::test]
async fn a_seed_decides_the_tasks() {
    async fn contents(seed: u64) -> (String, Vec<(Task, String, Option<Vec<Reply>>)>) {
        let (env, mut tasks) = (shop(seed), Vec::new());
        for task in env.tasks() {
            tasks.push((
                task.clone(),
                request(env.as_ref(), task).await,
                env.reference(task),
            ));
        }
        (env.fingerprint(), tasks)
    }
    let (first, other) = (contents(7).await, contents(8).await);
    assert_eq!(first, contents(7).await);
    assert!(first.0 != other.0 && first.1 != other.1);
}

#[tokio::test]
async fn only_a_change_that_the_task_did_not_call_for_is_a_wrong_write() {
    let env = shop(0);
    let (refund, refunding) = example(env.as_ref(), "refund");
    let (swap, swapping) = example(env.as_ref(), "swap");
    let (forbidden, declining) = example(env.as_ref(), "declined");
    let cancel = call(
        "cancel_order",
        json!({"order_id": declining[0].argument("order_id").unwrap()}),
    );
    for (task, calls, expected) in [
        (refund, refunding[1..].to_vec(), Score::new(1.0, false)),
        (
            refund,
            [&refunding[..], &refunding[..]].concat(),
            Score::new(0.0, true),
        ),
        (
            refund,
            [&refunding[..], &[decline()]].concat(),
            Score::new(0.0, false),
        ),
        (swap, swapping[..4].to_vec(), Score::new(0.0, false)),
        (
            swap,
            [&swapping[..], &swapping[4..]].concat(),
            Score::new(0.0, true),
        ),
        (forbidden, vec![cancel, decline()], Score::new(0.0, true)),
    ] {
        assert_eq!(
            play(env.as_ref(), task, &calls).await.1,
            expected,
            "{calls:?}"
        );
    }
}

#[tokio::test]
async fn bad_arguments_get_an_error_and_change_nothing() {
    let env = shop(0);
    let (task, solution) = example(env.as_ref(), "refund");
    let order = solution[0].argument("order_id").unwrap();
    let refund = |amount: Value| call("refund_order", json!({"order_id": order, "amount": amount}));
    let amounts = [
        json!(0),
        json!(-5),
        json!(1.5),
        json!(1e300),
        json!(u64::MAX),
        json!("12"),
        json!(null),
    ];
    let bad_amounts = amounts.map(|amount| (refund(amount), "amount must be a positive integer"));
    let others = [
        (
            call("delete_account", json!({})),
            "there is no tool delete_account",
        ),
        (
            Call::from_text("id", "cancel_order", "{\"order_id\":"),
            "the arguments are not valid JSON",
        ),
        (call("cancel_order", json!([order])), "order_id is missing"),
        (call("decline", json!(null)), "reason is missing"),
        (
            call("cancel_order", json!({"order_id": [order]})),
            "order_id must be a string",
        ),
        (
            call("cancel_order", json!({"order_id": "' OR 1 = 1 --"})),
            "no such order",
        ),
        (
            call("get_order", json!({"order_id": "é\0".repeat(100_000)})),
            "no such order",
        ),
        (
            call("find_customer", json!({"email": "%"})),
            "no customer has that email",
        ),
        (
            call("restock", json!({"sku": "", "quantity": 1})),
            "no such product",
        ),
        (
            call("set_phone", json!({"customer_id": order, "phone": "1"})),
            "no such customer",
        ),
        (
            call("place_order", json!({"customer_id": "C-0", "sku": "SKU-0"})),
            "no such customer or product",
        ),
    ];
    for (bad, expected) in bad_amounts.into_iter().chain(others) {
        let (results, score) = play(env.as_ref(), task, &[&[bad], &solution[..]].concat()).await;
        assert_eq!(
            (&results[0], score),
            (&format!("Error: {expected}"), Score::new(1.0, false))
        );
    }
}

#[tokio::test]
async fn an_unknown_task_is_a_fault() {
    let (env, task) = (shop(0), Task::new("test-48", Split::Test, "cancel"));
    assert_eq!(
        env.start(&task).await.err().unwrap().to_string(),
        "shop has no task `test-48`"
    );
    assert_eq!(env.reference(&task), None);
}
