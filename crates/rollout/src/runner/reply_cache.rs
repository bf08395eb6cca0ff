//! Asking the model only what it has not been asked before.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use serde_json::{Value, json};
use snaffle_core::Reply;

use super::{Reuse, Runner, with_store};
use crate::digest::digest;
use crate::{ModelError, Request};

pub(super) async fn ask(runner: &Runner, request: &Request<'_>) -> Result<Reply, ModelError> {
    let key = key(&runner.model.fingerprint(), request);
    // An identical request waits here, and then finds the first one's reply in the store.
    let _turn = match runner.reuse {
        Reuse::Nothing => None,
        Reuse::Episodes | Reuse::Replies => {
            let turn = lock_for(&key).lock_owned().await;
            let key = key.clone();
            let cached = with_store(&runner.store, move |store| store.cached_reply(&key)).await;
            if let Some(reply) = cached.map_err(ModelError::Fatal)? {
                return Ok(reply);
            }
            Some(turn)
        }
    };
    let reply = runner.model.reply(request).await?;
    with_store(&runner.store, move |store| store.cache_reply(&key, &reply).map(|()| reply))
        .await
        .map_err(ModelError::Fatal)
}

/// Covers what the model is sent, and not the harness: a harness pays only from its first change on.
/// Call ids are left out, since servers draw them at random.
fn key(model: &str, request: &Request<'_>) -> String {
    let mut body = Value::from(snaffle_wire::chat::encode_request(request.view));
    for message in body["messages"].as_array_mut().into_iter().flatten() {
        if let Some(id) = message.get_mut("tool_call_id") {
            id.take();
        }
        for call in message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten() {
            call["id"].take();
        }
    }
    let mut steering = request.steering.clone();
    steering.avoid.iter_mut().for_each(|call| call.id.clear());
    digest(&json!([model, body, steering, request.sampling]).to_string())
}

/// One lock for each request in flight anywhere in this process.
fn lock_for(key: &str) -> Arc<tokio::sync::Mutex<()>> {
    static IN_FLIGHT: Mutex<BTreeMap<String, Weak<tokio::sync::Mutex<()>>>> = Mutex::new(BTreeMap::new());
    let mut locks = IN_FLIGHT.lock().unwrap_or_else(PoisonError::into_inner);
    locks.retain(|_, lock| lock.strong_count() > 0);
    let lock = locks.get(key).and_then(Weak::upgrade).unwrap_or_default();
    locks.insert(key.to_owned(), Arc::downgrade(&lock));
    lock
}
