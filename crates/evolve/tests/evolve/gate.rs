use std::sync::Arc;

use snaffle_core::Harness;
use snaffle_evolve::{Evolution, Objective, Search, Verdict, evolutions};
use snaffle_runner::combine;

use crate::support::*;

async fn search(evolution: &Evolution, edits: &[String]) -> Search {
    evolution
        .search(&mut Scripted(edits.to_vec()), &mut |_| {})
        .await
        .unwrap()
}

#[tokio::test]
async fn each_new_candidate_needs_more_evidence_and_a_resumed_one_no_more() {
    let (evolution, _folder) = evolution(Quiz::open("quiz", 8));
    let mut thresholds = Vec::new();
    for text in ["one", "two", "one"] {
        thresholds.push(
            evolution
                .certify(&Arc::new(Harness::none().extended(&note(text)).unwrap()))
                .await
                .unwrap()
                .threshold,
        );
    }
    assert_eq!(thresholds, [200.0, 600.0, 200.0]);
    assert_eq!(
        (
            evolution.plan().unwrap().provable_points,
            evolution.plan().unwrap().fewest_tasks
        ),
        (None, 9)
    );
}

#[tokio::test]
async fn a_candidate_that_changes_nothing_is_given_up_after_a_third_of_the_tasks() {
    let (evolution, _folder) = evolution(Quiz::open("quiz", 90));
    let idle = Harness::none()
        .extended("[[rule]]\nuse = 'call_rescue'")
        .unwrap();
    let certificate = evolution.certify(&Arc::new(idle)).await.unwrap();
    assert_eq!(
        (certificate.verdict, certificate.paired.tasks),
        (Verdict::NotProven, 30)
    );
}

#[tokio::test]
async fn free_checks_refuse_memorising_straying_and_bloated_edits_and_the_ledger_has_them_all() {
    let (mut evolution, _folder) = evolution(Quiz::open("quiz", 8));
    evolution.max_bytes = 3000;
    let first = snaffle_runner::sample(
        evolution.env.as_ref(),
        Some(snaffle_runner::Split::Train),
        Some(1),
    )
    .remove(0)
    .id;
    let narrow = note("narrow") + &format!("when = \"task is endingwith('{}')\"", &first[1..]);
    let edits = [
        note(&format!("For {first} answer right")),
        narrow,
        "[[rule]]\nuse = 'stop'".into(),
        note(&"long".repeat(500)),
    ];
    for _ in 0..2 {
        let search = search(&evolution, &edits).await;
        assert!(
            search.trials.iter().all(|trial| trial.paired.is_none()),
            "{:?}",
            search.trials
        );
        for (trial, reason) in search.trials.iter().zip([
            "alone",
            "fewer than 2 tasks",
            "not this round's",
            "the cap is 3000",
        ]) {
            assert!(!trial.kept && trial.reason.contains(reason), "{trial:?}");
        }
    }
    assert_eq!(
        evolutions(&evolution.runner.store).unwrap()[0]["trials"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
}

#[tokio::test]
async fn an_edit_that_helps_only_one_of_several_environments_is_refused() {
    let (alone, _folder) = evolution(Quiz::open("a", 8));
    let (both, _other) = evolution(combine(vec![Quiz::open("a", 8), Quiz::open("b", 8)]));
    let local = [note("LOCAL") + "when = \"task is startingwith('a ')\""];
    assert!(search(&alone, &local).await.trials[0].kept);
    assert_eq!(
        search(&both, &local).await.trials[0].reason,
        "it wins in only one environment"
    );
}

#[tokio::test]
async fn a_saving_is_certified_only_if_success_holds() {
    for (text, verdict) in [
        ("TERSE HELP", Verdict::Certified),
        ("TERSE HARM", Verdict::NotProven),
        ("HELP", Verdict::NotProven),
    ] {
        let (mut evolution, _folder) = evolution(Quiz::open("quiz", 200));
        evolution.objective = Objective::Cost;
        assert_eq!(
            evolution
                .certify(&Arc::new(Harness::none().extended(&note(text)).unwrap()))
                .await
                .unwrap()
                .verdict,
            verdict,
            "{text}"
        );
    }
}

#[tokio::test]
async fn pruning_takes_out_the_rule_that_earns_nothing() {
    let (mut evolution, _folder) = evolution(Quiz::open("a", 8));
    evolution.prune = true;
    let harness = search(
        &evolution,
        &[note("LOCAL") + &note("idle") + "when = 'false'"],
    )
    .await
    .harness;
    assert_eq!(
        harness
            .parts()
            .map(|(id, _)| id)
            .filter(|id| ["LOCAL", "idle"].contains(id))
            .collect::<Vec<_>>(),
        ["LOCAL"]
    );
}
