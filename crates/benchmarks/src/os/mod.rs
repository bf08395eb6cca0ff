//! AgentBench's OS tasks: questions about, and changes to, a Linux system.
//!
//! Every episode gets a Debian system of its own, as an overlay in memory, with no network. Nothing of a task or a
//! model runs outside it, and without the sandbox `os` refuses to start. The first use builds the system with
//! mmdebstrap (`SNAFFLE_DEBIAN_MIRROR` chooses the mirror). For root, it may be kept in `/var/cache/snaffle`, and
//! the sandbox's ids are mapped far from any real user's. Anyone else gets a single id, so tasks that need several
//! users fail.
//!
//! | Limit | Past it |
//! |---|---|
//! | 30 seconds a command | it is killed, and the shell starts again |
//! | 2 GiB of memory and files; 1 GiB in one file | the allocation fails, or the episode's processes are killed |
//! | 256 processes | no more can start |
//! | 1 MiB of output | the rest is dropped. The model sees at most 800 characters |
//!
//! The test tasks are the standard set. `train` is the dev set and the even tasks of `train_0317`, and `confirm`
//! the odd ones. Tasks that need the network, or whose scripts are absent from the data, are left out. The official
//! system is Ubuntu.
//!
//! `--model reference` solves 121 of the 124 test tasks that have a reference solution. The set-up of `4/Q09-0`
//! redirects a descriptor past the sandbox's limit, the solution of `4/N37-0` fails on folders of `/proc` that it
//! may not read, and the control gives no answer in `4/Q47-0`.

mod comparators;
mod sandbox;
mod tasks;
mod world;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use snaffle_runner::process::wait_for;
use snaffle_runner::{Environment, Fault, Task, World, digest};

use self::sandbox::Sandbox;
use self::tasks::Case;
use self::world::OsWorld;

pub(super) struct Os {
    tasks: Vec<Task>,
    cases: HashMap<String, Arc<Case>>,
    fingerprint: String,
    notes: Vec<String>,
    data: PathBuf,
    sandbox: Sandbox,
}

impl Os {
    pub(super) fn load(data: &Path) -> Result<Self, Fault> {
        let tasks::Loaded { cases, mut notes } = tasks::read(data)?;
        let sandbox = wait_for(Sandbox::prepare())?;
        if !sandbox.has_many_users() {
            notes.push("only root can give the sandbox several user ids, so tasks that use another user fail".into());
        }
        let protocol = json!([world::SYSTEM, world::tools(), sandbox.fingerprint(), cases]);
        Ok(Self {
            fingerprint: digest(&protocol.to_string()),
            tasks: cases.iter().map(|(task, _)| task.clone()).collect(),
            cases: cases
                .into_iter()
                .map(|(task, case)| (task.id, Arc::new(case)))
                .collect(),
            notes,
            data: data.to_owned(),
            sandbox,
        })
    }
}

#[async_trait]
impl Environment for Os {
    fn name(&self) -> &str {
        "os"
    }

    fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn demonstrates(&self, task: &Task) -> bool {
        self.cases
            .get(&task.id)
            .is_some_and(|case| case.example.is_some())
    }

    fn private_paths(&self) -> Vec<PathBuf> {
        vec![self.data.clone()]
    }

    async fn start(&self, task: &Task) -> Result<Box<dyn World>, Fault> {
        let case = self
            .cases
            .get(&task.id)
            .ok_or_else(|| Fault::new(format!("os has no task `{}`", task.id)))?;
        Ok(Box::new(
            OsWorld::start(case.clone(), self.sandbox.start().await?).await?,
        ))
    }
}
