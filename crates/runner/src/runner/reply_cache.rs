//! Asking the model only what it has not been asked before.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use async_trait::async_trait;
use axum::response::IntoResponse;
use serde_json::{Value, json};
use snaffle_model::{Identity, Model, Outgoing, Response, WholeResponse, Wrapper};
use snaffle_proxy::Deployment;
use snaffle_store::CachedReply;
use snaffle_wire::{Protocol, parse_json, substance};

use super::identity::Subject;
use super::{Reuse, Runner, with_store};
use crate::{ModelError, digest};

/// One episode's way to a model, through the cache.
struct Cached {
    inner: Arc<dyn Model>,
    runner: Runner,
    /// How often the episode has sent each request. An agent that asks again wants another draw.
    times_asked: Mutex<HashMap<String, u32>>,
}

impl Runner {
    /// A deployment for one episode, whose replies go through the cache.
    pub(super) fn cached(&self, deployment: &Deployment) -> Deployment {
        let model = Cached {
            inner: deployment.model.clone(),
            runner: self.clone(),
            times_asked: Mutex::default(),
        };
        let helper = deployment
            .helper
            .as_ref()
            .map(|helper| Arc::new(self.cached(helper)));
        Deployment {
            model: Arc::new(model),
            helper,
            ..deployment.clone()
        }
    }
}

impl Cached {
    /// Covers what the model is sent, and not the harness: a harness pays only from its first change on.
    fn request_key(
        &self,
        subject: &Subject,
        protocol: Protocol,
        request: &Outgoing,
        body: Value,
    ) -> String {
        let mut steering = request.steering.clone();
        for call in &mut steering.avoid {
            call.id.clear();
        }
        let betas = request
            .headers
            .get("anthropic-beta")
            .and_then(|value| value.to_str().ok());
        let parts = json!([
            subject.address(),
            request.path,
            betas,
            substance(protocol, body),
            steering,
            self.runner.trial
        ]);
        let key = digest(&parts.to_string());
        let mut times_asked = self
            .times_asked
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let times = times_asked.entry(key.clone()).or_default();
        *times += 1;
        format!("{key} {times}")
    }

    async fn look_up(
        &self,
        request_key: &str,
        identity: &Identity,
    ) -> Result<Option<Response>, ModelError> {
        if self.runner.reuse == Reuse::Nothing {
            return Ok(None);
        }
        let key = reply_key(request_key, identity);
        let found = with_store(&self.runner.store, move |store| store.cached_reply(&key)).await;
        let response = |CachedReply { content_type, body }| {
            ([("content-type", content_type)], body).into_response()
        };
        Ok(found.map_err(ModelError::Fatal)?.map(response))
    }

    async fn reply(
        &self,
        protocol: Protocol,
        request: Outgoing,
        body: Value,
    ) -> Result<Response, ModelError> {
        let Runner {
            store,
            shared,
            reuse,
            ..
        } = &self.runner;
        let name = body["model"].as_str().unwrap_or_default().to_owned();
        let subject = shared.identities.subject(self.inner.as_ref(), &name);
        let request_key = self.request_key(&subject, protocol, &request, body);

        // An identical request waits here, and then finds the first one's reply in the store. So do all requests while
        // the first finds out whether the stored replies are this model's.
        let mut _same_request = None;
        let mut _finding_out = None;
        if *reuse != Reuse::Nothing {
            _same_request = Some(lock_for(&request_key).lock_owned().await);
            if subject
                .is_worth_finding_out(store)
                .await
                .map_err(ModelError::Fatal)?
            {
                let turn = subject.reports.finding_out.lock().await;
                _finding_out = subject.identity().await.is_none().then_some(turn);
            }
        }
        let known = subject.identity().await;
        if let Some(identity) = &known
            && let Some(response) = self.look_up(&request_key, identity).await?
        {
            shared.account.add_reply(true);
            return Ok(response);
        }

        let response = self.inner.send(request).await?;
        if response.extensions().get::<ModelError>().is_some() {
            return Ok(response);
        }
        let response = WholeResponse::read(response).await?;
        let whole = response.to_json(protocol).unwrap_or_default();
        let noted = subject
            .note_reply(whole["model"].as_str().unwrap_or_default(), store)
            .await;
        let identity = noted.map_err(ModelError::Fatal)?;
        if known.as_ref().is_some_and(|known| *known != identity) {
            self.runner.warn_of_changed_model();
        }
        // The reply that showed who answers gives way to a stored one, so that a resumed run takes the same path.
        if known.is_none()
            && subject.identity().await.is_some()
            && let Some(response) = self.look_up(&request_key, &identity).await?
        {
            shared.account.add_reply(true);
            return Ok(response);
        }
        let content_type = response.content_type().to_owned();
        let body = String::from_utf8_lossy(&response.body).into();
        let key = reply_key(&request_key, &identity);
        let reply = CachedReply { content_type, body };
        with_store(store, move |store| store.cache_reply(&key, &reply))
            .await
            .map_err(ModelError::Fatal)?;
        shared.account.add_reply(false);
        Ok(response.into_response())
    }
}

#[async_trait]
impl Wrapper for Cached {
    fn inner(&self) -> &dyn Model {
        self.inner.as_ref()
    }

    async fn handle(&self, request: Outgoing) -> Result<Response, ModelError> {
        match (request.protocol(), parse_json(&request.body)) {
            (Some(protocol), Ok(body)) if !rests_on_server_state(protocol, &body) => {
                self.reply(protocol, request, body).await
            }
            _ => self.inner.send(request).await,
        }
    }
}

/// Its reply depends on something that the server keeps, and that the request does not show.
fn rests_on_server_state(protocol: Protocol, body: &Value) -> bool {
    protocol == Protocol::Responses
        && (!body["conversation"].is_null() || body["background"] == true)
}

fn reply_key(request_key: &str, identity: &Identity) -> String {
    digest(&format!("{request_key} {}", identity.fingerprint))
}

/// One lock for each request in flight anywhere in this process.
fn lock_for(key: &str) -> Arc<tokio::sync::Mutex<()>> {
    static IN_FLIGHT: Mutex<BTreeMap<String, Weak<tokio::sync::Mutex<()>>>> =
        Mutex::new(BTreeMap::new());
    let mut locks = IN_FLIGHT.lock().unwrap_or_else(PoisonError::into_inner);
    locks.retain(|_, lock| lock.strong_count() > 0);
    let lock = locks.get(key).and_then(Weak::upgrade).unwrap_or_default();
    locks.insert(key.to_owned(), Arc::downgrade(&lock));
    lock
}
