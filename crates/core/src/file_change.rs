//! What a command, an edit or a patch does to one file.

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ChangeKind {
    /// Makes a folder, or changes a file's times or permissions.
    Touch,
    /// Gives a file its whole content, whether or not it existed.
    Overwrite,
    Modify,
    Remove,
    /// Takes a file back to a version from git.
    Restore,
}

pub(crate) struct FileChange {
    /// Resolved. It may have wildcards, or be unknown in part.
    pub path: String,
    pub kind: ChangeKind,
}

impl FileChange {
    pub fn new(path: impl Into<String>, kind: ChangeKind) -> Self {
        Self {
            path: path.into(),
            kind,
        }
    }
}
