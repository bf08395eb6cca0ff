//! A scratch folder to run the binary in, and a model server for it to talk to.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};

use axum::http::{HeaderMap, StatusCode, header::AUTHORIZATION};
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Project(TempDir);

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// Has four DBBench tasks in `data`, each of whose answer is 1.
    pub fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        let task = |number| {
            let table = json!({"table_name": "t", "table_info": {"columns": [{"name": "c"}], "rows": [["1"]]}});
            let task = json!({"description": format!("Question {number}"), "add_description": "", "type": ["other"], "label": ["1"], "table": table});
            format!("{task}\n")
        };
        for file in ["data/dev.jsonl", "data/standard.jsonl"] {
            project.write(file, &(0..4).map(task).collect::<String>());
        }
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_snaffle"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.0.path());
        command
            .env_remove("SNAFFLE_API_KEY")
            .env_remove("OPENAI_API_KEY")
            .env("NO_PROXY", "127.0.0.1");
        command.env("XDG_DATA_HOME", self.path("user-data"));
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

pub struct Server {
    /// The value for `--model`.
    pub model: String,
    /// Each request's `Authorization` header, as it arrives.
    pub requests: mpsc::Receiver<String>,
    _runtime: tokio::runtime::Runtime,
}

impl Server {
    /// `script` gets the number of earlier requests. When it gives `None`, the request is never answered.
    pub fn start(script: fn(usize) -> Option<(u16, Value)>) -> Self {
        let (sender, requests) = mpsc::channel();
        let count = Arc::new(Mutex::new(0..));
        let answer = move |headers: HeaderMap, _: Json<Value>| async move {
            let earlier = count.lock().unwrap().next().unwrap();
            let _ = sender.send(
                headers
                    .get(AUTHORIZATION)
                    .map_or("", |key| key.to_str().unwrap())
                    .to_owned(),
            );
            match script(earlier) {
                Some((status, body)) => (StatusCode::from_u16(status).unwrap(), Json(body)),
                None => std::future::pending().await,
            }
        };
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let model = format!("mock@http://{}/v1", listener.local_addr().unwrap());
        runtime.spawn(
            axum::serve(
                listener,
                Router::new().route("/v1/chat/completions", post(answer)),
            )
            .into_future(),
        );
        Self {
            model,
            requests,
            _runtime: runtime,
        }
    }
}

pub fn completion(message: Value) -> Option<(u16, Value)> {
    Some((
        200,
        json!({"choices": [{"message": message}], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}),
    ))
}

pub fn right_answer() -> Option<(u16, Value)> {
    let function = json!({"name": "commit_final_answer", "arguments": r#"{"answers": ["1"]}"#});
    completion(json!({"tool_calls": [{"id": "a", "function": function}]}))
}
