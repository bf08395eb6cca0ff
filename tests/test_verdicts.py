"""What a verdict must not overlook or destroy."""

import json
import shutil

import pytest
from conftest import run, snaffle
from servers import Reply, write_harness, write_suite

TOOLS = [{"type": "function", "function": {"name": "get", "parameters": {"type": "object"}}}]


@pytest.mark.parametrize(("said", "counted"), [(2, 1), ("true", 1), (["refund"], 1), (0, 0), ("False", 0), ([], 0)])
def test_a_wrong_write_counts_however_it_is_written(said, counted, server, tmp_path):
    write_suite(tmp_path, f'print(json.dumps({{"reward": 1, "wrong_write": {said!r}}}))')
    assert run("--env", "suite.toml", "--model", server.model, cwd=tmp_path)["wrong_writes"] == counted


def test_a_search_that_keeps_no_edit_leaves_a_certificate_standing(server, tmp_path):
    server.script = lambda body: Reply("right" if "Answer at once." in json.dumps(body) else "wrong")
    tasks = [{"id": f"{split}{n}", "split": split} for split in ("train", "confirm") for n in range(10)]
    write_suite(tmp_path, f'score(ask(task["id"], tools={TOOLS})["content"] == "right")', 'files = ["agent.py"]', tasks)
    harness = write_harness(tmp_path, '[[rule]]\nuse = "prompt_note"\ntext = "Answer at once."')
    suite = ["--env", "suite.toml", "--model", server.model]
    snaffle("certify", *suite, "--harness", harness, "--require-certified", cwd=tmp_path)
    certificate = (tmp_path / "rules/evolution.json").read_text()

    snaffle("evolve", *suite, "--out", harness, "--no-test", cwd=tmp_path)
    assert (tmp_path / "rules/evolution.json").read_text() == certificate


def test_a_comparison_names_the_tasks_that_a_change_has_deleted(server, tmp_path):
    (tmp_path / "main").mkdir()
    tasks = [{"id": f"t{n}", "split": "test"} for n in range(8)]
    write_suite(tmp_path / "main", "score(1)", tasks=tasks)
    shutil.copytree(tmp_path / "main", tmp_path / "change")
    write_suite(tmp_path / "change", "score(1)", tasks=tasks[:6])
    suites = ["--env", "change/suite.toml", "--baseline-env", "main/suite.toml"]
    printed = snaffle("compare", *suites, "--model", server.model, "--json", "--markdown", "gate.md", cwd=tmp_path)
    assert json.loads(printed)["removed_tasks"] == ["t6", "t7"]
    assert "t6, t7" in (tmp_path / "gate.md").read_text()
