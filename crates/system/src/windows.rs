//! A new file takes the access rights of its folder, and those under a user's profile are that user's alone.

use std::ffi::OsStr;
use std::fs::{self, Metadata, OpenOptions};
use std::io;
use std::os::windows::fs::{MetadataExt, symlink_dir, symlink_file};
use std::path::Path;
use std::process::{Command, ExitStatus};

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub fn private_file() -> OpenOptions {
    OpenOptions::new()
}

pub fn keep_for_owner(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Windows allows this to administrators, and to everyone in Developer Mode.
pub fn link(original: &Path, link: &Path) -> io::Result<()> {
    if original.is_dir() {
        symlink_dir(original, link)
    } else {
        symlink_file(original, link)
    }
}

/// The standard library tells no time of change here. That of creation shows a file that was replaced.
pub fn changed_at(file: &Metadata) -> i64 {
    (file.creation_time() as i64).wrapping_mul(100)
}

/// `Command` looks only for an `.exe`, and npm installs agents as `.cmd` files.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    match which::which(&program) {
        Ok(path) => Command::new(path),
        Err(_) => Command::new(program),
    }
}

/// A backslash is part of a path here, and escapes nothing.
pub fn split_command(line: &str) -> Option<Vec<String>> {
    // No command line can hold this letter.
    const STAND_IN: &str = "\0";
    let words = shlex::split(&line.replace('\\', STAND_IN))?;
    Some(
        words
            .iter()
            .map(|word| word.replace(STAND_IN, "\\"))
            .collect(),
    )
}

/// A status that does not fit in a byte must not pass for success.
pub fn exit_code(status: ExitStatus) -> u8 {
    status
        .code()
        .and_then(|code| code.try_into().ok())
        .unwrap_or(1)
}
