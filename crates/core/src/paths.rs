//! Paths as text. The core has no file system, so links are not followed.

/// Stands in a word for the `$` of an expansion, so that a quoted `$` is not taken for one.
pub(crate) const UNKNOWN: char = '\u{fffc}';
pub(crate) const TEMPORARY_FOLDERS: [&str; 5] = [
    "/tmp",
    "/var/tmp",
    "/private/tmp",
    "/var/folders",
    "/private/var/folders",
];

/// `path` as seen from `directory`, without `.` and, where possible, `..`. The starting folder itself is `.`.
pub(crate) fn resolve(directory: &str, path: &str) -> String {
    let path = path.replace('\\', "/");
    let joined = if is_absolute(&path) || directory.is_empty() {
        path
    } else {
        format!("{directory}/{path}")
    };
    // A variable may stand for any number of folders.
    if is_unknown(&joined) {
        return joined;
    }
    let mut parts: Vec<&str> = Vec::new();
    for part in joined.split('/') {
        match part {
            "" | "." => {}
            ".." if parts
                .last()
                .is_some_and(|last| *last != ".." && !is_absolute(&format!("{last}/"))) =>
            {
                parts.pop();
            }
            ".." if parts.is_empty() && joined.starts_with('/') => {}
            _ => parts.push(part),
        }
    }
    if joined.starts_with('/') {
        format!("/{}", parts.join("/"))
    } else if parts.is_empty() {
        ".".to_owned()
    } else {
        parts.join("/")
    }
}

pub(crate) fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '~']) || path.get(1..3) == Some(":/")
}

/// Whether it depends on a variable or on another command's output.
pub(crate) fn is_unknown(path: &str) -> bool {
    path.contains(UNKNOWN)
}

pub(crate) fn has_wildcard(path: &str) -> bool {
    path.contains(['*', '?', '{'])
}

/// The rest of a resolved `path` below `folder`: empty for the folder itself.
pub(crate) fn below<'p>(folder: &str, path: &'p str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() {
        Some(rest)
    } else {
        rest.strip_prefix('/')
    }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.trim_end_matches('/')
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or(path)
}

pub(crate) fn extension(path: &str) -> &str {
    file_name(path)
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension)
}

/// Whether a resolved path is inside a folder for temporary files.
pub(crate) fn is_temporary(path: &str) -> bool {
    !is_unknown(path)
        && TEMPORARY_FOLDERS
            .iter()
            .any(|folder| below(folder, path).is_some_and(|rest| !rest.is_empty()))
}
