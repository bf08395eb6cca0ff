//! Any coding agent as a proposer. It works in a scratch folder, and only what it leaves in `harness/` is taken.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use snaffle_core::{Layer, manifest_schema, mechanism_reference, shorten};
use snaffle_rollout::{Fault, read_harness_files, run_command};
use snaffle_store::{Record, Store};
use tokio::process::Command;

use super::{Schedule, brief};
use crate::{Edit, Evidence, Proposer};

const TIMEOUT: Duration = Duration::from_secs(3600);

const FOLDER: &str = "\n\n\
- `harness/` is the harness. Edit it in place. Nothing else that you change is kept.\n\
- `evidence.md` has the findings, the earlier attempts, and failures beside successes. `episodes/` has every episode.\n\
- `handbook/` maps the harness, and the agent's source if it is known. Each `failures.md` links failures to sites.\n\
- `reference.md` and `harness.schema.json` describe `harness.toml`. `hooks.d.ts` describes `hooks/*.js`.\n\
- `./snaffle check harness` loads your edit. `./snaffle replay --harness harness` shows where it would step in.\n\
- End with one line on stdout that says what the edit does. If no edit would help, change nothing.\n";

pub struct CommandProposer {
    line: Vec<String>,
    store: Store,
    /// What it must not read. `None` if bubblewrap cannot hide that.
    hidden: Option<Vec<PathBuf>>,
    /// More files for its folder.
    extras: BTreeMap<String, String>,
    /// The words that start Snaffle's command line.
    snaffle: Vec<String>,
    schedule: Schedule,
}

impl CommandProposer {
    /// `line` is split as a shell would, and run without one. `private` is hidden from it, along with the store.
    pub async fn new(
        line: &str,
        store: Store,
        mut private: Vec<PathBuf>,
        extras: BTreeMap<String, String>,
    ) -> Result<Self, Fault> {
        let words = shlex::split(line).filter(|words| !words.is_empty());
        let words = words.ok_or_else(|| Fault::new("the proposer's command is empty, or has an unclosed quote"))?;
        // It runs elsewhere, so the files that it names get their whole paths.
        let anchor = |(place, word): (usize, String)| match Path::new(&word).canonicalize() {
            Ok(_) if (place > 0 || word.contains('/')) && Path::new(&word).is_file() => {
                std::path::absolute(&word).map_or(word, |path| path.display().to_string())
            }
            _ => word,
        };
        private.push(store.dir().to_owned());
        let private = private.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut trial = Command::new("bwrap");
        trial.args(["--dev-bind", "/", "/", "--unshare-user", "--unshare-pid", "--proc", "/proc", "true"]);
        let works = run_command(&mut trial, String::new(), Duration::from_secs(20))
            .await
            .is_ok_and(|done| done.status.is_some_and(|status| status.success()));
        Ok(Self {
            line: words.into_iter().enumerate().map(anchor).collect(),
            store,
            hidden: works.then_some(private),
            extras,
            snaffle: vec!["snaffle".into()],
            schedule: Schedule::default(),
        })
    }

    /// Says how to start Snaffle's command line, if it is not `snaffle` on the path.
    pub fn with_snaffle(self, snaffle: Vec<String>) -> Self {
        Self { snaffle, ..self }
    }

    /// Whether the tasks and the store are out of its reach.
    pub fn is_confined(&self) -> bool {
        self.hidden.is_some()
    }

    fn command(&self, folder: &Path) -> Command {
        let Some(hidden) = &self.hidden else {
            let mut command = Command::new(&self.line[0]);
            command.args(&self.line[1..]);
            return command;
        };
        let mut command = Command::new("bwrap");
        // With its own processes and no capabilities, it can neither look through ours nor undo a mount.
        command.args([
            "--dev-bind",
            "/",
            "/",
            "--unshare-user",
            "--unshare-pid",
            "--proc",
            "/proc",
            "--cap-drop",
            "ALL",
            "--die-with-parent",
        ]);
        for path in hidden {
            command.args(if path.is_dir() { &["--tmpfs"][..] } else { &["--ro-bind", "/dev/null"] }).arg(path);
        }
        let named =
            self.line.iter().chain(&self.snaffle).map(Path::new).filter(|path| path.is_absolute() && path.is_file());
        // Its own program stays in sight, with the virtual environment that it may belong to.
        for path in named.filter(|path| !hidden.iter().any(|secret| secret == path)) {
            let environment = path.ancestors().take(3).find(|folder| folder.join("pyvenv.cfg").is_file());
            let shown = environment.unwrap_or(path);
            if hidden.iter().any(|secret| shown.starts_with(secret)) {
                command.arg("--ro-bind").args([shown, shown]);
            }
        }
        command.arg("--bind").args([folder, folder]).arg("--chdir").arg(folder).arg("--").args(&self.line);
        command
    }

    /// Runs the command in a folder that holds `files`, and gives its last line and the folder.
    async fn work(
        &self,
        files: &BTreeMap<String, String>,
        evidence: &Evidence<'_>,
    ) -> Result<(String, tempfile::TempDir), Fault> {
        let unwritable = |error: std::io::Error| Fault::new(format!("cannot set up the proposer's folder: {error}"));
        let folder = tempfile::tempdir().map_err(unwritable)?;
        for (path, text) in files.iter().chain(&self.extras) {
            let path = folder.path().join(path);
            path.parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| std::fs::write(&path, text))
                .map_err(unwritable)?;
        }
        let (launcher, words) = (
            folder.path().join("snaffle"),
            shlex::try_join(self.snaffle.iter().map(String::as_str)).map_err(Fault::new)?,
        );
        std::fs::write(&launcher, format!("#!/bin/sh\nexec {words} \"$@\"\n")).map_err(unwritable)?;
        std::fs::set_permissions(&launcher, std::os::unix::fs::PermissionsExt::from_mode(0o700)).map_err(unwritable)?;
        Store::open(folder.path().join(".snaffle"))?.write_records(&records(evidence))?;

        let mut command = self.command(folder.path());
        command.current_dir(folder.path()).env_remove("SNAFFLE_API_KEY");
        let finished = run_command(&mut command, files["INSTRUCTIONS.md"].clone(), TIMEOUT).await;
        let finished =
            finished.map_err(|error| Fault::new(format!("cannot start the proposer `{}`: {error}", self.line[0])))?;
        let last = |text: &str| {
            text.lines()
                .map(str::trim)
                .rfind(|line| !line.is_empty())
                .map(|line| shorten(&line.replace(char::is_control, " "), 160))
        };
        if !finished.status.is_some_and(|status| status.success()) {
            let cause = finished.status.map_or("it ran for an hour".to_owned(), |status| status.to_string());
            let fault =
                Fault::new(format!("the proposer failed ({cause}): {}", last(&finished.stderr).unwrap_or_default()));
            return Err(fault.with_hint("the same command resumes with the edits made so far"));
        }
        Ok((last(&finished.stdout).unwrap_or_else(|| "a command's edit".into()), folder))
    }

    pub(crate) fn evidence_files(evidence: &Evidence) -> BTreeMap<String, String> {
        let mut files = BTreeMap::from([("evidence.md".to_owned(), brief::evidence(evidence, 12, 60))]);
        let agent = evidence.runs.first().map(|run| json!({"system": run.system, "tools": run.tools}));
        files.extend(agent.map(|agent| ("agent.json".to_owned(), format!("{agent:#}"))));
        for (place, episode) in evidence.runs.iter().chain(evidence.solutions).enumerate() {
            let name = format!("episodes/{place:03}-{}.txt", if episode.success { "solved" } else { "failed" });
            files.insert(name, format!("task {}\n{}", episode.task, brief::transcript(episode, usize::MAX)));
        }
        files.extend(evidence.guide.cloned().unwrap_or_default());
        files
    }

    async fn write(
        &self,
        evidence: &Evidence<'_>,
        focus: Option<Layer>,
    ) -> Result<(String, BTreeMap<String, String>), Fault> {
        let mut files = Self::evidence_files(evidence);
        files.insert("INSTRUCTIONS.md".into(), brief::task(focus) + FOLDER);
        files.insert("reference.md".into(), mechanism_reference());
        files.insert("harness.schema.json".into(), format!("{:#}", manifest_schema()));
        files.extend(evidence.harness.files().iter().map(|(path, text)| (format!("harness/{path}"), text.clone())));

        self.edit(&files, evidence, |folder| read_harness_files(&folder.join("harness"), false).unwrap_or_default())
            .await
    }

    /// The command's title for its edit, and what `read` finds in its folder afterwards.
    pub(crate) async fn edit(
        &self,
        files: &BTreeMap<String, String>,
        evidence: &Evidence<'_>,
        read: impl FnOnce(&Path) -> BTreeMap<String, String>,
    ) -> Result<(String, BTreeMap<String, String>), Fault> {
        // An agent answers differently each time, so a search can resume only from its recorded answers.
        let programs: Vec<_> = self
            .line
            .iter()
            .map(|word| std::fs::metadata(word).ok().filter(|file| file.is_file())?.modified().ok())
            .collect();
        let key = format!(
            "proposal {}",
            snaffle_rollout::digest(&json!([self.line, programs, self.schedule.round, files]).to_string())
        );
        if let Some(known) = self.store.ledger(&key)?.pop().and_then(|entry| serde_json::from_value(entry).ok()) {
            return Ok(known);
        }
        let (title, folder) = self.work(files, evidence).await?;
        let edited = read(folder.path());
        self.store.append_ledger(&key, &json!([title, edited]))?;
        Ok((title, edited))
    }
}

/// The training episodes, for `replay`.
fn records(evidence: &Evidence) -> Vec<Record> {
    let record = |(place, episode): (usize, &crate::Episode)| {
        let mut record = Record::default();
        (record.name, record.is_import, record.details) = (place.to_string(), true, Value::Null);
        (record.task, record.reward) = (Some(json!({"id": episode.task})), Some(f64::from(episode.success)));
        record.events = episode.transcript.events().to_vec();
        record
    };
    evidence.runs.iter().chain(evidence.solutions).enumerate().map(record).collect()
}

#[async_trait]
impl Proposer for CommandProposer {
    fn reads_files(&self) -> bool {
        true
    }
    async fn propose(&mut self, evidence: Evidence<'_>) -> Result<Option<Edit>, Fault> {
        while let Some(focus) = self.schedule.next(evidence.trials) {
            let (title, files) = self.write(&evidence, focus).await?;
            if files != *evidence.harness.files() {
                return Ok(Some(Edit::written(title, focus, files)));
            }
        }
        Ok(None)
    }
}
