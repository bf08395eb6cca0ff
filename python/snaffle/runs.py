"""Running and evolving with a Python function as the agent."""

import asyncio
import json
import tempfile
from collections.abc import Callable, Coroutine, Iterable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, TypedDict

from . import _native
from .session import HarnessLike, as_harness

Task = Mapping[str, Any]
Result = float | Mapping[str, Any]
Agent = Callable[[dict[str, Any], str], Result | Coroutine[Any, Any, Result]]
"""Takes a task and the base URL to point its client at, and gives a reward from 0 to 1, or a mapping with `reward` and
`wrong_write`. It runs on several threads."""


class RunResult(TypedDict):
    episodes: int
    successes: int
    errors: int
    faults: list[str]
    usage: dict[str, int]
    spent: dict[str, Any]


class EvolveResult(TypedDict):
    verdict: Literal["certified", "not_proven"]
    test: dict[str, Any]
    certificate: dict[str, Any]
    search: dict[str, Any]
    harness_version: str
    spent: dict[str, Any]


def _id_of(task: Task) -> str:
    ids = (str(task[name]).strip() for name in ("id", "task_id") if task.get(name) is not None)
    return next(filter(None, ids), "")


def _play(
    agent: Agent, tasks: Iterable[Task], harness: HarnessLike, models: Mapping[str, str] | None, **job: Any
) -> Any:
    lines = [json.dumps(dict(task)) for task in tasks]
    by_id = {_id_of(json.loads(line)): line for line in lines}

    def play(task_id: str, base_url: str) -> tuple[float, bool]:
        task = json.loads(by_id[task_id])
        task.pop("reference_replies", None)
        returned = agent(task, base_url)
        result = asyncio.run(returned) if isinstance(returned, Coroutine) else returned
        if isinstance(result, Mapping):
            return float(result["reward"]), bool(result.get("wrong_write"))
        return float(result), False

    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder, "suite.toml")
        routes = "".join(f"{json.dumps(name)} = {json.dumps(place)}\n" for name, place in (models or {}).items())
        suite.write_text(f'command = ["function"]\ntasks = "tasks.jsonl"\n[models]\n{routes}')
        suite.with_name("tasks.jsonl").write_text("\n".join(lines))
        job |= {"name": getattr(agent, "__name__", "agent"), "suite": str(suite)}
        return json.loads(_native.play(json.dumps(job, default=fspath), play, as_harness(harness)))


def run(
    agent: Agent,
    tasks: Iterable[Task],
    *,
    model: str,
    harness: HarnessLike = "none",
    split: Literal["train", "confirm", "test"] | None = None,
    limit: int | None = None,
    grants: Iterable[str] = (),
    models: Mapping[str, str] | None = None,
    concurrency: int | None = None,
    max_cost: float | None = None,
    max_requests_per_minute: int | None = None,
    store: str | PathLike[str] = ".snaffle",
) -> RunResult:
    """Plays the tasks of one split, or all. An exception in `agent` fails that task, and its text is in `faults`."""
    options: dict[str, Any] = {"model": model, "grants": list(grants), "concurrency": concurrency, "store": store}
    options |= {"max_cost": max_cost, "max_requests_per_minute": max_requests_per_minute}
    result: RunResult = _play(agent, tasks, harness, models, split=split, limit=limit, **options)
    return result


def evolve(
    agent: Agent,
    tasks: Iterable[Task],
    *,
    model: str,
    out: str | PathLike[str],
    harness: HarnessLike | None = None,
    budget: int | None = None,
    harm_weight: float | None = None,
    limit: int | None = None,
    grants: Iterable[str] = (),
    models: Mapping[str, str] | None = None,
    concurrency: int | None = None,
    max_cost: float | None = None,
    max_requests_per_minute: int | None = None,
    store: str | PathLike[str] = ".snaffle",
) -> EvolveResult:
    """Mines, certifies and measures a harness. It is written to `out`, and a report to the store.

    Without `harness`, it builds on your own in `out`. Whatever it replaces there is kept in the store.
    """
    options: dict[str, Any] = {"model": model, "grants": list(grants), "concurrency": concurrency, "store": store}
    options |= {"max_cost": max_cost, "max_requests_per_minute": max_requests_per_minute}
    options |= {"out": out, "builds_on_out": harness is None, "budget": budget, "harm_weight": harm_weight}
    result: EvolveResult = _play(agent, tasks, harness or "none", models, limit=limit, **options)
    return result
