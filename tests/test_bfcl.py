"""BFCL, with the package that the first use installs."""

import pytest
from conftest import EVERY_TASK, call, run, say


@pytest.fixture(autouse=True)
def one_cache(monkeypatch, tmp_path_factory):
    monkeypatch.delenv("SNAFFLE_PYTHON", raising=False)
    monkeypatch.setenv("SNAFFLE_CACHE", str(tmp_path_factory.getbasetemp() / "bfcl"))


@pytest.mark.parametrize("env", ["bfcl", "bfcl-multi-turn"])
def test_the_makers_answers_pass_and_doing_nothing_passes_only_where_no_tool_fits(env, tmp_path):
    flags = ["--env", env, "--concurrency", 1, "--split", "confirm", *([] if EVERY_TASK else ["--limit", 12])]
    solved = run(*flags, "--model", "reference", cwd=tmp_path)
    assert solved["errors"] == 0 and solved["successes"] >= 0.9 * solved["episodes"]
    for task in run(*flags, "--model", "idle", cwd=tmp_path)["tasks"]:
        assert (task["reward"] == 1) == ("irrelevance" in task["id"])


def test_only_the_first_reply_counts_and_a_rescued_call_is_one(upstream, tmp_path):
    flags = ["--env", "bfcl", "--task", "simple_python_0", "--model", f"m@{upstream.url}", "--no-cache"]
    upstream.script = lambda _: call("calculate_triangle_area", {"base": 10, "height": 5})
    assert run(*flags, cwd=tmp_path)["tasks"][0]["steps"] == 1
    upstream.script = lambda _: say('{"name": "calculate_triangle_area", "arguments": {"base": 10, "height": 5}}')
    assert [run(*flags, "--harness", name, cwd=tmp_path)["successes"] for name in ("none", "general")] == [0, 1]


def test_a_models_arguments_are_never_run_as_code(upstream, tmp_path):
    code = f"x=open({str(tmp_path / 'ran')!r}, 'w'), y"
    upstream.script = lambda request: say("No.") if len(request["messages"]) > 1 else call("ls", {code: 1})
    flags = ["--env", "bfcl-multi-turn", "--task", "multi_turn_base_0", "--model", f"m@{upstream.url}"]
    assert run(*flags, cwd=tmp_path)["errors"] == 0
    assert "no such function or argument" in str(upstream.requests[-1]) and not (tmp_path / "ran").exists()
