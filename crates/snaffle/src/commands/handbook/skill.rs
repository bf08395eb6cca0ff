//! `snaffle handbook skill`: writing the pages, and taking away those of an earlier export.

use std::path::Path;

use anyhow::Context;
use snaffle_handbook::{Handbook, SKILL_MARK};

const PAGE_FOLDERS: [&str; 5] = ["", "stages", "folders", "files", "state"];

pub(super) fn name_of(folder: &Path) -> anyhow::Result<String> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_valid = (1..=64).contains(&name.len())
        && name
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    anyhow::ensure!(
        is_valid,
        "a skill's folder is named with lower-case letters, digits and hyphens"
    );
    Ok(name.into_owned())
}

pub(super) fn write(handbook: &Handbook, name: &str, out: &Path) -> anyhow::Result<()> {
    let pages = handbook.skill(name);
    for (path, text) in &pages {
        let path = out.join(path);
        std::fs::create_dir_all(path.parent().unwrap_or(out))
            .and_then(|()| std::fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    for folder in PAGE_FOLDERS {
        for entry in out.join(folder).read_dir().into_iter().flatten().flatten() {
            let is_current =
                pages.contains_key(&*Path::new(folder).join(entry.file_name()).to_string_lossy());
            if !is_current
                && std::fs::read_to_string(entry.path())
                    .is_ok_and(|text| text.ends_with(SKILL_MARK))
            {
                std::fs::remove_file(entry.path())
                    .with_context(|| format!("cannot remove {}", entry.path().display()))?;
            }
        }
    }
    Ok(())
}
