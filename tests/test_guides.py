"""The guides' commands, read from the pages and run in order. Only the model and other people's agents are stand-ins."""

import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from conftest import ROOT, SNAFFLE, call, say, snaffle
from test_support import hasty

AGENT = f"""#!{sys.executable}
import json, os, urllib.request
if url := os.environ.get("OPENAI_BASE_URL"):
    body = json.dumps({{"model": "m", "messages": [{{"role": "user", "content": "Hello."}}]}}).encode()
    print(urllib.request.urlopen(urllib.request.Request(url + "/chat/completions", body)).read())
"""
SOURCE = "def retry_after_rate_limit(send):\n    return send()\n\n\ndef main():\n    retry_after_rate_limit(print)\n"
# Each page, and what its commands must have printed or left in the folder.
SIGNS = {
    "tutorial": ["Certified", '"reward": 1.0', "examples/greenhouse/harness/evolution.json"],
    "guides/coding": ["I cannot", "no_test_edits", ".codex/hooks.json"],
    "guides/support": ["wrong writes", "Certified", "examples/support/evolved/harness.toml"],
    "guides/production": ["repeated-failure (veto)", '"state":"running"'],
    "guides/pull-requests": ["summary.md"],
    "guides/evolve": ["Kept 0 of 0 edits", "Certified", ".snaffle/report.html", "without call_rescue"],
    "guides/cost": ["with the harness", "I cannot", "./saving"],
    "guides/handbook": ["net.py:1-2 retry_after_rate_limit", "## Stages", "net.py:5-6 main", "handbook.html"],
    "concepts/verdicts": ["Certified", "my-harness/evolution.json"],
    "reference/proxy": ["I cannot", '"status":"ok"'],
    "reference/adapters": ["20/20"],
}
# CI has installed these already, and the model's server is a stand-in.
SET_UP = ("cargo install", "pip install", "llama-server")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / f"docs/{page}.md").read_text())


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [re.sub(r" +#.*", "", line) for line in lines if not line.startswith(SET_UP)]


def gardener(request):
    """It solves a greenhouse task once it has been shown an example."""
    requests = [message["content"] for message in request["messages"] if message["role"] == "user"]
    if len(requests) == 1 or request["messages"][-1]["role"] == "tool":
        return say("Done.")
    task = next(task for task in read_tasks(ROOT / "examples/greenhouse") if task["request"] in requests[-1])
    name, *values = task["expected"]
    [schema] = [tool["function"]["parameters"] for tool in request["tools"] if tool["function"]["name"] == name]
    return call(name, dict(zip(schema["properties"], values, strict=True)))


def model(request):
    """It can multiply, but leaves the call in its text."""
    last = request["messages"][-1]
    if "water_bed" in json.dumps(request.get("tools")):
        return gardener(request)
    if "get_weather" in json.dumps(request.get("tools")):
        return call("get_weather", {})
    if "get_booking" in json.dumps(request.get("tools")):
        return hasty(request)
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


def read_tasks(example):
    return [json.loads(line) for line in (example / "tasks.jsonl").read_text().splitlines()]


def keep_few_tasks(example):
    """Each episode starts Python and an SDK, so only as many stay as a verdict needs."""
    tasks, kept = read_tasks(example), []
    for split, count in {"train": 4, "confirm": 6, "test": 1}.items():
        kept += [task for task in tasks if task["split"] == split][:count]
    (example / "tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in kept))


@pytest.fixture
def folder(tmp_path):
    """A user's folder: their logs, their code with a change in it, and the commands on their path."""
    tmp_path /= "project"
    (tmp_path / "bin").mkdir(parents=True)
    (tmp_path / "bin/snaffle").symlink_to(SNAFFLE)
    for name in ("codex", "claude", "opencode", "my-agent"):
        (tmp_path / "bin" / name).write_text(AGENT)
        (tmp_path / "bin" / name).chmod(0o755)
    for logs in ("my-logs/a.jsonl", ".codex/sessions/b.jsonl", "runs.jsonl"):
        write_logs(tmp_path / logs, logs)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    keep_few_tasks(tmp_path / "examples/greenhouse")
    keep_few_tasks(tmp_path / "examples/support")
    (tmp_path / "policy.md").write_text("Use the tool for every sum.\n")
    (tmp_path / "net.py").write_text(SOURCE)
    subprocess.run("git init -q -b main && git add net.py", shell=True, cwd=tmp_path, check=True)
    (tmp_path / "net.py").write_text(SOURCE.replace("limit(send)", "limit(send, wait)"))
    return tmp_path


def prepare(page, folder):
    """Does what the page takes as given, or asks for in words."""
    if page in ("guides/pull-requests", "concepts/verdicts"):
        snaffle("init", cwd=folder)
        shutil.copytree(folder / "harness", folder / "my-harness")
        commit = "git add *.toml *.py *.jsonl harness && git -c user.name=a -c user.email=a@example.com commit -qm Start"
        subprocess.run(commit, shell=True, cwd=folder, check=True)
    if page == "guides/coding":
        (folder / "my-harness").mkdir()
        (folder / "my-harness/harness.toml").write_text(blocks(page, "toml")[0])


@contextmanager
def serving(command, **options):
    """Gives the proxy's address, once it has served a turn of the session that the pages name."""
    with subprocess.Popen(f"exec {command} --json --listen 127.0.0.1:0", stdout=subprocess.PIPE, **options) as server:
        try:
            address = json.loads(server.stdout.readline())["base_url"].removesuffix("/v1")
            tools = [{"type": "function", "function": {"name": "shell", "parameters": {}}}]
            body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hello."}], "tools": tools})
            turn = urllib.request.Request(f"{address}/v1/chat/completions", body.encode())
            turn.add_header("x-snaffle-session", "ticket-81")
            urllib.request.urlopen(turn).read()
            yield address
        finally:
            server.terminate()
    assert server.returncode == 0


@pytest.mark.parametrize("page", SIGNS)
def test_a_guides_commands_work_as_written(page, folder, upstream):
    # `doctor` goes by the count of tokens.
    upstream.script = lambda request: model(request) | {"usage": {"prompt_tokens": len(json.dumps(request)) // 4}}
    prepare(page, folder)
    path = f"{folder}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
    variables = {"HOME": str(folder), "PATH": path, "NO_PROXY": "127.0.0.1"}
    options = {"shell": True, "cwd": folder, "env": variables, "text": True}
    printed = proxy = ""
    with ExitStack() as running:
        for written in commands(page):
            command = written.replace("…", "--env suite.toml --model NAME@URL --budget 8 --no-test --out again")
            if command.startswith("curl"):
                command = command.replace("http://127.0.0.1:8787", proxy) + " --fail"
            else:
                command = re.sub(r"http://\S+|\b(BASE_)?URL\b", upstream.url, re.sub(r"local:\S+", "NAME@URL", command))
            if re.fullmatch(r"cd \S+", command):
                options["cwd"] /= command.split()[1]
            elif command.startswith("snaffle serve"):
                running.close()
                proxy = running.enter_context(serving(command, **options))
                printed += urllib.request.urlopen(f"{proxy}/health").read().decode()
            else:
                done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False, **options)
                assert done.returncode == 0, f"{written}\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
                printed += done.stdout
    assert [sign for sign in SIGNS[page] if sign not in printed and not Path(folder, sign).exists()] == [], printed
