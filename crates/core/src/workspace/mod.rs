//! What the conversation shows of the agent's project: its folder, the text of its files, and the last edit.
//! Each result is read once, and only so many files are kept, so a turn's cost does not grow with the episode.

mod known;
pub(crate) mod reading;

use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) use self::known::{GAP, KnownFile};
pub(crate) use self::reading::numbered_line;
use crate::paths;
use crate::profile;

const MAX_FILES: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct Workspace {
    /// The project's folder, once the agent has named it.
    pub root: Option<String>,
    /// Where a shell that keeps its state has moved to. Empty at first.
    pub shell_directory: String,
    /// The last change to code since the user spoke.
    pub last_edit: Option<EditPlace>,
    /// The one that was seen longest ago comes first.
    files: VecDeque<Entry>,
}

#[derive(Clone, Copy)]
pub(crate) struct EditPlace {
    pub exchange: usize,
    /// If a command line made the edit: how many of its commands it took.
    pub commands: usize,
}

#[derive(Clone)]
struct Entry {
    path: String,
    file: Arc<KnownFile>,
    /// Nothing can have changed it since it was seen.
    is_current: bool,
}

impl Workspace {
    pub fn new(system: &str) -> Self {
        let mut workspace = Self::default();
        workspace.find_root(system);
        workspace
    }

    /// The user may have changed anything meanwhile.
    pub fn start_request(&mut self, text: &str) {
        self.forget_all();
        self.last_edit = None;
        self.find_root(text);
    }

    /// The file's text, if it cannot have changed since the conversation showed it.
    pub fn current(&self, path: &str) -> Option<&KnownFile> {
        self.entry(path)
            .filter(|entry| entry.is_current)
            .map(|entry| &*entry.file)
    }

    /// The file's text as it last was seen, whatever has happened since.
    pub fn last_seen(&self, path: &str) -> Option<&KnownFile> {
        self.entry(path).map(|entry| &*entry.file)
    }

    pub fn has_current_files(&self) -> bool {
        self.files.iter().any(|entry| entry.is_current)
    }

    /// A path as seen from the project's folder, if it lies inside and that folder is known.
    pub fn relative(&self, path: &str) -> String {
        let path = paths::resolve("", path);
        match self
            .root
            .as_ref()
            .and_then(|root| paths::below(root, &path))
        {
            Some(rest) => paths::resolve("", rest),
            None => path,
        }
    }

    fn find_root(&mut self, text: &str) {
        // Most agents are no coding agents, and need not pay for the pattern.
        if self.root.is_none() && (text.contains("<cwd>") || text.contains("irectory: ")) {
            let found = profile::reads().project.captures(text);
            self.root = found.map(|found| paths::resolve("", found[1].trim_end()));
        }
    }

    fn entry(&self, path: &str) -> Option<&Entry> {
        let path = self.relative(path);
        self.files.iter().find(|entry| entry.path == path)
    }

    pub fn keep(&mut self, path: &str, file: KnownFile) {
        let path = self.relative(path);
        self.files.retain(|entry| entry.path != path);
        if self.files.len() == MAX_FILES {
            self.files.pop_front();
        }
        if !file.is_too_large() {
            self.files.push_back(Entry {
                path,
                file: Arc::new(file),
                is_current: true,
            });
        }
    }

    /// One file has many spellings, so this goes by the last name in the path, be it a file's or a folder's.
    pub fn forget(&mut self, path: &str) {
        let name = paths::file_name(path);
        let may_be_any =
            paths::has_wildcard(path) || paths::is_unknown(path) || matches!(name, "" | "." | "..");
        for entry in &mut self.files {
            if may_be_any || entry.path.split('/').any(|part| part == name) {
                entry.is_current = false;
            }
        }
    }

    pub fn forget_all(&mut self) {
        for entry in &mut self.files {
            entry.is_current = false;
        }
    }
}
