//! Trees to map.

use snaffle_handbook::{Handbook, Without};

pub const LOOP: &str = r#""""The agent's loop."""
import os
from net.client import Client

class Agent:
    def __init__(self):
        self.failure_count = 0
        self.client = Client()

    def step(self):
        """Takes one turn."""
        try:
            return self.client.send(os.environ["API_TOKEN"])
        except TimeoutError:
            self.failure_count += 1

    def give_up(self):
        return self.failure_count > 3
"#;
pub const CLIENT: &str = "class Client(Transport):\n    def send(self, token):\n        for attempt in range(3):\n            if not rate_limited():\n                return 1\n            backoff(attempt)\n        raise TimeoutError\n\nclass Fake(Transport):\n    def send(self, token):\n        return 0\n";

pub struct Tree(pub tempfile::TempDir);

impl Tree {
    pub fn of(files: &[(&str, &str)]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(tree.root()).unwrap();
        for (name, text) in files {
            tree.write(name, text);
        }
        tree
    }

    /// Two classes, and no agent's loop.
    pub fn new() -> Self {
        let tree = Self::of(&[]);
        tree.write("core/agent.py", LOOP);
        tree.write("net/client.py", CLIENT);
        tree
    }

    pub fn root(&self) -> std::path::PathBuf {
        self.0.path().join("tree")
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.root().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        // Old enough for its stamp to be trusted.
        std::fs::File::options()
            .write(true)
            .open(path)
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH)
            .unwrap();
    }

    /// Where the store keeps this tree's data, once it has been opened.
    pub fn store_folder(&self) -> std::path::PathBuf {
        self.0
            .path()
            .join("store/handbooks")
            .read_dir()
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path()
    }

    pub fn open(&self) -> Handbook {
        Handbook::open(&self.root(), Some(&self.0.path().join("store"))).unwrap()
    }
}

pub fn best(handbook: &Handbook, request: &str) -> String {
    handbook.locate(request, Without::default()).sites[0]
        .locator
        .to_string()
}

/// A small agent with every step, whose folders do not say which is where.
pub fn agent() -> Tree {
    Tree::of(&[
        ("app/start.py", START),
        ("app/core.py", CORE),
        ("lib/one.py", ONE),
        ("lib/two.py", TWO),
        ("lib/colours.py", "def paint(text):\n    return text\n"),
    ])
}

const START: &str = r#"import sys
from app.core import Agent

def main():
    Agent().run(sys.argv[1])
"#;

const CORE: &str = r#"from lib.one import Backend, build_system_prompt, parse_tool_calls
from lib.two import check_permission, compact_history, execute_tool_call, format_tool_result, final_answer

class Agent:
    def __init__(self):
        self.backend = Backend()
        self.history = []

    def run(self, task, max_steps=10):
        """Works until the task is done."""
        for step in range(max_steps):
            reply = self.backend.call_model(build_system_prompt(task), self.history)
            tool_calls = parse_tool_calls(reply)
            if not tool_calls:
                return final_answer(reply, max_steps)
            for call in tool_calls:
                if check_permission(call):
                    self.history.append(format_tool_result(call, execute_tool_call(call)))
            self.history = compact_history(self.history)
"#;

const ONE: &str = r#"def build_system_prompt(task):
    template = "You are a helper. Follow the instructions."
    return {"role": "system", "content": template + task, "system_prompt": True}

class Backend:
    def call_model(self, prompt, messages):
        return with_backoff(lambda: client.completions.create(model="m", messages=messages, tools=TOOLS, temperature=0))

def with_backoff(send, max_attempts=3):
    attempt = 0
    while attempt < max_attempts:
        try:
            return send()
        except Overloaded:
            attempt += 1
            sleep(retry_delay(attempt))

def parse_tool_calls(reply):
    return [json.loads(call.arguments) for call in reply.choices[0].tool_calls]
"#;

const TWO: &str = r#"def check_permission(call):
    return policy.allow(call) or confirm("Approve or deny?") == "approve"

def execute_tool_call(call):
    tool_name, arguments = call["tool_name"], call["arguments"]
    if tool_name not in TOOLS:
        raise KeyError(tool_name)
    return TOOLS[tool_name].execute(arguments)

def format_tool_result(call, output):
    return {"tool_call_id": call["id"], "is_error": False, "observation": truncate(output)}

def compact_history(history, token_limit=1000):
    """Replaces the oldest turns with a digest."""
    if count_tokens(history) > token_limit:
        return [summary(history[:-4])] + history[-4:]
    return history

def final_answer(reply, max_steps):
    return {"final_output": reply.text, "stop_reason": reply.finish_reason, "done": True}
"#;
