//! Small task files.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use snaffle_benchmarks::load_environment;
use snaffle_core::Call;
use snaffle_runner::{Environment, EnvironmentOptions, Fault, Split, World, sample};

/// A DBBench task that reads the table `Hill Farms`.
pub fn read_task(question: &str, label: Value) -> Value {
    json!({
        "description": question,
        "add_description": "The table is Hill Farms.",
        "type": ["other"],
        "label": label,
        "sql": {"query": "SELECT COUNT(*) FROM `Hill Farms`"},
        "table": {"table_name": "Hill Farms", "table_info": {
            "columns": [{"name": "Farm Name"}, {"name": "Sheep"}],
            "rows": [["Ash", 9], ["O'Dell", "120"], ["Yew", "35 ewes"]],
        }},
    })
}

pub fn load_dbbench(dir: &Path) -> Result<Arc<dyn Environment>, Fault> {
    let options = EnvironmentOptions {
        data: Some(dir.to_owned()),
        ..Default::default()
    };
    load_environment("dbbench", &options)
}

/// DBBench with `file` as both its dev and its test tasks.
pub fn dbbench_from(file: impl AsRef<[u8]>) -> Result<Arc<dyn Environment>, Fault> {
    let dir = tempfile::tempdir().unwrap();
    for name in ["dev.jsonl", "standard.jsonl"] {
        std::fs::write(dir.path().join(name), &file).unwrap();
    }
    load_dbbench(dir.path())
}

pub async fn world_of(task: Value) -> Box<dyn World> {
    let env = dbbench_from(task.to_string()).unwrap();
    env.start(&sample(env.as_ref(), Some(Split::Test), None)[0])
        .await
        .unwrap()
}

pub fn sql(query: &str) -> Call {
    Call::new("id", "execute_sql", json!({"query": query}))
}

pub fn commit(answers: Value) -> Call {
    Call::new("id", "commit_final_answer", json!({"answers": answers}))
}
