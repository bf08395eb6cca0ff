//! Harnesses on disk.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use snaffle_core::Harness;
use snaffle_harness::load_folder;
use snaffle_harness::{HarnessError, write_harness};
use tempfile::tempdir;

fn with_skill(name: &str) -> Harness {
    let skill = format!("---\nname: {name}\ndescription: How to {name}.\n---\nDo it with care.\n");
    let files = [
        ("harness.toml".to_owned(), "format = 1\n".to_owned()),
        (format!("skills/{name}/SKILL.md"), skill),
    ];
    Harness::from_files(BTreeMap::from(files)).unwrap()
}

fn load(dir: &Path) -> Result<Harness, HarnessError> {
    load_folder(dir)
}

#[test]
fn writing_replaces_the_old_harness_and_keeps_other_files() {
    let parent = tempdir().unwrap();
    let dir = parent.path().join("new/harness");
    write_harness(&with_skill("old"), &dir).unwrap();
    fs::write(dir.join("notes.bin"), b"\xff").unwrap();

    let new = with_skill("new");
    write_harness(&new, &dir).unwrap();
    assert_eq!(load(&dir).unwrap().version(), new.version());
    assert!(dir.join("notes.bin").exists() && !dir.join("skills/old").exists());
}

#[test]
fn a_folder_of_other_things_is_left_alone() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("thesis.txt"), "").unwrap();
    assert!(matches!(
        write_harness(&Harness::none(), dir.path()),
        Err(HarnessError::NotAHarness(_))
    ));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn a_linked_skill_is_read_and_its_source_survives_a_rewrite() {
    let (library, dir) = (tempdir().unwrap(), tempdir().unwrap());
    write_harness(&with_skill("shared"), library.path()).unwrap();
    write_harness(&with_skill("own"), dir.path()).unwrap();
    std::os::unix::fs::symlink(
        library.path().join("skills/shared"),
        dir.path().join("skills/shared"),
    )
    .unwrap();
    assert_eq!(load(dir.path()).unwrap().skill_names().count(), 2);

    write_harness(&with_skill("own"), dir.path()).unwrap();
    assert_eq!(load(dir.path()).unwrap().skill_names().count(), 1);
    assert!(library.path().join("skills/shared/SKILL.md").exists());
}

#[test]
fn every_unreadable_file_is_named() {
    let dir = tempdir().unwrap();
    write_harness(&with_skill("big"), dir.path()).unwrap();
    fs::write(dir.path().join("harness.toml"), b"\xff").unwrap();
    fs::write(
        dir.path().join("skills/big/SKILL.md"),
        " ".repeat(Harness::MAX_FILE_BYTES + 1),
    )
    .unwrap();
    let error = load(dir.path()).err().unwrap().to_string();
    assert!(
        error.contains("harness.toml: line 1 is not UTF-8")
            && error.contains("SKILL.md: the file is over"),
        "{error}"
    );
}
