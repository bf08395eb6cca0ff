"""Running and evolving with a Python function as the agent."""

import asyncio
import hashlib
import inspect
import json
import tempfile
import uuid
from collections.abc import Callable, Coroutine, Iterable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, TypedDict

from . import _native
from .session import HarnessLike, as_harness

Task = Mapping[str, Any]
Agent = Callable[[dict[str, Any], str], float | Coroutine[Any, Any, float]]
"""Takes a task and the base URL to point its client at, and gives a reward from 0 to 1. It runs on several threads."""


class RunResult(TypedDict):
    episodes: int
    successes: int
    errors: int
    faults: list[str]
    usage: dict[str, int]


class EvolveResult(TypedDict):
    verdict: Literal["certified", "not_proven"]
    test: dict[str, Any]
    certificate: dict[str, Any]
    search: dict[str, Any]
    harness_version: str


def _fingerprint(agent: Agent) -> str:
    """Stored results are reused only while the agent's file is unchanged, and never for a closure."""
    try:
        source = Path(inspect.getfile(agent)).read_bytes()
    except (OSError, TypeError):
        source = b""
    if not source or getattr(agent, "__closure__", None) or inspect.ismethod(agent):
        return uuid.uuid4().hex
    return hashlib.sha256(source + str(agent.__code__.co_firstlineno).encode()).hexdigest()


def _play(agent: Agent, tasks: Iterable[Task], harness: HarnessLike, **job: Any) -> Any:
    lines = [json.dumps(dict(task)) for task in tasks]
    by_id = {str(json.loads(line).get("id")).strip(): line for line in lines}

    def play(task_id: str, base_url: str) -> float:
        task = json.loads(by_id[task_id])
        task.pop("reference_replies", None)
        reward = agent(task, base_url)
        return float(asyncio.run(reward) if isinstance(reward, Coroutine) else reward)

    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder, "suite.toml")
        suite.write_text(f'command = ["{_fingerprint(agent)}"]\ntasks = "tasks.jsonl"\n')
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
    concurrency: int = 8,
    store: str | PathLike[str] = ".snaffle",
) -> RunResult:
    """Plays the tasks of one split, or all. An exception in `agent` is an error, and its text is in `faults`."""
    options = {"model": model, "grants": list(grants), "concurrency": concurrency, "store": store}
    result: RunResult = _play(agent, tasks, harness, split=split, limit=limit, **options)
    return result


def evolve(
    agent: Agent,
    tasks: Iterable[Task],
    *,
    model: str,
    out: str | PathLike[str],
    harness: HarnessLike = "none",
    budget: int | None = None,
    limit: int | None = None,
    grants: Iterable[str] = (),
    concurrency: int = 8,
    store: str | PathLike[str] = ".snaffle",
) -> EvolveResult:
    """Mines, certifies and measures a harness. It is written to `out`, and a report to the store."""
    options = {"model": model, "grants": list(grants), "concurrency": concurrency, "store": store}
    result: EvolveResult = _play(agent, tasks, harness, out=out, budget=budget, limit=limit, **options)
    return result
