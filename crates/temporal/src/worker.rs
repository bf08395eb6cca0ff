//! The side that plays episodes.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use snaffle_runner::{Fault, Job, ModelSpecs, Played, Worker};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};

use crate::Queue;
use crate::parcel::Parcel;
use crate::workflows::{Errand, Shelf};

const HEARTBEAT: Duration = Duration::from_secs(2);
/// Another worker may not have the same fault. The last try's fault goes to the coordinator.
const TRIES_AFTER_FAULTS: u32 = 3;
const GRACE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Describe(ModelSpecs),
    Play(Box<Job>),
}

pub(crate) struct Activities {
    queue: Queue,
    worker: Worker,
}

#[activities]
impl Activities {
    #[activity(name = "snaffle-answer")]
    pub(crate) async fn answer(
        self: Arc<Self>,
        context: ActivityContext,
        request: Parcel,
    ) -> Result<Parcel, ActivityError> {
        let beat = async {
            while context.record_heartbeat(()).await.is_ok() {
                tokio::time::sleep(HEARTBEAT).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            answer = self.attempt(request, context.info().attempt >= TRIES_AFTER_FAULTS) => answer.map_err(|fault| {
                let _ = writeln!(std::io::stderr(), "warning: {fault}");
                anyhow::Error::from(fault).into()
            }),
            () = context.cancelled() => Err(ActivityError::cancelled()),
            never = beat => never,
        }
    }
}

impl Activities {
    /// An error has Temporal try again. A failed task is a result, and is never tried again.
    async fn attempt(&self, request: Parcel, is_last: bool) -> Result<Parcel, Fault> {
        match self.queue.unpack(request).await? {
            Request::Describe(spec) => self.queue.pack(&self.worker.describe(&spec).await).await,
            Request::Play(job) => {
                let played = self.worker.play(*job).await;
                match played.as_ref().map(Played::error) {
                    Ok(Some(cause)) if !is_last => Err(Fault::new(cause)),
                    Err(fault) if !is_last => Err(fault.clone()),
                    _ => self.queue.pack(&played).await,
                }
            }
        }
    }
}

/// Plays the queue's episodes, `concurrency` at once, until `stop`. Those still running a little later go to other workers.
pub async fn work(
    queue: Queue,
    worker: Worker,
    concurrency: usize,
    stop: impl Future<Output = ()>,
) -> Result<(), Fault> {
    let runtime = Runtime::from_current_tokio(Default::default()).map_err(Fault::new)?;
    let slots = FixedSizeSlotSupplier::new;
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots(concurrency))
        .workflow_task_slot_supplier(slots(16))
        .local_activity_task_slot_supplier(slots(1))
        .nexus_task_slot_supplier(slots(1));
    // With no cache, a workflow is not tied to a worker that may have died.
    let options = WorkerOptions::new(&queue.name)
        .register_activities(Activities {
            queue: queue.clone(),
            worker,
        })
        .register_workflow::<Errand>()
        .and_then(|options| options.register_workflow::<Shelf>())
        .map_err(Fault::new)?
        .max_cached_workflows(0)
        .max_heartbeat_throttle_interval(HEARTBEAT)
        .graceful_shutdown_period(GRACE)
        .tuner(tuner.build());
    let mut polling =
        temporalio_sdk::Worker::new(&runtime, queue.client, options.build()).map_err(Fault::new)?;
    let shut_down = polling.shutdown_handle();
    let stopping = async {
        stop.await;
        shut_down();
        tokio::time::sleep(2 * GRACE).await;
    };
    tokio::select! {
        result = polling.run() => result.map_err(|error| Fault::new(format!("the worker stopped: {:#}", anyhow::Error::from(error)))),
        () = stopping => Ok(()),
    }
}
