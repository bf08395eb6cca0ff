//! One episode of a suite: its agent's command, then its scorer's if it has one.

use std::io;
use std::path::Path;

use serde_json::{Value, json};
use snaffle_core::shorten;
use tokio::process::Command;
use walkdir::WalkDir;

use super::Suite;
use crate::{AgentEnd, AgentError, Fault, Finished, Score, Task, proxy_variables, run_command};

/// Names a folder of the episode's own, in which the agent can leave things for the scorer.
const WORK_VARIABLE: &str = "SNAFFLE_WORK_DIR";
/// How the system words the faults of a disk, which are not the agent's.
const DISK_FAULTS: [&str; 2] = ["No space left on device", "Disk quota exceeded"];

/// Where the episode's model is.
pub(super) struct Endpoint<'e> {
    pub address: &'e str,
    pub model: &'e str,
}

impl Suite {
    pub(super) async fn play(
        &self,
        task: &Task,
        endpoint: Endpoint<'_>,
    ) -> Result<AgentEnd, AgentError> {
        let entry = self
            .entries
            .get(&task.id)
            .ok_or_else(|| Fault::new(format!("there is no task {}", task.id)))?;
        let mut shown = entry.input.clone();
        if let Some(fields) = shown.as_object_mut() {
            fields.retain(|name, _| !self.private.contains(name));
        }
        let no_folder =
            |error: io::Error| Fault::new(format!("cannot make the episode's folder: {error}"));
        let work = tempfile::tempdir().map_err(no_folder)?;
        let home = self
            .copy
            .as_ref()
            .map(|_| tempfile::tempdir())
            .transpose()
            .map_err(no_folder)?;

        let command = match self.copy.as_ref().zip(home.as_ref()) {
            Some((copy, home)) => copy.command(&self.command, home.path(), work.path()),
            None => command_in(&self.folder, &self.command),
        };
        let agent = self
            .run(command, "command", &shown, &endpoint, work.path())
            .await
            .map_err(AgentError::CannotStart)?;
        if let Some(cause) = outage(&agent) {
            return Err(Fault::new(format!("the agent met an outage: {cause}")).into());
        }
        let Some(scorer) = &self.score else {
            return Ok(own_verdict(&agent));
        };

        remove_links_out_of(work.path()).map_err(no_folder)?;
        let input = json!({"task": entry.input, "output": agent.stdout});
        let scored = self
            .run(
                command_in(&self.folder, scorer),
                "score",
                &input,
                &endpoint,
                work.path(),
            )
            .await
            .map_err(AgentError::CannotStart)?;
        // An agent that crashed may have made a wrong write first, and may have left the scorer nothing to read.
        let wrong_write = has_wrong_write(&result_line(&scored));
        match (agent.status, score_in(&scored)) {
            (None, _) => Ok(AgentEnd::TimedOut { wrong_write }),
            (Some(status), _) if !status.success() => Ok(AgentEnd::Crashed {
                cause: how_it_ended(&agent),
                wrong_write,
            }),
            (Some(_), Some(score)) => Ok(AgentEnd::Scored(score)),
            (Some(_), None) => {
                Err(Fault::new(format!("the scorer {}", gave_no_reward(&scored))).into())
            }
        }
    }

    /// `key` is the command's key in the suite file.
    async fn run(
        &self,
        mut command: Command,
        key: &str,
        input: &Value,
        endpoint: &Endpoint<'_>,
        work: &Path,
    ) -> Result<Finished, Fault> {
        command
            .envs(proxy_variables(endpoint.address))
            .env("SNAFFLE_MODEL", endpoint.model)
            .env(WORK_VARIABLE, work);
        // The model's real key stays with the runner.
        for name in snaffle_model::key_variables() {
            command.env_remove(name);
        }
        command.envs(
            ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"]
                .map(|name| (name, snaffle_model::PLACEHOLDER_KEY)),
        );
        let program = command.as_std().get_program().display().to_string();
        run_command(&mut command, format!("{input}\n"), self.timeout)
            .await
            .map_err(|error| {
                Fault::new(format!("{}: cannot start `{program}`: {error}", self.name))
                    .with_hint(format!("check `{key}` in the suite file"))
            })
    }
}

/// A program that is named by a path is looked for from `folder`.
pub(super) fn command_in(folder: &Path, line: &[String]) -> Command {
    let program = if line[0].contains(std::path::is_separator) {
        folder.join(&line[0])
    } else {
        (&line[0]).into()
    };
    let mut command = Command::from(snaffle_system::command(program));
    command.args(&line[1..]).current_dir(folder);
    command
}

/// The end of an agent that scores itself.
fn own_verdict(agent: &Finished) -> AgentEnd {
    let wrong_write = has_wrong_write(&result_line(agent));
    match (agent.status, score_in(agent)) {
        (None, _) => AgentEnd::TimedOut { wrong_write },
        (Some(_), Some(score)) => AgentEnd::Scored(score),
        (Some(_), None) => AgentEnd::Crashed {
            cause: format!("it {}", gave_no_reward(agent)),
            wrong_write,
        },
    }
}

/// A fault outside the agent and the model: one that the agent reports, or a full disk.
fn outage(agent: &Finished) -> Option<String> {
    if let Some(reported) = result_line(agent)["outage"].as_str() {
        return Some(quoted(reported));
    }
    let has_failed =
        agent.status.is_some_and(|status| !status.success()) && score_in(agent).is_none();
    let last_words = last_line(&agent.stderr);
    (has_failed && DISK_FAULTS.iter().any(|fault| last_words.contains(fault)))
        .then(|| quoted(last_words))
}

fn last_line(text: &str) -> &str {
    text.lines()
        .map(str::trim)
        .rfind(|line| !line.is_empty())
        .unwrap_or_default()
}

fn result_line(finished: &Finished) -> Value {
    serde_json::from_str(last_line(&finished.stdout)).unwrap_or_default()
}

/// A scorer may give a count, a list or a word. Whatever does not plainly say no is harm, which must not go unseen.
fn has_wrong_write(result: &Value) -> bool {
    match &result["wrong_write"] {
        Value::Null => false,
        Value::Bool(has) => *has,
        Value::Number(count) => count.as_f64() != Some(0.0),
        Value::String(word) => {
            !["", "0", "false", "no", "none"].contains(&word.to_lowercase().as_str())
        }
        Value::Array(writes) => !writes.is_empty(),
        Value::Object(write) => !write.is_empty(),
    }
}

fn score_in(finished: &Finished) -> Option<Score> {
    let result = result_line(finished);
    let reward = result["reward"]
        .as_f64()
        .or(result["reward"].as_bool().map(f64::from))?;
    let feedback = match &result["feedback"] {
        Value::Null => None,
        Value::String(words) => Some(words.clone()),
        other => Some(other.to_string()),
    };
    (0.0..=1.0).contains(&reward).then(|| Score {
        feedback,
        ..Score::new(reward, has_wrong_write(&result))
    })
}

fn quoted(text: &str) -> String {
    shorten(&snaffle_core::mask_secrets(text), 300)
        .escape_debug()
        .to_string()
}

fn how_it_ended(finished: &Finished) -> String {
    let status = finished
        .status
        .map_or("out of time".to_owned(), |status| status.to_string());
    format!(
        "{status}; stderr ends: {}",
        quoted(last_line(&finished.stderr))
    )
}

fn gave_no_reward(finished: &Finished) -> String {
    let line = quoted(last_line(&finished.stdout));
    format!(
        "must end its stdout with {{\"reward\": 0..1}}, but ended it with `{line}` ({})",
        how_it_ended(finished)
    )
}

/// The scorer would follow such a link with its own eyes, and could be led to the answers.
fn remove_links_out_of(folder: &Path) -> io::Result<()> {
    let inside = folder.canonicalize()?;
    for entry in WalkDir::new(folder) {
        let entry = entry?;
        if entry.path_is_symlink()
            && !entry
                .path()
                .canonicalize()
                .is_ok_and(|target| target.starts_with(&inside))
        {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
