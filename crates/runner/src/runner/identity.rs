//! Which model is behind a name. A server may take any name, so stored results go by what it reports.
//!
//! The embedded engine, llama-server and Ollama tell when they are asked. Any other server tells only in a reply.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::json;
use snaffle_core::{Message, View};
use snaffle_model::{Identity, Model};
use snaffle_proxy::{Deployment, Gateway, Settings};
use snaffle_store::Store;

use super::{Runner, with_store};
use crate::Fault;

/// The smallest cap that all three protocols take.
const PROBE_TOKENS: u32 = 16;

#[derive(Clone, Default, PartialEq)]
enum Reported {
    #[default]
    NotYet,
    Always(String),
    /// Replies have named several models, as a router's do.
    Varies,
}

/// What one server has said, in this process, about one name.
#[derive(Default)]
pub(super) struct Reports {
    reported: Mutex<Reported>,
    /// Held by the one request that is to find out.
    pub finding_out: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub(super) struct Identities(Mutex<HashMap<String, Arc<Reports>>>);

/// A model by its name and its server.
pub(super) struct Subject<'s> {
    pub model: &'s dyn Model,
    pub name: &'s str,
    pub reports: Arc<Reports>,
}

impl Identities {
    pub fn subject<'s>(&self, model: &'s dyn Model, name: &'s str) -> Subject<'s> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let reports = all
            .entry(format!("{name}@{}", model.info().location))
            .or_default()
            .clone();
        Subject {
            model,
            name,
            reports,
        }
    }
}

impl Subject<'_> {
    fn reported(&self) -> Reported {
        self.reports
            .reported
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub async fn identity(&self) -> Option<Identity> {
        let described = self
            .model
            .abilities(self.name, &Default::default())
            .await
            .identity;
        described.or_else(|| match self.reported() {
            Reported::Always(label) => Some(Identity::named(&label)),
            Reported::NotYet | Reported::Varies => None,
        })
    }

    /// Its name, its server, and all else that is set for it and can change a reply.
    pub fn address(&self) -> String {
        let info = self.model.info();
        json!([self.name, info.location, info.headers_digest]).to_string()
    }

    fn ledger_key(&self) -> String {
        format!("model {}", self.address())
    }

    /// Whether the store may hold results of this model, and only a reply can say if they still stand.
    pub async fn is_worth_finding_out(&self, store: &Store) -> Result<bool, Fault> {
        if self.reported() != Reported::NotYet || self.identity().await.is_some() {
            return Ok(false);
        }
        let key = self.ledger_key();
        with_store(store, move |store| Ok(!store.ledger(&key)?.is_empty())).await
    }

    /// Takes note of the `model` field of a live reply, and gives the identity of the model that wrote it.
    pub async fn note_reply(&self, label: &str, store: &Store) -> Result<Identity, Fault> {
        if let Some(described) = self
            .model
            .abilities(self.name, &Default::default())
            .await
            .identity
        {
            return Ok(described);
        }
        let before = {
            let mut reported = self
                .reports
                .reported
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            let now = Reported::Always(label.to_owned());
            let next = if *reported == Reported::NotYet || *reported == now {
                now
            } else {
                Reported::Varies
            };
            std::mem::replace(&mut *reported, next)
        };
        if before == Reported::NotYet {
            let key = self.ledger_key();
            let entry = json!(label);
            with_store(store, move |store| {
                if store.ledger(&key)?.contains(&entry) {
                    Ok(())
                } else {
                    store.append_ledger(&key, &entry)
                }
            })
            .await?;
        }
        Ok(Identity::named(label))
    }
}

impl Runner {
    fn subject<'s>(&self, deployment: &'s Deployment) -> Subject<'s> {
        self.shared
            .identities
            .subject(deployment.model.as_ref(), deployment.name())
    }

    /// What the server reports of the agent's model, if it has so far.
    pub async fn model_identity(&self) -> Option<Identity> {
        self.identity_of(&self.deployment).await
    }

    pub(super) async fn identity_of(&self, deployment: &Deployment) -> Option<Identity> {
        self.subject(deployment).identity().await
    }

    pub(super) fn warn_of_changed_model(&self) {
        let line = "warning: another model has begun to answer under the same name, so this command's results are of both";
        self.deployment.lessons.say_once(line);
    }

    /// Changes whenever any of the run's models does. `None` while one of them is not known.
    pub(super) async fn models_fingerprint(&self) -> Option<String> {
        let mut parts = Vec::new();
        for deployment in self.deployments() {
            let subject = self.subject(deployment);
            parts.push([subject.address(), subject.identity().await?.fingerprint]);
        }
        Some(json!(parts).to_string())
    }

    /// Asks for a few tokens of each model whose stored episodes could be reused if it is still the same.
    pub(super) async fn identify_known_models(&self) -> Result<(), Fault> {
        for deployment in self.deployments() {
            let subject = self.subject(deployment);
            // A worker begins a run for each episode, and one question serves them all.
            let _turn = subject.reports.finding_out.lock().await;
            if subject.is_worth_finding_out(&self.store).await? {
                self.identify(deployment).await?;
            }
        }
        Ok(())
    }

    /// If the server gives no reply, the first episode will say why.
    pub(super) async fn identify(&self, deployment: &Deployment) -> Result<(), Fault> {
        let mut probing = deployment.clone();
        probing.overrides.max_tokens = Some(PROBE_TOKENS);
        let body = probing
            .request_for(
                &View::new("", Vec::new(), vec![Message::user("Say OK.")]),
                1,
                0,
            )
            .await;
        let asking = Gateway::new(Settings::new(probing));
        if let Ok(turn) = asking.turn(&body, &[]).await {
            self.subject(deployment)
                .note_reply(&turn.reported_model, &self.store)
                .await?;
        }
        Ok(())
    }
}
