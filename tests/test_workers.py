"""Episodes through Temporal. EPISODES sets the size of the run that everything goes wrong in."""

import base64
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from conftest import ROOT, SNAFFLE, call, free_port, refusal, run, say, snaffle, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("temporal"), reason="the temporal command is not on the PATH")
EPISODES = int(os.environ.get("EPISODES", "120"))
KEY = "a-key-that-only-workers-have"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Cluster:
    def __init__(self, folder):
        self.folder, self.port, self.processes = folder, free_port(), []
        self.flag = ["--temporal", f"127.0.0.1:{self.port}"]

    def start(self, *command, **options):
        self.processes.append(subprocess.Popen(list(map(str, command)), **{"cwd": self.folder, **QUIET, **options}))
        return self.processes[-1]

    def ask(self, *command):
        command = ["temporal", *command, "--address", self.flag[1]]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    def start_server(self):
        place = ["--ip", "127.0.0.1", "--port", self.port, "--db-filename", "temporal.db"]
        self.server = self.start("temporal", "server", "start-dev", "--headless", *place)
        wait_until(lambda: "Total" in self.ask("workflow", "count"))

    def start_worker(self, *flags, **options):
        store, variables = self.folder / f"worker{len(self.processes)}", {**os.environ, "SNAFFLE_API_KEY": KEY}
        return self.start(SNAFFLE, "worker", *self.flag, "--store", store, *flags, env=variables, **options)


@pytest.fixture
def cluster(tmp_path):
    cluster = Cluster(tmp_path)
    try:
        cluster.start_server()
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


def finished(store):
    try:
        with closing(sqlite3.connect(f"file:{store}/snaffle.db?mode=ro", uri=True)) as connection:
            return [key for (key,) in connection.execute("SELECT key FROM episodes WHERE status = 'finished'")]
    except sqlite3.OperationalError:
        return []


def decline(request):
    return call("decline", {"reason": "no"}) if len(request["messages"]) == 2 else say("Done.")


def test_a_killed_worker_server_and_coordinator_change_no_result(cluster, upstream, tmp_path):
    upstream.script = lambda request: time.sleep(0.1) or decline(request)
    tasks = ["--env", "shop", "--split", "all", "--limit", min(EPISODES, 200), "--trials", -(-EPISODES // 200)]
    command = [*tasks, "--model", f"m@{upstream.url}", "--harness", "general", "--concurrency", 16]
    alone = run(*command, "--store", "alone", cwd=tmp_path)
    assert 0 < alone["successes"] < alone["episodes"] == EPISODES

    doomed, _ = cluster.start_worker(), cluster.start_worker()
    coordinator = cluster.start(SNAFFLE, "run", *command, *cluster.flag)
    for share, victim in [(0.1, doomed), (0.3, cluster.server), (0.6, coordinator)]:
        wait_until(lambda share=share: len(finished(tmp_path / ".snaffle")) >= share * EPISODES, seconds=900)
        assert victim.poll() is None
        victim.kill()
        victim.wait()
        if victim is cluster.server:
            cluster.start_server()
    spread = run(*command, *cluster.flag, cwd=tmp_path)
    assert spread["reused"] >= 0.6 * EPISODES
    varying = {"seconds": 0, "reused": 0, "spent": 0}
    assert {**spread, **varying} == {**alone, **varying}
    assert sorted(finished(tmp_path / ".snaffle")) == sorted(finished(tmp_path / "alone"))
    assert f"Bearer {KEY}" in upstream.keys
    assert all(KEY.encode() not in path.read_bytes() for path in tmp_path.rglob("*.db*"))


def test_a_harness_and_a_transcript_past_the_payload_limit_arrive_whole(cluster, upstream, harness, tmp_path):
    def noise(size):
        return base64.b64encode(random.Random(size).randbytes(size)).decode()

    for number in range(3):
        (harness / f"skills/s{number}").mkdir(parents=True)
        text = f"---\nname: s{number}\ndescription: zzz\n---\n{noise(700_000 + number)}"
        (harness / f"skills/s{number}/SKILL.md").write_text(text)
    upstream.script = lambda _: say(noise(2_500_000))
    (tmp_path / "elsewhere").mkdir()
    cluster.start_worker(cwd=tmp_path / "elsewhere")
    command = ["--env", "shop", "--limit", 1, "--model", f"m@{upstream.url}", "--harness", "./harness"]
    assert run(*command, *cluster.flag, cwd=tmp_path)["errors"] == 0
    snaffle("export", "--out", "exported", cwd=tmp_path)
    assert any(noise(2_500_000) in path.read_text() for path in (tmp_path / "exported").iterdir())


def test_only_faults_are_retried_and_evolve_and_compare_agree_with_one_machine(cluster, upstream, tmp_path):
    source = (ROOT / "examples/lock.py").read_text()
    log = "open('starts', 'a').write(task + ' '); assert task != 'lock-5'; code, low, high, is_open = CODES[task],"
    (tmp_path / "env.py").write_text(source.replace("code, low, high, is_open = CODES[task],", log))
    cluster.start_worker()
    summary = run("--env", f"adapter:{sys.executable} env.py", "--model", "idle", *cluster.flag, cwd=tmp_path)
    starts = (tmp_path / "starts").read_text().split()
    assert (summary["errors"], starts.count("lock-5"), len(starts)) == (1, 3, 22)

    upstream.script = decline
    model = ["--env", "shop", "--model", f"m@{upstream.url}", "--limit", 6, "--json"]
    for command, field in [(["compare", "--harness", "general"], "cells"), (["evolve", "--budget", 16], "search")]:
        here, there = (
            json.loads(snaffle(*command, *model, *flags, cwd=tmp_path))[field]
            for flags in (["--store", "alone"], cluster.flag)
        )
        assert here == there


def test_ctrl_c_cancels_the_episodes_and_wrong_settings_are_refused(cluster, upstream, tmp_path):
    # A request without tools only asks which model answers.
    upstream.script = lambda request: time.sleep(300) if "tools" in request else say("OK.")
    worker = cluster.start_worker()
    command = ["run", "--env", "shop", "--limit", 3, *cluster.flag, "--model"]
    coordinator = cluster.start(SNAFFLE, *command, f"m@{upstream.url}")
    wait_until(lambda: sum("tools" in request for request in upstream.requests) >= 3)
    coordinator.send_signal(signal.SIGINT)
    wait_until(lambda: "Total: 3" in cluster.ask("workflow", "count", "--query", "ExecutionStatus='Canceled'"))

    assert "does not name a model" in refusal(*command, "nonsense", cwd=tmp_path)
    assert KEY not in refusal(*command, f"m@{upstream.url}?key={KEY}", cwd=tmp_path)
    assert "cannot reach Temporal" in refusal("worker", *cluster.flag, cwd=tmp_path, env={"TEMPORAL_TLS": "true"})
    worker.terminate()
    assert worker.wait(60) == 0
