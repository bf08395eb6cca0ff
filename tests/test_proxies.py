"""Proxies as processes: several behind a balancer, killed, and on a full disk."""

import json
import random
import resource
import signal
import sqlite3
import subprocess
import threading
import time
import urllib.request
from contextlib import closing, suppress
from http.client import HTTPException

import pytest
from conftest import KILLS, SNAFFLE, call, refusal, results, run, say, wait_until

TOOLS = [{"type": "function", "function": {"name": "shell", "parameters": {"type": "object"}}}]


@pytest.fixture
def serve(upstream, harness, tmp_path):
    """Starts a proxy whose model is vetoed once, and then calls for ever."""
    upstream.script = lambda request: call("shell", {"cmd": "ls" if results(request) else "rm x"})
    servers = []

    def start(store, **options):
        flags = ["--upstream", upstream.url, "--harness", harness, "--listen", "127.0.0.1:0", "--store", store]
        with (tmp_path / "log").open("a") as log:
            server = subprocess.Popen(
                [SNAFFLE, "serve", "--json", *flags], cwd=tmp_path, stdout=subprocess.PIPE, stderr=log, **options
            )
        servers.append(server)
        server.url = json.loads(server.stdout.readline())["base_url"].removesuffix("/v1")
        return server

    yield start
    for server in servers:
        server.kill()
        server.communicate()


def turn(server, messages):
    """The history after one more call and its result."""
    body = json.dumps({"model": "m", "messages": messages, "tools": TOOLS}).encode()
    request = urllib.request.Request(f"{server.url}/v1/chat/completions", body, {"content-type": "application/json"})
    with urllib.request.urlopen(request) as response:
        reply = json.load(response)["choices"][0]["message"]
    return [*messages, reply, {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "ok"}]


def opening(text):
    return [{"role": "user", "content": text}]


def count(server, name):
    with urllib.request.urlopen(f"{server.url}/metrics") as response:
        lines = response.read().decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"snaffle_{name}"))


def model_sees_the_veto(upstream):
    return "Do not remove files." in results(upstream.requests[-1])[0]


@pytest.mark.parametrize(
    ("store", "is_misrouted", "is_kept"), [("other", False, True), ("one", True, True), ("other", True, False)]
)
def test_a_misrouted_request_loses_the_hidden_turns_unless_the_store_is_shared(
    serve, upstream, store, is_misrouted, is_kept
):
    first, second = serve("one"), serve(store)
    turn(second if is_misrouted else first, turn(first, opening("Tidy up.")))
    assert (model_sees_the_veto(upstream), count(second, "cold_starts_total")) == (is_kept, not is_kept)


def test_no_kill_loses_a_hidden_turn_whose_reply_the_client_got(serve, upstream, tmp_path):
    draw, answered = random.Random(1), []

    def talk(server, name):
        with suppress(OSError, HTTPException):
            while True:
                answered.append(turn(server, opening(f"Task {name} {len(answered)}.")))

    server = serve("store")
    for _ in range(KILLS // 3):
        clients = [threading.Thread(target=talk, args=(server, draw.random())) for _ in range(3)]
        for client in clients:
            client.start()
        wait_until(lambda: answered)
        time.sleep(draw.uniform(0, 0.2))
        server.kill()
        for client in clients:
            client.join()
        with closing(sqlite3.connect(tmp_path / "store/snaffle.db")) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        server = serve("store")
        while answered:
            turn(server, answered.pop())
            assert model_sees_the_veto(upstream)


def fill_the_disk():
    """No file can grow past 400 kB."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))


def test_on_a_full_disk_the_proxy_says_so_and_serves_on(serve, upstream, tmp_path):
    server = serve("store", preexec_fn=fill_the_disk)
    for number in range(12):
        turn(server, turn(server, opening(f"{number} " * 30_000)))
        assert model_sees_the_veto(upstream)
    assert count(server, "store_failures_total") > 0 and "the store" in (tmp_path / "log").read_text()


def test_on_a_full_disk_a_run_stops_clearly_and_resumes(tmp_path):
    command = ["--env", "shop", "--model", "idle", "--split", "all"]
    assert "store" in refusal("run", *command, cwd=tmp_path, preexec_fn=fill_the_disk)
    resumed, clean = run(*command, cwd=tmp_path), run(*command, "--store", "clean", cwd=tmp_path)
    assert resumed["tasks"] == clean["tasks"] and resumed["errors"] == 0


def test_two_runs_share_one_store(upstream, tmp_path):
    upstream.script = lambda _: say("No.")
    command = ["--env", "shop", "--model", f"m@{upstream.url}", "--split", "all"]
    with subprocess.Popen([SNAFFLE, "run", "--json", *command], cwd=tmp_path, stdout=subprocess.PIPE) as other:
        summary = run(*command, cwd=tmp_path)
        assert json.load(other.stdout)["tasks"] == summary["tasks"] and summary["errors"] == 0
    assert run(*command, cwd=tmp_path)["reused"] == summary["episodes"]
