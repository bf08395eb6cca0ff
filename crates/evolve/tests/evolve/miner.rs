//! The miner on `shop`, with a scripted model that can do nothing but copy an example.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};
use snaffle_benchmarks::load_environment;
use snaffle_core::{Call, Input, Message, Reply, RuleSummary, Session, Setup, Step, Tool};
use snaffle_evolve::{Edit, Evidence, Evolution, Miner, Proposer, Verdict};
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

    // Every phone number in `shop` starts with 555, and a user's may not.
    let mut setup = Setup::new("", Vec::new());
    setup.tools = vec![Tool::new(
        "set_phone",
        "",
        json!({"properties": {"phone": {}}}),
    )];
    let others: Vec<&str> = search
        .harness
        .parts()
        .map(|(id, _)| id)
        .filter(|id| *id != "phone-from-user")
        .collect();
    let mut session = Session::new(search.harness.without(&others).unwrap().into(), setup);
    session
        .advance(Input::Messages(vec![Message::user(
            "My number is +44 20 7946 0958.",
        )]))
        .unwrap();
    let mut runs = |phone: &str| {
        let call = Call::new("c", "set_phone", json!({"phone": phone}));
        matches!(
            session.advance(Input::Reply(Reply::calls(vec![call]))),
            Ok(Step::Execute(_))
        )
    };
    assert!(!runs("555-0100") && runs("+44 20 7946 0958"));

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

/// The texts of the conversation, and the order that its request wants cancelled.
fn order_to_cancel(question: &Question) -> Option<(Vec<String>, String)> {
    let messages: Vec<String> = question
        .request
        .messages()
        .map(|message| message.to_text().into())
        .collect();
    let mut words = messages[0].split(|letter: char| !letter.is_alphanumeric() && letter != '-');
    let order = words.find(|word| word.starts_with("O-"))?.to_owned();
    let wants_it = messages[0].to_lowercase().contains("cancel");
    wants_it.then_some((messages, order))
}

fn call(tool: &str, arguments: Value) -> Result<Reply, ModelError> {
    Ok(Reply::calls(vec![Call::new("c", tool, arguments)]))
}

/// An evolution on `shop` that may not learn from references.
fn without_references(
    folder: &Path,
    model: fn(&Question) -> Result<Reply, ModelError>,
    budget: usize,
) -> Evolution {
    let runner = Runner::new(
        Store::open(folder).unwrap(),
        Scripted::new("scripted", model).named("scripted"),
    );
    let env = load_environment("shop", &Default::default()).unwrap();
    let mut evolution = Evolution::new(env, runner);
    evolution.references = false;
    evolution.budget = budget;
    evolution.search_tasks = 96;
    evolution
}

/// Calls well, but cancels without a look at the order unless it is told to look.
fn hasty(question: &Question) -> Result<Reply, ModelError> {
    let Some((messages, order)) = order_to_cancel(question) else {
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
    let evolution = without_references(folder.path(), hasty, 400);
    let search = evolution
        .search(&mut Miner::default(), &mut |_| {})
        .await
        .unwrap();
    let looks = |rule: RuleSummary| rule.id == "get-order-before-cancel-order";
    assert!(
        search.harness.rules().any(looks),
        "{}",
        json!(search.trials)
    );
    let (before, after) = evolution.measure(&search.harness).await.unwrap();
    assert!(Tally::of(&after).wrong_writes < Tally::of(&before).wrong_writes);
}

/// Looks at the order, and then cancels it whatever its status, unless it is refused.
fn heedless(question: &Question) -> Result<Reply, ModelError> {
    let Some((messages, order)) = order_to_cancel(question) else {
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
    let evolution = without_references(folder.path(), heedless, 600);
    let search = evolution
        .search(&mut Miner::default(), &mut |_| {})
        .await
        .unwrap();
    let guards = |rule: RuleSummary| rule.id == "cancel-order-needs-status";
    assert!(
        search.harness.rules().any(guards),
        "{}",
        json!(search.trials)
    );
    let (before, after) = evolution.measure(&search.harness).await.unwrap();
    assert!(Tally::of(&after).wrong_writes < Tally::of(&before).wrong_writes);
    assert!(snaffle_evolve::Recovery::of(&after).solved > 0);
}

/// Never looks and never declines. It guesses a refund's amount, and takes an email for a customer's id.
fn careless(question: &Question) -> Result<Reply, ModelError> {
    let messages: Vec<&Message> = question.request.messages().collect();
    let request = messages[0].to_text().to_lowercase().replace("o-", "O-");
    let word = |part: &str| {
        let mut words = request.split_whitespace();
        let found = words.find(|word| word.contains(part))?;
        Some(found.trim_matches(|letter: char| !letter.is_alphanumeric()))
    };
    match (messages.len(), word("O-"), word("@").zip(word("555-"))) {
        (1, Some(order), _) if request.contains("cancel") => {
            call("cancel_order", json!({"order_id": order}))
        }
        (1, Some(order), _) if request.contains("refund") => {
            call("refund_order", json!({"order_id": order, "amount": 1}))
        }
        (1, _, Some((email, phone))) => {
            call("set_phone", json!({"customer_id": email, "phone": phone}))
        }
        _ => Ok(Reply::text("Done.")),
    }
}

/// Keeps the calls of each solution that it is shown, and proposes nothing.
#[derive(Default)]
struct Reader(BTreeSet<String>);

#[async_trait::async_trait]
impl Proposer for Reader {
    async fn propose(&mut self, evidence: Evidence<'_>) -> Result<Option<Edit>, Fault> {
        for solution in evidence.solutions {
            assert!(solution.success && !solution.wrong_write);
            let calls = solution.exchanges.iter().map(|step| &*step.call.name);
            self.0.insert(calls.collect::<Vec<_>>().join(" "));
        }
        Ok(None)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn corrected_episodes_show_what_the_model_never_does() {
    let folder = tempfile::tempdir().unwrap();
    let evolution = without_references(folder.path(), careless, 200);
    let mut reader = Reader::default();
    evolution.search(&mut reader, &mut |_| {}).await.unwrap();
    let expected = [
        "find_customer set_phone",
        "get_order cancel_order",
        "get_order decline",
        "get_order refund_order",
    ];
    assert_eq!(Vec::from_iter(reader.0), expected);
}
