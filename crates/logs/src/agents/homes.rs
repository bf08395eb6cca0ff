//! Where each coding agent keeps the logs of a project.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::list_logs;

/// A log says where it ran within this many bytes.
const OPENING_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentLogs {
    pub agent: &'static str,
    pub folder: PathBuf,
    pub files: Vec<PathBuf>,
}

/// The logs of sessions that ran in `project`. `variable` reads the environment, in which an agent's home may be moved.
pub fn find_agent_logs(
    project: &Path,
    home: &Path,
    variable: impl Fn(&str) -> Option<String>,
) -> Vec<AgentLogs> {
    let folder = |name: &str, default: &str| {
        variable(name).map_or_else(|| home.join(default), PathBuf::from)
    };
    let path = project.to_string_lossy();
    let dashed = path.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let pi_name = format!(
        "--{}--",
        path.trim_start_matches('/').replace(['/', '\\', ':'], "-")
    );
    let places = [
        (
            "Claude Code",
            folder("CLAUDE_CONFIG_DIR", ".claude")
                .join("projects")
                .join(&dashed),
        ),
        ("Codex", folder("CODEX_HOME", ".codex").join("sessions")),
        (
            "qwen-code",
            home.join(".qwen/projects").join(&dashed).join("chats"),
        ),
        (
            "pi",
            folder("PI_CODING_AGENT_DIR", ".pi/agent")
                .join("sessions")
                .join(pi_name),
        ),
    ];
    let mut found = Vec::new();
    for (agent, folder) in places.into_iter().filter(|(_, folder)| folder.is_dir()) {
        let mut files = list_logs(&folder).logs;
        // Codex keeps all projects together, and the others' folder names may stand for several paths.
        files.retain(|file| working_folder(file).is_some_and(|folder| folder.starts_with(project)));
        found.push(AgentLogs {
            agent,
            folder,
            files,
        });
    }
    for folder in gemini_folders(project, &folder("GEMINI_CLI_HOME", "").join(".gemini/tmp")) {
        found.push(AgentLogs {
            agent: "Gemini CLI",
            files: list_logs(&folder).logs,
            folder,
        });
    }
    let folder = folder("XDG_DATA_HOME", ".local/share").join("opencode");
    let database = folder.join("opencode.db");
    let mut has_sessions = false;
    if super::opencode::read_database(&database, Some(project), &mut |_| has_sessions = true)
        .is_ok()
        && has_sessions
    {
        found.push(AgentLogs {
            agent: "opencode",
            folder,
            files: vec![database],
        });
    }
    found.retain(|logs| !logs.files.is_empty());
    found
}

fn working_folder(log: &Path) -> Option<PathBuf> {
    let lines = BufReader::new(std::fs::File::open(log).ok()?.take(OPENING_BYTES))
        .lines()
        .map_while(Result::ok);
    let mut records = lines
        .filter(|line| line.contains("\"cwd\""))
        .filter_map(|line| serde_json::from_str::<Value>(&line).ok());
    records.find_map(|record| {
        record["cwd"]
            .as_str()
            .or(record["payload"]["cwd"].as_str())
            .map(PathBuf::from)
    })
}

/// A project's folder is marked with its path, or in older versions named by a hash of that.
fn gemini_folders(project: &Path, parent: &Path) -> Vec<PathBuf> {
    let hashed = format!("{:x}", Sha256::digest(project.to_string_lossy().as_bytes()));
    let is_projects = |folder: &PathBuf| {
        let marked =
            snaffle_text::read_file(&folder.join(".project_root"), 1 << 16).unwrap_or_default();
        folder.ends_with(&hashed) || Path::new(marked.trim()) == project
    };
    let folders = parent
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    folders
        .filter(is_projects)
        .map(|folder| folder.join("chats"))
        .filter(|chats| chats.is_dir())
        .collect()
}
