//! init, the project file, and what every command shares.

use crate::support::*;

#[test]
fn init_writes_a_harness_and_a_suite_that_run_and_never_overwrites() {
    let project = Project::new();
    project.run("init");
    assert_eq!(project.run("check harness").status, Some(0));
    let ran = project.run("run --env suite.toml --model idle --harness harness --limit 2 --json");
    assert!(
        ran.json()["episodes"] == 2 && ran.json()["errors"] == 0,
        "{ran:?}"
    );
    project.write("suite.toml", "mine");
    assert_eq!(
        project.run("init --json").json()["written"],
        serde_json::json!([])
    );
}

#[test]
fn a_project_file_gives_defaults_but_no_grants_and_the_command_line_wins() {
    let project = Project::new();
    project.write(
        "snaffle.toml",
        "\u{feff}env = 'shop'\r\nmodel = 'idle'\r\nstore = 'kept'\r\n[run]\r\nlimit = 3\r\n",
    );
    assert_eq!(
        [
            project.run("run --json"),
            project.run("run --json --limit 1")
        ]
        .map(|ran| ran.json()["episodes"].as_u64()),
        [Some(3), Some(1)]
    );
    assert!(project.path("kept").is_dir());
    for (text, words) in [
        ("grant = ['force']", "only on the command line"),
        ("[run]\nlimt = 1", "`limt` is not a flag of run"),
        ("a =", "snaffle.toml"),
    ] {
        project.write("snaffle.toml", text);
        let ran = project.run("check none");
        assert!(
            ran.status == Some(2) && ran.stderr.contains(words),
            "{ran:?}"
        );
    }
}

#[test]
fn serve_refuses_an_open_address_without_a_token_and_wrap_gives_its_commands_status() {
    let project = Project::new();
    let ran = Ran::of(
        project
            .command("serve --upstream http://127.0.0.1:1/v1 --listen 0.0.0.0:0")
            .env_remove("SNAFFLE_TOKEN"),
    );
    assert!(
        ran.status == Some(2) && ran.stderr.contains("SNAFFLE_TOKEN"),
        "{ran:?}"
    );
    let ran = Ran::of(
        project
            .command("wrap --upstream http://127.0.0.1:1/v1 -- sh -c")
            .arg("echo $OPENAI_BASE_URL; exit 7"),
    );
    assert!(
        ran.status == Some(7) && ran.stdout.starts_with("http://127.0.0.1:"),
        "{ran:?}"
    );
    assert!(
        project
            .run("completions bash")
            .stdout
            .contains("--emulate-tools")
    );
}
