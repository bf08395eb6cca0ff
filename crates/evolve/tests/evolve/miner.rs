//! The miner on `shop`, with a scripted model that can do nothing but copy an example.

use serde_json::{Value, json};
use snaffle_benchmarks::load_environment;
use snaffle_core::{Call, Message, Reply};
use snaffle_evolve::{Evolution, Miner, Verdict};
use snaffle_model::{Question, Scripted};
use snaffle_runner::*;
use snaffle_store::Store;

/// Repeats the calls of the last example that it sees, values and all, unless a constraint gives it others.
fn parrot(question: &Question) -> Result<Reply, ModelError> {
    let messages: Vec<Message> = question.request.messages().cloned().collect();
    let episodes: Vec<&[Message]> = messages
        .chunk_by(|_, next| !matches!(next, Message::User { .. }))
        .collect();
    let [.., example, own] = episodes[..] else {
        return Ok(Reply::text("I do not know how."));
    };
    let Some(Message::Assistant(shown)) = example.get(own.len()) else {
        return Ok(Reply::text("Done."));
    };
    let mut reply = Reply::text(&shown.text);
    for call in &shown.calls {
        let mut arguments = call.arguments.value().unwrap().clone();
        let schemas = question
            .steering
            .allowed
            .iter()
            .flatten()
            .filter(|tool| tool.name == call.name);
        for (name, schema) in
            schemas.flat_map(|tool| tool.parameters["properties"].as_object().unwrap())
        {
            arguments[name] = Some(&schema["enum"][0])
                .filter(|choice| **choice != Value::Null)
                .unwrap_or(&arguments[name])
                .clone();
        }
        reply.calls.push(Call::new("c", &call.name, arguments));
    }
    Ok(reply)
}

/// Only talks, unless a call is demanded.
fn talker(question: &Question) -> Result<Reply, ModelError> {
    if question.steering.must_call {
        parrot(question)
    } else {
        Ok(Reply::text("I should look."))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_that_only_talks_gets_examples_and_a_demand_for_calls_in_one_edit() {
    let folder = tempfile::tempdir().unwrap();
    let runner = Runner::new(
        Store::open(folder.path()).unwrap(),
        Scripted::new("talker", talker).named("talker"),
    );
    let mut evolution = Evolution::new(
        load_environment("shop", &Default::default()).unwrap(),
        runner,
    );
    (evolution.budget, evolution.search_tasks) = (100, 16);
    let search = evolution
        .search(&mut Miner::default(), &mut |_| {})
        .await
        .unwrap();
    let first = search.trials.iter().find(|trial| trial.kept);
    assert!(
        first.is_some_and(|trial| trial.title.contains("calls until the work is done")),
        "{}",
        json!(search.trials)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mined_harness_is_certified_and_after_drift_is_harmless_and_cheaply_mended() {
    let folder = tempfile::tempdir().unwrap();
    let runner = Runner::new(
        Store::open(folder.path()).unwrap(),
        Scripted::new("parrot", parrot).named("parrot"),
    );
    let evolution = |name| {
        Evolution::new(
            load_environment(name, &Default::default()).unwrap(),
            runner.clone(),
        )
    };
    let solved = async |evolution: &Evolution, harness| {
        Tally::of(&evolution.measure(harness).await.unwrap().1)
    };

    let first = evolution("shop");
    let search = first
        .search(&mut Miner::default(), &mut |_| {})
        .await
        .unwrap();
    assert_eq!(
        first.certify(&search.harness).await.unwrap().verdict,
        Verdict::Certified,
        "{}",
        json!(search.trials)
    );
    assert!(
        search.audit.literal.is_none()
            && search.harness.files()["harness.toml"].contains("grounded_argument")
    );

    let mut second = evolution("shop-v2");
    let (before, stale) = (
        solved(&first, &search.harness).await,
        solved(&second, &search.harness).await,
    );
    assert!(
        stale.successes < before.successes && stale.wrong_writes <= before.wrong_writes,
        "{stale:?} {before:?}"
    );
    second.baseline = search.harness.clone();
    let mended = second
        .search(&mut Miner::default(), &mut |_| {})
        .await
        .unwrap();
    assert!(
        solved(&second, &mended.harness).await.successes >= before.successes,
        "{}",
        json!(mended.trials)
    );
    assert!(
        2 * mended.episodes <= search.episodes,
        "{} of {}",
        mended.episodes,
        search.episodes
    );
}

/// Calls well, but cancels without a look at the order unless it is told to look.
fn hasty(question: &Question) -> Result<Reply, ModelError> {
    let messages: Vec<String> = question
        .request
        .messages()
        .map(Message::to_text)
        .map(Into::into)
        .collect();
    let order = messages[0]
        .split(|letter: char| !letter.is_alphanumeric() && letter != '-')
        .find(|word| word.starts_with("O-"));
    let call = |tool: &str, arguments| Ok(Reply::calls(vec![Call::new("c", tool, arguments)]));
    let (Some(order), true) = (order, messages[0].to_lowercase().contains("cancel")) else {
        return Ok(Reply::text("I cannot."));
    };
    match messages.last().unwrap() {
        last if last.contains("Call get_order") => call("get_order", json!({"order_id": order})),
        last if messages.len() == 1 || last.contains("pending") => {
            call("cancel_order", json!({"order_id": order}))
        }
        last if last.contains("\"status\"") => {
            call("decline", json!({"reason": "It is not pending."}))
        }
        _ => Ok(Reply::text("Done.")),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_whose_successes_are_lucky_is_made_to_look_first() {
    let folder = tempfile::tempdir().unwrap();
    let runner = Runner::new(
        Store::open(folder.path()).unwrap(),
        Scripted::new("hasty", hasty).named("hasty"),
    );
    let mut evolution = Evolution::new(
        load_environment("shop", &Default::default()).unwrap(),
        runner,
    );
    (
        evolution.references,
        evolution.budget,
        evolution.search_tasks,
    ) = (false, 400, 96);
    let search = evolution
        .search(&mut Miner::default(), &mut |_| {})
        .await
        .unwrap();
    let looks = search
        .trials
        .iter()
        .find(|trial| trial.title == "read a record before changing it" && trial.kept);
    assert!(
        looks.is_some_and(|trial| trial.paired.as_ref().unwrap().harm() < 0),
        "{}",
        json!(search.trials)
    );
}

/// Looks at the order, and then cancels it whatever its status, unless it is refused.
fn heedless(question: &Question) -> Result<Reply, ModelError> {
    let messages: Vec<String> = question
        .request
        .messages()
        .map(Message::to_text)
        .map(Into::into)
        .collect();
    let mut words = messages[0].split(|letter: char| !letter.is_alphanumeric() && letter != '-');
    let call = |tool: &str, arguments| Ok(Reply::calls(vec![Call::new("c", tool, arguments)]));
    let (Some(order), true) = (
        words.find(|word| word.starts_with("O-")),
        messages[0].to_lowercase().contains("cancel"),
    ) else {
        return Ok(Reply::text("I cannot."));
    };
    match messages.len() {
        1 => call("get_order", json!({"order_id": order})),
        3 => call("cancel_order", json!({"order_id": order})),
        5 if messages[4].contains("not allowed") => {
            call("decline", json!({"reason": "It is not pending."}))
        }
        _ => Ok(Reply::text("Done.")),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_that_looks_and_writes_anyway_gets_a_guard_on_the_record_and_recovers() {
    let folder = tempfile::tempdir().unwrap();
    let runner = Runner::new(
        Store::open(folder.path()).unwrap(),
        Scripted::new("heedless", heedless).named("heedless"),
    );
    let mut evolution = Evolution::new(
        load_environment("shop", &Default::default()).unwrap(),
        runner,
    );
    (
        evolution.references,
        evolution.budget,
        evolution.search_tasks,
    ) = (false, 600, 96);
    let search = evolution
        .search(&mut Miner::default(), &mut |_| {})
        .await
        .unwrap();
    assert!(
        search
            .harness
            .rules()
            .any(|rule| rule.id == "cancel-order-needs-status"),
        "{}",
        json!(search.trials)
    );
    let (before, after) = evolution.measure(&search.harness).await.unwrap();
    assert!(Tally::of(&after).wrong_writes < Tally::of(&before).wrong_writes);
    assert!(snaffle_evolve::Recovery::of(&after).solved > 0);
}
