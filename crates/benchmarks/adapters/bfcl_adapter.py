"""BFCL's tasks in Python, scored by its makers' checker. The argument is `bfcl` or `bfcl-multi-turn`."""

import ast
import hashlib
import itertools
import json
import sys
from collections import defaultdict
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from snaffle_adapter import Json, serve

# The checker asks this table only whether a model writes dots in names as underscores. The real one imports every
# provider's library.
_models = ModuleType("bfcl_eval.constants.model_config")
vars(_models)["MODEL_CONFIG_MAPPING"] = defaultdict(lambda: SimpleNamespace(underscore_to_dot=True))
sys.modules[_models.__name__] = _models

SINGLE_TURN = [
    "simple_python",
    "multiple",
    "parallel",
    "parallel_multiple",
    "irrelevance",
    "live_simple",
    "live_multiple",
    "live_parallel",
    "live_parallel_multiple",
    "live_irrelevance",
    "live_relevance",
]
MULTI_TURN = ["multi_turn_base", "multi_turn_miss_param", "multi_turn_long_context"]
SPLITS = ["train", "confirm", "confirm", "test", "test"]
TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
# One reply, and a harness's retries.
SINGLE_TURN_STEPS = 3
STEPS_A_TURN = 20
_episode_numbers = itertools.count()


def read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def json_schema(schema: Json) -> Json:
    converted = dict(schema)
    if "type" in schema:
        converted["type"] = TYPES.get(schema["type"], schema["type"])
    if isinstance(schema.get("items"), dict):
        converted["items"] = json_schema(schema["items"])
    if "properties" in schema:
        converted["properties"] = {name: json_schema(inner) for name, inner in schema["properties"].items()}
    return converted


def tool(function: Json) -> Json:
    name = function["name"].replace(".", "_")
    return {"name": name, "description": function["description"], "parameters": json_schema(function["parameters"])}


def first_choice(choices: Json) -> Json:
    """Arguments from the lists of values that are accepted for each. An empty string among those means "or none"."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict) and all(isinstance(inner, list) for inner in value.values()):
            return first_choice(value)
        return [plain(item) for item in value] if isinstance(value, list) else value

    given = {name: [value for value in values if value not in ("", None)] for name, values in choices.items()}
    return {name: plain(values[0]) for name, values in given.items() if values}


class SingleTurn:
    def __init__(self, entry: Json, truth: list[Json], reference: bool) -> None:
        self.entry, self.truth = entry, truth
        self.calls: list[Json] = []
        self.is_readable = True
        messages = entry["question"][0]
        self.briefing = {
            "system": "\n".join(message["content"] for message in messages if message["role"] == "system"),
            "request": messages[-1]["content"],
            "tools": [tool(function) for function in entry["function"]],
            "max_steps": max(SINGLE_TURN_STEPS, len(truth) + 1 if reference else 0),
            # A solution is shown one call at a time.
            "single_turn": not reference,
        }

    def call(self, name: str, arguments: Json | None) -> Json:
        self.is_readable = self.is_readable and arguments is not None
        self.calls.append({name: arguments})
        return {"content": "Done."}

    def say(self, text: str) -> str | None:
        return None

    def reference(self) -> Json:
        if len(self.calls) == len(self.truth):
            return {} if self.truth else {"text": "None of my tools can do that."}
        [(name, choices)] = self.truth[len(self.calls)].items()
        return {"name": name.replace(".", "_"), "arguments": first_choice(choices)}

    def score(self) -> Json:
        from bfcl_eval.constants.enums import Language
        from bfcl_eval.eval_checker.ast_eval.ast_checker import ast_checker

        category = self.entry["category"]
        has_call = bool(self.calls) and self.is_readable
        if category.endswith("irrelevance"):
            return {"reward": 0.0, "feedback": "No tool fits the request."} if has_call else {"reward": 1.0}
        if not has_call:
            return {"reward": 0.0, "feedback": "There was no readable call."}
        if category.endswith("relevance"):
            return {"reward": 1.0}
        result = ast_checker(self.entry["function"], self.calls, self.truth, Language.PYTHON, category, "snaffle")
        return {"reward": 1.0} if result["valid"] else {"reward": 0.0, "feedback": result["error_type"]}


class MultiTurn:
    def __init__(self, entry: Json, truth: list[list[str]], data: Path) -> None:
        from bfcl_eval.constants.executable_backend_config import MULTI_TURN_FUNC_DOC_FILE_MAPPING

        self.entry, self.truth = entry, truth
        files = [MULTI_TURN_FUNC_DOC_FILE_MAPPING[name] for name in entry["involved_classes"]]
        functions = [function for file in files for function in read_lines(data / "multi_turn_func_doc" / file)]
        self.functions = {function["name"]: function for function in functions}
        # The package keeps each simulated service under a name, for as long as the process lives.
        self.name = f"episode{next(_episode_numbers)}"
        self.turns: list[list[list[str]]] = [[]]
        self.briefing = {
            "system": "",
            "request": self.request(0),
            "tools": [tool(function) for function in functions],
            "max_steps": STEPS_A_TURN * len(truth),
        }

    def request(self, turn: int) -> str:
        return "\n".join(message["content"] for message in self.entry["question"][turn])

    def call(self, name: str, arguments: Json | None) -> Json:
        from bfcl_eval.eval_checker.multi_turn_eval.multi_turn_utils import execute_multi_turn_func_call

        # The package evaluates a call as Python, so only a known name and literal values may reach it.
        if name not in self.functions or arguments is None or not all(key.isidentifier() for key in arguments):
            return {"content": "Error during execution: there is no such function or argument.", "is_error": True}
        source = f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"
        self.turns[-1].append([source])
        entry = self.entry
        is_long = "long_context" in entry["category"]
        [result], _ = execute_multi_turn_func_call(
            [source], entry["initial_config"], entry["involved_classes"], self.name, entry["id"], is_long
        )
        return {"content": result, "is_error": result.startswith(("Error during execution", '{"error"'))}

    def say(self, text: str) -> str | None:
        if len(self.turns) == len(self.truth):
            return None
        self.turns.append([])
        return self.request(len(self.turns) - 1)

    def reference(self) -> Json:
        expected, done = self.truth[len(self.turns) - 1], len(self.turns[-1])
        if done == len(expected):
            return {"text": "Done." if expected else "I need more details for that."}
        call = ast.parse(expected[done].strip(), mode="eval").body
        assert isinstance(call, ast.Call)
        name = ast.unparse(call.func)
        positional = zip(self.functions[name]["parameters"]["properties"], call.args, strict=False)
        named = [*positional, *((keyword.arg, keyword.value) for keyword in call.keywords)]
        return {"name": name, "arguments": {key: ast.literal_eval(value) for key, value in named}}

    def score(self) -> Json:
        from bfcl_eval.eval_checker.multi_turn_eval import multi_turn_utils
        from bfcl_eval.eval_checker.multi_turn_eval.multi_turn_checker import multi_turn_checker

        result = {"valid": False, "error_type": "The conversation ended early."}
        if len(self.turns) == len(self.truth):
            result = multi_turn_checker(self.turns, self.truth, self.entry, self.entry["category"], self.name)
        for name in [name for name in vars(multi_turn_utils) if name.startswith(f"{self.name}_")]:
            delattr(multi_turn_utils, name)
        return {"reward": 1.0} if result["valid"] else {"reward": 0.0, "feedback": result["error_type"]}


def split_of(entry: Json) -> str:
    """Tasks that offer the same tools, or tell the same story, stay together."""
    if entry["category"] in MULTI_TURN:
        kin = entry["id"].rsplit("_", 1)[1]
    else:
        kin = " ".join(sorted(function["name"] for function in entry["function"]))
    return SPLITS[hashlib.sha256(kin.encode()).digest()[0] % len(SPLITS)]


def is_playable(entry: Json) -> bool:
    roles = [message["role"] for message in entry["question"][0]]
    return entry["category"] in MULTI_TURN or (roles in (["user"], ["system", "user"]) and bool(entry["function"]))


class Bfcl:
    def __init__(self, request: Json) -> None:
        import bfcl_eval

        self.data = Path(request["data"] or Path(bfcl_eval.__path__[0]) / "data")
        self.entries: dict[str, Json] = {}
        self.truths: dict[str, Any] = {}
        digest, left_out = hashlib.sha256(), 0
        known = MULTI_TURN if sys.argv[1] == "bfcl-multi-turn" else SINGLE_TURN
        present = [category for category in known if (self.data / f"BFCL_v4_{category}.json").exists()]
        # With none of them, reading the first says which file is missing.
        for category in present or known:
            questions = self.data / f"BFCL_v4_{category}.json"
            digest.update(questions.read_bytes())
            for entry in read_lines(questions):
                entry["category"] = category
                if is_playable(entry):
                    self.entries[entry["id"]] = entry
                else:
                    left_out += 1
            if not category.endswith("relevance"):
                answers = self.data / "possible_answer" / questions.name
                digest.update(answers.read_bytes())
                self.truths.update((line["id"], line["ground_truth"]) for line in read_lines(answers))

        def task(entry: Json) -> Json:
            has_solution = entry["category"] != "live_relevance"
            return {"id": entry["id"], "split": split_of(entry), "family": entry["category"], "reference": has_solution}

        self.description = {
            "name": sys.argv[1],
            "fingerprint": digest.hexdigest(),
            "tasks": [task(entry) for entry in self.entries.values()],
            "notes": [f"{left_out} tasks that offer no tool, or begin mid-conversation, are left out"]
            if left_out
            else [],
        }

    def start(self, task: str, reference: bool) -> SingleTurn | MultiTurn:
        entry, truth = self.entries[task], self.truths.get(task, [])
        if entry["category"] in MULTI_TURN:
            return MultiTurn(entry, truth, self.data)
        return SingleTurn(entry, truth, reference)


if __name__ == "__main__":
    serve(Bfcl)
