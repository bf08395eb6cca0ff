"""Stepping a harness by hand. Messages, tools and responses are in the form of Chat Completions."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from . import _native

Json = Mapping[str, Any]
HarnessLike = _native.Harness | str | PathLike[str]


def as_harness(harness: HarnessLike) -> _native.Harness:
    return harness if isinstance(harness, _native.Harness) else _native.Harness(harness)


@dataclass(frozen=True)
class Ask:
    """Send `request` to the model, and give the response to `Session.reply`."""

    request: dict[str, Any]


@dataclass(frozen=True)
class Execute:
    """Run the `tool_calls` of `message`, and give their results to `Session.receive`."""

    message: dict[str, Any]


@dataclass(frozen=True)
class Say:
    """Show `message` to the user."""

    message: dict[str, Any]


@dataclass(frozen=True)
class Stop:
    reason: str


Step = Ask | Execute | Say | Stop


def _step(answer: str) -> Step:
    kind, value = json.loads(answer)
    step: Step = {"ask": Ask, "execute": Execute, "say": Say, "stop": Stop}[kind](value)
    return step


class Session:
    """One episode under one harness. `options`, such as `model` and `temperature`, go into every request."""

    def __init__(
        self,
        harness: HarnessLike,
        *,
        system: str = "",
        tools: Sequence[Json] = (),
        grants: Iterable[str] = (),
        max_steps: int | None = None,
        **options: Any,
    ) -> None:
        setup = {"system": system, "model": options.get("model", ""), "grants": list(grants), "max_steps": max_steps}
        self._native = _native.Session(as_harness(harness), json.dumps(setup), json.dumps(tools), json.dumps(options))

    def receive(self, *messages: Json) -> Step:
        """Takes a user's turn, or tool results."""
        return _step(self._native.receive(json.dumps(messages)))

    def reply(self, response: Any) -> Step:
        """Takes the model's whole response, as a mapping or as the `openai` package's object."""
        fields = response if isinstance(response, Mapping) else response.model_dump(mode="json", exclude_unset=True)
        return _step(self._native.reply(json.dumps(fields)))

    @property
    def interventions(self) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = json.loads(self._native.interventions())
        return found
