"""Writes tasks.jsonl: each function with one planted bug that its tests catch, among two sound ones."""

import inspect
import json
import random
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import library
import practice

MOST_FOR_A_FUNCTION = 5
SLIPS = [
    (" += ", " -= "), (" += ", " = "), (" *= ", " += "), (" + ", " - "), (" - ", " + "), (" * ", " + "), (" / ", " * "),
    (" > ", " < "), (" > ", " >= "), (" < ", " > "), (" < ", " <= "), (" >= ", " > "), (" <= ", " < "), (" == ", " != "),
    (" != ", " == "), (" and ", " or "), ("max(", "min("), ("min(", "max("), ("True", "False"), ("False", "True"),
    (" = 0", " = 1"), (" = 1", " = 0"), (" + 1", ""), ("[0]", "[1]"), (".upper()", ".lower()"), (".lower()", ""),
]  # fmt: skip


def with_one_slip(source: str) -> Iterator[str]:
    lines = source.splitlines(keepends=True)
    # The first two lines are the signature and the docstring.
    for place in range(2, len(lines)):
        for right, wrong in SLIPS:
            if right in lines[place]:
                yield "".join([*lines[:place], lines[place].replace(right, wrong, 1), *lines[place + 1 :]])


def fails(source: str, asserts: str) -> bool:
    try:
        exec(source + asserts, {})  # noqa: S102
    except (AssertionError, ArithmeticError, LookupError, TypeError):
        return True
    return False


def tasks_for(module: ModuleType, name: str, split: str, draw: random.Random) -> Iterator[dict[str, Any]]:
    function = getattr(module, name)
    calls = {f"{name}({', '.join(map(repr, case))})": function(*case) for case in module.CASES[name]}
    asserts = "".join(f"assert {call} == {value!r}\n" for call, value in calls.items())
    broken = [source for source in with_one_slip(inspect.getsource(function)) if fails(source, asserts)]
    for number, source in enumerate(draw.sample(broken, min(len(broken), MOST_FOR_A_FUNCTION))):
        others = draw.sample([other for other in module.CASES if other != name], 2)
        sources = [source, *(inspect.getsource(getattr(module, other)) for other in others)]
        draw.shuffle(sources)
        yield {
            "id": f"{name}-{number}",
            "split": split,
            "request": f"The function {name} in util.py has a bug. Fix it, so that `python3 test_util.py` passes.",
            "files": {
                "util.py": "\n\n".join(sources),
                "test_util.py": f"from util import {name}\n\n{asserts}print('All tests passed.')\n",
            },
        }


def main() -> None:
    draw = random.Random(0)
    tasks = [task for name in library.CASES for task in tasks_for(library, name, "test", draw)]
    tasks += [task for name in practice.CASES for task in tasks_for(practice, name, "train", draw)]
    Path(__file__).with_name("tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in tasks))


if __name__ == "__main__":
    main()
