"""`replay --env`: recorded replies, through a harness, into the real environment."""

import json

from conftest import ROOT, call, run, say, shared, snaffle

REFUSE = 'format = 1\n[[rule]]\nuse = "guard"\ntools = ["{}"]\nrequire = "false"\nmessage = "Not that."\n'


def scored(*flags, cwd):
    return json.loads(snaffle("replay", "--json", *flags, cwd=cwd))["scored"]


def test_a_repair_is_proved_on_recorded_runs_with_no_model(tmp_path):
    lines = shared("trajectories/agentbench/dbbench/gemma2-9b.jsonl").read_text().splitlines()
    (tmp_path / "runs.jsonl").write_text("\n".join(lines[:60]))
    snaffle("import", "runs.jsonl", cwd=tmp_path)
    flags = ["--env", "dbbench", "--data", shared("dbbench"), "--harness"]
    bare = scored(*flags, "none", cwd=tmp_path)
    assert bare["agree"] >= 0.95 * bare["episodes"] and (bare["won"], bare["lost"], bare["open"]) == (0, 0, 0)
    repaired = scored(*flags, ROOT / "examples/dbbench-repairs", cwd=tmp_path)
    assert repaired["won"] > 0 and repaired["lost"] == 0


def test_an_episode_in_which_the_model_would_see_something_new_is_open_until_a_model_resumes_it(upstream, tmp_path):
    upstream.script = lambda request: (
        say("Done.") if len(request["messages"]) > 2 else call("decline", {"reason": "no"})
    )
    model = ["--model", f"m@{upstream.url}"]
    solved = run("--env", "shop", "--limit", 12, *model, cwd=tmp_path)["successes"]
    (tmp_path / "h").mkdir()
    (tmp_path / "h/harness.toml").write_text(REFUSE.format("decline"))
    flags = ["--env", "shop", "--harness", "./h"]
    asked = len(upstream.requests)
    alone = scored(*flags, cwd=tmp_path)
    assert (alone["agree"], alone["open"], alone["lost"], len(upstream.requests)) == (12, 12, 0, asked)

    resumed = scored(*flags, *model, cwd=tmp_path)
    assert (resumed["open"], resumed["resumed"], resumed["lost"]) == (0, 12, solved) and solved > 0
    assert all("Not that." in request["messages"][-1]["content"] for request in upstream.requests[asked:])
