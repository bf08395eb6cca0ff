//! The side that hands out episodes.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use snaffle_runner::{Described, Fault, Job, ModelSpecs, Played, Workers, digest};
use temporalio_client::{Url, WorkflowCancelOptions};

use crate::Queue;
use crate::worker::Request;
use crate::workflows::Errand;

static UNFINISHED: Mutex<BTreeMap<String, Queue>> = Mutex::new(BTreeMap::new());

/// Stops the episodes that this process is still waiting for. For a program that is about to exit.
pub async fn cancel_unfinished() {
    let unfinished =
        std::mem::take(&mut *UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner));
    let cancel = async |(id, queue): (String, Queue)| {
        queue
            .client
            .get_workflow_handle::<Errand>(id)
            .cancel(WorkflowCancelOptions::default())
            .await
    };
    let _ = tokio::time::timeout(
        Duration::from_secs(3),
        futures::future::join_all(unfinished.into_iter().map(cancel)),
    )
    .await;
}

impl Queue {
    /// Has a worker load the models, and say what they are.
    pub async fn describe(&self, specs: &ModelSpecs) -> Result<Described, Fault> {
        let holds_secret = |spec: &String| {
            let url = spec
                .find("@http")
                .and_then(|at| Url::parse(&spec[at + 1..]).ok());
            url.is_some_and(|url| {
                !url.username().is_empty() || url.password().is_some() || url.query().is_some()
            })
        };
        if [&specs.agent]
            .into_iter()
            .chain(&specs.helper)
            .chain(&specs.user)
            .any(holds_secret)
        {
            return Err(Fault::new(
                "a model's URL with a user, a password or a query would be kept in Temporal's history",
            )
            .with_hint("set SNAFFLE_API_KEY on the workers"));
        }
        let mut asking = std::pin::pin!(self.ask(
            format!("model-{}", digest(&format!("{specs:?}"))),
            Request::Describe(specs.clone())
        ));
        let answer = match tokio::time::timeout(Duration::from_secs(5), &mut asking).await {
            Ok(answer) => answer,
            Err(_) => {
                let _ = writeln!(
                    std::io::stderr(),
                    "Waiting for a `snaffle worker` on queue `{}` to load the model.",
                    self.name
                );
                asking.await
            }
        };
        answer?.map_err(Fault::new)
    }

    /// The same label names the same workflow, so a resumed run joins what the last one left running.
    async fn ask<T: DeserializeOwned>(
        &self,
        label: String,
        request: Request,
    ) -> Result<Result<T, String>, Fault> {
        let id = format!("{}-{label}", self.name);
        let request = self.pack(&request).await?;
        UNFINISHED
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(id.clone(), self.clone());
        let answer = self.run_errand(&id, &request).await?;
        UNFINISHED
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(&id);
        match answer {
            Ok(parcel) => self.unpack::<Result<T, Fault>>(parcel).await?.map(Ok),
            Err(cause) => Ok(Err(cause)),
        }
    }
}

#[async_trait]
impl Workers for Queue {
    async fn play(&self, job: Job) -> Result<Played, Fault> {
        Ok(self
            .ask(
                format!("episode-{}", job.key()),
                Request::Play(Box::new(job)),
            )
            .await?
            .unwrap_or_else(Played::lost))
    }
}
