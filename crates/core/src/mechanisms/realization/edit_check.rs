use schemars::JsonSchema;
use serde::Deserialize;

use super::{Narrowing, Phase, Realize, Verdict, veto};
use crate::Call;
use crate::edits::{Finding, Form, Patch, Replacement, check_patch, find_patch, here_document};
use crate::facts::Context;
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::profile::{Meaning, Profile, ToolRole, ToolUse};
use crate::workspace::Workspace;

const MAX_EDITS_IN_CALL: usize = 100;

/// Checks an edit or a patch against what the conversation shows of its file. If the old text has one reading (other
/// blanks, copied line numbers, escapes, a slip in the context), it is mended and the new text is indented to match.
/// An edit that is sure to fail is held back, and the model is shown the true lines. See [Edits](edits.md).
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct EditCheck {
    /// Hold back an edit that is sure to fail. If false, it goes on for the tool to reject.
    refuse: bool,
}

impl Default for EditCheck {
    fn default() -> Self {
        Self { refuse: true }
    }
}

impl Mechanism for EditCheck {
    const NAME: &str = "edit_check";
    const EXAMPLE: &str = "";

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for EditCheck {
    fn phase(&self) -> Phase {
        Phase::Rewrite
    }

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        let profile = &context.facts.profile;
        let Some(used) = profile.use_of(call) else {
            return Ok(None);
        };
        let workspace = || context.workspace_before(call);
        let finding = match used.role {
            ToolRole::Edit => check_edit(profile, &used, &workspace()),
            ToolRole::Patch => check_patch_call(&used, &workspace()),
            ToolRole::Run if profile.shell_applies_patches() => check_command(&used, &workspace()),
            _ => None,
        };
        match finding {
            Some(Finding::Mended(mended)) if mended.arguments != call.arguments => {
                Ok(Some(Verdict::Repair(mended)))
            }
            Some(Finding::Doomed(reason)) if self.refuse => veto(reason, Narrowing::Anything),
            _ => Ok(None),
        }
    }
}

fn check_edit(profile: &Profile, used: &ToolUse, workspace: &Workspace) -> Option<Finding<Call>> {
    let path = used.text(Meaning::Path)?;
    let mut replacements =
        Replacement::all_of(used).filter(|all| all.len() <= MAX_EDITS_IN_CALL)?;
    let is_one_of_several = replacements.len() > 1;
    let mut file = workspace.current(path).cloned();
    for (place, replacement) in replacements.iter_mut().enumerate() {
        if is_one_of_several && replacement.old == replacement.new {
            continue;
        }
        match replacement.check(path, file.as_ref(), !profile.is_of_known_agent()) {
            Finding::Leave => {}
            Finding::Mended(mended) => *replacement = mended,
            Finding::Doomed(reason) if is_one_of_several => {
                return Some(Finding::Doomed(format!("Edit {}: {reason}", place + 1)));
            }
            Finding::Doomed(reason) => return Some(Finding::Doomed(reason)),
        }
        if is_one_of_several && !profile.edits_apply_together() {
            file = file.and_then(|file| replacement.applied_to(&file));
        }
    }
    Replacement::written_into(&replacements, used).map(Finding::Mended)
}

fn check_patch_call(used: &ToolUse, workspace: &Workspace) -> Option<Finding<Call>> {
    if used.has_arguments_beyond(&[Meaning::Path, Meaning::Patch]) {
        return None;
    }
    let text = used.text(Meaning::Patch)?;
    let patch = Patch::read(text, used.text(Meaning::Path))?;
    let mended = match check_patch(&patch, workspace, "") {
        Finding::Leave => return None,
        Finding::Doomed(reason) => return Some(Finding::Doomed(reason)),
        Finding::Mended(mended) => mended,
    };
    let written = match (patch.form, &mended.sections[..]) {
        (Form::Envelope, _) => mended.in_envelope(),
        (Form::Bare, [section]) => section.hunks_text(),
        (Form::Unified, [section]) => {
            format!("{}\n{}", text.split_once("\n@@")?.0, section.hunks_text())
        }
        _ => return None,
    };
    used.with(Meaning::Patch, written).map(Finding::Mended)
}

fn check_command(used: &ToolUse, workspace: &Workspace) -> Option<Finding<Call>> {
    let line = used
        .text(Meaning::Command)
        .filter(|line| line.trim_start().starts_with("apply_patch"))?;
    match check_patch(
        &find_patch(line)?.patch,
        workspace,
        used.text(Meaning::Directory).unwrap_or_default(),
    ) {
        Finding::Leave => None,
        Finding::Doomed(reason) => Some(Finding::Doomed(reason)),
        Finding::Mended(mended) => used
            .with(Meaning::Command, here_document(&mended.in_envelope()))
            .map(Finding::Mended),
    }
}
