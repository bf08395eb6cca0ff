"""The os environment and its sandbox."""

import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest
from conftest import EVERY_TASK, call, refusal, results, run, shared

pytestmark = pytest.mark.skipif(not shutil.which("mmdebstrap"), reason="mmdebstrap is not installed")
INTEGER = [None, {"language": "python", "file": "check/integer-match.py"}]


def write_tasks(folder, tasks):
    (folder / "data/1").mkdir(parents=True)
    (folder / "data/dev.json").write_text("[]")
    (folder / "data/1/own.json").write_text(json.dumps(tasks))
    return ["--env", "os", "--data", folder]


def play(upstream, folder, scripts, **task):
    """What each script printed, and the run's summary."""
    env = write_tasks(folder / uuid.uuid4().hex, [{"description": "Do it.", "evaluation": {"match": "x"}, **task}])
    upstream.script = [*(call("bash_action", {"script": s}) for s in scripts), call("answer_action", {"answer": " 3"})]
    summary = run(*env, "--model", f"m@{upstream.url}", "--no-cache", cwd=folder)
    return [text.removeprefix("The output of the OS:\n\n") for text in results(upstream.requests[-1])], summary


def test_reference_solutions_pass(tmp_path):
    some = [] if EVERY_TASK else ["--limit", 12]
    summary = run("--env", "os", "--data", shared("os"), "--model", "reference", *some, cwd=tmp_path)
    assert summary["successes"] >= 0.9 * summary["episodes"] > 0
    assert "16 tasks whose scripts are absent" in summary["notes"][0]


def test_the_shell_lasts_and_the_answer_is_checked_in_the_same_system(upstream, tmp_path):
    task = {"create": {"init": "mkdir d; touch d/a d/b"}, "start": "cd d; v=7"}
    scripts = ["touch c; echo $v $PWD", "echo 'open", "true", "seq 1000", "printf '\\e[31mred'", "exit 4", "echo back"]
    evaluation = {"check": INTEGER, "example": "ls d | wc -l"}
    seen, summary = play(upstream, tmp_path, scripts, evaluation=evaluation, **task)
    assert seen[0] == "7 /root/d" and "unexpected EOF" in seen[1] and seen[2] == "The output of the OS is empty."
    assert len(seen[3].removesuffix("\n[truncated because the output is too long]")) == 780
    assert (seen[4], seen[6], summary["successes"]) == ("red", "back", 1)


def test_an_episode_reaches_nothing_of_the_host_and_leaves_nothing(upstream, tmp_path, monkeypatch):
    marker = uuid.uuid4().hex
    monkeypatch.setenv("SNAFFLE_API_KEY", marker)
    scripts = [
        f"touch /{marker} /etc/{marker}; (exec -a {marker} sleep 600 &); ls {tmp_path}",
        "test -w /proc/sys/kernel/hostname || test -O /dev/null || echo closed",
        "tail -n +3 /proc/net/dev | cut -d: -f1 | xargs; env | grep -c SNAFFLE",
        "kill -9 1; kill -INT 1; cat /proc/1/environ",
    ]
    seen, summary = play(upstream, tmp_path, scripts)
    assert "No such file" in seen[0] and seen[1:3] == ["closed", "lo\n0"] and "denied" in seen[3]
    assert summary["errors"] == 0 and not Path("/", marker).exists() and not Path("/etc", marker).exists()
    assert subprocess.run(["pgrep", "-f", marker], check=False).returncode == 1
    assert "No such file" in play(upstream, tmp_path, [f"ls /{marker}"])[0][0]


def test_memory_processes_output_and_time_are_limited(upstream, tmp_path):
    fork = (
        "import os,time\nfor n in range(999):\n try: os.fork() or time.sleep(3) or os._exit(0)\n except OSError: break"
    )
    # This needs no new process, and outlasts the forked ones.
    flood = "printf '%50000000s' x; while :; do :; done"
    scripts = ["python3 -c 'bytes(3 << 30)'", f"python3 -c '{fork}\nprint(n)'", flood, "/bin/echo alive"]
    seen, _ = play(upstream, tmp_path, scripts)
    assert "MemoryError" in seen[0] and 200 < int(seen[1]) <= 256
    assert seen[2].startswith("[stopped after 30 seconds") and seen[3] == "alive"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can map a range of ids")
def test_tasks_can_have_several_users(upstream, tmp_path):
    assert play(upstream, tmp_path, ["useradd -m fern && su fern -c whoami"])[0] == ["fern"]


def test_without_the_sandbox_nothing_runs(tmp_path):
    task = {"description": "x", "create": {"init": f"touch {tmp_path}/ran"}, "evaluation": {"match": "x"}}
    error = refusal("run", *write_tasks(tmp_path, [task]), "--model", "idle", cwd=tmp_path, env={"PATH": str(tmp_path)})
    assert "apt install bubblewrap" in error and not (tmp_path / "ran").exists()
