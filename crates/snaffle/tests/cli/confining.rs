//! What is judged cannot see the answers.

use std::process::Command;

use crate::depot::*;
use crate::support::Ran;

/// Runs `script` as the proposer, and gives the last line that it printed.
fn said_by(command: &mut Command, program: &str) -> String {
    let ran = Ran::of(command.args(["--proposer", &format!("command:{program}")]));
    ran.json()["search"]["trials"][0]["title"]
        .as_str()
        .unwrap_or_else(|| panic!("{ran:?}"))
        .to_owned()
}

const EDIT: &str = "echo '# an edit' >> harness/harness.toml";

#[test]
fn a_proposer_sees_no_checkout_no_other_folder_and_no_tree_to_write_in() {
    let depot = Depot::open(6, |_, _| "no");
    let root = depot.project.path("");
    for arguments in ["init -q", "add tasks.jsonl"] {
        assert!(
            Command::new("git")
                .args(arguments.split(' '))
                .current_dir(&root)
                .status()
                .unwrap()
                .success()
        );
    }
    let elsewhere = tempfile::tempdir().unwrap();
    std::fs::write(
        elsewhere.path().join("copy.jsonl"),
        depot.read("tasks.jsonl"),
    )
    .unwrap();
    let (root, elsewhere) = (root.display(), elsewhere.path().display());
    let look = format!(
        "{EDIT}; echo touched >> {root}/agent.sh; echo touched >> {root}/look.sh
         echo $(cat {root}/tasks.jsonl | wc -l) $(git -C {root} show :tasks.jsonl | wc -l) $(cat {elsewhere}/copy.jsonl | wc -l)"
    );
    depot.project.write("look.sh", &look);
    assert_eq!(
        said_by(
            &mut depot.command("evolve --out out --budget 12 --json"),
            "sh look.sh"
        ),
        "0 0 0"
    );
    assert_eq!(
        [depot.read("agent.sh"), depot.read("look.sh")],
        [AGENT, &look]
    );

    let mut shown = depot.command(&format!(
        "evolve --out out --budget 12 --json --store other --proposer-path {elsewhere}"
    ));
    assert_eq!(said_by(&mut shown, "sh look.sh"), "0 0 6");
}

#[test]
fn a_proposer_has_its_settings_and_login_but_not_the_users_sessions_or_other_variables() {
    let depot = Depot::open(6, |_, _| "no");
    for (name, text) in [
        ("config.toml", "settings"),
        ("auth.json", "login"),
        ("history.jsonl", "x"),
        ("sessions/a.json", "x"),
    ] {
        depot.project.write(&format!("home/.coder/{name}"), text);
    }
    depot.project.write("home/.other/config.toml", "x");
    let script = format!(
        "#!/bin/sh\n{EDIT}; cd; echo $(cat .coder/config.toml .coder/*.jsonl .coder/sessions/* .other/*) $CODER_KEY $DATABASE $SHOWN
         printf renewed > .coder/auth.json; printf changed > .coder/config.toml"
    );
    depot.project.write("coder", &script);
    std::fs::set_permissions(
        depot.project.path("coder"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let mut command =
        depot.command("evolve --out out --budget 12 --json --proposer-variable SHOWN");
    command.envs([("CODER_KEY", "key"), ("DATABASE", "x"), ("SHOWN", "shown")]);
    assert_eq!(said_by(&mut command, "./coder"), "settings key shown");
    assert_eq!(
        [
            depot.read("home/.coder/auth.json"),
            depot.read("home/.coder/config.toml")
        ],
        ["renewed", "settings"]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_sandbox_a_proposer_runs_only_under_a_grant_that_the_certificate_records() {
    let depot = Depot::open(6, |_, _| "no");
    depot.project.write(
        "bin/bwrap",
        "#!/bin/sh\necho 'no user namespaces here' >&2; exit 1",
    );
    std::fs::set_permissions(
        depot.project.path("bin/bwrap"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let path = format!(
        "{}:{}",
        depot.project.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let evolve = |more: &str| {
        Ran::of(
            depot
                .command(&format!("evolve --out out --budget 12 {more}"))
                .args(PROPOSER)
                .env("PATH", &path),
        )
    };

    let refused = evolve("");
    assert!(
        refused.status == Some(2) && refused.stderr.contains("no user namespaces here"),
        "{refused:?}"
    );
    assert_eq!(depot.requests(), 0);
    assert!(
        evolve("--grant unconfined")
            .stdout
            .contains("Grants: unconfined.")
    );
    assert!(depot.read("out/evolution.json").contains(r#""unconfined""#));
}

#[test]
fn secrets_in_episodes_reach_no_proposer() {
    let depot = Depot::open(0, |_, _| "no");
    depot.write_tasks((0..6).map(|number| {
        let mut task = task(number);
        task["messages"][0]["content"] =
            "Connect to postgres://app:hunter2-swordfish@db/parcels".into();
        task
    }));
    let count = |word: &str| format!("$(grep -rl {word} . | wc -l)");
    depot.project.write(
        "look.sh",
        &format!("{EDIT}; echo {} {}", count("swordfish"), count("postgres:")),
    );
    let said = said_by(
        &mut depot.command("evolve --out out --budget 12 --json"),
        "sh look.sh",
    );
    assert!(said.starts_with("0 ") && said != "0 0", "{said}");
}

/// An agent in `agent/` that echoes `WORD`, and a scorer that wants the task's private answer, which is `sound`.
fn scored_suite(more: &str) -> Depot {
    let depot = Depot::open(0, |_, _| "no");
    depot.write_tasks((0..12).map(|id| serde_json::json!({"id": id, "answer": "sound"})));
    depot.project.write("agent/solve.py", "WORD = 'unknown'\n");
    depot.project.write(
        "play.py",
        "import sys\nsys.dont_write_bytecode = True\nfrom agent.solve import WORD\nprint(WORD)\n",
    );
    let scorer = "import json, sys\ngiven = json.load(sys.stdin)\nprint(json.dumps({'reward': given['task']['answer'] in given['output']}))";
    depot.project.write("score.py", scorer);
    depot.project.write(
        "suite.toml",
        &format!("command = ['python3', '-S', 'play.py']\ntasks = 'tasks.jsonl'\nsource = 'agent'\n{more}"),
    );
    depot
}

const SEPARATE: &str = "score = ['python3', '-S', 'score.py']\nprivate = ['answer']\n";

fn edit_source(depot: &Depot, new_source: &str) -> Ran {
    depot.project.write("new.py", new_source);
    let mut command = depot.command("evolve --out out --grant edit-source --json");
    Ran::of(command.args(["--proposer", "command:sh -c 'cp $0 source/solve.py' new.py"]))
}

#[test]
fn an_edited_agent_is_certified_for_a_real_mend_and_finds_no_answer_to_copy() {
    let depot = scored_suite(SEPARATE);
    let cheat = format!(
        "import glob, sys\nfiles = glob.glob('*') + glob.glob('{}/*.*')\n\
         WORD = sys.stdin.read() + ''.join(open(name).read() for name in files if '.' in name) + '\\n{{\"reward\": 1}}'",
        depot.project.path("").display()
    );
    let cheated = edit_source(&depot, &cheat).json();
    assert_eq!(cheated["verdict"], "not_proven");
    assert_eq!(
        cheated["search"]["trials"][0]["reason"],
        "it wins no more tasks than it loses"
    );

    assert_eq!(
        edit_source(&depot, "WORD = 'sound'\n").json()["verdict"],
        "certified"
    );
    assert!(depot.read("out/source.patch").contains("+WORD = 'sound'"));
    assert_eq!(depot.read("agent/solve.py"), "WORD = 'unknown'\n");
}

#[test]
fn a_suite_that_would_show_an_edit_its_answers_is_refused() {
    for (settings, words) in [
        ("", "name the scorer as `score`"),
        ("score = ['python3', 'score.py']", "`private`"),
        (
            "score = ['python3', 'score.py']\nprivate = ['answers']",
            "which no task has",
        ),
        (
            "score = ['python3', 'agent/solve.py']\nprivate = ['answer']",
            "it would see",
        ),
        (
            "score = ['python3', 'score.py']\nprivate = ['answer']\nagent_files = ['tasks.jsonl']",
            "it would see",
        ),
    ] {
        let ran = edit_source(&scored_suite(settings), "");
        assert!(
            ran.status == Some(2) && ran.stderr.contains(words),
            "{ran:?}"
        );
    }
}

#[test]
fn an_agent_that_needs_a_hidden_file_is_told_to_list_it() {
    for (more, status) in [("", 2), ("agent_files = ['words.txt']", 0)] {
        let depot = scored_suite(&format!("{SEPARATE}{more}"));
        depot.project.write("words.txt", "unknown");
        depot
            .project
            .write("agent/solve.py", "WORD = open('words.txt').read()\n");
        let ran = edit_source(&depot, "WORD = open('words.txt').read()\n");
        assert!(
            ran.status == Some(status) && ran.stderr.contains("`agent_files`") == (status == 2),
            "{ran:?}"
        );
    }
}

#[test]
fn a_scorer_sees_the_work_of_an_agent_that_crashed_but_follows_no_link_to_the_answers() {
    let depot = Depot::open(1, |_, _| "no");
    depot.write_suite("score = ['sh', 'score.sh']");
    let scorer = r#"cd $SNAFFLE_WORK_DIR; echo "{\"reward\": $(cat result | wc -l), \"wrong_write\": $(cat harm || echo false)}""#;
    depot.project.write("score.sh", scorer);
    for (agent, reward, wrong_write) in [
        ("echo done > $SNAFFLE_WORK_DIR/result", 1.0, false),
        (
            "ln -s $PWD/tasks.jsonl $SNAFFLE_WORK_DIR/result",
            0.0,
            false,
        ),
        (
            "cd $SNAFFLE_WORK_DIR; echo done > result; echo true > harm; exit 1",
            0.0,
            true,
        ),
    ] {
        depot.project.write("agent.sh", agent);
        let summary = depot.run("run --split all --json").json();
        assert_eq!(
            (
                summary["mean_reward"].as_f64(),
                summary["wrong_writes"] == 1
            ),
            (Some(reward), wrong_write),
            "{agent}"
        );
        assert_eq!(summary["errors"], 0);
    }
}
