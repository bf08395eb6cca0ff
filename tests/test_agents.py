"""Real coding agents through `wrap`, against a scripted upstream."""

import itertools
import json

import pytest
from agents import Place, needs_agents
from conftest import NO_RM, call, say

pytestmark = needs_agents
FINISH = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path)


def wrap(upstream, harness, place, command):
    return place.wrap(["--upstream", upstream.url, "--harness", harness], command).stdout


CLAUDE = ["claude", "-p", "Greet.", "--model", "m", "--allowedTools", "Bash(echo:*)"]
CODEX = ["codex", "exec", "--skip-git-repo-check", "-m", "m", "-c", "check_for_update_on_startup=false", "Greet."]


@pytest.mark.parametrize(("command", "tool", "argument"), [(CLAUDE, "Bash", "command"), (CODEX, "exec_command", "cmd")])
def test_a_task_that_needs_a_repair_and_a_veto(upstream, harness, place, command, tool, argument):
    leaked = f"<tool_call>{json.dumps({'name': tool, 'arguments': {argument: 'echo three'}})}</tool_call>"
    script = [call(tool, f"{{'{argument}': 'echo one',}}"), call(tool, {argument: "rm x"})]
    script += [call(tool, {argument: "echo two"}), say(leaked), say("Greeted.")]
    upstream.script = lambda request: script.pop(0) if request.get("tools") else say("A title")
    assert "Greeted." in wrap(upstream, harness, place, command)
    requests = [request["messages"] for request in upstream.requests if request.get("tools")]
    results = [message["content"] for message in requests[-1] if message["role"] == "tool"]
    assert [word in result for word, result in zip(["one", "Not run", "two", "three"], results, strict=True)] == [
        True
    ] * 4
    assert all(later[: len(earlier)] == earlier for earlier, later in itertools.pairwise(requests))


def test_twenty_edits_by_claude_code_are_one_episode(upstream, harness, place):
    """Claude Code echoes each edit with `replace_all` added, and a command without its `cd`."""
    path = place.project / "count.txt"
    path.write_text("count 0\n")
    script = [call("Read", {"file_path": str(path)})]
    for number in range(20):
        edit = {"file_path": str(path), "old_string": f"count {number}", "new_string": f"count {number + 1}"}
        script.append(call("Edit", edit))
        if number % 7 == 0:
            script += [
                call("Bash", {"command": "rm x"}),
                call("Bash", {"command": f"cd {place.project} && echo {number}"}),
            ]
    script.append(say("Counted."))
    upstream.script = lambda request: script.pop(0) if request.get("tools") else say("A title")
    command = [*CLAUDE, "Read", "Edit"]
    assert "Counted." in wrap(upstream, harness, place, command)
    assert path.read_text() == "count 20\n"

    requests = [request["messages"] for request in upstream.requests if request.get("tools")]
    assert len(requests) == 28 and "replace_all" in json.dumps(requests[-1])
    assert all(later[: len(earlier)] == earlier for earlier, later in itertools.pairwise(requests))
    assert len(place.snaffle("export").splitlines()) == 1


def mini(upstream, harness, place):
    wrap(
        upstream, harness, place, ["mini", "-m", "openai/m", "-t", "Fix.", "-y", "--exit-immediately", "-o", "run.json"]
    )
    return json.loads((place.project / "run.json").read_text())


def test_mini_swe_agent_is_refused_an_early_finish(upstream, place):
    commands = [
        "echo 'assert 0' > fix.py",
        "python3 fix.py",
        FINISH,
        "echo 'assert 1' > fix.py",
        "python3 fix.py",
        FINISH,
    ]
    upstream.script = [call("bash", {"command": command}) for command in commands]
    assert mini(upstream, "coding", place)["info"]["exit_status"] == "Submitted"
    assert "You cannot finish yet" in upstream.requests[3]["messages"][-1]["content"] and not upstream.script


def test_mini_swe_agent_is_compacted_and_recalls_a_result_exactly(upstream, harness, place):
    (harness / "harness.toml").write_text(NO_RM + '[[rule]]\nuse = "compact"\n')
    upstream.script = [call("bash", {"command": f"seq {start}000 {start}400"}) for start in range(1, 21)]
    upstream.script += [call("recall", {"id": "r2"}), call("bash", {"command": FINISH})]
    results = [m["content"] for m in mini(upstream, harness, place)["messages"] if m["role"] == "tool"]
    *earlier, recalled = upstream.requests[-1]["messages"]
    assert recalled["content"] == results[1] and all(message.get("content") != results[1] for message in earlier)
