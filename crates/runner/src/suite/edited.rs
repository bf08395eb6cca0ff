//! A copy of a suite's agent with a proposer's edits in it. It holds neither the tasks nor the scorer, and runs confined.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;
use tokio::process::Command;

use super::playing::command_in;
use super::{Suite, source};
use crate::Fault;
use crate::sandbox::{Sandbox, Sight};

pub(super) struct EditedCopy {
    /// Stands in for the suite's folder.
    folder: TempDir,
    /// The suite's own folder.
    original: PathBuf,
    /// `None` if the user has granted running it unconfined.
    sandbox: Option<Sandbox>,
    sight: Sight,
    pub source: PathBuf,
}

impl Suite {
    /// What must stay from an edited agent, and from the proposer that edits it.
    pub(super) fn answer_files(&self) -> Vec<PathBuf> {
        // An interpreter that both commands start with holds no answer.
        let scorer = self.score.iter().flatten().enumerate();
        let own_words = scorer.filter(|(place, word)| *place > 0 || **word != self.command[0]);
        let scorer_files = own_words
            .map(|(_, word)| self.folder.join(word))
            .filter(|path| path.is_file());
        scorer_files
            .chain([self.tasks_file.clone()])
            .filter_map(|path| path.canonicalize().ok())
            .collect()
    }

    /// The path of `source` from the suite's folder, if the suite keeps its answers where no edit can reach them.
    fn editable_source(&self) -> Result<PathBuf, Fault> {
        let unfit = |cause: &str| {
            Fault::new(format!(
                "{}: its agent cannot be edited safely: {cause}",
                self.name
            ))
        };
        if self.score.is_none() || self.private.is_empty() {
            return Err(unfit("an edit could read the answers, or print its own reward").with_hint(
                "name the scorer as `score` in the suite file, and list the fields that hold answers as `private`",
            ));
        }
        let source = self
            .source
            .as_deref()
            .and_then(|source| source.canonicalize().ok())
            .unwrap_or_default();
        let folder = self
            .folder
            .canonicalize()
            .map_err(Fault::at(&self.folder))?;
        let inside = source
            .strip_prefix(&folder)
            .map_err(|_| unfit("`source` must be in the suite's folder"))?;

        let named = self
            .command
            .iter()
            .map(|word| self.folder.join(word))
            .filter(|path| path.is_file());
        let declared = self.agent_files.iter().map(|path| self.folder.join(path));
        let seen: Vec<PathBuf> = named
            .chain(declared)
            .filter_map(|path| path.canonicalize().ok())
            .collect();
        let is_seen = |answers: &PathBuf| {
            seen.iter()
                .chain([&source])
                .any(|path| answers.starts_with(path))
        };
        match self.answer_files().into_iter().find(is_seen) {
            Some(answers) => Err(
                unfit(&format!("it would see {}", answers.display())).with_hint(
                    "keep the tasks and the scorer out of `source`, `command` and `agent_files`",
                ),
            ),
            None => Ok(inside.to_owned()),
        }
    }
}

impl EditedCopy {
    pub fn new(
        suite: &Suite,
        changes: &BTreeMap<String, Option<String>>,
        sandbox: Option<Sandbox>,
    ) -> Result<Self, Fault> {
        let inside = suite.editable_source()?;
        let uncopied = |error: io::Error| Fault::new(format!("cannot copy the agent: {error}"));
        let folder = tempfile::tempdir().map_err(uncopied)?;
        let private: Vec<PathBuf> = suite
            .answer_files()
            .into_iter()
            .chain([suite.folder.clone()])
            .collect();
        let mut copy = Self {
            source: folder.path().join(&inside),
            folder,
            original: suite.folder.clone(),
            sandbox,
            sight: Sight::of_programs(&private),
        };
        copy.fill(suite, &inside, changes).map_err(uncopied)?;
        Ok(copy)
    }

    fn fill(
        &mut self,
        suite: &Suite,
        source: &Path,
        changes: &BTreeMap<String, Option<String>>,
    ) -> io::Result<()> {
        source::copy(&self.original.join(source), &self.source)?;
        for (name, text) in changes {
            source::change(&self.source, name, text.as_deref())?;
        }
        // A script is copied and not linked to, since it looks for its modules beside its real self.
        for word in suite
            .command
            .iter()
            .map(Path::new)
            .filter(|word| !source::is_in_foreign_folder(word))
        {
            if self.original.join(word).is_file()
                && let Some(target) = self.vacant_place(word)?
            {
                std::fs::copy(self.original.join(word), target)?;
            }
        }
        let packages = [PathBuf::from("node_modules"), source.join("node_modules")];
        for path in suite
            .agent_files
            .iter()
            .chain(&packages)
            .filter(|path| suite.folder.join(path).exists())
        {
            self.sight.show(&self.original.join(path));
            if let Some(target) = self.vacant_place(path)? {
                snaffle_system::link(&self.original.join(path), &target)?;
            }
        }
        Ok(())
    }

    /// Where a path from the suite's folder goes in the copy, unless it leads out of it or is there already.
    fn vacant_place(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        let stays_inside = path
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let target = self.folder.path().join(path);
        if !stays_inside || target.symlink_metadata().is_ok() {
            return Ok(None);
        }
        std::fs::create_dir_all(target.parent().unwrap_or(&target))?;
        Ok(Some(target))
    }

    /// It may write in `home` and `work`, which are the episode's own.
    pub fn command(&self, line: &[String], home: &Path, work: &Path) -> Command {
        let folder = self.folder.path();
        let mut line = line.to_vec();
        for word in &mut line {
            // A whole path into the suite's folder must lead to the copy, or the edit would not run.
            if let Ok(inside) = Path::new(word).strip_prefix(&self.original)
                && folder.join(inside).exists()
            {
                *word = folder.join(inside).display().to_string();
            }
        }
        // An interpreter in a virtual environment works only from where it was installed.
        if line[0].contains('/') && !folder.join(&line[0]).exists() {
            line[0] = self.original.join(&line[0]).display().to_string();
        }
        let Some(sandbox) = self.sandbox else {
            return command_in(folder, &line);
        };
        let mut sight = self.sight.clone();
        sight.show_command(&line);
        sight.allow_writing(work);
        sandbox.command(sight, &line, folder, home, std::env::vars_os())
    }
}
