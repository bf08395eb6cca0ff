//! Finding the logs in a folder.

use std::path::{Path, PathBuf};

use crate::harbor;

const MAX_DEPTH: usize = 16;
const ENDINGS: [&str; 5] = [".json", ".jsonl", ".ndjson", ".traj", "opencode.db"];
/// What agents keep beside their logs.
const COMPANIONS: [&str; 2] = [".meta.json", "sessions-index.json"];

#[derive(Debug, Default)]
pub struct Listing {
    pub logs: Vec<PathBuf>,
    /// The folders that gave no log although they should have, each with the cause.
    pub unread: Vec<(PathBuf, String)>,
}

/// A file is taken for a log whatever its name. In a folder, only those with the usual endings are.
pub fn list_logs(path: &Path) -> Listing {
    let mut listing = Listing::default();
    if path.is_dir() {
        listing.add_folder(path, 0);
    } else {
        listing.logs.push(path.to_owned());
    }
    listing
}

impl Listing {
    fn add_folder(&mut self, folder: &Path, depth: usize) {
        if harbor::is_trial(folder) {
            return self.add_trial(folder, depth);
        }
        let mut entries: Vec<_> = match folder.read_dir().and_then(Iterator::collect) {
            Ok(entries) => entries,
            Err(error) => return self.unread.push((folder.to_owned(), error.to_string())),
        };
        entries.sort_by_key(std::fs::DirEntry::file_name);
        // The files of a job's own folder are its settings and its totals.
        let is_job = folder.join("config.json").is_file()
            && entries.iter().any(|entry| harbor::is_trial(&entry.path()));
        for entry in entries {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let ends_with = |ending: &&str| name.trim_end_matches(".gz").ends_with(ending);
            let is_log = ENDINGS.iter().any(ends_with) && !COMPANIONS.iter().any(ends_with);
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if depth < MAX_DEPTH {
                    self.add_folder(&entry.path(), depth + 1);
                } else {
                    self.unread.push((
                        entry.path(),
                        format!("it lies over {MAX_DEPTH} folders deep"),
                    ));
                }
            } else if is_log && !is_job && entry.path().is_file() {
                self.logs.push(entry.path());
            }
        }
    }

    /// A trial keeps its agent's own log too, which tells the same story as its trajectory.
    fn add_trial(&mut self, trial: &Path, depth: usize) {
        let agent = trial.join("agent");
        let found_before = self.logs.len();
        if agent.join("trajectory.json").is_file() {
            self.logs.push(agent.join("trajectory.json"));
        } else if agent.is_dir() {
            self.add_folder(&agent, depth + 1);
        }
        if self.logs.len() == found_before {
            self.unread.push((
                trial.to_owned(),
                "this trial has no agent/trajectory.json".into(),
            ));
        }
    }
}
