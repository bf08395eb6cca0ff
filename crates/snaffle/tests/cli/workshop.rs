//! What a command proposer is given, and what it can try.

use serde_json::json;

use crate::depot::{Depot, NOTE, PROPOSER, task};
use crate::support::Ran;

fn with_splits(depot: &Depot, train: usize) {
    depot.write_tasks((0..train + 12).map(|number| {
        let mut task = task(number);
        task["split"] = json!(if number < train { "train" } else { "confirm" });
        task
    }));
}

/// The search's trials. A proposer's last line becomes its edit's title.
fn search(depot: &Depot, flags: &str) -> serde_json::Value {
    let ran = Ran::of(
        depot
            .command(&format!("evolve --no-test --json {flags}"))
            .args(PROPOSER),
    );
    assert_eq!(ran.status, Some(0), "{ran:?}");
    ran.json()["search"].take()
}

#[test]
fn a_proposer_reads_the_policy_and_whole_failures_with_the_scorers_feedback() {
    let depot = Depot::open(0, |number, _| if number == 3 { "no" } else { "right" });
    with_splits(&depot, 8);
    let long_request = format!(
        "Please handle parcel number 3. {} THE_END",
        "x ".repeat(400)
    );
    let tasks = depot
        .read("tasks.jsonl")
        .replace("Please handle parcel number 3.", &long_request);
    depot.project.write("tasks.jsonl", &tasks);
    let feedback = r#"{"reward": 0, "wrong_write": true, "feedback": "SENT_TWICE"}"#;
    depot.project.write(
        "agent.sh",
        &crate::depot::AGENT.replace(r#"{"reward": 0}"#, feedback),
    );
    depot.project.write("policy.md", "Never ship on SUNDAYS.");
    let script = "echo '# seen' >> harness/harness.toml
                  echo $(grep -oh SUNDAYS evidence.md) $(grep -ohE 'wrong write|SENT_TWICE|THE_END' episodes/001-failed.txt)";
    depot.project.write("propose.sh", script);
    assert_eq!(
        search(&depot, "--policy policy.md")["trials"][0]["title"],
        "SUNDAYS wrong write SENT_TWICE THE_END"
    );
    assert!(
        depot
            .run("evolve --policy policy.md")
            .stderr
            .contains("the miner cannot read a --policy")
    );
}

#[test]
fn a_proposer_tries_its_edit_within_the_budget_and_a_resumed_search_takes_the_same_path() {
    let depot = Depot::open(0, |number, is_noted| {
        if (number % 2 == 0) == is_noted {
            "right"
        } else {
            "no"
        }
    });
    with_splits(&depot, 16);
    let script = format!(
        "echo \"{NOTE}\" >> harness/harness.toml
         if [ -d rounds ]; then grep -m1 -h 'Solved without the edit' rounds/01-refused.txt | cut -c1-26; exit; fi
         echo $(./try | head -1 | cut -d, -f1,2) / $(./try | head -1 | grep -o 'no episodes left') / $(grep -c '^## ' try-1.txt)"
    );
    depot.project.write("propose.sh", &script);
    let first = search(&depot, "--budget 64");
    assert_eq!(
        first["trials"][0]["title"],
        "Won 8, lost 4 / no episodes left / 12"
    );
    assert_eq!(first["trials"][1]["title"], "## Solved without the edit");
    assert!(first["episodes"].as_u64() <= Some(64));
    assert_eq!(search(&depot, "--budget 64"), first);
}

#[test]
fn the_budget_goes_to_the_tasks_that_fail_with_a_sample_of_the_others() {
    let depot = Depot::open(0, |number, is_noted| {
        if is_noted || number % 10 != 0 {
            "right"
        } else {
            "no"
        }
    });
    with_splits(&depot, 60);
    let search = search(&depot, "--budget 140");
    let paired = &search["trials"][0]["paired"];
    assert_eq!(
        (paired["won"].as_array().unwrap().len(), &paired["tasks"]),
        (6, &json!(14)),
        "{search}"
    );
    assert_eq!(search["trials"][0]["kept"], true);
}
