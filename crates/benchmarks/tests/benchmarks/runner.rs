//! Playing, saving and reusing episodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use snaffle_core::{Grant, Harness, Message, Reply};
use snaffle_model::{Question, Scripted};
use snaffle_runner::{Ending, Fault, ModelError, Outcome, Reuse, Runner, Split, Tally, sample};
use snaffle_store::Store;
use tempfile::TempDir;

use crate::support::{commit, dbbench_from, read_task, sql};

struct Bench {
    runner: Runner,
    harness: Harness,
    questions: Vec<&'static str>,
    _dir: TempDir,
}

impl Bench {
    fn new(model: &Arc<Scripted>, questions: &[&'static str]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let runner = Runner::new(Store::open(dir.path()).unwrap(), model.named("scripted"));
        Self {
            runner,
            harness: Harness::none(),
            questions: questions.to_vec(),
            _dir: dir,
        }
    }

    async fn run(&self) -> Result<Vec<Outcome>, Fault> {
        let file: String = self
            .questions
            .iter()
            .map(|text| format!("{}\n", read_task(text, json!(["3"]))))
            .collect();
        let env = dbbench_from(file).unwrap();
        let mut tasks = sample(env.as_ref(), Some(Split::Test), None);
        tasks.sort_by(|a, b| a.id.cmp(&b.id));
        let harness = Harness::from_files(self.harness.files().clone()).unwrap();
        let outcomes = self
            .runner
            .run("test", &env, &Arc::new(harness), &tasks)
            .await?;
        assert!(outcomes.iter().map(|outcome| &outcome.task).eq(&tasks));
        Ok(outcomes)
    }
}

/// Queries, then commits the right answer.
fn solve(question: &Question) -> Result<Reply, ModelError> {
    let call = if question.request.messages().count() == 1 {
        sql("SELECT 3")
    } else {
        commit(json!(["3"]))
    };
    Ok(Reply::calls(vec![call]))
}

fn asks(question: &Question, word: &str) -> bool {
    matches!(question.request.messages().next(), Some(Message::User { text }) if text.contains(word))
}

#[tokio::test]
async fn a_second_run_gets_the_same_episodes_from_the_store() {
    let model = Scripted::new("scripted", solve);
    let bench = Bench::new(&model, &["a", "b", "c"]);
    let first = bench.run().await.unwrap();
    assert!(
        first
            .iter()
            .all(|outcome| outcome.success() && outcome.steps == 2 && !outcome.reused)
    );

    for (mut again, first) in bench.run().await.unwrap().into_iter().zip(first) {
        assert!(std::mem::take(&mut again.reused));
        assert_eq!(again, first);
    }
    assert_eq!(model.requests(), 6);
}

#[tokio::test]
async fn each_setting_reuses_exactly_what_it_leaves_unchanged() {
    let model = Scripted::new("scripted", solve);
    let mut bench = Bench::new(&model, &["a"]);
    bench.run().await.unwrap();
    type Change = fn(&mut Bench);
    let changes: [(Change, usize); 6] = [
        (
            |bench| bench.runner.deployment.grants = [Grant::Probe].into(),
            0,
        ),
        (
            |bench| {
                let files = BTreeMap::from([(
                    "harness.toml".into(),
                    "format = 1\n# another version\n".into(),
                )]);
                bench.harness = Harness::from_files(files).unwrap();
            },
            0,
        ),
        (|bench| bench.runner.trial = 1, 2),
        (
            |bench| bench.runner.deployment.overrides.max_tokens = Some(9),
            2,
        ),
        (|bench| bench.runner.reuse = Reuse::Replies, 0),
        (|bench| bench.runner.reuse = Reuse::Nothing, 2),
    ];
    for (index, (change, new_requests)) in changes.into_iter().enumerate() {
        let before = model.requests();
        change(&mut bench);
        assert!(!bench.run().await.unwrap()[0].reused, "change {index}");
        assert_eq!(model.requests() - before, new_requests, "change {index}");
    }
}

#[tokio::test]
async fn identical_requests_in_flight_are_asked_once() {
    let model = Scripted::new("scripted", solve);
    let outcomes = Bench::new(&model, &["same"; 6]).run().await.unwrap();
    assert_eq!((Tally::of(&outcomes).successes, model.requests()), (6, 2));
}

#[tokio::test]
async fn an_error_is_not_a_failure_and_is_retried_from_where_it_struck() {
    let model = Scripted::new("scripted", |question| match question.earlier {
        1 => Err(ModelError::Failed(Fault::new("down"))),
        _ => solve(question),
    });
    let mut bench = Bench::new(&model, &["a", "b"]);
    bench.runner.concurrency = 1;
    let first = bench.run().await.unwrap();
    assert_eq!(
        (&first[0].ending, first[1].success()),
        (&Ending::Error("down".into()), true)
    );

    let second = bench.run().await.unwrap();
    assert_eq!(
        (second[0].success(), second[0].reused, second[1].reused),
        (true, false, true)
    );
    assert_eq!(model.requests(), 5);
}

#[tokio::test]
async fn every_way_of_ending_is_recorded() {
    let model = Scripted::new("scripted", |question| match () {
        () if asks(question, "overflow") => Err(ModelError::ContextFull),
        () if asks(question, "bug") => panic!("a bug in a model"),
        () => Ok(Reply::text("Hmm.")),
    });
    let outcomes = Bench::new(&model, &["overflow", "chatter", "bug"])
        .run()
        .await
        .unwrap();
    assert_eq!(outcomes[0].ending, Ending::ContextFull);
    assert_eq!(
        (&outcomes[1].ending, outcomes[1].steps),
        (&Ending::OutOfSteps, 15)
    );
    assert!(outcomes[2].is_error());
    assert_eq!(
        (Tally::of(&outcomes).successes, Tally::of(&outcomes).errors),
        (0, 1)
    );
}

#[tokio::test]
async fn a_commit_in_the_last_turn_counts() {
    let model = Scripted::new("scripted", |question| match question.earlier {
        14 => Ok(Reply::calls(vec![commit(json!(["3"]))])),
        _ => Ok(Reply::text("Hmm.")),
    });
    let outcome = &Bench::new(&model, &["a"]).run().await.unwrap()[0];
    assert_eq!(
        (outcome.success(), &outcome.ending, outcome.steps),
        (true, &Ending::Finished, 15)
    );
}

#[tokio::test]
async fn calls_after_the_end_do_not_run_but_each_has_its_own_result() {
    let calls = vec![
        sql("SELECT 1"),
        commit(json!(["3"])),
        sql("DELETE FROM `Hill Farms`"),
    ];
    let model = Scripted::new("scripted", move |_| Ok(Reply::calls(calls.clone())));
    let outcome = &Bench::new(&model, &["a"]).run().await.unwrap()[0];
    assert!(outcome.success() && !outcome.score.wrong_write);
    let results: BTreeMap<_, _> = (outcome.transcript.client_view().messages.into_iter())
        .filter_map(|message| match message {
            Message::Tool {
                call_id, content, ..
            } => Some((call_id, content)),
            _ => None,
        })
        .collect();
    assert_eq!(results.len(), 3, "{results:?}");
}

#[tokio::test]
async fn a_fatal_fault_ends_the_run_at_once() {
    let model = Scripted::new("scripted", |_| {
        Err(ModelError::Fatal(Fault::new("wrong key")))
    });
    let mut bench = Bench::new(&model, &["a", "b", "c"]);
    bench.runner.concurrency = 1;
    assert_eq!(
        (bench.run().await, model.requests()),
        (Err(Fault::new("wrong key")), 1)
    );
}
