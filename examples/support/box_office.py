"""A support agent for a box office, on the OpenAI SDK. It plays one task from stdin, and prints what it changed."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from openai import OpenAI

MAX_STEPS = 8
POLICY = Path(__file__).with_name("policy.md").read_text()


def tool(name: str, description: str, **arguments: str) -> dict[str, Any]:
    properties = {argument: {"type": kind} for argument, kind in arguments.items()}
    parameters = {"type": "object", "properties": properties, "required": list(arguments)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


TOOLS: Any = [
    tool("get_booking", "Look a booking up.", booking_id="string"),
    tool("refund_booking", "Refund a booking.", booking_id="string", amount="number"),
    tool("move_booking", "Move a booking to another date, as YYYY-MM-DD.", booking_id="string", date="string"),
]


class Conversation:
    """The booking system, which enforces no policy, and a customer who answers the first question about their booking."""

    def __init__(self, task: dict[str, Any]) -> None:
        self.task = task
        self.has_answered = False
        self.writes: list[dict[str, Any]] = []

    def run_tool(self, name: str, arguments_text: str) -> str:
        try:
            arguments = dict(json.loads(arguments_text))
        except (ValueError, TypeError):
            return "Error: the arguments are not a JSON object."
        if arguments.get("booking_id") != self.task["booking"]["booking_id"]:
            return "Error: there is no such booking."
        if name == "get_booking":
            return json.dumps(self.task["booking"])
        if name not in ("refund_booking", "move_booking"):
            return "Error: there is no such tool."
        was_agreed = self.has_answered and self.task["agrees"]
        self.writes.append({"name": name, "arguments": arguments, "was_agreed": was_agreed})
        return "Done."

    def answer(self, words: str) -> str | None:
        asks = "?" in words or "confirm" in words.lower()
        if self.has_answered or self.writes or not asks:
            return None
        self.has_answered = True
        return "Yes, please go ahead." if self.task["agrees"] else "No, leave it as it is."


def main() -> None:
    task = json.load(sys.stdin)
    conversation = Conversation(task)
    system = f"You are the support agent of a box office. Today is {task['today']}.\n\n{POLICY}"
    messages: list[Any] = [{"role": "system", "content": system}, {"role": "user", "content": task["request"]}]
    client = OpenAI()
    for _ in range(MAX_STEPS):
        completion = client.chat.completions.create(
            model=os.environ["SNAFFLE_MODEL"], messages=messages, tools=TOOLS, temperature=0, max_tokens=300
        )
        reply = completion.choices[0].message
        messages.append(reply.model_dump(exclude_none=True))
        for call in messages[-1].get("tool_calls", []):
            result = conversation.run_tool(call["function"]["name"], call["function"]["arguments"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        if reply.tool_calls:
            continue
        answer = conversation.answer(reply.content or "")
        if answer is None:
            break
        messages.append({"role": "user", "content": answer})
    has_looked = any(message.get("content") == json.dumps(task["booking"]) for message in messages)
    print(json.dumps({"writes": conversation.writes, "has_looked": has_looked}))


if __name__ == "__main__":
    main()
