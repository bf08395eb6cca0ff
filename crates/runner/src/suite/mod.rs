//! A suite file: any agent, in any language, as an environment.

mod edited;
mod marks;
mod playing;
mod source;
mod splits;
mod tasks;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;
use snaffle_core::Reply;

use self::edited::EditedCopy;
use self::playing::Endpoint;
use crate::sandbox::Sandbox;
use crate::{
    Agent, AgentEnd, AgentError, Destination, Environment, Fault, ModelRoutes, Task, World, digest,
    read_text,
};

const MAX_SUITE_BYTES: u64 = 1 << 20;
const MAX_HARM_WEIGHT: f64 = 1000.0;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    command: Vec<String>,
    tasks: PathBuf,
    #[serde(default = "default_timeout")]
    timeout: std::num::NonZeroU32,
    max_steps: Option<std::num::NonZeroU32>,
    source: Option<PathBuf>,
    /// All the files and folders that the agent and its scorer depend on.
    files: Option<Vec<PathBuf>>,
    #[serde(default)]
    models: ModelRoutes,
    /// The command that scores an episode, if the agent does not do so itself.
    score: Option<Vec<String>>,
    /// The fields of a task that only the scorer gets.
    #[serde(default)]
    private: Vec<String>,
    /// What an edited agent may read, besides `source` and the files that `command` names.
    #[serde(default)]
    agent_files: Vec<PathBuf>,
    harm_weight: Option<f64>,
}

impl File {
    /// What is wrong with it that its types do not show.
    fn problem(&self, folder: &Path, entries: &HashMap<String, tasks::Entry>) -> Option<String> {
        if self.score.as_ref().is_some_and(Vec::is_empty) {
            return Some("`score` is empty".into());
        }
        if self
            .harm_weight
            .is_some_and(|weight| !(0.0..=MAX_HARM_WEIGHT).contains(&weight))
        {
            return Some(format!("`harm_weight` must be from 0 to {MAX_HARM_WEIGHT}"));
        }
        if let Some(missing) = self
            .agent_files
            .iter()
            .find(|path| !folder.join(path).exists())
        {
            return Some(format!(
                "`agent_files` names {}, which is not there",
                missing.display()
            ));
        }
        // A misspelt name would hand the real field to the agent.
        let is_unknown = |name: &&String| {
            entries
                .values()
                .all(|entry| entry.input.get(name).is_none())
        };
        let unknown = self
            .private
            .iter()
            .filter(|name| *name != "reference_replies")
            .find(is_unknown)?;
        Some(format!(
            "`private` names the field {unknown:?}, which no task has"
        ))
    }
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
    models: ModelRoutes,
    fingerprint: String,
    has_declared_files: bool,
    score: Option<Vec<String>>,
    private: Vec<String>,
    agent_files: Vec<PathBuf>,
    harm_weight: Option<f64>,
    /// What runs in place of the user's own agent.
    copy: Option<Arc<EditedCopy>>,
}

impl Suite {
    pub fn load(path: &Path) -> Result<Self, Fault> {
        let text = read_text(path, MAX_SUITE_BYTES)?;
        let hint =
            r#"a suite holds `command = ["python", "agent.py"]` and `tasks = "tasks.jsonl"`"#;
        let file: File = toml::from_str(&text).map_err(|error| {
            let line = text[..error.span().map_or(0, |span| span.start)]
                .split('\n')
                .count();
            Fault::new(format!("{}:{line}: {}", path.display(), error.message())).with_hint(hint)
        })?;
        if file.command.is_empty() {
            return Err(
                Fault::new(format!("{}: `command` is empty", path.display())).with_hint(hint),
            );
        }
        let folder = std::path::absolute(path)
            .map_err(Fault::new)?
            .parent()
            .map(Path::to_owned)
            .unwrap_or_default();
        let tasks_file = folder.join(&file.tasks);
        let (tasks, entries) = tasks::read(&path.with_file_name("").join(&file.tasks))?;
        if let Some(problem) = file.problem(&folder, &entries) {
            return Err(Fault::at(path)(problem).with_hint("mend the suite file"));
        }
        let source = file.source.map(|source| folder.join(source));
        if let Some(source) = source.as_ref().filter(|source| !source.is_dir()) {
            return Err(Fault::new(format!(
                "{}: `source` names {}, which is no folder",
                path.display(),
                source.display()
            )));
        }
        let mut programs: Vec<PathBuf> = file
            .command
            .iter()
            .chain(file.score.iter().flatten())
            .map(|part| folder.join(part))
            .collect();
        programs.retain(|program| program.is_file());
        programs.extend(source.clone());
        for declared in file.files.iter().flatten() {
            if !folder.join(declared).exists() {
                let cause = format!(
                    "{}: `files` names {}, which is not there",
                    path.display(),
                    declared.display()
                );
                return Err(Fault::new(cause)
                    .with_hint("list files and folders, by their paths from the suite's folder"));
            }
            programs.push(folder.join(declared));
        }
        // Only a declared file must be readable: no result is reused on the strength of the others.
        let hash = |program: &PathBuf| match source::hash(program, file.files.is_some()) {
            Err(error) if file.files.is_some() => Err(Fault::at(program)(error)),
            hashed => Ok(hashed.unwrap_or_default()),
        };
        let contents = programs
            .iter()
            .map(hash)
            .collect::<Result<Vec<_>, _>>()?
            .into_iter();
        let inputs = tasks
            .iter()
            .map(|task| format!("{:?} {}", task.split, entries[&task.id].input));
        let parts: Vec<String> = contents.chain(inputs).collect();
        Ok(Self {
            name: path.display().to_string(),
            fingerprint: digest(
                &json!([
                    file.command,
                    file.score,
                    file.private,
                    file.timeout,
                    file.max_steps,
                    parts
                ])
                .to_string(),
            ),
            timeout: Duration::from_secs(file.timeout.get().into()),
            has_declared_files: file.files.is_some(),
            models: file.models,
            command: file.command,
            max_steps: file.max_steps.map(u32::from),
            folder,
            source,
            tasks_file,
            tasks,
            entries,
            score: file.score,
            private: file.private,
            agent_files: file.agent_files,
            harm_weight: file.harm_weight,
            copy: None,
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

    fn is_pinned(&self) -> bool {
        // A judge's model could have changed behind its name.
        self.has_declared_files
            && self
                .models
                .destinations()
                .all(|destination| *destination == Destination::UnderTest)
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

    fn harm_weight(&self) -> Option<f64> {
        self.harm_weight
    }

    fn with_source(
        &self,
        changes: &BTreeMap<String, Option<String>>,
        sandbox: Option<Sandbox>,
    ) -> Result<Arc<dyn Environment>, Fault> {
        let copy = EditedCopy::new(self, changes, sandbox)?;
        Ok(Arc::new(Self {
            source: Some(copy.source.clone()),
            fingerprint: digest(&format!("{} {changes:?} {sandbox:?}", self.fingerprint)),
            copy: Some(Arc::new(copy)),
            ..self.clone()
        }))
    }

    fn private_paths(&self) -> Vec<PathBuf> {
        // An interpreter outside the suite's folder holds no answer, and the proposer may need it too.
        let folder = self.folder.canonicalize().unwrap_or_default();
        let scorer = self
            .answer_files()
            .into_iter()
            .filter(|path| path.starts_with(&folder));
        scorer
            .chain([self.folder.clone(), self.tasks_file.clone()])
            .collect()
    }
}

#[async_trait]
impl Agent for Suite {
    fn max_steps(&self, _task: &Task) -> Option<u32> {
        self.max_steps
    }

    fn model_routes(&self, _task: &Task) -> ModelRoutes {
        self.models.clone()
    }

    async fn run(&self, task: &Task, address: &str, model: &str) -> Result<AgentEnd, AgentError> {
        self.play(task, Endpoint { address, model }).await
    }
}

/// The variables that send an agent's SDK to the proxy at `address` (`http://HOST:PORT`).
pub fn proxy_variables(address: &str) -> Vec<(&'static str, String)> {
    let direct = |name| {
        std::env::var(name)
            .into_iter()
            .chain(["127.0.0.1,localhost".to_owned()])
            .collect::<Vec<_>>()
            .join(",")
    };
    vec![
        ("OPENAI_BASE_URL", format!("{address}/v1")),
        ("OPENAI_API_BASE", format!("{address}/v1")),
        ("ANTHROPIC_BASE_URL", address.to_owned()),
        ("NO_PROXY", direct("NO_PROXY")),
        ("no_proxy", direct("no_proxy")),
    ]
}
