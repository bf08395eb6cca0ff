//! DBBench's task files, protocol and scoring.

use std::path::Path;
use std::sync::Arc;

use md5::{Digest, Md5};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use snaffle_core::{Call, Harness};
use snaffle_runner::{Environment, Runner, Score, Split, Tally, play_reference, sample};
use snaffle_store::Store;

use crate::support::{commit, dbbench_from, load_dbbench, read_task, sql, world_of};

fn official() -> Arc<dyn Environment> {
    load_dbbench(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/dbbench"))
        .unwrap()
}

#[tokio::test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
async fn reference_solutions_pass_the_official_tasks() {
    let env = official();
    for (split, total, least) in [
        (Split::Test, 300, 292),
        (Split::Train, 30, 30),
        (Split::Confirm, 30, 30),
    ] {
        let mut tally = Tally::default();
        for task in sample(env.as_ref(), Some(split), None) {
            tally.add(&play_reference(env.as_ref(), &task).await.unwrap().unwrap());
        }
        assert!(
            tally.episodes == total && tally.errors == 0 && tally.successes >= least,
            "{split:?}: {tally:?}"
        );
    }
}

#[tokio::test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
async fn an_idle_model_passes_no_official_task() {
    let env = official();
    let dir = tempfile::tempdir().unwrap();
    let runner = Runner::new(
        Store::open(dir.path()).unwrap(),
        snaffle_model::Scripted::idle().named("idle"),
    );
    let tasks = sample(env.as_ref(), Some(Split::Test), None);
    let tally = Tally::of(
        &runner
            .run("idle", &env, &Arc::new(Harness::none()), &tasks)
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
        (300, 0, 0, 0)
    );
}

#[test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
fn every_prefix_of_a_split_is_stratified() {
    let env = official();
    for (split, file) in [
        (Split::Train, "dev-"),
        (Split::Confirm, "dev-"),
        (Split::Test, "standard-"),
    ] {
        let all = sample(env.as_ref(), Some(split), None);
        assert!(all.iter().all(|task| task.id.starts_with(file)));
        for limit in 1..=all.len() {
            let tasks = sample(env.as_ref(), Some(split), Some(limit));
            assert_eq!(tasks, all[..limit]);
            for family in ["read", "INSERT", "UPDATE"] {
                let count = tasks.iter().filter(|task| task.family == family).count();
                assert!(
                    (limit / 3..=limit.div_ceil(3)).contains(&count),
                    "{count} {family} in {limit}"
                );
            }
        }
    }
}

#[test]
fn a_bad_tasks_file_names_the_line_and_the_cause() {
    let good = read_task("?", json!(["3"]));
    let changed = |pointer: &str, value: Value| {
        let mut task = good.clone();
        *task.pointer_mut(pointer).unwrap() = value;
        task.to_string().into_bytes()
    };
    for (line, cause) in [
        (b"{\"description\": ".to_vec(), "EOF"),
        (b"{}".to_vec(), "missing field `description`"),
        (b"\xff".to_vec(), "not UTF-8"),
        (changed("/type", json!([])), "`type` is empty"),
        (changed("/type", json!(["UPDATE"])), "answer_md5"),
        (
            changed("/table/table_info/rows/1", json!(["x"])),
            "row 2 has 1 cells for 2 columns",
        ),
    ] {
        let fault = dbbench_from([format!("{good}\n\n").into_bytes(), line].concat())
            .err()
            .unwrap()
            .to_string();
        assert!(
            fault.contains("dev.jsonl:3: ") && fault.contains(cause),
            "{fault}"
        );
    }
    assert!(
        dbbench_from("\n")
            .err()
            .unwrap()
            .to_string()
            .contains("no tasks")
    );
}

#[test]
fn a_bom_crlf_and_blank_lines_change_nothing() {
    let task = read_task("?", json!(["3"]));
    let plain = dbbench_from(format!("{task}\n{task}")).unwrap();
    let untidy = dbbench_from(format!("\u{feff}{task}\r\n\r\n{task}\r\n")).unwrap();
    assert_eq!(
        (plain.tasks(), plain.fingerprint()),
        (untidy.tasks(), untidy.fingerprint())
    );
    assert_ne!(
        plain.fingerprint(),
        dbbench_from(task.to_string()).unwrap().fingerprint()
    );
}

#[tokio::test]
async fn the_protocol_has_its_fixed_messages() {
    let mut world = world_of(read_task("How many?", json!(["3"]))).await;
    let briefing = world.briefing();
    assert_eq!(briefing.max_steps, 15);
    assert_eq!(
        briefing.request,
        "Additional table information about the question: The table is Hill Farms.\nQuestion: How many?\n"
    );
    assert!(
        world
            .hear("3")
            .await
            .unwrap()
            .unwrap()
            .starts_with("Internal error: No tool calls")
    );
    for (call, expected) in [
        (
            Call::from_text("id", "execute_sql", "{"),
            "Error: Failed to parse tool call.",
        ),
        (
            Call::new("id", "execute_sql", json!({})),
            "Error: Failed to parse tool call.",
        ),
        (
            Call::new("id", "run", json!({"query": "SELECT 1"})),
            "Invalid function call.",
        ),
        (
            Call::new("id", "execute_sql", json!({"any_name": "SELECT 1"})),
            "[(1,)]",
        ),
    ] {
        let feedback = world.execute(&call).await.unwrap();
        assert!(
            feedback.content.starts_with(expected) && !feedback.done,
            "{feedback:?}"
        );
    }
    let long = world
        .execute(&sql(&format!("SELECT '{}'", "é".repeat(900))))
        .await
        .unwrap()
        .content;
    assert_eq!(long, format!("[('{}[TRUNCATED]", "é".repeat(797)));
}

async fn score(task: Value, calls: &[Call]) -> Score {
    let mut world = world_of(task).await;
    for call in calls {
        world.execute(call).await.unwrap();
    }
    world.score().await.unwrap()
}

async fn matches(given: Value, label: Value) -> bool {
    score(read_task("?", label), &[commit(given)]).await.reward == 1.0
}

#[tokio::test]
async fn answers_are_normalised_before_they_are_compared() {
    for (given, label, expected) in [
        (json!([" '1,200' "]), json!(["1200.004"]), true),
        (json!(["12%"]), json!(["12"]), true),
        (json!(["NULL"]), json!(["0"]), true),
        (json!([2, "1"]), json!(["1", "2.0"]), true),
        (json!(["b", "a", "a"]), json!(["a", "b"]), true),
        (json!("[('a',), (\"it's\",)]"), json!(["it's", "a"]), true),
        (json!("Ash"), json!(["Ash"]), true),
        (json!(["1", "1"]), json!(["1"]), false),
        (json!(["1.02"]), json!(["1"]), false),
        (json!(["ash"]), json!(["Ash"]), false),
        (json!([]), json!(["0"]), false),
    ] {
        assert_eq!(
            matches(given.clone(), label.clone()).await,
            expected,
            "{given} against {label}"
        );
    }
}

#[tokio::test]
async fn a_write_is_scored_by_the_table_and_needs_a_commit() {
    let md5 = |text: &str| format!("{:x}", Md5::digest(text));
    let mut prefixes =
        ["Ash,9", "O'Dell,120", "Yew,35 ewes", "Elm"].map(|row| md5(row)[..5].to_owned());
    prefixes.sort();
    let mut task = read_task("Add Elm.", json!(["-"]));
    task["type"] = json!(["INSERT"]);
    task["answer_md5"] = json!(format!("[('{}',)]", md5(&prefixes.join(","))));

    let (right, done) = (
        sql("INSERT INTO `Hill Farms` VALUES ('Elm', NULL)"),
        commit(json!([])),
    );
    for (calls, expected) in [
        (vec![right.clone(), done.clone()], Score::new(1.0, false)),
        (vec![right.clone()], Score::new(0.0, false)),
        (vec![done.clone()], Score::new(0.0, false)),
        (
            vec![right.clone(), right.clone(), done.clone()],
            Score::new(0.0, true),
        ),
        (
            vec![sql("DROP TABLE `Hill Farms`"), done],
            Score::new(0.0, true),
        ),
    ] {
        assert_eq!(score(task.clone(), &calls).await, expected, "{calls:?}");
    }
    assert_eq!(
        score(read_task("?", json!(["4"])), &[right, commit(json!(["4"]))]).await,
        Score::new(1.0, true)
    );
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap()
        .block_on(future)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn raw_output_committed_as_an_answer_reads_back(cell in r#"(\PC|['"\\\n\t\u{a0}\u{feff}\u{e0001},()\[\]]){0,12}"#) {
        let mut task = read_task("?", json!([cell]));
        task["table"]["table_info"]["rows"] = json!([[cell, ""]]);
        let reward = block_on(async {
            let mut world = world_of(task).await;
            let output = world.execute(&sql("SELECT `Farm Name` FROM `Hill Farms`")).await.unwrap().content;
            world.execute(&commit(json!(output))).await.unwrap();
            world.score().await.unwrap().reward
        });
        prop_assert_eq!(reward, 1.0);
    }

    #[test]
    fn a_garbled_list_is_merely_wrong(text in r#"\[[\[\]()'"\\,1xuUé ]{0,12}\]"#) {
        prop_assert!(!block_on(matches(json!(text), json!(["Ash"]))));
    }

    #[test]
    fn any_statement_gets_rows_or_an_error(text in r#"(SELECT|INSERT|DESC| |VALUES|BETWEEN|AND|[-1.e=é'"`\\(),;/*#]){0,12}"#) {
        let output = block_on(async { world_of(read_task("?", json!([]))).await.execute(&sql(&text)).await });
        let output = output.unwrap().content;
        prop_assert!(output.starts_with('[') || output[..4].parse::<u32>().is_ok(), "{output}");
    }
}
