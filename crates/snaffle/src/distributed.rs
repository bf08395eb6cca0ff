//! What `--temporal` does, in a build that has the feature and in one that has not.

use clap::Args;

#[derive(Args, Clone, Debug)]
pub struct QueueArgs {
    /// The Temporal server through which episodes go to `snaffle worker` processes
    #[arg(long, value_name = "HOST:PORT")]
    pub temporal: Option<String>,
    /// The task queue on that server
    #[arg(long, value_name = "NAME", default_value = "snaffle")]
    pub queue: String,
}

#[cfg(feature = "temporal")]
pub use snaffle_temporal::{Queue, cancel_unfinished, work};

#[cfg(not(feature = "temporal"))]
pub use self::absent::{Queue, cancel_unfinished, work};

#[cfg(not(feature = "temporal"))]
mod absent {
    use snaffle_runner::{Described, Fault, Job, ModelSpecs, Played, Worker, Workers};

    /// There can be none.
    pub enum Queue {}

    impl Queue {
        pub async fn connect(_address: &str, _name: &str) -> Result<Self, Fault> {
            Err(Fault::new("this build has no Temporal support")
                .with_hint("build it with `--features temporal`"))
        }

        pub async fn describe(&self, _specs: &ModelSpecs) -> Result<Described, Fault> {
            match *self {}
        }
    }

    #[async_trait::async_trait]
    impl Workers for Queue {
        async fn play(&self, _job: Job) -> Result<Played, Fault> {
            match *self {}
        }
    }

    pub async fn cancel_unfinished() {}

    pub async fn work(
        queue: Queue,
        _: Worker,
        _: usize,
        _: impl Future<Output = ()>,
    ) -> Result<(), Fault> {
        match queue {}
    }
}
