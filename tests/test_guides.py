"""The guides' commands, read from the pages and run in order. Only the model and other people's agents are stand-ins."""

import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from conftest import ROOT, SNAFFLE, call, say

AGENT = f"""#!{sys.executable}
import json, os, urllib.request
if url := os.environ.get("OPENAI_BASE_URL"):
    body = json.dumps({{"model": "m", "messages": [{{"role": "user", "content": "Hello."}}]}}).encode()
    print(urllib.request.urlopen(urllib.request.Request(url + "/chat/completions", body)).read())
"""
SOURCE = "def retry_after_rate_limit(send):\n    return send()\n\n\ndef main():\n    retry_after_rate_limit(print)\n"
# What each page's commands must have printed, or left in the folder.
SIGNS = {
    "proxy": ["I cannot", '"status":"ok"'],
    "evolve": ["Kept 0 of 0 edits", "Certified", ".snaffle/report.html", "without call_rescue"],
    "logs": ["repeated-failure (veto)"],
    "cost": ["with the harness", "I cannot", "./saving"],
    "handbook": ["net.py:1-2 retry_after_rate_limit", "## Stages", "net.py:5-6 main", "handbook.html"],
    "adapters": ["20/20"],
    "shop": ["3/3"],
}


def commands(page):
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / f"docs/{page}.md").read_text())
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [re.sub(r" +#.*", "", line) for line in lines if re.search(r"(^|[|&] )snaffle ", line)]


def model(request):
    """It can multiply, but leaves the call in its text."""
    last = request["messages"][-1]
    if last["role"] == "tool":
        return say(last["content"])
    if "multiply" not in json.dumps(request.get("tools")):
        return say("I cannot.") if "tool_choice" not in request else call("answer", {"value": "none"})
    a, b = map(int, re.findall(r"\d+", last["content"])[:2])
    return say(f"<tool_call>{json.dumps({'name': 'multiply', 'arguments': {'a': a, 'b': b}})}</tool_call>")


def write_logs(path, task):
    loop = [call("shell", {"command": "make"}), {"role": "tool", "tool_call_id": "c", "content": "Error: no rule"}] * 5
    runs = [{"messages": [{"role": "user", "content": f"Build {task} {n}."}, *loop], "reward": 0} for n in range(3)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(run) + "\n" for run in runs))


@pytest.fixture
def folder(tmp_path):
    """A user's folder: their logs, their code with a change in it, and the commands on their path."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/snaffle").symlink_to(SNAFFLE)
    for name in ("codex", "claude", "my-agent"):
        (tmp_path / "bin" / name).write_text(AGENT)
        (tmp_path / "bin" / name).chmod(0o755)
    for logs in ("my-logs/a.jsonl", ".codex/sessions/b.jsonl", "runs.jsonl"):
        write_logs(tmp_path / logs, logs)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "policy.md").write_text("Use the tool for every sum.\n")
    (tmp_path / "net.py").write_text(SOURCE)
    subprocess.run("git init -q && git add net.py", shell=True, cwd=tmp_path, check=True)
    (tmp_path / "net.py").write_text(SOURCE.replace("limit(send)", "limit(send, wait)"))
    return tmp_path


def serve(command, **options):
    with subprocess.Popen(f"exec {command} --json --listen 127.0.0.1:0", stdout=subprocess.PIPE, **options) as server:
        address = json.loads(server.stdout.readline())["base_url"].removesuffix("/v1")
        health = urllib.request.urlopen(f"{address}/health").read().decode()
        server.terminate()
    assert server.returncode == 0
    return health


@pytest.mark.parametrize("page", SIGNS)
def test_a_guides_commands_work_as_written(page, folder, upstream):
    upstream.script = model
    variables = {"HOME": str(folder), "PATH": f"{folder}/bin:{os.environ['PATH']}", "NO_PROXY": "127.0.0.1"}
    options, printed = {"shell": True, "cwd": folder, "env": variables, "text": True}, ""
    for written in commands(page):
        command = written.replace("…", "--env suite.toml --model NAME@URL --budget 8 --no-test --out again")
        command = re.sub(r"http://\S+|\b(BASE_)?URL\b", upstream.url, re.sub(r"local:\S+", "NAME@URL", command))
        if command.startswith("snaffle serve"):
            printed += serve(command, **options)
            continue
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False, **options)
        assert done.returncode == 0, f"{written}\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
        printed += done.stdout
    assert [sign for sign in SIGNS[page] if sign not in printed and not Path(folder, sign).exists()] == [], printed
