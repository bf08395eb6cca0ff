//! What a command proposer may see: its folder, the system's programs and its own settings.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use snaffle_runner::Fault;
use snaffle_runner::sandbox::{Sandbox, Sight};
use tempfile::TempDir;
use tokio::process::Command;

/// The variables that any program may need: the locale, the way to the network, and the model providers' own.
const VARIABLES: [&str; 9] = [
    "PATH",
    "LANG",
    "TERM",
    "TZ",
    "USER",
    "LOGNAME",
    "SHELL",
    "NODE_EXTRA_CA_CERTS",
    "PYENV_VERSION",
];
const VARIABLE_PREFIXES: [&str; 7] = [
    "LC_",
    "SSL_CERT_",
    "ANTHROPIC_",
    "OPENAI_",
    "OPENROUTER_",
    "GEMINI_",
    "OLLAMA_",
];
/// Variables that move an agent's settings out of the home folder, each with the agent's name.
const SETTINGS_VARIABLES: [(&str, &str); 2] =
    [("codex", "CODEX_HOME"), ("claude", "CLAUDE_CONFIG_DIR")];
/// An agent renews its login as it works. In a copy, that would log the user out.
const LOGINS: [&str; 3] = ["auth.json", ".credentials.json", "oauth_creds.json"];
/// The kinds of file that hold settings. Beside them lie records of the user's sessions, which may quote the tasks.
const SETTINGS_KINDS: [&str; 6] = ["json", "jsonc", "toml", "yaml", "yml", "conf"];

/// How far a command proposer reaches beyond that.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// What stays hidden even inside a folder that it sees, such as the tasks.
    pub private: Vec<PathBuf>,
    /// More files and folders that it may read.
    pub paths: Vec<PathBuf>,
    /// The names of more environment variables that it gets.
    pub variables: Vec<String>,
    /// It may run unconfined where there is no sandbox.
    pub may_run_unconfined: bool,
}

pub(super) struct Launcher {
    reach: Reach,
    /// `None` where there is no sandbox.
    confinement: Option<Confinement>,
}

struct Confinement {
    sandbox: Sandbox,
    /// Its home folder, with copies of its settings. What it changes there is thrown away.
    home: TempDir,
    logins: Vec<PathBuf>,
    /// The name of its program, by which its settings are known.
    name: String,
}

impl Launcher {
    pub async fn new(reach: Reach, line: &[String]) -> Result<Self, Fault> {
        if let Some(missing) = reach.paths.iter().find(|path| !path.exists()) {
            return Err(Fault::new(format!(
                "--proposer-path names {}, which is not there",
                missing.display()
            )));
        }
        let sandbox = match Sandbox::find().await {
            Ok(sandbox) => sandbox,
            Err(_) if reach.may_run_unconfined => {
                return Ok(Self {
                    reach,
                    confinement: None,
                });
            }
            Err(fault) => return Err(fault),
        };
        let name = Path::new(&line[0])
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let unwritable =
            |error: io::Error| Fault::new(format!("cannot copy the settings of {name}: {error}"));
        let home = tempfile::tempdir().map_err(unwritable)?;
        let logins = copy_settings(&name, home.path()).map_err(unwritable)?;
        Ok(Self {
            reach,
            confinement: Some(Confinement {
                sandbox,
                home,
                logins,
                name,
            }),
        })
    }

    pub fn sandbox(&self) -> Option<Sandbox> {
        self.confinement
            .as_ref()
            .map(|confinement| confinement.sandbox)
    }

    /// `line`, to be run in `folder`. It may in turn start `snaffle`.
    pub fn command(&self, line: &[String], snaffle: &[String], folder: &Path) -> Command {
        let Some(confinement) = &self.confinement else {
            let mut command = Command::from(snaffle_system::command(&line[0]));
            command.args(&line[1..]).current_dir(folder);
            for name in snaffle_model::key_variables() {
                command.env_remove(name);
            }
            return command;
        };
        let mut sight = Sight::of_programs(&self.reach.private);
        sight.show_command(line);
        sight.show_command(snaffle);
        for path in &self.reach.paths {
            sight.show(path);
        }
        for login in &confinement.logins {
            sight.allow_writing(login);
        }
        let own_prefix = format!("{}_", confinement.name.to_uppercase().replace('-', "_"));
        let variables = std::env::vars_os()
            .filter(|(name, _)| self.passes_on(&name.to_string_lossy(), &own_prefix));
        confinement
            .sandbox
            .command(sight, line, folder, confinement.home.path(), variables)
    }

    fn passes_on(&self, variable: &str, own_prefix: &str) -> bool {
        let moves_settings = SETTINGS_VARIABLES.iter().any(|(_, name)| *name == variable);
        if moves_settings || snaffle_model::key_variables().contains(&variable) {
            return false;
        }
        VARIABLES.contains(&variable)
            || VARIABLE_PREFIXES
                .into_iter()
                .chain([own_prefix])
                .any(|prefix| variable.starts_with(prefix))
            || variable.to_uppercase().ends_with("_PROXY")
            || self.reach.variables.iter().any(|name| name == variable)
    }
}

/// Copies the settings of the program `name` into a new home folder, and gives the login files that are only linked to.
fn copy_settings(name: &str, new_home: &Path) -> io::Result<Vec<PathBuf>> {
    let Some(home) = std::env::home_dir() else {
        return Ok(Vec::new());
    };
    for file in [
        format!(".{name}.json"),
        format!(".{name}.conf.yml"),
        format!(".{name}rc"),
    ] {
        if home.join(&file).is_file() {
            std::fs::copy(home.join(&file), new_home.join(&file))?;
        }
    }
    let moved = SETTINGS_VARIABLES
        .iter()
        .find(|(agent, _)| *agent == name)
        .and_then(|(_, name)| std::env::var_os(name));
    let dot_folder = format!(".{name}");
    let mut logins = copy_settings_folder(
        &moved.map_or(home.join(&dot_folder), PathBuf::from),
        &new_home.join(&dot_folder),
    )?;
    for folder in [format!(".config/{name}"), format!(".local/share/{name}")] {
        logins.extend(copy_settings_folder(
            &home.join(&folder),
            &new_home.join(&folder),
        )?);
    }
    Ok(logins)
}

fn copy_settings_folder(from: &Path, to: &Path) -> io::Result<Vec<PathBuf>> {
    let mut logins = Vec::new();
    if !from.is_dir() {
        return Ok(logins);
    }
    std::fs::create_dir_all(to)?;
    for entry in std::fs::read_dir(from)? {
        let entry = entry?;
        let path = entry.path();
        let name = entry.file_name();
        let kind = path.extension().and_then(OsStr::to_str).unwrap_or_default();
        if !path.is_file() {
            continue;
        }
        if LOGINS.iter().any(|login| name == *login) {
            let login = path.canonicalize()?;
            snaffle_system::link(&login, &to.join(&name))?;
            logins.push(login);
        } else if SETTINGS_KINDS.contains(&kind) || name == ".env" || name == "config" {
            std::fs::copy(&path, to.join(&name))?;
        }
    }
    Ok(logins)
}
