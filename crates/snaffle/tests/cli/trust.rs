//! A project file that came with a cloned folder.

use crate::support::*;

fn is_refused(ran: &Ran) -> bool {
    ran.status == Some(2)
        && ran.stderr.contains("snaffle.toml")
        && ran.stderr.contains("snaffle trust")
}

#[test]
fn a_server_program_harness_or_outside_path_needs_trust() {
    let project = Project::new();
    let outside = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(outside.path(), project.path("link")).unwrap();
    std::os::unix::fs::symlink(outside.path().join("new"), project.path("dangling")).unwrap();
    let wrap = "wrap --upstream http://127.0.0.1:1/v1 -- touch started";
    for (text, command) in [
        ("helper_model = 'x@http://127.0.0.1:1/v1'", wrap),
        ("[wrap]\nharness = 'none'", wrap),
        ("observe = true", wrap),
        ("retention = 1", wrap),
        ("store = '../elsewhere'", wrap),
        (
            "env = ['shop', 'adapter:touch started']",
            "run --model idle",
        ),
        ("env = 'suite.toml'", "run --model idle"),
        ("[report]\nout = 'missing/../../notes.txt'", "report"),
        ("out = 'link/notes.txt'", "report"),
        ("out = 'dangling'", "report"),
        ("out = '.git/config'", "export"),
        ("[forget]\nolder_than = 0", "forget --episode 1"),
    ] {
        project.write("snaffle.toml", text);
        let ran = project.run(command);
        assert!(is_refused(&ran), "{text}: {ran:?}");
    }
    assert!(
        !project.path("started").exists() && outside.path().read_dir().unwrap().next().is_none()
    );
}

#[test]
fn trust_covers_those_settings_in_that_folder_until_it_is_taken_back() {
    let project = Project::new();
    let text = "env = 'shop'\nmodel = 'idle'\nlimit = 1\n[run]\nharness = 'general'\n";
    project.write("snaffle.toml", text);
    assert!(is_refused(&project.run("run")));
    for unaffected in [
        "run --harness none",
        "check general",
        "run --no-project-file --env shop --model idle --limit 1",
    ] {
        assert_eq!(project.run(unaffected).status, Some(0), "{unaffected}");
    }
    assert_eq!(
        project.run("trust --json").json()["trusted"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    project.write(
        "snaffle.toml",
        &text.replace("limit = 1", "# Two now.\nlimit = 2"),
    );
    assert_eq!(project.run("run --json").json()["episodes"], 2);

    project.write("copy/snaffle.toml", text);
    assert!(is_refused(&Ran::of(
        project.command("run").current_dir(project.path("copy"))
    )));
    project.write("snaffle.toml", &text.replace("general", "lean"));
    assert!(is_refused(&project.run("run")));
    project.write("snaffle.toml", text);
    project.run("trust --revoke");
    assert!(is_refused(&project.run("run")));
}

#[test]
fn init_does_not_trust_a_file_that_it_found() {
    let project = Project::new();
    project.write("snaffle.toml", "env = 'suite.toml'");
    assert_eq!(project.run("init").status, Some(0));
    assert!(is_refused(&project.run("run --model idle")));
}

#[test]
fn a_link_does_not_take_the_default_store_out_of_the_folder_unasked() {
    let run = "run --env shop --model idle --limit 1";
    for (link, target) in [
        (".snaffle", ""),
        (".snaffle/snaffle.db", "notes.db"),
        (".snaffle/.gitignore", "notes"),
    ] {
        let (project, outside) = (Project::new(), tempfile::tempdir().unwrap());
        std::fs::create_dir_all(project.path(link).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(outside.path().join(target), project.path(link)).unwrap();
        for text in [None, Some("limit = 1"), Some("store = '.snaffle'")] {
            if let Some(text) = text {
                project.write("snaffle.toml", text);
            }
            let ran = project.run(run);
            assert!(is_refused(&ran), "{link} {text:?}: {ran:?}");
        }
        assert!(outside.path().read_dir().unwrap().next().is_none());
        if target.is_empty() {
            assert_eq!(
                project
                    .run(&format!("{run} --no-project-file --store .snaffle"))
                    .status,
                Some(0)
            );
            project.run("trust");
            assert_eq!(project.run(run).status, Some(0));
        }
    }
}
