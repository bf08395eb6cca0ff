"""ALFWorld's text games, by AgentBench's protocol."""

import hashlib
import json
import re
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from snaffle_adapter import Json, serve

GAME = re.compile(r"((?:train|valid_train|valid_seen|valid_unseen)/[^/]+/[^/]+)/game\.tw-pddl$")
SPLITS = {"train": "train", "valid_train": "train", "valid_seen": "confirm", "valid_unseen": "test"}
TURNS = 20
SYSTEM = (
    "You are in a house, with a chore to do. In each turn you get what you see, and the actions that are open to you. "
    "Choose one of them, and give it to the take_action tool exactly as it is written. "
    'Any other action fails, and gets "Nothing happens." Think first if you need to, but always call the tool.'
)
TOOL = {
    "name": "take_action",
    "description": "Does one action in the house.",
    "parameters": {
        "type": "object",
        "properties": {"action": {"type": "string", "description": "One of the available actions."}},
        "required": ["action"],
        "additionalProperties": False,
    },
}


def files(data: Path) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """Each file's name and a way to read it: from an unpacked tree, the makers' zip, or tar archives."""
    for tree in (data, data / "json_2.1.1"):
        for path in tree.glob("*/*/*/game.tw-pddl"):
            yield path.as_posix(), path.read_bytes
    for path in sorted(data.glob("*tw-pddl.zip")):
        packed = zipfile.ZipFile(path)
        yield from ((name, partial(packed.read, name)) for name in packed.namelist())
    for path in sorted(data.glob("*.tar.gz")):
        with tarfile.open(path) as archive:
            for member in archive:
                if GAME.search(member.name) and (content := archive.extractfile(member)):
                    yield member.name, partial(bytes, content.read())


def official_tests(data: Path) -> set[str] | None:
    for path in (data / "agentbench_splits/new_std.json", data / "new_std.json"):
        if path.is_file():
            lists = json.loads(path.read_text(encoding="utf-8-sig")).values()
            return {found[1] for names in lists for name in names if (found := GAME.search(name))}
    return None


class AlfWorld:
    def __init__(self, request: Json) -> None:
        data = Path(request["data"])
        self.games = {found[1]: read for name, read in files(data) if (found := GAME.search(name))}
        if not self.games:
            raise FileNotFoundError(f"there are no game.tw-pddl files in {data}")
        import textworld  # noqa: F401 - a missing package should fail the load, not every episode

        tests, digest, tasks = official_tests(data), hashlib.sha256(), []
        for name, read in sorted(self.games.items()):
            content, split = read(), SPLITS[name.split("/")[0]]
            solvable = re.search(rb'"solvable":\s*true', content) is not None
            if name in tests if split == "test" and tests else solvable:
                digest.update(content)
                family = name.split("/")[1].split("-")[0]
                tasks.append({"id": name, "split": split, "family": family, "reference": solvable})
        notes = []
        if tests is None:
            notes.append("AgentBench's new_std.json is absent, so the test tasks are ALFWorld's unseen games")
        elif missing := tests - self.games.keys():
            notes.append(f"{len(missing)} of AgentBench's {len(tests)} test games are absent, and left out")
        self.description = {"name": "alfworld", "fingerprint": digest.hexdigest(), "tasks": tasks, "notes": notes}

    def start(self, task: str, reference: bool) -> "Game":
        return Game(self.games[task](), reference)


def open_game(content: bytes, plan: bool) -> tuple[Any, Any]:
    import textworld
    from alfworld.agents.environment.alfred_tw_env import AlfredDemangler

    wanted = textworld.EnvInfos(won=True, admissible_commands=True, policy_commands=plan)
    with tempfile.NamedTemporaryFile(suffix=".tw-pddl") as file:
        file.write(content)
        file.flush()
        game = textworld.start(file.name, wanted, wrappers=[AlfredDemangler()])
        return game, game.reset()


def nearest(action: str, choices: list[str]) -> str:
    """The benchmark runs the admissible command with the best BLEU score, unless none is at all close."""
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

    def closeness(choice: str) -> float:
        return float(sentence_bleu([choice.split()], action.split(), smoothing_function=SmoothingFunction().method4))

    if action in choices or not choices or not action:
        return action
    best = max(choices, key=closeness)
    return best if closeness(best) > 0.01 else action


class Game:
    def __init__(self, content: bytes, reference: bool) -> None:
        self.content, self.asked, self.won = content, list[str](), False
        self.plan: list[str] | None = None
        self.game, self.state = open_game(content, plan=False)
        opening = "\n".join(self.state.feedback.split("\n\n")[1:])
        request = self.with_choices(f"Here is your task. {opening}")
        self.briefing = {
            "system": SYSTEM,
            "tools": [TOOL],
            "request": request,
            "max_steps": TURNS,
            "first_call_only": True,
        }

    def with_choices(self, text: str) -> str:
        return text + " AVAILABLE ACTIONS: " + "\n".join(self.state.admissible_commands) + "\n"

    def call(self, name: str, arguments: Json | None) -> Json:
        asked = next(iter((arguments or {}).values()), None)
        if not isinstance(asked, str):
            return {"content": "No valid tool calls found. Please call a tool instead."}
        action = nearest(asked.strip().lower().split("\n")[0], self.state.admissible_commands)
        self.state, _, done = self.game.step(action)
        self.asked.append(asked)
        looping = len(self.asked) > 3 and len(set(self.asked[-3:])) == 1
        self.won = bool(self.state.won) and not looping
        seen = re.sub(r"^You arrive at loc \d+\. ", "", self.state.feedback)
        return {"content": self.with_choices(seen), "done": bool(done) or looping}

    def say(self, text: str) -> str:
        return "No executable tool calls found. Please call a tool instead"

    def reference(self) -> Json:
        # A game that plans does so after every step, so a second copy plans once.
        if self.plan is None:
            planner, state = open_game(self.content, plan=True)
            self.plan = list(state.policy_commands or [])
            planner.close()
        return {"name": TOOL["name"], "arguments": {"action": self.plan.pop(0)}} if self.plan else {}

    def score(self) -> Json:
        self.game.close()
        return {"reward": float(self.won)}


if __name__ == "__main__":
    serve(AlfWorld)
