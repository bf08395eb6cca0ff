//! Adding the hooks to a project's settings, and taking them out. All else in the file stays as it is.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, bail};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Map, Value, json};
use snaffle_benchmarks::load_harness;
use snaffle_core::HookProfile;
use snaffle_runner::{Fault, read_text};

use super::Options;
use crate::args::{GlobalArgs, warn_of_missing_grants};
use crate::output;

const MAX_FILE_BYTES: u64 = 16 << 20;
/// Longer than Snaffle's own waits, since an agent lets a call run when its hook times out.
const TIMEOUT_SECONDS: u32 = 120;

pub fn install(options: &Options, global: &GlobalArgs) -> anyhow::Result<()> {
    let profile = options.profile;
    let harness = load_harness(&options.harness)?;
    warn_of_missing_grants(&harness, &options.grants.iter().copied().collect());
    let command = shlex::try_join(options.command_line().iter().map(String::as_str))?;
    let may_guard =
        !options.observe && (harness.guards_calls() || options.harness_folder().is_some());

    let mut file = SettingsFile::read(profile)?;
    file.remove_own_hooks();
    for event in &profile.events {
        let mut hook = json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS});
        match event.as_str() {
            // Only this status blocks a call, and a program that has crashed or is gone gives another.
            "PreToolUse" if may_guard => hook["command"] = format!("{command} || exit 2").into(),
            // The agents allow this one only a moment.
            "SessionEnd" => hook["timeout"] = 1.into(),
            _ => {}
        }
        file.groups_of(event)?.push(json!({"hooks": [hook]}));
    }
    file.write()?;

    let limits = harness.hook_limits();
    if global.json {
        return output::print_json(
            &json!({"file": profile.file, "command": command, "hook_limits": limits}),
        );
    }
    output::note(format!(
        "added Snaffle's hooks to {}. {}",
        profile.file, profile.after_install
    ));
    for limit in limits.iter().filter(|limit| limit.only_observes) {
        output::note(format!(
            "rule {} only observes: {}",
            limit.rule, limit.reason
        ));
    }
    Ok(())
}

pub fn uninstall(profile: &'static HookProfile, global: &GlobalArgs) -> anyhow::Result<()> {
    let mut file = SettingsFile::read(profile)?;
    let removed = file.remove_own_hooks();
    if removed > 0 {
        file.write()?;
    }
    if global.json {
        return output::print_json(&json!({"file": profile.file, "removed": removed}));
    }
    output::note(format!(
        "removed {} from {}",
        output::counted(removed, "hook"),
        profile.file
    ));
    Ok(())
}

struct SettingsFile {
    profile: &'static HookProfile,
    settings: Map<String, Value>,
    indent: String,
}

impl SettingsFile {
    fn read(profile: &'static HookProfile) -> anyhow::Result<Self> {
        let path = Path::new(&profile.file);
        let text = if path.exists() {
            read_text(path, MAX_FILE_BYTES)?
        } else {
            String::new()
        };
        let mut settings = Map::new();
        if !text.trim().is_empty() {
            settings = serde_json::from_str(&text).map_err(|error| {
                Fault::new(format!(
                    "{} is not a JSON object, and was left alone: {error}",
                    profile.file
                ))
                .with_hint("mend it, and try again")
            })?;
        }
        let second_line = text.lines().nth(1).unwrap_or_default();
        let indent = &second_line[..second_line.len() - second_line.trim_start().len()];
        Ok(Self {
            profile,
            settings,
            indent: if indent.is_empty() { "  " } else { indent }.to_owned(),
        })
    }

    fn groups_of(&mut self, event: &str) -> anyhow::Result<&mut Vec<Value>> {
        let file = &self.profile.file;
        let Some(events) = self
            .settings
            .entry("hooks")
            .or_insert(json!({}))
            .as_object_mut()
        else {
            bail!("`hooks` in {file} is not an object, so the file was left alone");
        };
        let groups = events.entry(event).or_insert(json!([])).as_array_mut();
        groups.with_context(|| {
            format!("`hooks.{event}` in {file} is not a list, so the file was left alone")
        })
    }

    /// Says how many there were. A group, an event or a table that held nothing else goes with them.
    fn remove_own_hooks(&mut self) -> usize {
        let agent = self.profile.name;
        let Some(events) = self
            .settings
            .get_mut("hooks")
            .and_then(Value::as_object_mut)
        else {
            return 0;
        };
        let mut removed = 0;
        events.retain(|_, groups| {
            let Some(groups) = groups.as_array_mut().filter(|groups| !groups.is_empty()) else {
                return true;
            };
            groups.retain_mut(|group| {
                let hooks = group.get_mut("hooks").and_then(Value::as_array_mut);
                let Some(hooks) = hooks.filter(|hooks| !hooks.is_empty()) else {
                    return true;
                };
                let before = hooks.len();
                hooks.retain(|hook| !is_own(hook, agent));
                removed += before - hooks.len();
                !hooks.is_empty()
            });
            !groups.is_empty()
        });
        if removed > 0 && events.is_empty() {
            self.settings.shift_remove("hooks");
        }
        removed
    }

    fn write(&self) -> anyhow::Result<()> {
        self.replace_file()
            .with_context(|| format!("cannot write {}", self.profile.file))
    }

    fn replace_file(&self) -> anyhow::Result<()> {
        let named = Path::new(&self.profile.file);
        if self.settings.is_empty() && !named.is_symlink() {
            std::fs::remove_file(named)?;
            // It stays if anything else is in it.
            let _ = named.parent().map(std::fs::remove_dir);
            return Ok(());
        }
        // A link stays a link.
        let path = named.canonicalize().unwrap_or_else(|_| named.to_owned());
        let folder = path.parent().context("it is in no folder")?;
        std::fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        let formatter = PrettyFormatter::with_indent(self.indent.as_bytes());
        self.settings
            .serialize(&mut Serializer::with_formatter(&mut draft, formatter))?;
        draft.write_all(b"\n")?;
        if let Ok(old) = path.metadata() {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.persist(&path)?;
        Ok(())
    }
}

/// Whether it runs `snaffle hook AGENT`, from whichever path.
fn is_own(hook: &Value, agent: &str) -> bool {
    let words = hook["command"]
        .as_str()
        .and_then(shlex::split)
        .unwrap_or_default();
    words
        .windows(3)
        .any(|run| run[0].ends_with("snaffle") && run[1] == "hook" && run[2] == agent)
        || words
            .windows(3)
            .any(|run| run == ["hook", agent, "--no-project-file"])
}
