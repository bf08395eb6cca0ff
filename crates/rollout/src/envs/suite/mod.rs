//! A suite file: any agent, in any language, as an environment.

mod source;
mod tasks;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use snaffle_core::{Reply, shorten};
use tokio::process::Command;

use crate::digest::digest;
use crate::{Agent, Environment, Fault, Score, Task, World, read_text, run_command};

const MAX_SUITE_BYTES: u64 = 1 << 20;
/// Source files past this size are told apart by their size alone.
const MAX_HASHED_BYTES: u64 = 4 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    command: Vec<String>,
    tasks: PathBuf,
    #[serde(default = "default_timeout")]
    timeout: std::num::NonZeroU32,
    max_steps: Option<u32>,
    source: Option<PathBuf>,
}

fn default_timeout() -> std::num::NonZeroU32 {
    const { std::num::NonZeroU32::new(1800).unwrap() }
}

#[derive(Clone)]
pub(super) struct Suite {
    name: String,
    folder: PathBuf,
    command: Vec<String>,
    timeout: Duration,
    max_steps: Option<u32>,
    source: Option<PathBuf>,
    tasks_file: PathBuf,
    tasks: Vec<Task>,
    entries: HashMap<String, tasks::Entry>,
    fingerprint: String,
    /// The copy that it runs in, if it is not the user's own.
    _scratch: Option<Arc<tempfile::TempDir>>,
}

impl Suite {
    pub fn load(path: &Path) -> Result<Self, Fault> {
        let text = read_text(path, MAX_SUITE_BYTES)?;
        let hint = r#"a suite holds `command = ["python", "agent.py"]` and `tasks = "tasks.jsonl"`"#;
        let file: File = toml::from_str(&text).map_err(|error| {
            let line = text[..error.span().map_or(0, |span| span.start)].split('\n').count();
            Fault::new(format!("{}:{line}: {}", path.display(), error.message())).with_hint(hint)
        })?;
        if file.command.is_empty() {
            return Err(Fault::new(format!("{}: `command` is empty", path.display())).with_hint(hint));
        }
        let folder = std::path::absolute(path).map_err(Fault::new)?.parent().map(Path::to_owned).unwrap_or_default();
        let tasks_file = folder.join(&file.tasks);
        let (tasks, entries) = tasks::read(&path.with_file_name("").join(&file.tasks))?;
        let source = file.source.map(|source| folder.join(source));
        if let Some(source) = source.as_ref().filter(|source| !source.is_dir()) {
            return Err(Fault::new(format!(
                "{}: `source` names {}, which is no folder",
                path.display(),
                source.display()
            )));
        }
        // Editing the agent must not leave its old results standing.
        let mut programs: Vec<PathBuf> = file.command.iter().map(|part| folder.join(part)).collect();
        source.iter().for_each(|source| programs.extend(source::files(source)));
        let contents = programs.iter().filter_map(|path| {
            let size = path.metadata().ok().filter(|details| details.is_file())?.len();
            Some(read_text(path, MAX_HASHED_BYTES).map_or_else(|_| size.to_string(), |text| digest(&text)))
        });
        let inputs = tasks.iter().map(|task| format!("{:?} {}", task.split, entries[&task.id].input));
        let parts: Vec<String> = contents.chain(inputs).collect();
        Ok(Self {
            name: path.display().to_string(),
            fingerprint: digest(&serde_json::json!([file.command, file.timeout, file.max_steps, parts]).to_string()),
            timeout: Duration::from_secs(file.timeout.get().into()),
            command: file.command,
            max_steps: file.max_steps,
            folder,
            source,
            tasks_file,
            tasks,
            entries,
            _scratch: None,
        })
    }
}

#[async_trait]
impl Environment for Suite {
    fn name(&self) -> &str {
        &self.name
    }

    fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    async fn start(&self, _: &Task) -> Result<Box<dyn World>, Fault> {
        Err(Fault::new("a suite's agent runs its own loop"))
    }

    fn reference(&self, task: &Task) -> Option<Vec<Reply>> {
        self.entries.get(&task.id)?.reference.clone()
    }

    fn agent(&self, _: &Task) -> Option<&dyn Agent> {
        Some(self)
    }

    fn source(&self) -> Option<&Path> {
        self.source.as_deref()
    }

    fn with_source(&self, changes: &BTreeMap<String, Option<String>>) -> Result<Arc<dyn Environment>, Fault> {
        let inside = || {
            Some(
                self.source
                    .as_ref()?
                    .canonicalize()
                    .ok()?
                    .strip_prefix(self.folder.canonicalize().ok()?)
                    .ok()?
                    .to_owned(),
            )
        };
        let inside = inside().ok_or_else(|| {
            Fault::new(format!("{}: to be edited, `source` must be in the suite's folder", self.name))
        })?;
        let copy = || {
            let scratch = tempfile::tempdir()?;
            let folder = scratch.path().join("suite");
            source::copy(&self.folder, &folder)?;
            changes.iter().try_for_each(|(name, text)| source::change(&folder.join(&inside), name, text.as_deref()))?;
            std::io::Result::Ok((folder, scratch))
        };
        let (folder, scratch) = copy().map_err(|error| Fault::new(format!("cannot copy the agent: {error}")))?;
        let fingerprint = digest(&format!("{} {changes:?}", self.fingerprint));
        Ok(Arc::new(Self {
            source: Some(folder.join(inside)),
            folder,
            fingerprint,
            _scratch: Some(Arc::new(scratch)),
            ..self.clone()
        }))
    }

    fn private_paths(&self) -> Vec<PathBuf> {
        vec![self.folder.clone(), self.tasks_file.clone()]
    }
}

#[async_trait]
impl Agent for Suite {
    fn max_steps(&self, _task: &Task) -> Option<u32> {
        self.max_steps
    }

    async fn run(&self, task: &Task, address: &str, model: &str) -> Result<Option<Score>, Fault> {
        let entry = self.entries.get(&task.id).ok_or_else(|| Fault::new(format!("there is no task {}", task.id)))?;
        let beside = Some(self.folder.join(&self.command[0])).filter(|_| self.command[0].contains('/'));
        let mut command = Command::new(beside.unwrap_or_else(|| self.command[0].clone().into()));
        command
            .args(&self.command[1..])
            .current_dir(&self.folder)
            .envs(proxy_variables(address))
            .env("SNAFFLE_MODEL", model);
        // The model's real key stays with the runner.
        command
            .env_remove("SNAFFLE_API_KEY")
            .envs(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"].map(|name| (name, "snaffle")));
        let finished =
            run_command(&mut command, format!("{}\n", entry.input), self.timeout).await.map_err(|error| {
                Fault::new(format!("{}: cannot start `{}`: {error}", self.name, self.command[0]))
                    .with_hint("check `command` in the suite file")
            })?;
        let Some(status) = finished.status else { return Ok(None) };
        let last =
            |text: &str| text.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or_default().to_owned();
        let result: Value = serde_json::from_str(&last(&finished.stdout)).unwrap_or_default();
        let reward = result["reward"].as_f64().or(result["reward"].as_bool().map(f64::from));
        match reward.filter(|reward| (0.0..=1.0).contains(reward)) {
            Some(reward) => Ok(Some(Score::new(reward, result["wrong_write"] == true))),
            None => Err(Fault::new(format!(
                "the agent's last line of stdout must be {{\"reward\": 0..1}}, but was `{}` ({status}; stderr ends: {})",
                shorten(&last(&finished.stdout), 200).escape_debug(),
                shorten(&last(&finished.stderr), 300).escape_debug(),
            ))),
        }
    }
}

/// The variables that send an agent's SDK to the proxy at `address` (`http://HOST:PORT`).
pub fn proxy_variables(address: &str) -> Vec<(&'static str, String)> {
    let direct =
        |name| std::env::var(name).into_iter().chain(["127.0.0.1,localhost".to_owned()]).collect::<Vec<_>>().join(",");
    vec![
        ("OPENAI_BASE_URL", format!("{address}/v1")),
        ("OPENAI_API_BASE", format!("{address}/v1")),
        ("ANTHROPIC_BASE_URL", address.to_owned()),
        ("NO_PROXY", direct("NO_PROXY")),
        ("no_proxy", direct("no_proxy")),
    ]
}
