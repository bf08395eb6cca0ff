use schemars::JsonSchema;
use serde::Deserialize;

use super::{Narrowing, Realize, Verdict, veto};
use crate::edits::{Action, Patch, Replacement, find_placeholder};
use crate::facts::Context;
use crate::following::Activity;
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::profile::{Meaning, ToolRole, ToolUse};
use crate::workspace::Workspace;
use crate::{Call, paths};

/// Asks again when a write, an edit or a patch would replace code by a placeholder such as `// ... rest unchanged`.
/// A new file is left alone, and so is a text that loses no lines.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlaceholderCheck {}

impl Mechanism for PlaceholderCheck {
    const NAME: &str = "placeholder_check";
    const EXAMPLE: &str = "";

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for PlaceholderCheck {
    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        let Some(used) = context.facts.profile.use_of(call) else {
            return Ok(None);
        };
        let Some(line) = placeholder_in(context, &used) else {
            return Ok(None);
        };
        let reason = format!(
            "The line `{line}` would be written as it is, and the code that it stands for would be lost. Write that code \
             out in full, or edit only the lines that change."
        );
        veto(reason, Narrowing::Anything)
    }
}

fn placeholder_in(context: &Context, used: &ToolUse) -> Option<String> {
    let workspace = &context.facts.workspace;
    match used.role {
        ToolRole::Write if !used.has_arguments_beyond(&[Meaning::Path, Meaning::Content]) => {
            in_write(
                workspace,
                used.text(Meaning::Path)?,
                used.text(Meaning::Content)?,
            )
        }
        ToolRole::Edit => Replacement::all_of(used)?
            .iter()
            .find_map(|one| find_placeholder(&one.old, &one.new).map(str::to_owned)),
        ToolRole::Patch => in_patch(
            workspace,
            "",
            &Patch::read(used.text(Meaning::Patch)?, used.text(Meaning::Path))?,
        ),
        ToolRole::Run if used.command()?.contains("<<") => {
            Activity::of(&context.facts.profile, used.call, "")?
                .script?
                .commands
                .iter()
                .find_map(|command| {
                    let input = command.input.as_deref()?;
                    match (command.program(), &command.outputs[..]) {
                        ("apply_patch", _) => {
                            in_patch(workspace, &command.directory, &Patch::read(input, None)?)
                        }
                        ("cat", [output]) if !output.appends => in_write(
                            workspace,
                            &paths::resolve(&command.directory, &output.path),
                            input,
                        ),
                        _ => None,
                    }
                })
        }
        _ => None,
    }
}

fn in_write(workspace: &Workspace, path: &str, content: &str) -> Option<String> {
    find_placeholder(&workspace.last_seen(path)?.text, content).map(str::to_owned)
}

fn in_patch(workspace: &Workspace, directory: &str, patch: &Patch) -> Option<String> {
    patch.sections.iter().find_map(|section| {
        if section.action == Action::Add {
            return in_write(
                workspace,
                &paths::resolve(directory, &section.path),
                &section.content(),
            );
        }
        section.hunks.iter().find_map(|hunk| {
            find_placeholder(&hunk.old_text(), &hunk.new_text()).map(str::to_owned)
        })
    })
}
