"""The adapter protocol, and the shipped adapters on the real benchmarks."""

import json
import os
import sys

import pytest
from conftest import EVERY_TASK, ROOT, call, refusal, results, run, say, shared
from servers import Reply

LOCK = f"adapter:{sys.executable} {ROOT}/examples/lock.py"
SOME = [] if EVERY_TASK else ["--limit", 4]


@pytest.fixture
def tau(monkeypatch):
    if "TAU_PYTHON" not in os.environ:
        pytest.skip("TAU_PYTHON does not name a Python that has tau2")
    monkeypatch.setenv("SNAFFLE_PYTHON", os.environ["TAU_PYTHON"])
    return ["--data", shared("tau"), "--concurrency", 1]


def test_an_adapter_of_ones_own_is_played_and_its_trials_give_pass_hat_k(server, tmp_path):
    assert run("--env", LOCK, "--model", "reference", "--split", "all", cwd=tmp_path)["successes"] == 60
    # A server that is known to take a seed gets the trial's number as that.
    server.pages["/props"] = {"chat_template": "", "model_path": "m.gguf"}
    dial = Reply(tool="dial", arguments=json.dumps({"number": 2 * 37 % 64}))
    server.script = lambda request: dial if request["seed"] else Reply("No.")
    summary = run("--env", LOCK, "--model", server.model, "--trials", 3, cwd=tmp_path)
    assert summary["pass_hat"] == pytest.approx([2 / 3 / 20, 1 / 3 / 20, 0])


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("input(); print('hello')", "something other than JSON on stdout: hello"),
        ("input(); raise SystemExit('no data here')", "ended without an answer\n  no data here"),
        ("input(); print('{}')", 'answered "describe" wrongly: missing field `name`'),
        ("input(); print('x' * 17_000_000)", "a line of over 16777216 bytes"),
    ],
)
def test_a_broken_adapter_is_named_with_the_cause(tmp_path, program, message):
    (tmp_path / "env.py").write_text(program)
    assert message in refusal("run", "--env", f"adapter:{sys.executable} env.py", "--model", "idle", cwd=tmp_path)


def test_an_adapter_that_dies_in_one_episode_costs_only_that_episode(tmp_path):
    source = (ROOT / "examples/lock.py").read_text()
    (tmp_path / "env.py").write_text(source.replace("= CODES[task],", "= CODES[task] // (task != 'lock-5'),"))
    summary = run("--env", f"adapter:{sys.executable} env.py", "--model", "reference", cwd=tmp_path)
    assert (summary["successes"], summary["errors"]) == (19, 1)


@pytest.mark.parametrize("env", ["tau-airline", "tau-retail", "tau-telecom", "tau-telecom --solo"])
def test_taus_gold_actions_score_1(tau, tmp_path, env):
    summary = run("--env", *env.split(), *tau, "--model", "reference", "--split", "all", *SOME, cwd=tmp_path)
    assert summary["episodes"] >= 4 and [task["id"] for task in summary["tasks"] if not task["success"]] == []


def test_taus_user_is_its_own_model_with_its_own_tools_and_doing_nothing_fails(tau, upstream, tmp_path):
    scripts = {
        "user": [say("No signal."), call("check_status_bar", {}), say(""), say("###STOP###")],
        "agent": [say("Look at your phone."), call("no_such_tool", {}), say("Goodbye.")],
    }
    upstream.script = lambda request: scripts[request["model"]].pop(0)
    models = ["--model", f"agent@{upstream.url}", "--user-model", f"user@{upstream.url}"]
    summary = run("--env", "tau-telecom", *tau, *models, "--limit", 1, cwd=tmp_path)
    assert (summary["endings"], summary["successes"], scripts) == ({"finished": 1}, 0, {"user": [], "agent": []})
    user, agent = upstream.requests[:2]
    assert "<scenario>" in json.dumps(user) and "check_status_bar" in json.dumps(user["tools"])
    assert "<scenario>" not in json.dumps(agent) and "check_status_bar" not in json.dumps(agent["tools"])
    assert [message["content"] for message in agent["messages"][1:]] == ["Hi! How can I help you today?", "No signal."]


@pytest.fixture
def alfworld():
    """Snaffle sets up the Python environment itself, unless SNAFFLE_PYTHON names one."""
    return ["--env", "alfworld", "--concurrency", 1]


def test_recorded_alfworld_games_replay_exactly(alfworld, upstream, tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    (data / "valid_unseen.tar.gz").symlink_to(shared("alfworld/valid_unseen.tar.gz"))
    games = [json.loads(line) for line in shared("alfworld/conformance.jsonl").read_text().splitlines()]
    for number, game in enumerate(games):
        (data / "new_std.json").write_text(json.dumps({"any": [game["game"]]}))
        # The protocol replaces a command that is not admissible, and such a command changes nothing in the game.
        before = [game, *game["steps"]]
        steps = [
            step for last, step in zip(before, game["steps"], strict=False) if step["action"] in last["admissible"]
        ]
        upstream.script = [call("take_action", {"action": step["action"]}) for step in steps]
        # With a store that knows the model, the first request would only ask whether it is still the same.
        flags = ["--data", data, "--model", f"m@{upstream.url}", "--store", f"store{number}"]
        assert run(*alfworld, *flags, cwd=tmp_path)["successes"] == 1
        seen = [result.split(" AVAILABLE ACTIONS: ") for result in results(upstream.requests[-1])]
        assert len(seen) == len(steps) - 1 > 3
        for (text, choices), step in zip(seen, steps, strict=False):
            assert step["observation"].endswith(text) and choices.splitlines() == step["admissible"]


def test_alfworlds_planner_wins_and_the_shipped_harness_guides_only_with_its_grant(alfworld, upstream, tmp_path):
    games = [*alfworld, "--data", shared("alfworld"), "--split", "train", "--limit", 2]
    assert run(*games, "--model", "reference", cwd=tmp_path)["successes"] == 2

    def obey(request):
        _, found, action = request["messages"][-1]["content"].rpartition("Next action: ")
        return call("take_action", {"action": action.splitlines()[0] if found else "look"})

    upstream.script = obey
    harnessed = [*games, "--model", f"m@{upstream.url}", "--harness", "alfworld"]
    assert [run(*harnessed, *grant, cwd=tmp_path)["successes"] for grant in ([], ["--grant", "plan"])] == [0, 2]
