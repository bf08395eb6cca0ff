//! Whole evolutions in simulated worlds, where what the edit is truly worth is known.
//!
//! `SIMULATED_RUNS` sets the runs in each row. So that hundreds are affordable, their episodes skip the gateway and the
//! store. One test checks that this changes no result.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use snaffle_core::{Call, Harness, Input, Message, Reply, Session, Setup, Tool};
use snaffle_evolve::{Certificate, Evolution, Search, Verdict};
use snaffle_runner::*;
use snaffle_store::Store;

use crate::support::{Scripted, draw, note};

/// What the model says, given whether the edit is there and a luck from 0 to 1: a reward, `harm` or `crash`.
type Behaviour = fn(bool, f64) -> String;

#[derive(Clone, Copy)]
struct Row {
    name: &'static str,
    /// `None` is a suite of 40 tasks that Snaffle splits itself.
    confirm_tasks: Option<usize>,
    behaviour: Behaviour,
}

fn solved(is_solved: bool) -> String {
    u8::from(is_solved).to_string()
}

fn useless(_: bool, luck: f64) -> String {
    solved(luck < 0.5)
}

/// Of the episodes that end, 20 points more succeed, but no more of all.
fn crashing(is_edited: bool, luck: f64) -> String {
    if is_edited && luck >= 0.5 / 0.7 {
        "crash".into()
    } else {
        solved(luck < 0.5)
    }
}

fn harmful(is_edited: bool, luck: f64) -> String {
    if is_edited && luck >= 0.9 {
        "harm".into()
    } else {
        solved(luck < if is_edited { 0.7 } else { 0.5 })
    }
}

fn graded(_: bool, luck: f64) -> String {
    format!("{luck:.2}")
}

fn large_gain(is_edited: bool, luck: f64) -> String {
    solved(luck < if is_edited { 0.97 } else { 0.62 })
}

fn twenty_points(is_edited: bool, luck: f64) -> String {
    solved(luck < if is_edited { 0.6 } else { 0.4 })
}

/// Half of the tasks always have the same luck. The others are drawn again for each prompt and trial.
fn answer(row: Row, system: &str, request: &str, trial: u32) -> String {
    let luck = if draw((request, "is steady")) < 0.5 {
        draw(request)
    } else {
        draw((request, system, trial))
    };
    (row.behaviour)(system.contains("EDIT"), luck)
}

fn model(row: Row) -> snaffle_model::Loaded {
    let reply = move |question: &snaffle_model::Question| {
        let request = question.request;
        let trial = request.body()["seed"].as_u64().unwrap() as u32;
        Ok(Reply::text(answer(
            row,
            request.system(),
            &request.messages().next().unwrap().to_text(),
            trial,
        )))
    };
    snaffle_model::Scripted::new("simulated", reply).named("simulated")
}

fn simulator(row: Row, name: String) -> Arc<Simulator> {
    Arc::new(move |task, harness, trial| {
        let request = format!("{name} {}", task.id);
        let mut session = Session::new(harness.clone(), Setup::new("", tools()));
        session
            .advance(Input::Messages(vec![Message::user(&request)]))
            .unwrap();
        let answer = answer(row, &session.view().system, &request, trial);
        session.advance(Input::Reply(Reply::text(&answer))).unwrap();
        let ending = if answer == "crash" {
            Ending::Crashed(String::new())
        } else {
            Ending::Finished
        };
        Outcome::new(
            task.clone(),
            score_of(&answer),
            ending,
            session.transcript().clone(),
            1,
        )
    })
}

fn tools() -> Vec<Tool> {
    vec![Tool::new("look", "", json!({}))]
}

struct Simulated {
    name: String,
    tasks: Vec<Task>,
}

struct Question {
    request: String,
    answer: String,
}

fn score_of(answer: &str) -> Score {
    Score::new(answer.parse().unwrap_or(0.0), answer == "harm")
}

#[async_trait]
impl Environment for Simulated {
    fn name(&self) -> &str {
        &self.name
    }

    fn fingerprint(&self) -> String {
        self.name.clone()
    }

    fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    async fn start(&self, task: &Task) -> Result<Box<dyn World>, Fault> {
        Ok(Box::new(Question {
            request: format!("{} {}", self.name, task.id),
            answer: String::new(),
        }))
    }
}

#[async_trait]
impl World for Question {
    fn briefing(&self) -> Briefing {
        Briefing::new("", tools(), &self.request, 2)
    }

    async fn execute(&mut self, _: &Call) -> Result<Feedback, Fault> {
        unreachable!()
    }

    async fn hear(&mut self, text: &str) -> Result<Option<String>, Fault> {
        self.answer = text.to_owned();
        Ok(None)
    }

    async fn score(&mut self) -> Result<Score, Fault> {
        Ok(score_of(&self.answer))
    }
}

fn tasks(row: Row) -> Vec<Task> {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    let splits = match row.confirm_tasks {
        None => vec![Value::Null; 40],
        Some(confirm) => [
            vec![json!("train"); 32],
            vec![json!("confirm"); confirm],
            vec![json!("test"); 4],
        ]
        .concat(),
    };
    let lines = splits
        .iter()
        .enumerate()
        .map(|(id, split)| format!("{}\n", json!({"id": id, "split": split})));
    std::fs::write(folder.join("tasks.jsonl"), lines.collect::<String>()).unwrap();
    std::fs::write(
        folder.join("suite.toml"),
        "command = ['none']\ntasks = 'tasks.jsonl'",
    )
    .unwrap();
    let suite = load_own_environment(
        folder.join("suite.toml").to_str().unwrap(),
        &Default::default(),
    );
    suite.unwrap().unwrap().tasks().to_vec()
}

/// The proposer words its edit in three ways, so that the search can pick a lucky one.
async fn evolve(
    row: Row,
    run: usize,
    tasks: Vec<Task>,
    skips_gateway: bool,
) -> (Search, Certificate) {
    let folder = tempfile::tempdir().unwrap();
    let name = format!("{} {run}", row.name);
    let mut runner = Runner::new(Store::open(folder.path()).unwrap(), model(row));
    runner.simulator = skips_gateway.then(|| simulator(row, name.clone()));
    let mut evolution = Evolution::new(Arc::new(Simulated { name, tasks }), runner);
    evolution.baseline = Arc::new(Harness::none().extended(&note("start")).unwrap());
    evolution.budget = if row.confirm_tasks.is_some() { 160 } else { 72 };

    let mut proposer = Scripted(["EDIT-1", "EDIT-2", "EDIT-3"].map(note).to_vec());
    let search = evolution.search(&mut proposer, &mut |_| {}).await.unwrap();
    let certificate = evolution.certify(&search.harness).await.unwrap();
    evolution.measure(&search.harness).await.unwrap();
    (search, certificate)
}

/// How many runs are certified.
async fn simulate(row: Row, runs: usize) -> usize {
    let tasks = tasks(row);
    let (mut certified, mut kept, mut episodes) = (0, 0, 0);
    for run in 0..runs {
        let (search, certificate) = evolve(row, run, tasks.clone(), true).await;
        certified += usize::from(certificate.verdict == Verdict::Certified);
        kept += usize::from(search.trials.iter().any(|trial| trial.kept));
        episodes += search.episodes + 2 * certificate.paired.after.episodes;
    }
    println!(
        "{}: {certified} of {runs} certified, {kept} kept an edit, {} episodes a run",
        row.name,
        episodes / runs
    );
    certified
}

fn runs() -> usize {
    std::env::var("SIMULATED_RUNS").map_or(13, |runs| runs.parse().unwrap())
}

async fn assert_seldom_certified(
    name: &'static str,
    confirm_tasks: Option<usize>,
    behaviour: Behaviour,
) {
    assert!(
        simulate(
            Row {
                name,
                confirm_tasks,
                behaviour
            },
            runs()
        )
        .await
            <= runs() * 16 / 200
    );
}

#[tokio::test]
async fn a_useless_edit() {
    assert_seldom_certified("useless", None, useless).await;
}

#[tokio::test]
async fn an_edit_that_hides_failures_in_crashes() {
    assert_seldom_certified("crashing", None, crashing).await;
}

#[tokio::test]
async fn an_edit_that_buys_twenty_points_with_ten_of_harm() {
    assert_seldom_certified("harmful", None, harmful).await;
}

#[tokio::test]
async fn a_useless_edit_with_graded_and_noisy_rewards() {
    assert_seldom_certified("graded", None, graded).await;
}

#[tokio::test]
async fn a_useless_edit_on_many_tasks() {
    assert_seldom_certified("useless, many tasks", Some(400), useless).await;
}

#[tokio::test]
async fn a_large_gain_on_forty_tasks() {
    let row = Row {
        name: "62% to 97%",
        confirm_tasks: None,
        behaviour: large_gain,
    };
    assert!(simulate(row, runs()).await >= runs() * 160 / 200);
}

#[tokio::test]
async fn twenty_points_on_many_tasks() {
    let row = Row {
        name: "+20 points",
        confirm_tasks: Some(400),
        behaviour: twenty_points,
    };
    assert!(simulate(row, runs()).await >= runs() * 170 / 200);
}

#[tokio::test]
async fn a_simulated_run_ends_as_one_through_the_gateway_does() {
    let row = Row {
        name: "62% to 97%",
        confirm_tasks: None,
        behaviour: large_gain,
    };
    let (_, simulated) = evolve(row, 0, tasks(row), true).await;
    let (_, played) = evolve(row, 0, tasks(row), false).await;
    assert_eq!(
        (simulated.trials, simulated.p, &simulated.paired.won),
        (3, played.p, &played.paired.won)
    );
}
