//! `snaffle worker`: plays episodes for coordinators on other machines.

use std::path::PathBuf;

use snaffle_runner::{EnvironmentOptions, Fault, Worker};
use snaffle_store::Store;

use crate::args::{DatabaseArgs, GlobalArgs, positive};
use crate::distributed::{self, Queue, QueueArgs};
use crate::exit::{self, Status};
use crate::output;

#[derive(clap::Args)]
#[command(
    after_help = "Whoever can submit to the queue can run any command on this machine, with this process's keys.\n\n\
                        Example:\n  snaffle worker --temporal localhost:7233"
)]
pub struct WorkerArgs {
    #[command(flatten)]
    queue: QueueArgs,
    /// How many episodes to play at once
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = positive::<usize>())]
    concurrency: usize,
    /// This machine's folder with a benchmark's files, in place of the coordinator's
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    database: DatabaseArgs,
}

pub async fn execute(args: WorkerArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let address = args.queue.temporal.ok_or_else(|| {
        Fault::new("a worker needs a server").with_hint("give --temporal HOST:PORT")
    })?;
    let queue = Queue::connect(&address, &args.queue.queue).await?;
    let local = EnvironmentOptions {
        data: args.data,
        database: args.database.database,
        ..Default::default()
    };
    let worker = Worker::new(
        Store::open(&global.store).map_err(Fault::from)?,
        local,
        snaffle_benchmarks::load_environment,
    );
    output::note(format!(
        "Taking episodes from queue `{}` at {address}. Whoever can submit to it can run commands on this machine.",
        args.queue.queue
    ));
    distributed::work(queue, worker, args.concurrency, exit::signal()).await?;
    Ok(Status::Done)
}
