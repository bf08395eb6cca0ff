"""The adapter's side of Snaffle's JSON-lines protocol. It needs only the standard library."""

import json
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any, Protocol

Json = dict[str, Any]

# Libraries print, so the protocol keeps stdout to itself.
_channel = os.fdopen(os.dup(1), "w", encoding="utf-8")
os.dup2(2, 1)


class Episode(Protocol):
    briefing: Json

    def call(self, name: str, arguments: Json | None) -> Json: ...

    def say(self, text: str) -> str | None: ...

    def reference(self) -> Json: ...

    def score(self) -> Json: ...


class Environment(Protocol):
    description: Json

    def start(self, task: str, reference: bool) -> Episode: ...


def _send(message: Json) -> None:
    print(json.dumps(message), file=_channel, flush=True)


def ask(request: Json) -> Json:
    """Has the user's model answer a Chat Completions request."""
    _send({"ask": request})
    response: Json = json.loads(sys.stdin.buffer.readline())["response"]
    return response


def serve(load: Callable[[Json], Environment]) -> None:
    """Answers requests until stdin closes. `load` gets the `describe` request."""
    while line := sys.stdin.buffer.readline():
        request = json.loads(line)
        try:
            match request["op"]:
                case "describe":
                    environment = load(request)
                    _send(environment.description)
                case "start":
                    episode = environment.start(request["task"], request["reference"])
                    _send(episode.briefing)
                case "call":
                    _send(episode.call(request["name"], request["arguments"]))
                case "say":
                    _send({"answer": episode.say(request["text"])})
                case "reference":
                    _send(episode.reference())
                case "score":
                    _send(episode.score())
                case other:
                    _send({"error": f"there is no op {other}"})
        except Exception as error:  # noqa: BLE001 - any fault ends one episode, and Snaffle reports it
            traceback.print_exc()
            _send({"error": f"{type(error).__name__}: {error}"})
