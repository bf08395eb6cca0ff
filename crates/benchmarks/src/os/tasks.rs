//! Reading the benchmark's task files.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;
use snaffle_runner::{Fault, Split, Task, read_text};

use super::comparators::Comparator;
use crate::agentbench::{find, items, read_json};

/// One task, with its answer.
#[derive(Serialize)]
pub(super) struct Case {
    pub description: String,
    pub init: Vec<Script>,
    pub start: Option<Script>,
    pub example: Option<Script>,
    pub goal: Goal,
}

#[derive(Clone, Serialize)]
pub(super) struct Script {
    pub is_python: bool,
    pub code: String,
}

#[derive(Serialize)]
pub(super) enum Goal {
    Answer { text: String, trim: bool },
    Pattern { regex: String, trim: bool },
    Checks(Vec<Check>),
}

#[derive(Serialize)]
pub(super) enum Check {
    Example,
    Compare(Comparator),
    Run(Script),
}

#[derive(Default)]
pub(super) struct Loaded {
    pub cases: Vec<(Task, Case)>,
    pub notes: Vec<String>,
}

/// Why a record gives no task.
enum Unfit {
    MissingScript,
    NeedsNetwork,
    Malformed(&'static str),
}

pub(super) fn read(data: &Path) -> Result<Loaded, Fault> {
    let homes = [
        data.to_owned(),
        data.join("os_interaction"),
        data.join("data/os_interaction"),
    ];
    let home = homes.iter().find(|home| home.join("data/dev.json").is_file()).ok_or_else(|| {
        Fault::new(format!("there is no data/dev.json in {}", data.display()))
            .with_hint("give --data the folder data/os_interaction of github.com/THUDM/AgentBench, or leave it out")
    })?;
    let mut loaded = Loaded::default();
    let mut without_script = Vec::new();
    let mut without_network = Vec::new();
    for TaskFile {
        name,
        path,
        scripts,
    } in files(home)
    {
        for (place, record) in items(&read_json(&path)?).iter().enumerate() {
            let id = format!("{name}-{place}");
            let split = match name.as_str() {
                "train" if place % 2 == 1 => Split::Confirm,
                "train" | "dev" => Split::Train,
                _ => Split::Test,
            };
            match parse(record, &home.join("scripts").join(&scripts)) {
                Ok(case) => loaded
                    .cases
                    .push((Task::new(id, split, case.family()), case)),
                Err(Unfit::MissingScript) => without_script.push(id),
                Err(Unfit::NeedsNetwork) => without_network.push(id),
                Err(Unfit::Malformed(cause)) => {
                    return Err(Fault::at(&path)(format!("task {place}: {cause}")));
                }
            }
        }
    }
    let left_out = [
        (
            without_script,
            "task whose scripts are absent is",
            "tasks whose scripts are absent are",
        ),
        (
            without_network,
            "task that needs the network is",
            "tasks that need the network are",
        ),
    ];
    for (ids, one, several) in left_out.into_iter().filter(|(ids, ..)| !ids.is_empty()) {
        let subject = if ids.len() == 1 { one } else { several };
        loaded.notes.push(format!(
            "{} {subject} left out: {}",
            ids.len(),
            ids.join(", ")
        ));
    }
    Ok(loaded)
}

struct TaskFile {
    name: String,
    path: PathBuf,
    /// The folder of its scripts.
    scripts: String,
}

fn files(home: &Path) -> Vec<TaskFile> {
    let mut files = vec![TaskFile {
        name: "dev".to_owned(),
        path: home.join("data/dev.json"),
        scripts: "dev".to_owned(),
    }];
    files.extend(
        find(home, &["train_0317/training.json"]).map(|path| TaskFile {
            name: "train".to_owned(),
            path,
            scripts: "7".to_owned(),
        }),
    );
    for group in (1..=7).map(|group| group.to_string()) {
        let entries = std::fs::read_dir(home.join("data").join(&group))
            .into_iter()
            .flatten()
            .flatten();
        let mut names: Vec<_> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.sort();
        for stem in names.iter().filter_map(|name| name.strip_suffix(".json")) {
            files.push(TaskFile {
                name: format!("{group}/{stem}"),
                path: home.join(format!("data/{group}/{stem}.json")),
                scripts: group.clone(),
            });
        }
    }
    files
}

impl Case {
    /// A question is scored by its answer, and a change by the state of the system.
    fn family(&self) -> &'static str {
        match &self.goal {
            Goal::Checks(checks) if checks.iter().all(|check| matches!(check, Check::Run(_))) => {
                "change"
            }
            _ => "question",
        }
    }
}

fn parse(record: &Value, scripts: &Path) -> Result<Case, Unfit> {
    let optional = |value: &Value| {
        (!value.is_null())
            .then(|| script(value, scripts))
            .transpose()
    };
    let evaluation = &record["evaluation"];
    let init: Vec<Script> = items(&record["create"]["init"])
        .iter()
        .filter_map(|value| optional(value).transpose())
        .collect::<Result<_, _>>()?;
    let example = optional(&evaluation["example"])?.or(optional(&record["example"])?);
    let installs = |script: &Script| {
        ["apt update", "apt install", "apt-get "]
            .iter()
            .any(|word| script.code.contains(word))
    };
    if init.iter().chain(&example).any(installs) {
        return Err(Unfit::NeedsNetwork);
    }

    let check = |value: &Value| match value["file"].as_str().and_then(Comparator::named) {
        Some(comparator) => Ok(Check::Compare(comparator)),
        None => Ok(optional(value)?.map_or(Check::Example, Check::Run)),
    };
    let wanted = &evaluation["match"];
    let trim = wanted.is_string() || wanted["strip"] == true;
    let goal = match (
        wanted.as_str().or(wanted["answer"].as_str()),
        wanted["regex"].as_str(),
    ) {
        (Some(text), _) => Goal::Answer {
            text: text.to_owned(),
            trim,
        },
        (_, Some(regex)) => Goal::Pattern {
            regex: regex.to_owned(),
            trim,
        },
        _ if evaluation["check"].is_null() => {
            return Err(Unfit::Malformed("`evaluation` needs `match` or `check`"));
        }
        _ => Goal::Checks(
            items(&evaluation["check"])
                .iter()
                .map(check)
                .collect::<Result<_, _>>()?,
        ),
    };
    let description = record["description"]
        .as_str()
        .ok_or(Unfit::Malformed("`description` is missing"))?
        .to_owned();
    Ok(Case {
        description,
        init,
        start: optional(&record["start"])?,
        example,
        goal,
    })
}

fn script(value: &Value, scripts: &Path) -> Result<Script, Unfit> {
    let is_python = match value["language"].as_str() {
        None | Some("bash") => false,
        Some("python") => true,
        Some(_) => return Err(Unfit::Malformed("a script must be bash or python")),
    };
    let code = match (
        value["file"].as_str(),
        value.as_str().or(value["code"].as_str()),
    ) {
        (Some(file), _) if file.starts_with('/') || file.contains("..") => {
            return Err(Unfit::Malformed(
                "a script's `file` must be inside the scripts folder",
            ));
        }
        (Some(file), _) => {
            read_text(&scripts.join(file), 1 << 20).map_err(|_| Unfit::MissingScript)?
        }
        (_, Some(code)) => code.to_owned(),
        _ => return Err(Unfit::Malformed("a script needs `code` or `file`")),
    };
    Ok(Script { is_python, code })
}
