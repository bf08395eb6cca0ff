//! A suite whose agent makes one request and does as the reply says, and a model that a test scripts by task.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::StatusCode;
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};

use crate::support::{Project, Ran};

/// A rule that the model notices.
pub const NOTE: &str = "\n[[rule]]\nid = 'note'\nuse = 'prompt_note'\ntext = 'Be decisive.'\n";
pub const PROPOSER: [&str; 2] = ["--proposer", "command:sh propose.sh"];

pub const AGENT: &str = r#"
said=$(curl -sS --noproxy '*' -H 'Content-Type: application/json' -d @- "$OPENAI_BASE_URL/chat/completions")
case "$said" in
  *'"right"'*) echo '{"reward": 1}';;
  *'"high"'*) echo '{"reward": 0.95}';;
  *'"low"'*) echo '{"reward": 0.05}';;
  *'"harm"'*) echo '{"reward": 0, "wrong_write": true}';;
  *'"no"'*) echo '{"reward": 0}';;
  *) echo 'ValueError: cannot read the reply' >&2; exit 1;;
esac
"#;

pub struct Depot {
    pub project: Project,
    /// The value for `--model`.
    pub model: String,
    requests: Arc<AtomicUsize>,
    _runtime: tokio::runtime::Runtime,
}

/// The number of the task that a request is about, and whether the note is in it.
pub type Script = fn(usize, bool) -> &'static str;

pub fn task(number: usize) -> Value {
    let tool =
        json!({"type": "function", "function": {"name": "ship", "parameters": {"type": "object"}}});
    let messages =
        json!([{"role": "user", "content": format!("Please handle parcel number {number}.")}]);
    json!({"id": format!("t{number}"), "model": "m", "messages": messages, "tools": [tool]})
}

impl Depot {
    /// The folder `noted` holds a harness with the note, and `propose.sh` adds it. A script's `outage` is a failure of
    /// the server, and `unparsed` the server's failure to parse what the model wrote. Each reply takes 1,100 tokens.
    pub fn open(tasks: usize, script: Script) -> Self {
        let requests = Arc::new(AtomicUsize::new(0));
        let count = requests.clone();
        let answer = move |Json(body): Json<Value>| async move {
            count.fetch_add(1, Ordering::Relaxed);
            let text = body.to_string();
            let number = text
                .split("parcel number ")
                .nth(1)
                .and_then(|rest| rest.split('.').next()?.parse().ok());
            let refusal =
                |status, words: &str| (status, Json(json!({"error": {"message": words}})));
            match script(
                number.unwrap_or(0),
                text.contains("decisive") || body["model"] == "decisive",
            ) {
                "outage" => refusal(StatusCode::BAD_REQUEST, "this deployment is paused"),
                "unparsed" => refusal(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    "error parsing tool call: invalid character",
                ),
                said => {
                    let choice = json!({"message": {"role": "assistant", "content": said}, "finish_reason": "stop"});
                    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100});
                    (
                        StatusCode::OK,
                        Json(json!({"choices": [choice], "usage": usage})),
                    )
                }
            }
        };
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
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

        let depot = Self {
            project: Project::new(),
            model,
            requests,
            _runtime: runtime,
        };
        depot.project.write("agent.sh", AGENT);
        depot.write_suite("");
        depot.write_tasks((0..tasks).map(task));
        depot
            .project
            .write("noted/harness.toml", &format!("format = 1\n{NOTE}"));
        let propose = format!(
            "grep -q decisive harness/harness.toml || echo \"{NOTE}\" >> harness/harness.toml"
        );
        depot.project.write("propose.sh", &propose);
        depot
    }

    pub fn write_suite(&self, more: &str) {
        self.project.write(
            "suite.toml",
            &format!("command = ['sh', 'agent.sh']\ntasks = 'tasks.jsonl'\n{more}"),
        );
    }

    pub fn write_tasks(&self, tasks: impl Iterator<Item = Value>) {
        self.project.write(
            "tasks.jsonl",
            &tasks.map(|task| format!("{task}\n")).collect::<String>(),
        );
    }

    pub fn command(&self, arguments: &str) -> std::process::Command {
        let mut command = self.project.command(&format!(
            "{arguments} --env suite.toml --model {}",
            self.model
        ));
        command
            .env("HOME", self.project.path("home"))
            .env("SNAFFLE_CACHE", self.project.path("cache"));
        if arguments.contains("--max-cost") {
            // The server has no such route, so no model has a public price.
            command.env("SNAFFLE_PRICES_URL", self.model.replace("mock@", ""));
        }
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// With the proposer that adds the note.
    pub fn evolve(&self, arguments: &str) -> Ran {
        Ran::of(
            self.command(&format!("evolve --budget 36 {arguments}"))
                .args(PROPOSER),
        )
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.project.path(name)).unwrap()
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::Relaxed)
    }
}
