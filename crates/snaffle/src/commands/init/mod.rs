//! `snaffle init`: the files with which to start on one's own agent.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use snaffle_core::manifest_schema;

use crate::args::GlobalArgs;
use crate::exit::Status;
use crate::project::ProjectFile;
use crate::{output, trust};

const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

#[derive(clap::Args)]
pub struct InitArgs {
    /// Files that are there already are left alone
    #[arg(default_value = ".")]
    dir: PathBuf,
}

/// Sums for the sample agent, enough of them to certify a clear gain.
fn tasks() -> String {
    let task = |number: u32| {
        let a = 113 + 37 * number;
        let b = 29 + 11 * (number % 17);
        format!(
            "{}\n",
            serde_json::json!({"id": format!("sum-{number}"), "request": format!("What is {a} times {b}?"), "answer": (a * b).to_string()})
        )
    };
    (1..=80).map(task).collect()
}

pub fn execute(args: &InitArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let files = [
        (
            "harness/harness.toml",
            include_str!("manifest.txt").to_owned(),
        ),
        (
            "harness/harness.schema.json",
            format!("{:#}\n", manifest_schema()),
        ),
        (
            "harness/hooks/hooks.d.ts",
            snaffle_hooks::DECLARATIONS.to_owned(),
        ),
        (
            "suite.toml",
            include_str!("suite.toml").replace("python3", PYTHON),
        ),
        (
            "sample_agent.py",
            include_str!("sample_agent.py").to_owned(),
        ),
        ("tasks.jsonl", tasks()),
        (
            crate::project::FILE,
            include_str!("project.toml").to_owned(),
        ),
    ];
    let mut written = Vec::new();
    let mut kept = Vec::new();
    for (name, text) in files {
        let path = args.dir.join(name);
        let file = std::fs::create_dir_all(path.parent().unwrap_or(&args.dir))
            .and_then(|()| std::fs::File::create_new(&path));
        match file.and_then(|mut file| file.write_all(text.as_bytes())) {
            Err(_) if path.exists() => kept.push(name),
            other => other
                .map(|()| written.push(name))
                .with_context(|| format!("cannot write {}", path.display()))?,
        }
    }
    if written.contains(&crate::project::FILE) {
        let file = ProjectFile::read(&args.dir)?;
        trust::grant(&file.path, &file.lines_to_trust())?;
    }
    if global.json {
        return output::print_json(&serde_json::json!({"written": written, "kept": kept}))
            .map(|()| Status::Done);
    }
    for name in &written {
        output::print(format!("wrote {name}"))?;
    }
    for name in &kept {
        output::print(format!("kept  {name}"))?;
    }
    output::print(
        "\nPut your agent's command in suite.toml and its tasks in tasks.jsonl, or try the sample on a model that you serve:\n  snaffle evolve --env suite.toml --model qwen3:4b@http://localhost:11434/v1 --out evolved",
    )?;
    Ok(Status::Done)
}
