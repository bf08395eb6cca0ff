//! The miner on `shop`, with a scripted model that can do nothing but copy an example.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use snaffle_core::{Call, Message, Reply};
use snaffle_evolve::{Evolution, Miner, Verdict};
use snaffle_rollout::*;
use snaffle_store::Store;

/// Repeats the calls of the last example that it sees, values and all, unless a constraint gives it others.
struct Parrot;

#[async_trait]
impl Model for Parrot {
    fn name(&self) -> &str {
        "parrot"
    }

    fn fingerprint(&self) -> String {
        "parrot".into()
    }

    async fn reply(&self, request: &Request<'_>) -> Result<Reply, ModelError> {
        let episodes: Vec<&[Message]> =
            request.view.messages.chunk_by(|_, next| !matches!(next, Message::User { .. })).collect();
        let [.., example, own] = episodes[..] else { return Ok(Reply::text("I do not know how.")) };
        let Some(Message::Assistant(shown)) = example.get(own.len()) else { return Ok(Reply::text("Done.")) };
        let mut reply = Reply::text(&shown.text);
        for call in &shown.calls {
            let mut arguments = call.arguments.value().unwrap().clone();
            let schemas = request.steering.allowed.iter().flatten().filter(|tool| tool.name == call.name);
            for (name, schema) in schemas.flat_map(|tool| tool.parameters["properties"].as_object().unwrap()) {
                arguments[name] = Some(&schema["enum"][0])
                    .filter(|choice| **choice != Value::Null)
                    .unwrap_or(&arguments[name])
                    .clone();
            }
            reply.calls.push(Call::new("c", &call.name, arguments));
        }
        Ok(reply)
    }
}

/// Only talks, unless a call is demanded.
struct Talker;

#[async_trait]
impl Model for Talker {
    fn name(&self) -> &str {
        "talker"
    }

    fn fingerprint(&self) -> String {
        "talker".into()
    }

    async fn reply(&self, request: &Request<'_>) -> Result<Reply, ModelError> {
        if request.steering.must_call { Parrot.reply(request).await } else { Ok(Reply::text("I should look.")) }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_that_only_talks_gets_examples_and_a_demand_for_calls_in_one_edit() {
    let folder = tempfile::tempdir().unwrap();
    let runner = Runner::new(Store::open(folder.path()).unwrap(), Arc::new(Talker));
    let mut evolution = Evolution::new(load_environment("shop", &Default::default()).unwrap(), runner);
    (evolution.budget, evolution.search_tasks) = (100, 16);
    let search = evolution.search(&mut Miner::default(), &mut |_| {}).await.unwrap();
    let first = search.trials.iter().find(|trial| trial.kept);
    assert!(first.is_some_and(|trial| trial.title.ends_with("calls until the work is done")), "{:#?}", search.trials);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mined_harness_is_certified_and_after_drift_is_harmless_and_cheaply_mended() {
    let folder = tempfile::tempdir().unwrap();
    let runner = Runner::new(Store::open(folder.path()).unwrap(), Arc::new(Parrot));
    let evolution = |name| Evolution::new(load_environment(name, &Default::default()).unwrap(), runner.clone());
    let solved = async |evolution: &Evolution, harness| Tally::of(&evolution.measure(harness, None).await.unwrap().1);

    let first = evolution("shop");
    let search = first.search(&mut Miner::default(), &mut |_| {}).await.unwrap();
    assert_eq!(first.certify(&search.harness).await.unwrap().verdict, Verdict::Certified, "{:#?}", search.trials);
    assert!(search.audit.literal.is_none() && search.harness.files()["harness.toml"].contains("grounded_argument"));

    let mut second = evolution("shop-v2");
    let (before, stale) = (solved(&first, &search.harness).await, solved(&second, &search.harness).await);
    assert!(stale.successes < before.successes && stale.wrong_writes <= before.wrong_writes, "{stale:?} {before:?}");
    second.baseline = search.harness.clone();
    let mended = second.search(&mut Miner::default(), &mut |_| {}).await.unwrap();
    assert!(solved(&second, &mended.harness).await.successes >= before.successes, "{:#?}", mended.trials);
    assert!(2 * mended.episodes <= search.episodes, "{} of {}", mended.episodes, search.episodes);
}
