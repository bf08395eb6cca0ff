//! What the command says of itself.

use crate::support::{Project, Ran};

#[test]
fn the_command_reference_is_current() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/reference/commands.md"
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, snaffle::command_reference()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == snaffle::command_reference(),
        "run the tests with UPDATE_DOCS=1"
    );
}

#[test]
fn verbose_traces_each_episode_on_stderr_alone() {
    let line = "run --env shop --model idle --limit 2 --json --fresh";
    let project = Project::new();
    let quiet = Ran::of(&mut project.command(line));
    assert!(!quiet.stderr.contains("DEBUG"), "{}", quiet.stderr);

    let verbose = Ran::of(project.command(line).arg("--verbose"));
    assert_eq!(verbose.stderr.matches("an episode has ended").count(), 2);
    assert!(verbose.stderr.contains("asking the model"));
    serde_json::from_str::<serde_json::Value>(&verbose.stdout).unwrap();
}
