"""kill -9 at random moments. KILLS sets how many."""

import json
import random
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from conftest import KILLS, SNAFFLE, call, say, snaffle


def finished(store):
    if not (store / "snaffle.db").exists():
        return set()
    with closing(sqlite3.connect(store / "snaffle.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'episodes'").fetchone():
            return set()
        counts = "SELECT key, (SELECT count(*) FROM events WHERE episode = id) FROM episodes WHERE status = 'finished'"
        return set(connection.execute(counts))


@pytest.mark.parametrize("name", ["run", "evolve", "import"])
def test_no_kill_loses_a_finished_episode_and_the_result_is_that_of_a_clean_run(upstream, tmp_path, name):
    upstream.script = lambda request: (
        say("Done.") if len(request["messages"]) > 2 else call("decline", {"reason": "no"})
    )
    lines = (
        json.dumps({"id": number, "messages": [{"role": "user", "content": "x" * 2000}]}) for number in range(4000)
    )
    (tmp_path / "log.jsonl").write_text("\n".join(lines))
    model = ["--env", "shop", "--model", f"m@{upstream.url}"]
    command = [name, "--json", *{"run": [*model, "--split", "all"], "evolve": model, "import": ["log.jsonl"]}[name]]
    started = time.monotonic()
    clean = json.loads(snaffle("--store", "clean", *command, cwd=tmp_path))
    length, draw = time.monotonic() - started, random.Random(1)

    for series in range(-(-KILLS // 18)):
        store, known = tmp_path / f"killed{series}", set()
        # An evolution would build on the harness that the last one has left.
        shutil.rmtree(tmp_path / "harness", ignore_errors=True)
        for _ in range(6):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with subprocess.Popen([SNAFFLE, "--store", store, *command], cwd=tmp_path, **quiet) as process:
                time.sleep(draw.uniform(0, length / 3))
                process.kill()
            assert known <= (known := finished(store))
        resumed = json.loads(snaffle("--store", store, *command, cwd=tmp_path))
        assert finished(store) == finished(tmp_path / "clean")
        assert all(resumed.get(key) == clean.get(key) for key in ("episodes", "successes", "verdict", "test"))
