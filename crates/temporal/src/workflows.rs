//! The workflows, and how one is seen through to its result.

use std::time::Duration;

use snaffle_runner::Fault;
use temporalio_client::errors::{WorkflowGetResultError, WorkflowStartError};
use temporalio_client::{RetryPolicy, WorkflowGetResultOptions, WorkflowStartOptions};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ActivityOptions, WorkflowContext, WorkflowResult};

use crate::Queue;
use crate::parcel::Parcel;
use crate::worker::Activities;

/// A worker that is silent for this long is taken for dead.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_EPISODE: Duration = Duration::from_secs(24 * 3600);
/// Bounds an episode that takes down every worker that plays it.
const MAX_ATTEMPTS: u32 = 10;

/// Has some worker answer one request.
#[workflow]
#[derive(Default)]
pub(crate) struct Errand;

#[workflow_methods]
impl Errand {
    #[run(name = "snaffle-errand")]
    pub(crate) async fn run(
        context: &mut WorkflowContext<Self>,
        request: Parcel,
    ) -> WorkflowResult<Parcel> {
        let retries = RetryPolicy::builder()
            .maximum_attempts(MAX_ATTEMPTS)
            .maximum_interval(Duration::from_secs(10));
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_EPISODE)
            .heartbeat_timeout(HEARTBEAT_TIMEOUT)
            .retry_policy(retries.build())
            .do_not_eagerly_execute(true);
        Ok(context
            .execute_activity(Activities::answer, request, options.build())
            .await?)
    }
}

/// Holds one piece of a large parcel in its history, so that the machines need no shared disk.
#[workflow]
#[derive(Default)]
pub(crate) struct Shelf;

#[workflow_methods]
impl Shelf {
    #[run(name = "snaffle-shelf")]
    pub(crate) async fn run(
        _context: &mut WorkflowContext<Self>,
        piece: String,
    ) -> WorkflowResult<String> {
        Ok(piece)
    }
}

impl Queue {
    /// Starts the errand, or joins it if it is running. The inner error says why no worker got through it.
    pub(crate) async fn run_errand(
        &self,
        id: &str,
        request: &Parcel,
    ) -> Result<Result<Parcel, String>, Fault> {
        loop {
            let options = || WorkflowStartOptions::new(&self.name, id).build();
            while !self
                .has_started(
                    self.client
                        .start_workflow(Errand::run, request.clone(), options())
                        .await
                        .err(),
                )
                .await?
            {}
            let errand = self.client.get_workflow_handle::<Errand>(id);
            loop {
                match errand.get_result(WorkflowGetResultOptions::default()).await {
                    Ok(answer) => return Ok(Ok(answer)),
                    Err(WorkflowGetResultError::Rpc(status)) => self.outlast(&status).await?,
                    // The server has lost it, or it was on its way out when this run joined it.
                    Err(
                        WorkflowGetResultError::NotFound(_)
                        | WorkflowGetResultError::Cancelled { .. },
                    ) => break,
                    Err(error) => return Ok(Err(error.to_string())),
                }
            }
        }
    }

    pub(crate) async fn shelve(&self, id: &str, piece: &str) -> Result<(), Fault> {
        let options = || WorkflowStartOptions::new(&self.name, id).build();
        while !self
            .has_started(
                self.client
                    .start_workflow(Shelf::run, piece.to_owned(), options())
                    .await
                    .err(),
            )
            .await?
        {}
        Ok(())
    }

    pub(crate) async fn unshelve(&self, id: &str) -> Result<String, Fault> {
        loop {
            match self
                .client
                .get_workflow_handle::<Shelf>(id)
                .get_result(WorkflowGetResultOptions::default())
                .await
            {
                Err(WorkflowGetResultError::Rpc(status)) => self.outlast(&status).await?,
                result => {
                    return result.map_err(|error| {
                        Fault::new(format!("cannot read {id} from Temporal: {error}"))
                    });
                }
            }
        }
    }

    async fn has_started(&self, error: Option<WorkflowStartError>) -> Result<bool, Fault> {
        match error {
            None | Some(WorkflowStartError::AlreadyStarted { .. }) => Ok(true),
            Some(WorkflowStartError::Rpc(status)) => self.outlast(&status).await.map(|()| false),
            Some(error) => Err(Fault::new(error)),
        }
    }
}
