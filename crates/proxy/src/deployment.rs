//! Everything that decides what a model is sent. Every command builds one, so a harness is served as it was evaluated.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use snaffle_core::{Grant, Harness, Reply, View};
use snaffle_model::{Abilities, Fault, Loaded, Model, ModelError, PriceList};
use snaffle_wire::chat;

use crate::{Gateway, Lessons, Log, Overrides, Settings};

#[derive(Clone)]
pub struct Deployment {
    pub model: Arc<dyn Model>,
    /// Replaces the model that a request names.
    pub model_name: Option<String>,
    /// A cheaper model, for rules that consult one.
    pub helper: Option<Arc<Deployment>>,
    pub harness: Arc<Harness>,
    pub grants: BTreeSet<Grant>,
    pub overrides: Overrides,
    pub tools: ToolMode,
    /// The steps that a conversation may take.
    pub max_steps: Option<u32>,
    /// Change nothing, and record what would have changed.
    pub observe: bool,
    /// What has been learned of the server. Clones share it.
    pub lessons: Arc<Lessons>,
    /// Tells a rule that compacts what a cache miss costs.
    pub prices: Arc<PriceList>,
}

/// How the model is shown its tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolMode {
    /// By the server, unless it turns out not to do that.
    #[default]
    Automatic,
    /// In the prompt, with calls read from the text.
    Emulated,
    /// By the server, whatever it does with them.
    Native,
}

/// The settings of a deployment that are plain data, apart from its models and its harness.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    pub grants: BTreeSet<Grant>,
    pub overrides: Overrides,
    pub tools: ToolMode,
    pub max_steps: Option<u32>,
}

impl Conditions {
    /// Each setting under the name of its flag, for a certificate or a record. It holds no secret.
    pub fn describe(&self) -> Map<String, Value> {
        let Overrides {
            temperature,
            max_tokens,
            ..
        } = self.overrides;
        let described = json!({
            "grant": self.grants,
            "temperature": temperature,
            "max-tokens": max_tokens,
            "field": self.overrides.shown_fields(),
            "max-steps": self.max_steps,
            "emulate-tools": self.tools == ToolMode::Emulated,
            "native-tools": self.tools == ToolMode::Native,
        });
        described.as_object().cloned().unwrap_or_default()
    }
}

impl Deployment {
    /// A model with no harness. `log` takes what is found out about its server.
    pub fn bare(model: Arc<dyn Model>, log: Log) -> Self {
        Self {
            model,
            model_name: None,
            helper: None,
            harness: Arc::new(Harness::none()),
            grants: BTreeSet::new(),
            overrides: Overrides::default(),
            tools: ToolMode::default(),
            max_steps: None,
            observe: false,
            lessons: Arc::new(Lessons::new(log)),
            prices: Arc::default(),
        }
    }

    pub fn named(Loaded { model, name }: Loaded, log: Log) -> Self {
        Self {
            model_name: Some(name),
            ..Self::bare(model, log)
        }
    }

    pub fn name(&self) -> &str {
        self.model_name.as_deref().unwrap_or_default()
    }

    pub fn conditions(&self) -> Conditions {
        let grants = self.grants.clone();
        let overrides = self.overrides.clone();
        Conditions {
            grants,
            overrides,
            tools: self.tools,
            max_steps: self.max_steps,
        }
    }

    pub fn with_conditions(
        self,
        Conditions {
            grants,
            overrides,
            tools,
            max_steps,
        }: Conditions,
    ) -> Self {
        Self {
            grants,
            overrides,
            tools,
            max_steps,
            ..self
        }
    }

    /// The conditions, and the other settings that a certificate names.
    pub fn describe(&self) -> Map<String, Value> {
        let info = self.model.info();
        let mut described = self.conditions().describe();
        described.insert(
            "helper-model".into(),
            self.helper.as_ref().map(|helper| helper.name()).into(),
        );
        described.insert("upstream-api".into(), json!(info.protocols));
        described.insert("header".into(), json!(info.header_names));
        described
    }

    pub async fn abilities(&self) -> Abilities {
        self.model.abilities(self.name(), &Default::default()).await
    }

    /// The Chat Completions request with which Snaffle itself asks for a reply of about `answer_tokens`.
    pub async fn request_for(&self, view: &View, answer_tokens: u32, seed: u32) -> Value {
        let mut body = Map::from_iter([("model".to_owned(), self.name().into())]);
        body.extend(chat::encode_request(view));
        body.extend(self.abilities().await.sampling(answer_tokens, seed));
        // The override only lowers a cap, and a user who gives it may mean to raise this one.
        if let Some(cap) = self.overrides.max_tokens {
            body.insert("max_tokens".into(), cap.into());
        }
        body.into()
    }

    /// One reply, outside any episode.
    pub async fn ask(
        &self,
        view: &View,
        answer_tokens: u32,
        seed: u32,
    ) -> Result<Reply, ModelError> {
        let body = self.request_for(view, answer_tokens, seed).await;
        let turn = Gateway::new(Settings::new(self.clone()))
            .turn(&body, &[])
            .await?;
        turn.reply(&body)
            .map_err(|error| ModelError::Failed(Fault::new(error)))
    }
}
