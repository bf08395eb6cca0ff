//! What `certify` and `evolve` certify, and what they refuse.

use serde_json::{Value, json};

use crate::depot::*;
use crate::support::Ran;

fn certify(depot: &Depot, more: &str) -> Value {
    depot
        .run(&format!("certify --harness noted --json {more}"))
        .json()
}

/// Takes 25 of 40 tasks to 39.
fn large_gain(task: usize, noted: bool) -> &'static str {
    if task % 8 >= 3 || (noted && task > 0) {
        "right"
    } else {
        "no"
    }
}

#[test]
fn forty_tasks_certify_a_large_gain_with_or_without_a_search() {
    let depot = Depot::open(40, large_gain);
    let judged = certify(&depot, "");
    assert_eq!(judged["verdict"], "certified");
    assert_eq!(
        [
            &judged["test"]["tasks"],
            &judged["test"]["before"],
            &judged["test"]["after"]
        ],
        [40, 25, 39]
    );
    let record: Value = serde_json::from_str(&depot.read("noted/evolution.json")).unwrap();
    assert_eq!(
        (&record["verdict"], &record["harness_version"]),
        (&judged["verdict"], &judged["harness_version"])
    );

    let ran = depot.evolve("--out out --store other --require-certified --markdown summary.md");
    assert!(
        ran.status == Some(0) && ran.stdout.contains("Certified: "),
        "{ran:?}"
    );
    assert!(
        ran.stdout
            .contains("test tasks are among the confirm tasks"),
        "{ran:?}"
    );
    assert!(
        depot
            .read("summary.md")
            .contains("| confirm tasks | solved |")
    );
}

#[test]
fn certify_leaves_out_the_tasks_that_a_harness_was_evolved_on() {
    let depot = Depot::open(20, |_, noted| if noted { "right" } else { "no" });
    depot.evolve("--out out");
    // A new store knows nothing of the search, but the folder does.
    assert_eq!(
        depot.run("certify --harness out --store new --json").json()["test"]["tasks"],
        14
    );
    depot.write_tasks((100..110).map(task));
    assert_eq!(
        depot.run("certify --harness out --json").json()["test"]["tasks"],
        10
    );
}

#[test]
fn successes_bought_with_harm_are_refused_unless_the_user_weighs_harm_lightly() {
    let depot = Depot::open(24, |task, noted| {
        if noted {
            ["right", "right", "harm"][task % 3]
        } else {
            "no"
        }
    });
    let ran = depot.run("certify --harness noted --require-certified");
    assert!(
        ran.status == Some(1)
            && ran
                .stdout
                .contains("It adds 8 wrong writes, which outweighs"),
        "{ran:?}"
    );
    assert_eq!(
        certify(&depot, "--harm-weight 0.25 --store other")["verdict"],
        "certified"
    );

    let evolved = depot.evolve("--out out --store third --json").json();
    assert_eq!(evolved["verdict"], "not_proven");
}

#[test]
fn a_harness_that_only_removes_harm_is_kept_and_certified() {
    let depot = Depot::open(24, |task, noted| match (task % 2, noted) {
        (0, _) => "right",
        (_, false) => "harm",
        (_, true) => "no",
    });
    let evolved = depot.evolve("--out out --json").json();
    assert_eq!(
        evolved["search"]["trials"][0]["reason"],
        "it prevents wrong writes"
    );
    assert_eq!(
        (&evolved["verdict"], &evolved["test"]["points"]),
        (&json!("certified"), &json!(0.0))
    );
}

#[test]
fn graded_rewards_count_as_they_are() {
    let depot = Depot::open(12, |_, noted| if noted { "high" } else { "low" });
    let evolved = depot.evolve("--out out --json").json();
    assert_eq!(evolved["verdict"], "certified");
    assert!((evolved["test"]["points"].as_f64().unwrap() - 90.0).abs() < 1e-6);
    assert_eq!(
        depot.run("compare --baseline noted --harness none").status,
        Some(1)
    );
}

#[test]
fn errors_count_against_a_candidate_and_never_for_it() {
    // Without the errors, the first would win six tasks and lose none. The second would win all that it played.
    let hides_losses: Script = |task, noted| match (task < 6, noted) {
        (true, true) | (false, false) => "right",
        (true, false) => "no",
        (false, true) => "outage",
    };
    let hurts_the_baseline: Script =
        |task, noted| if noted || task < 2 { "right" } else { "outage" };
    for script in [hides_losses, hurts_the_baseline] {
        let judged = certify(&Depot::open(10, script), "");
        assert_eq!(
            (&judged["verdict"], &judged["certificate"]["doubt"]),
            (&json!("not_proven"), &json!("errors"))
        );
    }
}

#[test]
fn more_tasks_are_said_to_be_useless_only_for_a_harness_that_is_worse() {
    let worse: Script = |_, noted| if noted { "no" } else { "right" };
    let ahead: Script = |task, noted| if noted && task < 3 { "right" } else { "no" };
    let level: Script = |task, noted| {
        if noted == (task % 2 == 0) {
            "right"
        } else {
            "no"
        }
    };
    for (script, words) in [
        (worse, "would not help"),
        (ahead, "more tasks would settle it"),
        (level, "to rule out"),
    ] {
        let ran = Depot::open(8, script).run("certify --harness noted");
        assert!(
            ran.status == Some(0) && ran.stdout.contains(words),
            "{ran:?}"
        );
        assert_eq!(
            ran.stdout.contains("would not help"),
            words == "would not help"
        );
    }
}

#[test]
fn attempts_belong_to_the_tasks_whatever_else_changes() {
    let depot = Depot::open(3, |_, _| "no");
    let attempt = |more: &str| {
        certify(&depot, more)["certificate"]["attempt"]
            .as_u64()
            .unwrap()
    };
    assert_eq!(
        [attempt(""), attempt("")],
        [1, 1],
        "the same command resumes"
    );

    depot
        .project
        .write("agent.sh", &format!("{AGENT}# a comment\n"));
    assert_eq!(attempt(""), 2);
    assert_eq!(attempt("--baseline general"), 3);
    assert_eq!(attempt("--harm-weight 1"), 4);
    assert_eq!(attempt("--fresh"), 5);
    depot.write_tasks((1..5).rev().map(|number| {
        let mut task = task(number);
        task["id"] = json!(format!("renamed-{number}"));
        task["user"] = json!("a new field");
        task
    }));
    assert_eq!(attempt(""), 6);

    depot.write_tasks((0..3).map(|number| {
        let mut other = task(100 + number);
        other["id"] = json!(format!("t{number}"));
        other
    }));
    assert_eq!(attempt(""), 1, "other tasks under the old ids are new");
}

#[test]
fn common_names_for_splits_and_ids_are_read_and_an_empty_split_costs_no_episode() {
    let depot = Depot::open(0, |_, _| "no");
    let write = |splits: &[&str]| {
        depot.write_tasks(
            splits
                .iter()
                .enumerate()
                .map(|(number, split)| json!({"task_id": number, "split": split})),
        );
    };
    for (splits, words) in [
        (["train", "train", "test"], "no confirm tasks"),
        (["dev", "validation", "test"], "no training tasks"),
        (["train", "dev", "Validation"], "no test tasks"),
    ] {
        write(&splits);
        let ran = depot.run("evolve --out out");
        assert!(
            ran.status == Some(2) && ran.stderr.contains(words),
            "{ran:?}"
        );
    }
    assert_eq!(depot.requests(), 0);
    assert_eq!(
        depot.run("run --split confirm --json").json()["episodes"],
        2
    );
}

#[test]
fn a_suite_without_splits_has_all_three_whatever_its_size_and_families() {
    let depot = Depot::open(0, |_, _| "no");
    for (tasks, families, confirm, test) in [
        (3, 3, 2, 1),
        (40, 40, 28, 8),
        (40, 4, 30, 10),
        (300, 3, 100, 100),
    ] {
        depot.write_tasks(
            (0..tasks).map(|number| json!({"id": number, "family": number % families})),
        );
        let mut command = depot
            .project
            .command("evolve --env suite.toml --model idle --plan --json");
        let plan = Ran::of(&mut command).json();
        assert_eq!(
            [&plan["confirm_tasks"], &plan["measure"]],
            [confirm, 2 * test],
            "{tasks} in {families}"
        );
    }
}

#[test]
fn a_crash_or_a_reply_that_the_server_cannot_parse_is_a_lost_task() {
    // Each wins 6 of 16 tasks, and breaks 8 that were solved.
    let crashes: Script = |task, noted| {
        if noted {
            if task < 8 { "right" } else { "garbled" }
        } else if task < 6 {
            "no"
        } else {
            "right"
        }
    };
    let unparsed: Script = |task, noted| {
        if noted {
            if task < 8 { "right" } else { "unparsed" }
        } else if task < 6 {
            "no"
        } else {
            "right"
        }
    };
    for script in [crashes, unparsed] {
        let judged = certify(&Depot::open(16, script), "");
        let test = &judged["test"];
        assert_eq!(judged["verdict"], "not_proven");
        assert_eq!(
            [
                &test["tasks"],
                &test["before"],
                &test["after"],
                &test["paired"]["after"]["crashes"]
            ],
            [16, 10, 8, 8]
        );
    }
}

#[test]
fn a_crash_gets_no_credit_for_the_wrong_write_that_it_could_not_report() {
    let depot = Depot::open(8, |_, noted| if noted { "garbled" } else { "harm" });
    assert_eq!(certify(&depot, "")["verdict"], "not_proven");
}

#[test]
fn a_suite_sets_its_own_harm_weight() {
    let depot = Depot::open(2, |_, _| "no");
    depot.write_suite("harm_weight = 10");
    assert_eq!(certify(&depot, "")["test"]["paired"]["harm_weight"], 10.0);
    assert_eq!(
        certify(&depot, "--harm-weight 2")["test"]["paired"]["harm_weight"],
        2.0
    );
    depot.write_suite("harm_weight = -1");
    assert!(
        depot
            .run("run")
            .stderr
            .contains("suite.toml: `harm_weight` must be")
    );
}

#[test]
fn an_agent_without_tools_gets_a_harness_that_applies_to_text() {
    let depot = Depot::open(0, |_, noted| if noted { "right" } else { "no" });
    depot.write_tasks((0..12).map(|number| {
        let mut task = task(number);
        task.as_object_mut().unwrap().remove("tools");
        task
    }));
    assert_eq!(
        depot.evolve("--out out --json").json()["verdict"],
        "certified"
    );
    assert!(depot.read("out/harness.toml").contains("[text]"));
}
