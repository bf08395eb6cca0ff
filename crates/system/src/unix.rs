use std::ffi::OsStr;
use std::fs::{self, DirBuilder, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// Makes a folder and its missing parents, for their owner alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Options under which a new file is its owner's alone.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// Lets only the owner use a folder, or read and run a script.
pub fn keep_for_owner(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o700))
}

/// Makes `link` stand for a file or a folder.
pub fn link(original: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(original, link)
}

/// When a file's entry last changed, in nanoseconds. No program can set this back.
pub fn changed_at(file: &Metadata) -> i64 {
    file.ctime()
        .wrapping_mul(1_000_000_000)
        .wrapping_add(file.ctime_nsec())
}

/// A command for a program that the user has named.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    Command::new(program)
}

/// The words of a command line that the user has written. `None` if a quote is left open.
pub fn split_command(line: &str) -> Option<Vec<String>> {
    shlex::split(line)
}

/// The status that a shell would report.
pub fn exit_code(status: ExitStatus) -> u8 {
    let of_signal = status.signal().map(|signal| 128 + signal);
    status.code().or(of_signal).unwrap_or(1) as u8
}
