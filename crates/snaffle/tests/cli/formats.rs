//! Samples of each stored format. They are never edited: every later release must open them whole.

use crate::support::*;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");

#[test]
fn a_store_of_format_2() {
    let project = Project::new();
    std::fs::create_dir(project.path(".snaffle")).unwrap();
    let dump = std::fs::read_to_string(format!("{SAMPLES}/store-2.sql")).unwrap();
    let connection = rusqlite::Connection::open(project.path(".snaffle/snaffle.db")).unwrap();
    connection
        .execute_batch(&format!("PRAGMA foreign_keys = OFF; {dump}"))
        .unwrap();
    let exported = project.run("export").json();
    assert_eq!(
        (
            &exported["steps"][2]["message"],
            exported["extra"]["interventions"].as_array().unwrap().len()
        ),
        (&"I have nothing to add.".into(), 3)
    );
    let version = exported["extra"]["harness"].as_str().unwrap();
    assert_eq!(
        project.run(&format!("history {version} --out back")).status,
        Some(0)
    );
    let count = |sql: &str| {
        connection
            .query_row(sql, [], |row| row.get::<_, u32>(0))
            .unwrap()
    };
    assert_eq!(
        (
            count("PRAGMA user_version"),
            count("SELECT count(*) FROM events WHERE event != ''")
        ),
        (3, 11)
    );
}

#[test]
fn a_harness_of_format_1() {
    let mut command = Project::new().command("check --json");
    let checked = Ran::of(command.current_dir(SAMPLES).arg("harness-1")).json();
    assert_eq!(
        (
            &checked["rules"][0]["id"],
            &checked["skills"][0],
            &checked["hooks"][0]
        ),
        (
            &"prompt_note".into(),
            &"cancel".into(),
            &"care.skills".into()
        )
    );
}

#[test]
fn a_handbook_of_format_1() {
    let project = Project::new();
    let show = |target: &str| {
        Ran::of(project.command("handbook show").args([
            target,
            "--root",
            &format!("{SAMPLES}/handbook-1/tree"),
        ]))
        .stdout
    };
    assert!(show("").contains("**Settings**"));
    let folder = project
        .path(".snaffle/handbooks")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    std::fs::copy(
        format!("{SAMPLES}/handbook-1/prose.json"),
        folder.join("prose.json"),
    )
    .unwrap();
    assert!(show("wait.go").contains("I have nothing to add."));
}
