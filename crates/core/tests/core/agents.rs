//! The tools of real coding agents.

use serde_json::{Value, json};
use snaffle_core::{Step, Tool};

use crate::support::*;

/// Each is written `name(required, optional?)`.
pub fn offered(signatures: &[&str]) -> Vec<Tool> {
    let tool = |signature: &&str| {
        let mut words = signature
            .split(['(', ',', ' ', ')'])
            .filter(|word| !word.is_empty());
        let name = words.next().unwrap();
        let words: Vec<&str> = words.collect();
        let schema = |word: &str| {
            if word == "command" {
                json!({"type": "string"})
            } else {
                json!({})
            }
        };
        let properties: Value = words
            .iter()
            .map(|word| (word.trim_end_matches('?').to_owned(), schema(word)))
            .collect();
        let required: Vec<&&str> = words.iter().filter(|word| !word.ends_with('?')).collect();
        Tool::new(
            name,
            "",
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}),
        )
    };
    signatures.iter().map(tool).collect()
}

pub fn claude_code() -> Vec<Tool> {
    offered(&[
        "Bash(command, description?, run_in_background?)",
        "Read(file_path, offset?, limit?)",
        "Edit(file_path, old_string, new_string, replace_all?)",
        "Write(file_path, content)",
        "Agent(prompt)",
        "TodoWrite(todos)",
    ])
}

pub fn codex() -> Vec<Tool> {
    offered(&[
        "exec_command(cmd, workdir?)",
        "write_stdin(session_id, chars?)",
        "apply_patch(input)",
    ])
}

pub fn opencode() -> Vec<Tool> {
    offered(&[
        "bash(command)",
        "read(filePath)",
        "edit(filePath, oldString, newString)",
        "write(filePath, content)",
    ])
}

pub fn qwen_code() -> Vec<Tool> {
    offered(&[
        "run_shell_command(command)",
        "read_file(file_path)",
        "edit(file_path, old_string, new_string)",
    ])
}

pub fn pi() -> Vec<Tool> {
    offered(&[
        "bash(command)",
        "read(path, offset?)",
        "edit(path, edits)",
        "write(path, content)",
    ])
}

pub fn unknown_agent() -> Vec<Tool> {
    offered(&[
        "run_shell(command)",
        "open_file(path)",
        "edit_file(path, old, new)",
        "write_file(path, content)",
    ])
}

pub fn codex_result(status: i32, output: &str) -> String {
    format!(
        "Chunk ID: 581bde\nWall time: 0.1 seconds\nProcess exited with code {status}\nOriginal token count: 12\nOutput:\n{output}"
    )
}

impl Play {
    /// The arguments of the call that is to run.
    #[track_caller]
    pub fn arguments(&self) -> Value {
        let Step::Execute(reply) = &self.step else {
            panic!("{:?}: {}", self.step, self.seen())
        };
        reply.calls[0].arguments.value().unwrap().clone()
    }
}

#[test]
fn another_agents_names_are_taken_where_they_have_one_reading() {
    let cases = [
        (
            claude_code(),
            "read_file",
            json!({"path": "a"}),
            r#"Read {"file_path":"a"}"#,
        ),
        (
            claude_code(),
            "Edit",
            json!({"file_path": "a", "old_str": "x", "new_str": "y"}),
            r#"Edit {"file_path":"a","old_string":"x","new_string":"y"}"#,
        ),
        (
            opencode(),
            "str_replace_editor",
            json!({"command": "create", "path": "a", "file_text": "x"}),
            r#"write {"filePath":"a","content":"x"}"#,
        ),
        (
            codex(),
            "bash",
            json!({"command": "ls", "description": "look"}),
            r#"exec_command {"cmd":"ls"}"#,
        ),
    ];
    for (tools, name, arguments, meant) in cases {
        assert_eq!(
            Play::shipped("general", tools, "Go.")
                .call(name, arguments)
                .runs()
                .unwrap(),
            meant
        );
    }
    let doubtful = [
        ("read_file", json!({"path": "a", "end_line": 9})),
        ("Read", json!({"path": "a", "file": "b"})),
        ("delete_file", json!({"path": "a"})),
    ];
    for (name, arguments) in doubtful {
        assert_eq!(
            Play::shipped("general", claude_code(), "Go.")
                .call(name, arguments)
                .runs(),
            None
        );
    }
}

#[test]
fn a_rule_can_go_by_role_command_and_path_whatever_the_agent() {
    let rules = "[[rule]]\nuse = 'guard'\nrequire = \"not (role == 'run' and 'curl' in command) and not (role == 'read' and path == '.env')\"";
    let runs = |tools, name, arguments| {
        Play::on_task(harness(rules), snaffle_core::Setup::new("", tools), "Go.")
            .call(name, arguments)
            .runs()
            .is_some()
    };
    assert!(!runs(codex(), "exec_command", json!({"cmd": "curl x"})));
    assert!(!runs(opencode(), "read", json!({"filePath": ".env"})));
    assert!(runs(opencode(), "read", json!({"filePath": "a.py"})));
    // A log may not say which tools there were.
    assert!(!runs(Vec::new(), "Bash", json!({"command": "curl x"})));
}
