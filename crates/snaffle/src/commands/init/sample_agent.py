"""The smallest agent that Snaffle can evolve a harness for. Replace it with your own."""

import json
import os
import sys
import urllib.request
from typing import Any

NUMBERS = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}, "required": ["a", "b"]}
TOOLS = [
    {"type": "function", "function": {"name": "multiply", "description": "Multiply a by b.", "parameters": NUMBERS}}
]


def ask(messages: list[Any]) -> Any:
    body = json.dumps({"model": os.environ["SNAFFLE_MODEL"], "messages": messages, "tools": TOOLS}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(urllib.request.Request(url, body, {"Content-Type": "application/json"})) as response:
        return json.load(response)["choices"][0]["message"]


def run(call: Any) -> str:
    try:
        arguments = json.loads(call["function"]["arguments"])
        return str(int(arguments["a"]) * int(arguments["b"]))
    except (KeyError, TypeError, ValueError) as error:
        return f"Error: {error!r}"


def solve(request: str) -> str:
    messages: list[Any] = [{"role": "user", "content": request}]
    for _ in range(4):
        reply = ask(messages)
        if not reply.get("tool_calls"):
            return reply.get("content") or ""
        messages.append(reply)
        messages += [{"role": "tool", "tool_call_id": call["id"], "content": run(call)} for call in reply["tool_calls"]]
    return ""


if __name__ == "__main__":
    task = json.load(sys.stdin)
    print(json.dumps({"reward": float(task["answer"] in solve(task["request"]).replace(",", ""))}))
