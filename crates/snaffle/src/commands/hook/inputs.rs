//! What each event is to a session.

use serde_json::Value;
use snaffle_core::{Arguments, Call, HookAnswer, HookProfile, HookedSession};

use super::codex_log::{LogTail, WORKDIR};
use super::event::{HookEvent, Kind, ToolUse};
use super::results;

/// What both agents' events call their shell.
const SHELL: &str = "Bash";
const NO_RESULT: &str =
    "The call gave no result: it was declined or interrupted, or it is still running.";
/// Stands for a last reply that the event leaves out, which is no sign that it was empty.
const UNSEEN_WORDS: &str = "(The reply was not shown to the hooks.)";

pub fn feed(session: &mut HookedSession, profile: &HookProfile, event: &HookEvent) -> HookAnswer {
    let needs_log = profile.results_are_in_log
        && (event.tool.tool_name == SHELL || !session.running().is_empty());
    let log_path = if needs_log {
        event.transcript_path.as_deref()
    } else {
        None
    };
    let log = LogTail::read(log_path);
    // An event for which the agent takes no text would lose the notes on these results.
    if event.kind != Kind::SessionStart {
        for call in session
            .running()
            .iter()
            .filter(|call| Some(&call.id) != event.tool.tool_use_id.as_ref())
        {
            if let Some((text, is_error)) = log.find(&call.id).outcome() {
                session.result(&call.id, &text, is_error);
            }
        }
    }
    match event.kind {
        Kind::SessionStart if event.source == "compact" => session.remind(),
        Kind::UserPromptSubmit => {
            let prompt = event.prompt.as_deref().unwrap_or_default();
            // A notice must not pass for the user's consent, or start a runbook afresh.
            if !profile
                .not_from_user
                .iter()
                .any(|opening| prompt.starts_with(opening))
            {
                give_up_running_calls(session);
                session.prompt(prompt);
            }
        }
        Kind::PreToolUse => return judge_call(session, &event.tool, &log),
        Kind::PostToolUse => take_response(session, &event.tool, &log),
        Kind::PostToolUseFailure => {
            let id = id_of_finished(session, &event.tool);
            session.result(&id, &results::as_text("", &event.tool.error), true);
        }
        Kind::PostToolBatch => {
            for tool in &event.tool_calls {
                // A call that has run has had its result already. One that was judged and is still open did not run.
                let was_judged = tool
                    .tool_use_id
                    .as_ref()
                    .is_some_and(|id| session.has_seen(id));
                let text = results::as_text(&tool.tool_name, &tool.tool_response);
                let id = id_of_finished(session, tool);
                session.result(
                    &id,
                    &text,
                    was_judged || text.starts_with("<tool_use_error>"),
                );
            }
        }
        Kind::Stop | Kind::SubagentStop => {
            give_up_running_calls(session);
            session.finish(
                event
                    .last_assistant_message
                    .as_deref()
                    .unwrap_or(UNSEEN_WORDS),
            );
        }
        _ => {}
    }
    session.take_answer()
}

fn judge_call(session: &mut HookedSession, tool: &ToolUse, log: &LogTail) -> HookAnswer {
    let id = tool
        .tool_use_id
        .clone()
        .unwrap_or_else(|| made_up_id(session));
    let mut call = tool.call(&id);
    if shell_around(session, tool).is_some() {
        session.inner_call(&call);
        return session.take_answer();
    }
    // Without its folder, a command's paths would be taken for other files.
    let workdir = if tool.tool_name == SHELL {
        log.find(&id).workdir
    } else {
        None
    };
    if let (Some(workdir), Arguments::Parsed(Value::Object(arguments))) =
        (&workdir, &mut call.arguments)
    {
        arguments.insert(WORKDIR.into(), workdir.as_str().into());
    }
    session.call(&call);
    let mut answer = session.take_answer();
    if let (Some(_), Some(Value::Object(arguments))) = (workdir, &mut answer.arguments) {
        arguments.shift_remove(WORKDIR);
    }
    answer
}

/// Codex shows a patch that comes through its shell twice: as the command, and then as a patch inside that.
/// This gives the command's id.
fn shell_around(session: &HookedSession, tool: &ToolUse) -> Option<String> {
    if tool.tool_name != "apply_patch" {
        return None;
    }
    let parent = tool.parent_tool_use_id.as_ref()?;
    let is_shell = |call: &Call| call.argument("cmd").or(call.argument("command")).is_some();
    session
        .running()
        .into_iter()
        .find(|call| call.id == *parent && is_shell(call))
        .map(|call| call.id)
}

fn take_response(session: &mut HookedSession, tool: &ToolUse, log: &LogTail) {
    let id = shell_around(session, tool).unwrap_or_else(|| id_of_finished(session, tool));
    let mut text = results::as_text(&tool.tool_name, &tool.tool_response);
    let mut is_error = results::is_error(&tool.tool_response);
    if tool.tool_name == SHELL {
        let logged = log.find(&id);
        match logged.exit_status {
            Some(status) => {
                text = results::with_exit_status(status, &text);
                is_error = status != 0;
            }
            // The status is logged with the result, so the next event finds it.
            None if logged.is_logged => return,
            None => {}
        }
    }
    session.result(&id, &text, is_error);
}

/// The id under which the session knows a call that is over. A call that it has not seen is made known.
fn id_of_finished(session: &mut HookedSession, tool: &ToolUse) -> String {
    let oldest_running = || session.running().first().map(|call| call.id.clone());
    let id = tool
        .tool_use_id
        .clone()
        .or_else(oldest_running)
        .unwrap_or_else(|| made_up_id(session));
    if !session.has_seen(&id) {
        session.missed_call(&tool.call(&id));
    }
    id
}

fn made_up_id(session: &HookedSession) -> String {
    format!("call{:05}", session.steps())
}

fn give_up_running_calls(session: &mut HookedSession) {
    for call in session.running() {
        session.result(&call.id, NO_RESULT, true);
    }
}
