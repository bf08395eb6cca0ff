//! The commands that the results page gives for its figures.

use crate::support::{Project, Ran};

const PAGE: &str = include_str!("../../../../docs/results.md");

/// What follows `snaffle` in each piece of code on the page, inline or fenced.
fn commands() -> Vec<Vec<String>> {
    let code = PAGE.split('`').skip(1).step_by(2);
    let words =
        code.filter_map(|code| shlex::split(&code.split_once("snaffle ")?.1.replace("\\\n", "")));
    words
        .map(|words| {
            words
                .into_iter()
                .map(|word| if word == "N" { "1".into() } else { word })
                .collect()
        })
        .collect()
}

#[test]
fn every_argument_on_the_results_page_is_accepted() {
    let (project, commands) = (Project::new(), commands());
    assert!(commands.len() >= 8, "{commands:?}");
    for arguments in commands {
        // The arguments before `--help` are parsed, and nothing runs.
        let ran = Ran::of(project.command("").args(&arguments).arg("--help"));
        assert_eq!(ran.status, Some(0), "{arguments:?}: {}", ran.stderr);
    }
}
