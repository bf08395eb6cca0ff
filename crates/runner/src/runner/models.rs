//! The models of a run: the agent's, its helper and its simulated user.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use snaffle_model::{Loaded, Loader, Role};
use snaffle_proxy::Deployment;
use snaffle_store::Store;
use snaffle_wire::Protocol;

use super::Runner;
use crate::Fault;

/// The models as the user wrote them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelSpecs {
    pub agent: String,
    pub helper: Option<String>,
    pub user: Option<String>,
    /// What the agent's server speaks, if the user has said.
    pub protocols: Vec<Protocol>,
}

#[derive(Clone)]
pub struct Models {
    pub agent: Loaded,
    pub helper: Option<Loaded>,
    pub user: Option<Loaded>,
}

impl ModelSpecs {
    pub async fn load(&self, loader: &Loader) -> Result<Models, Fault> {
        let agent = loader.load(&self.agent, Role::Agent).await?;
        let load_other = async |spec: &Option<String>, role| match spec {
            // An embedded model must not be in memory twice.
            Some(spec) if *spec == self.agent && spec.starts_with("local:") => {
                Ok(Some(agent.clone()))
            }
            Some(spec) => loader.load(spec, role).await.map(Some),
            None => Ok(None),
        };
        let helper = load_other(&self.helper, Role::Helper).await?;
        let user = load_other(&self.user, Role::User).await?;
        Ok(Models {
            agent,
            helper,
            user,
        })
    }
}

impl Runner {
    pub fn with_models(
        store: Store,
        Models {
            agent,
            helper,
            user,
        }: Models,
    ) -> Self {
        let mut runner = Self::new(store, agent);
        runner.deployment.helper = helper.map(|helper| Arc::new(Self::deploy(helper)));
        runner.user = user.map(Self::deploy);
        runner
    }

    /// The agent's, then the helper's and the user's if there are any.
    pub(super) fn deployments(&self) -> impl Iterator<Item = &Deployment> {
        [
            Some(&self.deployment),
            self.deployment.helper.as_deref(),
            self.user.as_ref(),
        ]
        .into_iter()
        .flatten()
    }

    /// The server of the agent's model, with nothing that is set for the agent.
    pub(super) fn plain_server(&self) -> Deployment {
        let Deployment { model, lessons, .. } = self.deployment.clone();
        Deployment {
            lessons,
            ..Deployment::bare(model, super::log_to_stderr())
        }
    }

    /// A model that a suite names. It is loaded once.
    pub(super) async fn other_model(&self, spec: &str) -> Result<Deployment, Fault> {
        let mut loaded = self.shared.other_models.lock().await;
        if !loaded.contains_key(spec) {
            loaded.insert(
                spec.to_owned(),
                Self::deploy(self.loader.load(spec, Role::Other).await?),
            );
        }
        Ok(loaded[spec].clone())
    }
}
