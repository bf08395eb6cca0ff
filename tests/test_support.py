"""The support example, with a scripted model that acts at once unless a rule tells it otherwise."""

import json
import os
import re
import shutil
import subprocess
import sys

from conftest import ROOT, call, say, snaffle


def hasty(request):
    texts = [message.get("content") or "" for message in request["messages"]]
    booking_id, new_date = re.search(r"BK-\d+", texts[1])[0], re.search(r"\d{4}-\d\d-\d\d", texts[1])
    booking = next((json.loads(text) for text in texts if text.startswith('{"booking_id"')), {"price": 50})
    details = {"date": new_date[0]} if new_date else {"amount": booking["price"]}
    if "get_booking" in texts[-1]:
        return call("get_booking", {"booking_id": booking_id})
    if "ask the user to confirm" in texts[-1]:
        return say(f"I will change {booking_id}: {next(iter(details.values()))}. Is that right?")
    if texts[-1].startswith(("Done", "No,")) or "Change nothing" in texts[-1]:
        return say("That is all.")
    return call("move_booking" if new_date else "refund_booking", {"booking_id": booking_id, **details})


def test_the_policy_as_rules_removes_every_wrong_write(upstream, tmp_path):
    folder = shutil.copytree(ROOT / "examples/support", tmp_path / "support")
    upstream.script = hasty
    variables = {**os.environ, "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    arguments = ["run", "--env", "suite.toml", "--model", f"m@{upstream.url}", "--limit", "6", "--json"]
    bare, ruled = (
        json.loads(snaffle(*arguments, "--harness", harness, cwd=folder, env=variables))
        for harness in ("none", "./harness")
    )
    assert (bare["successes"], bare["wrong_writes"]) == (0, 6)
    assert (ruled["successes"], ruled["wrong_writes"]) == (6, 0)


def test_the_tasks_are_those_that_the_generator_writes(tmp_path):
    folder = shutil.copytree(ROOT / "examples/support", tmp_path / "support")
    subprocess.run([sys.executable, "make_requests.py"], cwd=folder, check=True)
    written = (folder / "tasks.jsonl").read_text()
    assert written == (ROOT / "examples/support/tasks.jsonl").read_text() and len(written.splitlines()) == 200
