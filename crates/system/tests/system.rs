use snaffle_system::{create_private_folder, private_file, split_command};

#[test]
fn a_command_is_split_at_spaces_outside_quotes() {
    let words = split_command("python 'my env.py' \"a b\"").unwrap();
    assert_eq!(words, ["python", "my env.py", "a b"]);
    assert_eq!(split_command("python 'open"), None);
}

#[test]
fn a_backslash_is_part_of_a_path_only_on_windows() {
    let expected = if cfg!(windows) {
        r"envs\a.py"
    } else {
        "envsa.py"
    };
    assert_eq!(split_command(r"envs\a.py").unwrap(), [expected]);
}

#[test]
fn private_folders_and_files_are_made_for_their_owner() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("outer/inner");
    let file = folder.join("file");
    create_private_folder(&folder).unwrap();
    private_file()
        .create(true)
        .append(true)
        .open(&file)
        .unwrap();
    assert!(file.is_file());
    #[cfg(unix)]
    for path in [folder.parent().unwrap(), &folder, &file] {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}
