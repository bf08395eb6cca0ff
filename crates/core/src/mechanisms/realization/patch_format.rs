use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Phase, Realize, Verdict};
use crate::edits::{Action, Form, Patch, find_patch, here_document};
use crate::facts::{Context, Facts};
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::profile::{Meaning, ToolRole};
use crate::{Call, Reply, paths};

/// Mends the envelope of a patch for `apply_patch`: its first and last lines, missing marks, a unified diff's headers,
/// and a code fence, JSON or here-document around it. A patch that was sent through the shell, as a file's content, or
/// to a patch tool that the agent lacks goes to the tool that can apply it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PatchFormat {}

impl Mechanism for PatchFormat {
    const NAME: &str = "patch_format";
    const EXAMPLE: &str = "";

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for PatchFormat {
    fn phase(&self) -> Phase {
        Phase::Sort
    }

    fn mend_calls(&self, context: &Context, reply: &Reply) -> Option<Reply> {
        // A patch that was cut off must not be given an end.
        if reply.cut_off {
            return None;
        }
        let mended: Vec<Option<Vec<Call>>> = reply
            .calls
            .iter()
            .map(|call| mend(context.facts, call))
            .collect();
        if mended.iter().all(Option::is_none) {
            return None;
        }
        let calls = mended
            .into_iter()
            .zip(&reply.calls)
            .flat_map(|(mended, call)| mended.unwrap_or_else(|| vec![call.clone()]));
        Some(Reply {
            calls: calls.collect(),
            ..reply.clone()
        })
    }

    fn judge_text(&self, context: &Context, reply: &Reply) -> Answer<Verdict<Reply>> {
        if !reply.text.contains("*** Begin Patch")
            || reply.cut_off
            || find_patch(&reply.text).is_none()
        {
            return Ok(None);
        }
        Ok(envelope_tool(context.facts).map(|tool| {
            let reason = format!(
                "A patch in your reply changes nothing. To apply it, call {}.",
                tool.name
            );
            Verdict::GoOn {
                reason,
                stand_in: None,
            }
        }))
    }
}

struct EnvelopeTool<'f> {
    name: &'f str,
    argument: &'f str,
}

/// The offered tool that takes Codex's envelope. Another tool of the same name may want a unified diff.
fn envelope_tool(facts: &Facts) -> Option<EnvelopeTool<'_>> {
    let (name, shape) = facts.profile.only_tool(ToolRole::Patch, Meaning::Patch)?;
    let tool = facts.tool(name)?;
    let argument = shape.argument(Meaning::Patch)?;
    let is_codexs =
        name.ends_with("apply_patch") && (argument == "input" || facts.profile.is_of_known_agent());
    let says_so = || {
        tool.description.contains("Begin Patch")
            || tool.parameters.to_string().contains("Begin Patch")
    };
    (shape.argument(Meaning::Path).is_none() && (is_codexs || says_so()))
        .then_some(EnvelopeTool { name, argument })
}

/// The calls to make in place of one that carries a patch.
fn mend(facts: &Facts, call: &Call) -> Option<Vec<Call>> {
    let used = facts.profile.use_of(call);
    let role = used.as_ref().map(|used| used.role);
    let is_for_missing_tool =
        facts.tool(&call.name).is_none() && ToolRole::Patch.is_usual_name(&call.name);
    if !is_for_missing_tool
        && role.is_none_or(|role| matches!(role, ToolRole::Read | ToolRole::Delegate))
    {
        return None;
    }
    let own_tool = envelope_tool(facts).filter(|tool| tool.name == call.name);
    if own_tool.is_some() || is_for_missing_tool {
        let given = own_tool.and_then(|tool| call.argument(tool.argument)?.as_str());
        let found = find_patch(&given.map_or_else(|| call.arguments_text(), str::to_owned))?;
        let is_sound = given.is_some() && !found.was_wrapped;
        let patch = tidied(facts, found.patch, is_sound)?;
        return deliver(facts, call, &patch);
    }
    let used = used?;
    match used.role {
        ToolRole::Run => {
            let line = used.command()?;
            let found = find_patch(&line)
                .filter(|found| found.was_wrapped || found.patch.form == Form::Envelope)?;
            let is_applied =
                line.trim_start().starts_with("apply_patch") || line.contains("| apply_patch");
            if facts.profile.shell_applies_patches() {
                let is_sound = is_applied
                    && (line.contains("<<") || !used.value(Meaning::Command)?.is_string());
                let patch = tidied(facts, found.patch, is_sound)?;
                let line = here_document(&patch.in_envelope());
                let is_list = used.value(Meaning::Command)?.is_array();
                return Some(vec![used.with(
                    Meaning::Command,
                    if is_list {
                        json!(["bash", "-lc", line])
                    } else {
                        json!(line)
                    },
                )?]);
            }
            // With no tool for patches, the shell may have a program of that name. Its folder would be lost, too.
            if (is_applied && envelope_tool(facts).is_none())
                || used.value(Meaning::Directory).is_some()
            {
                return None;
            }
            deliver(facts, call, &tidied(facts, found.patch, false)?)
        }
        ToolRole::Write | ToolRole::Edit => {
            let text = used
                .text(Meaning::Content)
                .or(used.text(Meaning::NewText))?;
            let found = find_patch(text).filter(|found| found.patch.form == Form::Envelope)?;
            // A file that is meant to hold a patch is not itself among the patched.
            let name = paths::file_name(used.text(Meaning::Path)?);
            if !found
                .patch
                .sections
                .iter()
                .any(|section| paths::file_name(&section.path) == name)
            {
                return None;
            }
            deliver(facts, call, &tidied(facts, found.patch, false)?)
        }
        _ => None,
    }
}

/// The patch as an envelope's grammar wants it. `None` if it is so already and `is_well_sent`.
fn tidied(facts: &Facts, mut patch: Patch, is_well_sent: bool) -> Option<Patch> {
    let mut is_sound = is_well_sent && !patch.is_malformed;
    for section in &mut patch.sections {
        // Where the file is known, `edit_check` first uses line numbers to tell like places apart.
        let is_known = facts
            .workspace
            .current(&section.path)
            .is_some_and(|file| file.is_whole);
        for hunk in &mut section.hunks {
            if hunk.has_line_numbers() && !(is_known && is_sound) {
                hunk.header = Some(String::new());
                is_sound = false;
            }
        }
    }
    (!is_sound).then_some(patch)
}

/// Calls of the agent's own tools that apply the patch.
fn deliver(facts: &Facts, call: &Call, patch: &Patch) -> Option<Vec<Call>> {
    if let Some(tool) = envelope_tool(facts) {
        return Some(vec![Call::new(
            &call.id,
            tool.name,
            json!({tool.argument: patch.in_envelope()}),
        )]);
    }
    let call_of =
        |role, values: &[(Meaning, String)]| facts.profile.call_of(&call.id, role, values);
    if facts.profile.shell_applies_patches() {
        return Some(vec![call_of(
            ToolRole::Run,
            &[(Meaning::Command, here_document(&patch.in_envelope()))],
        )?]);
    }
    let mut calls = Vec::new();
    for section in &patch.sections {
        let path = (
            Meaning::Path,
            paths::resolve(
                facts.workspace.root.as_deref().unwrap_or_default(),
                &section.path,
            ),
        );
        match section.action {
            Action::Add => calls.push(call_of(
                ToolRole::Write,
                &[(Meaning::Content, section.content()), path],
            )?),
            Action::Update if section.moved_to.is_none() => {
                for hunk in section.hunks.iter().filter(|hunk| !hunk.changes_nothing()) {
                    if hunk.old_lines().is_empty() {
                        return None;
                    }
                    let texts = [
                        (Meaning::OldText, hunk.old_text()),
                        (Meaning::NewText, hunk.new_text()),
                        path.clone(),
                    ];
                    calls.push(call_of(ToolRole::Edit, &texts)?);
                }
            }
            _ => return None,
        }
    }
    for (place, further) in calls.iter_mut().enumerate().skip(1) {
        further.id = facts.call_id(&format!("{} {place}", call.id));
    }
    (!calls.is_empty()).then_some(calls)
}
