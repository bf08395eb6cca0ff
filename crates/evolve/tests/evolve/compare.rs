use std::sync::Arc;

use snaffle_core::Harness;
use snaffle_evolve::{Comparison, Contender, Findings, Role};
use snaffle_runner::{Split, sample};

use crate::support::*;

#[tokio::test]
async fn a_harmful_rule_is_a_regression_that_ablation_finds_and_a_switch_removes() {
    let (evolution, _folder) = evolution(Quiz::open("quiz", 0));
    let (env, runner) = (&evolution.env, &evolution.runner);
    let harness = Arc::new(
        Harness::none()
            .extended(&(note("HARM") + &note("neutral")))
            .unwrap(),
    );
    let mut comparison = Comparison::default();
    let contender = |harness| Contender {
        name: "mine".into(),
        env: env.clone(),
        runner: runner.clone(),
        harness,
    };
    let baseline = contender(Arc::new(Harness::none()));
    (comparison.trials, comparison.ablate, comparison.controls) = (3, true, true);
    let (tasks, mut findings) = (
        sample(env.as_ref(), Some(Split::Test), None),
        Findings::default(),
    );
    comparison
        .run(
            &baseline,
            &[contender(harness.clone())],
            &tasks,
            &mut findings,
        )
        .await
        .unwrap();

    let cell = |role| {
        findings
            .cells
            .iter()
            .find(|cell| cell.role == role)
            .unwrap()
    };
    let main = findings.regressions().next().unwrap();
    assert!(
        main.interval.0 < -30.0 && -30.0 < main.interval.1 && main.interval.1 < 0.0,
        "{:?}",
        main.interval
    );
    assert!(
        main.before.pass_k[2] < main.before.pass_k[0]
            && main
                .strata
                .iter()
                .map(|stratum| stratum.tasks)
                .sum::<usize>()
                == 100
    );
    assert_eq!(
        (
            main.rules[0].offered,
            main.rules[0].fired,
            cell(Role::Idle).after.totals.successes
        ),
        (300, 300, 0)
    );
    assert!(cell(Role::SameTwice).p > 0.05);

    let switches = findings.switches(&harness);
    assert!(
        switches.len() == 1 && switches[0].contains(r#"["HARM"]"#),
        "{switches:?}"
    );
    let switched = contender(Arc::new(harness.extended(&switches[0]).unwrap()));
    (comparison.ablate, comparison.controls, findings) = (false, false, Findings::default());
    comparison
        .run(&baseline, &[switched], &tasks, &mut findings)
        .await
        .unwrap();
    assert_eq!(findings.regressions().count(), 0);
}
