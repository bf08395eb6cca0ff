//! The files that a confined program sees. It starts from nothing, so what is not named here stays out of sight.

use std::io::Read;
use std::path::{Path, PathBuf};

/// The system's programs, libraries and settings. Those that this system lacks are skipped.
const SYSTEM: [&str; 17] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/etc/resolv.conf",
    "/sys/devices/system/cpu",
    "/nix/store",
    "/snap",
    "/opt/homebrew",
    "/home/linuxbrew/.linuxbrew",
    "/System/Library",
    "/System/Volumes/Preboot",
    "/Library",
    "/private/var/db",
];
/// The folders that hold programs, and what an installation or a version manager keeps beside them.
const PROGRAM_FOLDERS: [&str; 2] = ["bin", "shims"];
const BESIDE_PROGRAMS: [&str; 10] = [
    "bin",
    "lib",
    "lib64",
    "libexec",
    "pyvenv.cfg",
    "ssl",
    "version",
    "versions",
    "installs",
    "plugins",
];
/// Ends a loop of links.
const MAX_LINKS: usize = 8;
const MAX_FIRST_LINE_BYTES: u64 = 512;

/// Of two rules for one path, the later in this order holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    Read,
    Hidden,
    Write,
}

/// It covers all below `path` that no deeper rule covers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rule {
    pub path: PathBuf,
    pub access: Access,
}

#[derive(Clone, Debug)]
pub struct Sight {
    rules: Vec<Rule>,
    /// The user's own places, with links resolved.
    private: Vec<PathBuf>,
}

impl Sight {
    /// The system, and the programs on `PATH`. The home folder, the working folder, `private` and the checkouts that
    /// hold them are hidden even where they lie inside those, as a project in `/usr/src` does.
    pub fn of_programs(private: &[PathBuf]) -> Self {
        let own = private
            .iter()
            .cloned()
            .chain(std::env::current_dir())
            .chain(std::env::home_dir());
        let mut private: Vec<PathBuf> = own.filter_map(|path| path.canonicalize().ok()).collect();
        let checkouts: Vec<PathBuf> = private
            .iter()
            .flat_map(|path| path.ancestors())
            .filter(|path| path.join(".git").exists())
            .map(Path::to_owned)
            .collect();
        private.extend(checkouts);
        // A command may be given in `/` or `/usr`, without which nothing could run.
        private.retain(|path| {
            !SYSTEM
                .iter()
                .any(|system| Path::new(system).starts_with(path))
        });

        let rules = private
            .iter()
            .map(|path| Rule {
                path: path.clone(),
                access: Access::Hidden,
            })
            .collect();
        let mut sight = Self { rules, private };
        for path in SYSTEM {
            sight.show(Path::new(path));
        }
        for folder in search_path() {
            sight.show_programs_in(&folder);
        }
        sight
    }

    /// Lets it read a file or a folder, unless that is itself private.
    pub fn show(&mut self, path: &Path) {
        if path
            .canonicalize()
            .is_ok_and(|real| !self.private.contains(&real))
        {
            self.add(path, Access::Read);
        }
    }

    pub fn allow_writing(&mut self, path: &Path) {
        self.add(path, Access::Write);
    }

    /// Shows a command's program, and the files that its other words name by their whole paths.
    pub fn show_command(&mut self, line: &[String]) {
        let Some(program) = line.first() else { return };
        let on_path = search_path()
            .into_iter()
            .map(|folder| folder.join(program))
            .find(|path| path.is_file());
        let named = line
            .iter()
            .map(PathBuf::from)
            .filter(|path| path.is_absolute() && path.is_file());
        for file in named.chain(on_path) {
            self.show_program(&file);
            if let Some(interpreter) = interpreter_of(&file) {
                self.show_program(&interpreter);
            }
        }
    }

    /// A path is known both as it is written and with its links resolved.
    fn add(&mut self, path: &Path, access: Access) {
        let Ok(real) = path.canonicalize() else {
            return;
        };
        let is_plain = |path: &PathBuf| {
            path.components()
                .all(|part| part != std::path::Component::ParentDir)
        };
        let written = std::path::absolute(path).ok().filter(is_plain);
        // A folder that is reached through a link must hide the same things as the folder itself.
        if let Some(written) = &written {
            for inside in self
                .private
                .iter()
                .filter_map(|private| private.strip_prefix(&real).ok())
            {
                self.rules.push(Rule {
                    path: written.join(inside),
                    access: Access::Hidden,
                });
            }
        }
        self.rules.extend(
            written
                .into_iter()
                .chain([real])
                .map(|path| Rule { path, access }),
        );
    }

    /// Whether a folder is one of the user's own places, or holds one.
    fn holds_private(&self, folder: &Path) -> bool {
        folder.canonicalize().is_ok_and(|real| {
            self.private
                .iter()
                .any(|private| private.starts_with(&real))
        })
    }

    fn show_programs_in(&mut self, folder: &Path) {
        if self.holds_private(folder) {
            return;
        }
        self.show(folder);
        self.show_installation(folder);
        // In a virtual environment, this is a link into the installation that it was made from.
        self.show_program(&folder.join("python3"));
    }

    /// Follows a program's links, and shows the installation at each step.
    fn show_program(&mut self, program: &Path) {
        let mut path = program.to_owned();
        for _ in 0..MAX_LINKS {
            if !path.is_file() {
                return;
            }
            let Some(folder) = path.parent().map(Path::to_owned) else {
                return;
            };
            self.show_installation(&folder);
            self.show(&path);
            match path.read_link() {
                Ok(target) => path = folder.join(target),
                Err(_) => return,
            }
        }
    }

    /// Shows what the programs in `folder` need, if it is part of an installation and not just a folder of the user's.
    fn show_installation(&mut self, folder: &Path) {
        if let Some(packages) = folder
            .ancestors()
            .filter(|above| above.ends_with("node_modules"))
            .last()
        {
            self.show(packages);
        }
        if PROGRAM_FOLDERS.iter().any(|name| folder.ends_with(name))
            && let Some(prefix) = folder.parent()
            && !self.holds_private(prefix)
        {
            for name in BESIDE_PROGRAMS {
                self.show(&prefix.join(name));
            }
        }
    }

    /// The rules that change anything, each after those for the folders above it.
    pub(super) fn rules(mut self) -> Vec<Rule> {
        self.rules.sort();
        let mut kept: Vec<Rule> = Vec::new();
        for (place, rule) in self.rules.iter().enumerate() {
            let is_overruled = self
                .rules
                .get(place + 1)
                .is_some_and(|next| next.path == rule.path);
            let above = kept
                .iter()
                .rfind(|above| rule.path.starts_with(&above.path));
            if !is_overruled && above.map_or(Access::Hidden, |above| above.access) != rule.access {
                kept.push(rule.clone());
            }
        }
        kept
    }
}

/// The program that a script's first line names.
fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    std::fs::File::open(script)
        .ok()?
        .take(MAX_FIRST_LINE_BYTES)
        .read_to_end(&mut start)
        .ok()?;
    let start = String::from_utf8_lossy(&start);
    start
        .strip_prefix("#!")?
        .split_whitespace()
        .next()
        .map(PathBuf::from)
}

fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .filter(|folder| folder.is_absolute())
        .collect()
}
