//! Keeping the workspace up to date with each result. In doubt, a file is forgotten.

mod activity;
mod nested;

pub(crate) use self::activity::Activity;
use crate::edits::{Patch, Replacement};
use crate::file_change::{ChangeKind, FileChange};
use crate::profile::{self, Meaning, Profile, Rewriting, ToolRole, ToolUse};
use crate::shell::TESTS;
use crate::shell::{COMMANDS, Command, Script};
use crate::workspace::reading::{self, Extent, Shown};
use crate::workspace::{EditPlace, GAP, KnownFile, Workspace};
use crate::{Call, paths};

/// A call's result.
#[derive(Clone, Copy)]
struct ToolResult<'r> {
    text: &'r str,
    failed: bool,
    exchange: usize,
}

impl Workspace {
    pub fn follow(
        &mut self,
        profile: &Profile,
        call: &Call,
        result: &str,
        failed: bool,
        exchange: usize,
    ) {
        let outcome = ToolResult {
            text: result,
            failed,
            exchange,
        };
        let Some(used) = profile.use_of(call) else {
            if self.has_current_files() && !profile::only_looks(&call.name) {
                self.forget_all();
            }
            return;
        };
        let Some(activity) = Activity::of(profile, call, "") else {
            if !failed || used.role == ToolRole::Run {
                self.forget_all();
            }
            return;
        };
        match used.role {
            ToolRole::Delegate => self.forget_all(),
            ToolRole::Read => self.follow_read(&used, outcome),
            ToolRole::Run => self.follow_run(profile, &activity, outcome),
            _ if failed => self.follow_failure(profile, &used, &activity),
            _ => self.follow_change(profile, &used, &activity, outcome),
        }
    }

    fn see(&mut self, path: &str, shown: &Shown) {
        let file = KnownFile::after_seeing(self.current(path), shown);
        self.keep(path, file);
    }

    fn follow_read(&mut self, used: &ToolUse, outcome: ToolResult) {
        let Some(path) = used.text(Meaning::Path) else {
            return;
        };
        // A lone line with no break is a message, such as that the file is as it was.
        if outcome.failed || !outcome.text.contains('\n') {
            return;
        }
        let extent = match used.value(Meaning::LineCount).map(|count| count.as_u64()) {
            _ if used.has_arguments_beyond(&[Meaning::Path, Meaning::LineCount]) => Extent::Part,
            None => Extent::All,
            Some(count) => Extent::Top(count.unwrap_or(0) as usize),
        };
        match reading::read(path, outcome.text, extent) {
            Some(shown) => self.see(path, &shown),
            None => self.forget(path),
        }
    }

    /// An edit that should have applied, and did not, shows that the file is not as it seems.
    fn follow_failure(&mut self, profile: &Profile, used: &ToolUse, activity: &Activity) {
        let should_have_applied = !self.after_change(profile, used).is_empty();
        if should_have_applied || activity.changes.len() > 1 {
            for change in &activity.changes {
                self.forget(&change.path);
            }
        }
    }

    fn follow_change(
        &mut self,
        profile: &Profile,
        used: &ToolUse,
        activity: &Activity,
        outcome: ToolResult,
    ) {
        let changed = self.after_change(profile, used);
        // An edit of a file that may have changed unseen gives a better guess at it, and no certainty.
        let is_guess = used.role == ToolRole::Edit
            && used
                .text(Meaning::Path)
                .is_some_and(|path| self.current(path).is_none());
        for change in &activity.changes {
            self.forget(&change.path);
            if self.needs_testing(change, false) {
                self.last_edit = Some(EditPlace {
                    exchange: outcome.exchange,
                    commands: 0,
                });
            }
        }
        for (path, file) in changed {
            self.keep(&path, file);
            if is_guess || may_be_rewritten(profile, used) {
                self.forget(&path);
            }
        }
        if let Some(path) = used.text(Meaning::Path)
            && outcome.text.contains("cat -n")
            && let Some(snippet) = reading::numbered(outcome.text, Extent::Part)
        {
            self.see(path, &snippet);
        }
    }

    /// The files whose text after an edit, a write or a patch can be told.
    fn after_change(&self, profile: &Profile, used: &ToolUse) -> Vec<(String, KnownFile)> {
        let path = used.text(Meaning::Path);
        let file = match (used.role, path) {
            (ToolRole::Patch, _) => {
                let patch = used
                    .text(Meaning::Patch)
                    .and_then(|text| Patch::read(text, path));
                return patch
                    .map(|patch| patch.outcomes(self, ""))
                    .unwrap_or_default();
            }
            (ToolRole::Write, _)
                if !used.has_arguments_beyond(&[Meaning::Path, Meaning::Content]) =>
            {
                used.text(Meaning::Content).map(KnownFile::whole)
            }
            (ToolRole::Edit, Some(path)) => self
                .last_seen(path)
                .and_then(|file| after_edit(profile, used, file)),
            _ => None,
        };
        path.map(str::to_owned).zip(file).into_iter().collect()
    }

    fn follow_run(&mut self, profile: &Profile, activity: &Activity, outcome: ToolResult) {
        let Some(script) = &activity.script else {
            return;
        };
        for (place, command) in script.commands.iter().enumerate() {
            let is_undone = outcome.failed && place + 1 == script.commands.len();
            self.follow_command(
                command,
                is_undone,
                EditPlace {
                    exchange: outcome.exchange,
                    commands: place + 1,
                },
                outcome,
            );
        }
        if let Some(output) = profile.exact_output(outcome.text)
            && !outcome.failed
        {
            self.see_output(script, output);
        }
        if self.root.is_none()
            && self.shell_directory.is_empty()
            && matches!(&script.commands[..], [only] if only.words == ["pwd"] && only.directory == ".")
        {
            let printed = outcome
                .text
                .lines()
                .map(str::trim)
                .find(|line| paths::is_absolute(line));
            self.root = printed.map(|folder| paths::resolve("", folder));
        }
        if !profile.shell_may_keep_directory() || outcome.text.contains("cwd was reset") {
            self.shell_directory.clear();
        } else if script
            .commands
            .iter()
            .any(|command| matches!(command.program(), "cd" | "pushd"))
        {
            self.shell_directory = crate::shorten(
                &paths::resolve(&self.shell_directory, &script.directory),
                500,
            );
        }
    }

    /// Follows a command that has yet to run, as if it will succeed.
    fn anticipate(&mut self, command: &Command) {
        let outcome = ToolResult {
            text: "",
            failed: false,
            exchange: 0,
        };
        self.follow_command(
            command,
            false,
            EditPlace {
                exchange: 0,
                commands: 0,
            },
            outcome,
        );
    }

    fn follow_command(
        &mut self,
        command: &Command,
        has_failed: bool,
        place: EditPlace,
        outcome: ToolResult,
    ) {
        let patch = if command.program() == "apply_patch" && !outcome.failed {
            command.input.as_deref()
        } else {
            None
        };
        let patched = patch
            .and_then(|text| Patch::read(text, None))
            .map(|patch| patch.outcomes(self, &command.directory));
        if self.has_current_files()
            && !command.changes_only_what_it_names()
            && !self.runs_harmless_program(command)
        {
            self.forget_all();
        }
        for change in command.changes() {
            self.forget(&change.path);
            // These spoil an earlier pass, but alone they do not make a question into a change.
            let is_doubtful = has_failed || change.kind == ChangeKind::Restore;
            let is_by_shell = command.program() != "apply_patch";
            if self.needs_testing(&change, is_by_shell)
                && (!is_doubtful || self.last_edit.is_some())
            {
                self.last_edit = Some(place);
            }
        }
        for (path, file) in patched.unwrap_or_default() {
            self.keep(&path, file);
        }
        if let Some((path, text)) = command.written_document()
            && !outcome.failed
            && (self.shell_directory.is_empty() || paths::is_absolute(&path))
        {
            self.keep(&path, KnownFile::whole(text));
        }
    }

    /// Whether it runs a file that is known, and that neither writes nor starts anything.
    fn runs_harmless_program(&self, command: &Command) -> bool {
        if !COMMANDS.interpreter.is_match(command.program()) {
            return false;
        }
        let Some(name) = command.program_file() else {
            return false;
        };
        let Some(file) = self.current(&paths::resolve(&command.directory, name)) else {
            return false;
        };
        file.is_whole
            && !COMMANDS.program_writes.is_match(&file.text)
            && !COMMANDS.program_acts.is_match(&file.text)
    }

    /// Learns from `cat FILE`, `sed -n 10,20p FILE` and `nl -ba FILE`, alone on their line.
    fn see_output(&mut self, script: &Script, output: &str) {
        let commands: Vec<&Command> = script
            .commands
            .iter()
            .filter(|command| command.program() != "cd")
            .collect();
        if commands
            .iter()
            .any(|command| !command.outputs.is_empty() || command.is_status_lost)
        {
            return;
        }
        let words: Vec<Vec<&str>> = commands
            .iter()
            .map(|one| one.words.iter().map(String::as_str).collect())
            .collect();
        let words: Vec<&[&str]> = words.iter().map(Vec::as_slice).collect();
        let (name, shown) = match words[..] {
            [["cat", name]] => (*name, Some(reading::plain(output, Extent::All))),
            [["cat", "-n", name] | ["nl", "-ba", name]] => {
                (*name, reading::numbered(output, Extent::All))
            }
            [["cat", "-n", name] | ["nl", "-ba", name], ["sed", "-n", _]] => {
                (*name, reading::numbered(output, Extent::Part))
            }
            [["sed", "-n", range, name]] => (*name, printed_range(range, output)),
            _ => return,
        };
        let path = paths::resolve(&commands[0].directory, name);
        if let Some(shown) = if !paths::has_wildcard(&path) && !paths::is_unknown(&path) {
            shown
        } else {
            None
        } {
            self.see(&path, &shown);
        }
    }

    fn needs_testing(&self, change: &FileChange, is_by_shell: bool) -> bool {
        let path = self.relative(&change.path);
        // With no folder known, the project itself may lie among the temporary files.
        let is_scratch =
            paths::is_temporary(&path) && (self.root.is_some() || path.matches('/').count() == 2);
        if is_scratch || change.kind == ChangeKind::Touch {
            return false;
        }
        if is_by_shell {
            // What is removed after the tests is nearly always the agent's own script.
            return change.kind != ChangeKind::Remove
                && (TESTS.source.is_match(&path) || paths::is_unknown(&path));
        }
        TESTS.source.is_match(&path) || !TESTS.prose.is_match(&path)
    }
}

fn printed_range<'r>(range: &str, output: &'r str) -> Option<Shown<'r>> {
    let (first, last) = range.strip_suffix('p')?.split_once(',')?;
    let first = first.parse::<u16>().ok()?;
    let last = last.parse().ok()?;
    let mut shown = reading::plain(
        output,
        if first == 1 {
            Extent::Top(last)
        } else {
            Extent::Part
        },
    );
    if !shown.lines.contains(&GAP) {
        shown.first_line = Some(first.into());
    }
    Some(shown)
}

fn after_edit(profile: &Profile, used: &ToolUse, file: &KnownFile) -> Option<KnownFile> {
    let mut edited = file.clone();
    for replacement in Replacement::all_of(used)? {
        if profile.edits_apply_together() {
            replacement.applied_to(file)?;
        }
        edited = replacement.applied_to(&edited)?;
    }
    Some(edited)
}

fn may_be_rewritten(profile: &Profile, used: &ToolUse) -> bool {
    let has_end_blanks = |text: &str| text.lines().any(|line| line.ends_with([' ', '\t']));
    match profile.rewrites_edits() {
        Rewriting::Nothing => false,
        Rewriting::Anything => true,
        Rewriting::Blanks => {
            let replacements = Replacement::all_of(used).unwrap_or_default();
            used.text(Meaning::Content).is_some_and(has_end_blanks)
                || replacements
                    .iter()
                    .any(|one| one.new.is_empty() || has_end_blanks(&one.new))
        }
    }
}
