//! What the guards for coding agents share: reading a call, and refusing one that cannot be read.

use super::{Narrowing, Realize, Verdict, veto};
use crate::facts::{Context, Facts};
use crate::following::Activity;
use crate::mechanisms::Answer;
use crate::shell::{COMMANDS, Command, Joint, readable};
use crate::workspace::Workspace;
use crate::{Call, paths};

pub(super) trait ProjectPolicy: Send + Sync {
    /// Why the call may not run.
    fn objection(
        &self,
        facts: &Facts,
        workspace: &Workspace,
        activity: &Activity,
    ) -> Option<String>;
}

pub(super) struct ProjectGuard<P>(pub P);

impl<P: ProjectPolicy> Realize for ProjectGuard<P> {
    fn is_policy(&self) -> bool {
        true
    }

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        let refuse = |reason| veto(reason, Narrowing::Anything);
        let workspace = context.workspace_before(call);
        // Whether the shell has kept the folder that it last went to is not certain, so the call must do in both.
        let mut directories = vec!["", &workspace.shell_directory];
        directories.dedup();
        for directory in directories {
            let Some(mut activity) = Activity::of(&context.facts.profile, call, directory) else {
                return refuse(format!(
                    "This {} call could not be checked. Give its path or command as a plain string, with every quote closed.",
                    call.name
                ));
            };
            activity.look_into_patch_files(&workspace);
            let commands = activity
                .script
                .as_ref()
                .map_or(&[][..], |script| &script.commands);
            if let Some(reason) = hidden_program(commands)
                .or_else(|| self.0.objection(context.facts, &workspace, &activity))
            {
                return refuse(reason);
            }
        }
        Ok(None)
    }
}

/// Why what would run cannot be told from the command line, if that is so.
fn hidden_program(commands: &[Command]) -> Option<String> {
    for (place, command) in commands.iter().enumerate() {
        let is_fed = place > 0 && commands[place - 1].joint == Joint::Pipe;
        let is_shell = COMMANDS
            .shells
            .iter()
            .any(|shell| shell == command.program());
        let runs_output = command
            .operands()
            .first()
            .is_some_and(|file| paths::is_unknown(file) && file.ends_with("()"));
        let runs_input = is_fed && (command.operands().is_empty() || command.has_option('s', ""));
        if paths::is_unknown(command.program()) || (is_shell && (runs_input || runs_output)) {
            return Some(format!(
                "What `{}` would run could not be checked. Write the command out.",
                readable(&command.line())
            ));
        }
    }
    None
}
