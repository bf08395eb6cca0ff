use serde_json::json;

use crate::support::Project;

#[test]
fn a_sound_harness_is_summarised() {
    let project = Project::new();
    project.write("h/harness.toml", "\u{feff}format = 1\r\n");
    project.write(
        "h/skills/count/SKILL.md",
        "---\nname: count\ndescription: Counting rows.\n---\nUse COUNT.\n",
    );
    let ran = project.run("check h");
    assert!(
        ran.status == Some(0) && ran.stdout.starts_with("h is valid: 0 rules, 1 skill"),
        "{ran:?}"
    );
    assert_eq!(
        project.run("check h --json").json()["skills"],
        json!(["count"])
    );
    assert_eq!(project.run("check general --json").json()["ok"], true);
    assert!(!project.path(".snaffle").exists());
}

#[test]
fn every_problem_is_reported_with_its_place() {
    let project = Project::new();
    project.write("h/harness.toml", "format = 1\noops\n");
    project.write("h/skills/bad/SKILL.md", "no front matter");
    let ran = project.run("check h");
    assert_eq!(ran.status, Some(1));
    assert!(
        ran.stdout.contains("harness.toml:2: ") && ran.stdout.contains("skills/bad/SKILL.md"),
        "{ran:?}"
    );

    let ran = project.run("check h --json");
    assert_eq!(
        (
            ran.status,
            &ran.json()["ok"],
            &ran.json()["problems"][0]["line"]
        ),
        (Some(1), &json!(false), &json!(2))
    );
}

#[test]
fn a_missing_folder_is_bad_usage() {
    let ran = Project::new().run("check nowhere");
    assert!(
        ran.status == Some(2) && ran.stderr.contains("`nowhere`"),
        "{ran:?}"
    );
}
