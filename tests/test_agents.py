"""Real coding agents through `wrap`, against a scripted upstream.

They run only where SNAFFLE_AGENTS names a folder that holds `codex`, `claude` and `mini`. Give them a network
namespace with nothing but loopback: see docs/proxy.md.
"""

import itertools
import json
import os
import subprocess

import pytest
from conftest import NO_RM, call, say, snaffle

AGENTS = os.environ.get("SNAFFLE_AGENTS")
pytestmark = pytest.mark.skipif(not AGENTS, reason="SNAFFLE_AGENTS is not set, so no real agent was run")
FINISH = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


def wrap(upstream, harness, folder, command, **variables):
    (folder / "home").mkdir()
    variables |= {"PATH": f"{AGENTS}:{os.environ['PATH']}", "HOME": str(folder / "home")}
    arguments = ["wrap", "--upstream", upstream.url, "--harness", harness, "--", *command]
    return snaffle(*arguments, cwd=folder, env=variables, stdin=subprocess.DEVNULL, timeout=300)


CLAUDE = ["claude", "-p", "Greet.", "--model", "m", "--allowedTools", "Bash(echo:*)"]
CODEX = ["codex", "exec", "--skip-git-repo-check", "-m", "m", "-c", "check_for_update_on_startup=false", "Greet."]


@pytest.mark.parametrize(("command", "tool", "argument"), [(CLAUDE, "Bash", "command"), (CODEX, "exec_command", "cmd")])
def test_a_task_that_needs_a_repair_and_a_veto(upstream, harness, tmp_path, command, tool, argument):
    leaked = f"<tool_call>{json.dumps({'name': tool, 'arguments': {argument: 'echo three'}})}</tool_call>"
    script = [call(tool, f"{{'{argument}': 'echo one',}}"), call(tool, {argument: "rm x"})]
    script += [call(tool, {argument: "echo two"}), say(leaked), say("Greeted.")]
    upstream.script = lambda request: script.pop(0) if request.get("tools") else say("A title")
    assert "Greeted." in wrap(upstream, harness, tmp_path, command, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
    requests = [request["messages"] for request in upstream.requests if request.get("tools")]
    results = [message["content"] for message in requests[-1] if message["role"] == "tool"]
    assert [word in result for word, result in zip(["one", "Not run", "two", "three"], results, strict=True)] == [
        True
    ] * 4
    assert all(later[: len(earlier)] == earlier for earlier, later in itertools.pairwise(requests))


def mini(upstream, harness, folder):
    variables = {
        "MSWEA_CONFIGURED": "true",
        "MSWEA_COST_TRACKING": "ignore_errors",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    wrap(
        upstream,
        harness,
        folder,
        ["mini", "-m", "openai/m", "-t", "Fix.", "-y", "--exit-immediately", "-o", "run.json"],
        **variables,
    )
    return json.loads((folder / "run.json").read_text())


def test_mini_swe_agent_is_refused_an_early_finish(upstream, tmp_path):
    commands = [
        "echo 'assert 0' > fix.py",
        "python3 fix.py",
        FINISH,
        "echo 'assert 1' > fix.py",
        "python3 fix.py",
        FINISH,
    ]
    upstream.script = [call("bash", {"command": command}) for command in commands]
    assert mini(upstream, "coding", tmp_path)["info"]["exit_status"] == "Submitted"
    assert "You cannot finish yet" in upstream.requests[3]["messages"][-1]["content"] and not upstream.script


def test_mini_swe_agent_is_compacted_and_recalls_a_result_exactly(upstream, harness, tmp_path):
    (harness / "harness.toml").write_text(NO_RM + '[[rule]]\nuse = "compact"\n')
    upstream.script = [call("bash", {"command": f"seq {start}000 {start}400"}) for start in range(1, 21)]
    upstream.script += [call("recall", {"id": "r2"}), call("bash", {"command": FINISH})]
    results = [m["content"] for m in mini(upstream, harness, tmp_path)["messages"] if m["role"] == "tool"]
    *earlier, recalled = upstream.requests[-1]["messages"]
    assert recalled["content"] == results[1] and all(message.get("content") != results[1] for message in earlier)
