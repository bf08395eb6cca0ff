//! Reading and writing patches: Codex's envelope, unified diffs, and bare hunks for a file that is named apart.

use super::hunk::{Hunk, Line, Mark, places};
use crate::file_change::{ChangeKind, FileChange};
use crate::paths;
use crate::workspace::{KnownFile, Workspace};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// Between `*** Begin Patch` and `*** End Patch`.
    Envelope,
    /// With `---` and `+++` lines.
    Unified,
    Bare,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    Add,
    Update,
    Delete,
}

#[derive(Clone)]
pub(crate) struct Section {
    pub action: Action,
    pub path: String,
    pub moved_to: Option<String>,
    pub hunks: Vec<Hunk>,
    /// Some line of a hunk lacked its mark.
    pub has_unmarked_lines: bool,
}

#[derive(Clone)]
pub(crate) struct Patch {
    pub form: Form,
    pub sections: Vec<Section>,
    /// An envelope's own lines are not as its grammar has them.
    pub is_malformed: bool,
}

/// A line of the envelope.
enum Directive<'l> {
    Begin,
    End,
    EndOfFile,
    File(Action, &'l str),
    MoveTo(&'l str),
}

impl<'l> Directive<'l> {
    /// Takes any number of stars, any case, and a `+` in front of the last line.
    fn read(line: &'l str) -> Option<Self> {
        let starred = line
            .strip_prefix('+')
            .filter(|rest| rest.trim_end() == "*** End Patch")
            .unwrap_or(line);
        if !starred.starts_with("**") {
            return None;
        }
        let words = starred
            .trim_start_matches('*')
            .trim()
            .trim_end_matches("***")
            .trim_end();
        let (name, path) = words.split_once(':').unwrap_or((words, ""));
        let path = path.trim().trim_matches(['`', '"']);
        Some(match name.trim().to_lowercase().as_str() {
            "begin patch" | "start patch" => Self::Begin,
            "end patch" | "end of patch" => Self::End,
            "end of file" => Self::EndOfFile,
            _ if path.is_empty() => return None,
            "add file" | "create file" | "new file" => Self::File(Action::Add, path),
            "update file" | "modify file" | "edit file" => Self::File(Action::Update, path),
            "delete file" | "remove file" => Self::File(Action::Delete, path),
            "move to" => Self::MoveTo(path),
            _ => return None,
        })
    }

    fn written(&self) -> String {
        match self {
            Self::Begin => "*** Begin Patch".into(),
            Self::End => "*** End Patch".into(),
            Self::EndOfFile => "*** End of File".into(),
            Self::File(Action::Add, path) => format!("*** Add File: {path}"),
            Self::File(Action::Update, path) => format!("*** Update File: {path}"),
            Self::File(Action::Delete, path) => format!("*** Delete File: {path}"),
            Self::MoveTo(path) => format!("*** Move to: {path}"),
        }
    }
}

impl Section {
    fn new(action: Action, path: &str) -> Self {
        Self {
            action,
            path: path.to_owned(),
            moved_to: None,
            hunks: Vec::new(),
            has_unmarked_lines: false,
        }
    }

    /// From a unified diff's `---` and `+++` lines.
    fn between(old: &str, new: &str) -> Self {
        let [old, new] =
            [old, new].map(|line| line[4..].split('\t').next().unwrap_or_default().trim());
        let has_prefixes = (old.starts_with("a/") || old == "/dev/null")
            && (new.starts_with("b/") || new == "/dev/null");
        let [old, new] = [old, new].map(|path| {
            if has_prefixes && path != "/dev/null" {
                &path[2..]
            } else {
                path
            }
        });
        match (old, new) {
            ("/dev/null", _) => Self::new(Action::Add, new),
            (_, "/dev/null") => Self::new(Action::Delete, old),
            _ if has_prefixes && old != new => Self {
                moved_to: Some(new.to_owned()),
                ..Self::new(Action::Update, old)
            },
            _ => Self::new(Action::Update, new),
        }
    }

    fn add_line(&mut self, line: &str) {
        if let Some(header) = line.strip_prefix("@@") {
            self.hunks.push(Hunk {
                header: Some(header.to_owned()),
                ..Hunk::default()
            });
            return;
        }
        let marked = match line.split_at_checked(1) {
            Some(("+", text)) => Some(Line::new(Mark::Add, text)),
            _ if self.action == Action::Add => None,
            Some(("-", text)) => Some(Line::new(Mark::Remove, text)),
            Some((" ", text)) => Some(Line::new(Mark::Keep, text)),
            _ if line.is_empty() => Some(Line::new(Mark::Keep, "")),
            _ => None,
        };
        self.has_unmarked_lines |= marked.is_none();
        if self.hunks.is_empty() {
            self.hunks.push(Hunk::default());
        }
        let mark = if self.action == Action::Add {
            Mark::Add
        } else {
            Mark::Keep
        };
        if let Some(hunk) = self.hunks.last_mut() {
            hunk.lines
                .push(marked.unwrap_or_else(|| Line::new(mark, line)));
        }
    }

    /// An added file's text.
    pub fn content(&self) -> String {
        self.hunks.iter().map(Hunk::new_text).collect()
    }

    pub fn hunks_text(&self) -> String {
        let mut text = String::new();
        if self.action == Action::Delete {
            return text;
        }
        for hunk in &self.hunks {
            if self.action == Action::Update
                && let Some(header) = &hunk.header
            {
                text += &format!("@@{header}\n");
            }
            for line in &hunk.lines {
                let mark = match line.mark {
                    Mark::Keep => ' ',
                    Mark::Remove => '-',
                    Mark::Add => '+',
                };
                text += &format!("{mark}{}\n", line.text);
            }
            if hunk.is_at_end {
                text += "*** End of File\n";
            }
        }
        text
    }

    /// The file afterwards, if each hunk has one exact place.
    fn applied_to(&self, file: &KnownFile) -> Option<KnownFile> {
        let mut lines: Vec<&str> = file.text.split('\n').collect();
        for hunk in self.hunks.iter().filter(|hunk| !hunk.changes_nothing()) {
            let old = hunk.old_lines();
            let [start] = places(&lines, &old)[..] else {
                return None;
            };
            lines.splice(start..start + old.len(), hunk.new_lines());
        }
        Some(file.with_text(lines.join("\n")))
    }
}

impl Patch {
    /// `path` is the file of hunks that name none. `None` if the text is no patch, or has a part that is not understood.
    pub fn read(text: &str, path: Option<&str>) -> Option<Self> {
        let lines: Vec<&str> = text
            .trim_end_matches(['\n', '\r'])
            .trim_start_matches(['\n', '\r'])
            .lines()
            .collect();
        let mut patch = Self {
            form: Form::Bare,
            sections: Vec::new(),
            is_malformed: false,
        };
        let mut place = 0;
        while let Some(line) = lines.get(place).copied() {
            place += 1;
            let next = lines.get(place).copied().unwrap_or_default();
            let is_empty_section = patch
                .sections
                .last()
                .is_some_and(|last| last.hunks.is_empty());
            let is_inner_end = line.starts_with('+') && place < lines.len();
            if let Some(directive) = Directive::read(line)
                && !is_inner_end
            {
                let is_misplaced = match directive {
                    Directive::Begin => place > 1,
                    Directive::End => place < lines.len(),
                    _ => place == 1,
                };
                patch.is_malformed |= is_misplaced || directive.written() != line.trim_end();
                patch.form = Form::Envelope;
                patch.follow(&directive)?;
            } else if line.starts_with("--- ") && next.starts_with("+++ ") {
                place += 1;
                patch.is_malformed = true;
                if patch.form == Form::Bare {
                    patch.form = Form::Unified;
                }
                if patch.form == Form::Unified || !is_empty_section {
                    patch.sections.push(Section::between(line, next));
                }
            } else if is_remark_of_git(line, patch.sections.last()) {
                patch.is_malformed = true;
            } else if line.starts_with("*** ")
                || line.starts_with("rename ") && patch.sections.is_empty()
            {
                return None;
            } else if !(line.is_empty() && Directive::read(next).is_some()) {
                if patch.sections.is_empty() {
                    patch.sections.push(Section::new(Action::Update, path?));
                }
                patch.sections.last_mut()?.add_line(line);
            }
        }
        patch.is_malformed |= lines
            .last()
            .is_some_and(|line| line.trim_end() != "*** End Patch");
        for section in &patch.sections {
            let has_stray_lines = section.action != Action::Update
                && section.hunks.iter().any(|hunk| hunk.header.is_some());
            patch.is_malformed |= section.has_unmarked_lines || has_stray_lines;
        }
        (!patch.sections.is_empty()).then_some(patch)
    }

    fn follow(&mut self, directive: &Directive) -> Option<()> {
        match directive {
            Directive::Begin | Directive::End => {}
            Directive::File(action, path) => self.sections.push(Section::new(*action, path)),
            Directive::MoveTo(path) => {
                self.sections.last_mut()?.moved_to = Some((*path).to_owned())
            }
            Directive::EndOfFile => self.sections.last_mut()?.hunks.last_mut()?.is_at_end = true,
        }
        Some(())
    }

    pub fn in_envelope(&self) -> String {
        let mut text = Directive::Begin.written() + "\n";
        for section in &self.sections {
            text += &(Directive::File(section.action, &section.path).written() + "\n");
            if let Some(path) = &section.moved_to {
                text += &(Directive::MoveTo(path).written() + "\n");
            }
            text += &section.hunks_text();
        }
        text + &Directive::End.written()
    }

    /// The files whose text after the patch can be told. Its paths start from `directory`.
    pub fn outcomes(&self, workspace: &Workspace, directory: &str) -> Vec<(String, KnownFile)> {
        let mut outcomes = Vec::new();
        for section in self
            .sections
            .iter()
            .filter(|section| self.is_alone(section) && !section.has_unmarked_lines)
        {
            let path = paths::resolve(directory, &section.path);
            let file = match section.action {
                Action::Add => Some(KnownFile::whole(&section.content())),
                Action::Update if section.moved_to.is_none() => workspace
                    .current(&path)
                    .and_then(|file| section.applied_to(file)),
                _ => None,
            };
            outcomes.extend(file.map(|file| (path, file)));
        }
        outcomes
    }

    /// Whether no other section concerns the same file.
    pub(super) fn is_alone(&self, section: &Section) -> bool {
        let concerns_it = |other: &&Section| {
            other.path == section.path || other.moved_to.as_ref() == Some(&section.path)
        };
        self.sections.iter().filter(concerns_it).count() == 1
    }
}

fn is_remark_of_git(line: &str, section: Option<&Section>) -> bool {
    const OPENINGS: [&str; 4] = [
        "diff --git ",
        "new file mode ",
        "deleted file mode ",
        "\\ No newline",
    ];
    let is_index = line.strip_prefix("index ").is_some_and(|rest| {
        rest.starts_with(|c: char| c.is_ascii_hexdigit()) && rest.contains("..")
    });
    let is_content =
        section.is_some_and(|section| section.action == Action::Add && section.has_unmarked_lines);
    !is_content && (is_index || OPENINGS.iter().any(|opening| line.starts_with(opening)))
}

/// Every file that a text names as a patch does, however broken the rest of it is.
pub(crate) fn patched_files(text: &str) -> Vec<FileChange> {
    let mut changes = Vec::new();
    let mut previous = "";
    for line in text.lines() {
        let section = match Directive::read(line.trim_start()) {
            Some(Directive::File(action, path)) => Some(Section::new(action, path)),
            Some(Directive::MoveTo(path)) => Some(Section::new(Action::Add, path)),
            _ if previous.starts_with("--- ") && line.starts_with("+++ ") => {
                Some(Section::between(previous, line))
            }
            _ => None,
        };
        if let Some(section) = section {
            let kind = match section.action {
                Action::Add => ChangeKind::Overwrite,
                Action::Update => ChangeKind::Modify,
                Action::Delete => ChangeKind::Remove,
            };
            changes.push(FileChange::new(section.path, kind));
            changes.extend(
                section
                    .moved_to
                    .map(|path| FileChange::new(path, ChangeKind::Overwrite)),
            );
        }
        previous = line;
    }
    changes
}
