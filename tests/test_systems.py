"""Each main job once, in a way that holds on Linux, macOS and Windows. It needs only pytest."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import urllib.request

import pytest
from conftest import NO_RM, SNAFFLE, call, free_port, run, say, snaffle, wait_until

ASK = """
import json, os, sys, urllib.request
tools = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]
body = json.dumps({"model": "m", "tools": tools, "messages": [{"role": "user", "content": "Tidy up."}]}).encode()
print(urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read().decode())
sys.exit(7)
"""
# It leaves a child behind, which listens for as long as it lives.
LEAVES_A_CHILD = """
import subprocess, sys
listen = "import socket, time; s = socket.create_server(('127.0.0.1', %d)); print(flush=True); time.sleep(300)"
subprocess.Popen([sys.executable, "-c", listen], stdout=subprocess.PIPE).stdout.readline()
print('{"reward": 1}')
"""
CAP = 'export function realize({ args }) { if (args?.command === "big") return { veto: "Too big." }; }'


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my project"
    (folder / "rules/hooks").mkdir(parents=True)
    (folder / "rules/harness.toml").write_text(NO_RM)
    (folder / "rules/hooks/cap.js").write_text(CAP)
    (folder / "ask.py").write_text(ASK)
    return folder


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_serve_applies_rules_and_hooks(project, upstream):
    upstream.script = [call("bash", {"command": command}) for command in ("rm x", "big", "ls")]
    command = [SNAFFLE, "serve", "--upstream", upstream.url, "--harness", "./rules", "--json", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["base_url"]
            assert b"ok" in urllib.request.urlopen(url.replace("/v1", "/health")).read()
            variables = os.environ | {"OPENAI_BASE_URL": url}
            asked = subprocess.run([sys.executable, "ask.py"], cwd=project, env=variables, capture_output=True, check=False)
        finally:
            server.terminate()
    [handed] = json.loads(asked.stdout)["choices"][0]["message"]["tool_calls"]
    assert json.loads(handed["function"]["arguments"]) == {"command": "ls"}


def test_wrap_finds_a_script_on_the_path_and_gives_its_status(project, upstream):
    upstream.script = [say("It is tidy.")]
    if os.name == "nt":
        (project / "my-agent.cmd").write_text(f'@"{sys.executable}" ask.py\n')
    else:
        (project / "my-agent").write_text(f"#!/bin/sh\nexec {shlex.quote(sys.executable)} ask.py\n")
        (project / "my-agent").chmod(0o755)
    variables = os.environ | {"PATH": f"{project}{os.pathsep}{os.environ['PATH']}"}
    command = [SNAFFLE, "wrap", "--upstream", upstream.url, "--", "my-agent"]
    done = subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True, check=False)
    assert (done.returncode, "It is tidy." in done.stdout) == (7, True), done.stderr


def test_a_hook_is_installed_and_denies_a_call(project):
    snaffle("hook", "claude-code", "--install", "--harness", "./rules", cwd=project)
    assert "PreToolUse" in json.loads((project / ".claude/settings.local.json").read_text())["hooks"]
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(project), "tool_use_id": "t"}
    event |= {"tool_name": "Bash", "tool_input": {"command": "rm x"}}
    words = ["hook", "claude-code", "--harness", "./rules", "--no-resident"]
    answer = json.loads(snaffle(*words, cwd=project, input=json.dumps(event)))
    assert answer["hookSpecificOutput"]["permissionDecision"] == "deny"


def multiplies_in_text(request):
    last = request["messages"][-1]
    if last["role"] == "tool" or "tools" not in request:
        return say(last["content"])
    a, b = map(int, re.findall(r"\d+", last["content"])[:2])
    return say(f"<tool_call>{json.dumps({'name': 'multiply', 'arguments': {'a': a, 'b': b}})}</tool_call>")


def test_a_harness_is_evolved_for_the_sample_agent_and_reported(project, upstream):
    upstream.script = multiplies_in_text
    snaffle("init", cwd=project)
    words = ["evolve", "--env", "suite.toml", "--model", f"m@{upstream.url}", "--budget", 8, "--no-test"]
    snaffle(*words, "--out", "evolved", "--require-certified", cwd=project)
    snaffle("check", "evolved", cwd=project)
    snaffle("report", cwd=project)
    assert (project / ".snaffle/report.html").stat().st_size > 0


def test_nothing_outlives_an_episode(project, upstream):
    upstream.script = lambda _: say("OK.")
    port = free_port()
    (project / "agent.py").write_text(LEAVES_A_CHILD % port)
    (project / "tasks.jsonl").write_text('{"id": "a", "split": "test"}\n')
    (project / "suite.toml").write_text(f'command = {json.dumps([sys.executable, "agent.py"])}\ntasks = "tasks.jsonl"\n')
    assert run("--env", "suite.toml", "--model", f"m@{upstream.url}", cwd=project)["successes"] == 1
    wait_until(lambda: not listens(port), 30)


def test_the_handbook_names_files_with_slashes(project):
    (project / "agent/net").mkdir(parents=True)
    (project / "agent/net/http.py").write_text("def retry_after_rate_limit(send):\n    return send()\n")
    found = snaffle("handbook", "locate", "--embeddings", "none", "retry after a rate limit", cwd=project)
    assert "agent/net/http.py:1-2 retry_after_rate_limit" in found
