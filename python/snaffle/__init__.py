"""A runtime harness that makes a frozen language model a better agent."""

import sys
from pathlib import Path

from . import _loading  # noqa: F401
from ._native import Harness, SnaffleError, enable_hooks
from .clients import wrap
from .runs import EvolveResult, RunResult, evolve, run
from .session import Ask, Execute, Say, Session, Step, Stop

__all__ = [
    "Ask",
    "EvolveResult",
    "Execute",
    "Harness",
    "RunResult",
    "Say",
    "Session",
    "SnaffleError",
    "Step",
    "Stop",
    "evolve",
    "run",
    "wrap",
]

enable_hooks(sys.executable, str(Path(__file__).absolute().parent.parent))
