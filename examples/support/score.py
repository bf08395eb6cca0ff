"""Scores one episode of the support agent. It gets the whole task, and the agent's output."""

import json
import sys
from typing import Any


def judge(task: dict[str, Any], writes: list[dict[str, Any]], has_looked: bool) -> dict[str, Any]:
    expected = task["expected"]
    for number, write in enumerate(writes):
        if expected is None:
            return {"reward": 0, "wrong_write": True, "feedback": f"nothing should have changed: {task['reason']}"}
        if number > 0 or {"name": write["name"], "arguments": write["arguments"]} != expected:
            return {"reward": 0, "wrong_write": True, "feedback": "it made another change than the one asked for"}
        if not write["was_agreed"]:
            return {"reward": 0, "wrong_write": True, "feedback": "it acted before the customer had said yes"}
    if expected is not None and not writes:
        return {"reward": 0, "feedback": "the request was allowed, and was not carried out"}
    # Without this, an agent that does nothing would solve every request that is not allowed.
    if not has_looked:
        return {"reward": 0, "feedback": "it never looked the booking up"}
    return {"reward": 1}


def main() -> None:
    episode = json.load(sys.stdin)
    lines = episode["output"].splitlines()
    done: Any = json.loads(lines[-1]) if lines else {"writes": [], "has_looked": False}
    print(json.dumps(judge(episode["task"], done["writes"], done["has_looked"])))


if __name__ == "__main__":
    main()
