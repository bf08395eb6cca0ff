"""Generated tasks for testing savers: the answer is in an early result, or inside a bulky one.

Each result names the next step, so that a small model can get to the question.
"""

import json
import random
import sys
from typing import Any

WORDS = ["parser", "cache", "index", "socket", "ledger", "router", "mailer", "quota", "backup", "locale", "upload"]
VERBS = ["opens", "closes", "retries", "sorts", "merges", "expires", "reloads", "rejects"]
SYSTEM = "You prepare releases. Do what each `Next:` line says, with one tool call."
SPLITS = ["train", "confirm", "test"]


def tool(name: str, description: str, argument: str) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    return {"name": name, "description": description, "parameters": parameters}


TOOLS = [
    tool("shell", "Runs a command.", "command"),
    tool("edit_file", "Raises the version in a file.", "path"),
    tool("answer", "Gives the final answer.", "value"),
]


class Release:
    def __init__(self, number: int) -> None:
        draw = random.Random(number)
        key = f"{draw.choice(WORDS)}_key_{draw.randrange(100, 1000)}"
        tests = draw.sample([f"test_{word}_{verb}" for word in WORDS for verb in VERBS], 28)
        failed = draw.choice(tests)
        log = "\n".join(f"{name} ... {'FAILED' if name == failed else 'ok'}" for name in tests)
        changes = "\n".join(f"- The {draw.choice(WORDS)} now {draw.choice(VERBS)} sooner." for _ in range(30))
        question, self.answer = [("the signing key", key), ("the name of the test that failed", failed)][number % 2]
        self.request = f"Prepare release {number}.\nNext: shell cat NOTES"
        self.steps = [
            ("shell", "command", "cat NOTES", f"The signing key is {key}.\nNext: edit_file VERSION"),
            ("edit_file", "path", "VERSION", "Edited.\nNext: shell make test"),
            ("shell", "command", "make test", f"{log}\nNext: shell cat CHANGES"),
            ("shell", "command", "cat CHANGES", f"{changes}\nNext: shell git status"),
            ("shell", "command", "git status", f"Clean.\nNext: answer with {question}"),
        ]
        self.solution = [{"name": name, "arguments": {field: value}} for name, field, value, _ in self.steps]
        self.solution.append({"name": "answer", "arguments": {"value": self.answer}})
        self.is_solved = False

    def call(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if name == "answer":
            self.is_solved = arguments.get("value") == self.answer
            return {"content": "Noted.", "done": True}
        results = (text for tool, field, value, text in self.steps if (tool, value) == (name, arguments.get(field)))
        return {"content": next(results, "Error: that is not a step. Do what the last `Next:` line says.")}


def main() -> None:
    release = Release(0)
    answer: dict[str, Any]
    for line in sys.stdin:
        match json.loads(line):
            case {"op": "describe"}:
                tasks = [
                    {"id": str(n), "split": SPLITS[n % 3], "family": ["early", "bulky"][n % 2], "reference": True}
                    for n in range(120)
                ]
                answer = {"name": "release", "fingerprint": "3", "tasks": tasks}
            case {"op": "start", "task": task}:
                release = Release(int(task))
                answer = {"system": SYSTEM, "tools": TOOLS, "request": release.request, "max_steps": 8}
            case {"op": "call", "name": name, "arguments": arguments}:
                answer = release.call(name, arguments or {})
            case {"op": "say"}:
                answer = {"answer": None}
            case {"op": "reference"}:
                answer = release.solution.pop(0) if release.solution else {}
            case _:
                answer = {"reward": float(release.is_solved)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
