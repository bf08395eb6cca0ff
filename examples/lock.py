"""An environment of one's own, as an adapter: guess a lock's number from its hints.

snaffle run --env 'adapter:python3 examples/lock.py' --model reference
"""

import json
import sys
from typing import Any

CODES = {f"lock-{number}": number * 37 % 64 for number in range(60)}
SPLITS = ["train", "confirm", "test"]
TOOL = {
    "name": "dial",
    "description": "Tries a number on the lock.",
    "parameters": {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]},
}


def main() -> None:
    code, low, high, is_open = 0, 0, 63, False
    answer: dict[str, Any]
    for line in sys.stdin:
        match json.loads(line):
            case {"op": "describe"}:
                tasks = [{"id": id, "split": SPLITS[place % 3], "reference": True} for place, id in enumerate(CODES)]
                answer = {"name": "lock", "fingerprint": "1", "tasks": tasks}
            case {"op": "start", "task": task}:
                code, low, high, is_open = CODES[task], 0, 63, False
                request = f"Open {task}. Its number is from 0 to 63."
                answer = {"system": "You open locks.", "tools": [TOOL], "request": request, "max_steps": 8}
            case {"op": "call", "name": "dial", "arguments": {"number": int(number)}}:
                is_open = number == code
                low, high = (number + 1, high) if number < code else (low, number - 1)
                answer = {"content": "Open." if is_open else "Higher." if number < code else "Lower.", "done": is_open}
            case {"op": "call"}:
                answer = {"content": "Error: call dial with a whole number."}
            case {"op": "say"}:
                answer = {"answer": None}
            case {"op": "reference"}:
                answer = {"name": "dial", "arguments": {"number": (low + high) // 2}}
            case _:
                answer = {"reward": float(is_open)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
