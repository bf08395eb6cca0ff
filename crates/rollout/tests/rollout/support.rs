//! Small task files and scripted models.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use async_trait::async_trait;
use serde_json::{Value, json};
use snaffle_core::{Call, Reply};
use snaffle_rollout::{
    Environment, EnvironmentOptions, Fault, Model, ModelError, Request, Split, World, load_environment, sample,
};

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
    let mut options = EnvironmentOptions::default();
    options.data = Some(dir.to_owned());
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
    env.start(&sample(env.as_ref(), Some(Split::Test), None)[0]).await.unwrap()
}

pub fn sql(query: &str) -> Call {
    Call::new("id", "execute_sql", json!({"query": query}))
}

pub fn commit(answers: Value) -> Call {
    Call::new("id", "commit_final_answer", json!({"answers": answers}))
}

type Script = dyn Fn(&Request<'_>, usize) -> Result<Reply, ModelError> + Send + Sync;

/// A model that answers by a function of the request and of how many came before it.
pub struct Scripted {
    script: Box<Script>,
    requests: AtomicUsize,
}

impl Scripted {
    pub fn new(script: impl Fn(&Request<'_>, usize) -> Result<Reply, ModelError> + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { script: Box::new(script), requests: AtomicUsize::new(0) })
    }

    pub fn requests(&self) -> usize {
        self.requests.load(SeqCst)
    }
}

#[async_trait]
impl Model for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    fn fingerprint(&self) -> String {
        "scripted".into()
    }

    async fn reply(&self, request: &Request<'_>) -> Result<Reply, ModelError> {
        let earlier = self.requests.fetch_add(1, SeqCst);
        tokio::task::yield_now().await;
        (self.script)(request, earlier)
    }
}
