"""The built command, a scripted Chat Completions server, and a proxy in front of it."""

import json
import os
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from servers import Server

ROOT = Path(__file__).parent.parent
SNAFFLE = os.environ.get("SNAFFLE_BINARY", str(ROOT / "target/debug/snaffle"))
# The benchmarks' reference solutions are played on a sample, unless this is set.
EVERY_TASK = "EVERY_TASK" in os.environ
KILLS = int(os.environ.get("KILLS", "18"))
NO_RM = """format = 1
[[rule]]
use = "call_rescue"
[[rule]]
use = "schema_check"
[[rule]]
use = "guard"
require = "'rm ' not in args | string"
message = "Do not remove files."
"""


def snaffle(*arguments, cwd, **options):
    done = subprocess.run(
        [SNAFFLE, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def run(*arguments, cwd):
    return json.loads(snaffle("run", "--json", *arguments, cwd=cwd))


def refusal(*arguments, cwd, **options):
    command = [SNAFFLE, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 2, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stderr


def shared(name):
    path = ROOT.parent / "shared/data" / name
    if not path.exists():
        pytest.skip(f"*** the data in {path} is absent ***")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def say(text):
    return {"role": "assistant", "content": text}


def call(name, arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": name, "arguments": text}}]}


class Upstream(ThreadingHTTPServer):
    """`script` is a list of replies, or a function from a request to one."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests, self.keys = [], [], set()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        # With a context window, it describes itself as llama.cpp's server does.
        self.window = None


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.path.split("?")[0] != "/props" or not self.server.window:
            return self.send_error(501)
        self.send_response(200)
        self.end_headers()
        properties = {"default_generation_settings": {"n_ctx": self.server.window}, "model_path": "/models/small.gguf"}
        self.wfile.write(json.dumps(properties | {"chat_template": "{{ tools }}"}).encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(body)
        self.server.keys.add(self.headers["authorization"])
        script = self.server.script
        message = script(body) if callable(script) else script.pop(0)
        finish = message.get("finish_reason", "tool_calls" if "tool_calls" in message else "stop")
        usage = message.get("usage", {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12})
        envelope = {"id": "r", "created": 1, "model": "m", "object": "chat.completion", "usage": usage}
        if body.get("stream"):
            text = message.get("content") or ""
            deltas = [{"content": text[at : at + 3]} for at in range(0, len(text), 3)]
            deltas += [{"tool_calls": [{"index": 0, **one}]} for one in message.get("tool_calls", [])]
            choices = [{"index": 0, "delta": delta} for delta in deltas] + [{"index": 0, "finish_reason": finish}]
            events = [json.dumps({**envelope, "object": "chat.completion.chunk", "choices": [c]}) for c in choices]
            kind, answer = "text/event-stream", "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
        else:
            choice = {"index": 0, "message": message, "finish_reason": finish}
            kind, answer = "application/json", json.dumps({**envelope, "choices": [choice]})
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(answer.encode())


@pytest.fixture(autouse=True)
def direct_to_loopback(monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")


@pytest.fixture
def upstream():
    server = Upstream()
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def harness(tmp_path):
    (tmp_path / "harness").mkdir()
    (tmp_path / "harness/harness.toml").write_text(NO_RM)
    return tmp_path / "harness"


@pytest.fixture
def proxy(upstream, harness, tmp_path):
    """The proxy's address, without /v1. It must shut down cleanly when asked to."""
    command = [SNAFFLE, "serve", "--json", "--upstream", upstream.url, "--harness", harness, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        yield json.loads(server.stdout.readline())["base_url"].removesuffix("/v1")
        server.terminate()
        assert server.wait() == 0
