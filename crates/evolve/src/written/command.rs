//! Any coding agent as a proposer. It works in a scratch folder, and only what it leaves in `harness/` is taken.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use snaffle_core::{Enforcement, manifest_schema, mechanism_reference, shorten};
use snaffle_harness::read_harness_files;
use snaffle_runner::sandbox::Sandbox;
use snaffle_runner::{Fault, run_command};
use snaffle_store::{Record, Store};

use super::reach::Launcher;
use super::trying::{self, TryFiles};
use super::{Reach, brief};
use crate::{Edit, Episode, Evidence, Proposer, Workbench};

const TIMEOUT: Duration = Duration::from_secs(3600);
/// The work ends when this many edits in a row have been refused.
const PATIENCE: usize = 3;

const INSTRUCTIONS: &str = "\
A frozen model works as an agent, behind a harness. Edit the harness so that the agent fails less and does less harm. \
You may change any layer. The edit is judged on tasks that you will never see, and is refused if it holds an id, name \
or answer from one task. If it is kept, you get another round.

- `harness/` is the harness. Edit it in place. Nothing else that you change is kept.
- `evidence.md` has the owner's policy if there is one, the findings, and failures beside successes.
- `episodes/` has every episode under this harness whole, failures first, with what the scorer said. A `solution` there \
is a known way to solve a task, which the model may never have taken. `agent.json` has the prompt and tools.
- From the second round on, `rounds/` has each earlier edit, and what it won and lost.
- `handbook/` maps the harness, and the agent's source if it is known. Each `failures.md` links failures to sites.
- `reference.md` and `harness.schema.json` describe `harness.toml`. `hooks.d.ts` describes `hooks/*.js`.
- `./snaffle check harness` loads your edit. `./snaffle replay --harness harness` shows where it would step in.
- `./try` has the model play training tasks with your edit, and shows what changed. It may take minutes.
- A replay goes on with the recorded calls, so after the first step that a rule changes it is only a hint.
- Calls are rewritten first and judged second. The first rule that refuses a call stops the whole reply, and the model \
gets that rule's reason. Each new try costs a step.
- A refusal should tell the model what to do next, or the model gives up.
- End with one line on stdout that says what the edit does. If no edit would help, change nothing.
";

/// The command lines of the coding agents that `--proposer` knows by name.
const KNOWN_AGENTS: [(&str, &str); 2] = [
    (
        "codex",
        "codex exec --skip-git-repo-check --sandbox workspace-write -",
    ),
    (
        "claude",
        r#"claude -p --permission-mode acceptEdits --settings '{"env": {"BASH_DEFAULT_TIMEOUT_MS": "1800000"}}'
           --allowedTools "Bash(./snaffle:*)" "Bash(./try:*)" "Bash(./try)""#,
    ),
];

pub struct CommandProposer {
    line: Vec<String>,
    store: Store,
    launcher: Launcher,
    /// More files for its folder.
    extras: BTreeMap<String, String>,
    /// The words that start Snaffle's command line.
    snaffle: Vec<String>,
}

impl CommandProposer {
    /// The command line that a `--proposer` names, if it names one.
    pub fn line_in(spec: &str) -> Option<&str> {
        let known = KNOWN_AGENTS.iter().find(|(name, _)| *name == spec);
        known
            .map(|(_, line)| *line)
            .or(spec.strip_prefix("command:"))
    }

    /// `line` is split as a shell would, and run without one. The store is hidden from it.
    pub async fn new(
        line: &str,
        store: Store,
        mut reach: Reach,
        extras: BTreeMap<String, String>,
    ) -> Result<Self, Fault> {
        let words = snaffle_system::split_command(line).filter(|words| !words.is_empty());
        let words = words.ok_or_else(|| {
            Fault::new("the proposer's command is empty, or has an unclosed quote")
        })?;
        // It runs elsewhere, so the files that it names get their whole paths.
        let anchor = |(place, word): (usize, String)| match Path::new(&word).canonicalize() {
            Ok(_)
                if (place > 0 || word.contains(std::path::is_separator))
                    && Path::new(&word).is_file() =>
            {
                std::path::absolute(&word).map_or(word, |path| path.display().to_string())
            }
            _ => word,
        };
        let line: Vec<String> = words.into_iter().enumerate().map(anchor).collect();
        reach.private.push(store.dir().to_owned());
        Ok(Self {
            launcher: Launcher::new(reach, &line).await?,
            line,
            store,
            extras,
            snaffle: vec!["snaffle".into()],
        })
    }

    /// Says how to start Snaffle's command line, if it is not `snaffle` on the path.
    pub fn with_snaffle(self, snaffle: Vec<String>) -> Self {
        Self { snaffle, ..self }
    }

    /// What keeps it, and an agent that it edits, from the answers. `None` if they run unconfined.
    pub fn sandbox(&self) -> Option<Sandbox> {
        self.launcher.sandbox()
    }

    /// Runs the command in a folder that holds `files`, and gives its last line and the folder.
    async fn work(
        &self,
        files: &BTreeMap<String, String>,
        evidence: &Evidence<'_>,
    ) -> Result<(String, tempfile::TempDir), Fault> {
        let unwritable = |error: std::io::Error| {
            Fault::new(format!("cannot set up the proposer's folder: {error}"))
        };
        let folder = tempfile::tempdir().map_err(unwritable)?;
        for (path, text) in files.iter().chain(&self.extras) {
            let path = folder.path().join(path);
            path.parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| std::fs::write(&path, text))
                .map_err(unwritable)?;
        }
        let words = shlex::try_join(self.snaffle.iter().map(String::as_str)).map_err(Fault::new)?;
        write_script(
            &folder.path().join("snaffle"),
            &format!("#!/bin/sh\nexec {words} \"$@\"\n"),
        )
        .map_err(unwritable)?;
        let try_files = TryFiles::open(folder.path()).map_err(unwritable)?;
        if evidence.workbench.is_some() {
            write_script(&folder.path().join("try"), trying::SCRIPT).map_err(unwritable)?;
        }
        Store::open(folder.path().join(".snaffle"))?.write_records(&records(evidence))?;

        let mut command = self
            .launcher
            .command(&self.line, &self.snaffle, folder.path());
        let working = run_command(&mut command, files["INSTRUCTIONS.md"].clone(), TIMEOUT);
        let finished = match evidence.workbench {
            Some(workbench) => tokio::select! {
                finished = working => finished,
                Err(fault) = try_files.serve(workbench) => return Err(fault),
            },
            None => working.await,
        };
        let finished = finished.map_err(|error| {
            Fault::new(format!(
                "cannot start the proposer `{}`: {error}",
                self.line[0]
            ))
        })?;
        let last = |text: &str| {
            text.lines()
                .map(str::trim)
                .rfind(|line| !line.is_empty())
                .map(|line| shorten(&line.replace(char::is_control, " "), 160))
        };
        if !finished.status.is_some_and(|status| status.success()) {
            let cause = finished
                .status
                .map_or("it ran for an hour".to_owned(), |status| status.to_string());
            let fault = Fault::new(format!(
                "the proposer failed ({cause}): {}",
                last(&finished.stderr).unwrap_or_default()
            ));
            return Err(fault.with_hint(
                "it sees only its folder, programs and its own settings; --proposer-path and --proposer-variable show \
                 it more. The same command resumes with the edits made so far",
            ));
        }
        Ok((
            last(&finished.stdout).unwrap_or_else(|| "a command's edit".into()),
            folder,
        ))
    }

    pub(crate) fn evidence_files(evidence: &Evidence) -> BTreeMap<String, String> {
        let mut files =
            BTreeMap::from([("evidence.md".to_owned(), brief::evidence(evidence, 12, 60))]);
        let agent = evidence
            .runs
            .first()
            .map(|run| json!({"system": run.system, "tools": run.tools}));
        files.extend(agent.map(|agent| ("agent.json".to_owned(), format!("{agent:#}"))));
        for (name, episode) in named_episodes(evidence) {
            files.insert(
                format!("episodes/{name}.txt"),
                brief::whole_transcript(episode),
            );
        }
        for (round, trial) in (1..).zip(evidence.trials) {
            let fate = if trial.kept { "kept" } else { "refused" };
            let title = &trial.title;
            let reason = &trial.reason;
            let played = trying::transcripts(&trial.episodes);
            let page = format!(
                "# {title}\nIt was {fate}: {reason}.\n\n{}\n{played}",
                trial.diff
            );
            files.insert(format!("rounds/{round:02}-{fate}.txt"), page);
        }
        files.extend(evidence.guide.cloned().unwrap_or_default());
        files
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
            .map(|word| {
                std::fs::metadata(word)
                    .ok()
                    .filter(|file| file.is_file())?
                    .modified()
                    .ok()
            })
            .collect();
        let key = format!(
            "proposal {}",
            snaffle_runner::digest(
                &json!([self.line, programs, evidence.trials.len(), files]).to_string()
            )
        );
        let recorded = self
            .store
            .ledger(&key)?
            .pop()
            .and_then(|entry| serde_json::from_value(entry).ok());
        if let Some((title, edited, tried)) = recorded {
            if let Some(workbench) = evidence.workbench {
                workbench.charge(tried);
            }
            return Ok((title, edited));
        }
        let (title, folder) = self.work(files, evidence).await?;
        let edited = read(folder.path());
        self.store.append_ledger(
            &key,
            &json!([
                title,
                edited,
                evidence.workbench.map_or(0, Workbench::spent)
            ]),
        )?;
        Ok((title, edited))
    }
}

fn write_script(path: &Path, text: &str) -> std::io::Result<()> {
    std::fs::write(path, text)?;
    snaffle_system::keep_for_owner(path)
}

/// Failures come first, and harm first among those. They count from 1, as the episodes of a store do.
fn named_episodes<'e>(evidence: &Evidence<'e>) -> Vec<(String, &'e Episode)> {
    let mut runs: Vec<&Episode> = evidence.runs.iter().collect();
    runs.sort_by_key(|run| (run.is_flawless(), !run.wrong_write));
    let mut named = Vec::new();
    for run in runs {
        let fate = if run.is_flawless() {
            "solved"
        } else {
            "failed"
        };
        named.push((format!("{:03}-{fate}", named.len() + 1), run));
    }
    for solution in evidence.solutions {
        named.push((format!("{:03}-solution", named.len() + 1), solution));
    }
    named
}

/// The same episodes, for `replay`.
fn records(evidence: &Evidence) -> Vec<Record> {
    let record = |(name, episode): (String, &Episode)| {
        let mut record = Record::default();
        record.name = name;
        record.task = Some(json!({"id": episode.task}));
        record.reward = Some(f64::from(episode.success));
        record.events = episode.transcript.events().to_vec();
        record
    };
    named_episodes(evidence).into_iter().map(record).collect()
}

fn instructions(evidence: &Evidence) -> String {
    let mut page = format!("{INSTRUCTIONS}\n{}\n", brief::SKILL_FORM);
    let grants: Vec<String> = evidence.grants.iter().map(ToString::to_string).collect();
    page += &format!(
        "The owner has given these grants: [{}].\n",
        grants.join(", ")
    );
    if let Some(workbench) = evidence.workbench {
        let conditions = workbench.conditions();
        if let Some(steps) = conditions.max_steps {
            page += &format!("An episode has {steps} steps.\n");
        }
        page += match conditions.enforcement {
            Enforcement::None => "The model's server cannot constrain a retry.\n",
            Enforcement::Schema | Enforcement::Full => {
                "The model's server can constrain a retry.\n"
            }
        };
        page += &format!("`./try` has {} episodes this round.\n", workbench.left());
    }
    page
}

#[async_trait]
impl Proposer for CommandProposer {
    fn reads_files(&self) -> bool {
        true
    }
    async fn propose(&mut self, evidence: Evidence<'_>) -> Result<Option<Edit>, Fault> {
        if evidence
            .trials
            .iter()
            .rev()
            .take_while(|trial| !trial.kept)
            .count()
            >= PATIENCE
        {
            return Ok(None);
        }
        let mut files = Self::evidence_files(&evidence);
        files.insert("INSTRUCTIONS.md".into(), instructions(&evidence));
        files.insert("reference.md".into(), mechanism_reference());
        files.insert(
            "harness.schema.json".into(),
            format!("{:#}", manifest_schema()),
        );
        files.extend(
            evidence
                .harness
                .files()
                .iter()
                .map(|(path, text)| (format!("harness/{path}"), text.clone())),
        );

        let read =
            |folder: &Path| read_harness_files(&folder.join("harness"), false).unwrap_or_default();
        let (title, edited) = self.edit(&files, &evidence, read).await?;
        Ok((edited != *evidence.harness.files()).then(|| Edit::written(title, None, edited)))
    }
}
