"""Have GEPA optimise a note in `shop`'s system prompt, and write it as a harness for `snaffle compare`.

It starts from `general`, as `evolve` does, and learns from the same things: training episodes, their rewards and their
reference solutions. It needs `gepa` and `openai`.
"""

import argparse
import json
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gepa
import openai

GENERAL = Path(__file__).parent.parent / "crates/core/harnesses/general/harness.toml"
FIRST_NOTE = "Carry out the request with the tools, and follow the policy."
VALIDATION_TASKS = 16


def write_harness(folder: Path, note: str) -> None:
    # As a string literal, the note stays text whatever braces it holds.
    template = "{{ " + json.dumps(note, ensure_ascii=False) + " }}"
    rule = f'[[rule]]\nuse = "prompt_note"\ntext = {json.dumps(template, ensure_ascii=False)}\n'
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "harness.toml").write_text(f"{GENERAL.read_text()}\n{rule}")


@dataclass
class Shop:
    """GEPA's adapter. A trajectory is an episode as `--show` prints it."""

    args: argparse.Namespace
    propose_new_texts: Any = None

    def run(self, *flags: str) -> tuple[list[dict[str, Any]], list[str]]:
        command = [self.args.snaffle, "run", "--env", "shop", "--seed", self.args.seed, "--json", "--show", "99"]
        ran = subprocess.run([*command, *flags], capture_output=True, text=True, check=True)
        tasks = json.loads(ran.stdout)["tasks"]
        return tasks, [
            f"{task['id']} (" + ran.stderr.partition(f"{task['id']} (")[2].split("\n\n")[0] for task in tasks
        ]

    def evaluate(
        self, batch: list[str], candidate: dict[str, str], capture_traces: bool = False
    ) -> gepa.EvaluationBatch[str, str]:
        write_harness(self.args.out, candidate["note"])
        chosen = [f"--task={task}" for task in batch]
        tasks, shown = self.run("--model", self.args.model, "--harness", str(self.args.out.resolve()), *chosen)
        played = {task["id"]: (text, float(task["success"])) for task, text in zip(tasks, shown, strict=True)}
        episodes = [played[task][0] for task in batch]
        return gepa.EvaluationBatch(batch, [played[task][1] for task in batch], episodes if capture_traces else None)

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: gepa.EvaluationBatch[str, str], components_to_update: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        def record(task: str, episode: str) -> dict[str, str]:
            solution = self.run("--model", "reference", "--task", task)[1][0]
            return {"Episode": episode, "Feedback": "A correct solution:\n" + solution.partition("\n")[2]}

        return {"note": list(map(record, eval_batch.outputs, eval_batch.trajectories or []))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("snaffle")
    parser.add_argument("--model", required=True, metavar="NAME@URL", help="it plays, and it proposes")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--budget", type=int, default=160, help="training episodes")
    parser.add_argument("--out", type=Path, default=Path("gepa-harness"))
    args = parser.parse_args()
    name, _, url = args.model.partition("@")
    client, shop = openai.OpenAI(base_url=url, api_key="unused", timeout=3600), Shop(args)

    def propose(prompt: Any) -> str:
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        reply = client.chat.completions.create(model=name, messages=messages, max_tokens=256, temperature=0)  # type: ignore[arg-type]
        return reply.choices[0].message.content or ""

    ids = [task["id"] for task in shop.run("--model", "idle", "--split", "train")[0]]
    result: gepa.GEPAResult[str, int] = gepa.optimize(
        {"note": FIRST_NOTE},
        trainset=ids[VALIDATION_TASKS:],
        valset=ids[:VALIDATION_TASKS],
        adapter=shop,
        reflection_lm=propose,
        max_metric_calls=args.budget,
    )
    write_harness(args.out, result.candidates[result.best_idx]["note"])
    print(f"{result.total_metric_calls} episodes, {len(result.candidates) - 1} notes accepted; wrote {args.out}")


if __name__ == "__main__":
    main()
