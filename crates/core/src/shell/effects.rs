//! The files that a command names and changes.

use super::{COMMANDS, Command};
use crate::edits::patched_files;
use crate::file_change::{ChangeKind, FileChange};
use crate::paths;

impl Command {
    pub fn changes(&self) -> Vec<FileChange> {
        let mut changes = self.changes_by_program().unwrap_or_default();
        for output in &self.outputs {
            let kind = if output.appends {
                ChangeKind::Modify
            } else {
                ChangeKind::Overwrite
            };
            changes.push(FileChange::new(&output.path, kind));
        }
        for change in &mut changes {
            change.path = paths::resolve(&self.directory, &change.path);
        }
        changes.retain(|change| !is_stream(&change.path));
        changes
    }

    /// Whether [`changes`](Self::changes) is all that it does to the project's files.
    pub fn changes_only_what_it_names(&self) -> bool {
        if let Some(text) = self.program_text() {
            return !COMMANDS.program_writes.is_match(text)
                && !COMMANDS.program_acts.is_match(text);
        }
        if self.words.is_empty()
            || COMMANDS
                .read_only_programs
                .iter()
                .any(|program| program == self.program())
        {
            return true;
        }
        let line = self.line();
        let is_harmless = || COMMANDS.read_only.is_match(&line) || super::runner_of(self).is_some();
        let is_unpacking = COMMANDS.destination_options.contains_key(self.program());
        (self.changes_by_program().is_some() && !is_unpacking)
            || (is_harmless() && !COMMANDS.rewriting_option.is_match(&line))
    }

    /// The program that an interpreter is given on the command line or in a here-document.
    pub fn program_text(&self) -> Option<&str> {
        if !COMMANDS.interpreter.is_match(self.program()) || self.edits_in_place() {
            return None;
        }
        match self
            .words
            .iter()
            .position(|word| matches!(word.as_str(), "-c" | "-e" | "--eval"))
        {
            Some(1 | 2) if self.words[1].starts_with('-') => self.operands().first().copied(),
            _ if self.operands().is_empty() || self.words[1] == "-" => self.input.as_deref(),
            _ => None,
        }
    }

    /// The file that an interpreter or a shell is given to run.
    pub fn program_file(&self) -> Option<&str> {
        let is_interpreter = COMMANDS.interpreter.is_match(self.program())
            || COMMANDS.shells.iter().any(|shell| shell == self.program());
        if !is_interpreter {
            return self
                .words
                .first()
                .map(String::as_str)
                .filter(|word| word.starts_with("./"));
        }
        let mut options = self
            .arguments()
            .iter()
            .take_while(|word| word.starts_with('-'));
        if options
            .any(|option| matches!(option.as_str(), "-c" | "-e" | "-m" | "-n" | "--check" | "-"))
        {
            return None;
        }
        self.operands().first().copied()
    }

    /// The file that `cat > FILE <<'EOF'` writes, and its text.
    pub fn written_document(&self) -> Option<(String, &str)> {
        let [output] = &self.outputs[..] else {
            return None;
        };
        if self.words != ["cat"] || !self.is_input_exact || output.appends {
            return None;
        }
        let text = self.input.as_deref()?;
        Some((paths::resolve(&self.directory, &output.path), text))
    }

    /// The file from which `patch` or `git apply` reads its patch.
    pub fn patch_file(&self) -> Option<String> {
        let file = match (self.program(), &self.operands()[..]) {
            ("git", ["apply", file]) => *file,
            ("git", ["apply"]) | ("patch", []) => self.input_file.as_deref()?,
            _ => return None,
        };
        Some(paths::resolve(&self.directory, file))
    }

    fn edits_in_place(&self) -> bool {
        match self.program() {
            "sed" | "gsed" => self.has_option('i', "in-place"),
            "perl" | "ruby" => self.arguments().iter().any(|word| {
                word.strip_prefix('-').is_some_and(|rest| {
                    rest.trim_start_matches(['p', 'n', 'l', '0', '7'])
                        .starts_with('i')
                })
            }),
            "awk" | "gawk" => self.arguments().iter().any(|word| word == "inplace"),
            _ => false,
        }
    }

    /// `None` for a program that is not known to write.
    fn changes_by_program(&self) -> Option<Vec<FileChange>> {
        let operands = self.operands();
        let each = |paths: &[&str], kind| {
            paths
                .iter()
                .map(|path| FileChange::new(*path, kind))
                .collect::<Vec<_>>()
        };
        let after_first = operands.get(1..).unwrap_or_default();
        if let Some(text) = self.program_text() {
            return Some(program_text_writes(text));
        }
        if self.edits_in_place() {
            return Some(each(&self.files_after_script(), ChangeKind::Modify));
        }
        Some(match (self.program(), operands.first().copied()) {
            ("rm" | "rmdir" | "unlink" | "shred", _) => each(&operands, ChangeKind::Remove),
            ("mkdir" | "touch", _) => each(&operands, ChangeKind::Touch),
            ("chmod" | "chown" | "chgrp", _) => each(after_first, ChangeKind::Touch),
            ("tee", _) if self.has_option('a', "append") => each(&operands, ChangeKind::Modify),
            ("tee" | "sponge", _) => each(&operands, ChangeKind::Overwrite),
            ("truncate" | "ed" | "ex" | "vi" | "vim", _) => each(&operands, ChangeKind::Modify),
            ("cp" | "install" | "ln" | "rsync", _) => self.copies(&operands, false),
            ("mv", _) => self.copies(&operands, true),
            ("dd", _) => {
                let targets: Vec<&str> = operands
                    .iter()
                    .filter_map(|word| word.strip_prefix("of="))
                    .collect();
                each(&targets, ChangeKind::Overwrite)
            }
            ("git", Some("rm")) => each(after_first, ChangeKind::Remove),
            ("git", Some("mv")) => self.copies(after_first, true),
            ("git", Some("clone")) => {
                each(operands.get(2..).unwrap_or_default(), ChangeKind::Touch)
            }
            ("git", Some("apply"))
                if self.has_option('\0', "check") || self.has_option('\0', "stat") =>
            {
                Vec::new()
            }
            ("git", Some("apply" | "am")) | ("patch" | "apply_patch", _) => self.patches(),
            ("git", _) if COMMANDS.restores_files.is_match(&self.line()) => {
                each(&["*"], ChangeKind::Restore)
            }
            (program, _) => each(
                &self.values_of(COMMANDS.destination_options.get(program)?),
                ChangeKind::Overwrite,
            ),
        })
    }

    fn values_of(&self, options: &[impl AsRef<str>]) -> Vec<&str> {
        let mut values = Vec::new();
        for (place, word) in self.words.iter().enumerate() {
            for option in options.iter().map(AsRef::as_ref) {
                if word == option {
                    values.extend(self.words.get(place + 1).map(String::as_str));
                } else if let Some(value) = word
                    .strip_prefix(option)
                    .and_then(|rest| rest.strip_prefix('='))
                {
                    values.push(value);
                }
            }
        }
        values
    }

    fn files_after_script(&self) -> Vec<&str> {
        let scripts = self.values_of(&["-e", "-f", "--expression"]);
        let mut files = self.operands();
        // BSD's `-i` takes a suffix, which is mostly empty.
        files.retain(|word| !word.is_empty() && *word != "inplace" && !scripts.contains(word));
        if scripts.is_empty() && !files.is_empty() {
            files.remove(0);
        }
        files
    }

    fn copies(&self, operands: &[&str], moves: bool) -> Vec<FileChange> {
        let folder = self
            .values_of(&["-t", "--target-directory"])
            .first()
            .copied();
        let Some(target) = folder.or(operands.last().copied()) else {
            return Vec::new();
        };
        let is_folder = folder.is_some() || operands.len() > 2 || target.ends_with(['/', '.']);
        let mut changes = Vec::new();
        for source in operands.iter().filter(|source| **source != target) {
            let path = if is_folder {
                format!("{target}/{}", paths::file_name(source))
            } else {
                target.to_owned()
            };
            changes.push(FileChange::new(path, ChangeKind::Overwrite));
            if moves {
                changes.push(FileChange::new(*source, ChangeKind::Remove));
            }
        }
        changes
    }

    fn patches(&self) -> Vec<FileChange> {
        let text = self.input.as_ref().or(self.words.last());
        let mut changes = text.map(|text| patched_files(text)).unwrap_or_default();
        if let Some(file) = self.operands().first()
            && self.program() == "patch"
        {
            changes.push(FileChange::new(*file, ChangeKind::Modify));
        }
        if changes.is_empty() {
            // The patch is in a file, so it may touch anything here.
            changes.push(FileChange::new("*", ChangeKind::Modify));
        }
        changes
    }
}

/// The files that a program in Python, JavaScript or the like writes to, as far as its text shows.
fn program_text_writes(text: &str) -> Vec<FileChange> {
    let mut changes = Vec::new();
    for found in COMMANDS.program_writes_to.captures_iter(text) {
        let path = found
            .iter()
            .skip(1)
            .flatten()
            .next()
            .map_or("", |path| path.as_str());
        changes.push(FileChange::new(path, ChangeKind::Modify));
    }
    if COMMANDS.program_writes.find_iter(text).count() > changes.len() {
        // It writes through a variable, which any file name among its strings may have set.
        let is_file_name = |text: &&str| {
            let extension = paths::extension(text);
            text.chars()
                .all(|letter| letter.is_alphanumeric() || "_-./~*".contains(letter))
                && (1..=4).contains(&extension.len())
                && extension.chars().all(|letter| letter.is_ascii_lowercase())
        };
        let pieces: Vec<&str> = text.split(['\'', '"']).collect();
        let strings = pieces.get(1..pieces.len() - 1).unwrap_or_default();
        changes.extend(
            strings
                .iter()
                .copied()
                .filter(is_file_name)
                .map(|path| FileChange::new(path, ChangeKind::Modify)),
        );
    }
    changes
}

fn is_stream(path: &str) -> bool {
    matches!(
        path,
        "-" | "/dev/null" | "/dev/stdout" | "/dev/stderr" | "/dev/tty"
    ) || path.starts_with("/dev/fd/")
}
