//! An environment in another program, which speaks JSON lines. `docs/reference/adapters.md` has the protocol.

mod world;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use self::world::AdapterWorld;
use crate::EnvironmentOptions;
use crate::peer::Peer;
use crate::process::wait_for;
use crate::{Environment, Fault, Split, Task, User, World, digest};

const PROTOCOL: u32 = 1;

#[derive(Deserialize)]
struct Description {
    name: String,
    fingerprint: String,
    tasks: Vec<Listed>,
    #[serde(default)]
    notes: Vec<String>,
}

#[derive(Deserialize)]
struct Listed {
    id: String,
    split: Split,
    #[serde(default)]
    family: String,
    #[serde(default)]
    reference: bool,
}

/// A running copy of the program, which plays one episode at a time.
struct Process {
    peer: Peer,
    _scratch: tempfile::TempDir,
}

/// Starting a copy can take many seconds, so one that has scored an episode plays the next.
struct Pool {
    command: Vec<OsString>,
    hello: Value,
    idle: Mutex<Vec<Process>>,
}

impl Pool {
    async fn spawn(&self) -> Result<(Process, Description), Fault> {
        let scratch = tempfile::tempdir()
            .map_err(|error| Fault::new(format!("cannot make a temporary folder: {error}")))?;
        let mut command = Command::from(snaffle_system::command(&self.command[0]));
        command
            .args(&self.command[1..])
            .env("TMPDIR", scratch.path());
        for name in snaffle_model::key_variables()
            .into_iter()
            .chain(["OPENAI_API_KEY"])
        {
            command.env_remove(name);
        }
        let mut peer = Peer::spawn("the adapter", &mut command)?;
        let description = peer.ask(&self.hello).await?;
        Ok((
            Process {
                peer,
                _scratch: scratch,
            },
            description,
        ))
    }

    async fn take(&self) -> Result<Process, Fault> {
        let idle = self
            .idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop();
        match idle {
            Some(process) => Ok(process),
            None => Ok(self.spawn().await?.0),
        }
    }

    fn give_back(&self, process: Process) {
        self.idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(process);
    }
}

pub struct Adapter {
    name: String,
    fingerprint: String,
    notes: Vec<String>,
    tasks: Vec<Task>,
    solved: HashSet<String>,
    private: Vec<PathBuf>,
    /// A user's own program may import code that Snaffle knows nothing of.
    is_pinned: bool,
    pool: Arc<Pool>,
}

impl Adapter {
    pub(super) fn from_line(line: &str, options: &EnvironmentOptions) -> Result<Self, Fault> {
        let words = snaffle_system::split_command(line)
            .filter(|words| !words.is_empty())
            .ok_or_else(|| {
                Fault::new("the adapter's command is empty, or has an open quote")
                    .with_hint("write --env 'adapter:python3 my_env.py'")
            })?;
        // The program holds the scorer, so it is private, and an edit to it outdates stored results.
        let files: Vec<PathBuf> = words
            .iter()
            .map(PathBuf::from)
            .filter(|path| path.is_file())
            .collect();
        let source: String = files
            .iter()
            .filter_map(|path| crate::read_text(path, 1 << 20).ok())
            .collect();
        let mut adapter = Self::load(
            words.into_iter().map(Into::into).collect(),
            &source,
            options,
        )?;
        adapter.private.extend(files);
        adapter.is_pinned = false;
        Ok(adapter)
    }

    /// `source` is the program's text, so that an edit to it outdates stored results.
    pub fn load(
        command: Vec<OsString>,
        source: &str,
        options: &EnvironmentOptions,
    ) -> Result<Self, Fault> {
        let data = options.data.as_ref().map(|data| data.display().to_string());
        let hello = json!({"op": "describe", "protocol": PROTOCOL, "data": data, "seed": options.seed, "solo": options.solo});
        let pool = Arc::new(Pool {
            command,
            hello,
            idle: Mutex::default(),
        });
        let (
            process,
            Description {
                name,
                fingerprint,
                tasks: listed,
                notes,
            },
        ) = wait_for(pool.spawn())?;
        pool.give_back(process);

        let mut ids = HashSet::new();
        if let Some(twice) = listed.iter().find(|task| !ids.insert(&task.id)) {
            return Err(Fault::new(format!(
                "the adapter lists task `{}` twice",
                twice.id
            )));
        }
        Ok(Self {
            name,
            fingerprint: digest(&format!("{fingerprint} {source}")),
            notes,
            solved: listed
                .iter()
                .filter(|task| task.reference)
                .map(|task| task.id.clone())
                .collect(),
            tasks: listed
                .into_iter()
                .map(|task| Task::new(task.id, task.split, task.family))
                .collect(),
            private: options.data.iter().cloned().collect(),
            is_pinned: true,
            pool,
        })
    }
}

#[async_trait]
impl Environment for Adapter {
    fn name(&self) -> &str {
        &self.name
    }

    fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    fn is_pinned(&self) -> bool {
        self.is_pinned
    }

    fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn demonstrates(&self, task: &Task) -> bool {
        self.solved.contains(&task.id)
    }

    fn private_paths(&self) -> Vec<PathBuf> {
        self.private.clone()
    }

    async fn start(&self, task: &Task) -> Result<Box<dyn World>, Fault> {
        self.start_with(task, None).await
    }

    async fn start_with(
        &self,
        task: &Task,
        user: Option<Arc<dyn User>>,
    ) -> Result<Box<dyn World>, Fault> {
        Ok(Box::new(
            AdapterWorld::start(self.pool.clone(), task, user).await?,
        ))
    }
}
