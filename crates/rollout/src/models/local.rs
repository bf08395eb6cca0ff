//! The embedded model.

use async_trait::async_trait;
use serde_json::{Value, json};
use snaffle_core::{Call, Reply};
use snaffle_local::{Engine, Error, Options};
use snaffle_wire::chat;

use super::{Model, ModelError, Request};
use crate::Fault;

pub(super) struct Local {
    pub name: String,
    pub engine: Engine,
}

impl Local {
    pub(super) async fn load(repo_or_folder: &str) -> Result<Self, Fault> {
        let engine = Engine::load(repo_or_folder, Options::default()).await.map_err(|error| {
            let hint = match error {
                Error::Download(_) => "check the connection; the same command resumes the download",
                Error::Setting(_) => "correct the variable, or unset it",
                _ => "name a hub repository or a folder, as in local:HuggingFaceTB/SmolLM2-360M-Instruct",
            };
            Fault::new(format!("cannot load the model `{repo_or_folder}`: {error}")).with_hint(hint)
        })?;
        Ok(Self { name: repo_or_folder.to_owned(), engine })
    }
}

#[async_trait]
impl Model for Local {
    fn name(&self) -> &str {
        &self.name
    }

    fn fingerprint(&self) -> String {
        format!("local:{}", self.engine.fingerprint())
    }

    async fn reply(&self, request: &Request<'_>) -> Result<Reply, ModelError> {
        let steering = request.steering;
        // A constraint already makes a retry differ, and a small model is at its best when greedy.
        let constrained = steering.must_call || !steering.avoid.is_empty();
        let mut body = Value::from(request.chat_body(&self.name, !constrained));
        constrain(&mut body, steering);

        let response = self.engine.chat(&body).await.map_err(|error| match error {
            Error::ContextFull { .. } => ModelError::ContextFull,
            Error::Stopped => ModelError::Fatal(Fault::new(error)),
            _ => ModelError::Failed(Fault::new(error)),
        })?;
        chat::decode_response(&response, Some(request.sampling.max_tokens))
            .map_err(|error| ModelError::Failed(Fault::new(error)))
    }
}

/// Adds the constraints that only the embedded model understands.
pub(super) fn constrain(body: &mut Value, steering: &snaffle_core::Steering) {
    let allowed: Vec<Value> = steering.allowed.iter().flatten().map(chat::encode_tool).collect();
    body["snaffle"] =
        json!({"allowed_tools": allowed, "avoid": steering.avoid.iter().map(encode_avoided).collect::<Value>()});
}

fn encode_avoided(call: &Call) -> Value {
    let arguments = call.arguments.value().cloned().unwrap_or_else(|| call.arguments_text().into());
    json!({"name": call.name, "arguments": arguments})
}
