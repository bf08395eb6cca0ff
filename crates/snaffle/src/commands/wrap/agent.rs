//! Carrying out an agent's launch profile: reading its settings, and making the command that starts it.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Context;
use serde_json::Value;
use snaffle_core::{AgentCommand, LaunchProfile, Overlay, Situation};
use snaffle_model::{PLACEHOLDER_KEY, ServerKind, key_variables, variable};
use snaffle_proxy::Deployment;
use snaffle_runner::proxy_variables;
use tempfile::TempDir;
use tokio::process::Command;

use super::settings;

/// Tells any program the context window, if the server reports one.
const WINDOW_VARIABLE: &str = "SNAFFLE_CONTEXT_WINDOW";
/// For each SDK, the variables that may hold its key.
const SDK_KEYS: [&[&str]; 2] = [
    &["OPENAI_API_KEY"],
    &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
];

pub struct Agent {
    pub command: Command,
    pub profile: &'static LaunchProfile,
    /// Holds the files that the agent is pointed to.
    _folder: TempDir,
}

impl Agent {
    /// `url` is the proxy's address.
    pub async fn prepare(
        mut line: AgentCommand,
        url: &str,
        deployment: &Deployment,
    ) -> anyhow::Result<Self> {
        let profile = line.profile;
        let folder = private_folder().context("cannot make a folder for the agent's settings")?;
        let mut situation = Situation {
            url: url.to_owned(),
            upstream: deployment.model.info().location.clone(),
            placeholder_key: PLACEHOLDER_KEY.to_owned(),
            env: std::env::vars_os().filter_map(as_text).collect(),
            home: std::env::home_dir()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            folder: folder.path().to_string_lossy().into_owned(),
            ..Situation::default()
        };
        let own_overlay = match &profile.overlay {
            Some(overlay) => take_own_overlay(overlay, &mut line)?,
            None => Value::Null,
        };
        situation.settings = settings::read_all(&profile.settings_files(&situation)?);
        settings::merge(&mut situation.settings, own_overlay.clone());
        situation.has_login = has_login(profile, &situation, &situation.settings)?;
        ask_server(&mut situation, &line, deployment).await;

        let mut launch = line.launch(&situation, own_overlay)?;
        if let Some(overlay) = &profile.overlay {
            let mut value = launch.overlay.to_string();
            // In a file, the user's own settings stay out of the list of processes.
            if !overlay.inline {
                launch.files.insert("settings.json".into(), value);
                value = format!("{}/settings.json", situation.folder);
            }
            if let Some(flag) = &overlay.flag {
                launch.arguments.extend([flag.clone(), value]);
            } else if let Some(name) = &overlay.variable {
                launch.variables.insert(name.clone(), value);
            }
        }
        for (name, text) in &launch.files {
            std::fs::write(folder.path().join(name), text)
                .context("cannot write the agent's settings")?;
        }

        let words = line.words_with(&launch.arguments);
        let mut command = Command::from(snaffle_system::command(&words[0]));
        command
            .args(&words[1..])
            .envs(proxy_variables(url))
            .envs(&launch.variables);
        if let Some(window) = situation.window {
            command.env(WINDOW_VARIABLE, window.to_string());
        }
        for name in key_variables() {
            command.env_remove(name);
        }
        // SDKs refuse to start without a key, even for a server that wants none.
        for names in SDK_KEYS {
            let has_key = names.iter().any(|name| std::env::var_os(name).is_some());
            if !has_key && !would_hide_login(names[0], profile, &situation, deployment)? {
                command.env(names[0], PLACEHOLDER_KEY);
            }
        }
        Ok(Self {
            command,
            profile,
            _folder: folder,
        })
    }
}

fn private_folder() -> std::io::Result<TempDir> {
    let folder = TempDir::with_prefix("snaffle-")?;
    snaffle_system::keep_for_owner(folder.path())?;
    Ok(folder)
}

fn as_text((name, value): (OsString, OsString)) -> Option<(String, String)> {
    Some((name.into_string().ok()?, value.into_string().ok()?))
}

/// What the user gives the agent in the way that the profile is about to use.
fn take_own_overlay(overlay: &Overlay, line: &mut AgentCommand) -> anyhow::Result<Value> {
    let in_flag = overlay.flag.as_ref().and_then(|flag| line.take_flag(flag));
    let in_variable = overlay.variable.as_deref().and_then(variable);
    let given = match in_flag.or(in_variable) {
        Some(given) => given,
        None => match overlay
            .defaults
            .iter()
            .find(|path| Path::new(path).is_file())
        {
            Some(path) => path.clone(),
            None => return Ok(Value::Null),
        },
    };
    if given.trim_start().starts_with('{') {
        let place = overlay
            .flag
            .as_ref()
            .or(overlay.variable.as_ref())
            .cloned()
            .unwrap_or_default();
        settings::parse_json(&given).with_context(|| format!("the agent's {place} is not JSON"))
    } else {
        settings::read(Path::new(&given))
    }
}

/// Fills in the model and its window.
async fn ask_server(situation: &mut Situation, line: &AgentCommand, deployment: &Deployment) {
    situation.model = deployment.model_name.clone();
    let name = situation
        .model
        .clone()
        .or(line.asked_model(&situation.settings).name)
        .unwrap_or_default();
    let abilities = deployment.model.abilities(&name, &Default::default()).await;
    situation.window = abilities.window;
    // This server has one model, and answers to any name.
    if situation.model.is_none() && abilities.server == ServerKind::LlamaServer {
        situation.model = abilities.identity.map(|identity| identity.label);
    }
}

fn has_login(
    profile: &LaunchProfile,
    situation: &Situation,
    settings: &Value,
) -> anyhow::Result<bool> {
    let Some(login) = &profile.login else {
        return Ok(false);
    };
    Ok(login.variables.iter().any(|name| variable(name).is_some())
        || login.settings.iter().any(|pointer| {
            settings
                .pointer(pointer)
                .is_some_and(|value| !value.is_null())
        })
        || profile
            .login_files(situation)?
            .iter()
            .any(|path| Path::new(path).is_file()))
}

/// Whether the agent would use a key in this variable in place of its login.
fn would_hide_login(
    key: &str,
    profile: &LaunchProfile,
    situation: &Situation,
    deployment: &Deployment,
) -> anyhow::Result<bool> {
    if !profile.is_fallback() {
        return Ok(
            situation.has_login && profile.login.as_ref().is_some_and(|login| login.key == key)
        );
    }
    // A script may start any agent. But it may also use an SDK, so a login on disk counts only if the server could take it.
    let protocols = &deployment.model.info().protocols;
    for other in LaunchProfile::all() {
        let Some(login) = other.login.as_ref().filter(|login| login.key == key) else {
            continue;
        };
        if login.variables.iter().any(|name| variable(name).is_some()) {
            return Ok(true);
        }
        if protocols
            .iter()
            .any(|protocol| protocol.name() == login.api)
            && has_login(
                other,
                situation,
                &settings::read_all(&other.settings_files(situation)?),
            )?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
