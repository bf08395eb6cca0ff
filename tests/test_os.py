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


ORCHARD = {
    "init": "mkdir -p ~/orchard/north; cd ~/orchard; printf 'Blight 10.0.0.1\\nblight 10.0.0.2\\nfine 10.0.0.1\\n' > a.log;"
    " echo 'Blight 10.0.0.3' > north/b.log; echo 'one two' > c.txt; touch -d '9 days ago' a.log"
}


def test_with_the_plan_grant_the_harness_writes_the_command_for_a_count(upstream, tmp_path):
    answers = {
        'How many ".log" files were modified in the last 3 days?': "1",
        'How many files contain the word "Blight"?': "2",
        'Count the lines that contain the word "blight", ignoring case.': "3",
        "Find the number of unique IP addresses.": "3",
        'Find the total size in bytes of the ".txt" files.': "8",
        'Find the number of words in the ".txt" files.': "2",
    }
    place = 'There is a directory named "orchard" in your home directory. '
    tasks = [{"description": place + q, "create": ORCHARD, "evaluation": {"match": a}} for q, a in answers.items()]

    def obey(request):
        last = request["messages"][-1]
        if last["role"] == "tool":
            return call("answer_action", {"answer": last["content"].splitlines()[2]})
        _, found, command = last["content"].rpartition("Run: ")
        return call("bash_action", {"script": command if found else "echo 0"})

    upstream.script = obey
    harnessed = [*write_tasks(tmp_path / "own", tasks), "--model", f"m@{upstream.url}", "--harness", "os"]
    assert [run(*harnessed, *grant, cwd=tmp_path)["successes"] for grant in ([], ["--grant", "plan"])] == [0, 6]


@pytest.mark.parametrize(
    "slip",
    [
        "ls /home/user/orchard | wc -l",
        "find ~/orchard -type f -exec ls {} \n | wc -l",
        "find ~/orchard -type f -size -2MB | wc -l",
        "grep -i 'blight' ~/orchard | wc -l",
    ],
)
def test_the_harness_mends_a_slip(upstream, tmp_path, slip):
    def tell(request):
        last = request["messages"][-1]
        if last["role"] == "tool":
            return call("answer_action", {"answer": last["content"].splitlines()[2]})
        return call("bash_action", {"script": slip})

    upstream.script = tell
    task = {"description": "Count them.", "create": ORCHARD, "evaluation": {"match": "3"}}
    command = [*write_tasks(tmp_path / "own", [task]), "--model", f"m@{upstream.url}", "--harness"]
    assert [run(*command, harness, cwd=tmp_path)["successes"] for harness in ("none", "os")] == [0, 1]
