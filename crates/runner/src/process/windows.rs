//! On Windows, a tree is a job object. The system ends its processes when its handle closes.

use std::process::ExitStatus;

use process_wrap::tokio::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};
use tokio::process::Command;

use super::{Pipes, with_pipes};

/// Nothing is left to do, since handles close however this process ends.
pub fn kill_process_trees() {}

/// A child and its descendants. Dropping it kills them all.
pub struct Tree(Box<dyn ChildWrapper>);

impl Tree {
    pub fn spawn(command: &mut Command) -> std::io::Result<(Self, Pipes)> {
        let owned = std::mem::replace(with_pipes(command), Command::new(""));
        let mut child = CommandWrap::from(owned)
            .wrap(KillOnDrop)
            .wrap(JobObject)
            .spawn()?;
        let pipes = Pipes::new(
            child.stdin().take(),
            child.stdout().take(),
            child.stderr().take(),
        );
        Ok((Self(child), pipes))
    }

    /// Waits for the child alone. The wrapper would wait for the whole job.
    pub async fn wait(&mut self) -> std::io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }
}
