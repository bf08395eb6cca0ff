//! Codex can offer one tool that runs JavaScript, which calls the others as `tools.NAME(...)`.

use std::sync::LazyLock;

use regex::Regex;

use crate::paths;
use crate::shell::Script;

const STRING: &str = r#""(?:[^"\\\n]|\\.)*""#;

/// A call whose argument is one string, or an object of plain values.
static PLAIN_CALL: LazyLock<Regex> = LazyLock::new(|| {
    let field = format!(r#"\s*"?[a-z_]+"?\s*:\s*(?:{STRING}|[0-9]+|true|false)\s*"#);
    let argument = format!(r"{STRING}|\{{(?:{field},)*(?:{field})?\s*\}}");
    Regex::new(&format!(
        r"tools\.(exec_command|write_stdin|apply_patch)\(\s*({argument})\s*\)"
    ))
    .expect("a valid pattern")
});

static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r#""?([a-z_]+)"?\s*:\s*({STRING})"#)).expect("a valid pattern")
});

/// The commands and patches of such a program. `None` if it has one that is not written out in the call.
pub(super) fn script_of(program: &str) -> Option<Script> {
    let rest = PLAIN_CALL.replace_all(program, "");
    let is_computed = rest
        .match_indices("tools")
        .any(|(start, word)| !rest[start + word.len()..].starts_with('.'));
    if is_computed
        || ["exec_command", "write_stdin", "apply_patch"]
            .iter()
            .any(|name| rest.contains(name))
    {
        return None;
    }
    let mut whole = Script::read("", "")?;
    for call in PLAIN_CALL.captures_iter(program) {
        let mut line = String::new();
        let mut directory = String::new();
        if &call[1] == "apply_patch" {
            let mut command = Script::read("apply_patch", "")?.commands.pop()?;
            command.input = Some(serde_json::from_str(&call[2]).ok()?);
            whole.commands.push(command);
            continue;
        }
        for field in FIELD.captures_iter(&call[2]) {
            match &field[1] {
                "cmd" | "chars" => line = serde_json::from_str(&field[2]).ok()?,
                "workdir" => directory = serde_json::from_str(&field[2]).ok()?,
                _ => {}
            }
        }
        whole
            .commands
            .extend(Script::read(&line, &paths::resolve("", &directory))?.commands);
    }
    Some(whole)
}
