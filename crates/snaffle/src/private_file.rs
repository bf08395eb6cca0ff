//! Writing files that hold what agents saw.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A file that only its owner can read. It takes the place of an older one, or of a link, only once it is whole.
pub enum PrivateFile {
    Regular {
        draft: NamedTempFile,
        path: PathBuf,
    },
    /// A pipe, or a device such as `/dev/stdout`.
    Stream(File),
}

impl PrivateFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        if path.starts_with("/dev/stdout")
            || path.starts_with("/dev/fd")
            || (path.exists() && !path.is_file())
        {
            return File::options().append(true).open(path).map(Self::Stream);
        }
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        Ok(Self::Regular {
            draft: NamedTempFile::new_in(folder)?,
            path: path.to_owned(),
        })
    }

    pub fn append(&mut self, text: &str) -> io::Result<()> {
        match self {
            Self::Regular { draft, .. } => draft.write_all(text.as_bytes()),
            Self::Stream(stream) => stream.write_all(text.as_bytes()),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        if let Self::Regular { draft, path } = self {
            draft.persist(path)?;
        }
        Ok(())
    }
}

pub fn write(path: &Path, text: &str) -> io::Result<()> {
    let mut file = PrivateFile::create(path)?;
    file.append(text)?;
    file.finish()
}
