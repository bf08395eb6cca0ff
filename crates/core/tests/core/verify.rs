use serde_json::json;
use snaffle_core::{Grant, Setup, Step};

use crate::agents::*;
use crate::support::*;

const RED: &str = "collected 2 items\n\ntest_a.py .F\nE   AssertionError\nFAILED test_a.py::test_sum\n=== 1 failed, 1 passed in 0.1s ===";
const GREEN: &str = "collected 2 items\n\ntest_a.py ..\n=== 2 passed in 0.1s ===";

fn edited(task: &str) -> Play {
    let mut play = Play::shipped("coding", opencode(), task);
    play.edit("a.py");
    play
}

impl Play {
    fn edit(&mut self, path: &str) -> &mut Self {
        self.call(
            "edit",
            json!({"filePath": path, "oldString": "x", "newString": "y"}),
        )
        .result("Edit applied successfully.")
    }

    fn may_finish(&mut self) -> bool {
        matches!(&self.say("Done.").step, Step::Say(reply) if reply.text == "Done.")
    }
}

#[test]
fn a_request_with_no_change_to_code_is_never_held_up() {
    let asked = || Play::shipped("coding", opencode(), "Why does it fail?");
    assert!(
        asked()
            .bash("pytest > /tmp/out.log", RED)
            .bash("git stash; git stash pop", "")
            .may_finish()
    );
    assert!(asked().edit("README.md").may_finish());
    let edit = json!({"filePath": "a.py", "oldString": "x", "newString": "y"});
    assert!(
        asked()
            .call("edit", edit)
            .result("Could not find oldString in the file.")
            .may_finish()
    );
    assert!(
        Play::shipped("coding", claude_code(), "Plan.")
            .call("TodoWrite", json!({"todos": []}))
            .result("ok")
            .may_finish()
    );
}

#[test]
fn a_file_of_tests_that_the_user_says_to_run_is_the_projects_command() {
    let command = "python3 test_util.py";
    let task = format!("Fix it, so that `{command}` passes.");
    assert!(edited(&task).bash(command, "ok").may_finish());
    let crash = "Traceback (most recent call last):\nAssertionError";
    assert!(!edited(&task).bash(command, crash).may_finish());
    assert!(!edited(&task).bash("cat test_util.py", "ok").may_finish());

    let only_named = "Make the tests in `test_util.py` pass.";
    assert!(edited(only_named).bash("pytest", GREEN).may_finish());
}

#[test]
fn each_agents_exit_status_is_read() {
    let qwen = |status| {
        format!(
            "Command: make test\nOutput: .\nError: (none)\nExit Code: {status}\nSignal: (none)\nProcess Group PGID: 7"
        )
    };
    let mini = |status| format!("<returncode>{status}</returncode>\n<output>\n.</output>");
    let agents = [
        (
            claude_code(),
            "Bash",
            "command",
            ".".to_owned(),
            "Exit code 2\n.".to_owned(),
        ),
        (
            codex(),
            "exec_command",
            "cmd",
            codex_result(0, "log: 1 failed login"),
            codex_result(2, "."),
        ),
        (
            qwen_code(),
            "run_shell_command",
            "command",
            qwen(0),
            qwen(2),
        ),
        (
            pi(),
            "bash",
            "command",
            ".".into(),
            ".\n\nCommand exited with code 2".into(),
        ),
        (
            offered(&["bash(command)"]),
            "bash",
            "command",
            mini(0),
            mini(2),
        ),
        (
            opencode(),
            "bash",
            "command",
            ".".into(),
            ".\nmake: *** [Makefile:2: test] Error 1".into(),
        ),
        (
            unknown_agent(),
            "run_shell",
            "command",
            ".\nexit 0".into(),
            ".\n[exit code: 2]".into(),
        ),
    ];
    for (tools, shell, argument, passing, failing) in agents {
        let mut play = Play::shipped("coding", tools, "Fix it.");
        play.call(shell, json!({argument: "sed -i s/x/y/ a.py && make test"}))
            .result(&failing);
        play.say("Done.").is_told("`make test` failed");
        assert!(
            play.call(shell, json!({argument: "make test"}))
                .result(&passing)
                .may_finish(),
            "{passing}"
        );
    }
}

#[test]
fn only_a_real_pass_counts() {
    let passes = [
        ("cd app && CI=1 uv run pytest -q", GREEN),
        ("pytest 2>&1 | tail -3", GREEN),
        (
            "python -m unittest",
            "Traceback (most recent call last):\nlogged\nRan 2 tests in 0.1s\n\nOK",
        ),
        (
            "cargo test",
            "test result: ok. 3 passed; 0 failed; 0 ignored",
        ),
        ("go test ./...", "ok  \tshop\t0.1s"),
        ("npm test", "Tests:       3 passed, 3 total"),
        ("python3 a.py", "3"),
    ];
    for (command, output) in passes {
        assert!(
            edited("Fix it.").bash(command, output).may_finish(),
            "{command}"
        );
    }
    let others = [
        ("pytest", RED),
        (
            "pytest | tail -1",
            "=== \u{1b}[31m1 failed\u{1b}[0m, 1 passed in 0.1s ===",
        ),
        ("pytest || true", "..F"),
        ("pytest | head -1", "collected 2 items"),
        (
            "cargo test | grep ok",
            "test result: ok. 3 passed; 0 failed",
        ),
        ("pytest -k nothing", "no tests ran in 0.1s"),
        ("pytest --collect-only", "2 tests collected"),
        ("go test ./...", "ok  \tshop\t0.1s\nFAIL\tcart\t0.1s"),
        ("cat test_a.py", "assert 1"),
        ("echo pytest 2 passed", "pytest 2 passed"),
        (
            "python3 a.py",
            "Traceback (most recent call last):\nValueError: x",
        ),
        ("pytest && sed -i s/y/z/ a.py", GREEN),
    ];
    for (command, output) in others {
        assert!(
            !edited("Fix it.").bash(command, output).may_finish(),
            "{command}"
        );
    }
}

#[test]
fn a_pass_must_follow_the_last_edit_and_cover_what_failed() {
    edited("Fix it.")
        .bash("pytest -q", GREEN)
        .edit("a.py")
        .say("Done.")
        .is_told("`pytest -q` has not been run");
    assert!(
        !edited("Fix it.")
            .bash("pytest", GREEN)
            .bash("git checkout a.py", "")
            .may_finish()
    );
    assert!(
        edited("Fix it.")
            .bash("pytest", GREEN)
            .edit("NOTES.md")
            .bash("rm try.py", "")
            .may_finish()
    );
    assert!(
        !edited("Fix it.")
            .bash("pytest", RED)
            .bash("pytest test_b.py", GREEN)
            .may_finish()
    );
    assert!(
        edited("Fix it.")
            .bash("pytest test_a.py", RED)
            .bash("python -m pytest", GREEN)
            .may_finish()
    );
    assert!(
        edited("Fix it.")
            .bash("pytest", "bash: pytest: command not found")
            .bash("python -m unittest", "OK")
            .may_finish()
    );
}

#[test]
fn the_projects_own_command_is_found() {
    let tasks = [
        ("Fix it. Run `make check` when you are done.", "make check"),
        (
            "## Testing\n\n```sh\n$ tox -e unit  # quick\n```\nFix it.",
            "tox -e unit",
        ),
        (
            "Do not run `pytest`. Test with `./ci/all.sh`.",
            "./ci/all.sh",
        ),
    ];
    for (task, command) in tasks {
        let mut play = edited(task);
        play.bash("pytest", GREEN)
            .say("Done.")
            .is_told(&format!("`{command}` has not been run"));
        assert!(play.bash(command, "fine").may_finish(), "{task}");
    }
    let system =
        "Run tests such as `npm test`.\nInstructions from: /p/AGENTS.md\nTests: `just test`";
    let mut play = Play::on_task(
        harness("extends = 'coding'"),
        Setup::new(system, opencode()),
        "Fix it.",
    );
    play.edit("a.py")
        .say("Done.")
        .is_told("`just test` has not");
    edited("Fix it.")
        .bash("ls", "Cargo.toml\nsrc")
        .bash("cargo run", "")
        .say("Done.")
        .is_told("`cargo test` has not");
    edited("Fix it.")
        .bash("cat package.json", r#"{"scripts": {"test": "jest"}}"#)
        .say("Done.")
        .is_told("`npm test` has not");
    assert!(
        !edited("Fix it.")
            .bash("ls", "a.py test_a.py")
            .bash("python test_a.py", "")
            .may_finish()
    );
}

#[test]
fn the_harness_can_name_the_command_and_run_it() {
    let rules = "extends = 'coding'\n[[rule]]\nuse = 'verify'\ncommand = 'make lint && make unit'";
    let mut play = Play::on_task(harness(rules), Setup::new("", opencode()), "Fix it.");
    assert!(
        !play
            .edit("a.py")
            .bash("pytest", GREEN)
            .bash("make unit", "")
            .may_finish()
    );
    assert!(play.bash("make lint", "").may_finish());
    let mut setup = Setup::new("", opencode());
    setup.grants.insert(Grant::Force);
    let mut play = Play::on_task(harness(rules), setup, "Fix it.");
    assert_eq!(
        play.edit("a.py").say("Done.").arguments(),
        json!({"command": "make lint && make unit"})
    );
    assert!(play.result("").may_finish());
}

#[test]
fn a_run_that_outlasts_its_call_is_followed_to_its_end() {
    let mut play = Play::shipped("coding", codex(), "Fix it.");
    play.call(
        "apply_patch",
        json!({"input": "*** Begin Patch\n*** Add File: a.rs\n+x\n*** End Patch"}),
    )
    .result("Success.");
    play.call("exec_command", json!({"cmd": "cargo test"}))
        .result("Wall time: 9 seconds\nProcess running with session ID 7\nOutput:\n");
    play.say("Done.").is_told("has not run to its end");
    assert!(
        play.call("write_stdin", json!({"session_id": 7}))
            .result(&codex_result(0, ""))
            .may_finish()
    );
}

#[test]
fn an_agent_that_cannot_get_there_ends_by_saying_what_fails() {
    let is_admitted = |play: &Play| matches!(&play.step, Step::Say(reply) if reply.text.starts_with("Done.") && reply.text.contains("FAILED test_a.py::test_sum"));
    assert!(is_admitted(
        edited("Fix it.")
            .bash("pytest", RED)
            .say("Done.")
            .say("Done.")
            .say("Done.")
    ));
    let mut trying = edited("Fix it.");
    for _ in 0..4 {
        trying
            .edit("a.py")
            .bash("pytest", RED)
            .say("Done.")
            .is_told("You cannot finish yet");
    }
    assert!(is_admitted(
        trying.is_told("say plainly what still fails").say("Done.")
    ));
}

#[test]
fn a_project_whose_tests_use_unittest_is_not_asked_for_pytest() {
    let mut play = Play::shipped("coding", opencode(), "Fix it.");
    play.call("read", json!({"filePath": "test_a.py"}))
        .result("1: import unittest\n2: import a\n");
    play.edit("a.py")
        .say("Done.")
        .is_told("`python3 -m unittest` has not been run");
}
